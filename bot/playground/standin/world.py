"""Everything that one stand-in knows, behind one lock."""

import re
import secrets
import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from bot.playground.standin.faults import Faults
from bot.playground.standin.limits import Limits
from bot.playground.standin.shapes import accounts
from bot.playground.standin.state import App, Grant, Installation, Repository, User
from bot.playground.standin.webhooks import Courier
from bot.playground.standin.wire import Clock, Refusal

EVENT_PERMISSIONS = {
    "issues": "issues",
    "issue_comment": "issues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "pull_request_review_comment": "pull_requests",
    "check_run": "checks",
    "check_suite": "checks",
    "merge_group": "merge_queues",
    "push": "contents",
    "status": "statuses",
    "repository": "metadata",
}


@dataclass
class Exchange:
    """One request and its reply. The bodies of git's requests are not kept."""

    who: str
    method: str
    path: str
    query: dict[str, str]
    status: int
    is_git: bool = False
    is_write: bool = False
    body: bytes = field(default=b"", repr=False)
    reply: bytes = field(default=b"", repr=False)
    reply_type: str = field(default="", repr=False)


class World:
    def __init__(self, url: str, root: Path) -> None:
        self.url = url
        self.root = root
        self.lock = threading.RLock()
        self.clock = Clock()
        self.faults = Faults()
        self.limits = Limits(self.clock)
        self.courier = Courier(self.clock, self.faults)
        self.log: list[Exchange] = []
        self.users: dict[str, User] = {}
        self.apps: list[App] = []
        self.installations: list[Installation] = []
        self.repositories: dict[str, Repository] = {}  # by lower-case name; former names stay
        self.grants: dict[str, Grant] = {}
        self.manifest_codes: dict[str, App] = {}
        self.uploads: dict[str, tuple[bytes, str]] = {}

    def account(self, login: str, kind: str = "User") -> User:
        """Finds an account, or opens it."""
        return self.users.setdefault(login.lower(), User(login, kind, site=self.url, created_at=self.clock.now()))

    def register(
        self, name: str, owner: User, permissions: dict[str, str], events: list[str], webhook_url: str | None, key: str
    ) -> App:
        slug = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")
        if any(app.slug == slug for app in self.apps):
            raise Refusal(422, f"Name is already taken: {name}")
        bot, permissions = self.account(f"{slug}[bot]", "Bot"), {"metadata": "read", **permissions}
        app = App(
            slug, name, owner, bot, permissions, events, webhook_url, key, site=self.url, created_at=self.clock.now()
        )
        self.apps.append(app)
        return app

    def installations_on(self, repo: Repository) -> list[Installation]:
        return [installation for installation in self.installations if repo in installation.repositories]

    def install(self, app: App, repo: Repository, sender: User) -> Installation:
        names = [accounts.repository_name(repo)]
        it = next((each for each in self.installations if each.app is app and each.account is repo.owner), None)
        if it is None:
            it = Installation(
                app, repo.owner, dict(app.permissions), [repo], site=self.url, created_at=self.clock.now()
            )
            self.installations.append(it)
            self.tell(it, "installation", "created", sender, repositories=names)
        elif repo not in it.repositories:
            it.repositories.append(repo)
            self.tell_selection(it, sender, added=[repo])
        return it

    def mint(self, installation: Installation, permissions: dict[str, str], repositories: list[Repository]) -> str:
        token = f"ghs_{installation.app.id}_" + ".".join(secrets.token_urlsafe(size) for size in (27, 290, 64))
        expires_at = self.clock.now() + timedelta(hours=1)
        self.grants[token] = Grant(installation, {"metadata": "read", **permissions}, repositories, expires_at)
        return token

    def upload(self, content: bytes, media_type: str) -> str:
        name = str(uuid.uuid4())
        self.uploads[name] = content, media_type
        return f"{self.url}/user-attachments/assets/{name}"

    def emit(
        self, event: str, action: str | None, repo: Repository, sender: User, /, only: App | None = None, **fields: Any
    ) -> None:
        """Sends a repository's event to every App that may hear it, or `only` to the App that it concerns."""
        for installation in self.installations_on(repo):
            app, access = installation.app, installation.permissions.get(EVENT_PERMISSIONS[event])
            subscribed = event in app.events or (event.startswith("check_") and access == "write")
            if access and subscribed and only in (None, app) and not installation.suspended_at:
                payload = {
                    **({"action": action} if action else {}),
                    **fields,
                    "repository": accounts.repository(repo),
                    "sender": accounts.user(sender),
                    "installation": accounts.identity(installation),
                }
                self.courier.send(app, event, payload)

    def tell(self, installation: Installation, event: str, action: str, sender: User, **fields: Any) -> None:
        """Sends an App news of one of its installations."""
        about = {"installation": accounts.installation(installation), "sender": accounts.user(sender)}
        self.courier.send(installation.app, event, {"action": action, **about, **fields})

    def tell_selection(
        self,
        installation: Installation,
        sender: User,
        *,
        added: Sequence[Repository] = (),
        removed: Sequence[Repository] = (),
    ) -> None:
        self.tell(
            installation,
            "installation_repositories",
            "added" if added else "removed",
            sender,
            repository_selection="selected",
            requester=None,
            repositories_added=[accounts.repository_name(repo) for repo in added],
            repositories_removed=[accounts.repository_name(repo) for repo in removed],
        )
