"""From text to tokens. Comments are dropped here; the parser reads those that carry meaning from the lines."""

import re
import unicodedata
from dataclasses import dataclass

STRING = r'"(?:[^"\\\n]|\\.)*"'
QUOTED = r"`[^`\n]*`"
_NUMBER = r"[0-9][0-9_]*(?:\.[0-9][0-9_]*)?"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<word>[^\W\d]\w*)
    | (?P<comment>--)
    | (?P<symbol>=>|->|[!<>]=|\?[?.]|[-+*/|=<>?.:,@(){{}}\[\]])
    | (?P<duration>{_NUMBER}\.(?:second|minute|hour|day|week|month|year)s?\b)
    | (?P<number>{_NUMBER})
    | (?P<string>{STRING})
    | (?P<quoted>{QUOTED})
    | (?P<stray>["`].*|\S)
    )""",
    re.VERBOSE,
)


@dataclass(slots=True, eq=False)
class Token:
    kind: str
    text: str
    line: int
    column: int
    indent: int  # the column of its line's first token

    @property
    def leads(self) -> bool:
        return self.column == self.indent

    @property
    def end(self) -> int:
        return self.column + len(self.text)

    def touches(self, following: "Token") -> bool:
        return self.line == following.line and self.end == following.column


def split_lines(text: str) -> list[str]:
    """The lines, made the same however an editor saved them."""
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff")).replace("\r\n", "\n").replace("\r", "\n")
    return [_without_leading_tabs(line).rstrip() for line in text.split("\n")]


def _without_leading_tabs(line: str) -> str:
    if "\t" not in line:
        return line
    rest = line.lstrip()
    return line[: len(line) - len(rest)].expandtabs(4) + rest


def tokenise(lines: list[str]) -> list[Token]:
    tokens = []
    for number, line in enumerate(lines, 1):
        indent = 0
        for match in _TOKEN.finditer(line):
            kind = match.lastgroup or ""
            if kind == "comment":
                break
            column = match.start(kind) + 1
            indent = indent or column
            tokens.append(Token(kind, match[kind], number, column, indent))
    return [*tokens, Token("end", "", tokens[-1].line if tokens else 1, 0, 0)]


def unquote(string: str) -> str:
    return re.sub(r"\\(.)", r"\1", string[1:-1])


def quote(text: str) -> str:
    return '"' + re.sub(r'(["\\{}])', r"\\\1", text) + '"'
