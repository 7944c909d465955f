"""Merge people's commits into the run's trees, from its branch or from the base.

Nothing that they added is lost, and nothing that they force-pushed away stays.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from jobs.config.run_config import is_allium
from jobs.git.merge import MergeResult, Tactic, merge
from jobs.ledger.project import read_project, withdraw
from jobs.loop.events import CommitsMerged, Ended, Event, Removal
from jobs.loop.kinds import PullRequestChange
from jobs.loop.records import Citation, Obligation, Question, SpecChange, Trees
from jobs.loop.state import State
from jobs.object_ids import CommitId, TreeId
from jobs.phases.context import RunContext
from jobs.phases.follow_base import BaseLost, find_renamed_base, rebase_branch
from jobs.phases.scope import scope_of
from jobs.phases.withhold import Withheld, still_withheld
from jobs.redact import redact, redacted_like

MAX_PATCH_CHARS = 6000


@dataclass(frozen=True)
class _Incoming:
    """People's commits, as the change from one tree to another."""

    old: TreeId
    new: TreeId
    base: CommitId  # the run's base from now on
    head: CommitId | None = None  # set if they were pushed to the run's branch
    removal: Removal | None = None  # set if they were force-pushed over others

    @property
    def commit(self) -> CommitId:
        return self.head or self.base


def update(run: RunContext) -> list[Event]:
    """Merge in what the base has gained, and take out what it has lost."""
    base, head = _fetch_tips(run)
    if base is None:
        return [find_renamed_base(run)]
    if base == run.base:
        return [CommitsMerged(base=run.base)]
    if run.repo.is_ancestor(run.base, base):
        return [_merge(run, _Incoming(run.state.trees.origin, _with_specs_from_ref(run, base), base))]
    if head and head != run.state.git.head:
        return [_merge_branch(run, head, base)]  # first, since they may have rebased it
    return [_move_to_rewritten_base(run, base, head)]


def merge_pushes(run: RunContext) -> Event | None:
    """Take in the next thing that people have done to the run's branch, or to its base other than add to it."""
    state = run.state
    if not state.git.base or not state.kind.owns_branch or state.git.merged:
        return None
    is_a_persons = isinstance(state.kind, PullRequestChange)
    if is_a_persons and state.ending:
        return None  # a push to their own branch asks nothing of us
    base, head = _fetch_tips(run)
    if head and head != state.git.head:
        return _merge_branch(run, head, base or run.base)
    if is_a_persons:  # its base is theirs to follow, and a branch that they deleted stays deleted
        return None if head else Ended(reason="person", detail="the branch was deleted")
    try:
        return _follow_base(run, base, head)
    except BaseLost as lost:
        return end_for_lost_base(state, str(lost))


def end_for_lost_base(state: State, detail: str) -> Ended | None:
    """End a run that cannot follow its base, and so take its green back. Any other ending stands."""
    is_over = state.is_stopped or not (state.is_live or state.green)
    return None if is_over else Ended(reason="trouble", detail=detail)


def _follow_base(run: RunContext, base: CommitId | None, head: CommitId | None) -> Event | None:
    if base is None:
        return find_renamed_base(run)
    awaits_slices = run.state.slices.running and not run.state.ending  # they need the old base until they end
    if base == run.base or awaits_slices or run.repo.is_ancestor(run.base, base):
        return None
    return _move_to_rewritten_base(run, base, head)


def _fetch_tips(run: RunContext) -> tuple[CommitId | None, CommitId | None]:
    """Fetch the base branch and the run's own. A run that began on no branch stays where it began."""
    branch = f"refs/heads/{run.state.branch}"
    if not run.state.git.base_branch:
        return run.base, run.remote.fetch(branch).get(branch)
    base = f"refs/heads/{run.state.git.base_branch}"
    tips = run.remote.fetch(base, branch)
    return tips.get(base), tips.get(branch)


def _merge_branch(run: RunContext, head: CommitId, base_tip: CommitId) -> CommitsMerged:
    repo, earlier = run.repo, run.state.git.head
    base = run.base
    if repo.is_ancestor(run.base, base_tip):
        shared = repo.merge_base(head, base_tip)
        base = shared if repo.is_ancestor(run.base, shared) else run.base  # they merged the base, or rebased onto it
    removal = Removal(head=head) if earlier and not repo.is_ancestor(earlier, head) else None
    return _merge(run, _Incoming(repo.tree(run.tip), repo.tree(head), base, head, removal))


