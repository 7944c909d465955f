"""Ties a test to the file that holds it, where the runner reports it under a file that loads that one.

A name is no proof of where a test comes from, so the file is taken away to see whether the result goes with it.
"""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from jobs.git.repo import Repo, TreeEntry
from jobs.loop.cases import ReportedAs, TestRef, find, find_anywhere, is_red
from jobs.loop.verdict import Case, Violation
from jobs.object_ids import TreeId
from jobs.syntax.languages import language_of
from jobs.verify.inventory import GUARD

_TESTS_SHOWN = 20

Results = Mapping[TestRef, Sequence[Case]]


@dataclass(frozen=True)
class LoadedTests:
    """Traces the results that one tree gave."""

    repo: Repo
    tree: TreeId
    cases: Sequence[Case]
    run: Callable[[TreeId], Sequence[Case]]

    def locate(self, tests: Iterable[TestRef], is_test: Callable[[str], bool]) -> dict[TestRef, TestRef]:
        """Map each test to itself as it was reported. A loader must be a test file, or it could be rewritten."""
        plain = {test: TestRef(file=test.file, name=test.name) for test in tests}  # a model has no say in the rest
        files = self.repo.files(self.tree)
        protected = [case for case in self.cases if not case.file or is_test(case.file)]
        lost = [test for test in plain.values() if test.file in files and not find(test, self.cases)]
        namesakes = {test: found for test in lost if (found := find_anywhere(test, protected))}
        located = {}
        for test, without in self._without_their_files(namesakes).items():
            unchanged = set(map(_outcome, without))
            own = (case for case in namesakes[test] if _outcome(case) not in unchanged)
            located[test] = test.model_copy(update={"reported_as": tuple(dict.fromkeys(map(ReportedAs.of, own)))})
        return {given: located.get(test, test) for given, test in plain.items()}

    def impostors(self, tests: Iterable[TestRef]) -> Violation | None:
        """Object to the located tests that pass without their files: something else answers to their names.

        Passes are counted, since two files may each hold a test of one name.
        """
        results = {test: find(test, self.cases) for test in tests if test.reported_as}
        false = [
            test
            for test, without in self._without_their_files(results).items()
            if not _loses_a_pass_of_each(results[test], find(test, without))
        ]
        if not false:
            return None
        listed = "".join(f"\n    {test}" for test in false[:_TESTS_SHOWN])
        message = f"These tests of the spec pass even without their files, so others have taken their names:{listed}"
        return Violation(guard=GUARD, name="required-tests", message=message)

    def _without_their_files(self, results: Results) -> Results:
        """Give each test the cases of a run that lacks its file. One run serves all, unless that leaves a doubt."""
        edits = {file: self._taken_away(file, results) for file in {test.file for test in results}}
        claims = Counter(case for _, case in {(test.file, case) for test in results for case in results[test]})
        if len(edits) > 1 and all(count == 1 for count in claims.values()):
            without = self.run(self.repo.edit(self.tree, edits))
            if self._still_loads(without, claims):
                return dict.fromkeys(results, without)
        runs = {file: self.run(self.repo.edit(self.tree, {file: edit})) for file, edit in edits.items()}
        return {test: runs[test.file] for test in results}

    def _taken_away(self, file: str, tests: Iterable[TestRef]) -> TreeEntry | None:
        """Empty a file that declares its tests, since it may be imported by name. Remove a fixture."""
        names = {test.name for test in tests if test.file == file}
        text = (self.repo.text(self.tree, file) or "") if language_of(file) else ""
        is_fixture = posixpath.basename(file).partition(".")[0] in names or not all(name in text for name in names)
        return None if is_fixture else self.repo.store(b"")

    def _still_loads(self, without: Sequence[Case], expected: Iterable[Case]) -> bool:
        """Tell whether each loader still gave tests, and nothing broke that could have hidden some."""
        was_red = {ReportedAs.of(case) for case in self.cases if is_red(case)}
        if any(is_red(case) and ReportedAs.of(case) not in was_red for case in without):
            return False
        return set(map(_loader, expected)) <= {_loader(case) for case in without if not case.whole_file}


def _loses_a_pass_of_each(results: Iterable[Case], without: Iterable[Case]) -> bool:
    before, after = (
        Counter(ReportedAs.of(case) for case in cases if case.status == "passed") for cases in (results, without)
    )
    return all(count < before[name] for name, count in after.items())


def _loader(case: Case) -> tuple[str, str, str]:
    return case.check, case.file, case.folder


def _outcome(case: Case) -> tuple[str, ...]:
    """Identify a result. A test that is listed elsewhere outlives its fixture, but fails in another way."""
    return case.file, case.suite, case.name, case.status, case.message.partition("\n")[0]
