"""Find the tests that live in source files: Rust's test items, Vitest's blocks, and examples in documentation."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice

from jobs.syntax import brackets
from jobs.syntax.languages import Language
from jobs.syntax.source import SourceFile
from jobs.syntax.statements import head_words, keywords
from jobs.syntax.tree import GROUPS, NodeRole, Span, SyntaxNode

_TEST_ATTRIBUTE = re.compile(r"cfg (?:all (?:.* )?)?test\b|(?:\w+ : : )*(?:rs)?test\b")
_DOCTEST = re.compile(r"""^[ \t]*>>>.*(?:\n(?![ \t]*(?:>>>|\"\"\"|'''|```|$)).*)*""", re.M)
_DOC_COMMENT = re.compile(r"//[/!] ?")
_RUNNABLE_FENCE = re.compile(r"(?:rust|should_panic|edition\d+|[ ,])*")


def may_have_inline_tests(source: SourceFile) -> bool:
    """Say, without parsing it, whether a file could have inline tests."""
    if source.language == "js":
        return "import.meta.vitest" in source.text
    return source.language == "rust" and "test" in source.text


def inline_tests(source: SourceFile) -> list[SyntaxNode]:
    """Return the items of a source file that exist only for its tests."""
    return select_inline_tests(source.statements) if may_have_inline_tests(source) else []


def select_inline_tests(statements: Sequence[SyntaxNode]) -> list[SyntaxNode]:
    """Return the statements, here or in a nested module, that exist only for tests."""
    found = []
    for statement in statements:
        if _has_test_attribute(statement) or list(islice(statement.words(), 4)) == ["if", "import", "meta", "vitest"]:
            found.append(statement)
        elif "mod" in keywords(statement):
            found += [item for block in statement.blocks() for item in select_inline_tests(block.children)]
    return found


def _has_test_attribute(item: SyntaxNode) -> bool:
    for mark, attribute in zip(item.children[::2], item.children[1::2], strict=False):
        if mark.text != "#":
            break
        if any(_TEST_ATTRIBUTE.match(_spelling(part)) for part in attribute.children):
            return True
    return False


def without_inline_tests(source: SourceFile) -> SourceFile:
    """Return the code that ships, line for line."""
    spans = [item.span for item in inline_tests(source)]
    return SourceFile(source.path, source.without(spans)) if spans else source


def restore_inline_tests(original: SourceFile, candidate: SourceFile) -> str:
    """Return the candidate's text with the original's inline tests in place of its own."""
    originals: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for item in inline_tests(original):
        originals[_header(item)].append(original.text_of(item.span))
    pieces = []
    position = 0
    for item in inline_tests(candidate):
        pieces.append(candidate.text_of(Span(position, item.span.start)))
        if texts := originals[_header(item)]:
            pieces.append(texts.pop(0))
        position = item.span.end
    pieces.append(candidate.text_of(Span(position, len(candidate.data))))
    missing = [f"\n{text}\n" for texts in originals.values() for text in texts]
    return "".join([*pieces, *missing])


def _header(item: SyntaxNode) -> tuple[str, ...]:
    """Return what identifies an item from one version of its file to the next, such as `mod tests`."""
    words = [word for word in head_words(item) if word != "pub"]
    return ("if",) if words[:1] == ["if"] else tuple(words)


def inline_test_spellings(source: SourceFile) -> list[str]:
    """Spell each inline test without its layout. Stored `allow` tokens are made from this, so its format is fixed."""
    return list(_spellings(source))


def _spellings(source: SourceFile) -> Iterator[str]:
    for item in inline_tests(source):
        first, last = (bisect_left(source.tokens, offset, key=lambda token: token.span.start) for offset in item.span)
        language: Language = "rust" if source.language == "rust" else "js"
        yield from map(_spelling, brackets.nest(source.data, source.tokens[first:last], language, imports=False))


def _spelling(node: SyntaxNode) -> str:
    """Spell a node that was nested by its brackets."""
    if node.role in GROUPS:
        inner = " , ".join(map(_spelling, node.children))
        if node.kind == "(":
            return inner or "()"
        return f"{node.kind} {inner} ;"
    if node.children:
        return " ".join(map(_spelling, node.children))
    return f'"{node.text}"' if node.role is NodeRole.STRING else node.text


def doc_examples(source: SourceFile) -> list[str]:
    """Return each runnable example in a file's documentation, with what it expects and without its layout."""
    if source.language == "rust":
        return _rust_examples(source)
    return [" ".join(text.replace("'", '"').split()) for _, text in _doctests(source.text)]


def with_doctests_from(text: str, updated: str) -> str:
    """Return a text with its `>>>` examples changed or removed as in a later version, and nothing else of that."""
    old, new = _doctests(text), [example for _, example in _doctests(updated)]
    matcher = SequenceMatcher(None, [example for _, example in old], new, autojunk=False)
    for _, first, end, new_first, new_end in reversed(matcher.get_opcodes()):
        successors = new[new_first:new_end]
        for index, (start, example) in reversed(list(enumerate(old[first:end]))):
            is_last = first + index == end - 1
            replacement = "\n".join(successors[index : None if is_last else index + 1])
            text = text[:start] + replacement + text[start + len(example) :]
    return text


def _doctests(text: str) -> list[tuple[int, str]]:
    """Return where each `>>>` example starts, and its text."""
    return [(found.start(), re.split("\"\"\"|'''", found[0])[0]) for found in _DOCTEST.finditer(text)]


def _rust_examples(source: SourceFile) -> list[str]:
    lines = (line for comment in source.comments for line in comment.text.splitlines())
    documentation = "\n".join(line[4:] for line in lines if _DOC_COMMENT.match(line))
    fenced = [block.partition("\n") for block in documentation.split("```")[1::2]]
    runnable = (body for kind, _, body in fenced if _RUNNABLE_FENCE.fullmatch(kind))
    return ["".join(line.split()) for body in runnable for line in body.split("\n") if "assert" in line]
