"""Changes to an issue or a pull request: each is recorded on its timeline and announced."""

from typing import Any

from bot.playground.standin.shapes import issues, pulls
from bot.playground.standin.state import Event, Issue, Label, Pull, Repository, User
from bot.playground.standin.world import World


def record(world: World, issue: Issue, kind: str, actor: User, **details: Any) -> None:
    issue.updated_at = world.clock.now()
    issue.events.append(Event(kind, actor, details, created_at=issue.updated_at))


def announce(world: World, issue: Issue, action: str, actor: User, **fields: Any) -> None:
    if isinstance(issue, Pull):
        world.emit(
            "pull_request", action, issue.repo, actor, number=issue.number, pull_request=pulls.pull(issue), **fields
        )
    else:
        world.emit("issues", action, issue.repo, actor, issue=issues.issue(issue), **fields)


def edit(world: World, issue: Issue, actor: User, title: str, body: str | None) -> None:
    changes: dict[str, Any] = {}
    if title != issue.title:
        changes["title"] = {"from": issue.title}
        record(world, issue, "renamed", actor, rename={"from": issue.title, "to": title})
        issue.title = title
    if body != issue.body:
        changes["body"] = {"from": issue.body or ""}
        issue.rewrite(body, actor, world.clock.now())
    if changes:
        announce(world, issue, "edited", actor, changes=changes)


def set_state(world: World, issue: Issue, actor: User, state: str, reason: str | None = None) -> None:
    if state == issue.state:
        return
    closing = state == "closed"
    issue.state, issue.closed_at = state, world.clock.now() if closing else None
    if isinstance(issue, Pull):
        issue.auto_merge = None
    else:
        issue.state_reason = (reason or "completed") if closing else "reopened"
    action = "closed" if closing else "reopened"
    record(world, issue, action, actor, state_reason=issue.state_reason)
    announce(world, issue, action, actor)


def labels_named(world: World, repo: Repository, names: list[str]) -> list[Label]:
    """Naming a label creates it."""
    for name in names:
        if repo.label(name) is None:
            repo.labels.append(Label(name, created_at=world.clock.now()))
    return list(dict.fromkeys(label for name in names if (label := repo.label(name))))


def note_label(world: World, issue: Issue, actor: User, action: str, label: Label) -> None:
    record(world, issue, action, actor, label={"name": label.name, "color": label.color})
    announce(world, issue, action, actor, label=issues.label(issue.repo, label))


def set_labels(world: World, issue: Issue, actor: User, names: list[str]) -> None:
    before, issue.labels = issue.labels, labels_named(world, issue.repo, names)
    for action, these, those in (("unlabeled", before, issue.labels), ("labeled", issue.labels, before)):
        for label in these:
            if label not in those:
                note_label(world, issue, actor, action, label)


def set_draft(world: World, pull: Pull, actor: User, draft: bool) -> None:
    if draft != pull.draft:
        pull.draft, pull.auto_merge = draft, None
        record(world, pull, "convert_to_draft" if draft else "ready_for_review", actor)
        announce(world, pull, "converted_to_draft" if draft else "ready_for_review", actor)
