"""The rules for what was red before a run began: what is excused, and when a person is asked."""

import re

from jobs.loop.state import State
from jobs.loop.verdict import CheckResult, Preflight, Verdict, Violation
from jobs.redact import MARK, redact

_ASKS_FOR_GREEN = re.compile(r"\bCI\b|(?i:\b(the|all|failing|red) checks\b|\bmake( \w+){1,3} (pass|green)\b)")


def excused(state: State) -> frozenset[str]:
    """Return the tokens that a verdict may pass over: what people allowed, and some old failures that are not the goal.

    Those are red tests, and linters that the project's own CI does not hold it to.
    A run with a spec has tests of its own to go by. Those must pass even if they are among the old red ones.
    """
    preflight = state.baseline.preflight
    if preflight is None:
        return state.dialogue.allowed
    tokens = set(preflight.red_tests if state.uses_spec else preflight.excused_before)
    tokens -= {each.token for each in preflight.red if _is_the_goal(state, each)}
    named = {each.token for each in preflight.red if _names_the_check(state, each.name)}
    return state.dialogue.allowed | tokens | (set(preflight.unenforced) - named)


def red_checks(state: State) -> list[Violation]:
    """List the unexcused failures for which no single test is to blame, so that new ones could hide behind them."""
    preflight = state.baseline.preflight
    passed_over = excused(state).union(preflight.red_tests if preflight else ())
    return [each for each in state.red_base if each.token not in passed_over]


def asks_about_old_failures(state: State) -> bool:
    """Whether a run with no spec stops repairing, since only what was red before it remains.

    It gets one repair first, unless only tests remain and it has turned another green. What seems to be its goal gets
    every repair.
    """
    verdict, preflight = state.judgements.verdict, state.baseline.preflight
    if state.uses_spec or not (verdict and verdict.red_before and preflight):
        return False
    if state.trees.work == state.trees.origin or any(_is_the_goal(state, each) for each in verdict.red_before):
        return False
    if not verdict.only_old_red_tests:
        whole = _red_as_a_whole(verdict)
        return state.code.turns > 1 and not any(_may_be_the_goal(state, check, verdict, preflight) for check in whole)
    mended_some = len(verdict.red_before) < len([each for each in preflight.red if each.token not in excused(state)])
    return mended_some or state.code.turns > 1


def _red_as_a_whole(verdict: Verdict) -> list[CheckResult]:
    return [check for check in verdict.checks if check.blocks and not (check.tests and check.tests.failed)]


def _may_be_the_goal(state: State, red: CheckResult, verdict: Verdict, preflight: Preflight) -> bool:
    """Whether a check that is red as a whole is asked for, is being mended, or is what the run has to go by.

    A run can go by tests instead. Beside a linter or a compiler, which point at lines, it can go by any other check.
    """
    if _names_the_check(state, red.name) or _ASKS_FOR_GREEN.search(state.goal.text):
        return True
    if any(each.name == red.name and len(each.annotations) > len(red.annotations) for each in preflight.checks):
        return True
    others = [each for each in verdict.checks if each != red and not each.quarantined]
    working = [each for each in others if not each.blocks or (each.tests and each.tests.passed)]
    return not any(each.runs_tests or red.annotations for each in working)


def _is_the_goal(state: State, red: Violation) -> bool:
    """Whether the goal names a red test, or its file."""
    title = redact(red.title)
    if MARK in title and title in redact(state.goal.text):  # `name` is then spelt for typing, not as a goal would
        return True
    is_distinctive = not red.name.isalpha() or not red.name.islower()  # unlike `tests`, or `works`
    names = filter(None, (red.name if is_distinctive else None, red.path))
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", state.goal.text) for name in names)


def _names_the_check(state: State, name: str) -> bool:
    """Whether a word of the goal starts with one of a check's name, as "linting" does with `api/lint`."""
    words = re.findall(r"[A-Za-z]\w+", name.rpartition("/")[2])
    return any(re.search(rf"(?i)\b{word.removesuffix('s')}", state.goal.text) for word in words)
