"""A repository, who may do what in it, its branches, refs and files."""

import base64
from typing import Annotated

from pydantic import Base64Bytes, Field

from bot.playground.standin import pushes
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.commits import describe
from bot.playground.standin.rest.router import route
from bot.playground.standin.rules import Update, objection
from bot.playground.standin.shapes import accounts, commits
from bot.playground.standin.state import Rule
from bot.playground.standin.store import HEADS, ZERO, GitFailure
from bot.playground.standin.wire import Json, Refusal, found

LARGEST_INLINE_FILE = 1024 * 1024
COARSE_ROLES = {"triage": "read", "maintain": "write"}


class Target(Body):
    sha: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    force: bool = False


class Reference(Target):
    ref: Annotated[str, Field(pattern=r"^refs/[^/\x00]+/[^\x00]+$")]


class Removal(Body):
    message: str
    sha: str | None = None
    branch: str | None = None


class Upload(Removal):
    content: Base64Bytes


@route("GET ~")
def get_repository(call: Call) -> Json:
    return accounts.repository(call.repo)


@route("GET ~/collaborators/{login}/permission")
def get_permission(call: Call) -> Json:
    login = call.params["login"]
    user = call.world.users.get(login.lower())
    user = found(None if user is None or user.ghost else user, f"{login} is not a user")
    role = call.repo.role_of(user)
    return {
        "permission": COARSE_ROLES.get(role, role),
        "role_name": role,
        "user": accounts.user(user) | {"role_name": role},
    }


@route("GET ~/rules/branches/{ref}")
def list_rules(call: Call) -> Reply:
    def shape(rule: Rule) -> Json:
        source = {"ruleset_id": rule.id, "ruleset_source_type": "Repository", "ruleset_source": call.repo.full_name}
        return {"type": rule.type, **source, **({"parameters": rule.parameters} if rule.parameters else {})}

    return call.page(call.repo.rules_for(call.params["ref"]), shape)


@route("GET ~/rulesets/{id}")
def get_ruleset(call: Call) -> Json:
    """Here every rule is a ruleset of its own."""
    rule = call.find(call.repo.rules)
    return {
        **accounts.dated(rule),
        "name": rule.type,
        "source": call.repo.full_name,
        "enforcement": "active",
        "current_user_can_bypass": "always" if call.caller.user in rule.bypass else "never",
    }


def _branch(call: Call, name: str, sha: str) -> Json:
    return {"name": name, "commit": commits.pointer(call.repo, sha), "protected": bool(call.repo.rules_for(name))}


@route("GET ~/branches", "contents")
def list_branches(call: Call) -> Reply:
    return call.page(list(call.repo.store.branches().items()), lambda branch: _branch(call, *branch))


@route("GET ~/branches/{ref}", "contents")
def get_branch(call: Call) -> Json:
    repo, name = call.repo, call.params["ref"]
    sha, url = found(repo.store.branches().get(name), "Branch not found"), f"{repo.url}/branches/{name}"
    return {
        **_branch(call, name, sha),
        "commit": describe(call, repo.store.commit(sha)),
        "protection": {"enabled": False},
        "protection_url": f"{url}/protection",
        "_links": {"self": url, "html": f"{repo.html_url}/tree/{name}"},
    }


@route("GET ~/git/matching-refs/{path}", "contents")
def list_refs(call: Call) -> list[Json]:
    prefix = f"refs/{call.params['path']}"
    return [commits.ref(call.repo, *ref) for ref in call.repo.store.refs().items() if ref[0].startswith(prefix)]


@route("GET ~/git/ref/{ref}", "contents")
def get_ref(call: Call) -> Json:
    ref = f"refs/{call.params['ref']}"
    return commits.ref(call.repo, ref, found(call.repo.store.refs().get(ref)))


def _move(call: Call, update: Update) -> Json:
    if why := objection(call.repo, call.repo.store, call.caller, update):
        raise Refusal(422, why.details or why.reason)
    try:
        pushes.move(call.world, call.repo, call.user, update)
    except GitFailure as failure:
        raise Refusal(422, f"Reference update failed: {failure}") from failure
    return commits.ref(call.repo, update.ref, update.new)


def _from_current(call: Call, new: str) -> Update:
    ref = f"refs/{call.params['ref']}"
    if old := call.repo.store.refs().get(ref):
        return Update(old, new, ref)
    raise Refusal(422, "Reference does not exist")


@route("POST ~/git/refs", "contents", status=201)
def create_ref(call: Call) -> Json:
    asked = call.parse(Reference)
    if asked.ref in call.repo.store.refs():
        raise Refusal(422, "Reference already exists")
    return _move(call, Update(ZERO, call.commit(asked.sha, 422), asked.ref))


@route("PATCH ~/git/refs/{ref}", "contents")
def update_ref(call: Call) -> Json:
    asked = call.parse(Target)
    update = _from_current(call, call.commit(asked.sha, 422))
    if update.is_forced(call.repo.store) and not asked.force:
        raise Refusal(422, "Update is not a fast forward")
    return _move(call, update)


@route("DELETE ~/git/refs/{ref}", "contents")
def delete_ref(call: Call) -> None:
    _move(call, _from_current(call, ZERO))


@route("GET ~/contents(?:/{path})?", "contents")
def get_contents(call: Call) -> Reply | Json | list[Json]:
    repo, path = call.repo, call.params["path"].strip("/")
    sha = call.commit(call.query.get("ref", repo.default_branch))
    entry = found(next(iter(repo.store.entries(sha, path)), None)) if path else None
    if entry is None or entry.type == "tree":
        return [commits.entry(repo, sha, each) for each in repo.store.entries(sha, path and f"{path}/")]
    content = repo.store.blob(entry.sha) if entry.type == "blob" else b""
    if call.accepts("raw"):
        return Reply(200, content, "application/vnd.github.raw")
    inline = {"encoding": "base64", "content": base64.encodebytes(content).decode()}
    return commits.entry(repo, sha, entry) | (
        inline if entry.size <= LARGEST_INLINE_FILE else {"encoding": "none", "content": ""}
    )


def _commit_file(call: Call, asked: Removal, content: bytes | None) -> Reply:
    repo, store, path = call.repo, call.repo.store, call.params["path"]
    if any(part in ("", ".", "..", ".git") or "\0" in part for part in path.split("/")):
        raise Refusal(422, "path contains a malformed path component")
    branch = asked.branch or repo.default_branch
    old = found(store.branches().get(branch), f"Branch {branch} not found")
    current = next((entry.sha for entry in store.entries(old, path)), None)
    if content is None:
        found(current)
    if current and asked.sha != current:
        raise (
            Refusal(409, f"{path} does not match {asked.sha}") if asked.sha else Refusal(422, '"sha" wasn\'t supplied.')
        )
    new = store.write_files(old, {path: content}, asked.message, call.user.signature(call.now))
    _move(call, Update(old, new, HEADS + branch))
    entry = next((commits.entry(repo, new, entry) for entry in store.entries(new, path)), None)
    return call.reply(
        {"content": entry, "commit": commits.git_commit(repo, store.commit(new))}, 200 if current else 201
    )


@route("PUT ~/contents/{path}", "contents")
def write_file(call: Call) -> Reply:
    asked = call.parse(Upload)
    return _commit_file(call, asked, asked.content)


@route("DELETE ~/contents/{path}", "contents")
def delete_file(call: Call) -> Reply:
    return _commit_file(call, call.parse(Removal), None)
