"""Parsing a file: its declarations and their items. After an error, parsing resumes at the next item."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from jobs.allium.cursor import MAX_NESTING, TOO_DEEP, ParseError
from jobs.allium.expressions import ExpressionParser
from jobs.allium.model import Diagnostic, Severity
from jobs.allium.tokens import Token, split_lines, tokenise, unquote
from jobs.allium.tree import CLAUSES, RECORDS, Node, levels

MAX_CHARACTERS = 2_000_000
MAX_ERRORS = 50

_NAMED = ("entity", "value", "rule", "surface", "actor", "contract")
_KEYWORDS = (*_NAMED, "external", "enum", "variant", "given", "config", "default", "invariant", "deferred", "use")
_HAVE_FIELDS = RECORDS | {"config", "given", "contract"}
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


class TooManyErrors(Exception):
    pass


class Parser(ExpressionParser):
    def __init__(self, path: str, lines: list[str]) -> None:
        super().__init__(tokenise(lines))
        self.path = path
        self.lines = lines
        self.declarations: list[Node] = []
        self.diagnostics: list[Diagnostic] = []
        self.kind = ""  # of the declaration being read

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

    def report(self, token: Token, message: str, severity: Severity = "error", code: str = "syntax") -> None:
        diagnostic = Diagnostic(self.path, token.line, token.column, severity, code, message)
        if severity == "warning":
            self.diagnostics.append(diagnostic)
            return
        lines = [each.line for each in self.diagnostics if each.severity == "error"]
        if token.line not in lines:
            self.diagnostics.append(diagnostic)
        if len(lines) + 1 >= MAX_ERRORS:
            raise TooManyErrors

    def attempt(self, read: Callable[[], Node | None], can_resume: Callable[[], bool]) -> Node | None:
        start, depth = self.index, self.depth
        try:
            return read()
        except ParseError as error:
            self.report(error.token, error.message)
            self.depth, self.open_ifs = depth, []
            self.seek(start + 1)
            while self.token.kind != "end" and not (self.token.leads and can_resume()):
                self.take()
            return None

    def at_declaration(self) -> bool:
        if self.token.text == "open":
            return self.peek().text == "question"
        return self.token.text in _KEYWORDS and (self.peek().kind in ("word", "string") or self.peek().text == "{")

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
        if first.text not in _KEYWORDS:
            raise self.expected("a declaration", f"One starts with {', '.join(_KEYWORDS)} or open question.")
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

    def title(self, of: str) -> str:
        name = self.word(f"the {of}'s name")
        if name[0].islower():
            self.report(self.previous, f"The {of}'s name, `{name}`, must start with a capital letter.")
        return name

    def string(self, what: str) -> str:
        if self.token.kind != "string":
            raise self.expected(what)
        return unquote(self.take().text)

    def qualified_name(self, what: str) -> Node:
        first = self.token
        name = self.word(what)
        if self.accept("/"):
            return self.node("qualified", first, f"{name}/{self.word(what)}")
        return self.node("name", first, name)

    def open_question(self) -> Node:
        first = self.take()
        self.expect("question", "after `open`")
        return self.node("open question", first, self.string("the question, in double quotes"))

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

    def invariant(self) -> Node:
        first = self.take()
        name = self.title("invariant")
        self.expect("{", "after the invariant's name (a prose one is written `@invariant`)")
        start, body = self.token, []
        while self.token.text not in ("", "}"):
            body.append(self.statement())
        value = self.block(start, body)
        self.expect("}", f"to close the invariant on line {first.line}")
        return self.node("invariant", first, name, [value])

    def items(self, opener: Token) -> list[Node]:
        self.expect("{", f"to open the {self.kind}")
        items = []
        failed_on = 0

        def has_left() -> bool:
            return self.token.kind == "end" or (self.token.column <= opener.column and self.at_declaration())

        def can_resume() -> bool:
            if self.token.text == "}":
                return self.token.column < column or self.token.column <= opener.column
            return self.token.column <= column and self.token.text not in (")", "]", "else")

        while not self.accept("}"):
            if has_left() and self.token.text not in ("invariant", "open"):
                if failed_on != opener.line:  # recovery skips the rest of a one-line declaration
                    self.report(opener, f"This {self.kind} is never closed. Add `}}` after line {self.previous.line}.")
                break
            line, column = self.token.line, self.token.indent
            if item := self.attempt(self.item, can_resume):
                items.append(item)
                self.accept(",")
            else:
                failed_on = line
        return items

    def item(self) -> Node:
        first, second = self.token, self.peek()
        if self.at_label():
            return self.labelled()
        match first.text:
            case "let":
                return self.let(lambda: self.value(first))
            case "for" | "if":
                self.descend()
                nested = self.loop(self.item) if first.text == "for" else self.conditional(self.item)
                self.depth -= 1
                return nested
            case "@":
                return self.annotation()
            case "invariant":
                return self.invariant()
            case "open":
                return self.open_question()
            case "transitions":
                self.take()
                return self.transitions(first)
            case "facing" | "context" if second.kind == "word" and self.peek(2).text == ":":
                self.take()
                return self.node("clause", first, first.text, [self.binding(first)])
        if first.kind == "word" and second.text == "." and self.peek(2).kind == "word" and self.peek(3).text == ":":
            name = f"{first.text}.{self.peek(2).text}"
            self.seek(self.index + 4)
            return self.node("reverse", first, name, [self.value(first)])
        if first.kind == "word" and second.text == "(" and self.kind not in ("rule", "surface"):
            self.take()
            variables = self.variables()
            self.expect(":", f"after `{first.text}(...)`")
            return self.node("function", first, first.text, [variables, self.value(first)])
        raise self.no_item()

    def no_item(self) -> ParseError:
        if self.at_declaration():
            return self.expected(f"an item of the {self.kind}", "Declarations do not nest; move it to the top level.")
        if not self.token.leads:
            return self.expected("an operator or the end of the line")
        if self.kind in _HAVE_FIELDS:
            return self.expected("a field, as in `name: Type`")
        example = {"rule": "ensures", "actor": "identified_by"}.get(self.kind, "provides")
        advice = "To list several things in a clause, start them all on indented lines below it."
        return self.expected(f"a clause, such as `{example}:`", advice)

    def labelled(self) -> Node:
        first = self.take()
        self.take()
        label = first.text
        if label in ("guidance", "guarantee", "invariant"):
            raise ParseError(first, f"`{label}:` is old syntax. Write `@{label}`, then indented `--` lines.")
        if label in ("produces", "consumes") and self.kind == "rule":
            message = f"Allium 3 ignores `{label}:`. Put `when` on the entity's fields instead."
            self.report(first, message, "warning", "allium.rule.removedClause")
            while not self.token.leads and self.token.text != "}":
                self.take()
            return self.node("ignored", first)
        if label not in CLAUSES or self.kind in _HAVE_FIELDS:
            return self.node("field", first, label, [self.value(first)])
        if label == "contracts":
            return self.node("clause", first, label, [self.contracts(first)])
        binds = label == "when" and self.at_label() and self.token.column > first.column
        return self.node("clause", first, label, [self.binding(first) if binds else self.value(first)])

    def binding(self, owner: Token) -> Node:
        first = self.take()
        self.take()
        return self.node("named", first, first.text, [self.value(owner)])

    def value(self, owner: Token) -> Node:
        if self.token.leads and self.token.column <= owner.column:
            return self.node("block", self.previous)  # it holds only comments
        return self.body(self.statement)

    def contracts(self, owner: Token) -> Node:
        entries: list[Node] = []
        while not entries or (self.token.kind == "word" and self.token.column > owner.column):
            first = self.token
            if not (self.accept("demands") or self.accept("fulfils")):
                raise self.expected("`demands` or `fulfils`, and a contract's name")
            entries.append(self.node(first.text, first, "", [self.qualified_name("a contract's name")]))
        return self.block(entries[0].first, entries)

    def transitions(self, first: Token) -> Node:
        field = self.word("the field whose transitions follow")
        self.expect("{", f"after `transitions {field}`")
        parts = []
        while not self.accept("}"):
            start = self.token
            if start.text == "terminal" and self.at_label():
                self.seek(self.index + 2)
                while True:
                    parts.append(self.node("terminal", self.token, self.word("a terminal state")))
                    if not self.accept(",") or self.token.text == "}":
                        break
            else:
                source = self.name("one edge a line, as in `draft -> sent`, or `terminal: sent, lost`")
                self.expect("->", f"after the state `{source.text}`")
                parts.append(self.node("edge", start, "", [source, self.name("the state that the edge leads to")]))
                self.accept(",")
        return self.node("transitions", first, field, parts)

    def annotation(self) -> Node:
        first = self.take()
        if self.token.text not in ("invariant", "guarantee", "guidance"):
            raise self.expected("`invariant`, `guarantee` or `guidance` after `@`")
        kind = "@" + self.take().text
        name = "" if kind == "@guidance" else self.title(kind)
        if not name and self.token.kind == "word" and not self.token.leads:
            raise ParseError(self.token, "`@guidance` takes no name.")
        words: list[str] = []
        for number in range(self.previous.line, len(self.lines)):
            if comment := self.lines[number].lstrip():
                if not comment.startswith("--") or len(self.lines[number]) - len(comment) < first.column:
                    break
                words += comment[2:].split()
        if not words:
            raise ParseError(first, f"`{kind}` needs its text on `--` lines below it, indented further than the `@`.")
        return self.node(kind, first, name, [self.node("prose", first, " ".join(words))])
