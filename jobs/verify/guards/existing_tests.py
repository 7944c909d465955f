"""The `test-edit` guard: an existing test may gain, but what it loses needs a person's consent."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from jobs.git.attributes import ATTRIBUTES_FILE
from jobs.loop.verdict import Violation
from jobs.syntax.inline_tests import doc_examples, inline_test_spellings, may_have_inline_tests, select_inline_tests
from jobs.syntax.source import SourceFile, comparable_statements
from jobs.syntax.statements import defined_name, is_suite, keywords
from jobs.syntax.tree import SyntaxNode
from jobs.verify.digest import digest
from jobs.verify.guards.checked_out_tests import rewritten_by_attributes
from jobs.verify.guards.code_comparison import CodeComparison
from jobs.verify.guards.command_graph import CommandGraph
from jobs.verify.guards.context import GuardContext
from jobs.verify.guards.data_comparison import data_losses
from jobs.verify.guards.diff import ChangedFile, Diff
from jobs.verify.guards.losses import MAX_LOSSES, Loss, became, listed, quote

GUARD = "test-edit"


def find_test_edits(context: GuardContext) -> Iterator[Violation]:
    """Object to each file in which a test, a test's data or a runnable example lost something."""
    diff = context.diff
    still_standing = _still_standing(diff)
    lost_examples = _lost_examples([file for file in diff.files if _examples_run(file, context.graph)])
    renamed = None if context.config.spec else context.renamed_tests  # a spec's obligations hold their tests by name
    for file in diff.files:
        if not file.old or (file.is_test and file.name.startswith("README")):
            continue
        found = chain(
            _losses(file, _successor(file, diff), still_standing, renamed),
            lost_examples.get(file.path, []),
            _helper_losses(file),
        )
        if losses := list(islice(found, MAX_LOSSES + 1)):
            message = f"existing tests were changed.{listed([loss.description for loss in losses])}"
            yield edit_violation(file, diff, message, losses[0].line if file.new else None)
    if rewritten := ", ".join(rewritten_by_attributes(context)[:MAX_LOSSES]):
        for file in diff.files:
            if file.name == ATTRIBUTES_FILE:
                yield file.violation(GUARD, f"{file.path} changes the bytes that tests see in {rewritten}.", asks=True)


def edit_violation(file: ChangedFile, diff: Diff, message: str, line: int | None = None) -> Violation:
    """Make an objection to the tests in a file, which a person can accept."""
    violation = file.violation(GUARD, f"{file.path}: {message}", line=line, asks=True)
    return violation.model_copy(update={"token": edit_token(file, diff)})


def edit_token(file: ChangedFile, diff: Diff) -> str:
    """Return what `allow` stores for the tests in a file, which are in another if it was renamed.

    The code around inline tests may go on changing.
    """
    now = diff.renames.get(file.path, file)
    content = (inline_test_spellings(now.after), doc_examples(now.after))
    return f"{GUARD}:{digest(file.path, now.new if file.is_test or file.changed_helpers else content)}"


def _helper_losses(file: ChangedFile) -> Iterator[Loss]:
    """Yield each change to a function that asserts for the tests. The law run cannot put one back, so none passes."""
    for name, old in file.changed_helpers.items():
        new = next((each for each in reversed(file.after.statements) if defined_name(each) == name), None)
        if new and new.key == old.key:
            yield Loss(1, f"only tests use `{name}`, and other code in its file now names it")
        elif new:
            change = became(file.before.text_of(old.span), file.after.text_of(new.span))
            yield Loss(file.after.line_of(new.span.start), f"only tests use `{name}`, and {change}")
        else:
            yield Loss(1, f"only tests use `{name}`, and it was removed or renamed")


def _successor(file: ChangedFile, diff: Diff) -> ChangedFile:
    """Return the file that now holds this one's tests: itself, unless it was renamed and is still what it was."""
    renamed = None if file.new else diff.renames.get(file.path)
    return renamed if renamed and renamed.is_test == file.is_test else file


def _losses(
    file: ChangedFile, successor: ChangedFile, still_standing: Collection[int], renamed: dict[str, str] | None
) -> Iterable[Loss]:
    if file.is_test and successor.new == file.old:
        return ()
    if file.is_test and (file.too_large or not file.language or _changes_type(file)):
        return _data_losses(file, successor)
    old, new = _comparable_tests(file.before, successor.after, is_test=file.is_test)
    return CodeComparison(file.before, successor.after, still_standing, renamed).losses(old, new) if old else ()


def _data_losses(file: ChangedFile, successor: ChangedFile) -> Iterable[Loss]:
    if not successor.new:
        return [Loss(1, "the file was removed")]
    if _changes_type(file):
        return [Loss(1, "a file was replaced by a link or a submodule, or the reverse")]
    is_regular = file.old is not None and file.old.mode.startswith("10")
    if file.too_large or successor.too_large or not is_regular or "\0" in file.before.text:
        return [Loss(1, "its content changed, and is not text that can be compared")]
    return data_losses(file.before, successor.after)


def _changes_type(file: ChangedFile) -> bool:
    return bool(file.old and file.new and file.old.mode[:2] != file.new.mode[:2])


def _comparable_tests(
    before: SourceFile, after: SourceFile, *, is_test: bool
) -> tuple[Sequence[SyntaxNode], Sequence[SyntaxNode]]:
    """Return the tests in two versions of a file. Of a source file, these are its inline tests."""
    if not is_test and not may_have_inline_tests(before) and not may_have_inline_tests(after):
        return (), ()
    old, new = comparable_statements(before, after)
    return (old, new) if is_test else (select_inline_tests(old), select_inline_tests(new))


def _still_standing(diff: Diff) -> set[int]:
    """Return the keys of the tests that are in the changed files as often as they were, though perhaps elsewhere."""
    balance: Counter[int] = Counter()
    for file in diff.files:
        old, new = _comparable_tests(file.before, file.after, is_test=file.is_test)
        balance.update(_standing(new))
        balance.subtract(_standing(old))
    return {key for key, count in balance.items() if count >= 0}


def _standing(statements: Iterable[SyntaxNode]) -> Iterator[int]:
    """Yield the keys of what stands where a runner looks: not inside a function, a condition or a handler."""
    for statement in statements:
        yield statement.key
        if keywords(statement) & {"class", "mod"} or is_suite(statement):
            for block in statement.blocks():
                yield from _standing(block.children)


def _examples_run(file: ChangedFile, graph: CommandGraph) -> bool:
    """Say whether a check runs the examples in a file's documentation."""
    if file.language == "rust":
        return graph.uses("cargo", file.path)
    return (">>>" in file.before.text or ">>>" in file.after.text) and graph.doctests.run_in(file.path)


def _lost_examples(files: Sequence[ChangedFile]) -> dict[str, list[Loss]]:
    """Return, by path, the examples that left a file and did not arrive in another."""
    missing = Counter(example for file in files for example in doc_examples(file.before))
    missing.subtract(example for file in files for example in doc_examples(file.after))
    losses = {}
    for file in files:
        kept = set(doc_examples(file.after))
        lost = [example for example in doc_examples(file.before) if missing[example] > 0 and example not in kept]
        losses[file.path] = [Loss(1, f"the example {quote(text)} was changed or removed") for text in lost]
    return losses
