"""The results of verification: test cases, checks, violations and verdicts.

These records go into the ledger, so every one of them is small.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from jobs.object_ids import TreeId
from jobs.record import Record


@dataclass(frozen=True, slots=True, kw_only=True)
class Case:
    """One test's result. A suite can have 100,000, and a Record would take ten times the memory."""

    check: str
    suite: str = ""  # class, module or describe block, as the runner reports it
    name: str  # with its parameters
    file: str = ""  # from the repository's root, where it can be known
    line: int | None = None
    status: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    folder: str = ""  # for a runner that names the package and not the file
    whole_file: bool = False  # the result of a file or package as a whole, as when it could not be loaded


class Annotation(Record):
    """A message about one line of a file."""

    path: str
    line: int
    message: str


class Tally(Record):
    """How many tests passed, failed and were skipped."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0


class CheckResult(Record):
    """How one check came out on one tree."""

    name: str
    tree: TreeId  # the tree that it ran on
    # `unrunnable`: the command or its runner is missing. `skipped`: what it needs failed, or its paths are untouched.
    status: Literal["passed", "failed", "timed_out", "unrunnable", "skipped"]
    command: str = ""
    exit_code: int | None = None
    seconds: float = 0
    output: str = ""  # failing tests' messages, then the end of the output; within `check_output_chars`
    runs_tests: bool = False
    tests: Tally | None = None  # None with only an exit code to go on
    failures: tuple[Case, ...] = ()  # the first few
    annotations: tuple[Annotation, ...] = ()
    tries: int = 1  # more than one if `flaky` ran it again
    quarantined: bool = False
    reused: bool = False  # remembered from the same tree, command and environment
    value: float | None = None  # a metric's measurement
    accepted: float | None = None  # what that was compared with

    @property
    def blocks(self) -> bool:
        """Whether it keeps the tree from passing."""
        return self.status not in ("passed", "skipped") and not self.quarantined

    @property
    def complaints(self) -> Counter[tuple[str, str]]:
        """Its annotations, counted by file and message, since an edit moves the lines."""
        return Counter((annotation.path, annotation.message) for annotation in self.annotations)


class Violation(Record):
    """A guard's objection: a synthetic failed check."""

    guard: str  # such as `protect` or `check-config-integrity`
    name: str  # what a person types after `allow`
    token: str | None = None  # what `allow` stores: it names this very content. None if it cannot be allowed.
    message: str
    path: str | None = None
    line: int | None = None
    title: str = ""  # of the one test that it is about, as its runner reports it
    asks: bool = False  # a person is asked, once the implementer has given a reason or had a turn to undo it
    by_name: bool = False  # consent to everything at once does not cover it
    waived: bool = False  # allowed by a person or the blueprint; still reported

    @property
    def blocks(self) -> bool:
        """Whether it keeps the tree from passing."""
        return not self.waived

    @property
    def concern(self) -> str:
        """The guard and the file, which stay the same however the offending line is reworded."""
        return f"{self.guard}:{self.path or ''}"


class DependencyChange(Record):
    """A package that the work adds, or moves to another version."""

    name: str
    before: str | None = None
    after: str
    path: str  # the manifest or lock file
    only_locked: bool = False  # no changed manifest names it


class Verdict(Record):
    """The judgement of one tree: all of its checks and guards together."""

    tree: TreeId  # the tree that was judged: the candidate's, or that with a formatter's changes kept
    status: Literal["passed", "failed", "inconclusive"]
    reason: str | None = None  # why it is inconclusive, or a proposed configuration unusable, and what to do
    checks: tuple[CheckResult, ...] = ()
    violations: tuple[Violation, ...] = ()
    tests: Tally | None = None  # of the law run
    red_before: tuple[Violation, ...] = ()  # set if all that fails was red on the baseline too: how to excuse each
    only_old_red_tests: bool = False  # all of `red_before` is single tests
    missing: tuple[str, ...] = ()  # required tests that the law run does not have
    notes: tuple[str, ...] = ()  # what this verdict does not prove; standing quarantines and waivers
    turned_green: tuple[str, ...] = ()  # the first few tests and checks that fail without the change, and pass with it
    turned_green_files: tuple[str, ...] = ()  # where those tests are, as far as can be told
    dependencies: tuple[DependencyChange, ...] = ()  # since the base
    setup: tuple[str, ...] = ()  # the commands that ran, if they are what is proposed
    partial: bool = False  # a fail-fast verification stopped at tests that are still red; the rest did not run
    # Set if the checks ran as if a person had allowed the violations that ask: the status that it would then have.
    if_allowed: Literal["passed", "failed", "inconclusive"] | None = None

    @property
    def lacks_only_consent(self) -> bool:
        """Whether nothing fails but edits that a person can accept."""
        return self.if_allowed in ("passed", "inconclusive")


class UnheldPlace(Record):
    """A changed place that none of the run's tests noticed being broken."""

    path: str
    line: int
    breakage: str | None = None  # how it was broken; None if the run has no test that could have noticed


# no_tests: the run has none of its own. cannot_narrow: they run only with the whole suite. time, tries: a cap.
ProbeStop = Literal["no_tests", "cannot_narrow", "time", "tries", "trouble"]


class Probe(Record):
    """What came of breaking a change on purpose. It informs, and never fails a run."""

    unheld: tuple[UnheldPlace, ...] = ()
    tried: int = 0  # breakages
    untried: int = 0
    stopped: ProbeStop | None = None  # why some were not tried
    seconds: float = 0
    cap_seconds: float | None = None  # None if nothing was run


class Preflight(Record):
    """What the checks say of the baseline, before any money is spent."""

    problem: str | None = None  # set if no run can succeed here: the cause and the fix
    unverifiable: str | None = None  # set if the run can go on, but nothing would prove it right
    checks: tuple[CheckResult, ...] = ()
    red: tuple[Violation, ...] = ()  # tests and checks that fail already: how to excuse each
    red_tests: tuple[str, ...] = ()  # the tokens of those for which tests are to blame
    unenforced: tuple[str, ...] = ()  # the tokens of those that are linters which the project's CI does not run
    excused_before: tuple[str, ...] = ()  # the tokens of those that a person excused in an earlier run
    as_written: tuple[str, ...] = ()  # the checks that fail with the options that would make them report
    notes: tuple[str, ...] = ()
