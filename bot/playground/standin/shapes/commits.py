"""Commits, refs and files."""

from urllib.parse import quote

from bot.playground.standin.state import Repository
from bot.playground.standin.store import Change, Commit, Entry
from bot.playground.standin.wire import Json

ENTRY_TYPES = {"blob": "file", "tree": "dir", "commit": "submodule"}


def pointer(repo: Repository, sha: str) -> Json:
    return {"sha": sha, "url": f"{repo.url}/commits/{sha}", "html_url": f"{repo.html_url}/commit/{sha}"}


def git_commit(repo: Repository, it: Commit) -> Json:
    return {
        **pointer(repo, it.sha),
        "node_id": f"Commit_{it.sha}",
        "author": it.author._asdict(),
        "committer": it.committer._asdict(),
        "message": it.message,
        "tree": {"sha": it.tree, "url": f"{repo.url}/git/trees/{it.tree}"},
        "parents": [pointer(repo, sha) for sha in it.parents],
        "verification": {
            "verified": False,
            "reason": "unsigned",
            **dict.fromkeys(["signature", "payload", "verified_at"]),
        },
    }


def commit(repo: Repository, it: Commit, author: Json | None = None, committer: Json | None = None) -> Json:
    inner = git_commit(repo, it)
    outer = {key: inner.pop(key) for key in ("sha", "node_id", "html_url", "parents")}
    return {
        **outer,
        "url": inner["url"],
        "comments_url": f"{inner['url']}/comments",
        "commit": {**inner, "comment_count": 0},
        "author": author,
        "committer": committer,
    }


def pushed_commit(repo: Repository, it: Commit) -> Json:
    return {
        "id": it.sha,
        "tree_id": it.tree,
        "distinct": True,
        "message": it.message,
        "timestamp": it.committer.date,
        "url": f"{repo.html_url}/commit/{it.sha}",
        "author": it.author._asdict(),
        "committer": it.committer._asdict(),
    }


def change(repo: Repository, head: str, it: Change) -> Json:
    path = quote(it.path)
    return {
        "sha": it.sha,
        "filename": it.path,
        "status": it.status,
        "additions": it.additions,
        "deletions": it.deletions,
        "changes": it.additions + it.deletions,
        "blob_url": f"{repo.html_url}/blob/{head}/{path}",
        "raw_url": f"{repo.html_url}/raw/{head}/{path}",
        "contents_url": f"{repo.url}/contents/{path}?ref={head}",
        **({"patch": it.patch} if it.patch else {}),
        **({"previous_filename": it.previous_path} if it.status == "renamed" else {}),
    }


def ref(repo: Repository, name: str, sha: str) -> Json:
    target = {"type": "commit", "sha": sha, "url": f"{repo.url}/git/commits/{sha}"}
    return {"ref": name, "node_id": f"Ref_{name}", "url": f"{repo.url}/git/{quote(name)}", "object": target}


def entry(repo: Repository, sha: str, it: Entry) -> Json:
    url = f"{repo.url}/contents/{quote(it.path)}?ref={sha}"
    html_url = f"{repo.html_url}/blob/{sha}/{quote(it.path)}"
    return {
        "type": ENTRY_TYPES[it.type],
        "name": it.path.rpartition("/")[2],
        "path": it.path,
        "sha": it.sha,
        "size": it.size,
        "url": url,
        "html_url": html_url,
        "git_url": None,
        "download_url": None,
        "_links": {"self": url, "html": html_url, "git": None},
    }
