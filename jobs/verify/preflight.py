"""Sums up what the checks say of the baseline: what stops a run, what fails already, and what is unproven. Pure."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from jobs.config.run_config import Check, RunConfig
from jobs.loop.verdict import Preflight
from jobs.verify.checks import is_real, runs_tests, standing_notes
from jobs.verify.outcome import SETUP, CheckOutcome, Outcomes
from jobs.verify.output import strip_control
from jobs.verify.preexisting_failures import excuses_for, why_tests_are_hidden
from jobs.verify.rules import ADD_CHECKS, OFFER_INIT, ZERO_TESTS
from jobs.verify.source_probe import BlindCheck

_OUTPUT_CHARS = 1000
_UNTRACK = "Remove them with `git rm --cached` and ignore them, or have the tests write somewhere else"
_NETWORK_ERROR = re.compile(
    r"name resolution|Name or service not known|Network is unreachable|ENOTFOUND|EAI_AGAIN|ENETUNREACH|gaierror"
    r"|no such host|dial tcp|failed to lookup address|Could not resolve host"
)


def summarise_baseline(
    config: RunConfig, outcomes: Outcomes, blind: Sequence[BlindCheck], rewriting: Collection[str] = ()
) -> Preflight:
    """Make the preflight record. `rewriting` names the checks that change tracked files and are not formatters."""
    results = tuple(outcome.result for outcome in outcomes.values())
    if SETUP in outcomes:
        fix = f"Correct `setup` in .github/trueloop.yml, or the files that it reads. {OFFER_INIT}"
        return Preflight(problem=f"Setup fails on the base. {fix}\n\n{results[0].output}", checks=results)

    real = [check for check in config.checks if is_real(check)]
    has_no_tests = _has_no_tests(real, outcomes)
    red = [outcome for outcome in outcomes.values() if _is_already_red(outcome, has_no_tests)]
    return Preflight(
        problem="\n\n".join(_problems(real, outcomes, blind, rewriting)) or None,
        unverifiable=_why_unverifiable(config, real, has_no_tests),
        checks=results,
        red=excuses_for(red),
        red_tests=_tokens(each for each in red if each.red_cases),
        unenforced=_tokens(each for each in red if each.result.name in config.unenforced),
        notes=tuple(_notes(config, outcomes, blind)),
    )


def _tokens(red: Iterable[CheckOutcome]) -> tuple[str, ...]:
    return tuple(excuse.token for excuse in excuses_for(red) if excuse.token)


def _why_unverifiable(config: RunConfig, real_checks: Sequence[Check], has_no_tests: bool) -> str | None:
    if not real_checks:
        return f"There is no real check to run. {ADD_CHECKS} {OFFER_INIT}"
    if has_no_tests and not config.spec:  # with a spec, tests will be generated
        return ZERO_TESTS
    return None


def _has_no_tests(checks: Sequence[Check], outcomes: Outcomes) -> bool:
    """Tell whether there are checks that run tests, and none of them found any."""
    tested = [outcomes[check.name] for check in checks if runs_tests(check)]
    return bool(tested) and all(outcome.no_tests for outcome in tested)


def _is_already_red(outcome: CheckOutcome, project_has_no_tests: bool) -> bool:
    if not outcome.result.blocks or (project_has_no_tests and outcome.no_tests):
        return False
    return outcome.result.runs_tests or not outcome.modified  # a formatter's changes will be kept


def _problems(
    checks: Sequence[Check], outcomes: Outcomes, blind: Sequence[BlindCheck], rewriting: Collection[str]
) -> Iterator[str]:
    """Say why no run can succeed here, each time with the fix."""
    for check in checks:
        result = outcomes[check.name].result
        if cause := _why_unusable(check, outcomes[check.name]):
            yield f"The check `{check.name}` (`{result.command}`) {cause}.\n\n{result.output[-_OUTPUT_CHARS:]}".strip()
        elif check.name in rewriting:
            path = strip_control(min(outcomes[check.name].modified))
            yield f"The check `{check.name}` rewrites tracked files on the base, such as `{path}`. {_UNTRACK}."
    for each in blind:
        if each.imported_module:
            yield (
                f"`{each.name}` passes even with the source broken: its tests import `{each.imported_module}` from "
                "somewhere other than this tree. Have `setup` install the project from here (`pip install -e .`)."
            )


def _why_unusable(check: Check, outcome: CheckOutcome) -> str | None:
    if outcome.result.status == "unrunnable":
        return "cannot be run. Install its program with `setup` in .github/trueloop.yml, or correct its command"
    if outcome.result.status == "timed_out":
        return f"did not finish within {check.timeout:g} seconds on the base. Raise its `timeout`, or mend the hang"
    if check.report and outcome.cases is None and outcome.result.exit_code == 0:
        where = check.report.path or "its output"
        return f"passes, but leaves no readable report in {where}. Make its command and `junit` agree"
    return None


def _notes(config: RunConfig, outcomes: Outcomes, blind: Sequence[BlindCheck]) -> Iterator[str]:
    yield from standing_notes(config, config.checks)
    for outcome in outcomes.values():
        yield from _notes_on(outcome)
    for each in filter(is_real, config.checks):
        if why := why_tests_are_hidden(each, outcomes[each.name]):
            yield why
    for check in blind:
        if not check.imported_module:
            yield f"`{check.name}` passes even with the source broken, so its tests say little of that source."


def _notes_on(outcome: CheckOutcome) -> Iterator[str]:
    result = outcome.result
    if result.tests and result.tests.skipped:
        yield f"`{result.name}` skips {result.tests.skipped} test(s) on the base; they prove nothing."
    offline = [case for case in outcome.red_cases if _NETWORK_ERROR.search(case.message)]
    if offline:
        yield f"{len(offline)} test(s) of `{result.name}` seem to need the network, which checks do not have."
    elif result.status == "failed" and _NETWORK_ERROR.search(result.output):
        yield f"`{result.name}` seems to need the network, which checks do not have."
    if outcome.modified:
        yield f"`{result.name}` rewrites tracked files on the base, such as {min(outcome.modified)!r}."
