"""Chooses the checks for a run that needs only a few tests, and tells afterwards whether those tests all ran."""

from collections.abc import Collection, Sequence
from functools import cached_property

from jobs.config.files import Files
from jobs.config.run_config import Check, RunConfig
from jobs.loop.cases import TestRef, find, is_load_failure, may_be_in
from jobs.loop.verdict import Case
from jobs.syntax.languages import language_of
from jobs.verify.checks import runs_tests, with_needs
from jobs.verify.narrow_files import narrow_to_files


class OwnTests:
    """Some named tests, and some more test files, in one tree."""

    def __init__(self, config: RunConfig, files: Files, tests: Sequence[TestRef], paths: Collection[str] = ()) -> None:
        self._config = config
        self._files = files
        self._tests = tests
        self._paths = {*paths, *(file for test in tests for file in test.files_to_run)}

    @cached_property
    def checks(self) -> list[Check]:
        """The narrowed test checks, after what they need. Empty if only the whole suite will do."""
        if not self._paths or not all(language_of(path) and path in self._files for path in self._paths):
            return []  # any test may read a data file, or have used one that is gone
        narrowed = narrow_to_files(self._config, self._files, self._paths)
        if not narrowed.checks:
            return []
        # A check that cannot be narrowed is left out too. If it is the one that runs a test, `all_ran` says so.
        by_name = {check.name: check for check in (*self._config.checks, *narrowed.checks)}
        return with_needs(narrowed.checks, list(by_name.values()))

    @property
    def linters(self) -> list[Check]:
        """The checks that neither run tests, nor measure, nor need a check that does."""
        checks = self._config.checks
        return [
            check
            for check in checks
            if not any(runs_tests(each) or each.metric for each in with_needs([check], checks))
            and check not in self.checks
        ]

    def all_ran(self, cases: Sequence[Case]) -> bool:
        """Tell whether every test and file has a result. A helper has none, and other tests may use it."""
        unloaded = {path for path in self._paths for case in filter(is_load_failure, cases) if may_be_in(case, path)}
        if not all(any(may_be_in(case, path) for case in cases) for path in self._paths):
            return False
        return all(test.files_to_run <= unloaded or find(test, cases) for test in self._tests)
