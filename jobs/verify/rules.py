"""What a green needs besides passing checks, as an ordered list of named rules. Pure.

A rule yields a `Violation`, which fails the candidate unless it is waived; a `Doubt`, which makes it inconclusive
unless it fails; or a `Caveat`, which only says what the verdict does not prove.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jobs.config.run_config import Check
from jobs.loop.cases import identify, is_red
from jobs.loop.verdict import Violation
from jobs.verify.assessment import Assessment
from jobs.verify.checks import is_real, standing_notes
from jobs.verify.guards.run_guards import waive
from jobs.verify.inventory import missing_tests_violation, required_tests_violation
from jobs.verify.outcome import CheckOutcome
from jobs.verify.preexisting_failures import is_excused, why_tests_are_hidden

ADD_CHECKS = "Name the project's test command under `checks` in .github/trueloop.yml."
OFFER_INIT = "To get that file, comment `/trueloop init` on GitHub, or run `trueloop init --engine ENGINE`."
ZERO_TESTS = "No test ran and passed, apart from any that came with this change. Add a test that shows the goal."


@dataclass(frozen=True)
class Doubt:
    """Why the evidence is not enough for a green, and what to do about it."""

    reason: str


@dataclass(frozen=True)
class Caveat:
    """Something that a green would not prove."""

    note: str


Rulings = Iterator[Violation | Doubt | Caveat]


def guards_must_agree(facts: Assessment) -> Rulings:
    """The guards read the whole diff, and object to none of it."""
    yield from facts.evidence.violations
    if facts.evidence.guard_error:
        yield Doubt(facts.evidence.guard_error)


def weak_checks_are_disclosed(facts: Assessment) -> Rulings:
    """Quarantines, bare exit codes, retries and excused failures are all reported."""
    yield from map(Caveat, standing_notes(facts.config, facts.evidence.checks))
    for check in facts.checks.values():
        yield from map(Caveat, check.notes)
        yield from check.excuses


def metrics_need_a_value_to_beat(facts: Assessment) -> Rulings:
    """Each metric was compared with something."""
    for name, check in facts.checks.items():
        if check.lacks_accepted_value:
            yield Doubt(f"`{name}` has no accepted value, and gave no number on the base to compare with.")


def generated_tests_must_pass(facts: Assessment) -> Rulings:
    """Each test that was generated from the spec ran and passed."""
    tests = facts.required_tests
    if tests.unconfirmed:
        yield Caveat(f"With only an exit code, it is not known that {len(tests.unconfirmed)} generated test(s) ran.")
    # A failing check already says which of its tests did not pass.
    if tests.absent or (tests.not_passed and not facts.failing):
        yield required_tests_violation([*tests.absent, *tests.not_passed])


def reports_must_be_readable(facts: Assessment) -> Rulings:
    """Each real check's test report was read in full."""
    for check in facts.real_checks:
        if error := facts.outcomes[check.name].report_error:
            yield Doubt(error)


def a_real_check_must_apply(facts: Assessment) -> Rulings:
    """At least one check ran that could have failed."""
    configured = facts.config.checks
    if not any(map(is_real, (*configured, *facts.request.derived_checks))):
        yield Doubt(f"There is no real check: none at all, or only placeholders and quarantines. {ADD_CHECKS}")
    elif not facts.real_checks and any(check.wholly_excused for check in facts.checks.values()):
        yield Doubt(
            "Every check that could fail is red as a whole, and excused. Mend one, or have it report each of its tests."
        )
    elif not facts.real_checks:
        yield Doubt("No check that could fail applies to the files that changed. Widen a check's `paths`.")
    elif facts.request.require_real_checks and not any(check in configured for check in facts.real_checks):
        yield Doubt(f"This stage requires a real check of the project's own. {ADD_CHECKS}")


def a_test_must_pass(facts: Assessment) -> Rulings:
    """Where checks run tests, at least one that the implementer did not write passed."""
    if facts.no_test_passed:
        yield Doubt(ZERO_TESTS)


def excused_tests_must_hide_no_others(facts: Assessment) -> Rulings:
    """No runner stopped at a red test that is excused."""
    for check in facts.real_checks:
        if why := why_tests_are_hidden(check, facts.outcomes[check.name]):
            yield Doubt(why)


def real_checks_must_run(facts: Assessment) -> Rulings:
    """No real check was skipped because a check that it needs failed."""
    for check in facts.real_checks:
        result = facts.checks[check.name].result
        if result.status == "skipped":
            yield Doubt(f"`{check.name}` did not run: {result.output}")


def old_tests_must_still_run(facts: Assessment) -> Rulings:
    """Each test that ran on the baseline ran again. A check that newly fails is not asked to show that."""
    for check in facts.evidence.checks:
        if not check.report or check.quarantined:
            continue
        if check.name in facts.newly_failing or facts.checks[check.name].wholly_excused:
            continue
        before = facts.evidence.baseline.get(check.name)
        if not before or before.report_error or before.result.status == "timed_out":
            yield Doubt(f"`{check.name}` gave no list of tests on the base, so there is none to hold it to.")
        elif absent := _absent_tests(facts, check, before):
            yield waive(missing_tests_violation(check.name, absent), facts.request.allowed, facts.config)


def _absent_tests(facts: Assessment, check: Check, before: CheckOutcome) -> list[str]:
    """List the baseline's tests that the reference run lacks, or else those that the delivered tree lacks."""
    inventory = facts.evidence.inventory
    allowed = facts.request.allowed
    expected = [case for case in before.cases or () if not (is_red(case) and is_excused(check.name, case, allowed))]
    removed = set(map(identify, facts.request.removed_examples))
    expected = [case for case in expected if identify(case) not in removed]
    with_reference_tests, *others = facts.evidence.runs_of(check.name)
    if with_reference_tests.cases is not None:
        absent = inventory.absent(expected, with_reference_tests.cases, in_place=True)
        if absent:
            return absent
    if any(violation.blocks for violation in facts.evidence.violations):
        return []  # on the delivered tree, a refused test edit is explanation enough
    for delivered in others:
        if delivered.cases is not None:
            return inventory.absent(expected, delivered.cases, in_place=False)
    return []


def filtered_checks_are_disclosed(facts: Assessment) -> Rulings:
    """Each check that its `paths` left out is reported."""
    for check in facts.config.checks:
        if check not in facts.evidence.checks:
            yield Caveat(f"`{check.name}` did not run: the change touches none of its paths.")


# The order is the order of the report, and the first doubt is the verdict's reason.
RULES: tuple[Callable[[Assessment], Rulings], ...] = (
    guards_must_agree,
    weak_checks_are_disclosed,
    metrics_need_a_value_to_beat,
    generated_tests_must_pass,
    reports_must_be_readable,
    a_real_check_must_apply,
    excused_tests_must_hide_no_others,
    a_test_must_pass,
    real_checks_must_run,
    old_tests_must_still_run,
    filtered_checks_are_disclosed,
)
