"""Parsing what stands between a declaration's braces. After an error, parsing resumes at the next item."""

from collections.abc import Callable

from jobs.allium.cursor import ParseError
from jobs.allium.expressions import ExpressionParser
from jobs.allium.model import Diagnostic, Severity
from jobs.allium.tokens import Token, tokenise, unquote
from jobs.allium.tree import CLAUSES, RECORDS, Node

MAX_ERRORS = 50

_NAMED = ("entity", "value", "rule", "surface", "actor", "contract")
KEYWORDS = (*_NAMED, "external", "enum", "variant", "given", "config", "default", "invariant", "deferred", "use")
_HAVE_FIELDS = RECORDS | {"config", "given", "contract"}


class TooManyErrors(Exception):
    pass


class ItemParser(ExpressionParser):
    def __init__(self, path: str, lines: list[str]) -> None:
        super().__init__(tokenise(lines))
        self.path = path
        self.lines = lines
        self.diagnostics: list[Diagnostic] = []
        self.kind = ""  # of the declaration being read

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
        return self.token.text in KEYWORDS and (self.peek().kind in ("word", "string") or self.peek().text == "{")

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
