"""Check runs, their suites, and commit statuses."""

from bot.playground.standin.shapes import accounts, commits, pulls
from bot.playground.standin.state import CheckRun, CheckSuite, Repository, Status
from bot.playground.standin.wire import Json

# A suite takes the first of these that any of its runs has.
CONCLUSIONS = ("action_required", "cancelled", "timed_out", "failure", "success", "neutral", "skipped")


def suite(it: CheckSuite) -> Json:
    repo = it.repo
    runs = [run for run in repo.runs_on(it.head_sha) if run.suite is it]
    conclusions = {run.conclusion for run in runs}
    status = "queued" if not runs else "in_progress" if None in conclusions else "completed"
    url = f"{repo.url}/check-suites/{it.id}"
    return {
        **accounts.dated(it),
        "url": url,
        "check_runs_url": f"{url}/check-runs",
        "head_sha": it.head_sha,
        "head_branch": it.head_branch,
        "head_commit": commits.pushed_commit(repo, repo.store.commit(it.head_sha)),
        "before": None,
        "after": it.head_sha,
        "status": status,
        "conclusion": min(conclusions, key=CONCLUSIONS.index) if status == "completed" else None,
        "latest_check_runs_count": len(runs),
        "app": accounts.app(it.app),
        "pull_requests": [pulls.mention(pull) for pull in repo.open_pulls if pull.head_sha == it.head_sha],
    }


def run(it: CheckRun) -> Json:
    url = f"{it.suite.repo.url}/check-runs/{it.id}"
    parent = suite(it.suite)
    return {
        **accounts.identity(it),
        "url": url,
        "html_url": it.html_url,
        "details_url": it.details_url or it.html_url,
        "name": it.name,
        "external_id": it.external_id,
        "status": it.status,
        "conclusion": it.conclusion,
        "started_at": it.started_at,
        "completed_at": it.completed_at,
        "output": {
            "title": it.title,
            "summary": it.summary,
            "text": it.text,
            "annotations_count": len(it.annotations),
            "annotations_url": f"{url}/annotations",
        },
        "check_suite": parent,
        **{key: parent[key] for key in ("head_sha", "app", "pull_requests")},
    }


def status(repo: Repository, it: Status) -> Json:
    return {
        **accounts.dated(it),
        "url": f"{repo.url}/statuses/{it.sha}",
        "state": it.state,
        "context": it.context,
        "description": it.description,
        "target_url": it.target_url,
        "avatar_url": None,
        "creator": accounts.user_or_null(it.creator),
    }
