"""Verify the work: first with the tests that the implementer could see, then with those that it could not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from jobs.environment.dependency_changes import dependency_changes
from jobs.loop.cases import TestRef, is_red
from jobs.loop.dispositions import failing
from jobs.loop.events import Event, Revealed, Verified
from jobs.loop.policy.judging import can_repair, held_out_to_reveal
from jobs.loop.policy.red_base import excused
from jobs.loop.records import Trees
from jobs.loop.verdict import Case, Verdict, Violation
from jobs.object_ids import TreeId
from jobs.phases.consent import judge_with_consent, protect_generated_tests
from jobs.phases.context import RunContext
from jobs.phases.evidence_of_fix import with_turned_green
from jobs.phases.lint_faults import faults_only_in
from jobs.phases.updated_examples import changed_doctests, removes_all_examples, updates_examples
from jobs.phases.wrong_tests import tokens_for_wrong_tests
from jobs.verify.request import VerifyRequest

MAX_REWRITTEN_FILES = 50


def verify(run: RunContext) -> list[Event]:
    """Run the checks and guards on the work."""
    return [_verified(run)]


def _verified(run: RunContext) -> Verified:
    trees = run.state.trees
    request = _request(run)
    failed_held_out: tuple[str, ...] = ()

    def judge(request: VerifyRequest) -> Verdict:
        nonlocal failed_held_out
        verdict = protect_generated_tests(run, run.verifier.verify(request))
        verdict = _fail_if_unkept_formatting(run, request.candidate, verdict)
        verdict = _excuse_only_the_base(run, verdict)
        if verdict.status == "passed" and trees.held_out:
            verdict, failed_held_out = _run_held_out(run, request, verdict, trees.held_out)
        return with_turned_green(run, request, _require_derived_checks(run, verdict))

    verdict = _with_environment_changes(run, judge_with_consent(run, request, judge))
    verdict = _with_unlisted_files(run, verdict)

    formatted = run.apply_changes(trees.work, old=request.candidate, new=verdict.tree)
    return Verified(
        verdict=verdict,
        failed_held_out=failed_held_out,
        test_faults=_faults_in_generated_tests(run, request, verdict),
        trees=trees.replace(work=formatted) if formatted != trees.work else None,
    )


def passing_form(run: RunContext, proposal: Event) -> Trees | Verdict:
    """Verify the work as an event would leave it, and return its trees as the formatters leave them.

    Return the verdict instead if it fails, or if it proves nothing where the work as it stands passes.
    """
    supposed = run.after(proposal)
    event = _verified(supposed)
    status = event.verdict.status
    if status == "inconclusive" and (run.state.judgements.verdict or _verified(run).verdict).status == "passed":
        return event.verdict
    return event.verdict if status == "failed" else event.trees or supposed.state.trees


def reveal(run: RunContext) -> list[Event]:
    """Show the held-out tests that keep failing, so that they can be disputed, and have them replaced."""
    return [_make_visible(run, held_out_to_reveal(run.state), replace=True)]


def join(run: RunContext) -> list[Event]:
    """Add to the suite the held-out tests that caught what the visible ones missed, if it would run them."""
    caught = run.state.tests.held_out_failures
    dead = run.unlisted(caught)
    event = _make_visible(run, [file for file in caught if file not in dead], replace=False)
    return [event.model_copy(update={"left_out": tuple(dead)})]


def _make_visible(run: RunContext, files: Sequence[str], replace: bool) -> Revealed:
    repo, trees = run.repo, run.state.trees
    held_out = trees.held_out or repo.empty_tree
    hidden = repo.files(held_out)
    shown = {file: hidden[file] for file in files if file in hidden}
    trees = trees.replace(
        interface=repo.edit(trees.interface, shown),
        work=repo.edit(trees.work, shown),
        held_out=repo.edit(held_out, dict.fromkeys(shown)) if len(hidden) > len(shown) else None,
    )
    return Revealed(files=tuple(files), replace=replace, trees=trees)


def _request(run: RunContext) -> VerifyRequest:
    state, config, trees = run.state, run.config, run.state.trees
    stages = config.stages[: state.code.stage + 1]
    derivations = [stage.derive for stage in stages if stage.derive]
    reference_tree, candidate = run.reference_tree(), run.public(trees.work)
    doctests = _changed_doctests(run, reference_tree)
    # An updated example must pass even if it was red before, and so would be excused.
    updated = [
        TestRef(file=case.file, name=case.name) for case, is_left in doctests.items() if is_left and is_red(case)
    ]
    return VerifyRequest(
        baseline=run.public(trees.baseline),
        reference_tree=reference_tree,
        candidate=candidate,
        origin=run.public(trees.origin),
        required=[*_required_tests(run), *updated],
        removed_examples=[case for case, is_left in doctests.items() if not is_left],
        rewritten=_rewritten_files(run, reference_tree),
        allowed=excused(state) | tokens_for_wrong_tests(run, reference_tree, candidate),
        accepted_metrics=state.baseline.accepted_metrics,
        derived_checks=[check for each in derivations for check in each.checks(state.code.items.get(each.source, ()))],
        require_real_checks=any(stage.require_real_checks for stage in stages),
        ignore_paths=state.checks_only,
        fresh=state.judgements.must_rerun,
        fail_fast=can_repair(state) and not config.spike,
    )


def _changed_doctests(run: RunContext, reference_tree: TreeId) -> dict[Case, bool]:
    """Find the baseline's results for the doctests that propagate changed, and say which have an example left."""
    baseline = run.public(run.state.trees.baseline)
    found: dict[Case, bool] = {}
    for path in sorted({change.file for change in run.state.tests.changed}):
        if not run.config.is_test(path) and updates_examples(run.repo, baseline, reference_tree, path):
            cases = run.verifier.observe_baseline(baseline).cases
            found |= changed_doctests(run.repo, baseline, reference_tree, path, cases)
    return found


