"""What the page shows."""

from starlette.responses import PlainTextResponse, Response

from bot.playground.page.visit import Visit
from bot.playground.standin.rules import merge_blockers, merge_state
from bot.playground.standin.state import Pull
from bot.playground.standin.store import EMPTY_TREE
from bot.playground.standin.wire import Refusal, found

PULL_TABS = ("", "commits", "checks", "files")


def home(visit: Visit) -> Response:
    if len(visit.repositories) == 1:
        return visit.go(visit.repositories[0].html_url)
    return visit.show("home.html")


def _ref_and_path(visit: Visit) -> tuple[str, str, str]:
    """A ref may hold slashes too, so the shortest start that names a commit is taken for it."""
    parts = (visit["rest"] or visit.repo.default_branch).strip("/").split("/")
    for length in range(1, len(parts) + 1):
        if sha := visit.repo.store.resolve(ref := "/".join(parts[:length])):
            return ref, sha, "/".join(parts[length:])
    raise Refusal(404, "There is no such branch or commit.")


def code(visit: Visit) -> Response:
    store, (ref, sha, path) = visit.repo.store, _ref_and_path(visit)
    file = found(next(iter(store.entries(sha, path)), None)) if path else None
    entries = []
    if file is None or file.type != "blob":
        entries = sorted(store.entries(sha, path and f"{path}/"), key=lambda entry: entry.type != "tree")
        file = next((it for it in entries if it.type == "blob" and it.path.lower().endswith("readme.md")), None)
    text = store.blob(file.sha).decode(errors="replace") if file else ""
    return visit.show("code.html", ref=ref, path=path, commit=store.commit(sha), entries=entries, file=file, text=text)


def raw(visit: Visit) -> Response:
    store, (_, sha, path) = visit.repo.store, _ref_and_path(visit)
    file = found(
        next((entry for entry in store.entries(sha, path) if (entry.type, entry.path) == ("blob", path)), None)
    )
    return PlainTextResponse(store.blob(file.sha))


def history(visit: Visit) -> Response:
    ref, sha, _ = _ref_and_path(visit)
    return visit.show(
        "changes.html", title=f"Commits on {ref}", commits=visit.repo.store.commits(sha), changes=[], sha=None
    )


def commit(visit: Visit) -> Response:
    store, (_, sha, _) = visit.repo.store, _ref_and_path(visit)
    it = store.commit(sha)
    changes = store.changes(next(iter(it.parents), EMPTY_TREE), sha)
    return visit.show("changes.html", title=f"Commit {sha[:7]}", commits=[it], changes=changes, sha=sha)


def compare(visit: Visit) -> Response:
    store, span = visit.repo.store, visit["rest"].removesuffix(".diff")
    start, _, end = span.rpartition("...")
    names = start or visit.repo.default_branch, end
    base, head = (found(store.resolve(name), f"There is no branch or commit {name}.") for name in names)
    fork = found(store.merge_base(base, head), "These have no history in common.")
    if span != visit["rest"]:
        return PlainTextResponse(store.diff(fork, head))
    title = "Comparing " + " … ".join(name[:7] if name in (base, head) else name for name in names)
    commits = store.commits(head, without=base)[::-1]
    return visit.show("changes.html", title=title, commits=commits, changes=store.changes(fork, head), sha=None)


def issues(visit: Visit) -> Response:
    return visit.show(
        "list.html", tab="issues", items=[it for it in visit.repo.issues.values() if not isinstance(it, Pull)]
    )


def pulls(visit: Visit) -> Response:
    return visit.show("list.html", tab="pulls", items=visit.repo.pulls)


def new_issue(visit: Visit) -> Response:
    return visit.show("new.html")


def thread(visit: Visit) -> Response:
    it = visit.issue
    if isinstance(it, Pull) != ("/pull/" in visit.request.url.path):
        return visit.go(it.html_url)
    if not isinstance(it, Pull):
        return visit.show("issue.html", issue=it)
    part = found(visit["part"] if visit["part"] in PULL_TABS else None)
    state = merge_state(it) if it.state == "open" else None
    return visit.show("pull.html", issue=it, part=part, merge_state=state, blockers=merge_blockers(it))


def pull_diff(visit: Visit) -> Response:
    it = visit.issue
    pull = found(it if isinstance(it, Pull) else None)
    return PlainTextResponse(pull.repo.store.diff(pull.fork_point, pull.head_sha))


def check_run(visit: Visit) -> Response:
    return visit.show("run.html", run=found(visit.repo.check_runs.get(visit["id"])))


def attachment(visit: Visit) -> Response:
    content, media_type = found(visit.world.uploads.get(visit["id"]))
    return Response(content, media_type=media_type, headers={"content-security-policy": "sandbox; default-src 'none'"})
