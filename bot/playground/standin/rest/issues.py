"""Issues, their events and their timelines."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from bot.playground.standin import pushes, threads
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.fields import Description, LabelName, Title
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import accounts, issues, pulls
from bot.playground.standin.state import Comment, Event, Issue, Pull, Review
from bot.playground.standin.wire import Json, invalid

EITHER = "issues|pull_requests"

Thread = TypeVar("Thread", bound=Issue)


class NamedLabel(Body):
    name: LabelName


class IssueChange(Body):
    title: Title | None = None
    body: Description | None = None
    labels: list[LabelName | NamedLabel] | None = None
    state: Literal["open", "closed"] | None = None
    state_reason: Literal["completed", "not_planned", "duplicate", "reopened"] | None = None


class NewIssue(IssueChange):
    title: Title


def label_names(labels: Iterable[str | NamedLabel]) -> list[str]:
    return [label if isinstance(label, str) else label.name for label in labels]


def in_state(call: Call, candidates: Iterable[Thread]) -> list[Thread]:
    state = call.choice("state", "open", "closed", "all")
    return call.sorted((issue for issue in candidates if state in ("all", issue.state)), "desc")


def apply(call: Call, issue: Issue, change: IssueChange) -> None:
    """Authors may edit and close their own; only people who may triage can label, and others' labels are dropped."""
    own = issue.user is call.user
    if change.title or "body" in change.model_fields_set:
        call.require_on(issue, "write", "read" if own else "write")
    call.require_on(issue, "write", "read" if own else "triage")
    if isinstance(issue, Pull) and (issue.state, change.state) == ("closed", "open"):
        _prepare_reopening(issue)
    body = (change.body or None) if "body" in change.model_fields_set else issue.body
    threads.edit(call.world, issue, call.user, change.title or issue.title, body)
    if change.labels is not None and call.caller.may(call.repo, EITHER, "write", "triage"):
        threads.set_labels(call.world, issue, call.user, label_names(change.labels))
    threads.set_state(call.world, issue, call.user, change.state or issue.state, change.state_reason)


def _prepare_reopening(pull: Pull) -> None:
    branches = pull.repo.store.branches()
    rival = any((other.head, other.base) == (pull.head, pull.base) for other in pull.repo.open_pulls)
    if pull.merged_by or rival or not {pull.head, pull.base} <= branches.keys():
        why = "It was merged, its branch was deleted, or another pull request is open for that branch."
        raise invalid("PullRequest", "state", f"state cannot be changed. {why}")
    pull.base_sha = branches[pull.base]
    pushes.set_head(pull, branches[pull.head])


@route("GET ~/issues", "issues")
def list_issues(call: Call) -> Reply:
    labels = {call.repo.label(name.strip()) for name in call.query.get("labels", "").split(",") if name}
    creator = call.query.get("creator")
    matching = [it for it in call.repo.issues.values() if labels <= set(it.labels) and creator in (None, it.user.login)]
    return call.page(in_state(call, call.since(matching)), issues.issue)


@route("POST ~/issues", "issues", role="read", status=201)
def create_issue(call: Call) -> Json:
    asked, number = call.parse(NewIssue), len(call.repo.issues) + 1
    issue = call.repo.issues[number] = Issue(
        number=number, title=asked.title, body=asked.body or None, **call.authorship()
    )
    labels = label_names(asked.labels or []) if call.caller.may(call.repo, "issues", "write", "triage") else []
    # The labels are already on the issue in `opened`, and each is then announced as well.
    issue.labels = threads.labels_named(call.world, call.repo, labels)
    threads.announce(call.world, issue, "opened", call.user)
    for label in issue.labels:
        threads.note_label(call.world, issue, call.user, "labeled", label)
    return issues.issue(issue)


@route("GET ~/issues/{number}", EITHER)
def get_issue(call: Call) -> Json:
    call.require_on(call.issue, "read", "read")
    return issues.issue(call.issue)


@route("PATCH ~/issues/{number}", EITHER, role="read")
def update_issue(call: Call) -> Json:
    apply(call, call.issue, call.parse(IssueChange))
    return issues.issue(call.issue)


@route("GET ~/issues/{number}/events", EITHER)
def list_events(call: Call) -> Reply:
    return call.page(call.issue.events, lambda event: issues.event(call.repo, event))


@route("GET ~/issues/events", EITHER)
def list_repository_events(call: Call) -> Reply:
    events = {event: issue for issue in call.repo.issues.values() for event in issue.events}
    newest_first = sorted(events, key=lambda event: -event.id)
    return call.page(
        newest_first, lambda event: {**issues.event(call.repo, event), "issue": issues.issue(events[event])}
    )


@route("GET ~/issues/{number}/timeline", EITHER)
def list_timeline(call: Call) -> Reply:
    def shape(item: Event | Comment | Review) -> Json:
        if isinstance(item, Comment):
            actor = accounts.user(item.user)
            return {**issues.comment(item), "event": "commented", "actor": actor, "user": actor}
        if isinstance(item, Review):
            return {**pulls.review(item), "event": "reviewed", "state": item.state.lower()}
        return issues.event(call.repo, item)

    return call.page(call.issue.timeline(), shape)