def _rewritten_files(run: RunContext, reference_tree: TreeId) -> frozenset[str]:
    """List the files whose old tests need not run any more.

    No disposition names an updated example, so while a file has any left, only the inventory sees that they still run.
    """
    return frozenset(
        change.file
        for change in run.state.tests.changed
        if run.config.is_test(change.file)
        or removes_all_examples(run.repo, run.state.trees.baseline, reference_tree, change.file)
    )


def _required_tests(run: RunContext) -> list[TestRef]:
    """List the generated tests, which must be seen to pass, if any check reports test by test."""
    if not any(check.report for check in run.config.checks):
        return []
    return list(dict.fromkeys(test for disposition in run.state.tests.dispositions for test in disposition.tests))


def _failed(verdict: Verdict, violations: Iterable[Violation]) -> Verdict:
    return verdict.model_copy(update={"status": "failed", "violations": (*verdict.violations, *violations)})


def _inconclusive(verdict: Verdict, reason: str | None) -> Verdict:
    return verdict.model_copy(update={"status": "inconclusive", "reason": reason})


def _fail_if_unkept_formatting(run: RunContext, tree: TreeId, verdict: Verdict) -> Verdict:
    """A run that delivers nothing cannot keep a formatter's changes, so the tree as it stands has not passed."""
    if not run.state.checks_only or verdict.tree == tree:
        return verdict
    violations = [
        Violation(guard="formatter", name=change.path, path=change.path, message=f"A check rewrites {change.path}.")
        for change in run.repo.changes(tree, verdict.tree)[:MAX_REWRITTEN_FILES]
    ]
    return _failed(verdict, violations).model_copy(update={"tree": tree})


def _excuse_only_the_base(run: RunContext, verdict: Verdict) -> Verdict:
    """Offer to excuse only what was red without this run's work, of which the baseline may by now hold some."""
    preflight = run.state.baseline.preflight
    excusable = {violation.token for violation in preflight.red} if preflight else set()
    if run.state.git.converged_once and any(violation.token not in excusable for violation in verdict.red_before):
        return verdict.model_copy(update={"red_before": ()})
    return verdict


