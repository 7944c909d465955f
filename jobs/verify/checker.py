"""Runs checks and guards on the trees of a request. Each part of a verification works through it."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from jobs.config.files import Files
from jobs.config.run_config import Check, RunConfig
from jobs.environment.workspaces import Workspaces
from jobs.git.repo import Repo
from jobs.object_ids import CommitId, TreeId
from jobs.verify.checks import with_needs
from jobs.verify.guards.command_graph import CommandGraph
from jobs.verify.guards.run_guards import GuardResult, run_guards
from jobs.verify.modified_files import fail_if_modified
from jobs.verify.outcome import Outcomes
from jobs.verify.preexisting_failures import has_any_excuse
from jobs.verify.reporting_options import as_written, fails_less_as_written, may_be_to_blame
from jobs.verify.request import VerifyRequest
from jobs.verify.runner import CheckRunner, Reuse


class Checker:
    """Holds one run's checks, and what they have said so far. It judges nothing."""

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
        self.repo = repo
        self.config = config
        self.registries = workspaces.sandbox.registries
        self.runner = CheckRunner(repo, workspaces, config, parent=parent, cache=cache, unlisted=unlisted)
        self.as_written: list[str] = []  # the checks that are run without the options that make them report
        self.partly_our_fault: set[str] = set()  # those that are red without these options, but less so
        self.last_full_run: Outcomes = {}  # tells `fail_fast` which tests to try
        self._graphs: dict[TreeId, CommandGraph] = {}
        self._graphs_lock = threading.Lock()

    def graph(self, tree: TreeId) -> CommandGraph:
        """Work out what the checks' commands run in a tree. Only the latest answer is kept."""
        with self._graphs_lock:
            if tree not in self._graphs:
                self._graphs = {tree: CommandGraph(Files.of_tree(self.repo, tree), self.config)}
            return self._graphs[tree]

    def run(
        self, request: VerifyRequest, tree: TreeId, checks: Sequence[Check], reuse: Reuse | None = None
    ) -> Outcomes:
        wanted = [
            # What a person has excused must not hold back the checks that need it.
            replace(check, quarantined=True) if has_any_excuse(check.name, request.allowed) else check
            for check in with_needs(checks, (*self.config.checks, *request.derived_checks))
        ]
        if reuse is None:
            reuse = Reuse.NONE if request.fresh else Reuse.EXCEPT_FLAKY_FAILURES
        return self.runner.run(tree, wanted, reuse)

    def run_on_baseline(self, request: VerifyRequest, checks: Sequence[Check], *, fresh: bool = False) -> Outcomes:
        configured = [check for check in checks if check in self.config.checks]
        reuse = Reuse.THIS_RUN if fresh or request.fresh else Reuse.ALL
        outcomes = self.run(request, request.baseline, configured, reuse)
        return fail_if_modified(outcomes, except_formatters_in=self.graph(request.reference_tree))

    def run_guards(self, request: VerifyRequest) -> GuardResult:
        graph = self.graph(request.reference_tree)
        return run_guards(
            self.repo,
            self.config,
            graph,
            request.reference_tree,
            request.candidate,
            request.allowed,
            self.registries,
        )

    def run_as_written(self, names: Collection[str]) -> None:
        """From now on, run these checks without the options that make them report their tests."""
        if new := [name for name in names if name not in self.as_written]:
            self.as_written += new
            checks = tuple(as_written(check) if check.name in new else check for check in self.config.checks)
            self.config = replace(self.config, checks=checks)

    def drop_harmful_options(self, baseline: TreeId, outcomes: Outcomes) -> bool:
        """Find the checks that pass on the baseline only as written. Tell whether `outcomes` are now out of date."""
        checks = self.config.checks
        suspects = [c for c in checks if c.name in outcomes and may_be_to_blame(c, outcomes[c.name], self.repo)]
        plain = self.runner.run(baseline, with_needs(map(as_written, suspects), checks), Reuse.ALL)
        self.partly_our_fault.update(
            c.name for c in suspects if c.name in plain and fails_less_as_written(outcomes[c.name], plain[c.name])
        )
        cured = [check for check in suspects if check.name in plain and plain[check.name].passed]
        again = self.runner.run(baseline, with_needs(cured, checks), Reuse.NONE)  # it may only have been flaky
        self.run_as_written([check.name for check in cured if not (check.name in again and again[check.name].passed)])
        return bool(cured)
