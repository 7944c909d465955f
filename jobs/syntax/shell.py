"""Read shell commands with tree-sitter-bash, to see which programs they run. Nothing is run or expanded.

The parser finds all that nests or hides: quotes, expansions, substitutions, comments and here-documents. What lies
between them is bare words and operators, and commands are cut from that, not taken from the tree's branches. Much of
what is read is only nearly shell (a line of tox or of a workflow, with its placeholders), the grammar fails on some
valid scripts too, and a command in a branch that failed to parse must still be seen.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby, pairwise
from posixpath import basename

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

Command = str | tuple[str, ...]  # a string goes to the shell; a tuple is an argv

# Words that mean something to a shell, and nothing in an argv.
OPERATORS = frozenset({"&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"})

_BASH = Language(tree_sitter_bash.language())

# Words that stand before a command and leave it as it is.
_PREFIXES = frozenset(
    {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "time", "nice", "xargs", "bundle"}
)
_ALWAYS_PASS = frozenset({"true", ":", "echo", "printf"})
_ASSIGNMENT = re.compile(r"\w+=")
# A program that only starts another one, with its own options.
_LAUNCHER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch) run|npx|bunx|bun x|(?:npm|pnpm|yarn) exec|exec|cross-env|c8|nyc|xvfb-run"
    r"|env(?: (?:-u|--unset) \S+)*"
    r"|coverage run(?: -\S+)*? -m|(?:python[\d.]*|py|\{env_?python\})(?: -[WX] \S+| -\S+)*? -[A-Za-z]*m)"
    r"(?: --(?:with|extra|group|python|reporter) \S+| -\S+)* "
)
_MAX_LAUNCHER_WORDS = 40
_MAX_NESTING = 8  # of substitutions and here-documents


def steps(command: Command) -> list[str]:
    """Split a command at each `&&`, `;` and line end, and return the text of each part, without comments."""
    if isinstance(command, tuple):
        return [shlex.join(command)]
    parts = _split(_tokenize(command), at={_Kind.SEQUENCE, _Kind.COMMENT})
    return ["".join(token.text for token in part).strip() for part in parts]


def simple_commands(script: str, nesting: int = 0) -> list[list[str]]:
    """List the words of every command in a script: those in pipes, conditions, loops and substitutions too."""
    found = []
    for part in _split(_tokenize(script), at={_Kind.SEQUENCE, _Kind.COMMENT, _Kind.CONTROL}):
        command = _words(part)
        while command and command[0] in _PREFIXES:
            del command[0]
        if command:
            found.append(command)
        if nesting < _MAX_NESTING:
            for inner in (inner for token in part for inner in token.substitutions):
                found += simple_commands(inner, nesting + 1)
    return found


def words(step: str) -> list[str]:
    """Split one step into its words, without their quotes."""
    return _words(_tokenize(step))


def is_plain(step: str) -> bool:
    """Say whether a step is one program with its arguments, so that more can be put at its end."""
    return all(token.kind in (_Kind.TEXT, _Kind.BLANK) for token in _tokenize(step.strip()))


def ends_with_a_step(command: str) -> bool:
    """Say whether a word added to a command would join its last step. After a comment or a `;` it would not."""
    tokens = [token for token in _tokenize(command) if token.kind is not _Kind.BLANK]
    return bool(tokens) and tokens[-1].kind not in (_Kind.SEQUENCE, _Kind.COMMENT)


def program(step: str) -> list[str]:
    """Return the program that does a step's work, with its arguments.

    `CI=1 uv run python -m pytest -q` gives `["pytest", "-q"]`.
    """
    return strip_launchers(words(step))


def strip_launchers(command: Sequence[str]) -> list[str]:
    """Drop the assignments and launchers from the start of a command's words, and the folder from its program."""
    rest = list(command)
    while rest:
        if _ASSIGNMENT.match(rest[0]):
            del rest[0]
            continue
        rest[0] = basename(rest[0])
        launcher = _LAUNCHER.match(" ".join(word.replace(" ", "_") for word in rest[:_MAX_LAUNCHER_WORDS]))
        if not launcher:
            break
        del rest[: launcher[0].count(" ")]
    return rest


def option(arguments: Sequence[str], *names: str) -> str | None:
    """Return the value of the last `--name=value` or `--name value`. A flag at the very end has an empty value."""
    value = None
    for argument, following in pairwise([*arguments, ""]):
        name, equals, given = argument.partition("=")
        if name in names:
            value = given if equals else following
    return value


def is_placeholder(command: Command) -> bool:
    """Say whether a command passes whatever the code does, as `true` and `echo todo` do."""
    return all(_always_passes(step) for step in steps(command))


