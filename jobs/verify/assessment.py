"""Reads the evidence about a candidate: which checks count as failing, and which tests ran. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from jobs.config.run_config import Check, RunConfig
from jobs.loop.cases import TestRef, find, is_load_failure, label, tally
from jobs.loop.verdict import Case, CheckResult, Tally, Violation
from jobs.object_ids import TreeId
from jobs.text import first_few
from jobs.verify import metrics
from jobs.verify.checks import is_real, runs_tests
from jobs.verify.feedback import repair_output
from jobs.verify.flakes import must_always_pass
from jobs.verify.inventory import Inventory
from jobs.verify.outcome import CheckOutcome, Outcomes
from jobs.verify.preexisting_failures import excuses_for, failed_the_same_way, is_excused
from jobs.verify.request import VerifyRequest

_TESTS_NAMED = 20
_NAME_CHARS = 200
_UNSTEADY = "A test that is new, or was red, must pass every time. These failed, and passed only when tried again."
_COVERAGE = re.compile(r"coverage.*(?:threshold|not reached|less than)|threshold.*coverage", re.I)
_REFERENCE_RUN_HEADING = "With the tests and the check configuration as they were before your change:\n"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Everything that was seen of one candidate."""

    tree: TreeId
    checks: Sequence[Check]  # those that were run
    delivered: Outcomes
    reference_run: Outcomes  # only the checks that ran again, on a tree that differs from the delivered one
    baseline: Outcomes
    inventory: Inventory
    violations: Sequence[Violation]  # the guards'
    test_additions: Sequence[Violation] = ()  # what the reference run left out, should a person want it in
    guard_error: str | None = None  # why the guards could not judge the change

    @property
    def under_reference_tests(self) -> Outcomes:
        """Each check's outcome with the tests that the implementer was given."""
        return self.delivered | self.reference_run

    def failed(self, check: str) -> bool:
        """Tell whether a check ran to its end and failed, in either of the candidate's runs."""
        return any(run.result.status == "failed" for run in self.runs_of(check))

    def runs_of(self, check: str) -> list[CheckOutcome]:
        """List a check's outcomes on the candidate: the reference run's, if any, and then the delivered tree's."""
        return [run[check] for run in (self.reference_run, self.delivered) if check in run]


@dataclass(frozen=True)
class AssessedCheck:
    """One check's result over both of the candidate's runs, with excuses and metric bounds applied."""

    result: CheckResult
    failed_before: bool  # whatever fails in it failed on the baseline too
    notes: Sequence[str] = ()
    excuses: Sequence[Violation] = ()  # those that a person gave
    wholly_excused: bool = False  # so it proves nothing
    lacks_accepted_value: bool = False  # a metric with nothing to be compared with


@dataclass(frozen=True)
class RequiredTests:
    """The generated tests that did not do what they must."""

    absent: Sequence[TestRef] = field(default_factory=list)
    not_passed: Sequence[TestRef] = field(default_factory=list)
    unconfirmed: Sequence[TestRef] = field(default_factory=list)  # may have run in a check that has no report


