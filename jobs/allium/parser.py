"""Parsing a file: its version marker and its declarations."""

import re
from contextlib import suppress
from dataclasses import dataclass

from jobs.allium.cursor import MAX_NESTING, TOO_DEEP
from jobs.allium.items import KEYWORDS, ItemParser, TooManyErrors
from jobs.allium.model import Diagnostic
from jobs.allium.tokens import Token, split_lines
from jobs.allium.tree import Node, levels

MAX_CHARACTERS = 2_000_000

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")  # UTF-16, or bytes that a decoder let through
_VERSION = re.compile(r"\s*--\s*allium:\s*(\d{1,9})$")


@dataclass(frozen=True)
class Source:
    path: str
    lines: list[str]
    declarations: list[Node]
    diagnostics: list[Diagnostic]

    @property
    def parses(self) -> bool:
        return all(each.severity != "error" for each in self.diagnostics)


def parse(path: str, text: str) -> Source:
    if len(text) > MAX_CHARACTERS:
        return _refusal(path, 1, f"This file has over {MAX_CHARACTERS:,} characters. Split it; `use` joins the parts.")
    if stray := _NOT_TEXT.search(text):
        return _refusal(path, len(split_lines(text[: stray.end()])), "This is not UTF-8 text. Save the file as UTF-8.")
    parser = Parser(path, split_lines(text))
    with suppress(TooManyErrors):
        parser.file()
    return Source(path, parser.lines, parser.declarations, parser.diagnostics)


def _refusal(path: str, line: int, message: str) -> Source:
    return Source(path, [""] * line, [], [Diagnostic(path, line, 1, "error", "syntax", message)])


class Parser(ItemParser):
    def __init__(self, path: str, lines: list[str]) -> None:
        super().__init__(path, lines)
        self.declarations: list[Node] = []

    def file(self) -> None:
        self.version()
        while self.token.kind != "end":
            if declaration := self.attempt(self.declaration, self.at_declaration):
                if sum(1 for _ in levels(declaration)) > MAX_NESTING:
                    self.report(declaration.first, TOO_DEEP)
                else:
                    self.declarations.append(declaration)

    def version(self) -> None:
        number, line = next(((number, line) for number, line in enumerate(self.lines, 1) if line), (1, ""))
        place = Token("comment", line, number, 1, 1)
        if not (marker := _VERSION.match(line)):
            self.report(place, "Begin the file with `-- allium: 3`.", "warning", "allium.version.missing")
        elif int(marker[1]) not in (1, 2, 3):
            self.report(place, f"Allium {marker[1]} is not supported. The versions are 1, 2 and 3.")

    def declaration(self) -> Node:
        first = self.token
        self.kind = first.text
        if first.kind == "word" and self.peek().text == "/" and self.peek(2).text == "config":
            self.seek(self.index + 3)
            self.kind = "config"
            return self.node("config", first, first.text, self.items(first))
        if first.text == "open":
            return self.open_question()
        if first.text == "invariant":
            return self.invariant()
        if first.text not in KEYWORDS:
            raise self.expected("a declaration", f"One starts with {', '.join(KEYWORDS)} or open question.")
        self.take()
        match first.text:
            case "given" | "config":
                return self.node(self.kind, first, "", self.items(first))
            case "use":
                path = self.string("a quoted path after `use`")
                return self.node("use", first, path, [self.name("an alias")] if self.accept("as") else [])
            case "enum":
                return self.enum(first)
            case "variant":
                return self.variant(first)
            case "default":
                return self.default(first)
            case "deferred":
                return self.deferred(first)
            case "external":
                self.expect("entity", "after `external`")
                self.kind = "external entity"
        name = self.title("contract") if self.kind == "contract" else self.word(f"the {self.kind}'s name")
        return self.node(self.kind, first, name, self.items(first))

    def enum(self, first: Token) -> Node:
        name = self.word("the enum's name")
        self.expect("{", "after the enum's name")
        values = []
        while not self.accept("}"):
            if self.token.kind == "quoted":
                values.append(self.operand())
            elif not self.accept("|"):
                values.append(self.name("a value, `|` or `}`, as in `enum Size { small | large }`"))
        return self.node("enum", first, name, values)

    def variant(self, first: Token) -> Node:
        name = self.word("the variant's name")
        self.expect(":", "and a base entity after the variant's name")
        base = self.qualified_name("the base entity")
        return self.node("variant", first, name, [base, *(self.items(first) if self.token.text == "{" else [])])

    def default(self, first: Token) -> Node:
        types = [] if self.peek().text == "=" else [self.qualified_name("a type")]
        name = self.word("the default's name, as in `default Role viewer = { ... }`")
        self.expect("=", "after the default's name")
        return self.node("default", first, name, [*types, self.expression()])

    def deferred(self, first: Token) -> Node:
        root = self.qualified_name("a name after `deferred`")
        name = root.text
        while self.token.text == "." and not self.peek().leads:
            self.take()
            name += "." + self.word("a name after `.`")
        hints = [self.operand()] if self.token.kind == "string" and not self.token.leads else []
        return self.node("deferred", first, name, [root, *hints])
