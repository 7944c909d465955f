"""Enough of each language's spelling to tell code from comments and strings."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cache, cached_property
from typing import NamedTuple

_SUFFIXES = {
    "python": "py pyi pyw",
    "js": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "c": "c h cc cpp hpp java kt cs swift scala php",
    "shell": "sh bash bats rb pl",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}

# An unclosed string or comment runs to the end of its line or file, which keeps reading linear.
_QUOTES = r""""(?:\\[\s\S]|[^"\\\n])*+"?|'(?:\\[\s\S]|[^'\\\n])*+'?"""
_SLASHES = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_TRIPLE = r"""(?P<q>\"\"\"|''')(?:\\[\s\S]|(?!(?P=q))[^\\])*+(?P=q)?"""
_PATTERN = r"(?:(?<=[(,=:!&|?])|(?<=[(,=:!&|?>n] ))/(?:\\.|\[(?:\\.|[^\]\\\n]){0,200}\]|[^/\\\n\[]){1,500}+/"
_RAW = r"""r(?P<h>\#*)"[\s\S]*?(?:"(?P=h)|\Z)"""
_GRAMMARS = {
    "python": (r"\#.*", rf"[rRbBuUfF]{{0,2}}(?:{_TRIPLE}|{_QUOTES})"),
    "js": (_SLASHES, rf"{_QUOTES}|`(?:\\[\s\S]|[^`\\])*+`?|{_PATTERN}"),
    "go": (_SLASHES, rf"{_QUOTES}|`[^`]*`?"),
    "rust": (_SLASHES, rf"""b?(?:{_RAW}|"(?:\\[\s\S]|[^"\\])*+"?|'(?:\\.[^'\n]{{0,9}}|[^'\\])')"""),
    "c": (_SLASHES, _QUOTES),
    "shell": (r"(?<!\S)\#.*", _QUOTES),
}
_JOINT = re.compile(r"""(?<=[\w:./-])["'`][ \t]*\+?[ \t]*["'`](?=[\w:./-])""")


class Token(NamedTuple):
    kind: str  # comment, string, word, newline or mark
    text: str
    start: int


def language_of(path: str) -> str:
    """Empty for what is not code."""
    return _LANGUAGES.get(path.rpartition(".")[2], "")


@cache
def _scanner(language: str) -> re.Pattern[str]:
    comment, string = _GRAMMARS[language]
    return re.compile(
        rf"(?P<comment>{comment})|(?P<string>{string})|(?P<word>[\w$]+)|(?P<newline>\n)|\\\n|(?P<mark>\S)"
    )


def unquoted(string: str) -> str:
    """What a string says, whichever quotes it has."""
    prefix, quote, rest = re.split(r"(\"{3}|'{3}|[\"'`/])", string, maxsplit=1)
    content = rest.rstrip("#").removesuffix(quote).replace('\\"', '"').replace("\\'", "'")
    return f"b:{content}" if "b" in prefix.lower() else content


class Source:
    def __init__(self, text: str, language: str) -> None:
        self.text, self.language = text, language

    @cached_property
    def tokens(self) -> list[Token]:
        found = _scanner(self.language).finditer(self.text) if self.language else ()
        return [Token(match.lastgroup, match[0], match.start()) for match in found if match.lastgroup]

    @cached_property
    def prose(self) -> list[Token]:
        """Comments and docstrings."""
        found, last, depth = [], "", 0
        for token, following in zip(self.tokens, [*self.tokens[1:], None], strict=False):
            alone = not depth and last in ("", "\n") and (not following or following.kind in ("newline", "comment"))
            if token.kind == "comment" or (token.kind == "string" and alone and self.language == "python"):
                found.append(token)
            elif token.kind == "mark":
                depth += (token.text in "([{") - (token.text in ")]}")
            last = token.text
        return found

    @cached_property
    def code(self) -> str:
        """The text without its prose, line for line, and with strings that were written in pieces joined."""
        return _JOINT.sub("", self.without((token.start, token.start + len(token.text)) for token in self.prose))

    def without(self, spans: Iterable[tuple[int, int]]) -> str:
        """The text with only the line ends left of some parts."""
        pieces, at = [], 0
        for start, end in spans:
            pieces += [self.text[at:start], "\n" * self.text.count("\n", start, end)]
            at = end
        return "".join(pieces) + self.text[at:]

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def column_of(self, offset: int) -> int:
        return offset - self._line_starts[self.line_of(offset) - 1]