class Assessment:
    """The facts that the rules of a verdict decide on."""

    def __init__(self, config: RunConfig, request: VerifyRequest, evidence: Evidence) -> None:
        self.config = config
        self.request = request
        reference_run = {name: _ignore_coverage(outcome) for name, outcome in evidence.reference_run.items()}
        self.evidence = replace(evidence, reference_run=reference_run)
        self.outcomes = self.evidence.under_reference_tests
        self.checks = {check.name: self._assess(check) for check in evidence.checks}

    @cached_property
    def real_checks(self) -> list[Check]:
        """The checks that ran and could have failed the run."""
        return [c for c in self.evidence.checks if is_real(c) and not self.checks[c.name].wholly_excused]

    @cached_property
    def _test_outcomes(self) -> list[CheckOutcome]:
        return [self.outcomes[check.name] for check in self.real_checks if runs_tests(check)]

    @cached_property
    def tests(self) -> Tally | None:
        """The count of the reference tests, or None with only exit codes to go on."""
        if all(outcome.cases is None for outcome in self._test_outcomes):
            return None
        return tally(case for outcome in self._test_outcomes for case in outcome.cases or ())

    @cached_property
    def no_test_passed(self) -> bool:
        """Whether there are checks that run tests, and it is known that not one test passed in them."""
        if not self._test_outcomes or (self.tests and self.tests.passed):
            return False
        return all(outcome.no_tests or outcome.cases is not None for outcome in self._test_outcomes)

    @cached_property
    def failing(self) -> list[str]:
        """The names of the checks that fail the candidate."""
        return [name for name, check in self.checks.items() if check.result.blocks and not self._is_blameless(name)]

    @cached_property
    def newly_failing(self) -> list[str]:
        """Those of `failing` that did not fail in the same way on the baseline."""
        return [name for name in self.failing if not self.checks[name].failed_before]

    @cached_property
    def required_tests(self) -> RequiredTests:
        """What became of the generated tests."""
        tested = [outcome for outcome in self.outcomes.values() if outcome.result.runs_tests]
        if self.failing and any(map(_may_have_stopped_early, tested)):
            return RequiredTests()  # they had no chance to run
        cases = [case for outcome in tested for case in outcome.cases or ()]
        absent = []
        not_passed = []
        for test in self.request.required:
            results = find(test, cases)
            if not results:
                absent.append(test)
            elif {case.status for case in results if not self._is_still_skipped(case)} != {"passed"}:
                not_passed.append(test)
        return self._sort_absent(absent, not_passed)

    def _sort_absent(self, absent: Sequence[TestRef], not_passed: Sequence[TestRef]) -> RequiredTests:
        """An absent test may have run in a check that has no report, unless it is known where it is reported."""
        if not any(map(_runs_tests_unreported, self.evidence.checks)):
            return RequiredTests(absent=absent, not_passed=not_passed)
        return RequiredTests(
            absent=[test for test in absent if test.reported_as],
            not_passed=not_passed,
            unconfirmed=[test for test in absent if not test.reported_as],
        )

    def _is_still_skipped(self, case: Case) -> bool:
        """Tell whether the baseline skipped it too, as it may an old row of a table that a generated test adds to."""
        before = self.evidence.baseline.get(case.check)
        if case.status != "skipped" or not before:
            return False
        skipped = {(old.suite, old.name) for old in before.cases or () if old.status == "skipped"}
        return (case.suite, case.name) in skipped

    def _is_blameless(self, check: str) -> bool:
        """Tell whether a check failed only for want of tests or of a readable report, which is not the code's fault."""
        outcome = self.outcomes[check]
        only_unreadable = outcome.report_error is not None and outcome.result.exit_code == 0
        return only_unreadable or (self.no_test_passed and outcome.no_tests)

    def _assess(self, check: Check) -> AssessedCheck:
        runs = self.evidence.runs_of(check.name)
        failed_runs = [run for run in runs if not run.passed]
        shown = failed_runs[0] if failed_runs else runs[-1]
        result = shown.result.model_copy(update={"quarantined": check.quarantined})
        if failed_runs and runs[-1].passed and result.output:
            output = (_REFERENCE_RUN_HEADING + result.output)[: self.config.check_output_chars]
            result = result.model_copy(update={"output": output})

        assessed = AssessedCheck(result, failed_before=self._failed_before(check, failed_runs))
        assessed = replace(assessed, notes=list(_flake_notes(check.name, runs)))
        if unsteady := self._unsteady_tests(check, runs):
            output = f"{_UNSTEADY}\n\n{repair_output(unsteady, result.output, self.config.check_output_chars)}"
            return AssessedCheck(result.model_copy(update={"status": "failed", "output": output}), failed_before=False)
        if result.blocks and assessed.failed_before and self._is_all_excused(check, runs):
            return self._excuse(assessed, shown)
        return self._compare_metric(check, assessed)

    def _unsteady_tests(self, check: Check, runs: Sequence[CheckOutcome]) -> list[Case]:
        """List the tests that must pass every time, and passed only when they were tried again."""
        allowed = self.request.allowed
        flaked = [case for run in runs for case in run.flaked]
        strict = must_always_pass(flaked, self.evidence.baseline.get(check.name), self.request.required)
        required = {case for test in self.request.required for case in find(test, flaked)}
        return [case for case in strict if case in required or not is_excused(check.name, case, allowed)]

    def _failed_before(self, check: Check, failed_runs: Sequence[CheckOutcome]) -> bool:
        before = self.evidence.baseline.get(check.name)
        if before is None or not failed_runs:
            return False
        delivered = self.evidence.delivered.get(check.name)  # the reference run leaves out the new tests
        if delivered and _lacks_coverage(delivered) and not _lacks_coverage(before):
            return False
        return all(failed_the_same_way(run, before) for run in failed_runs)

    def _is_all_excused(self, check: Check, runs: Sequence[CheckOutcome]) -> bool:
        allowed = self.request.allowed
        if is_excused(check.name, None, allowed):
            return True
        failures = [case for run in runs for case in run.red_cases]
        return bool(failures) and all(is_excused(check.name, case, allowed) for case in failures)

    def _excuse(self, assessed: AssessedCheck, shown: CheckOutcome) -> AssessedCheck:
        """Let an excused failure through. With no red test to blame, the whole check proves nothing."""
        name = assessed.result.name
        is_unenforced = name in self.config.unenforced
        if shown.red_cases:
            note = f"Red before this run, still red, and excused: {_named(shown.red_cases)}."
            result = assessed.result.model_copy(update={"status": "passed"})
        else:
            why = "the project's CI does not run it" if is_unenforced else "a person excused that"
            note = f"The failure of `{name}`, red before this run, went unproven: {why}."
            result = assessed.result.model_copy(update={"quarantined": True})
        return replace(
            assessed,
            result=result,
            notes=[*assessed.notes, note],
            excuses=() if is_unenforced else excuses_for([shown], self.request.allowed),
            wholly_excused=not shown.red_cases,
        )

    def _compare_metric(self, check: Check, assessed: AssessedCheck) -> AssessedCheck:
        if not check.metric or assessed.result.value is None:
            return assessed
        before = self.evidence.baseline.get(check.name)
        accepted = self.request.accepted_metrics.get(check.name, before.result.value if before else None)
        if accepted is None:
            return replace(assessed, lacks_accepted_value=not check.quarantined)
        return replace(assessed, result=metrics.compare(assessed.result, check.metric, accepted))