def _move_to_rewritten_base(run: RunContext, base: CommitId, head: CommitId | None) -> CommitsMerged:
    rebased = rebase_branch(run, head, base) if head else None
    removal = Removal(head=rebased, replaced=None if rebased == head else head)
    event = _merge(run, _Incoming(run.state.trees.origin, _with_specs_from_ref(run, base), base, removal=removal))
    note = f"Commits were force-pushed off {run.state.git.base_branch}, so the work was moved onto what is left."
    return event.model_copy(update={"notes": (note,)})


def _with_specs_from_ref(run: RunContext, base: CommitId) -> TreeId:
    """Return the base's tree, with its specs if the repository keeps them on a ref."""
    if not run.state.rules.specs_on_ref:
        return run.repo.tree(base)
    return run.repo.edit(base, run.repo.files(read_project(run.remote, base).specs))


def _is_spec(path: str) -> bool:
    """Recognise spec files without the configuration, which these very commits may be mending."""
    return is_allium(path) or path.rpartition("/")[2] == "decisions.yml"


def _merge(run: RunContext, incoming: _Incoming) -> CommitsMerged:
    event = _merge_work(run, incoming)
    assert event.trees
    trees = event.trees
    event = event.model_copy(update={"withheld": _still_withheld(run, incoming, trees)})
    if not incoming.removal:
        return event
    withdraw(run.remote, run.state.run)
    kept = _keep_again(run, trees, incoming.removal.head or incoming.base)
    removal = incoming.removal.model_copy(update={"kept": kept, "undone": event.conflicts})
    return event.model_copy(update={"removal": removal, "conflicts": ()})


def _keep_again(run: RunContext, trees: Trees, parent: CommitId) -> CommitId | None:
    """Commit anew the undelivered work that the run's ending shows."""
    kept = run.state.ending.kept if run.state.ending else None
    return run.repo.commit(trees.work, [parent], run.repo.git_text("log", "-1", "--format=%B", kept)) if kept else None


def _still_withheld(run: RunContext, incoming: _Incoming, trees: Trees) -> Withheld | None:
    """Drop each withheld file that has come in. One that a person edits on the branch is theirs, whatever it holds."""
    withheld = run.state.code.withheld
    if not withheld:
        return None
    taken_over: set[str] = set()
    if incoming.head:
        taken_over = {change.path for change in run.repo.changes(incoming.old, incoming.new)}
        taken_over &= {change.path for change in run.repo.changes(incoming.base, incoming.new)}
    return still_withheld(run.repo, withheld, run.state.trees.work, trees.work, taken_over)


def _merge_work(run: RunContext, incoming: _Incoming) -> CommitsMerged:
    state = run.state
    trees, conflicts, given_up = _merge_trees(run, incoming)
    if not state.uses_spec:
        return CommitsMerged(base=incoming.base, head=incoming.head, trees=trees, conflicts=conflicts)

    contested = [path for path in conflicts if _is_spec(path)]
    asked_about = [key for question in state.open_questions for key in question.constructs]
    change = scope_of(run, trees.origin, trees.interface, asked_about)
    return CommitsMerged(
        base=incoming.base,
        head=incoming.head,
        trees=trees,
        conflicts=tuple(path for path in conflicts if path not in contested and path not in given_up),
        spec_change=change,
        sources=dict(_sources(run, change, incoming)),
        inherited=_inherited(run, change, trees),
        untested=tuple(_untested(run, trees, given_up)),
        questions=(_ask_which_holds(run, contested, incoming, change),) if contested else (),
    )


