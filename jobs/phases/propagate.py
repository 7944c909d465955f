"""Turn obligations into stubs and tests, and keep them only if each test does what is claimed of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from jobs.config.files import Files
from jobs.git.merge import Tactic, merge
from jobs.loop.cases import TestRef
from jobs.loop.events import Event, Propagated
from jobs.loop.records import Disposition, Question, TestChange, Trees
from jobs.loop.spec_change import SIGNATURE
from jobs.object_ids import TreeId
from jobs.phases.audit_tests import as_reported, audit_on_paper, audit_run, forbidden_edits
from jobs.phases.context import RunContext
from jobs.phases.failures import reject_if_any
from jobs.phases.results import ConstructName, Line, Result, clipped
from jobs.phases.turns import TurnOutput, TurnRequest, run_turn
from jobs.phases.wrong_tests import source_of_test
from jobs.verify.listed_files import listings

MAX_QUESTION_DETAIL_CHARS = 6000


class ClaimedDisposition(Result):
    """How some obligations are accounted for."""

    obligations: list[str] = Field(description="Their ids.")
    kind: Literal["new", "preserving", "covered", "structural"]
    tests: list[TestRef] = []
    held_out: list[TestRef] = []
    reason: Annotated[str, clipped(1000)] = Field("", description="For a structural one: why no test can observe it.")


class ChangedTestFile(Result):
    """A file in which an existing test was changed or removed."""

    file: str
    because: ConstructName = Field(description="The construct whose change requires it.")
    how: Line = Field(description="One sentence for a reviewer.")


class PropagateResult(Result):
    """The account of the stubs and tests."""

    interface: list[Annotated[str, clipped(300)]] = Field(
        [], description="New or changed public signatures, with no comment on stubs."
    )
    dispositions: list[ClaimedDisposition]
    changed_tests: list[ChangedTestFile] = Field(
        [], description="Files in which you changed or removed an existing test."
    )


def propagate(run: RunContext) -> list[Event]:
    """Have an engine write tests in a tree without the implementation, so that they can only come from the spec."""
    state = run.state
    before = run.with_held_out(state.trees.interface)
    values = {
        "owed": list({obligation.id: obligation for obligation in state.unaccounted}.values()),
        "files": sorted({construct.path for construct in state.spec.change.constructs} or run.spec(before).files),
        "hidden": run.held_out_files(),
        "listed": _only_files_run(run),
        "retired": [test for disposition in state.tests.retired for test in disposition.all_tests],
    }
    return run_turn(run, TurnRequest("propagate", PropagateResult, before, values), partial(_accept, before=before))


def _only_files_run(run: RunContext) -> list[str]:
    """List the test files that commands name, where no check would find a new file beside them."""
    known = listings(run.config, Files.of_tree(run.repo, run.state.trees.baseline))
    finders = [replace(each, files={}) for each in known]
    return sorted({file for each in known for file in each.files if not any(other.finds(file) for other in finders)})


def _accept(run: RunContext, turn: TurnOutput[PropagateResult], before: TreeId) -> list[Event]:
    result = turn.result
    hidden = run.held_out_files()
    claims = _dispositions(run, result.dispositions)
    owner_of = run.state.spec.change.owner_of
    changed = [
        TestChange(file=each.file, because=owner_of(each.because), how=each.how) for each in result.changed_tests
    ]
    after = _part_to_keep(run, before, turn.tree, claims)
    problems = [*audit_on_paper(run, after, claims, hidden), *forbidden_edits(run, before, after, changed, hidden)]
    reject_if_any(problems, after)

    run = run.holding_out({test.file for claim in claims for test in claim.held_out})
    tests = [test for claim in (*claims, *run.state.tests.dispositions) for test in claim.all_tests]
    edited = [change.path for change in run.repo.changes(before, after) if run.config.is_test(change.path)]
    seen = run.observe(after, tests, edited, _rewritten_to_fail(run, after, claims))
    if seen.tree != after:  # a formatter's changes are kept, and held to the same rules
        after = seen.tree
        reject_if_any(forbidden_edits(run, before, after, changed, hidden), turn.tree)
    trees = _split_trees(run, after, claims)
    claims = as_reported(run, claims, seen)
    claims = audit_run(run, claims, seen, trees, touched={change.path for change in run.repo.changes(before, after)})

    existing = run.repo.files(run.state.trees.baseline)
    event = Propagated(
        trees=trees,
        dispositions=tuple(claims),
        interface=tuple(result.interface),
        changed_tests=tuple(change for change in changed if change.file in existing),
        questions=tuple(_ask_about_unexpected_red(run, claims)),
    )
    return [event]


def _dispositions(run: RunContext, claimed: Sequence[ClaimedDisposition]) -> list[Disposition]:
    fingerprints = {obligation.id: obligation.fingerprint for obligation in run.state.unaccounted}
    dispositions = []
    for claim in claimed:
        # A signature that exists already owes no test, and there is no harm in having named it.
        names = [name for name in claim.obligations if name in fingerprints or not name.startswith(SIGNATURE)]
        if names or not claim.obligations:
            disposition = Disposition(
                obligations={name: fingerprints.get(name, "") for name in names},
                kind=claim.kind,
                tests=tuple(claim.tests),
                held_out=tuple(claim.held_out),
                reason=claim.reason,
            )
            dispositions.append(disposition)
    return dispositions


def _rewritten_to_fail(run: RunContext, tree: TreeId, claims: Sequence[Disposition]) -> list[TestRef]:
    """List the `new` tests that the turn wrote or changed. One that it only named may be red by bad luck."""
    baseline = run.state.trees.baseline
    tests = [test for claim in claims if claim.kind == "new" for test in claim.tests]
    return [test for test in tests if source_of_test(run, tree, test) != source_of_test(run, baseline, test)]


def _part_to_keep(run: RunContext, before: TreeId, left: TreeId, claims: Sequence[Disposition]) -> TreeId:
    """Drop the turn's edits to the spec, and any test report: it would show the held-out tests to the implementer."""
    after = run.verifier.without_reports(before, run.with_files_from(left, source=before, only=run.is_spec))
    if run.state.code_first and all(claim.kind != "new" for claim in claims):
        return run.with_files_from(before, source=after, only=run.config.is_test)  # it pins the code as it stands
    return after