def _always_passes(step: str) -> bool:
    if not is_plain(step):
        return False
    return words(step) == ["exit", "0"] or not _ALWAYS_PASS.isdisjoint(program(step)[:1])


class _Kind(Enum):
    TEXT = auto()  # a word, or a piece of one
    BLANK = auto()
    SUBSTITUTION = auto()  # outside quotes
    REDIRECTION = auto()
    CONTROL = auto()  # a pipe, `||`, `&` or a parenthesis
    SEQUENCE = auto()  # `&&`, `;` or a line end
    COMMENT = auto()


@dataclass(frozen=True)
class _Token:
    kind: _Kind
    text: str  # as written
    value: str  # without quotes and escapes
    substitutions: tuple[str, ...] = ()  # the scripts that run inside it


_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_KIND_OF_NODE = {
    "comment": _Kind.COMMENT,
    "arithmetic_expansion": _Kind.SUBSTITUTION,
    **dict.fromkeys(("string", "raw_string", "ansi_c_string", "expansion"), _Kind.TEXT),
    **dict.fromkeys(_SUBSTITUTIONS, _Kind.SUBSTITUTION),
}
# Each group is named after its kind of token.
_BARE_TOKEN = re.compile(
    r"""
      (?P<BLANK> [ \t\r]+ )
    | (?P<SEQUENCE> && | ; | \n )
    | (?P<REDIRECTION> &> | >\| | [<>]&? )
    | (?P<CONTROL> [|&()`] )
    | (?P<TEXT> (?: \\. | [^ \t\r\n;|&()`<>] )+ )
    """,
    re.VERBOSE,
)


def _split(tokens: Iterable[_Token], at: set[_Kind]) -> list[list[_Token]]:
    parts = (list(part) for is_cut, part in groupby(tokens, lambda token: token.kind in at) if not is_cut)
    return [part for part in parts if any(token.text.strip() for token in part)]


def _words(tokens: Iterable[_Token]) -> list[str]:
    runs = groupby(tokens, lambda token: token.kind is _Kind.BLANK or token.text == "\n")
    return ["".join(token.value for token in run) for is_blank, run in runs if not is_blank]


def _tokenize(script: str, nesting: int = 0) -> Iterator[_Token]:
    """Cut a script into tokens that together are its whole text, with continued lines joined."""
    source = script.replace("\\\n", " ").encode(errors="replace")
    position = 0
    for node in _enclosures(Parser(_BASH).parse(source).root_node):
        yield from _bare_tokens(source[position : node.start_byte])
        position = node.end_byte
        if node.type != "heredoc_body":
            yield _token(node)
        elif nesting < _MAX_NESTING:
            yield from _tokenize(_text(node), nesting + 1)  # it may well be fed to a shell
    yield from _bare_tokens(source[position:])


def _enclosures(root: Node) -> Iterator[Node]:
    """Find the outermost quotes, expansions, substitutions, comments and here-documents, in order."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        # After an error the parser may pair the wrong quotes, and take whole commands for one string.
        is_doubtful = node.has_error or (root.has_error and node.start_point.row != node.end_point.row)
        if node.type == "heredoc_body" or (node.type in _KIND_OF_NODE and not is_doubtful):
            yield node
        else:
            waiting += reversed(node.children)


def _bare_tokens(source: bytes) -> Iterator[_Token]:
    """Cut the text between two enclosures. A quote in it is one that failed to parse, and is dropped."""
    for match in _BARE_TOKEN.finditer(source.decode(errors="replace")):
        value = re.sub(r"""\\(.)|["']""", r"\1", match[0])
        yield _Token(_Kind[str(match.lastgroup)], match[0], value)


def _token(node: Node) -> _Token:
    text = _text(node)
    match node.type:
        case "raw_string":
            value = text[1:-1]
        case "ansi_c_string":
            value = text[2:-1]
        case "string":
            value = re.sub(r'\\(["\\])', r"\1", text[1:-1])
        case _:
            value = text
    return _Token(_KIND_OF_NODE[node.type], text, value, tuple(_substitutions(node)))


def _substitutions(root: Node) -> Iterator[str]:
    """Find the scripts of the outermost substitutions in a node."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type not in _SUBSTITUTIONS:
            waiting += reversed(node.children)
        elif _text(node).endswith("`"):  # the grammar takes neighbouring pairs of backticks for one
            yield from re.split(r"(?<!\\)`", _text(node))[1::2]
        else:
            yield _text(node).partition("(")[2].removesuffix(")")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
