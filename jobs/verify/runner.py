"""Runs a set of checks on a tree: side by side, again when flaky, and not at all when the result is known."""

import contextlib
import dataclasses
import enum
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, reduce
from pathlib import Path

from jobs.config.files import Files
from jobs.config.run_config import Check, RunConfig
from jobs.environment.setup import SetupFailed
from jobs.environment.workspaces import Workspaces
from jobs.git.repo import Repo
from jobs.git.snapshot import SnapshotRefused
from jobs.loop.verdict import CheckResult
from jobs.object_ids import CommitId, TreeId
from jobs.sandbox.workspace import Workspace
from jobs.verify.checks import chains, with_needs
from jobs.verify.digest import digest
from jobs.verify.execute import execute
from jobs.verify.feedback import repair_output
from jobs.verify.flakes import after_failure
from jobs.verify.listed_files import with_files
from jobs.verify.outcome import SETUP, CheckOutcome, Outcomes, new_outcome
from jobs.verify.output import strip_control
from jobs.verify.report_files import is_report_of
from jobs.verify.result_cache import DAY, ResultCache

_MAX_CHAINS_AT_ONCE = 12  # checks mostly wait, so this is not the number of cores
_PASS_CACHE_SECONDS = 7 * DAY
_SETUP_ERROR_CHARS = 1000


class Reuse(enum.Enum):
    """Which earlier results may stand in for running a check."""

    ALL = enum.auto()  # earlier runs' passes too: for a baseline, which is only compared with
    THIS_RUN = enum.auto()
    EXCEPT_FLAKY_FAILURES = enum.auto()  # this run's, less the failures of checks that are known to be flaky
    NONE = enum.auto()
    AS_EARLIER_TRY = enum.auto()  # run again, and count this run's failure as a try before that


