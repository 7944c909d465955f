"""Pull requests."""

from typing import Literal

from bot.playground.standin import pushes, threads
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.commits import describe, diff
from bot.playground.standin.rest.fields import Description, Title
from bot.playground.standin.rest.issues import IssueChange, apply, in_state
from bot.playground.standin.rest.router import route
from bot.playground.standin.rules import merge_state
from bot.playground.standin.shapes import commits, pulls
from bot.playground.standin.state import Pull
from bot.playground.standin.wire import Json, Refusal, invalid


class PullRequest(Body):
    title: Title
    head: str
    base: str
    body: Description | None = None
    draft: bool = False


class PullChange(IssueChange):
    base: str | None = None


class Merge(Body):
    sha: str | None = None
    merge_method: Literal["merge", "squash", "rebase"] = "merge"
    commit_title: str | None = None
    commit_message: str | None = None


def _ends(call: Call, head: str, base: str) -> tuple[str, str]:
    """The commits at the head and the base, if a pull request may be opened between them."""
    repo, branches = call.repo, call.repo.store.branches()
    for field, branch in (("head", head), ("base", base)):
        if branch not in branches:
            raise invalid("PullRequest", field, f"{field} is not a branch: {branch}", "invalid")
    if any((pull.head, pull.base) == (head, base) for pull in repo.open_pulls):
        raise invalid("PullRequest", "head", f"A pull request already exists for {repo.owner.login}:{head}.")
    fork = repo.store.merge_base(branches[base], branches[head])
    if fork is None:
        raise invalid("PullRequest", "head", f"The {head} branch has no history in common with {base}")
    if fork == branches[head]:
        raise invalid("PullRequest", "head", f"No commits between {base} and {head}")
    return branches[head], branches[base]


@route("GET ~/pulls", "pull_requests")
def list_pulls(call: Call) -> Reply:
    head, base, owner = call.query.get("head", ""), call.query.get("base"), call.repo.owner.login
    matching = [
        pull
        for pull in call.repo.pulls
        # GitHub ignores a head that lacks its owner.
        if (":" not in head or head == f"{owner}:{pull.head}") and base in (None, pull.base)
    ]
    return call.page(in_state(call, matching), pulls.summary)


@route("POST ~/pulls", "pull_requests", role="read", status=201)
def create_pull(call: Call) -> Json:
    repo, asked = call.repo, call.parse(PullRequest)
    call.caller.require(repo, "contents", "read", "read")
    if asked.draft and not repo.allow_drafts:
        raise invalid("PullRequest", "draft", "Draft pull requests are not supported in this repository.")
    head = asked.head.removeprefix(f"{repo.owner.login}:")
    head_sha, base_sha = _ends(call, head, asked.base)
    pull = Pull(
        number=len(repo.issues) + 1,
        title=asked.title,
        body=asked.body or None,
        draft=asked.draft,
        head=head,
        head_sha=head_sha,
        base=asked.base,
        base_sha=base_sha,
        **call.authorship(),
    )
    repo.issues[pull.number] = pull
    pushes.set_head(pull, head_sha)
    threads.announce(call.world, pull, "opened", call.user)
    return pulls.pull(pull)


@route("GET ~/pulls/{number}", "pull_requests")
def get_pull(call: Call) -> Reply | Json:
    pull = call.pull
    if call.accepts("diff"):
        return diff(call, pull.fork_point, pull.head_sha)
    if pull.state != "open":
        return pulls.pull(pull)
    state = merge_state(pull)
    return {**pulls.pull(pull), "mergeable": state != "dirty", "mergeable_state": state}


@route("PATCH ~/pulls/{number}", "pull_requests", role="read")
def update_pull(call: Call) -> Json:
    pull, change = call.pull, call.parse(PullChange)
    if change.base and change.base != pull.base:
        call.require_on(pull, "write", "read" if pull.user is call.user else "write")
        before = {"ref": {"from": pull.base}, "sha": {"from": pull.base_sha}}
        pull.base_sha, pull.base = _ends(call, pull.head, change.base)[1], change.base
        threads.announce(call.world, pull, "edited", call.user, changes={"base": before})
    apply(call, pull, change)
    return pulls.pull(pull)


@route("GET ~/pulls/{number}/files", "pull_requests")
def list_files(call: Call) -> Reply:
    return call.page(call.pull.changes(), lambda change: commits.change(call.repo, call.pull.head_sha, change))


@route("GET ~/pulls/{number}/commits", "pull_requests")
def list_commits(call: Call) -> Reply:
    return call.page(call.pull.commits(), lambda commit: describe(call, commit))


@route("GET ~/pulls/{number}/merge", "pull_requests")
def check_merged(call: Call) -> None:
    if call.pull.merged_by is None:
        raise Refusal(404, "Not Found")


@route("PUT ~/pulls/{number}/merge", "contents")
def merge_pull(call: Call) -> Json:
    pull, asked = call.pull, call.parse(Merge)
    if asked.sha not in (None, pull.head_sha):
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    sha = pushes.merge(call.world, pull, call.user, asked.merge_method, asked.commit_title, asked.commit_message)
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}
