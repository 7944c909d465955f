"""One result as its runner wrote it, before it is traced to a file."""

import re
from collections.abc import Sized
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "error", "skipped"]

MESSAGE_CHARS = 4000
MOST_TESTS = 100_000
ENDED_EARLY = "The test process ended before it reported a result."
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class Unreadable(Exception):
    """A report that cannot be trusted to be whole."""


@dataclass(slots=True)
class Row:
    name: str
    status: Status = "passed"
    suite: str = ""
    place: str = ""  # a path, a dotted module or an import path: whatever the runner says of where it is
    line: int | None = None
    message: str = ""
    whole_file: bool = False

    def say(self, text: str) -> None:
        self.message = shorten(self.message + text, MESSAGE_CHARS)


def count(rows: Sized) -> None:
    if len(rows) > MOST_TESTS:
        raise Unreadable(f"it has more than {MOST_TESTS:,} tests")


def plain(text: str) -> str:
    """Without colours, control characters and bytes that are not text."""
    return _CONTROL.sub("", text)


def shorten(text: str, limit: int) -> str:
    """The start and the end of a text, within a limit."""
    if len(text) <= limit:
        return text
    gap = "\n[…]\n"
    half = (limit - len(gap)) // 2
    return text[:half] + gap + text[-half:] if half > 0 else text[:limit]
