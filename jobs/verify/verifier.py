"""Runs the checks and the guards on a tree, side by side, and has the evidence judged."""

import re
import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from jobs.config.files import Files
from jobs.config.patterns import matches
from jobs.config.run_config import Check, RunConfig
from jobs.environment.setup import SetupFailed
from jobs.environment.workspaces import Workspaces
from jobs.git.repo import Repo
from jobs.loop.cases import TestRef
from jobs.loop.verdict import Case, Preflight, Verdict, Violation
from jobs.object_ids import CommitId, TreeId
from jobs.verify.assessment import Evidence
from jobs.verify.canary import try_canary
from jobs.verify.checker import Checker
from jobs.verify.checks import is_real, runs_tests, with_needs
from jobs.verify.guards import check_config
from jobs.verify.guards.run_guards import GuardResult, run_guards
from jobs.verify.inventory import Inventory
from jobs.verify.judge import judge
from jobs.verify.loaded_tests import LoadedTests
from jobs.verify.modified_files import apply_formatting, fail_if_modified
from jobs.verify.outcome import Outcomes
from jobs.verify.own_tests import OwnTests
from jobs.verify.probe import Prober
from jobs.verify.red_to_green import RedToGreen, TurnedGreen
from jobs.verify.report_files import is_report_of
from jobs.verify.reporting_options import note_on, note_on_mixed_blame
from jobs.verify.request import Observation, VerifyRequest
from jobs.verify.reruns import fail_fast, try_failures_again
from jobs.verify.run_preflight import run_preflight
from jobs.verify.runner import Reuse
from jobs.verify.second_look import OldTests, SecondLook

_REPORT_CONTENT = re.compile(rb'<testsuite|"testResults"')
_FORMAT_ROUNDS = 3


