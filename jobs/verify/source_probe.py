"""Breaks the baseline's source on purpose, to find checks whose tests do not notice.

Such a check is testing some other copy of the project, or nothing.
"""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from jobs.config.patterns import matches
from jobs.config.run_config import Check, RunConfig
from jobs.git.repo import FILE, Repo
from jobs.object_ids import TreeId
from jobs.syntax.languages import language_of
from jobs.verify.checks import is_real, runs_tests, with_needs
from jobs.verify.digest import digest
from jobs.verify.guards.command_graph import CommandGraph
from jobs.verify.narrow_files import narrow_to_files
from jobs.verify.outcome import CheckOutcome, Outcomes
from jobs.verify.result_cache import DAY
from jobs.verify.runner import CheckRunner

_BROKEN_SOURCE = b"\n)( this file is broken on purpose, to see whether the checks notice )(\n"
_REGULAR_FILE = "10"  # how its git mode starts
_FILES_BROKEN_FIRST = 200
_TIMEOUT_SECONDS = 120
_TEST_FILES_READ = 30
_TEST_FILES_SAMPLED = 5
_TEST_FILE = re.compile(r"(?:^|/)test_\w+\.py$|_test\.py$|\.(?:test|spec)\.[cm]?[jt]sx?$")
_PYTHON_IMPORT = re.compile(r"^(?:from|import) (\w+)", re.M)
_LOCAL_IMPORT = re.compile(r"""(?:from |require\()["'](?:\.|[@~]/)""")
_CLEAN_PROBE_SECONDS = 30 * DAY  # how long it is remembered that every check noticed
_NOT_PRODUCT = re.compile(
    r"(?:^|/)(?:setup\.py|noxfile\.py|\w*build\.(?:py|rs)|[^/]*\.config\.\w+|\.[^/]*|[^/]*\.pyi)$"
)


@dataclass(frozen=True)
class BlindCheck:
    """A check that passes with the source broken."""

    name: str
    imported_module: str | None  # a module of that source which its tests import, evidently from somewhere else


class SourceProbe:
    """Runs the test checks on a copy of the baseline whose source files cannot be parsed."""

    def __init__(
        self, repo: Repo, runner: CheckRunner, config: RunConfig, graph: CommandGraph, baseline: TreeId
    ) -> None:
        self._repo = repo
        self._runner = runner
        self._config = config
        self._graph = graph
        self._baseline = baseline
        self._checks = [check for check in config.checks if runs_tests(check) and is_real(check)]

    def run(self, read_by_setup: Collection[str], *, fresh: bool) -> Outcomes:
        """Run the checks with the source broken, unless they were lately seen to notice that.

        To break a file that setup read would cost another install, so those are left whole at first.
        """
        if not self._checks or (not fresh and self._runner.cache.get(self._cache_key)):
            return {}
        first = ([path for path in self._sources if path not in read_by_setup] or self._sources)[:_FILES_BROKEN_FIRST]
        if sampled := self._noticed_by_a_sample(first):
            return sampled
        outcomes = self._run_with_broken(first, self._checks)
        if len(first) < len(self._sources) and any(_passed(check, outcomes) for check in self._checks):
            return self._run_with_broken(self._sources, self._checks)
        return outcomes

    def blind_checks(self, broken: Outcomes, intact: Outcomes) -> list[BlindCheck]:
        """List the checks that passed in the same way with the source broken and intact."""
        passed_both = [check for check in self._checks if _passed(check, broken) and _passed(check, intact)]
        if broken and not passed_both:
            self._runner.cache.put(self._cache_key, b"seen", _CLEAN_PROBE_SECONDS)
        blind = []
        for check in passed_both:
            outcome = intact[check.name]
            same_tests = outcome.result.tests == broken[check.name].result.tests and not outcome.no_tests
            if same_tests and any(_covers(check, path) for path in self._sources):
                blind.append(BlindCheck(check.name, self._imported_module(check, outcome)))
        return blind

    @cached_property
    def _cache_key(self) -> str:
        return digest("probe", self._checks, self._runner.environment(self._baseline))

    @cached_property
    def _sources(self) -> list[str]:
        """The product's source files, shallowest first."""
        # Go and Rust compile the tree that they stand in. Python and Node can import an installed copy instead.
        paths = {
            path
            for path, entry in self._repo.files(self._baseline).items()
            if language_of(path) in ("python", "js")
            and entry.mode.startswith(_REGULAR_FILE)
            and not self._config.is_test(path)
            and not _NOT_PRODUCT.search(path)
        }
        return sorted(paths - self._graph.scripts, key=lambda path: (path.count("/"), path))

    def _noticed_by_a_sample(self, broken: Sequence[str]) -> Outcomes | None:
        """Run only a few test files, and return the outcomes if that was enough for every check to notice."""
        files = self._graph.files
        tests = (path for path in files.paths if self._config.is_test(path) and _TEST_FILE.search(path))
        importing = filter(self._imports_source, islice(tests, _TEST_FILES_READ))
        sample = narrow_to_files(self._config, files, list(islice(importing, _TEST_FILES_SAMPLED))).checks
        if not all(any(check.name == each.name for each in sample) for check in self._checks):
            return None
        outcomes = self._run_with_broken(broken, sample)
        noticed = [outcomes.get(check.name) for check in self._checks]
        return outcomes if all(outcome and not outcome.passed and not outcome.no_tests for outcome in noticed) else None

    def _imports_source(self, test_file: str) -> bool:
        text = self._graph.files.text(test_file)
        if language_of(test_file) == "js":
            return bool(_LOCAL_IMPORT.search(text))
        names = {part.removesuffix(".py") for path in self._sources[:_FILES_BROKEN_FIRST] for part in path.split("/")}
        return not names.isdisjoint(_PYTHON_IMPORT.findall(text))

    def _run_with_broken(self, paths: Sequence[str], wanted: Sequence[Check]) -> Outcomes:
        if not paths:
            return {}
        tree = self._repo.edit(self._baseline, dict.fromkeys(paths, self._repo.store(_BROKEN_SOURCE, FILE)))
        checks = with_needs(wanted, self._config.checks)
        return self._runner.run(tree, [replace(c, flaky=0, timeout=min(c.timeout, _TIMEOUT_SECONDS)) for c in checks])

    def _imported_module(self, check: Check, outcome: CheckOutcome) -> str | None:
        """Find a top-level Python module of the source that the check's tests import."""
        root = rf"(?:{re.escape(posixpath.normpath(check.cwd))}/)?(?:src/|lib/)?"
        top_level = re.compile(rf"{root}(\w+)(?:/__init__)?\.py")
        modules = {found[1] for found in map(top_level.fullmatch, self._sources) if found}
        for path in self._test_files(check, outcome)[:_TEST_FILES_READ]:
            for name in _PYTHON_IMPORT.findall(self._graph.files.text(path)):
                if name in modules:
                    return str(name)
        return None

    def _test_files(self, check: Check, outcome: CheckOutcome) -> list[str]:
        if outcome.cases is None and self._graph.by_check[check.name] & {"pytest", "unittest"}:
            return [path for path in self._graph.files.paths if re.search(r"(?:^|/)test_\w+\.py$", path)]
        return sorted({case.file for case in outcome.cases or () if case.status == "passed" and case.file})


def _passed(check: Check, outcomes: Outcomes) -> bool:
    return check.name in outcomes and outcomes[check.name].passed


def _covers(check: Check, path: str) -> bool:
    inside = check.cwd == "." or path.startswith(f"{posixpath.normpath(check.cwd)}/")
    return inside and (not check.paths or matches(path, check.paths))
