"""Keep weed's own edits, if the work still passes with them. A finding would cost two more turns."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from jobs.loop.events import Weeded
from jobs.loop.policy.judging import has_been_gone_over, may_revise_code
from jobs.loop.records import Revision
from jobs.loop.verdict import Verdict
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.failures import WorkRejected
from jobs.phases.rewritten_tests import (
    EditsRefused,
    Replacement,
    edited_in_place,
    harmed_files,
    objections,
    replaceable_tests,
    with_rewritten_tests,
)
from jobs.phases.verify import passing_form
from jobs.syntax.source import SourceFile, differ_only_in_prose
from jobs.verify.breakages import is_only_for_people


@dataclass(frozen=True)
class ReviewEdits:
    """What weed left in its tree, and what it says of that."""

    tree: TreeId
    paths: Collection[str]
    replacements: Sequence[Replacement]
    revision: Revision  # counts only if the code did change

    def names(self, path: str) -> bool:
        """Whether weed named the file, or a folder that holds it."""
        folders = set(map(PurePosixPath, self.paths)) - {PurePosixPath()}  # the root would take in its scratch files
        return any(map(PurePosixPath(path).is_relative_to, folders))


def with_review_edits(run: RunContext, event: Weeded, edits: ReviewEdits) -> tuple[Weeded, list[str]]:
    """Add weed's edits to the work, and name in a note each one that is left out.

    Also return what weed could put right, of the edits that a check or a guard refused.
    """
    paths = _edited(run, event, edits)
    code = {path for path in paths if _changes_code(run, path, edits.tree)}
    if code and edits.revision.reason and not may_revise_code(run.state) and _is_clean(event):
        # Dropping the edit would pass off a review that saw a fault as one that saw none.
        raise WorkRejected(["This review may not change the code. Leave it, and report what is wrong as a finding."])

    barred = {path: why for path in paths if (why := _why_barred(run, path, edits.tree, is_code=path in code))}
    harmed = _harm_to_own_tests(run, paths - barred.keys(), edits.tree)
    barred |= dict.fromkeys(harmed, "they change existing tests.")
    for why in sorted(set(barred.values())):
        event = _with_note(event, [path for path in barred if barred[path] == why], why)
    paths, code = paths - barred.keys(), code - barred.keys()
    event, problems = _with_passing_edits(run, event, edits, paths, code) if paths else (event, [])
    harms = [f"Your edits to {path} were refused: they change existing tests.\n{how}" for path, how in harmed.items()]
    return event, [*harms, *problems]


def _with_passing_edits(
    run: RunContext, event: Weeded, edits: ReviewEdits, paths: set[str], code: set[str]
) -> tuple[Weeded, list[str]]:
    """Keep all of the edits, or else all but the tests, or else none.

    An edit to the code calls for another review even if it is refused, since it may have been the answer to a bug.
    """
    may_rewrite = _is_clean(event) and replaceable_tests(run)  # an implementer with a bug to mend is held to the old
    replacements = (edits.replacements or edited_in_place(run, edits.tree)) if may_rewrite else ()
    problems = []
    try:
        kept = _keep(run, event, edits.tree, paths, replacements)
    except EditsRefused as refusal:
        aim = f" It said of them: {edits.revision.reason}" if code and edits.revision.reason else ""
        in_part = _without_its_tests(run, event, edits.tree, paths, str(refusal))
        kept = in_part or _with_note(event, paths, f"{refusal}{aim}")
        refused = filter(run.config.is_test, paths) if in_part else paths
        problems = [f"Your edits to {', '.join(sorted(refused))} were refused: {refusal}", *refusal.details]
    if not code:
        return kept, problems
    summary = edits.revision.summary or _amended_summary(run, code, edits.revision.reason)
    revision = edits.revision.model_copy(update={"kept": kept.trees is not None, "summary": summary})
    return kept.model_copy(update={"revision": revision}), problems


def _without_its_tests(run: RunContext, event: Weeded, left: TreeId, paths: set[str], why: str) -> Weeded | None:
    """Keep the edits to other files than tests, if there are both kinds and the work passes with those alone."""
    tests = set(filter(run.config.is_test, paths))
    if not tests or tests == paths:
        return None
    try:
        return _with_note(_keep(run, event, left, paths - tests, ()), tests, why)
    except EditsRefused:
        return None


def _is_clean(event: Weeded) -> bool:
    return not any(finding.blocks for finding in event.findings)


def _with_note(event: Weeded, paths: Collection[str], why: str) -> Weeded:
    note = f"The reviewer's edits to {', '.join(sorted(paths))} were left out: {why}"
    return event.model_copy(update={"notes": (*event.notes, note)})


def _amended_summary(run: RunContext, code: Collection[str], reason: str) -> str:
    """Keep the implementer's account from passing for one of code that it did not write."""
    return f"{run.state.code.summary} A review then changed {', '.join(sorted(code))}. {reason}".strip()


