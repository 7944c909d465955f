"""Tests that live in source files: Rust's test items, Vitest's blocks, and examples in documentation."""

import re
from collections.abc import Iterator
from functools import lru_cache

from jobs.verify.guards.outline import Statement, outline
from jobs.verify.guards.source import Source

_FOR_TESTS = re.compile(r"(?:# \[ [^;]*; )*?# \[ (?:cfg (?:all (?:[^;]* )?)?test\b|(?:\w+ : : )*(?:rs)?test\b)")
_DOCTEST = re.compile(r"""^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|```|$)).*)*""", re.M)
_DOC_COMMENT = re.compile(r"//[/!] ?")


@lru_cache(maxsize=32)
def test_items(source: Source) -> list[Statement]:
    """The items of a file that exist only for its tests."""
    if source.language == "js" and "import.meta.vitest" in source.text:
        return [statement for statement in outline(source) if statement.key.startswith("if import . meta . vitest")]

    def within(statements: list[Statement]) -> Iterator[Statement]:
        for statement in statements:
            if _FOR_TESTS.match(statement.key[:500]):
                yield statement
            elif "mod" in statement.words and statement.groups:
                yield from within(statement.groups[-1].statements)

    return list(within(outline(source))) if source.language == "rust" and "test" in source.text else []


def without_tests(source: Source) -> Source:
    """The code that ships, line for line."""
    spans = [(item.start, item.end) for item in test_items(source)]
    return Source(source.without(spans), source.language) if spans else source


def with_items_of(law: Source, candidate: Source) -> str:
    """The candidate's code with the law's test items in place of its own."""
    originals: dict[tuple[str, ...], list[str]] = {}
    for item in test_items(law):
        originals.setdefault(_header(item), []).append(law.text[item.start : item.end])
    pieces, at = [], 0
    for item in test_items(candidate):
        original = originals.get(_header(item))
        pieces += [candidate.text[at : item.start], original.pop(0) if original else ""]
        at = item.end
    missing = [f"\n{text}\n" for texts in originals.values() for text in texts]
    return "".join([*pieces, candidate.text[at:], *missing])


def _header(item: Statement) -> tuple[str, ...]:
    return tuple(word for word in item.words if word.isidentifier() and word != "pub")


def examples(source: Source) -> list[str]:
    """Each runnable example, with what it expects."""
    if source.language != "rust":
        found = (re.split("\"\"\"|'''", text)[0] for text in _DOCTEST.findall(source.text))
        return [" ".join(text.replace("'", '"').split()) for text in found]
    text = "\n".join(token.text[4:] for token in source.prose if _DOC_COMMENT.match(token.text))
    blocks = [block.partition("\n") for block in text.split("```")[1::2]]
    run = (body for kind, _, body in blocks if re.fullmatch(r"(?:rust|should_panic|edition\d+|[ ,])*", kind))
    return ["".join(line.split()) for body in run for line in body.split("\n") if "assert" in line]
