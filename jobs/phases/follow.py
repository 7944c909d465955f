"""Taking in people's commits, from the branch or the base. They move the baseline, and nothing of them is lost."""

from jobs.git.merge import Tactic, merge
from jobs.loop.events import Event, Moved
from jobs.loop.records import Trees
from jobs.phases.prepare import tip
from jobs.phases.shift import Shift, is_allium


def update(shift: Shift) -> list[Event]:
    state = shift.state
    base = tip(shift.site.remote, f"refs/heads/{state.base_branch}") if state.base_branch else state.base
    if shift.repo.is_ancestor(base, state.base):
        return [Moved(base=state.base)]
    return [_move(shift, state.base, base, base=base)]


def pushed(shift: Shift) -> Moved | None:
    """What someone else has pushed to the run's branch since it last looked."""
    state, remote, repo = shift.state, shift.site.remote, shift.repo
    if not state.base or state.start.subject or state.start.assignment or state.landed:
        return None
    branch, base_branch = f"refs/heads/{state.branch}", f"refs/heads/{state.base_branch}"
    head = remote.fetch(branch).get(branch)
    if head is None or head == state.head:
        return None
    base = state.base
    if state.base_branch and (latest := remote.fetch(base_branch).get(base_branch)):
        shared = repo.line("merge-base", head, latest)
        base = shared if repo.is_ancestor(base, shared) else base  # they merged the base, or rebased onto it
    return _move(shift, state.head or state.base, head, base=base, head=head)


def _move(shift: Shift, old: str, new: str, base: str, head: str = "") -> Moved:
    state, repo, trees = shift.state, shift.repo, shift.state.trees
    # Both sides may have added tests or constructs in one place. The configuration may be broken, so it is not read.
    generated = {test.file for disposition in state.progress.dispositions for test in disposition.tests}

    def into(tree: str, otherwise: Tactic) -> tuple[str, tuple[str, ...]]:
        def tactic(path: str) -> Tactic:
            shared = path in generated or is_allium(path) or path.endswith("decisions.yml")
            return "union" if shared else otherwise

        return merge(repo, old, tree, new, tactic)

    work, conflicts = into(trees.work, "mark")
    now = Trees(
        origin=merge(repo, state.base, trees.origin, base, lambda _: "theirs").tree,
        floor=merge(repo, old, trees.floor, new, lambda _: "theirs").tree,
        baseline=into(trees.baseline, "theirs")[0],
        interface=into(trees.interface, "theirs")[0],
        work=work,
        held_out=trees.held_out,
    )
    moved = Moved(base=base, head=head, trees=now, conflicts=conflicts)
    return _rescoped(shift, moved, now, new) if state.with_spec else moved


def _rescoped(shift: Shift, moved: Moved, trees: Trees, commit: str) -> Moved:
    from jobs.loop.outline import outline
    from jobs.phases.specify import by_commit

    state = shift.state
    about = [key for question in state.open_questions for key in question.constructs]
    scope = outline(shift.spec(trees.origin), shift.spec(trees.interface), state.progress.adopted, about)
    changed = {
        c.path: shift.repo.text(trees.interface, c.path)
        for c in shift.repo.changes(state.trees.interface, trees.interface)
        if any(test.file == c.path for d in state.progress.dispositions for test in d.tests)
    }
    untested = [
        name
        for disposition in state.progress.dispositions
        if any(
            t.file in changed and t.name.replace("::", ".").split(".")[-1] not in (changed[t.file] or "")
            for t in disposition.tests
        )
        for name in disposition.obligations
    ]
    sources = by_commit(shift, scope, commit)
    return moved.model_copy(update={"outline": scope, "sources": sources, "untested": tuple(untested)})
