"""Let weed's tests take the place of the generated ones, which were written before anyone knew the code."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pydantic import Field

from jobs.loop.cases import TestRef
from jobs.loop.events import Weeded
from jobs.loop.records import Disposition, Trees
from jobs.loop.verdict import Verdict, Violation
from jobs.object_ids import TreeId
from jobs.phases.audit_tests import adds_a_test, as_reported, audit_against_stubs, is_reproduction
from jobs.phases.consent import generated_files
from jobs.phases.context import RunContext
from jobs.phases.results import Result
from jobs.phases.verify import passing_form
from jobs.phases.wrong_tests import has_test, source_of_test
from jobs.syntax.added_tests import without_added_tests
from jobs.syntax.source import SourceFile
from jobs.text import clip_middle
from jobs.verify.request import Observation

MAX_OUTPUT_CHARS = 1800  # of a failed check, shown to weed


class Replacement(Result):
    """A test that was written before the code, and the tests that now show what it showed."""

    old: TestRef
    new: list[TestRef] = Field(description="This may be the old test itself, if you edited it and kept its name.")


class EditsRefused(Exception):
    """Weed's edits cannot be kept. The message says why, and ends a sentence of the report."""

    def __init__(self, why: str, details: Iterable[str] = ()) -> None:
        super().__init__(why)
        self.details = tuple(details)  # for weed, to put it right


def objections(verdict: Verdict) -> Iterator[str]:
    """Say what kept a tree from passing. A verdict holds no name or output of a held-out test."""
    for check in verdict.checks:
        if check.blocks:
            yield f"The check `{check.name}` did not pass:\n{clip_middle(check.output, MAX_OUTPUT_CHARS)}"
    yield from (_objection(each) for each in verdict.violations if each.blocks)
    if verdict.status == "inconclusive":
        yield "The checks passed before your edits, and prove nothing with them."


def _objection(violation: Violation) -> str:
    place = f" in {violation.path}" if violation.path else ""
    return f"The guard `{violation.guard}` objects{place}: {violation.message}"


def replaceable_tests(run: RunContext) -> list[TestRef]:
    """List the generated tests that weed may rewrite. That takes a runner that reports test by test."""
    if not run.state.is_implemented or not any(check.report for check in run.config.checks):
        return []
    written = [each for each in _undelivered(run) if each.kind in ("new", "preserving")]
    tests = dict.fromkeys(test for each in written for test in each.tests)
    updated = {change.file for change in run.state.tests.changed}
    if not updated:
        return list(tests)
    own_tests = _without_generated_tests(run)
    return [test for test in tests if not (test.file in updated and has_test(run, own_tests, test))]


def edited_in_place(run: RunContext, edited: TreeId) -> list[Replacement]:
    """List each generated test that weed changed under the same name, as its own replacement."""
    tests = [test for test in replaceable_tests(run) if has_test(run, edited, test)]
    work = run.state.trees.work
    changed = [test for test in tests if source_of_test(run, edited, test) != source_of_test(run, work, test)]
    return [Replacement(old=test, new=[test]) for test in changed]


def harmed_files(run: RunContext, work: TreeId) -> dict[str, str]:
    """Find the test files in which the work takes something from the project's own tests, and say what."""
    tests = run.with_files_from(run.reference_tree(), source=work, only=run.config.is_test)
    violations = run.verifier.guard(_without_generated_tests(run), tests)
    harms = [each for each in violations if each.blocks and not adds_a_test(run, each)]
    paths = dict.fromkeys(each.path for each in harms)
    return {path or "": "\n".join(_objection(each) for each in harms if each.path == path) for path in paths}


def with_rewritten_tests(run: RunContext, event: Weeded, replacements: Sequence[Replacement]) -> Weeded:
    """Make the tests in the event's work those that the run is held to. EditsRefused if they are not fit for it.

    The code must first pass the tests that they replace, so no rewriting can turn a failure into a pass.
    """
    assert event.trees
    before, work = run.state.trees, event.trees.work
    trees = event.trees.replace(interface=run.with_files_from(before.interface, source=work, only=run.config.is_test))
    if harmed := harmed_files(run, work):
        raise EditsRefused("they change existing tests.", harmed.values())
    if altered := _altered_reproductions(run, work):
        raise EditsRefused("they change a test that reproduced a bug.", (f"Restore `{test}`." for test in altered))
    under_old_tests = before.replace(work=run.with_files_from(work, source=before.interface, only=run.config.is_test))
    if isinstance(verdict := passing_form(run, Weeded(trees=under_old_tests)), Verdict):
        raise EditsRefused("the code fails the tests that they would replace.", objections(verdict))
    return event.model_copy(update={"trees": trees, "rewritten": _proven_dispositions(run, trees, replacements)})


def _undelivered(run: RunContext) -> list[Disposition]:
    """List the dispositions that can be tried against the stubs."""
    return [each for each in run.state.tests.dispositions if not each.delivered and not is_reproduction(run, each)]