def _merge_trees(run: RunContext, incoming: _Incoming) -> tuple[Trees, tuple[str, ...], Collection[str]]:
    """Return the merged trees, the conflicts in the work, and the generated tests that gave way to the base's."""
    repo, trees = run.repo, run.state.trees
    work = _merge_into(run, trees.work, incoming, "mark")
    if incoming.head:
        # The branch may hold an engine's unverified edits, which a person's edit beside them must not make trusted.
        tactic: Tactic = "ours"
        origin = merge(repo, run.base, trees.origin, incoming.base, "theirs").tree
        given_up = {}
    else:
        tactic = "theirs"
        origin = incoming.new
        # Only propagate may write tests, so where the base's clash with this run's, it makes them again.
        generated = _generated_tests(run)
        given_up = {path: repo.files(incoming.new).get(path) for path in work.conflicts if path in generated}
    merged = trees.replace(
        origin=origin,
        baseline=repo.edit(_merge_into(run, trees.baseline, incoming, tactic).tree, given_up),
        interface=repo.edit(_merge_into(run, trees.interface, incoming, tactic).tree, given_up),
        work=repo.edit(work.tree, given_up),
    )
    return merged, work.conflicts, given_up


def _merge_into(run: RunContext, tree: TreeId, incoming: _Incoming, default: Tactic) -> MergeResult:
    generated = _generated_tests(run)

    def is_ours(path: str) -> bool:
        return path in generated or (run.state.uses_spec and _is_spec(path))

    def tactic(path: str) -> Tactic:
        if is_ours(path) and (default != "mark" or _is_spec(path)):
            return "ours"
        return "theirs" if default == "mark" and incoming.removal else default  # markers would hold what was removed

    def takes_both_additions(path: str) -> bool:
        # Two new spec or test files that only share a name cannot simply be joined.
        return is_ours(path) and (path in run.repo.files(incoming.old) or path.endswith("decisions.yml"))

    return merge(run.repo, incoming.old, tree, incoming.new, tactic, grows=takes_both_additions)


def _generated_tests(run: RunContext) -> set[str]:
    return {test.file for disposition in run.state.tests.dispositions for test in disposition.tests}


def _ask_which_holds(run: RunContext, paths: Sequence[str], incoming: _Incoming, change: SpecChange) -> Question:
    files = ", ".join(paths)
    return Question(
        number=run.state.next_question,
        kind="drift",
        text=f"Commit {incoming.commit[:7]} changes lines of {files} that this run changes too. Which version holds?",
        detail=run.repo.patch(incoming.old, incoming.new, paths)[:MAX_PATCH_CHARS],
        options=("This run's", "That commit's"),
        constructs=tuple(construct.key for construct in change.constructs if construct.path in paths),
    )


def _sources(run: RunContext, change: SpecChange, incoming: _Incoming) -> Iterator[tuple[str, tuple[Citation, ...]]]:
    """Yield each construct's sources. A commit vouches for what it says, and for its part of a clean merge."""
    spec = run.state.spec
    before = spec.change.fingerprints
    theirs = run.spec(incoming.new).constructs
    for construct in change.edited:
        key = construct.key
        earlier = spec.sources.get(key, ())
        as_theirs = theirs[key].fingerprint == construct.fingerprint if key in theirs else construct.change == "removed"
        if before.get(key) == construct.fingerprint:
            if earlier:
                yield key, earlier
        elif as_theirs or earlier:
            yield key, (*earlier, Citation(kind="commit", ref=incoming.commit))


def _inherited(run: RunContext, change: SpecChange, trees: Trees) -> tuple[str, ...]:
    """Find the run's obligations that the base now has too."""

    def identity(obligation: Obligation) -> tuple[str, str, str]:
        return obligation.owner, obligation.id.partition("#")[0], redact(obligation.description)

    on_base = {(each.construct, each.id, redact(each.description)) for each in run.spec(trees.origin).obligations}
    on_base -= set(map(identity, change.obligations))
    earlier = run.state.spec.change.obligations
    return tuple(each.id for each in earlier if identity(each) in on_base)


def _untested(run: RunContext, trees: Trees, given_up: Collection[str]) -> Iterator[str]:
    """Yield the obligations whose tests those commits removed."""
    changed = {change.path for change in run.repo.changes(run.state.trees.interface, trees.interface)}
    for disposition in run.state.tests.dispositions:
        for test in disposition.tests:
            own_name = test.name.replace("::", ".").rpartition(".")[2]
            spell = redacted_like(test.name)
            is_gone = test.file in changed and own_name not in spell(run.repo.text(trees.interface, test.file) or "")
            if is_gone or test.file in given_up:
                yield from disposition.obligations
