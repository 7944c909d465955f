"""YAML text as plain data, with the line of every key.

Scalars stay text, and the model gives them their types. So `run: true` is a command, a check may be
called `on`, and the branch `1.10` keeps its zero.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from jobs.config.problems import ConfigError, Place, Problem, quoted

MAX_CHARS = 256 * 1024
MAX_VALUES = 20_000  # with every alias expanded
MAX_DEPTH = 20

_NULLS = {"", "~", "null", "Null", "NULL"}
_QUOTE_IT = "A value that starts with `*`, `!`, `&`, `@` or `{`, or that holds `: `, must be in quotes."


@dataclass(frozen=True)
class Document:
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def line(self, place: Place) -> int | None:
        """The line of a value, or else of the nearest thing that holds it."""
        return next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), None)


def read_yaml(text: str) -> Document:
    if len(text) > MAX_CHARS:
        raise _refusal(f"The file is larger than {MAX_CHARS // 1024} KiB.", None)
    # YAML allows only spaces in an indent; editors and web pages put in tabs and no-break spaces.
    text = re.sub(
        r"(?m)^[ \t\xa0]*(-\xa0|[\w-]+:\xa0)?", lambda lead: lead[0].replace("\xa0", " "), text.removeprefix("\ufeff")
    )
    text = re.sub(r"(?m)^\t[ \t]*", lambda indent: indent[0].expandtabs(2), text)
    try:
        return _Reader(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))).document()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        message = f"This is not valid YAML: {error.problem}. Check the indentation. {_QUOTE_IT}"
        raise _refusal(message, mark.line + 1 if mark else None) from None
    except (yaml.YAMLError, UnicodeError):
        raise _refusal("The file holds control characters. Save it as UTF-8 text.", None) from None


def _refusal(message: str, line: int | None) -> ConfigError:
    return ConfigError(Problem("error", message, line))


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Reader:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self.events = events
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.weight = 0

    def document(self) -> Document:
        data = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                value = self.value(event, ())
                if data is not None and value is not None:
                    raise _refusal("A second YAML document starts here. Remove the `---` before it.", _line(event))
                data = data if value is None else value
        return Document(data, self.lines)

    def value(self, event: yaml.Event, place: Place) -> Any:
        before, anchor = self.weight, getattr(event, "anchor", None)
        if len(place) > MAX_DEPTH:
            raise _refusal(f"The file is nested more than {MAX_DEPTH} deep.", _line(event))
        if (tag := getattr(event, "tag", None)) and tag != "tag:yaml.org,2002:str":
            raise _refusal(f"YAML reads {quoted(tag)} as a tag. {_QUOTE_IT}", _line(event))
        value: Any
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self.anchors:
                raise _refusal(f"YAML reads {quoted(f'*{anchor}')} as an alias. {_QUOTE_IT}", _line(event))
            value, weight = self.anchors[anchor]
        elif isinstance(event, yaml.ScalarEvent):
            if "\ufffd" in event.value or "\0" in event.value:
                raise _refusal("This line is not UTF-8 text. Save the file as UTF-8.", _line(event))
            value = None if not event.style and event.value in _NULLS else event.value
            weight = 1 + len(event.value) // 100
        else:
            value = self.mapping(place) if isinstance(event, yaml.MappingStartEvent) else self.sequence(place)
            weight = 1
        self.weight += weight
        if self.weight > MAX_VALUES:
            raise _refusal(f"With its aliases expanded, the file holds more than {MAX_VALUES:,} values.", _line(event))
        if anchor:
            self.anchors[anchor] = (value, self.weight - before)
        return value

    def members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def sequence(self, place: Place) -> list[Any]:
        items = []
        for index, event in enumerate(self.members()):
            self.lines[(*place, index)] = _line(event)
            items.append(self.value(event, (*place, index)))
        return items

    def mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self.members():
            if not isinstance(event, yaml.ScalarEvent):
                raise _refusal(f"A key must be a plain name. {_QUOTE_IT}", _line(event))
            key, here = event.value, (*place, event.value)
            if key in own:
                raise _refusal(f"{quoted(key)} is given twice; the first is on line {self.lines[here]}.", _line(event))
            self.lines[here] = _line(event)
            own[key] = self.value(next(self.events), here)
        merged = own.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise _refusal("`<<` must name a mapping.", self.lines[(*place, "<<")])
            own = source | own
        return own
