"""One request as a handler sees it, and its reply."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, ValidationError

from bot.playground.standin.auth import Caller
from bot.playground.standin.state import API, Issue, Pull, Record, Repository, User
from bot.playground.standin.wire import Json, Refusal, encode, found, invalid
from bot.playground.standin.world import World

JSON = "application/json"


class Body(BaseModel):
    """A request's body. Like GitHub, it ignores unknown keys and converts nothing."""

    model_config = ConfigDict(strict=True, defer_build=True)


B = TypeVar("B", bound=Body)
R = TypeVar("R", bound=Record)
T = TypeVar("T")


@dataclass
class Reply:
    status: int
    content: bytes = b""
    media_type: str = JSON
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Call:
    world: World
    method: str
    path: str  # still percent-encoded, and without the API's prefix
    query: dict[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    caller: Caller = field(default_factory=Caller)
    params: dict[str, str] = field(default_factory=dict)
    repo: Repository = field(init=False)

    @property
    def user(self) -> User:
        if self.caller.user is None:
            raise Refusal(401, "Requires authentication")
        return self.caller.user

    @property
    def now(self) -> datetime:
        return self.world.clock.now()

    @property
    def id(self) -> int:
        return int(self.params["id"])

    @property
    def issue(self) -> Issue:
        return found(self.repo.issues.get(int(self.params["number"])))

    @property
    def pull(self) -> Pull:
        issue = self.issue
        return found(issue if isinstance(issue, Pull) else None)

    def authorship(self) -> Json:
        """The fields that make a new post the caller's."""
        return {"repo": self.repo, "user": self.user, "app": self.caller.app, "created_at": self.now}

    def find(self, records: Iterable[R]) -> R:
        return found(next((record for record in records if record.id == self.id), None))

    def require_on(self, issue: Issue, level: str, role: str) -> None:
        """The issues API also serves pull requests, and asks for the permission of whichever it is."""
        self.caller.require(self.repo, "pull_requests" if isinstance(issue, Pull) else "issues", level, role)

    def commit(self, name: str, status: int = 404) -> str:
        if sha := self.repo.store.resolve(name):
            return sha
        raise Refusal(status, f"No commit found for SHA: {name}")

    def parse(self, model: type[B]) -> B:
        try:
            return model.model_validate_json(self.body or b"{}")
        except ValidationError as failure:
            error = failure.errors()[0]
            if error["type"] == "json_invalid":
                raise Refusal(400, "Problems parsing JSON") from failure
            name, code = ".".join(map(str, error["loc"])), "missing_field" if error["type"] == "missing" else "invalid"
            raise invalid(model.__name__, name, f"{name}: {error['msg']}", code) from failure

    def choice(self, name: str, *options: str) -> str:
        """A query parameter, whose default is the first option."""
        value = self.query.get(name, options[0])
        if value not in options:
            raise invalid("Query", name, f"{name} must be one of: {', '.join(options)}", "invalid")
        return value

    def accepts(self, media: str) -> bool:
        return f".{media}" in self.headers.get("accept", "")

    def since(self, records: Iterable[R]) -> list[R]:
        try:
            start = datetime.fromisoformat(self.query.get("since", "1970-01-01"))
        except ValueError:
            raise invalid(
                "Query", "since", "since must be in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ", "invalid"
            ) from None
        return [record for record in records if record.updated_at >= start.replace(tzinfo=start.tzinfo or UTC)]

    def sorted(self, records: Iterable[R], direction: str) -> list[R]:
        key = "updated_at" if self.query.get("sort") == "updated" else "created_at"
        descending = self.choice("direction", direction, "asc", "desc") == "desc"
        return sorted(records, key=lambda record: (getattr(record, key), record.id), reverse=descending)

    def number(self, name: str, default: int) -> int:
        text = self.query.get(name, "")
        return int(text) if text.isdecimal() and len(text) < 20 and int(text) else default

    @property
    def page_size(self) -> int:
        return min(self.number("per_page", 30), 100)

    def link(self, relation: str, **query: int) -> str:
        return f'<{self.world.url}{API}{self.path}?{urlencode({**self.query, **query})}>; rel="{relation}"'

    def page(self, items: Sequence[T], shape: Callable[[T], Json], under: str | None = None) -> Reply:
        size, page = self.page_size, self.number("page", 1)
        last = max(-(-len(items) // size), 1)
        relations = {"prev": page - 1, "first": 1} if page > 1 else {}
        relations |= {"next": page + 1, "last": last} if page < last else {}
        shown = [shape(item) for item in items[(page - 1) * size : page * size]]
        reply = self.reply({"total_count": len(items), under: shown} if under else shown)
        if relations:
            reply.headers["link"] = ", ".join(self.link(relation, page=to) for relation, to in relations.items())
        return reply

    def reply(self, document: Json | list[Json], status: int = 200) -> Reply:
        if self.headers.get("x-github-api-version") == "2026-03-10":
            for item in document if isinstance(document, list) else [document]:
                item.pop("assignee", None)
                item.pop("merge_commit_sha", None)
        return Reply(status, encode(document))