class Verifier:
    """Checks trees for one run, under one configuration. It remembers results, so make one for each lease."""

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
        self._repo = repo
        self._checker = Checker(repo, workspaces, config, parent=parent, cache=cache, unlisted=unlisted)
        self._second_look = SecondLook(self._checker)
        self._preflights: dict[TreeId, Preflight] = {}
        self._preflight_lock = threading.Lock()

    @property
    def _config(self) -> RunConfig:
        return self._checker.config

    @property
    def has_set_up(self) -> bool:
        """Whether setup has been seen to work."""
        return self._checker.runner.has_set_up

    def preflight(self, baseline: TreeId, *, fresh: bool = False) -> Preflight:
        """Find out whether the checks can work at all, and what fails already, before any money is spent."""
        baseline = self._repo.tree(baseline)
        with self._preflight_lock:  # a second caller waits for the first, and gets the same answer
            if fresh or baseline not in self._preflights:
                self._preflights[baseline] = run_preflight(self._checker, baseline, fresh=fresh)
            return self._preflights[baseline]

    def run_as_written(self, names: Collection[str]) -> None:
        """From now on, run these checks without the options that make them report their tests."""
        self._checker.run_as_written(names)

    def observe(
        self, tree: TreeId, tests: Sequence[TestRef] = (), files: Collection[str] = (), old: OldTests | None = None
    ) -> Observation:
        """Run the checks, and judge nothing. Given tests or test files, run no more of the suite than they need.

        If one of the `old` tests fails, it gets a second try.
        """
        tree = self._repo.tree(tree)
        own_tests = OwnTests(self._config, Files.of_tree(self._repo, tree), tests, files)
        if own_tests.checks:
            seen = self._observe(tree, [*own_tests.linters, *own_tests.checks], old)
            if own_tests.all_ran(seen.cases):
                return seen
        return self._observe(tree, self._config.checks, old)

    def observe_baseline(self, baseline: TreeId) -> Observation:
        """Return what the checks say of a tree that is only compared with, running them unless that is known."""
        return Observation.of(baseline, self._checker.runner.run(baseline, self._config.checks, Reuse.ALL))

    def locate(self, seen: Observation, tests: Sequence[TestRef]) -> dict[TestRef, TestRef]:
        """Map each test to itself as it was reported, which for some is under the file that loads theirs."""
        return LoadedTests(self._repo, seen.tree, seen.cases, self.cases_of).locate(tests, self._config.is_test)

    def cases_of(self, tree: TreeId) -> Sequence[Case]:
        """Run the checks that report their tests, whatever the checks that they need make of the tree."""
        checks = self._config.checks
        chain = with_needs([check for check in checks if check.report], checks)
        lenient = [replace(check, flaky=0, quarantined=True) for check in chain]
        return Observation.of(tree, self._checker.runner.run(tree, lenient)).cases

    def run_tests(self, request: VerifyRequest, tests: Sequence[TestRef]) -> Sequence[Case] | None:
        """Run a few tests as the reference run would, or return None if it takes a whole verification to tell."""
        tree = self._checker.run_guards(request).law_tree
        own_tests = OwnTests(self._config, Files.of_tree(self._repo, tree), tests)
        reuse = Reuse.NONE if request.fresh else Reuse.EXCEPT_FLAKY_FAILURES
        cases = Observation.of(tree, self._checker.runner.run(tree, own_tests.checks, reuse)).cases
        if not (own_tests.checks and own_tests.all_ran(cases)):
            return None
        return None if LoadedTests(self._repo, tree, cases, self.cases_of).impostors(tests) else cases

    def turned_green(self, request: VerifyRequest, verdict: Verdict, goal: str, *, is_required: bool) -> TurnedGreen:
        """Find what fails where the run began, even with the new tests, and passes on the verdict's tree."""
        ran = {result.name for result in verdict.checks if result.status == "passed"}
        checks = [check for check in self._config.checks if check.name in ran and is_real(check) and not check.metric]
        comparison = RedToGreen(
            checker=self._checker,
            request=request,
            after=verdict.tree,
            checks=checks,
            goal=goal,
            is_required=is_required,
        )
        return comparison.find()

    def prober(self, *, before: TreeId, after: TreeId) -> Prober:
        """Make a prober for the change between two trees. Its time starts now."""
        return Prober(self._repo, self._checker.runner, self._config, before=before, after=after)

    def _observe(self, tree: TreeId, checks: Sequence[Check], old: OldTests | None) -> Observation:
        graph = self._checker.graph(tree)
        outcomes = self._checker.runner.run(tree, checks)
        for _ in range(_FORMAT_ROUNDS - 1):
            formatted = apply_formatting(self._repo, tree, outcomes, graph)
            if formatted == tree:
                break
            tree = formatted
            outcomes = self._checker.runner.run(tree, checks)
        outcomes = fail_if_modified(outcomes)
        self._checker.last_full_run = outcomes if checks is self._config.checks else {}
        return self._second_look.observe(tree, checks, outcomes, old) if old else Observation.of(tree, outcomes)

    def guard(self, before: TreeId, after: TreeId) -> tuple[Violation, ...]:
        """Run only the guards, which read the diff."""
        before = self._repo.tree(before)
        guards = run_guards(
            self._repo,
            self._config,
            self._checker.graph(before),
            before,
            self._repo.tree(after),
            registries=self._checker.registries,
        )
        if guards.cannot_compute:
            return (Violation(guard="guards", name="guards", message=guards.cannot_compute),)
        return tuple(guards.violations)

    def verify(self, request: VerifyRequest) -> Verdict:
        """Judge a candidate. The verdict's tree is the candidate's, less stray reports and with formatting kept."""
        reference_tree = self._repo.tree(request.reference_tree)
        request = replace(
            request,
            baseline=self._repo.tree(request.baseline),
            reference_tree=reference_tree,
            candidate=self.without_reports(reference_tree, request.candidate),
        )
        checks = self._select_checks(request)
        if partial_verdict := fail_fast(self._checker, request, checks):
            return partial_verdict

        evidence, guards = self._gather_until_formatted(request, checks)
        self._checker.last_full_run = evidence.under_reference_tests
        evidence = self._with_baseline_of_failures(request, evidence)
        failing = {name: before for name, before in evidence.baseline.items() if evidence.failed(name)}
        if self._checker.drop_harmful_options(request.baseline, failing):
            return self.verify(request)
        if not any(violation.blocks for violation in guards.violations):
            evidence = try_failures_again(self._checker, request, evidence, guards.law_tree)
        verdict = judge(self._config, request, evidence)
        notes = (
            *map(note_on, self._checker.as_written),
            *map(note_on_mixed_blame, sorted(self._checker.partly_our_fault)),
        )
        verdict = verdict.model_copy(update={"notes": (*verdict.notes, *notes)})
        if verdict.status != "passed" or not verdict.tests:
            return verdict
        cases = Observation.of(guards.law_tree, evidence.under_reference_tests).cases
        loaded = LoadedTests(self._repo, guards.law_tree, cases, self.cases_of)
        violation = loaded.impostors(request.required) or try_canary(self._checker, request, evidence, guards)
        if violation is None:
            return verdict
        status = "failed" if violation.blocks else "passed"
        return verdict.model_copy(update={"violations": (*verdict.violations, violation), "status": status})

    def without_reports(self, reference_tree: TreeId, candidate: TreeId) -> TreeId:
        """Remove the test reports that an engine left behind when it ran the checks itself."""
        reporting = [check for check in self._config.checks if check.report and check.report.path]
        changes = self._repo.changes(reference_tree, candidate) if reporting else []

        def is_stray_report(path: str) -> bool:
            if self._config.is_test(path) or not any(is_report_of(check, path) for check in reporting):
                return False
            return bool(_REPORT_CONTENT.search(self._repo.read(candidate, path) or b""))

        stray = [change.path for change in changes if not change.old and is_stray_report(change.path)]
        return self._repo.edit(candidate, dict.fromkeys(stray))

    def _select_checks(self, request: VerifyRequest) -> list[Check]:
        """Choose the checks whose `paths` the change touches, those that they need, and the derived ones."""
        checks = self._config.checks
        if request.ignore_paths or not any(check.paths for check in checks):
            return [*checks, *request.derived_checks]
        changed = [change.path for change in self._repo.changes(request.origin, request.candidate)]
        touched = [c for c in checks if not c.paths or any(matches(path, c.paths) for path in changed)]
        if not any(map(runs_tests, touched)):
            # Red tests are the goal, and a change somewhere else does not meet it.
            touched += self._red_on_baseline(request)
        wanted = with_needs(touched, checks)
        return [*(check for check in checks if check in wanted), *request.derived_checks]

    def _red_on_baseline(self, request: VerifyRequest) -> list[Check]:
        checks = self._config.checks
        before = self._checker.run_on_baseline(request, [check for check in checks if runs_tests(check)])
        return [check for check in checks if check.name in before and before[check.name].result.blocks]

    def _gather_until_formatted(self, request: VerifyRequest, checks: Sequence[Check]) -> tuple[Evidence, GuardResult]:
        """Gather the evidence, and start again from the formatted tree whenever a formatter changes it."""
        evidence, guards = self._gather(request, checks)
        graph = self._checker.graph(request.reference_tree)
        for _ in range(_FORMAT_ROUNDS - 1):
            formatted = apply_formatting(self._repo, request.candidate, evidence.delivered, graph)
            if formatted == request.candidate:
                break
            request = replace(request, candidate=formatted)
            evidence, guards = self._gather(request, self._select_checks(request))
        evidence = replace(
            evidence,
            delivered=fail_if_modified(evidence.delivered),
            reference_run=fail_if_modified(evidence.reference_run, except_formatters_in=graph),
        )
        return evidence, guards

    def _gather(self, request: VerifyRequest, checks: Sequence[Check]) -> tuple[Evidence, GuardResult]:
        """Run the checks on the candidate and on the baseline, while the guards and the reference run go on here."""
        compared = [check for check in checks if _needs_baseline(check, request)]
        with ThreadPoolExecutor(2) as pool:
            baseline = pool.submit(self._checker.run_on_baseline, request, compared)
            guards = self._checker.run_guards(request) if self._changes_a_manifest(request) else None
            failed_setup = self._install_for_both(request, guards.law_tree) if guards and checks else {}
            delivered = pool.submit(self._checker.run, request, request.candidate, checks)
            guards = guards or self._checker.run_guards(request)
            reference_run = failed_setup or self._reference_run(request, checks, guards)
        baseline_files = Files.of_tree(self._repo, request.baseline)
        evidence = Evidence(
            tree=request.candidate,
            checks=checks,
            delivered=delivered.result(),
            reference_run=reference_run,
            baseline=baseline.result(),
            inventory=Inventory(
                baseline_files, self._config.is_test, request.rewritten | guards.accepted, guards.renamed_tests
            ),
            violations=guards.violations,
            test_additions=guards.additions,
            guard_error=guards.cannot_compute,
        )
        return evidence, guards

    def _changes_a_manifest(self, request: VerifyRequest) -> bool:
        manifests = self._config.setup.manifests if self._config.setup else ()
        changes = self._repo.changes(request.baseline, request.candidate) if manifests else ()
        return any(matches(change.path, manifests) for change in changes)

    def _install_for_both(self, request: VerifyRequest, law_tree: TreeId) -> Outcomes:
        """Install for the reference run first, and return its outcome if that fails.

        Its install serves the candidate too. One that has seen the candidate's new tests would not serve it.
        """
        try:
            if law_tree != request.candidate:
                self._checker.runner.install(law_tree)
        except SetupFailed as failure:
            return self._checker.runner.setup_failure(law_tree, failure)
        return {}

    def _reference_run(self, request: VerifyRequest, checks: Sequence[Check], guards: GuardResult) -> Outcomes:
        """Run the checks again with the tests and configuration put back, if the candidate changed any."""
        if guards.law_tree == request.candidate:
            return {}
        again = [check for check in checks if not check.metric]
        # A linter has nothing to say of tests that are not being delivered, unless its settings were changed.
        if not any(violation.blocks and violation.guard == check_config.GUARD for violation in guards.violations):
            graph = self._checker.graph(request.reference_tree)
            again = [check for check in again if not graph.only_lints(check)]
        return self._checker.run(request, guards.law_tree, again)

    def _with_baseline_of_failures(self, request: VerifyRequest, evidence: Evidence) -> Evidence:
        """Add how each failed check does on the baseline, which shows whether the failure is new."""
        before = self._checker.run_on_baseline(
            request, [check for check in evidence.checks if evidence.failed(check.name)]
        )
        return replace(evidence, baseline=evidence.baseline | before)


def _needs_baseline(check: Check, request: VerifyRequest) -> bool:
    """Tell whether a check is compared with the baseline even when it passes: for its tests, or for its number."""
    if check.report and not check.quarantined:
        return True
    return check.metric is not None and check.name not in request.accepted_metrics
