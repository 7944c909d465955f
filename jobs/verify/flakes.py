"""Tells a failure that a second run could overturn from one that must stand. Pure."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from jobs.loop.cases import TestRef, find, identify, is_red
from jobs.loop.verdict import Case
from jobs.verify.outcome import CheckOutcome

_MAX_FLAKES_KEPT = 200


def after_failure(earlier: CheckOutcome, later: CheckOutcome) -> CheckOutcome:
    """Return a check's later outcome on one tree, with its tries counted and the tests that failed only before."""
    still_red = {identify(case) for case in later.red_cases}
    flaked = {identify(case): case for case in (*earlier.flaked, *earlier.red_cases, *later.flaked)}
    kept = tuple(case for key, case in flaked.items() if key not in still_red)[:_MAX_FLAKES_KEPT]
    counted = later.with_result(
        tries=earlier.result.tries + later.result.tries, seconds=earlier.result.seconds + later.result.seconds
    )
    return counted.model_copy(update={"flaked": kept})


def may_be_flaky(
    now: CheckOutcome, before: CheckOutcome | None, required: Sequence[TestRef], has_new_tests: bool
) -> bool:
    """Tell whether a check fails only where the baseline passed, and in nothing that must pass every time."""
    if now.result.status != "failed" or now.modified or before is None:
        return False
    if not now.red_cases:  # with no test to blame, it may be a new one that failed
        return before.passed and not (has_new_tests and now.result.runs_tests)
    was_red = {identify(case) for case in before.red_cases}
    newly_red = [case for case in now.red_cases if identify(case) not in was_red]
    return bool(newly_red) and not must_always_pass(newly_red, before, required)


def must_always_pass(cases: Iterable[Case], before: CheckOutcome | None, required: Sequence[TestRef]) -> list[Case]:
    """Pick the tests that are new, or were red on the baseline, or stand for the spec."""
    cases = list(cases)
    old = [case for case in (before.cases if before else None) or () if case.status != "skipped"]
    passed = {identify(case) for case in old if not is_red(case)}
    loaded = {case.file for case in old} - {case.file for case in old if is_red(case)}
    generated = {case for test in required for case in find(test, cases)}

    def passed_before(case: Case) -> bool:
        return case.file in loaded if case.whole_file else identify(case) in passed

    return [case for case in cases if case in generated or not passed_before(case)]


def red_only_sometimes(tries: Sequence[CheckOutcome]) -> list[Case]:
    """List the failures that another try on the same tree overturned. A try that did not get that far shows nothing."""
    red = {identify(case): case for outcome in tries for case in outcome.red_cases}
    overturned = {identify(case) for outcome in tries for case in _passed_in(outcome, red.values())}
    return [case for key, case in red.items() if key in overturned]


def over_all_tries(tries: Sequence[CheckOutcome], forgiven: Collection[Case]) -> CheckOutcome:
    """Return the last outcome, with each test as red if it ever was, unless that failure is forgiven."""
    excused = set(map(identify, forgiven))
    results: dict[tuple[str, str, str], list[Case]] = {}
    for outcome in tries:
        namesakes: dict[tuple[str, str, str], list[Case]] = {}
        for case in outcome.cases or ():
            if not (is_red(case) and identify(case) in excused):
                namesakes.setdefault(identify(case), []).append(case)
        results |= {key: cases for key, cases in namesakes.items() if not any(map(is_red, results.get(key, ())))}
    merged = tuple(case for cases in results.values() for case in cases)
    return reduce(after_failure, tries).model_copy(update={"cases": merged})


def _passed_in(outcome: CheckOutcome, cases: Iterable[Case]) -> list[Case]:
    """Pick the tests that passed in this try, and the files that it loaded."""
    red = set(map(identify, outcome.red_cases))
    passed = {identify(case) for case in outcome.cases or () if case.status == "passed"}
    loaded = {(case.file, case.folder) for case in outcome.cases or () if not case.whole_file}
    return [
        case
        for case in cases
        if identify(case) not in red
        and ((case.file, case.folder) in loaded if case.whole_file else identify(case) in passed)
    ]