def _edited(run: RunContext, event: Weeded, edits: ReviewEdits) -> set[str]:
    """List the files that weed changed and named, or whose folder it named. A reproduction's is taken later."""
    if not run.state.kind.iterates:
        return set()
    changed = {change.path for change in run.repo.changes(run.state.trees.work, edits.tree)}
    reproductions = {finding.test.file for finding in event.findings if finding.test}
    return {path for path in changed - reproductions if edits.names(path)}


def _why_barred(run: RunContext, path: str, edited: TreeId, *, is_code: bool) -> str | None:
    """Say why an edit is not weed's to make, whatever the checks would say of it."""
    if run.is_spec(path):
        return "a review does not change the spec."
    if path in run.held_out_files() and path not in run.repo.files(run.state.trees.work):
        return "a held-out test has that name."
    if is_code and not may_revise_code(run.state):
        return "they count as code, and no further review would have read them."
    if _may_undo_a_persons_wish(run, path, edited):
        return "they take out lines that a person may have written or asked for."
    return None


def _harm_to_own_tests(run: RunContext, paths: set[str], edited: TreeId) -> dict[str, str]:
    """Find the files with no generated test in which the project's tests lose something, to leave out only those."""
    generated = {test.file for test in replaceable_tests(run)}
    others = set(filter(run.config.is_test, paths)) - generated
    if not generated or not others:
        return {}
    harmed = harmed_files(run, run.with_files_from(run.state.trees.work, source=edited, only=paths.__contains__))
    return {path: how for path, how in harmed.items() if path in others}


def _may_undo_a_persons_wish(run: RunContext, path: str, edited: TreeId) -> bool:
    """Whether the edit takes lines out of work that people have gone over. Weed is not told what they wanted."""
    if not has_been_gone_over(run.state) or any(test.file == path for test in replaceable_tests(run)):
        return False
    old, new = (Counter((run.repo.read(tree, path) or b"").splitlines()) for tree in (run.state.trees.work, edited))
    return bool(old - new)


def _changes_code(run: RunContext, path: str, edited: TreeId) -> bool:
    if run.is_spec_or_test(path) or is_only_for_people(path):
        return False
    old, new = (run.repo.text(tree, path) for tree in (run.state.trees.work, edited))
    return old is None or new is None or not differ_only_in_prose(SourceFile(path, old), SourceFile(path, new))


def _keep(
    run: RunContext, event: Weeded, left: TreeId, paths: Collection[str], replacements: Sequence[Replacement]
) -> Weeded:
    """Return the event with these files of weed's in the work. EditsRefused if the work would then not pass."""
    trees = run.state.trees
    work = run.with_files_from(trees.work, source=left, only=paths.__contains__)
    edited = event.model_copy(update={"trees": trees.replace(work=work)})
    if replacements:
        edited = with_rewritten_tests(run, edited, replacements)
    passing = passing_form(run, edited)
    if isinstance(passing, Verdict):
        raise EditsRefused("a check or a guard refused them.", objections(passing))
    return edited.model_copy(update={"trees": passing})
