"""Whether a piece of test code still says all that it said. Adding to it is fine; taking away or disarming is not."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from jobs.verify.guards.outline import INDENT, Group, Statement
from jobs.verify.guards.source import Source

_DEFINES = frozenset({"def", "class", "func", "fn", "function", "mod", "struct", "impl", "type", "interface"})
_DECLARES = frozenset({"test", "it", "describe", "suite", "context"})
_DISARMS = re.compile(r"(?i:(?:import.?or|x)?skip(?:if|unless|test|now|f)?)|xfail|todo|_?exit|Exit|__test__|del")
_EXPECTS = re.compile(r"(?:(?:self|t) \. |const |let |var |await )?(?i:assert|expect|want|golden)")
_CANDIDATES = 50


def is_definition(statement: Statement) -> bool:
    """A function, a class or a test: something with a name that can stand anywhere."""
    words = statement.words
    return not _DEFINES.isdisjoint(words) or words[0] in _DECLARES or words[1:3] in ([".", "Run"], [".", "test"])


@dataclass
class Comparison:
    before: Source
    after: Source
    moved: Collection[str]  # the keys of statements that are new in some test file

    def faults(self, old: list[Statement], new: list[Statement], depth: int = 0) -> Iterator[tuple[int, str]]:
        """Each loss, with a line of the file as it now is."""
        spare = Counter(statement.key for statement in new)
        spare.subtract(statement.key for statement in old)
        gone, added = _surplus(old, -spare), _surplus(new, +spare)
        alike = defaultdict(list)
        for statement in added:
            alike[_shape(statement)].append(statement)
        heirs: set[int] = set()
        for statement in gone:
            if _is_import(statement) and self._import_holds(statement, new):
                continue
            if statement.key in self.moved and (not depth or is_definition(statement)):
                continue
            candidates = alike[_shape(statement)][:_CANDIDATES]
            tried = [(list(islice(self._inner_faults(statement, heir, depth), 5)), heir) for heir in candidates]
            if tried:
                faults, heir = min(tried, key=lambda attempt: len(attempt[0]))
                alike[_shape(statement)].remove(heir)
                heirs.add(id(heir))
                yield from faults
            else:
                near = next((other for other in added if other.words[0] == statement.words[0]), None)
                yield self._lost(statement, near or next(iter(added or new), None))
        fresh = [statement for statement in added if id(statement) not in heirs]
        fresh_ids = set(map(id, fresh))
        end = max((statement.start for statement in new if id(statement) not in fresh_ids), default=-1)
        names = {_name(statement) for statement in new if id(statement) not in fresh_ids} - {""}
        for statement in fresh if old else ():
            at_the_end = depth > 0 and statement.start > end and not is_definition(statement)
            if not at_the_end and _name(statement) in names and self.after.language not in ("go", "rust"):
                yield self._added(statement, f"replaces `{_name(statement)}`")
            elif _disarms(statement, early=depth > 0 and not at_the_end):
                yield self._added(statement, "can keep existing tests from running")

    def _inner_faults(self, old: Statement, new: Statement, depth: int) -> Iterator[tuple[int, str]]:
        # What a test expects may not even grow, and nor may one row of its table.
        exact = bool(_EXPECTS.match(old.key)) or old.words == ["{"]
        previous: str | Group = ""
        for was, now in zip(old.items, new.items, strict=True):
            if isinstance(was, Group) and isinstance(now, Group) and _keys(was) != _keys(now):
                is_call = was.opener == "(" and previous not in ("", "=", "in", "var", "const")
                if was.opener == INDENT or (was.opener == "{" and self.after.language != "python" and not exact):
                    yield from self.faults(was.statements, now.statements, depth + 1)
                elif previous == "raises" and _keys(was) == [k for k in _keys(now) if not k.startswith("match =")]:
                    pass  # it now asks for a message too
                elif exact or (is_call and len(was.statements) != len(now.statements)):
                    yield self._lost(old, new)
                elif is_call:
                    for a, b in zip(was.statements, now.statements, strict=True):
                        yield from self._inner_faults(a, b, depth) if a.words == b.words else [self._lost(old, new)]
                else:
                    rows = iter(_keys(now))
                    yield from islice((self._lost(row, new) for row in was.statements if row.key not in rows), 1)
            previous = was

    def _import_holds(self, statement: Statement, new: list[Statement]) -> bool:
        """Whether it only gained or lost names, or what it brought in is no longer used."""
        tokens = _tokens(statement)
        for other in map(_tokens, filter(_is_import, new)):
            if tokens <= other or (other <= tokens and self._uses.isdisjoint(tokens - other)):
                return True
        return self._uses.isdisjoint(tokens - {"const", "let", "var", "as", "require", "from", "import", "use"})

    @cached_property
    def _uses(self) -> set[str]:
        lines = (line for line in self.after.code.split("\n") if not re.search(r"\b(?:import|require|use)\b", line))
        return {word for line in lines if not re.fullmatch(r"\s*\w+,", line) for word in re.findall(r"[\w$]+", line)}

    def _lost(self, statement: Statement, near: Statement | None) -> tuple[int, str]:
        was = self.before.lines[self.before.line_of(statement.start) - 1].strip()[:160]
        return self.after.line_of(near.start) if near else 1, f"changed or removed: {was}"

    def _added(self, statement: Statement, effect: str) -> tuple[int, str]:
        line = self.after.line_of(statement.start)
        return line, f"{effect}: {self.after.lines[line - 1].strip()[:160]}"


def _keys(group: Group) -> list[str]:
    return [statement.key for statement in group.statements]


def _surplus(statements: list[Statement], counts: Counter[str]) -> list[Statement]:
    """The last so many of each key, in order."""
    found = []
    for statement in reversed(statements):
        if counts[statement.key] > 0:
            counts[statement.key] -= 1
            found.append(statement)
    return found[::-1]


def _shape(statement: Statement) -> tuple[str, ...]:
    """What a statement keeps when only the inside of its brackets changes; for a test, its title too."""
    titles = (group.statements[0].key for group in statement.groups if group.opener == "(" and group.statements)
    return *statement.words, *(title for title in titles if title.startswith('"'))


def _is_import(statement: Statement) -> bool:
    words = statement.words
    return words[0] in ("import", "from", "use") or ("require" in words and words[0] in ("const", "let", "var"))


def _tokens(statement: Statement) -> set[str]:
    return {word for inner in statement.walk() for word in inner.words if word[0] == '"' or word.isidentifier()}


def _name(statement: Statement) -> str:
    words = statement.words
    for keyword in ("def", "class", "function"):
        if keyword in words[:-1] and words[words.index(keyword) + 1] not in ("(", "_"):
            return words[words.index(keyword) + 1]
    return words[0] if words[1:2] == ["="] and words[2:3] not in (["="], [">"]) else ""


def _disarms(statement: Statement, *, early: bool) -> bool:
    words = statement.words
    if words[0] in _DECLARES and "only" in words:
        return True
    if is_definition(statement) or _is_import(statement):
        return False
    if words[1:2] == ["="] and words[0] not in ("pytestmark", "__test__") and "importorskip" not in words:
        return False  # a marker or a helper, until something uses it
    if words[:3] == ["pytest", ".", "param"] or statement.key.startswith(("if __name__", "if '__main__'")):
        return False
    inner = [word for part in statement.walk() for word in part.words]
    leaves = early and not {"return", "continue", "break"}.isdisjoint(_own_words(statement))
    return leaves or any(map(_DISARMS.fullmatch, inner))


def _own_words(statement: Statement) -> Iterator[str]:
    """Its words and those of its branches, but not of the functions that it makes."""
    yield statement.words[0]
    if statement.words[0] in ("if", "else", "elif", "for", "while", "with", "try", "except"):
        yield from statement.words
        for group in statement.groups:
            for inner in group.statements:
                yield from _own_words(inner)
