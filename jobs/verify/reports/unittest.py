"""Parses what `python -m unittest -v` prints."""

import re
from collections.abc import Iterable

from jobs.verify.reports.result import ENDED_EARLY, ReportedTest

_NAME = r"([\w.]+) \(([\w.<>]*)\)"
_STARTED = re.compile(rf"(?:^| \.\.\. ){_NAME}(?=$| \.\.\. )")
_OUTCOME = re.compile(r"(?:^| \.\.\. )(ok$|skipped ['\"].*|expected failure$|unexpected success$)")
_REPORTED = re.compile(rf"(FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}")
_SUBTEST = re.compile(r" [(\[]")
_SUBTEST_NAME = re.compile(rf"  {_NAME} [(\[]")
_RAN = re.compile(r"Ran \d+ tests? in ")
_LOADER = "unittest.loader."


def parse(lines: Iterable[str]) -> list[ReportedTest]:
    """List the tests of every run in the output."""
    parser = _UnittestParser()
    for line in lines:
        parser.read(line)
    return parser.finish()


class _UnittestParser:
    """Takes each test that starts as passed, until the failures that are listed at the end of its run."""

    def __init__(self) -> None:
        self._finished: list[ReportedTest] = []
        self._this_run: dict[tuple[str, str], ReportedTest] = {}
        self._further_subtests: list[ReportedTest] = []
        self._current: ReportedTest | None = None
        self._being_explained: ReportedTest | None = None
        self._previous_line = ""  # may hold a test's name alone, when its docstring follows

    def read(self, line: str) -> None:
        if _RAN.match(line):
            self._finished += self._this_run.values()
            self._this_run = {}
            self._current = self._being_explained = None
        elif failure := _REPORTED.match(line):
            kind, name, owner = failure.groups()
            self._being_explained = self._test(name, owner)
            if self._being_explained.status in ("failed", "error") and _SUBTEST.match(line, failure.end()):
                self._being_explained = _new_test(name, owner)  # each counts, so that one more is a new failure
                self._further_subtests.append(self._being_explained)
            self._being_explained.status = "error" if kind == "ERROR" else "failed"
        elif not self._being_explained:
            self._read_progress(line)
        elif not line.startswith(("-----", "=====")):
            self._being_explained.add_message(f"{line}\n")

    def finish(self) -> list[ReportedTest]:
        # Failures are listed at the end, so a run with no end has passed nothing.
        for test in self._this_run.values():
            test.status = "error"
            test.message = test.message or ENDED_EARLY
        return [*self._finished, *self._this_run.values(), *self._further_subtests]

    def _read_progress(self, line: str) -> None:
        if " ... " in line:
            for name, owner in _STARTED.findall(self._previous_line) + _STARTED.findall(line):
                self._current = self._test(name, owner)
        # A subtest's name is indented. Its docstring, which then holds the outcome, is not.
        is_subtest = line.startswith(" ") or (
            bool(_SUBTEST_NAME.match(self._previous_line)) and " ... " not in self._previous_line
        )
        self._previous_line = "" if line.endswith(" ... ") else line
        outcome = _OUTCOME.search(line)
        if self._current and outcome:
            if outcome[1].startswith(("skipped", "expected")) and not is_subtest:
                self._current.status = "skipped"
                self._current.message = outcome[1]
            self._current = None

    def _test(self, name: str, owner: str) -> ReportedTest:
        return self._this_run.setdefault((name, owner), _new_test(name, owner))


def _new_test(name: str, owner: str) -> ReportedTest:
    if owner.startswith(_LOADER):
        return ReportedTest(name, location=name, whole_file=True)
    suite = owner.removesuffix(f".{name}")
    return ReportedTest(name, suite=suite, location=suite, whole_file=name in ("setUpClass", "setUpModule"))
