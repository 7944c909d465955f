"""Finding on GitHub what webhooks did not bring."""

from datetime import datetime, timedelta

from bot.conversation.commands import PREFIX
from bot.conversation.triage import GLANCE, LOOK, PUSHED, SURVEY
from bot.github.access import Access
from bot.github.app import LABEL, blueprint_of
from bot.github.client import clock
from bot.github.hub import Hub, unless
from bot.github.memo import Memo
from bot.github.models import Comment, Issue
from bot.publish.render import render
from jobs.dispatch.desk import Desk
from jobs.dispatch.tasks import CHANGED, Task

INSTALLATION = "installation"  # a task: list one installation's repositories

FIRST_REACH = timedelta(days=3)  # how far back to read when we do not know where we left off
OVERLAP = timedelta(seconds=2)
CI_WINDOW = timedelta(hours=2)  # other checks finish without touching the pull request's `updated_at`
RESERVE = 500  # requests an hour that are kept for runs


def sweep(desk: Desk, access: Access) -> None:
    for installation in access.installations():
        desk.ask(Task(INSTALLATION, subject=str(installation)))


def sweep_installation(desk: Desk, access: Access, installation: int) -> None:
    for repository in access.repositories(installation):
        desk.ask(Task(SURVEY, repository))


def survey(desk: Desk, hub: Hub) -> None:
    repository, cursor = hub.repository, Memo(hub, "surveyed")
    desk.recover(repository)
    last = datetime.fromisoformat(cursor.read()) if cursor.read() else None
    response = hub.send("GET", "")
    if last and int(response.headers.get("x-ratelimit-remaining", RESERVE)) < RESERVE:
        return
    now = clock(response)
    if not last:
        _ensure_label(hub)
    # Publishing again costs nothing unless something was left unsaid, such as a check run's end.
    notes = {(number, CHANGED) for number in desk.threads(repository)}
    notes |= _activity(hub, last or now - FIRST_REACH, now, first=not last)
    for number, note in sorted(notes):
        desk.ask(Task.thread(repository, number, note))
    cursor.write((now - OVERLAP).isoformat())


def _activity(hub: Hub, since: datetime, now: datetime, *, first: bool) -> set[tuple[int, str]]:
    issues = hub.all(Issue, "/issues", state="all", since=_stamp(min(since, now - CI_WINDOW)))
    touched = [issue for issue in issues if issue.updated_at >= since]
    if first:
        touched += hub.all(Issue, "/issues", labels=LABEL)
    notes = {(issue.number, _note(hub, issue)) for issue in touched}
    notes |= {(issue.number, LOOK) for issue in issues if issue.state == "open" and hub.is_us(issue.user)}
    for comment in hub.all(Comment, "/issues/comments", since=_stamp(since)) if touched else ():
        if comment.user.is_person and PREFIX in comment.body.lower():
            notes.add((int(comment.issue_url.rpartition("/")[2]), LOOK))
    return notes


def _note(hub: Hub, issue: Issue) -> str:
    if issue.pull_request and issue.state == "open":
        return PUSHED
    labelled = any(blueprint_of(label.name) is not None for label in issue.labels)
    return LOOK if hub.is_us(issue.user) or (labelled and issue.state == "open") else GLANCE


def _ensure_label(hub: Hub) -> None:
    with unless(404):
        hub.send("GET", f"/labels/{LABEL}")
        return
    with unless(403, 410, 422):
        hub.write("POST", "/labels", name=LABEL, color="1f883d", description=render("notices.md:label"))


def _stamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
