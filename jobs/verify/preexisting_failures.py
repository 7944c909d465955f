"""Recognises failures from before the run began, and the excuses that a person can give for them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from jobs.config.run_config import Check
from jobs.loop.cases import bare_name, label
from jobs.loop.verdict import Case, Violation
from jobs.verify.digest import digest
from jobs.verify.guards.diff import typeable
from jobs.verify.outcome import CheckOutcome

GUARD = "already-red"
_MAX_NAMED_TESTS = 20  # with more red tests than this, a check's are excused together
_PYTEST_STOPPED = re.compile(r"!! stopping after \d+ failures !!")  # as behind a wrapper


def failed_the_same_way(now: CheckOutcome, before: CheckOutcome) -> bool:
    """Tell whether a check fails, and nothing fails in it that did not fail on the baseline."""
    if now.result.status != "failed" or before.result.status != "failed" or now.result.value is not None:
        return False
    if now.red_cases:
        return _red_tests(now) <= _red_tests(before)
    # With no test to blame, the check must fail as it did: with the same tests, or the same kinds of finding.
    if before.red_cases or (now.cases is None) != (before.cases is None):
        return False
    return now.result.complaints <= before.result.complaints


def why_tests_are_hidden(check: Check, outcome: CheckOutcome) -> str | None:
    """Explain, if it is so, that a check's red test keeps the tests behind it from running."""
    if not (outcome.red_cases and (check.stops_early or _PYTEST_STOPPED.search(outcome.result.output))):
        return None
    return (
        f"`{check.name}` stops at its first failure, so while `{label(outcome.red_cases[0])}` is red, excusing it "
        "proves nothing of the tests behind it. Mend or skip that test, or let the runner go on after a failure."
    )


def has_any_excuse(check: str, allowed: Collection[str]) -> bool:
    """Tell whether a person excused the check, or any of its tests."""
    return any(token.startswith(_token(check)) for token in allowed)


def is_excused(check: str, case: Case | None, allowed: Collection[str]) -> bool:
    """Tell whether a person excused the whole check, or this test of it."""
    return _token(check) in allowed or _token(check, case) in allowed


def excuses_for(outcomes: Iterable[CheckOutcome], allowed: Collection[str] = ()) -> tuple[Violation, ...]:
    """Describe each failure as a violation that a person can allow. Those already allowed come back waived."""
    by_token: dict[str, Violation] = {}
    for outcome in outcomes:
        by_token |= _violations_by_token(outcome)
    uses_of_name = Counter(violation.name for violation in by_token.values())
    excuses = []
    for token, violation in by_token.items():
        name = violation.name if uses_of_name[violation.name] == 1 else f"{violation.name}-{digest(token)[:4]}"
        check_token = token.rsplit(":", 1)[0]
        excuses.append(
            violation.model_copy(update={"name": name, "waived": token in allowed or check_token in allowed})
        )
    return tuple(excuses)


def _violations_by_token(outcome: CheckOutcome) -> dict[str, Violation]:
    check = outcome.result.name
    tests = {_token(check, case): case for case in outcome.red_cases}
    if 0 < len(tests) <= _MAX_NAMED_TESTS:
        return {token: _test_violation(token, case) for token, case in tests.items()}
    what = f"{len(tests)} tests of `{check}` were" if tests else f"The check `{check}` was"
    token = _token(check)
    message = f"{what} failing before this run began."
    return {token: Violation(guard=GUARD, name=typeable(check), token=token, message=message)}


def _test_violation(token: str, case: Case) -> Violation:
    message = f"`{label(case)}` was failing before this run began."
    name = typeable(bare_name(case))
    return Violation(
        guard=GUARD, name=name, token=token, message=message, path=case.file or None, line=case.line, title=case.name
    )


def _token(check: str, case: Case | None = None) -> str:
    """Name a check's failure, or one test's, as `allow` stores it. The first is a prefix of the second."""
    token = f"{GUARD}:{digest(check)[:12]}"
    return f"{token}:{digest(case.suite, bare_name(case))[:16]}" if case else token


def _red_tests(outcome: CheckOutcome) -> Counter[tuple[str, str, str]]:
    return Counter((case.suite, case.file, case.name) for case in outcome.red_cases)
