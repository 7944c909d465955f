"""What crosses the wire: JSON as GitHub writes it, refusals, and the clock that stamps both."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


class Clock:
    """Real time, in whole seconds, plus however far it has been advanced."""

    def __init__(self) -> None:
        self._ahead = timedelta()

    def now(self) -> datetime:
        return (datetime.now(UTC) + self._ahead).replace(microsecond=0)

    def advance(self, seconds: float) -> None:
        self._ahead += timedelta(seconds=seconds)


class Refusal(Exception):
    """An error reply."""

    def __init__(
        self, status: int, message: str, *, errors: list[Json] | None = None, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.errors = errors or []
        self.headers = headers or {}

    @property
    def body(self) -> Json:
        body = {
            "message": self.message,
            "documentation_url": "https://docs.github.com/rest",
            "status": str(self.status),
        }
        return {**body, "errors": self.errors} if self.errors else body

    @property
    def explanation(self) -> str:
        return ": ".join([self.message, *(error["message"] for error in self.errors if "message" in error)])


def invalid(resource: str, field: str, message: str, code: str = "custom") -> Refusal:
    error = {"resource": resource, "code": code, "field": field, "message": message}
    return Refusal(422, "Validation Failed", errors=[error])


def found(thing: T | None, message: str = "Not Found") -> T:
    if thing is None:
        raise Refusal(404, message)
    return thing


def stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def encode(document: object) -> bytes:
    return json.dumps(document, default=stamp, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
