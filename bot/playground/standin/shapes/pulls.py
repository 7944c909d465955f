"""Pull requests and reviews."""

from bot.playground.standin.shapes import accounts, issues
from bot.playground.standin.state import Pull, Repository, Review, ReviewComment
from bot.playground.standin.wire import Json


def _links(**urls: str) -> Json:
    return {name: {"href": url} for name, url in urls.items()}


def _end(repo: Repository, branch: str, sha: str) -> Json:
    return {
        "label": f"{repo.owner.login}:{branch}",
        "ref": branch,
        "sha": sha,
        "user": accounts.user(repo.owner),
        "repo": accounts.repository(repo),
    }


def summary(it: Pull) -> Json:
    """A pull request as lists give it."""
    links = issues.pull_links(it)
    related = {
        "issue": it.url,
        "comments": f"{it.url}/comments",
        "commits": f"{links['url']}/commits",
        "review_comments": f"{links['url']}/comments",
        "review_comment": f"{it.repo.url}/pulls/comments{{/number}}",
        "statuses": f"{it.repo.url}/statuses/{it.head_sha}",
    }
    auto_merge = it.auto_merge and {
        "enabled_by": accounts.user(it.auto_merge.user),
        "merge_method": it.auto_merge.method,
        "commit_title": None,
        "commit_message": None,
    }
    return {
        **issues.thread(it, links["url"]),
        **links,
        **{f"{name}_url": url for name, url in related.items()},
        "_links": _links(self=links["url"], html=it.html_url, **related),
        "user": accounts.user(it.user),
        "head": _end(it.repo, it.head, it.head_sha),
        "base": _end(it.repo, it.base, it.base_sha),
        "draft": it.draft,
        "merge_commit_sha": it.merge_commit_sha,
        "auto_merge": auto_merge,
        "requested_reviewers": [],
        "requested_teams": [],
    }


def pull(it: Pull) -> Json:
    changes = it.changes()
    return {
        **summary(it),
        "merged": it.merged_by is not None,
        "merged_by": accounts.user_or_null(it.merged_by),
        "mergeable": None,  # GitHub works this out only once it is asked for the pull request
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
        "comments": len(it.comments),
        "review_comments": len(it.review_comments),
        "commits": len(it.commits()),
        "additions": sum(change.additions for change in changes),
        "deletions": sum(change.deletions for change in changes),
        "changed_files": len(changes),
    }


def mention(it: Pull) -> Json:
    """A pull request as check runs name it."""
    repo = {"id": it.repo.id, "url": it.repo.url, "name": it.repo.name}
    return {
        "id": it.id,
        "number": it.number,
        "url": issues.pull_links(it)["url"],
        "head": {"ref": it.head, "sha": it.head_sha, "repo": repo},
        "base": {"ref": it.base, "sha": it.base_sha, "repo": repo},
    }


def _in_review(it: Review | ReviewComment, of: Review, url: str, anchor: str) -> Json:
    html_url, pull_url = f"{of.pull.html_url}#{anchor}{it.id}", issues.pull_links(of.pull)["url"]
    return {
        **issues.post(it, url),
        "commit_id": of.commit_id,
        "html_url": html_url,
        "pull_request_url": pull_url,
        "_links": _links(self=url, html=html_url, pull_request=pull_url),
    }


def review(it: Review) -> Json:
    url = f"{it.repo.url}/pulls/{it.pull.number}/reviews/{it.id}"
    shared = _in_review(it, it, url, "pullrequestreview-")
    return {**shared, "body": it.body or "", "state": it.state, "submitted_at": it.created_at}


def review_comment(it: ReviewComment) -> Json:
    return {
        **_in_review(it, it.review, f"{it.repo.url}/pulls/comments/{it.id}", "discussion_r"),
        "pull_request_review_id": it.review.id,
        "original_commit_id": it.review.commit_id,
        "path": it.path,
        "diff_hunk": it.diff_hunk,
        "side": it.side,
        "subject_type": "line",
        **dict.fromkeys(["line", "original_line"], it.line),
        **dict.fromkeys(["position", "original_position"], it.position),
        **dict.fromkeys(["start_line", "original_start_line", "start_side"]),
        **({"in_reply_to_id": it.in_reply_to.id} if it.in_reply_to else {}),
    }
