"""Starting the stand-in, and everything that is done to it from Python rather than over HTTP."""

import shutil
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Self

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from bot.playground.loopback import HOSTS, BackgroundServer
from bot.playground.person import Person
from bot.playground.standin import gateway, pushes
from bot.playground.standin.auth import new_private_key
from bot.playground.standin.rest.checks import press
from bot.playground.standin.rules import VIOLATIONS
from bot.playground.standin.state import API, ROLES, App, Installation, Repository, Rule, User
from bot.playground.standin.store import HEADS, GitFailure, Store
from bot.playground.standin.world import EVENT_PERMISSIONS, Exchange, World

PERMISSIONS = {"checks": "write", "contents": "write", "issues": "write", "pull_requests": "write", "statuses": "read"}
RULE_DEFAULTS: dict[str, dict[str, Any]] = {
    "required_status_checks": {"required_status_checks": [], "strict_required_status_checks_policy": False},
    "pull_request": {
        "required_approving_review_count": 0,
        "dismiss_stale_reviews_on_push": False,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_review_thread_resolution": False,
    },
}

_shared_key = cache(new_private_key)


class StandIn:
    """GitHub on a loopback port, for the length of a `with` block. It starts with two people and nothing else."""

    def __init__(self, root: Path | None = None, port: int = 0) -> None:
        self._server = BackgroundServer(port)
        self._exits = ExitStack()
        if root:
            root.mkdir(parents=True, exist_ok=True)
        folder = self._exits.enter_context(
            tempfile.TemporaryDirectory(prefix="stand-in-", dir=root, ignore_cleanup_errors=True)
        )
        self.url = self._server.url
        self.api_url = self.url + API
        self.graphql_url = f"{self.url}/api/graphql"
        self.world = world = World(self.url, Path(folder).resolve())
        self.clock, self.faults, self.limits = world.clock, world.faults, world.limits
        self.apps, self.log, self.deliveries = world.apps, world.log, world.courier.log
        self.maintainer = self.add_user("maintainer", "write")
        self.outsider = self.add_user("outsider", "read")

    def __enter__(self) -> Self:
        from bot.playground import page  # the page is built on this package

        # A page that reaches this port by DNS rebinding still names its own host.
        own_host = Middleware(TrustedHostMiddleware, allowed_hosts=HOSTS)
        routes = [*gateway.routes(self.world), *page.routes(self.world)]
        self._server.start(Starlette(routes=routes, middleware=[own_host]))
        self._exits.callback(self._server.stop)
        self.world.courier.start()
        self._exits.callback(self.world.courier.stop)
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def add_user(self, login: str, role: str = "read", *, bot: bool = False, ghost: bool = False) -> User:
        if role not in ROLES:
            raise ValueError(f"{role!r} is not a role; choose from {', '.join(ROLES)}")
        with self.world.lock:
            user = self.world.account(login, "Bot" if bot else "User")
            user.role, user.ghost = role, ghost
            return user

    def person(self, login: str, repo: Repository) -> Person:
        return self._exits.enter_context(Person(self.api_url, self.world.users[login.lower()].token, repo.full_name))

    def add_app(
        self,
        slug: str = "trueloop",
        *,
        webhook_url: str | None = None,
        permissions: Mapping[str, str] = PERMISSIONS,
        events: list[str] | None = None,
        private_key: str | None = None,
    ) -> App:
        """Apps that are given no key share one, because making a key is slow."""
        key, events = private_key or _shared_key(), list(EVENT_PERMISSIONS) if events is None else events
        with self.world.lock:
            return self.world.register(slug, self.maintainer, dict(permissions), events, webhook_url, key)

    def add_repository(
        self,
        full_name: str = "acme/shop",
        *,
        files: Mapping[str, str | bytes] | None = None,
        source: Path | None = None,
        default_branch: str | None = None,
        private: bool = True,
    ) -> Repository:
        """Holds one commit of `files`, or a copy of the branches and tags of the git repository at `source`."""
        world, (owner, name) = self.world, full_name.split("/")
        if full_name.lower() in world.repositories:
            raise ValueError(f"{full_name} already exists")
        store = Store(world.root / f"{uuid.uuid4().hex}.git")
        store.create()
        if source:
            branch = _copy(store, source, default_branch)
        else:
            branch, author = default_branch or "main", self.maintainer.signature(self.clock.now())
            first = store.write_files(None, files or {"README.md": f"# {name}\n"}, "Initial commit", author)
            store.run("update-ref", HEADS + branch, first)
        store.run("symbolic-ref", "HEAD", HEADS + branch)
        with world.lock:
            account = world.account(owner, "Organization")
            repo = Repository(account, name, store, branch, private, site=self.url, created_at=self.clock.now())
            world.repositories[full_name.lower()] = repo
            return repo

    def add_rule(
        self, repo: Repository, kind: str, branches: str = "*", bypass: Iterable[User] = (), **parameters: Any
    ) -> None:
        """Those who may `bypass` the rule, such as an App's `bot`, can push in spite of it."""
        if kind not in VIOLATIONS:
            raise ValueError(f"{kind!r} is not a rule that the stand-in enforces; choose from {', '.join(VIOLATIONS)}")
        repo.rules.append(
            Rule(kind, branches, RULE_DEFAULTS.get(kind, {}) | parameters, tuple(bypass), created_at=self.clock.now())
        )

    def rename(self, repo: Repository, name: str) -> None:
        with self.world.lock:
            changes, repo.name = {"repository": {"name": {"from": repo.name}}}, name
            self.world.repositories[repo.full_name.lower()] = repo
            self.world.emit("repository", "renamed", repo, self.maintainer, changes=changes)

    def delete(self, repo: Repository) -> None:
        world = self.world
        with world.lock:
            world.emit("repository", "deleted", repo, self.maintainer)
            for installation in world.installations_on(repo):
                installation.repositories.remove(repo)
                world.tell_selection(installation, self.maintainer, removed=[repo])
            world.repositories = {name: other for name, other in world.repositories.items() if other is not repo}
            shutil.rmtree(repo.store.path, ignore_errors=True)

    def install(self, app: App, repo: Repository) -> Installation:
        with self.world.lock:
            return self.world.install(app, repo, self.maintainer)

    def uninstall(self, installation: Installation) -> None:
        with self.world.lock:
            self.world.installations.remove(installation)
            self.world.tell(installation, "installation", "deleted", self.maintainer)

    def suspend(self, installation: Installation) -> None:
        with self.world.lock:
            installation.suspended_at = self.clock.now()
            self.world.tell(installation, "installation", "suspend", self.maintainer)

    def unsuspend(self, installation: Installation) -> None:
        with self.world.lock:
            installation.suspended_at = None
            self.world.tell(installation, "installation", "unsuspend", self.maintainer)

    def token(self, app: App, repo: Repository) -> str:
        """An installation token, without the trouble of a JWT."""
        with self.world.lock:
            (installation,) = (each for each in self.world.installations_on(repo) if each.app is app)
            return self.world.mint(installation, installation.permissions, [repo])

    def upload(self, content: bytes, media_type: str = "image/png") -> str:
        """Attaches an image, as dropping one on a comment does, and gives its URL."""
        return self.world.upload(content, media_type)

    def press(self, repo: Repository, check_run_id: int, identifier: str | None, by: str = "maintainer") -> None:
        with self.world.lock:
            press(self.world, repo.check_runs[check_run_id], self.world.users[by.lower()], identifier)

    def rerun(self, repo: Repository, check_run_id: int, by: str = "maintainer") -> None:
        self.press(repo, check_run_id, None, by)

    def queue(self, repo: Repository, number: int) -> str:
        """Asks for checks on a merge group of one pull request, and gives its commit. The queue merges nothing."""
        with self.world.lock:
            (pull,) = (each for each in repo.open_pulls if each.number == number)
            return pushes.form_merge_group(self.world, pull, self.maintainer)

    def writes(self, who: str) -> list[Exchange]:
        return [exchange for exchange in self.log if exchange.who == who and exchange.is_write]

    def wait_for_deliveries(self, timeout: float = 30) -> None:
        self.world.courier.wait(timeout)


def _copy(store: Store, source: Path, default_branch: str | None) -> str:
    """The default branch is the one named, or else the one checked out. If it is new, it starts at HEAD."""
    origin = str(source.resolve())
    try:
        head = store.text("ls-remote", "--symref", origin, "HEAD").split()
        store.run("fetch", "--update-shallow", origin, "HEAD", f"{HEADS}*:{HEADS}*", "refs/tags/*:refs/tags/*")
    except GitFailure as failure:
        raise ValueError(f"{source} is not the root of a git repository with a commit: {failure}") from failure
    branch = default_branch or (head[1].removeprefix(HEADS) if head[0] == "ref:" else "main")
    if branch not in store.branches() or not (default_branch or head[0] == "ref:"):
        store.run("update-ref", HEADS + branch, "FETCH_HEAD")
    return branch
