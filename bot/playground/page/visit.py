"""One request for the page: who is acting, in which repository, and how to answer."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any
from zlib import crc32

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from bot.playground.page import markdown
from bot.playground.standin.shapes.issues import REACTIONS
from bot.playground.standin.state import Issue, Repository, User
from bot.playground.standin.wire import found
from bot.playground.standin.world import World

ACTOR_COOKIE = "acting-as"


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "markdown": markdown.render,
        "kind": lambda thing: type(thing).__name__,
        "hue": lambda name: crc32(name.encode()) % 360,
        "emoji": REACTIONS.get,
    }
    return templates


@dataclass
class Visit:
    world: World
    request: Request
    body: bytes
    form: dict[str, str]
    form_token: str

    @property
    def people(self) -> list[User]:
        return [user for user in self.world.users.values() if user.type == "User" and not user.ghost]

    @property
    def user(self) -> User:
        chosen = self.request.cookies.get(ACTOR_COOKIE)
        return next((user for user in self.people if user.login == chosen), self.people[0])

    @property
    def repositories(self) -> list[Repository]:
        return [repo for repo in dict.fromkeys(self.world.repositories.values()) if repo.allows(self.user, "read")]

    @property
    def repo(self) -> Repository:
        repo = self.world.repositories.get(f"{self['owner']}/{self['name']}".lower())
        return found(repo if repo in self.repositories else None)

    @property
    def issue(self) -> Issue:
        return found(self.repo.issues.get(self["number"]))

    def __getitem__(self, name: str) -> Any:
        return self.request.path_params.get(name, "")

    def ago(self, moment: datetime) -> str:
        seconds = int((self.world.clock.now() - moment).total_seconds())
        for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
            if (count := seconds // length) > 0:
                return f"{count} {unit}{'s' * (count > 1)} ago"
        return "just now"

    def show(self, template: str, status: int = 200, **context: Any) -> Response:
        repo = self.repo if self["owner"] and status == 200 else None
        return HTMLResponse(_templates().get_template(template).render(visit=self, repo=repo, **context), status)

    def go(self, url: str, status: int = 303) -> Response:
        """Stays on the host name that the browser is using, and so keeps its cookie."""
        return RedirectResponse(url.removeprefix(self.world.url), status)