def _without_generated_tests(run: RunContext) -> TreeId:
    """Return the reference tree with only the project's own tests, updated where the spec's change required it."""
    repo, baseline, reference = run.repo, run.state.trees.baseline, run.reference_tree()
    generated, updated = generated_files(run), {change.file for change in run.state.tests.changed}
    tree = run.with_files_from(reference, source=baseline, only=(generated - updated).__contains__)
    for path in updated & generated:
        before, after = (SourceFile(path, repo.text(each, path) or "") for each in (baseline, reference))
        if (own_tests := without_added_tests(before, after)) != after.text:
            tree = repo.edit(tree, {path: repo.store(own_tests.encode())})
    return tree


def _altered_reproductions(run: RunContext, work: TreeId) -> list[TestRef]:
    """A test that was seen to fail on a bug cannot be tried again once the bug is gone, so it stays as it is."""
    tests = [test for each in run.state.tests.dispositions if is_reproduction(run, each) for test in each.tests]
    before = run.state.trees.work
    return [test for test in tests if source_of_test(run, before, test) != source_of_test(run, work, test)]


def _proven_dispositions(run: RunContext, trees: Trees, replacements: Sequence[Replacement]) -> tuple[Disposition, ...]:
    """Return all of the run's dispositions with their new tests. EditsRefused if no test shows one of them."""
    replaceable = replaceable_tests(run)
    successors = {old: each.new for each in replacements if (old := _as_listed(each.old, replaceable))}
    _require_test_files(run, successors.values())
    with_tests = [each for each in _undelivered(run) if each.tests]
    claims = [each.model_copy(update={"tests": _replaced(each.tests, successors)}) for each in with_tests]
    proven, seen = _try_against_stubs(run, trees, claims)
    lost = [(old, claim) for old, claim, kept in zip(with_tests, claims, proven, strict=True) if not kept]
    if names := [name for old, _ in lost for name in old.obligations]:
        details = (_why_unproven(run, old, claim, seen) for old, claim in lost)
        raise EditsRefused(f"no test of theirs shows `{names[0]}`, when run without the change.", details)
    untouched = [each for each in run.state.tests.dispositions if each not in with_tests]
    return (*untouched, *filter(None, proven))


def _require_test_files(run: RunContext, successors: Iterable[Sequence[TestRef]]) -> None:
    if outside := [test.file for tests in successors for test in tests if not run.config.is_test(test.file)]:
        details = (f"{file} is not a test file by this project's conventions." for file in outside)
        raise EditsRefused("they put a test outside the test files.", details)


def _why_unproven(run: RunContext, old: Disposition, claim: Disposition, seen: Observation) -> str:
    """Say which tests lack a successor, and what is wrong with each that weed named."""
    named = as_reported(run, [claim.model_copy(update={"held_out": ()})], seen)[0]
    faults = list(audit_against_stubs(run, named, seen, ())) if named.tests else ["`replaced` names none."]
    outcome = "fails" if old.kind == "new" else "passes"
    tests = ", ".join(f"`{test}`" for test in old.tests)
    return "\n".join([f"In place of {tests}, name in `replaced` a test that {outcome} without the change.", *faults])


def _as_listed(named: TestRef, listed: Sequence[TestRef]) -> TestRef | None:
    """Find the one listed test that weed means."""
    found = [test for test in listed if str(test) == str(named)][:1] or list(filter(named.may_be, listed))
    return found[0] if len(found) == 1 else None


def _try_against_stubs(
    run: RunContext, trees: Trees, claims: Sequence[Disposition]
) -> tuple[list[Disposition | None], Observation]:
    seen = run.observe(run.public(trees.interface), [test for claim in claims for test in claim.tests])
    claims = as_reported(run, claims, seen)
    red = {test for claim in claims if claim.kind == "new" for test in _confirmed(run, claim, seen, ())}
    return [_proven(run, claim, seen, red) for claim in claims], seen


def _replaced(tests: Sequence[TestRef], successors: dict[TestRef, list[TestRef]]) -> tuple[TestRef, ...]:
    return tuple(dict.fromkeys(new for test in tests for new in successors.get(test, [test])))


def _proven(run: RunContext, claim: Disposition, seen: Observation, red: Collection[TestRef]) -> Disposition | None:
    """Keep the tests that come out against the stubs as the claim says. What stays may now be part of a red test."""
    forms = [claim, claim.model_copy(update={"kind": "covered"})] if claim.kind == "preserving" else [claim]
    for form in forms:
        if tests := _confirmed(run, form, seen, red):
            return form.model_copy(update={"tests": tests})
    return claim.model_copy(update={"tests": ()}) if claim.kind == "preserving" and claim.held_out else None


def _confirmed(run: RunContext, claim: Disposition, seen: Observation, red: Collection[TestRef]) -> tuple[TestRef, ...]:
    def holds(test: TestRef) -> bool:
        alone = claim.model_copy(update={"tests": (test,), "held_out": ()})
        return not any(audit_against_stubs(run, alone, seen, red))

    return tuple(filter(holds, claim.tests))