class _MachineLock:
    """A readers-writer lock: ordinary checks overlap, and a metric has the machine to itself."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holders = 0
        self._exclusive = False

    @contextlib.contextmanager
    def hold(self, *, exclusive: bool = False) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._holders == 0 or not (exclusive or self._exclusive))
            self._holders += 1
            self._exclusive = exclusive
        try:
            yield
        finally:
            with self._changed:
                self._holders -= 1
                self._changed.notify_all()


class CheckRunner:
    """Runs checks in fresh workspaces, and remembers their outcomes. Threads may share it."""

    def __init__(
        self,
        repo: Repo,
        workspaces: Workspaces,
        config: RunConfig,
        *,
        parent: CommitId,
        cache: Path,
        unlisted: Collection[str] = (),
    ) -> None:
        self.cache = ResultCache(cache)
        self.has_set_up = False  # whether any workspace has been opened, so that setup is known to work
        self._repo = repo
        self._workspaces = workspaces
        self._config = config
        self._parent = parent
        self._unlisted = unlisted  # test files to add to the commands that list theirs, in any tree that has them
        self._seen: dict[str, CheckOutcome] = {}  # what this run has seen for itself, time-outs included
        self._chain_locks: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._machine = _MachineLock()
        self._parse = lru_cache(16)(CheckOutcome.model_validate_json)  # the baseline's are read for every request

    def environment(self, tree: TreeId) -> str:
        """Return the key of all that setup would install for the tree."""
        return self._workspaces.environment_key(tree, self._config.setup)

    def install(self, tree: TreeId) -> frozenset[str]:
        """Run setup ahead of a tree's checks, and return the files that it read. Raises SetupFailed."""
        return self._workspaces.install(tree, parent=self._parent, setup=self._config.setup)

    def run(self, tree: TreeId, checks: Sequence[Check], reuse: Reuse = Reuse.EXCEPT_FLAKY_FAILURES) -> Outcomes:
        """Return each check's outcome or, if setup fails, that of `SETUP` alone."""
        if not checks:
            return {}
        try:
            outcomes = self._run_side_by_side(tree, chains(self._for_tree(tree, checks)), reuse)
        except SetupFailed as failure:
            return self.setup_failure(tree, failure)
        return {check.name: outcomes[check.name].with_result(quarantined=check.quarantined) for check in checks}

    def run_once(self, tree: TreeId, checks: Sequence[Check]) -> Outcomes:
        """Run checks in order on a tree that will not be seen again, and remember nothing."""
        try:
            return self._run_chain(tree, self._for_tree(tree, checks))
        except SetupFailed as failure:
            return self.setup_failure(tree, failure)

    def knows(self, tree: TreeId, checks: Sequence[Check]) -> bool:
        """Tell whether every check's outcome on the tree can be reused."""
        checks = self._for_tree(tree, checks)
        environment = self.environment(tree)
        return all(
            self._recall(self._key(tree, check, checks, environment), check, Reuse.EXCEPT_FLAKY_FAILURES)
            for check in checks
        )

    def setup_failure(self, tree: TreeId, failure: SetupFailed) -> Outcomes:
        """Present a failure of setup as the outcome of `SETUP`."""
        explanation = str(failure)[:_SETUP_ERROR_CHARS]
        output = repair_output((), strip_control(failure.output), self._config.check_output_chars, explanation)
        return {SETUP: CheckOutcome(result=CheckResult(name="setup", tree=tree, status="failed", output=output))}

    def _for_tree(self, tree: TreeId, checks: Sequence[Check]) -> list[Check]:
        if not self._unlisted:
            return list(checks)
        files = Files.of_tree(self._repo, tree)
        return [with_files(check, self._config, files, self._unlisted) for check in checks]

    def _run_side_by_side(self, tree: TreeId, groups: Sequence[list[Check]], reuse: Reuse) -> Outcomes:
        environment = self.environment(tree)
        if len(groups) == 1:
            return self._recall_or_run(tree, groups[0], environment, reuse)
        with ThreadPoolExecutor(_MAX_CHAINS_AT_ONCE) as pool:
            futures = [pool.submit(self._recall_or_run, tree, chain, environment, reuse) for chain in groups]
            return {name: outcome for future in futures for name, outcome in future.result().items()}

    def _key(self, tree: TreeId, check: Check, chain: Sequence[Check], environment: str) -> str:
        # A quarantine changes what a result means, not the result, unless it lets a dependent check go ahead.
        needs = with_needs([check], chain)[:-1]
        itself = dataclasses.replace(check, quarantined=False, paths=())
        return digest(tree, itself, needs, environment, self._config.check_output_chars)

    def _recall_or_run(self, tree: TreeId, chain: list[Check], environment: str, reuse: Reuse) -> Outcomes:
        keys = {check.name: self._key(tree, check, chain, environment) for check in chain}
        with self._chain_locks[keys[chain[0].name]]:
            recalled = {check.name: self._recall(keys[check.name], check, reuse) for check in chain}
            known = {name: outcome for name, outcome in recalled.items() if outcome}
            if len(known) == len(chain):
                return known
            # What was skipped for a need gets another chance whenever that need is run again.
            stale = [c for c in chain if c.name not in known or known[c.name].result.status == "skipped"]
            to_run = with_needs(stale, chain)
            known |= self._run_chain(tree, to_run)
            for check in to_run:
                earlier = self._seen.get(keys[check.name]) if reuse is Reuse.AS_EARLIER_TRY else None
                if earlier and earlier.result.status == "failed":
                    known[check.name] = after_failure(earlier, known[check.name])
                self._remember(keys[check.name], known[check.name], known.values())
            return known

    def _recall(self, key: str, check: Check, reuse: Reuse) -> CheckOutcome | None:
        if reuse in (Reuse.NONE, Reuse.AS_EARLIER_TRY):
            return None
        outcome = self._seen.get(key)
        if outcome is None and reuse is Reuse.ALL:
            outcome = self._from_cache(key)
        if outcome is None or (reuse is Reuse.EXCEPT_FLAKY_FAILURES and check.flaky and not outcome.passed):
            return None
        return outcome.with_result(reused=True)

    def _from_cache(self, key: str) -> CheckOutcome | None:
        if stored := self.cache.get(key):
            with contextlib.suppress(ValueError):
                return self._parse(stored)
        return None

    def _remember(self, key: str, outcome: CheckOutcome, chain: Iterable[CheckOutcome]) -> None:
        self.cache.delete(key)
        self._seen[key] = outcome
        # A failure may have a cause that passes, and changed files are objects of this clone alone.
        if outcome.passed and not any(other.modified for other in chain):
            with contextlib.suppress(ValueError):  # a path that is not text
                self.cache.put(key, outcome.model_dump_json(exclude_defaults=True).encode(), _PASS_CACHE_SECONDS)

    def _run_chain(self, tree: TreeId, chain: list[Check]) -> Outcomes:
        """Run checks in order in one workspace, skipping each one whose needs did not pass."""
        outcomes: Outcomes = {}
        not_passed: set[str] = set()
        with contextlib.ExitStack() as stack:
            with self._machine.hold():
                opening = self._workspaces.open(tree, parent=self._parent, setup=self._config.setup)
                workspace = stack.enter_context(opening)
            self.has_set_up = True
            for check in chain:
                unmet = not_passed.intersection(check.needs)
                if unmet:
                    output = f"It needs `{min(unmet)}`, which did not pass."
                    outcome = new_outcome(check, tree, "skipped").with_result(output=output)
                else:
                    with self._machine.hold(exclusive=check.metric is not None):
                        outcome = self._execute_with_retries(check, workspace, tree)
                        outcome = self._with_modified_files(outcome, workspace, chain, outcomes)
                outcomes[check.name] = outcome
                if unmet or (not outcome.passed and not check.quarantined):
                    not_passed.add(check.name)
        return outcomes

    def _execute_with_retries(self, check: Check, workspace: Workspace, tree: TreeId) -> CheckOutcome:
        tries: list[CheckOutcome] = []
        for _ in range(1 + check.flaky):
            tries.append(execute(check, workspace, self._repo, tree, self._config))
            if tries[-1].result.status in ("passed", "unrunnable"):
                break
        return reduce(after_failure, tries)

    def _with_modified_files(
        self, outcome: CheckOutcome, workspace: Workspace, chain: list[Check], earlier: Outcomes
    ) -> CheckOutcome:
        """Record the tracked files that the check changed, other than reports."""
        try:
            changes = self._repo.changes(outcome.result.tree, workspace.snapshot())
        except SnapshotRefused as refusal:
            return outcome.with_result(status="failed", output=f"What it left behind cannot be examined: {refusal}")
        # What a quarantined check changed is charged to the next one, which would otherwise pass on another tree.
        already_charged: dict[str, tuple[str, str] | None] = {}
        for check in chain:
            if check.name in earlier and not check.quarantined:
                already_charged |= earlier[check.name].modified
        modified = {
            path: tuple(new) if new else None
            for path, old, new in changes
            if old and already_charged.get(path, old) != new and not any(is_report_of(c, path) for c in chain)
        }
        return outcome.model_copy(update={"modified": modified})
