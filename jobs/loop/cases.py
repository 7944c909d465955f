"""Identifies tests: from one run to the next, and by the name that a model would write for them."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator
from pydantic.json_schema import SkipJsonSchema

from jobs.loop.verdict import Case, Tally
from jobs.record import Record
from jobs.redact import redact_name, redacted_like

_PARAMETERS = re.compile(r"(?<=\w)\[.*\]$| \(line \d+\)(?: - [\w ]+)?$", re.S)
_GO_SUBTEST = re.compile(r"((?:Test|Example|Fuzz|Benchmark)\w*)/")
_LEVELS = re.compile(r"::| > | › |[./\s]+")
_PLACEHOLDER = re.compile(r"%[sdifjop#]|\$\{[^}]*\}|\$[\w.]+")
_MISSING_NAME = re.compile(
    r"""^(?:E\s+|[\w.\[ ]*:\s+\[?)?(?:
        (?:ModuleNotFound|Import|Name|Indentation|Tab|Reference)Error\b
      | SyntaxError\b(?!.*(?:regular\ expression|RegExp|\ JSON|BigInt))  # JavaScript also throws it for bad data
      | AttributeError:\ (?!'NoneType')(?:module|type\ object|partially|<|'(?!(?:int|str|list|dict|tuple|bool)')\w+')
      | TypeError:.*(?:is\ not\ a\ (?:function|constructor)|unexpected\ keyword\ argument|positional\ argument)
      | (?:Error.*)?(?:Cannot\ find\ (?:module|package)|Failed\ to\ (?:resolve\ import|load\ url))
      | (?:failed\ on\ setup\ with.*)?fixture\ '\w+'\ not\ found
    )""",
    re.M | re.X,
)

# Redacted from the start, so that it is the same before and after a ledger has held it.
TestName = Annotated[str, AfterValidator(redact_name)]


class ReportedAs(Record):
    """Where a runner reported one result, and under what name."""

    file: str
    suite: TestName
    name: TestName

    @classmethod
    def of(cls, case: Case) -> "ReportedAs":
        """Record a result's place and name."""
        return cls(file=case.file, suite=case.suite, name=case.name)

    def matches(self, case: Case) -> bool:
        """Whether the result has this very place and name, redacted or not."""
        pairs = ((self.name, case.name), (self.suite, case.suite))
        return case.file == self.file and all(ours in (theirs, redacted_like(ours)(theirs)) for ours, theirs in pairs)


class TestRef(Record):
    """Names a test by its file, and its function or title, with or without its class or describe block."""

    __test__ = False

    file: str
    name: TestName
    # Set if another file loads this one, and is what the runner names. It is observed, never asked of a model.
    reported_as: SkipJsonSchema[tuple[ReportedAs, ...]] = ()

    def __str__(self) -> str:
        return f"{self.file}::{self.name}"

    @property
    def files_to_run(self) -> set[str]:
        """The files that a runner must be given: those that load this test, if they are known, or else its own."""
        return {each.file or self.file for each in self.reported_as} or {self.file}

    def is_named_in(self, words: str) -> bool:
        """Whether the words hold its name, redacted or not."""
        return self.name in redacted_like(self.name)(words) or redacted_like(words)(self.name) in words

    def may_be(self, other: "TestRef") -> bool:
        """Whether the two are the same, or differ only in that one names the class or describe block."""
        shorter, longer = sorted((_levels(self.name), _levels(other.name)), key=len)
        return self.file == other.file and longer[-len(shorter) :] == shorter


def bare_name(case: Case) -> str:
    """Return the name without parameters or line numbers, which stays the same from one tree to the next."""
    subtest = _GO_SUBTEST.match(case.name)
    return subtest[1] if subtest else _PARAMETERS.sub("", case.name)


def label(case: Case) -> str:
    """Name a test for a reader, with its file or else its suite."""
    place = case.file or case.suite
    return f"{place}::{case.name}" if place and place != case.name else case.name


def is_red(case: Case) -> bool:
    """Tell whether the test failed or had an error."""
    return case.status in ("failed", "error")


def identify(case: Case) -> tuple[str, str, str]:
    """Return what a test's results have in common from one run of a check to the next."""
    return case.file, case.suite, case.name


def is_load_failure(case: Case) -> bool:
    """Tell whether this is the failure of a whole file or package, whose tests therefore went unreported."""
    return case.whole_file and is_red(case)


def lacks_a_name(case: Case) -> bool:
    """Tell whether a test failed on an import, a missing name, a syntax error or collection, not on its assertion."""
    return is_red(case) and (case.whole_file or bool(_MISSING_NAME.search(case.message)))


def fails_as_reported(case: Case, goal: str) -> bool:
    """Tell whether each name that a test lacks is the very error that the goal quotes, which no stub should hide."""
    lines = filter(_MISSING_NAME.match, case.message.splitlines())
    errors = [" ".join(line.partition("Error: ")[2].split()) for line in lines]
    report = " ".join(goal.split())
    return bool(errors) and not case.whole_file and all(error and error in report for error in errors)


def may_be_in(case: Case, file: str) -> bool:
    """Tell whether the test could be in that file, going by as much as its runner says of where it is."""
    if case.file:
        return case.file == file
    return not case.folder or case.folder == (posixpath.dirname(file) or ".")


def tally(cases: Iterable[Case]) -> Tally:
    """Count the tests by status. An error counts as a failure."""
    counts = Counter(case.status for case in cases)
    return Tally(passed=counts["passed"], failed=counts["failed"] + counts["error"], skipped=counts["skipped"])


def find(ref: TestRef, cases: Sequence[Case]) -> list[Case]:
    """Find every result of a test, one for each set of parameters. The strictest match that finds any is used."""
    if ref.reported_as:
        return [case for case in cases if any(each.matches(case) for each in ref.reported_as)]
    file = posixpath.normpath(ref.file)
    nearby = [case for case in cases if not case.whole_file and may_be_in(case, file)]
    return _find_as_written_or_called(_own_name(ref), nearby)


def find_anywhere(ref: TestRef, cases: Sequence[Case]) -> list[Case]:
    """Find the results in any file that have a test's name, or have it as their parameter or subtest."""
    name = _own_name(ref)
    tests = [case for case in cases if not case.whole_file]
    rows = [case for case in tests if case.name.endswith((f"[{name}]", f"/{name}"))]
    return [*_find_as_written_or_called(name, tests), *rows]


def _own_name(ref: TestRef) -> str:
    return ref.name.strip().removeprefix(f"{ref.file}::")


def _find_as_written_or_called(name: str, cases: Sequence[Case]) -> list[Case]:
    """A title may end in `()`, and a function may be named as if it were called."""
    return _find_by_name(name, cases) or _find_by_name(name.removesuffix("()"), cases)


def _find_by_name(name: str, nearby: Sequence[Case]) -> list[Case]:
    spell = redacted_like(name)
    spelt = [_respelt(case, spell(case.suite), spell(case.name)) for case in nearby]
    found = set(_with_exact_name(name, spelt) or _with_similar_name(name, spelt) or _subtests_of(name, spelt))
    return [case for case, as_spelt in zip(nearby, spelt, strict=True) if as_spelt in found]


def _respelt(case: Case, suite: str, name: str) -> Case:
    return case if (suite, name) == (case.suite, case.name) else replace(case, suite=suite, name=name)


def _with_exact_name(name: str, cases: Sequence[Case]) -> list[Case]:
    as_go_prints_it = name.replace(" ", "_")
    return [case for case in cases if name in (case.name, bare_name(case)) or case.name == as_go_prints_it]


def _with_similar_name(name: str, cases: Sequence[Case]) -> list[Case]:
    """Match a title that has placeholders, or a name that brings its class or describe block along."""
    wanted = _levels(name)
    literals = _PLACEHOLDER.split(name)
    title = re.compile(".+".join(map(re.escape, literals))) if len(literals) > 1 else None

    def is_similar(case: Case) -> bool:
        if title and title.fullmatch(case.name):
            return True
        return any(_is_qualified_name(wanted, case.suite, spelling) for spelling in {case.name, bare_name(case)})

    return list(filter(is_similar, cases))


def _is_qualified_name(wanted: list[str], suite: str, name: str) -> bool:
    own = _levels(name)
    if not own or len(wanted) < len(own):
        return False  # a title's last words alone name another test
    return (_levels(suite) + own)[-len(wanted) :] == wanted


def _subtests_of(name: str, cases: Sequence[Case]) -> list[Case]:
    """Find a test's subtests, since a runner may report it only through them."""
    return [case for case in cases if name in case.suite.split(" > ")]


def _levels(name: str) -> list[str]:
    return [level for level in _LEVELS.split(name) if level]
