"""The parser's place among the tokens, and what it says when the next one is wrong."""

from collections.abc import Callable, Iterable

from jobs.allium.tokens import Token
from jobs.allium.tree import Node

MAX_NESTING = 100
TOO_DEEP = f"This is nested more than {MAX_NESTING} levels deep. Name its parts with `let` or derived values."

_HABITS = {
    "==": "Equality is a single `=`.",
    "//": "Comments start with `--`.",
    "/*": "Comments start with `--`.",
    "#": "Comments start with `--`.",
    "&": "Write `and`.",
    "||": "Write `or`.",
    "!": "Write `not`.",
    "+=": "Write `x = x + 1`.",
    "-=": "Write `x = x - 1`.",
    "..": "There are no ranges or ellipses; write out what is meant.",
    ";": "A new line ends a statement.",
    "%": "There is no `%`; call a named function, as in `remainder(a, b)`.",
    "[": "There is no indexing; use `.first`, `.last` or a named function.",
    "→": "Write `->`.",
    "–": "Comments start with two plain hyphens, `--`.",
    "—": "Comments start with two plain hyphens, `--`.",
    **dict.fromkeys("'‘’“”", 'Strings take straight double quotes, as in "text".'),
}


class ParseError(Exception):
    def __init__(self, token: Token, message: str) -> None:
        self.token = token
        self.message = message


class Cursor:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.depth = 0
        self.seek(0)

    def seek(self, index: int) -> None:
        self.index = index
        self.token = self.tokens[index]
        self.previous = self.tokens[index - 1]

    def peek(self, ahead: int = 1) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def take(self) -> Token:
        self.previous = self.token
        self.index += 1
        self.token = self.tokens[self.index]
        return self.previous

    def accept(self, text: str) -> bool:
        if self.token.text != text:
            return False
        self.take()
        return True

    def expect(self, text: str, purpose: str) -> None:
        if not self.accept(text):
            raise self.expected(f"`{text}` {purpose}")

    def word(self, what: str) -> str:
        if self.token.kind != "word":
            raise self.expected(what)
        return self.take().text

    def at_label(self) -> bool:
        return self.token.kind == "word" and self.tokens[self.index + 1].text == ":"

    def node(self, kind: str, first: Token, text: str = "", parts: Iterable[Node] = ()) -> Node:
        """A node that reaches from `first` to the token just taken."""
        return Node(kind, text, tuple(parts), first, self.previous)

    def name(self, what: str) -> Node:
        return self.node("name", self.token, self.word(what))

    def bracketed(self, closer: str, element: Callable[[], Node]) -> list[Node]:
        """The elements between the bracket at hand and its closer. Commas are optional."""
        opener = self.take()
        elements = []
        while not self.accept(closer):
            if self.token.text in ("", ")", "]", "}", ":"):
                raise self.expected(f"`{closer}` to close the `{opener.text}` on line {opener.line}")
            elements.append(element())
            self.accept(",")
        return elements

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise ParseError(self.token, TOO_DEEP)

    def expected(self, what: str, advice: str = "") -> ParseError:
        token = self.token
        if token.kind == "end":
            return ParseError(self.previous, f"Expected {what}, but the file ends.")
        if token.kind == "stray" and token.text[0] in '"`':
            return ParseError(token, f"This {token.text[0]} is not closed on its line.")
        found = f"`{token.text[:40]}`" if token.text.isprintable() else ascii(token.text[:40])
        spellings = (self.previous.text + token.text, token.text + self.peek().text, token.text)
        advice = next((_HABITS[each] for each in spellings if each in _HABITS), advice)
        return ParseError(token, f"Expected {what}, found {found}. {advice}".rstrip())
