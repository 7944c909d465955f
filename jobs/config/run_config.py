"""RunConfig: the configuration as resolved for one blueprint, which is what a run is held to."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from jobs.config.patterns import is_test
from jobs.config.setup import Setup

CONFIG_PATH = ".github/trueloop.yml"
DEFAULT_STAGE = "implement"
ITEM = "{item}"  # the placeholder in a derived check's template

ReportFormat = Literal["junit", "go-json", "jest-json", "unittest", "cargo", "tap"]
Direction = Literal["lower_is_better", "higher_is_better"]

_FOREIGN_FOLDERS = {"fixtures", "testdata", "node_modules", "vendor"}


def is_allium(path: str) -> bool:
    """Say whether a file is part of the project's own spec."""
    return path.endswith(".allium") and _FOREIGN_FOLDERS.isdisjoint(path.split("/"))


@dataclass(frozen=True)
class ReportFile:
    """Where a check leaves its per-test results."""

    format: ReportFormat
    path: str | None = None  # a glob, relative to the check's folder; None means the command's output


@dataclass(frozen=True)
class Metric:
    """How the number that a check prints is compared with the last accepted one."""

    direction: Direction
    tolerance_pct: float = 0


@dataclass(frozen=True)
class WrittenCommand:
    """A check's command and variables, before options were added to make it report its tests."""

    command: str | tuple[str, ...]
    env: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Check:
    """One command that a change must pass, ready to run. Most fields are the file's keys of the same name."""

    name: str
    command: str | tuple[str, ...]  # a string goes to the shell; a tuple is an argv
    cwd: str = "."
    paths: tuple[str, ...] = ()  # gitignore-style, from the root: it runs only if the change touches one
    needs: tuple[str, ...] = ()
    timeout: float = 600
    flaky: int = 0  # how many more times to run it after a failure
    quarantined: bool = False
    runs_tests: bool = False
    report: ReportFile | None = None
    metric: Metric | None = None
    env: tuple[tuple[str, str], ...] = ()
    stops_early: bool = False  # at its first failure, so that the tests behind a red one do not run
    as_written: WrittenCommand | None = field(default=None, compare=False)  # if options were added


@dataclass(frozen=True)
class Derive:
    """Makes one check of each string that an earlier stage returned."""

    source: str
    template: str

    def checks(self, items: Sequence[str]) -> tuple[Check, ...]:
        """Make one check for each distinct item."""
        return tuple(self._check(item) for item in dict.fromkeys(items))

    def _check(self, item: str) -> Check:
        if not item.strip() or "\0" in item:
            return Check(f"{self.source}: {item!r}", "echo 'A listed item must be text, and not blank.'; exit 1")
        return Check(f"{self.source}: {item}", self.template.replace(ITEM, shlex.quote(item)))


@dataclass(frozen=True)
class StageConfig:
    """One step of a run that has no spec, with what its blueprint says for every stage merged in."""

    name: str
    instructions: str = ""
    verify_only: bool = False
    require_real_checks: bool = False
    derive: Derive | None = None


@dataclass(frozen=True)
class RunConfig:
    """Every setting of one run, under the file's own key names. jobs/config/model.py describes each."""

    blueprint: str = "fix"
    spec: bool = False
    spike: bool = False  # `mode: spike`
    stages: tuple[StageConfig, ...] = (StageConfig(DEFAULT_STAGE),)
    setup: Setup | None = None
    checks: tuple[Check, ...] = ()
    max_repairs: int = 3
    check_output_chars: int = 4096
    protect: tuple[str, ...] = ()
    protect_tests: bool = False
    allow_check_config: bool = False
    tests: tuple[str, ...] = ()
    max_ticks: int = 6
    ratify: bool = False
    auto_merge: bool = False
    budget: float | None = None
    max_turns: int | None = None
    max_minutes: int | None = None
    spec_folder: str = "specs"
    specs_on_ref: bool = False
    base_branch: str | None = None
    detected: tuple[str, ...] = ()  # what detection said, if the file lists no checks
    unenforced: tuple[str, ...] = ()  # the detected linters that the project's CI does not run
    warnings: tuple[str, ...] = ()  # the policy gate's

    @property
    def decisions_path(self) -> str:
        """The path of the file that records people's answers."""
        return posixpath.normpath(f"{self.spec_folder}/decisions.yml")

    @property
    def decisions_folder(self) -> str:
        """The folder that has a file for each decision."""
        return self.decisions_path.removesuffix(".yml")

    def is_decision(self, path: str) -> bool:
        """Whether the path is a decision's file, or the list that earlier releases kept."""
        is_in_folder = posixpath.dirname(path) == self.decisions_folder and path.endswith(".yml")
        return is_in_folder or path == self.decisions_path

    def is_test(self, path: str) -> bool:
        """Say whether a file is a test, or a test's data, helper or snapshot."""
        return is_test(path, self.tests)
