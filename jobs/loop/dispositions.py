"""Audit propagate's claims: every obligation is accounted for, and each test does what is said of it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from jobs.loop.cases import TestRef, bare_name, fails_as_reported, find, is_red, label, lacks_a_name
from jobs.loop.records import Disposition, Obligation
from jobs.loop.verdict import Case

_REFUSING_STUB = re.compile(r"^(E\s+)?(NotImplementedError|(Error: |panic: )?(not (yet )?|un)implemented)", re.I | re.M)


def audit_coverage(claims: Sequence[Disposition], owed: Collection[str]) -> Iterator[str]:
    """Yield a problem for each obligation that is unaccounted for. One may have tests of several kinds."""
    claimed = Counter(name for claim in claims for name in claim.obligations)
    structural = {name for claim in claims if claim.kind == "structural" for name in claim.obligations}
    yield from (f"`{name}` has no disposition." for name in owed if name not in claimed)
    yield from (f"`{name}` is not one of the obligations listed." for name in claimed if name not in owed)
    yield from (f"`{name}` is structural, so it has no other disposition." for name in structural if claimed[name] > 1)


def audit_kind(
    claim: Disposition, owed: Mapping[str, Obligation], had_tests: Collection[str], code_first: bool
) -> Iterator[str]:
    """Yield a problem for whatever a disposition of this kind needs and lacks."""
    names = ", ".join(f"`{name}`" for name in claim.obligations)
    purposes = {owed[name].purpose for name in claim.obligations if name in owed}
    if not claim.obligations:
        yield "A disposition names no obligation."
    elif claim.kind == "structural":
        yield from _audit_structural(claim, names, had_tests)
    elif not claim.tests and purposes != {"fresh_cases"} and not _only_guards_the_change(claim, code_first):
        yield f"{names}: name the tests."
    needs_held_out = "fresh_cases" in purposes or (claim.kind == "new" and "spec" in purposes)
    if needs_held_out and not claim.held_out:
        yield f"{names}: held-out tests are needed too."


def _only_guards_the_change(claim: Disposition, code_first: bool) -> bool:
    """Whether held-out tests are enough: what already held needs none in the pull request, unless that is the goal."""
    return claim.kind == "preserving" and bool(claim.held_out) and not code_first


def _audit_structural(claim: Disposition, names: str, had_tests: Collection[str]) -> Iterator[str]:
    if not claim.reason.strip() or claim.all_tests:
        yield f"{names}: a structural disposition needs a reason, and has no tests."
    if any(name in had_tests for name in claim.obligations):
        yield f"{names} had tests, so it is not structural."


def audit_files(
    claim: Disposition, is_test: Callable[[str], bool], visible: Collection[str], hidden: Collection[str]
) -> Iterator[str]:
    """Yield a problem for each test in a file that cannot be protected, or is on the wrong side of held-out."""
    for test in claim.all_tests:
        if not is_test(test.file) and claim.kind != "covered":
            yield f"{test.file} is not a test file by this project's conventions, so it could not be protected."
    for file in {test.file for test in claim.tests if test.file in hidden}:
        yield f"{file} is held out. A test that the implementer must see needs another file."
    for file in {test.file for test in claim.held_out if test.file in visible}:
        yield f"{file} is visible to the implementer. Held-out tests need a new file of their own."


def audit_results(claim: Disposition, cases: Sequence[Case], against: str, goal: str) -> Iterator[str]:
    """Yield a problem for each test that did not come out as its disposition says."""
    for test in claim.all_tests:
        results = [case for case in find(test, cases) if case.status != "skipped"]
        red = [case for case in results if is_red(case)]
        if not results:
            yield f"{test} did not run: it is skipped, not collected, or named differently in the runner's report."
        elif claim.kind != "new":
            if red:
                yield f"{test} is said to be {claim.kind}, but fails against {against}: {_gist(red[0])}"
        elif not red:
            yield (
                f"{test} already passes against {against}, so it proves nothing about the change. "
                "Make it assert the new behaviour, or list it as preserving."
            )
        elif nameless := _wanting_a_stub(red, goal):
            yield f"{test} fails on a missing name, not on its own assertion. Add the stub: {_gist(nameless)}"
        elif all(_REFUSING_STUB.search(case.message) for case in red):
            yield f"{test} fails only because a stub raises. Stubs must do nothing, and return an empty value."


def _wanting_a_stub(red: Sequence[Case], goal: str) -> Case | None:
    return next((case for case in red if lacks_a_name(case) and not fails_as_reported(case, goal)), None)


def unclaimed_failures(claims: Sequence[Disposition], cases: Sequence[Case], before: Sequence[Case]) -> Iterator[str]:
    """Yield a problem for each test that fails now, did not before, and answers to no obligation."""
    red = [case for case in cases if is_red(case)]
    claimed = {case for claim in claims for test in claim.all_tests for case in find(test, red)}
    already = {(case.suite, bare_name(case)) for case in before if is_red(case)}
    for case in red:
        if case not in claimed and (case.suite, bare_name(case)) not in already:
            yield f"{label(case)} fails, and is in no disposition: {_gist(case)}"


def failing(tests: Sequence[TestRef], cases: Sequence[Case]) -> list[TestRef]:
    """Return the tests that did not run and pass."""
    return [test for test in tests if {case.status for case in find(test, cases)} - {"skipped"} != {"passed"}]


def _gist(case: Case) -> str:
    message = case.message.strip()
    return message if len(message) <= 600 else f"{message[:300]} … {message[-300:]}"
