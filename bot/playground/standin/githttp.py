"""git over HTTP: `git http-backend`, behind GitHub's authentication and its rules for pushes."""

import gzip
import io
import re
import tempfile
from pathlib import Path

from bot.playground.standin import pushes
from bot.playground.standin.calls import Call, Reply
from bot.playground.standin.rules import Objection, Update, objection
from bot.playground.standin.state import Repository
from bot.playground.standin.store import ZERO, GitFailure, Store
from bot.playground.standin.wire import Refusal, found

PATH = re.compile(r"/(?P<name>[^/]+/[^/]+?)(?:\.git)?/(?P<service>info/refs|git-upload-pack|git-receive-pack)")
COMMAND = re.compile(r"([0-9a-f]{40}) ([0-9a-f]{40}) (refs/[^\0\n]+)")


def serve(call: Call) -> Reply:
    """Takes the world's lock itself, so that a long clone holds nobody up."""
    match = found(PATH.fullmatch(call.path))
    service = match["service"]
    with call.world.lock:
        repo = _admit(call, match["name"], pushing="git-receive-pack" in (service, call.query.get("service")))
    body = gzip.decompress(call.body) if call.headers.get("content-encoding") == "gzip" else call.body
    if service != "git-receive-pack":
        return _backend(call, repo, service, body)
    with call.world.lock:
        return _receive(call, repo, body)


def refuse(refusal: Refusal) -> Reply:
    challenge = {"www-authenticate": 'Basic realm="GitHub"'} if refusal.status == 401 else {}
    return Reply(refusal.status, f"{refusal.message}\n".encode(), "text/plain", refusal.headers | challenge)


def _admit(call: Call, name: str, pushing: bool) -> Repository:
    repo, caller = call.world.repositories.get(name.lower()), call.caller
    level = "write" if pushing else "read"
    if repo and caller.may(repo, "contents", level, level):
        return repo
    if caller.user is None:
        raise Refusal(401, "Invalid username or token.")
    if repo and caller.sees(repo):
        raise Refusal(403, f"Permission to {repo.full_name}.git denied to {caller.login}.")
    raise Refusal(404, "Repository not found.")


def _backend(call: Call, repo: Repository, service: str, body: bytes) -> Reply:
    try:
        output = repo.store.run(
            "http-backend",
            stdin=body,
            GIT_PROJECT_ROOT=str(repo.store.path),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=call.headers.get("git-protocol", ""),
            PATH_INFO=f"/{service}",
            QUERY_STRING=f"service={call.query.get('service', '')}",
            REQUEST_METHOD=call.method,
            REMOTE_USER=call.caller.login,
            CONTENT_TYPE=call.headers.get("content-type", ""),
            CONTENT_LENGTH=str(len(body)),
        )
    except GitFailure as failure:
        output = failure.output  # git has put its complaint in the reply, where the client expects it
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(re.findall(r"(?m)^([\w-]+): ([^\r]*)", head.decode()))
    return Reply(int(headers.get("Status", "200")[:3]), content, headers.get("Content-Type", "text/plain"))


def _receive(call: Call, repo: Repository, body: bytes) -> Reply:
    updates, capabilities, pack = _read_push(body)
    if objections := _judge(call, repo, updates, pack):
        return _report(updates, objections, capabilities)
    before = repo.store.refs()
    reply = _backend(call, repo, "git-receive-pack", body)
    after = repo.store.refs()
    for _, _, ref in updates:
        if before.get(ref) != after.get(ref):
            pushes.moved(call.world, repo, call.user, Update(before.get(ref, ZERO), after.get(ref, ZERO), ref))
    return reply


def _read_push(body: bytes) -> tuple[list[Update], list[str], bytes]:
    stream, updates, capabilities = io.BytesIO(body), [], []
    while re.fullmatch(rb"[0-9a-f]{4}", prefix := stream.read(4)) and (length := int(prefix, 16)) > 4:
        line = stream.read(length - 4).decode(errors="replace")
        if command := COMMAND.match(line):
            updates.append(Update(*command.groups()))
            capabilities += line.partition("\0")[2].split()
    return updates, capabilities, stream.read()


def _judge(call: Call, repo: Repository, updates: list[Update], pack: bytes) -> dict[Update, Objection]:
    if repo.max_refs_per_push and len(updates) > repo.max_refs_per_push:
        details = f"GH013: Pushes can not update more than {repo.max_refs_per_push} branches or tags."
        return dict.fromkeys(updates, Objection("push declined due to repository rule violations", details))
    # The objects are read in quarantine, so that a refused push leaves nothing behind.
    with tempfile.TemporaryDirectory(dir=call.world.root) as quarantine:
        known = str(Path(repo.store.path, "objects"))
        store = Store(repo.store.path, GIT_OBJECT_DIRECTORY=quarantine, GIT_ALTERNATE_OBJECT_DIRECTORIES=known)
        try:
            if pack:
                store.run("unpack-objects", "-q", stdin=pack)
            return {update: why for update in updates if (why := objection(repo, store, call.caller, update))}
        except GitFailure:
            return dict.fromkeys(updates, Objection("missing necessary objects"))


def _report(updates: list[Update], objections: dict[Update, Objection], capabilities: list[str]) -> Reply:
    """Refuses the whole push. A hook could too, but could not give GitHub's reasons in the status of each ref."""
    reasons = {update.ref: objections.get(update, Objection("atomic transaction failed")).reason for update in updates}
    lines = ["unpack ok\n", *(f"ng {ref} {reason}\n" for ref, reason in reasons.items())]
    packets = [*(_packet(line.encode()) for line in lines), b"0000"]
    if "side-band-64k" in capabilities:
        remarks = [_packet(f"\2error: {why.details}\n".encode()) for why in objections.values() if why.details]
        packets = [*remarks, *(_packet(b"\1" + packet) for packet in packets), b"0000"]
    return Reply(200, b"".join(packets), "application/x-git-receive-pack-result")


def _packet(content: bytes) -> bytes:
    return b"%04x%b" % (len(content) + 4, content)