def _require_derived_checks(run: RunContext, verdict: Verdict) -> Verdict:
    """A gate proves nothing if the list from which its checks were to come is empty."""
    code = run.state.code
    for stage in run.config.stages[: code.stage + 1]:
        if verdict.status != "failed" and stage.derive and not code.items.get(stage.derive.source):
            reason = f"The stage `{stage.derive.source}` listed nothing, so no check could be derived from it."
            return _inconclusive(verdict, reason)
    return verdict


def _with_environment_changes(run: RunContext, verdict: Verdict) -> Verdict:
    """Add the dependencies that the work brings, and the toolchain that it was checked on if it moved a pin."""
    origin, setup = run.state.trees.origin, run.config.setup
    known = run.workspaces.toolchain_notes(origin, setup)
    notes = [note for note in run.workspaces.toolchain_notes(verdict.tree, setup) if note not in known]
    dependencies = dependency_changes(run.repo, origin, verdict.tree)
    return verdict.model_copy(update={"dependencies": dependencies, "notes": (*verdict.notes, *notes)})


def _with_unlisted_files(run: RunContext, verdict: Verdict) -> Verdict:
    """Name the revealed files that only Trueloop runs, since the project's CI will pass over them."""
    notes = [
        f"`{listing.check.name}` lists its test files, and `{path}` is not one. Trueloop ran it too. Add it to the "
        "command, or move its tests into a listed file."
        for path, listing in run.unlisted(run.state.tests.revealed).items()
        if path in run.repo.files(verdict.tree)
    ]
    return verdict.model_copy(update={"notes": (*verdict.notes, *notes)})


def _faults_in_generated_tests(run: RunContext, request: VerifyRequest, verdict: Verdict) -> tuple[str, ...]:
    """Find lint errors that the implementer cannot mend, because they are in tests that it has not touched."""
    if verdict.status != "failed" or not run.state.tests.dispositions:
        return ()
    generated = {change.path for change in run.repo.changes(request.baseline, request.reference_tree)}
    edited = {change.path for change in run.repo.changes(request.reference_tree, verdict.tree)}
    untouched = {path for path in generated - edited if not run.is_spec(path)}
    return tuple(faults_only_in(untouched, run.since_base(verdict.checks)))


def _run_held_out(
    run: RunContext, request: VerifyRequest, visible: Verdict, held_out: TreeId
) -> tuple[Verdict, tuple[str, ...]]:
    """Return the verdict and the held-out files that failed. No output is kept: it would give the inputs away."""
    hidden = [test for disposition in run.state.tests.dispositions for test in disposition.held_out]
    request = replace(
        request,
        reference_tree=run.with_held_out(request.reference_tree),
        candidate=run.with_held_out(visible.tree),
        required=[*request.required, *hidden] if any(check.report for check in run.config.checks) else [],
        fail_fast=False,
    )
    cases = run.verifier.run_tests(request, hidden)
    if cases is None:
        verdict = run.verifier.verify(request)
        if verdict.status == "passed":
            return visible, ()
        if verdict.status == "inconclusive":
            return _inconclusive(visible, verdict.reason), ()
        cases = run.verifier.observe(request.candidate).cases
    elif not failing(hidden, cases):
        return visible, ()
    failed = set(failing(hidden, cases) or hidden)
    files = sorted({test.file for test in failed} or run.repo.files(held_out))
    return _failed(visible, _held_out_violations(run, failed)), tuple(files)


def _held_out_violations(run: RunContext, failed: set[TestRef]) -> list[Violation]:
    """Name the obligations whose held-out tests fail, and nothing more."""
    dispositions = [each for each in run.state.tests.dispositions if failed.intersection(each.held_out)]
    unmet = {name for disposition in dispositions for name in disposition.obligations}
    violations = [
        Violation(guard="held-out", name=each.id, message=f"A held-out test fails for {each.owner}: {each.description}")
        for each in run.state.obligations
        if each.id in unmet
    ]
    return violations or [Violation(guard="held-out", name="held-out", message="A held-out test fails.")]
