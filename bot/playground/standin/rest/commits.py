"""Commits and comparisons."""

from bot.playground.standin.calls import Call, Reply
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import accounts, commits, pulls
from bot.playground.standin.store import EMPTY_TREE, Commit, Signature
from bot.playground.standin.wire import Json, found

MOST_FILES = 300


def describe(call: Call, commit: Commit) -> Json:
    def account(signature: Signature) -> Json | None:
        # As on GitHub, this goes by the address in the commit, which anyone can write.
        login = signature.email.removesuffix("@users.noreply.github.com").rpartition("+")[2]
        return accounts.user_or_null(call.world.users.get(login.lower()))

    return commits.commit(call.repo, commit, account(commit.author), account(commit.committer))


def diff(call: Call, old: str, new: str) -> Reply:
    return Reply(200, call.repo.store.diff(old, new).encode(), "application/vnd.github.diff; charset=utf-8")


def _files(call: Call, old: str, new: str) -> list[Json]:
    return [commits.change(call.repo, new, change) for change in call.repo.store.changes(old, new)[:MOST_FILES]]


@route("GET ~/commits", "contents")
def list_commits(call: Call) -> Reply:
    head = call.commit(call.query.get("sha", call.repo.default_branch))
    return call.page(call.repo.store.commits(head, limit=-1), lambda commit: describe(call, commit))


@route("GET ~/commits/{ref}/pulls", "pull_requests")
def list_pulls_of_commit(call: Call) -> Reply:
    sha = call.commit(call.params["ref"], 422)
    holding = [pull for pull in call.repo.pulls if any(commit.sha == sha for commit in pull.commits())]
    return call.page(holding, pulls.summary)


@route("GET ~/commits/{ref}(?<!/check-runs)(?<!/check-suites)(?<!/statuses)(?<!/status)", "contents")
def get_commit(call: Call) -> Reply | Json:
    commit = call.repo.store.commit(call.commit(call.params["ref"], 422))
    parent = next(iter(commit.parents), EMPTY_TREE)
    if call.accepts("sha"):
        return Reply(200, commit.sha.encode(), "application/vnd.github.sha")
    if call.accepts("diff"):
        return diff(call, parent, commit.sha)
    return {**describe(call, commit), "files": _files(call, parent, commit.sha)}


@route("GET ~/git/commits/{sha}", "contents")
def get_git_commit(call: Call) -> Json:
    return commits.git_commit(call.repo, call.repo.store.commit(call.commit(call.params["sha"])))


@route("GET ~/compare/{ref}", "contents")
def compare(call: Call) -> Reply | Json:
    repo, store, span = call.repo, call.repo.store, call.params["ref"]
    base, head = (call.commit(name.removeprefix(f"{repo.owner.login}:")) for name in span.partition("...")[::2])
    fork = found(store.merge_base(base, head), f"No common ancestor between {base} and {head}.")
    if call.accepts("diff"):
        return diff(call, fork, head)
    ahead, behind = store.count(head, without=base), store.count(base, without=head)
    html_url = f"{repo.html_url}/compare/{span}"
    return {
        "url": f"{repo.url}/compare/{span}",
        "html_url": html_url,
        "permalink_url": f"{repo.html_url}/compare/{base}...{head}",
        "diff_url": f"{html_url}.diff",
        "patch_url": f"{html_url}.patch",
        "base_commit": describe(call, store.commit(base)),
        "merge_base_commit": describe(call, store.commit(fork)),
        "status": "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical",
        "ahead_by": ahead,
        "behind_by": behind,
        "total_commits": ahead,
        "commits": [describe(call, commit) for commit in reversed(store.commits(head, without=base))],
        "files": _files(call, fork, head),
    }
