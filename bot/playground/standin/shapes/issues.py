"""Issues, and what hangs on them."""

from urllib.parse import quote

from bot.playground.standin.shapes import accounts
from bot.playground.standin.state import Comment, Event, Issue, Label, Post, Pull, Reaction, Repository
from bot.playground.standin.wire import Json

REACTIONS = {
    "+1": "👍",
    "-1": "👎",
    "laugh": "😄",
    "confused": "😕",
    "heart": "❤️",
    "hooray": "🎉",
    "rocket": "🚀",
    "eyes": "👀",
}


def post(it: Post, url: str) -> Json:
    # A collaborator may have no more than read access, so this says nothing about permission.
    collaborates = it.repo.allows(it.user, "read" if it.repo.private else "triage")
    counts = {content: sum(given.content == content for given in it.reactions) for content in REACTIONS}
    return {
        **accounts.dated(it),
        "url": url,
        "user": accounts.user_or_null(it.user),
        "body": it.body,
        "author_association": "COLLABORATOR" if collaborates else "NONE",
        "performed_via_github_app": accounts.app(it.app) if it.app else None,
        "reactions": {"url": f"{url}/reactions", "total_count": len(it.reactions), **counts},
    }


def label(repo: Repository, it: Label) -> Json:
    return {
        **accounts.identity(it),
        "url": f"{repo.url}/labels/{quote(it.name, safe='')}",
        "name": it.name,
        "color": it.color,
        "description": it.description,
        "default": False,
        "archived_at": None,
        "archived_by": None,
    }


def thread(it: Issue, url: str) -> Json:
    """What an issue and a pull request have in common."""
    return {
        **post(it, url),
        "number": it.number,
        "title": it.title,
        "state": it.state,
        "closed_at": it.closed_at,
        "labels": [label(it.repo, each) for each in it.labels],
        "html_url": it.html_url,
        "comments_url": f"{it.url}/comments",
        "locked": False,
        "assignees": [],
        **dict.fromkeys(["assignee", "milestone", "active_lock_reason"]),
    }


def pull_links(it: Pull) -> Json:
    return {
        "url": f"{it.repo.url}/pulls/{it.number}",
        "html_url": it.html_url,
        "diff_url": f"{it.html_url}.diff",
        "patch_url": f"{it.html_url}.patch",
        "merged_at": it.closed_at if it.merged_by else None,
    }


def issue(it: Issue) -> Json:
    return {
        **thread(it, it.url),
        "state_reason": it.state_reason,
        "comments": len(it.comments),
        "repository_url": it.repo.url,
        "labels_url": f"{it.url}/labels{{/name}}",
        "events_url": f"{it.url}/events",
        "timeline_url": f"{it.url}/timeline",
        **({"pull_request": pull_links(it), "draft": it.draft} if isinstance(it, Pull) else {}),
    }


def comment(it: Comment) -> Json:
    return {**post(it, f"{it.repo.url}/issues/comments/{it.id}"), "html_url": it.html_url, "issue_url": it.issue.url}


def event(repo: Repository, it: Event) -> Json:
    return {
        **accounts.identity(it),
        "url": f"{repo.url}/issues/events/{it.id}",
        "event": it.kind,
        "actor": accounts.user(it.actor),
        "created_at": it.created_at,
        **dict.fromkeys(["commit_id", "commit_url", "performed_via_github_app"]),
        **it.details,
    }


def reaction(it: Reaction) -> Json:
    return {**accounts.dated(it), "user": accounts.user_or_null(it.user), "content": it.content}
