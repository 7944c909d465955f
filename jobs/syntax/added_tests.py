"""Tell the tests that a file has gained from those that it had."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from jobs.syntax.source import SourceFile
from jobs.syntax.statements import declares_a_test, is_suite, keywords, unquoted_label
from jobs.syntax.tree import Span, SyntaxNode

_Place = tuple[str, ...]  # a test's name, after those of the classes or suites around it


def without_added_tests(before: SourceFile, after: SourceFile) -> str:
    """Return the later text less the tests and suites that it gained.

    For each test that it lost, the gained one that is most like it stays, since it may be that test under another name.
    """
    old, new = dict(_tests(before.statements)), list(_tests(after.statements))
    gained = [(place, span) for place, span in new if place not in old]
    place_of = {after.text_of(span): place for place, span in gained}
    lost = [before.text_of(old[place]) for place in old.keys() - dict(new).keys()]
    renamed = [place_of[text] for each in lost for text in get_close_matches(each, place_of, n=1, cutoff=0)]
    kept = {place[:depth] for place in renamed for depth in range(1, len(place) + 1)}  # with the suites around them
    return after.without(_with_marks(after, span) for place, span in gained if place not in kept)


def _with_marks(source: SourceFile, span: Span) -> Span:
    """Widen a statement to its first decorator's `@` and its `;`, which the syntax tree leaves out."""
    start = span.start - 1 if source.data.endswith(b"@", 0, span.start) else span.start
    end = span.end + 1 if source.data.startswith(b";", span.end) else span.end
    return Span(start, end)


def _tests(statements: Iterable[SyntaxNode], outer: _Place = ()) -> Iterator[tuple[_Place, Span]]:
    for statement in statements:
        name = unquoted_label(statement)
        if name is None:
            continue
        place = (*outer, name)
        inner = []
        if "class" in keywords(statement) or is_suite(statement):
            inner = [test for block in statement.blocks() for test in _tests(block.children, place)]
        if inner or declares_a_test(statement) or name.lower().startswith("test"):
            yield place, statement.span
        yield from inner
