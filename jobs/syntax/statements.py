"""Questions about one statement that have the same answer in every language: what it defines, and whether it exits."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from jobs.syntax import brackets
from jobs.syntax.tree import WORDS, NodeRole, SyntaxNode

_DEFINES = frozenset({"def", "class", "func", "fn", "function", "mod", "struct", "impl", "type", "interface"})
_NAMES = ("def", "class", "function")
# JavaScript's statements in which a function or a class is only a value, whose name is seen nowhere but inside it.
_EXPRESSIONS = frozenset(
    {"function_expression", "generator_function", "class", "call_expression", "unary_expression", "await_expression"}
)
_DECLARES = ("export", "exports", "const")
_DECLARES_A_TEST = frozenset({"test", "it", "describe", "suite", "context"})
_CONTROLS = ("if", "else", "elif", "for", "while", "with", "try", "except")
_LOOPS = ("for", "while", "loop", "do")
_EXITS = frozenset({"return", "continue", "break"})
_HEAD_LENGTH = 200  # leaves; what a statement is shows long before that


def head_words(statement: SyntaxNode) -> list[str]:
    """Return the words of a statement that are in no block or brackets: `def test_a` or `describe each`."""
    return [node.text for node in islice(statement.head(), _HEAD_LENGTH) if node.role in WORDS]


def first_word(statement: SyntaxNode) -> str | None:
    """Return the word that a statement begins with, if it begins with one."""
    first = next(statement.head(), None)
    return first.text if first and first.role in WORDS else None


def keywords(statement: SyntaxNode) -> set[str]:
    """Return the keywords of a statement that are in no block or brackets."""
    return {node.text for node in islice(statement.head(), _HEAD_LENGTH) if node.role is NodeRole.KEYWORD}


def declares_a_test(statement: SyntaxNode) -> bool:
    """Say whether it is a call that declares tests, such as `it(...)`, `describe.each(...)(...)` or `t.Run(...)`."""
    head = list(islice(statement.head(), _HEAD_LENGTH))
    texts = [node.text for node in head]
    is_call = any(node.role is NodeRole.ARGUMENTS for node in head) and "=" not in texts
    return is_call and (texts[0] in _DECLARES_A_TEST or texts[1:3] in ([".", "Run"], [".", "test"]))


def is_definition(statement: SyntaxNode) -> bool:
    """Say whether it is a function, a class or a test: something with a name, that can stand anywhere."""
    return not _DEFINES.isdisjoint(keywords(statement)) or declares_a_test(statement)


def bound_name(statement: SyntaxNode) -> str | None:
    """Return the name that a definition, an import or a plain assignment gives a value to."""
    if statement.role is NodeRole.IMPORT:
        return statement.text if statement.text not in ("", "_") else None
    if statement.kind in _EXPRESSIONS:
        return None
    head = [node for node in islice(statement.head(), _HEAD_LENGTH) if node.role is not NodeRole.HINT]
    for keyword, name in pairwise(head):
        if keyword.role is NodeRole.KEYWORD and keyword.text in _NAMES and name.role is NodeRole.WORD:
            return name.text if name.text != "_" else None
    return assigned_name(statement)


def defined_name(statement: SyntaxNode) -> str | None:
    """Return the bound name, or `f` for JavaScript's `const f = ...`, `export const f = ...` and `exports.f = ...`."""
    name = bound_name(statement)
    if name or first_word(statement) not in _DECLARES:
        return name
    return next((word for word in statement.words() if word not in _DECLARES), None)


def is_suite(statement: SyntaxNode) -> bool:
    """Say whether it is a plain `describe(...)` or `suite(...)`, which only groups tests."""
    return head_words(statement) in (["describe"], ["suite"])


def assigned_name(statement: SyntaxNode) -> str | None:
    """Return `x` for `x = ...`."""
    head = [node for node in islice(statement.head(), 4) if node.role is not NodeRole.HINT]
    marks = [node.text if node.role is NodeRole.MARK else None for node in head[1:3]]
    is_assignment = marks[:1] == ["="] and marks[1:] not in (["="], [">"])  # bare tokens split `==` and `=>`
    return head[0].text if is_assignment and head[0].role is NodeRole.WORD else None


def title(statement: SyntaxNode) -> str | None:
    """Return the string that names a call with a body, as in `it("adds", () => {...})`."""
    if not statement.blocks():
        return None
    for group in islice(statement.head(), _HEAD_LENGTH):
        if group.role is NodeRole.ARGUMENTS and group.children:
            first = next(group.children[0].head(), None)
            if first and first.role is NodeRole.STRING:
                return first.text
    return None


def may_exit(statement: SyntaxNode) -> bool:
    """Say whether it can leave the block that it is in. Its own functions may return, and its own loops may break."""
    pending = [(statement, _EXITS)]
    while pending:
        node, exits = pending.pop()
        if node.role is NodeRole.KEYWORD and node.text in exits:
            return True
        if not node.children or node.role is NodeRole.FUNCTION or node.kind == "method_definition":
            continue
        first = node.children[0].text
        if node.kind == brackets.STATEMENT and first not in (*_CONTROLS, *_EXITS):
            continue  # with no grammar, any other statement may be a function
        inner = exits & {"return"} if first in _LOOPS and not _has_label_or_else(node) else exits
        pending += [(child, inner) for child in node.children]
    return False


def _has_label_or_else(loop: SyntaxNode) -> bool:
    """Say whether a `break` in a loop might be meant for an outer one."""
    has_else = sum(1 for block in loop.blocks() if block.children) > 1
    labelled = ("break_statement", "continue_statement", "break_expression", "continue_expression")
    return has_else or any(node.kind in labelled and len(node.children) > 1 for node in loop.walk())


def reachable(statements: Sequence[SyntaxNode]) -> Iterator[SyntaxNode]:
    """Yield a block's statements, without those that follow a plain `return` and so never run."""
    has_exited = False
    for statement in statements:
        if not has_exited or statement.kind in ("function_declaration", "labeled_statement", brackets.STATEMENT):
            yield statement
        first = next(statement.head(), None)
        if first and first.role is NodeRole.KEYWORD and first.text in _EXITS:
            has_exited = True


def label(statement: SyntaxNode) -> str | None:
    """Return what a person would call a definition: a test's title, or a function's name."""
    if declares_a_test(statement):
        return title(statement)
    for keyword, name in pairwise(node for node in islice(statement.head(), _HEAD_LENGTH) if node.role in WORDS):
        if keyword.text in _DEFINES and name.role is NodeRole.WORD:
            return name.text
    return None


def unquoted_label(statement: SyntaxNode) -> str | None:
    """Return a definition's label as a runner reports it, with no quotes around a title."""
    name = label(statement)
    return name.strip("'\"`") if name else None


def signature(statement: SyntaxNode) -> tuple[str | None, ...]:
    """Return what a statement keeps when only its inside changes: its words up to the first name, and its title."""
    if statement.role is NodeRole.IMPORT:
        return ("import", str(statement.key))
    words = []
    for node in islice(statement.head(), _HEAD_LENGTH):
        if node.role in WORDS:
            words.append(node.text)
        if node.role is NodeRole.WORD and statement.kind != brackets.STATEMENT:
            break
    return (*words, title(statement))
