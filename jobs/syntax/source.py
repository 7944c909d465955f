"""A source file, read by the best parser that accepts it."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from jobs.syntax import brackets
from jobs.syntax.grammars import GrammarParser
from jobs.syntax.languages import language_of, suffix_of
from jobs.syntax.python import PythonParser
from jobs.syntax.tokens import LexingTooSlow, SourceToken, lex, token_at
from jobs.syntax.tree import ParseFailure, Span, SyntaxNode

_STRING_JOINT = re.compile(r"""(?<=[\w:./-])["'`][ \t]*\+?[ \t]*["'`](?=[\w:./-])""")
_EXAMPLE = re.compile(r">>>.*(?:\n[ \t]*\S.*)*")  # with its output, which ends at a blank line
_READS_DOCSTRINGS = re.compile(r"\b__doc__\b(?!\s*=[^=])")


class SourceFile:
    """The text of a file, with its comments and its syntax tree. Each is worked out when it is first asked for.

    A file that no parser accepts is still read: its tokens are nested by their brackets. A file that is not code has
    no comments and no statements.
    """

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.language = language_of(path)

    @cached_property
    def data(self) -> bytes:
        """The bytes that spans point into."""
        return self.text.encode(errors="surrogateescape")

    @cached_property
    def lines(self) -> list[str]:
        """The lines, without their ends."""
        return self.text.split("\n")

    @cached_property
    def comments(self) -> list[SourceToken]:
        """The comments, in order."""
        if self._parser:
            with suppress(ParseFailure):
                return [token_at(self.data, "comment", span) for span in self._parser.comments()]
        return [token for token in self._lexed if token.kind == "comment"]

    @cached_property
    def code(self) -> str:
        """The text without comments and docstrings, line for line, and with strings written in pieces joined."""
        docstrings = self._parser.docstrings() if self._parser else []
        return _STRING_JOINT.sub("", self.without([*(comment.span for comment in self.comments), *docstrings]))

    @cached_property
    def docstrings(self) -> list[str]:
        """The docstrings as they are written, in order."""
        return [self.text_of(span) for span in sorted(self._parser.docstrings())] if self._parser else []

    @cached_property
    def parsed_statements(self) -> list[SyntaxNode] | None:
        """The top-level statements as a parser reads them, or None if none can."""
        try:
            return self._parser.statements() if self._parser else None
        except RecursionError:  # a chain of hundreds of calls or operators
            return None

    @cached_property
    def nested_statements(self) -> list[SyntaxNode]:
        """The top-level statements by brackets alone. Raises RecursionError if those are nested hundreds deep."""
        return brackets.nest(self.data, self.tokens, self.language) if self.language else []

    @property
    def statements(self) -> list[SyntaxNode]:
        """The top-level statements, by a parser if possible."""
        return self.nested_statements if self.parsed_statements is None else self.parsed_statements

    @property
    def expressions_left_out(self) -> list[SyntaxNode]:
        """What a comparison need not see, so that `statements` lacks it, and that can run all the same."""
        return self._parser.left_out() if isinstance(self._parser, PythonParser) and self.parsed_statements else []

    @cached_property
    def tokens(self) -> list[SourceToken]:
        """The strings, words and marks, in order."""
        if isinstance(self._parser, GrammarParser):
            return self._parser.tokens()
        return [token for token in self._lexed if token.kind != "comment"]

    def text_of(self, span: Span) -> str:
        """Return the text of a part of the file."""
        return self.data[span.start : span.end].decode(errors="surrogateescape")

    def without(self, spans: Iterable[Span]) -> str:
        """Return the text with only the line ends left of some parts."""
        pieces = []
        position = 0
        for start, end in sorted(spans):
            if start >= position:
                pieces += [self.data[position:start], b"\n" * self.data.count(b"\n", start, end)]
                position = end
        return b"".join([*pieces, self.data[position:]]).decode(errors="surrogateescape")

    def with_examples_only(self) -> "SourceFile":
        """Return the file with each docstring cut down to its `>>>` examples."""
        data = self.data
        for span in sorted(self._parser.docstrings() if self._parser else [], reverse=True):
            examples = "\n\n".join(_EXAMPLE.findall(self.text_of(span).rstrip("\"'")))
            data = data[: span.start] + ascii(examples.rstrip()).encode() + data[span.end :]
        return SourceFile(self.path, data.decode(errors="surrogateescape"))

    def line_of(self, offset: int) -> int:
        """Return the number, from 1, of the line that an offset is in."""
        return bisect_right(self._line_starts, offset)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(b"\n", self.data))]

    @cached_property
    def _parser(self) -> PythonParser | GrammarParser | None:
        if self.language is None:
            return None
        try:
            if self.language == "python":
                return PythonParser(self.data)
            return GrammarParser(self.data, suffix_of(self.path), self.language)
        except ParseFailure:
            return None

    @cached_property
    def _lexed(self) -> list[SourceToken]:
        return lex(self.path, self.data)


def comparable_statements(before: SourceFile, after: SourceFile) -> tuple[list[SyntaxNode], list[SyntaxNode]]:
    """Return the statements of two versions of a file. If a parser refuses either, both are read by their brackets."""
    if before.parsed_statements is None or after.parsed_statements is None:
        return before.nested_statements, after.nested_statements
    return before.parsed_statements, after.parsed_statements


def differ_only_in_comments(before: SourceFile, after: SourceFile) -> bool:
    """Say whether two versions of a Python or JavaScript file are the same apart from comments and layout."""
    if language_of(after.path) not in ("python", "js"):
        return False
    try:
        old, new = comparable_statements(before, after)
        return [each.key for each in old] == [each.key for each in new]
    except (LexingTooSlow, RecursionError):
        return False


def differ_only_in_prose(before: SourceFile, after: SourceFile) -> bool:
    """Say whether two versions differ only in comments, layout and the words of docstrings.

    A docstring's `>>>` examples are code, and so is all of it in a module that reads `__doc__`.
    """
    if after.language != "python" or before.docstrings == after.docstrings:
        return differ_only_in_comments(before, after)
    if _READS_DOCSTRINGS.search(after.code):
        return False
    return differ_only_in_comments(before.with_examples_only(), after.with_examples_only())
