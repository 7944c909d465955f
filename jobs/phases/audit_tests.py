"""Audit a propagate turn: first what it claims and edits, and then how its tests come out."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from jobs.config.files import Files
from jobs.loop.cases import TestRef, find, is_load_failure, is_red
from jobs.loop.dispositions import audit_coverage, audit_files, audit_kind, audit_results, unclaimed_failures
from jobs.loop.policy.judging import needs_red
from jobs.loop.records import Disposition, TestChange, Trees
from jobs.loop.verdict import CheckResult, Violation
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.failures import TurnAborted, WorkRejected, reject_if_any
from jobs.phases.lint_faults import complaints_about
from jobs.phases.updated_examples import updates_examples
from jobs.verify.listed_files import out_of_reach
from jobs.verify.narrow_files import PLAIN_PATH
from jobs.verify.request import Observation

MAX_OUTPUT_CHARS = 1500


def audit_on_paper(run: RunContext, tree: TreeId, claims: Sequence[Disposition], hidden: list[str]) -> Iterator[str]:
    """Yield what is wrong with the claims before any test has run."""
    state = run.state
    owed = {obligation.id: obligation for obligation in state.unaccounted}
    had_tests = {name for disposition in state.tests.retired if disposition.tests for name in disposition.obligations}
    visible = {*run.repo.files(state.trees.interface), *(test.file for claim in claims for test in claim.tests)}
    yield from audit_coverage(claims, owed)
    for claim in claims:
        yield from audit_kind(claim, owed, had_tests, state.code_first)
        yield from audit_files(claim, run.config.is_test, visible, hidden)
    yield from _leaked_helpers(run, tree, claims)


def forbidden_edits(
    run: RunContext, before: TreeId, after: TreeId, changed: Sequence[TestChange], hidden: Collection[str]
) -> Iterator[str]:
    """Yield each edit that the guards refuse. An existing test may change only for a construct that requires it."""
    state = run.state
    reasons = {obligation.owner for obligation in state.unaccounted}
    if state.tests.faults:
        reasons.update(state.spec.change.fingerprints)
    for change in changed:
        if change.because not in reasons:
            yield f"{change.file}: `{change.because}` is not one of {', '.join(sorted(reasons))}."

    explained = {*hidden, *(change.file for change in changed)}
    for violation in run.verifier.guard(before, after):
        if violation.guard == "test-edit":
            if violation.path not in explained:
                yield f"You changed an existing test in {violation.path}. Undo that, or list it in `changed_tests`."
        elif violation.blocks and violation.token not in state.dialogue.allowed and not adds_a_test(run, violation):
            yield f"Undo this: {violation.message}"


def as_reported(run: RunContext, claims: Sequence[Disposition], seen: Observation) -> list[Disposition]:
    """Record in the claims where the runner reported each test that another file loads."""
    located = run.verifier.locate(seen, [test for claim in claims for test in claim.all_tests]).__getitem__
    return [
        claim.model_copy(
            update={"tests": tuple(map(located, claim.tests)), "held_out": tuple(map(located, claim.held_out))}
        )
        for claim in claims
    ]


def audit_run(
    run: RunContext, claims: Sequence[Disposition], seen: Observation, trees: Trees, touched: Collection[str]
) -> list[Disposition]:
    """Return the claims with red marked where it was seen, or reject the turn if any is false."""
    _require_held_out_to_be_runnable(run, claims, seen)
    baseline = run.verifier.observe_baseline(run.public(trees.baseline))
    runners = [check for check in seen.checks if check.runs_tests and not check.quarantined]
    problems = complaints_about(set(filter(run.config.is_test, touched)), seen.checks)
    problems += _never_run(run, claims, seen)
    if seen.cases:
        problems += _unexplained_failures(run, claims, seen, baseline, runners)
        problems += _false_claims(run, claims, seen, trees, touched)
        problems += _needed_held_out(run, claims, seen, trees)
    else:
        problems += _problems_without_cases(claims, seen, baseline, runners)
    reject_if_any(problems, seen.tree)

    is_failing = bool(seen.cases) or any(check.blocks for check in seen.checks)
    marked = [claim.model_copy(update={"seen_red": is_failing and claim.kind == "new"}) for claim in claims]
    if runners:
        _require_red(run, marked, seen.tree)
    return marked


def _require_held_out_to_be_runnable(run: RunContext, claims: Sequence[Disposition], seen: Observation) -> None:
    """End the run if a command lists its files and cannot be given another: no further turn could mend that."""
    lost = {test.file for claim in claims for test in claim.held_out if not find(test, seen.cases)}
    for path, listing in run.unlisted(lost).items():
        if not listing.adding(path) and PLAIN_PATH.fullmatch(path):
            raise TurnAborted(
                "config",
                f"The check `{listing.check.name}` lists its test files, and no other can be added to its command, so "
                "held-out tests would never run. Have it name a folder, or start its runner directly with the files.",
            )


def _never_run(run: RunContext, claims: Sequence[Disposition], seen: Observation) -> Iterator[str]:
    """Refuse a file that no command runs, even where there is only an exit code to go on."""
    visible = {test.file for claim in claims for test in claim.tests if not find(test, seen.cases)}
    for path, listing in run.unlisted(visible - run.state.tests.revealed).items():
        yield f"`{listing.check.name}` would never run {path}. Put its tests in one of: {', '.join(listing.files)}."
    hidden = {test.file for claim in claims for test in claim.held_out if not find(test, seen.cases)}
    for path in out_of_reach(run.config, Files.of_tree(run.repo, seen.tree), hidden):
        yield f"No check would run {path}. Give it a plain name, beside a test file that a check's command lists."


def _require_red(run: RunContext, claims: Sequence[Disposition], tree: TreeId) -> None:
    if needs_red(run.state) and claims and not any(claim.seen_red for claim in claims):
        problem = "No test fails yet, so nothing would show that the change was made. At least one must be `new`."
        raise WorkRejected([problem], tree, no_red=True)


def adds_a_test(run: RunContext, violation: Violation) -> bool:
    """Whether a protected path is only a new test file, which is what this phase is for."""
    path = violation.path
    if violation.guard != "protect" or not path or path.startswith(".github/"):
        return False
    return run.config.is_test(path) and path not in run.repo.files(run.state.trees.baseline)


def _leaked_helpers(run: RunContext, tree: TreeId, claims: Sequence[Disposition]) -> Iterator[str]:
    """A new visible file that only held-out tests mention would show the implementer their inputs."""
    hidden = {test.file for claim in (*claims, *run.state.tests.dispositions) for test in claim.held_out}
    tests = hidden | {test.file for claim in claims for test in claim.tests}
    written = [change for change in run.repo.changes(run.state.trees.interface, tree) if change.new]
    texts = {change.path: run.repo.text(tree, change.path) or "" for change in written}
    for change in written:
        if not change.old and change.path not in tests:
            users = _files_that_mention(run, change.path, texts)
            if users and users <= hidden:
                yield (
                    f"{change.path} would be visible, but serves only held-out tests. "
                    "Put what they need in their own file."
                )


def _files_that_mention(run: RunContext, path: str, texts: dict[str, str]) -> set[str]:
    """Find the files that name this one, or its folder if that is new too."""
    file = PurePosixPath(path)
    names = [file.name.partition(".")[0] or file.name]
    existing = run.repo.files(run.state.trees.interface)
    if file.parent.name and not any(other.startswith(f"{file.parent}/") for other in existing):
        names.append(file.parent.name)
    return {other for other, text in texts.items() if other != path and any(name in text for name in names)}


def _needed_held_out(run: RunContext, claims: Sequence[Disposition], seen: Observation, trees: Trees) -> Iterator[str]:
    """A loader that asks for a held-out file by name would fail for the implementer, who does not have it."""
    loaded = [test for claim in claims for test in claim.held_out if test.reported_as]
    if not loaded:
        return
    without = run.verifier.cases_of(trees.interface)
    unloaded = [{case.file for case in cases if is_load_failure(case)} for cases in (seen.cases, without)]
    if not without or unloaded[1] - unloaded[0] or any(find(test, without) for test in loaded):
        files = ", ".join(sorted({test.file for test in loaded}))
        yield (
            f"The suite asks for held-out tests even when their files are absent: {files}. "
            "Put them where it finds files by itself, and name them in no other file."
        )


def _unexplained_failures(
    run: RunContext,
    claims: Sequence[Disposition],
    seen: Observation,
    baseline: Observation,
    runners: Sequence[CheckResult],
) -> Iterator[str]:
    state = run.state
    before = baseline
    # Slices' stubs were merged blindly, and the files that weed hands in hold tests that no claim names.
    if state.slices.merged or any(review.dispositions or review.rewritten for review in state.judgements.reviews):
        before = run.observe(run.with_held_out(state.trees.interface), ())
    names = {check.name for check in runners}
    # An updated example is red until the code is written. It can have no disposition, as it is in no test file.
    red_files = {case.file for case in seen.cases if is_red(case) and not run.config.is_test(case.file)}
    updated = {path for path in red_files if path and updates_examples(run.repo, state.trees.baseline, seen.tree, path)}
    cases = [case for case in seen.cases if case.check in names and case.file not in updated]
    return unclaimed_failures([*claims, *state.tests.dispositions], cases, before.cases)


def _false_claims(
    run: RunContext, claims: Sequence[Disposition], seen: Observation, trees: Trees, touched: Collection[str]
) -> Iterator[str]:
    """Audit the new claims, and the earlier ones whose files this turn edited."""
    red = {test for claim in (*claims, *run.state.tests.dispositions) if claim.kind == "new" for test in claim.tests}
    for claim in claims:
        if is_reproduction(run, claim):
            with_the_bug = run.observe(run.with_held_out(trees.work, trees.held_out), claim.all_tests)
            yield from audit_seen(run, claim, with_the_bug, "the implementation with the bug")
        else:
            yield from audit_against_stubs(run, claim, seen, red)
    for claim in run.state.tests.dispositions:
        if any(test.file in touched for test in claim.all_tests):
            yield from _audit_earlier_claim(run, claim, seen, red)


def _audit_earlier_claim(
    run: RunContext, claim: Disposition, seen: Observation, red: Collection[TestRef]
) -> Iterator[str]:
    """Its tests must still run. Those that can be tried against the stubs must also come out as before."""
    if lost := [test for test in claim.all_tests if not find(test, seen.cases)]:
        names = ", ".join(f"`{name}`" for name in claim.obligations)
        yield from (f"{test} did not run, and still stands for {names}. Keep it, by that name." for test in lost)
    elif not claim.delivered and not is_reproduction(run, claim):
        yield from audit_against_stubs(run, claim, seen, red)


def is_reproduction(run: RunContext, claim: Disposition) -> bool:
    """Whether the claim's tests fail on an implementation's bug, and so perhaps not on the stubs."""
    extra = run.state.tests.extra_obligations
    return claim.kind == "new" and any(
        each.purpose == "reproduction" and each.id in claim.obligations for each in extra
    )


def audit_against_stubs(
    run: RunContext, claim: Disposition, seen: Observation, red: Collection[TestRef]
) -> Iterator[str]:
    """Audit one claim. The run's `red` tests can cover an obligation, or preserve one by a table's other rows."""

    def is_excused(test: TestRef) -> bool:
        has_passing_rows = any(case.status == "passed" for case in find(test, seen.cases))
        return test in red and (claim.kind == "covered" or (claim.kind == "preserving" and has_passing_rows))

    audited = claim.model_copy(update={"tests": tuple(test for test in claim.tests if not is_excused(test))})
    return audit_seen(run, audited, seen, "the stubs")


def audit_seen(run: RunContext, claim: Disposition, seen: Observation, against: str) -> Iterator[str]:
    """Audit one claim's results. A test that came out both ways is neither red nor passing."""
    for test in claim.all_tests:
        if any(case in seen.unsteady for case in find(test, seen.cases)):
            yield f"{test} fails only sometimes against {against}. Make it come out the same way every time."
    yield from audit_results(claim, seen.cases, against, run.state.goal.whole_text)


def _problems_without_cases(
    claims: Sequence[Disposition], seen: Observation, baseline: Observation, runners: Sequence[CheckResult]
) -> list[str]:
    """Judge a run that reported no test: either the runner broke, or it only ever gives an exit code."""
    if baseline.cases or any(check.status not in ("passed", "failed") for check in runners):
        return [f"No test ran. The check `{check.name}` says:\n{check.output[-MAX_OUTPUT_CHARS:]}" for check in runners]
    is_failing = any(check.blocks for check in seen.checks)
    if runners and not is_failing and any(claim.kind == "new" for claim in claims):
        return ["The tests pass against the stubs, so none of them is `new`."]
    return []