def _flake_notes(check: str, runs: Sequence[CheckOutcome]) -> Iterator[str]:
    for run in runs:
        if run.flaked:
            yield f"`{check}` is flaky: {_named(run.flaked)} failed, and then passed on the same code."
        elif run.passed and run.result.tries > 1:
            yield f"`{check}` is flaky: it passed on try {run.result.tries}."


def _named(cases: Sequence[Case]) -> str:
    return first_few((f"`{label(case)[:_NAME_CHARS]}`" for case in cases), _TESTS_NAMED)


def _ignore_coverage(outcome: CheckOutcome) -> CheckOutcome:
    """Pass a reference run that failed only on coverage.

    It leaves out the new tests, so coverage is for the delivered tree to meet. The inventory still holds.
    """
    clean = outcome.cases and not outcome.red_cases and not outcome.modified
    if clean and _lacks_coverage(outcome):
        return outcome.with_result(status="passed", output="")
    return outcome


def _lacks_coverage(outcome: CheckOutcome) -> bool:
    return outcome.result.status == "failed" and bool(_COVERAGE.search(outcome.result.output))


def _may_have_stopped_early(outcome: CheckOutcome) -> bool:
    return outcome.cases is None or any(map(is_load_failure, outcome.cases))


def _runs_tests_unreported(check: Check) -> bool:
    return runs_tests(check) and not check.report and is_real(check)
