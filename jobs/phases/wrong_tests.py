"""Take a person's "The test is wrong" as their consent to a change of that one test."""

import re
from collections.abc import Iterable, Iterator

from jobs.git.repo import FileChange
from jobs.loop.cases import TestRef
from jobs.loop.questions import tests_called_wrong
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.redact import redacted_like
from jobs.syntax.nodes import surplus
from jobs.syntax.source import SourceFile, comparable_statements
from jobs.syntax.statements import declares_a_test, defined_name, is_definition, is_suite, keywords, unquoted_label
from jobs.syntax.tree import NodeRole, SyntaxNode
from jobs.verify.guards import existing_tests

MAX_FILE_BYTES = 2**20  # an edit to a larger test file is asked about like any other
_CALLED_BY_RUNNER = re.compile(r"(?i:(?:async)?(?:setup|teardown))|pytest|assert[A-Z]|__|(?:run|fail|init|TestMain)$")


def tokens_for_wrong_tests(run: RunContext, before: TreeId, after: TreeId) -> frozenset[str]:
    """Return the tokens that accept each test file which has lost nothing but tests that a person called wrong."""
    disputed = tests_called_wrong(run.state)
    if not disputed:
        return frozenset()
    changes = [each for each in run.repo.changes(before, after) if each.old and run.config.is_test(each.path)]
    corrected = {each.path: _with_corrections(run, each, disputed, before, after) for each in changes}
    edits = {path: run.repo.store(content) for path, content in corrected.items() if content is not None}
    if not edits:
        return frozenset()
    # With those tests already corrected on both sides, whatever a guard still objects to is something else.
    others = {each.path for each in run.verifier.guard(run.repo.edit(before, edits), after)}
    if None in others:
        return frozenset()
    return frozenset(
        each.token
        for each in run.verifier.guard(before, after)
        if each.guard == existing_tests.GUARD and each.token and each.path in edits.keys() - others
    )


def source_of_test(run: RunContext, tree: TreeId, test: TestRef) -> str:
    """Return the text of one test or, where that cannot be told from its name, of its whole file."""
    source = _source(run, tree, test.file)
    return _text_of(_named_in(test.name, source), source) or run.repo.text(tree, test.file) or ""


def has_test(run: RunContext, tree: TreeId, test: TestRef) -> bool:
    """Whether the tree defines a test of that name in its file."""
    return _named_in(test.name, _source(run, tree, test.file)) is not None


def _with_corrections(
    run: RunContext, change: FileChange, disputed: Iterable[str], before: TreeId, after: TreeId
) -> bytes | None:
    """Return a file as it was, with each disputed test as it is now.

    None if it holds no such test, or gains what could act on its other tests: the whole file would become law.
    """
    original, old, new = (_source(run, tree, change.path) for tree in (run.state.trees.origin, before, after))
    test_files = list(filter(run.config.is_test, run.repo.files(before)))
    names = {_named_in(words, old) for words in disputed if _may_be_in(words, change.path, test_files)}
    content = old.data
    for test in reversed(list(_tests(old.statements))):
        name = unquoted_label(test)
        # The person judged the test as the base has it, so their word does not cover a second rewrite.
        if name in names and _text_of(name, original) == old.text_of(test.span):
            content = content[: test.span.start] + _text_of(name, new).encode() + content[test.span.end :]
    corrected = SourceFile(change.path, content.decode(errors="replace"))
    return content if content != old.data and _only_gains_tests(corrected, new) else None


def _only_gains_tests(before: SourceFile, after: SourceFile) -> bool:
    """Tell whether all that a file gains is imports, tests, and new names that no runner calls by itself."""
    old, new = (list(_members(statements)) for statements in comparable_statements(before, after))
    old_tests = set(map(unquoted_label, old))
    old_words = {word for statement in old for word in statement.words()}

    def stands_apart(statement: SyntaxNode) -> bool:
        if declares_a_test(statement):
            return unquoted_label(statement) not in old_tests
        name = defined_name(statement) or unquoted_label(statement)
        if name is None or name in old_words:
            return False
        return not _CALLED_BY_RUNNER.match(name) and "autouse" not in statement.words()

    return all(each.role is NodeRole.IMPORT or stands_apart(each) for each in surplus(new, old))


def _source(run: RunContext, tree: TreeId, path: str) -> SourceFile:
    content = run.repo.read(tree, path) or b""
    return SourceFile(path, content.decode(errors="replace") if len(content) <= MAX_FILE_BYTES else "")


def _may_be_in(words: str, path: str, test_files: Iterable[str]) -> bool:
    """Tell whether a dispute names this file, or else none."""
    named = [file for file in test_files if file in words]
    return _mentions(words, path) or not named


def _named_in(words: str, source: SourceFile) -> str | None:
    """Find the one test of a file that a dispute names. Of two that it holds the names of, the longer is meant."""
    names = [unquoted_label(test) for test in _tests(source.statements)]
    spell = redacted_like(words)
    mentioned = [name for name in names if name and _mentions(words.replace(source.path, " "), spell(name))]
    longest = max(map(spell, mentioned), key=len, default=None)
    meant = [name for name in mentioned if spell(name) == longest]
    return meant[0] if len(meant) == 1 else None


def _mentions(words: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w/]){re.escape(name)}(?!\w)", words))


def _text_of(name: str | None, source: SourceFile) -> str:
    """Return the text of the test of that name, which is empty if the file has none."""
    return next((source.text_of(test.span) for test in _tests(source.statements) if unquoted_label(test) == name), "")


def _tests(statements: Iterable[SyntaxNode]) -> Iterator[SyntaxNode]:
    """Yield the named definitions of a file, looking inside classes and suites."""
    return (statement for statement in _members(statements) if is_definition(statement) and unquoted_label(statement))


def _members(statements: Iterable[SyntaxNode]) -> Iterator[SyntaxNode]:
    """Yield a file's statements, with those of each class or suite in its place."""
    for statement in statements:
        if keywords(statement) & {"class", "mod"} or is_suite(statement):
            for block in statement.blocks():
                yield from _members(block.children)
        else:
            yield statement
