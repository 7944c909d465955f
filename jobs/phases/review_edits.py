"""Keep weed's own edits, if the work still passes with them. A finding would cost two more turns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from jobs.loop.events import Weeded
from jobs.loop.policy.judging import may_revise_code
from jobs.loop.records import Revision
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.rewritten_tests import Replacement, with_rewritten_tests
from jobs.phases.verify import passing_form
from jobs.syntax.source import SourceFile, differ_only_in_comments
from jobs.verify.breakages import is_only_for_people


@dataclass(frozen=True)
class ReviewEdits:
    """What weed left in its tree, and what it says of that."""

    tree: TreeId
    paths: Collection[str]
    replacements: Sequence[Replacement]
    revision: Revision  # counts only if the code did change


def with_review_edits(run: RunContext, event: Weeded, edits: ReviewEdits) -> Weeded:
    """Add weed's edits to the work: all of them, or else all but the tests, or else none.

    An edit to the code calls for another review even if it is refused, since it may have been the answer to a bug.
    """
    paths = _editable(run, event, edits)
    code = {path for path in paths if _changes_code(run, path, edits.tree)}
    if not may_revise_code(run.state):
        paths, code = paths - code, set()
    if not paths:
        return event

    tests = set(filter(run.config.is_test, paths))
    is_finished = not any(finding.blocks for finding in event.findings)  # or an implementer is still to be held to them
    kept = _keep(run, event, edits.tree, paths, edits.replacements if is_finished else ())
    if not kept:
        rest = paths - tests
        kept = _keep(run, event, edits.tree, rest, ()) if tests and rest else None
        refused = ", ".join(sorted(tests if kept else paths))
        note = f"The reviewer's edits to {refused} were left out: a check or a guard refused them."
        kept = (kept or event).model_copy(update={"notes": (*event.notes, note)})
    revision = edits.revision.model_copy(update={"kept": kept.trees is not None}) if code else None
    return kept.model_copy(update={"revision": revision})


def _editable(run: RunContext, event: Weeded, edits: ReviewEdits) -> set[str]:
    """List the files that weed changed and named. A reproduction's file is taken later, as its test fails."""
    if not run.state.kind.iterates:
        return set()
    changed = {change.path for change in run.repo.changes(run.state.trees.work, edits.tree)}
    reserved = {*run.held_out_files(), *(finding.test.file for finding in event.findings if finding.test)}
    return {path for path in changed - reserved if path in edits.paths and not run.is_spec(path)}


def _changes_code(run: RunContext, path: str, edited: TreeId) -> bool:
    if run.config.is_test(path) or is_only_for_people(path):
        return False
    old, new = (run.repo.text(tree, path) for tree in (run.state.trees.work, edited))
    return old is None or new is None or not differ_only_in_comments(SourceFile(path, old), SourceFile(path, new))


def _keep(
    run: RunContext, event: Weeded, left: TreeId, paths: Collection[str], replacements: Sequence[Replacement]
) -> Weeded | None:
    """Return the event with these files of weed's in the work, or None if the work would then not pass."""
    trees = run.state.trees
    work = run.with_files_from(trees.work, source=left, only=paths.__contains__)
    edited: Weeded | None = event.model_copy(update={"trees": trees.replace(work=work)})
    if edited and replacements:
        edited = with_rewritten_tests(run, edited, replacements)
    passing = edited and passing_form(run.after(edited))
    return edited.model_copy(update={"trees": passing}) if edited and passing else None
