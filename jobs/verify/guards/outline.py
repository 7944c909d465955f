"""Code as nested statements, in which layout, quotes and comments make no difference."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from keyword import iskeyword

from jobs.verify.guards.source import Source, Token, unquoted

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
INDENT = "⇥"


@dataclass
class Group:
    opener: str  # a bracket, or INDENT
    statements: list[Statement]


@dataclass
class Statement:
    start: int
    end: int = 0
    items: list[str | Group] = field(default_factory=list)

    @cached_property
    def key(self) -> str:
        """Equal for statements that differ only as a formatter would make them."""
        return " ".join(item if isinstance(item, str) else _key(item) for item in self.items)

    @cached_property
    def words(self) -> list[str]:
        """Its own tokens, with each group standing as its opener."""
        return [item if isinstance(item, str) else item.opener for item in self.items]

    @property
    def groups(self) -> list[Group]:
        return [item for item in self.items if isinstance(item, Group)]

    def walk(self) -> Iterator[Statement]:
        yield self
        for group in self.groups:
            for statement in group.statements:
                yield from statement.walk()


def _key(group: Group) -> str:
    inner = " , ".join(statement.key for statement in group.statements)
    return inner or "()" if group.opener == "(" else f"{group.opener} {inner} ;"


def outline(source: Source) -> list[Statement]:
    """Raises RecursionError for code that is nested hundreds deep."""
    return _Parser(source).block("", 0)


def _without_remarks(statement: Statement) -> Statement:
    """Python without what cannot decide a test: its type hints, and an assertion's message."""
    items = statement.items
    if items[0] == "assert" and "," in items:
        del items[items.index(",") :]
    elif "def" in items[:-2] and isinstance(body := items[-1], Group) and body.opener == INDENT:
        name = items.index("def") + 1
        if str(items[name]).startswith("test") or "fixture" in items[:name]:
            del items[name + 2 : -2]
            parameters = items[name + 1]
            for part in (*(parameters.statements if isinstance(parameters, Group) else ()), *body.statements):
                _drop_hint(part.items)
        elif items[-5:-1] == ["-", ">", "None", ":"]:
            del items[-5:-2]
    return statement


def _drop_hint(items: list[str | Group]) -> None:
    if items[1:2] == [":"] and not iskeyword(str(items[0])):
        del items[1 : items.index("=") if "=" in items else None]


class _Parser:
    def __init__(self, source: Source) -> None:
        prose = {token.start for token in source.prose if ">>>" not in token.text or token.kind == "comment"}
        self.tokens = [token for token in source.tokens if token.start not in prose]
        self.source, self.at = source, 0
        self.python = source.language == "python"

    def block(self, closer: str, indent: int, *, by_lines: bool = True) -> list[Statement]:
        statements: list[Statement] = []
        while token := self._next_code():
            if closer and token.text == closer:
                self.at += 1
                break
            if self.python and not closer and self.source.column_of(token.start) < indent:
                break
            if (statement := self._statement(closer, by_lines)).items:
                statements.append(_without_remarks(statement) if self.python else statement)
        return statements

    def _next_code(self) -> Token | None:
        while self.at < len(self.tokens) and self.tokens[self.at].kind == "newline":
            self.at += 1
        return self.tokens[self.at] if self.at < len(self.tokens) else None

    def _statement(self, closer: str, by_lines: bool) -> Statement:
        statement = Statement(self.tokens[self.at].start)
        items, line_begins = statement.items, 0
        while self.at < len(self.tokens) and (token := self.tokens[self.at]).text != closer:
            self.at += 1
            if token.text == ";" or (token.text == "," and closer):
                statement.end = token.start + 1
                break
            if token.kind == "newline":
                if not by_lines or not (following := self._next_code()):
                    continue
                if self.python and items[-1] == ":":
                    column = self.source.column_of(following.start)
                    deeper = column > self.source.column_of(statement.start)
                    items.append(Group(INDENT, self.block("", column) if deeper else []))
                    break
                if not self._goes_on(items[line_begins:], following):
                    break
                line_begins = len(items)
                continue
            if token.text in _CLOSERS:
                declarations = self.source.language == "go" and items in (["var"], ["const"], ["type"], ["import"])
                by_line = declarations or (token.text == "{" and not self.python)
                items.append(Group(token.text, self.block(_CLOSERS[token.text], 0, by_lines=by_line)))
            else:
                items.append(f'"{unquoted(token.text)}"' if token.kind == "string" else token.text)
            last = self.tokens[self.at - 1]
            statement.end = last.start + len(last.text)
        return statement

    def _goes_on(self, line: list[str | Group], following: Token) -> bool:
        if self.python:
            return line[0] == "@"
        if self.source.language == "rust":  # only a semicolon or a closing brace ends a statement
            return not (isinstance(line[-1], Group) and line[-1].opener == "{") or following.text in (".", "else")
        return line[-1] in ("=", ".", ",", "&", "|", "?", ">") or following.text in (".", "?", ":", "&", "|", "{")