def _split_trees(run: RunContext, after: TreeId, claims: Sequence[Disposition]) -> Trees:
    """Take the held-out files out of the turn's tree, and merge the rest into the work."""
    repo, trees = run.repo, run.state.trees
    files = repo.files(after)
    named = {test.file for claim in claims for test in claim.held_out}
    held_out = {path: files[path] for path in {*run.held_out_files(), *named} if path in files}
    interface = repo.edit(after, dict.fromkeys(held_out))

    def tactic(path: str) -> Tactic:
        return "theirs" if run.is_spec_or_test(path) else "ours"

    return trees.replace(
        interface=interface,
        work=merge(repo, trees.interface, trees.work, interface, tactic).tree,
        held_out=repo.edit(repo.empty_tree, held_out) if held_out else None,
    )


def _ask_about_unexpected_red(run: RunContext, claims: Sequence[Disposition]) -> Iterator[Question]:
    """Where the spec came from the code, red means that one of the two is wrong, and only a person knows which."""
    state = run.state
    if not (state.code_first and state.kind.iterates):
        return
    owed = {obligation.id: obligation for obligation in state.unaccounted}
    red = [owed[name] for claim in claims if claim.seen_red for name in claim.obligations]
    unexpected = [each for each in red if each.purpose == "spec" and not _was_asked_for(run, each.owner)]
    if unexpected:
        owners = tuple(dict.fromkeys(obligation.owner for obligation in unexpected))
        yield Question(
            number=state.next_question,
            kind="drift",
            text=f"The code fails tests made from {', '.join(owners)}. Which is wrong?",
            detail="\n".join(obligation.description for obligation in unexpected)[:MAX_QUESTION_DETAIL_CHARS],
            options=("The code: fix it to match the spec", "The spec: change it to match the code"),
            constructs=owners,
        )


def _was_asked_for(run: RunContext, construct: str) -> bool:
    return any(citation.kind in ("answer", "request") for citation in run.state.spec.sources.get(construct, ()))
