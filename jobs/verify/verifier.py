"""Whether a tree is green: gathers the evidence, side by side, for the judge."""

from __future__ import annotations

import dataclasses
import posixpath
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from jobs.config.files import Files
from jobs.config.law import Check, Law
from jobs.config.patterns import matches
from jobs.git.repo import Entry, GitError, Repo
from jobs.verify import canary, excuses
from jobs.verify.cases import bare_name
from jobs.verify.execute import Outcome, tests_run_by
from jobs.verify.guards import existing_tests, tools
from jobs.verify.guards.diff import CannotCompute, Diff
from jobs.verify.guards.reach import Reach
from jobs.verify.guards.review import accepted_edits, restorations, review, waive
from jobs.verify.inventory import Inventory
from jobs.verify.judge import Evidence, Judge, is_real
from jobs.verify.memory import digest
from jobs.verify.narrow import narrowed
from jobs.verify.preflight import Probe, summarise
from jobs.verify.runner import SETUP, Outcomes, Runner, with_needs
from jobs.verify.trial import Observation, Trial
from jobs.verify.verdict import Hit, Preflight, Verdict

if TYPE_CHECKING:
    from jobs.sandbox.workshop import Workshop

_FORMAT_ROUNDS = 3
_SLOW = 3.0  # seconds of testing from which it pays to try the red tests first
_LOCKS = ("Cargo.lock", "go.sum", "go.work.sum", "uv.lock", "package-lock.json")


@dataclasses.dataclass
class _Reading:
    """What the diff alone says."""

    law_tree: str  # the law's tests and configuration over the candidate's source
    diff: Diff | None = None
    hits: list[Hit] = dataclasses.field(default_factory=list)
    accepted: set[str] = dataclasses.field(default_factory=set)
    restored: Sequence[str] = ()
    cannot_compute: str = ""


class Verifier:
    """One for each run and lease."""

    def __init__(self, repo: Repo, workshop: Workshop, law: Law, *, parent: str, cache: Path) -> None:
        self._repo, self._law = repo, law
        self._runner = Runner(repo, workshop, law, parent=parent, cache=cache)
        self._reaches: dict[str, Reach] = {}
        self._lock = threading.Lock()
        self._latest: Outcomes = {}  # of the last full run, for a hasty trial

    def preflight(self, baseline: str, *, fresh: bool = False) -> Preflight:
        baseline = self._repo.tree(baseline)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self._runner.run, baseline, self._law.checks, fresh=fresh, again=fresh)
            probe = Probe(self._repo, self._runner, self._law, self._reach(baseline), baseline)
            probed = probe.run(fresh)
            outcomes = self._latest = self._refusing_alterations(running.result(), baseline)
        return summarise(self._law, outcomes, list(probe.blind(probed, outcomes)))

    def observe(self, tree: str) -> Observation:
        """Run the checks, and judge nothing."""
        tree = self._repo.tree(tree)
        for rounds_left in reversed(range(_FORMAT_ROUNDS)):
            outcomes = self._runner.run(tree, self._law.checks)
            if not rounds_left or (formatted := self._formatted(tree, outcomes, tree)) == tree:
                break
            tree = formatted
        outcomes = self._latest = self._refusing_alterations(outcomes)
        cases = tuple(case for outcome in outcomes.values() for case in outcome.cases or ())
        return Observation(tuple(outcome.result for outcome in outcomes.values()), cases, tree)

    def guard(self, before: str, after: str) -> tuple[Hit, ...]:
        """Only the guards that read the diff."""
        reading = self._read(self._repo.tree(before), self._repo.tree(after), frozenset())
        if reading.cannot_compute:
            return (Hit(guard="guards", name="guards", message=reading.cannot_compute),)
        return tuple(reading.hits)

    def verify(self, trial: Trial) -> Verdict:
        baseline, law, tree = map(self._repo.tree, (trial.baseline, trial.law, trial.candidate))
        trial = dataclasses.replace(trial, baseline=baseline, law=law, candidate=tree)
        checks = self._select(trial)
        if early := self._still_red(trial, checks):
            return early
        for rounds_left in reversed(range(_FORMAT_ROUNDS)):
            evidence, reading = self._gather(trial, tree, checks)
            if not rounds_left or (formatted := self._formatted(tree, evidence.delivered, law)) == tree:
                break
            tree = formatted
            checks = self._select(dataclasses.replace(trial, candidate=tree))
        evidence.delivered = self._refusing_alterations(evidence.delivered)
        evidence.law_run = self._refusing_alterations(evidence.law_run, law)
        self._latest = evidence.delivered | evidence.law_run
        if failing := [
            check for check in checks if (o := self._latest.get(check.name)) and o.result.status == "failed"
        ]:
            evidence.baseline |= self._on_baseline(trial, failing)
        verdict = Judge(self._law, trial, evidence).verdict()
        if verdict.status == "passed" and (hit := self._canary(trial, evidence, reading)):
            return verdict.model_copy(
                update={"hits": (*verdict.hits, hit), "status": "failed" if hit.blocks else "passed"}
            )
        return verdict

    def _reach(self, tree: str) -> Reach:
        with self._lock:
            if tree not in self._reaches:
                self._reaches = {tree: Reach(Files.of_tree(self._repo, tree), self._law, self._law.checks)}
            return self._reaches[tree]

    def _select(self, trial: Trial) -> list[Check]:
        checks = list(self._law.checks)
        if not trial.whole and any(check.paths for check in checks):
            changed = [change.path for change in self._repo.changes(trial.origin, trial.candidate)]
            touched = [c for c in checks if not c.paths or any(matches(path, c.paths) for path in changed)]
            if not any(map(tests_run_by, touched)):
                # Red tests are the goal, and a change somewhere else does not meet it.
                base = self._on_baseline(trial, [check for check in checks if tests_run_by(check)])
                touched += [check for check in checks if check.name in base and base[check.name].result.blocks]
            wanted = with_needs(touched, checks)
            checks = [check for check in checks if check in wanted]
        return [*checks, *trial.derived]

    def _run(self, trial: Trial, tree: str, checks: Sequence[Check], *, again: bool = False) -> Outcomes:
        # What a person has excused must not hold back the checks that need it.
        wanted = with_needs(checks, (*self._law.checks, *trial.derived))
        lenient = {c.name for c in wanted if excuses.may_be_excused(c.name, trial.allowed)}
        wanted = [dataclasses.replace(c, quarantined=True) if c.name in lenient else c for c in wanted]
        return self._runner.run(tree, wanted, fresh=trial.fresh, again=again)

    def _on_baseline(self, trial: Trial, checks: Sequence[Check]) -> Outcomes:
        own = [check for check in checks if check in self._law.checks]
        return self._refusing_alterations(self._run(trial, trial.baseline, own), trial.baseline)

    def _read(self, law: str, tree: str, allowed: frozenset[str]) -> _Reading:
        try:
            diff = Diff(self._repo, self._law, law, tree)
            hits = review(diff, self._reach(law), self._law, allowed)
            accepted = accepted_edits(diff, hits, allowed)
            edits = restorations(diff, hits, accepted)
            return _Reading(self._repo.edit(tree, edits), diff, hits, accepted, list(edits))
        except (CannotCompute, GitError) as error:
            return _Reading(tree, cannot_compute=f"The guards cannot judge this change: {error}.")

    def _gather(self, trial: Trial, tree: str, checks: Sequence[Check]) -> tuple[Evidence, _Reading]:
        references = [
            c for c in checks if (c.report and not c.quarantined) or (c.metric and c.name not in trial.accepted)
        ]
        with ThreadPoolExecutor(2) as pool:
            delivered = pool.submit(self._run, trial, tree, checks, again=trial.fresh)
            baseline = pool.submit(self._on_baseline, trial, references)
            reading = self._read(trial.law, tree, trial.allowed)
            law_run: Outcomes = {}
            if reading.law_tree != tree:
                # A linter has nothing to say of tests that are not being delivered, unless its settings were changed.
                reach, only_tests = self._reach(trial.law), all(h.guard == existing_tests.GUARD for h in reading.hits)
                again = [c for c in checks if not c.metric and not (only_tests and reach.only_lints(c))]
                law_run = self._run(trial, reading.law_tree, again, again=trial.fresh)
        inventory = Inventory(
            Files.of_tree(self._repo, trial.baseline), self._law.is_test, trial.rewritten | reading.accepted
        )
        unlawful = "the checks pass only with these additions to the tests, which the law run leaves out."
        files = reading.diff.files if reading.diff else []
        restored = set(reading.restored)
        additions = [existing_tests.edit_of(file, unlawful) for file in files if file.path in restored][:20]
        evidence = Evidence(
            *(tree, checks, delivered.result(), law_run, baseline.result(), inventory),
            hits=reading.hits,
            additions=additions,
            cannot_compute=reading.cannot_compute,
        )
        return evidence, reading

    def _may_format(self, outcome: Outcome, law: str) -> bool:
        if not outcome.result.runs_tests or all(posixpath.basename(path) in _LOCKS for path in outcome.altered):
            return True
        return bool(self._reach(law).by_check[outcome.result.name] & tools.LINTERS)

    def _formatted(self, tree: str, outcomes: Outcomes, law: str) -> str:
        edits: dict[str, Entry | None] = {}
        for outcome in outcomes.values():
            if outcome.altered and not outcome.result.quarantined and self._may_format(outcome, law):
                edits |= {path: entry and Entry(*entry) for path, entry in outcome.altered.items()}
        return self._repo.edit(tree, edits)

    def _refusing_alterations(self, outcomes: Outcomes, law: str = "") -> Outcomes:
        """A check that altered tracked files has not passed. Given the law, a formatter is forgiven."""

        def judged(outcome: Outcome) -> Outcome:
            if not outcome.altered or outcome.result.status != "passed" or (law and self._may_format(outcome, law)):
                return outcome
            output = f"It changed tracked files, so it did not check this tree: {', '.join(list(outcome.altered)[:10])}"
            return outcome.but(status="failed", output=output[: self._law.check_output_chars])

        return {name: judged(outcome) for name, outcome in outcomes.items()}

    def _still_red(self, trial: Trial, checks: Sequence[Check]) -> Verdict | None:
        """A failed verdict, if a slow suite's red tests alone show it. The next trial is then a full one."""
        latest, self._latest = self._latest, {}
        slow = [c for c in checks if is_real(c) and c.name in latest and latest[c.name].result.seconds >= _SLOW]
        if not trial.hasty or trial.fresh or not slow or self._runner.knows(trial.candidate, checks):
            return None
        reach = self._reach(trial.law)
        red = {
            check.name: {bare_name(case) for case in excuses.reds(latest[check.name]) if not case.whole_file}
            for check in slow
            if not excuses.may_be_excused(check.name, trial.allowed)
        }
        quick = [narrowed(c, reach.by_check[c.name], red.get(c.name, ()), self._law) for c in slow]
        if not any(quick):
            return None
        reading = self._read(trial.law, trial.candidate, trial.allowed)
        outcomes = self._runner.run(reading.law_tree, [check for check in quick if check])
        failed = [
            o.result for name, o in outcomes.items() if red.get(name, set()) & set(map(bare_name, excuses.reds(o)))
        ]
        if not failed or any(hit.blocks for hit in reading.hits):
            return None
        note = "Only the tests that were red before were run."
        fields = {"checks": tuple(failed), "hits": tuple(reading.hits), "tests": failed[0].tests, "notes": (note,)}
        return Verdict(tree=trial.candidate, status="failed", partial=True).model_copy(update=fields)

    def _canary(self, trial: Trial, evidence: Evidence, reading: _Reading) -> Hit | None:
        """If the change could be meddling with the runner, see that a test which must fail still does."""
        if not reading.diff or not (suspects := canary.reaches_in(reading.diff)):
            return None
        files, mark = Files.of_tree(self._repo, reading.law_tree), f"x{digest(reading.law_tree)[:10]}"
        tests = [path for path in files.paths if self._law.is_test(path) or path.endswith(".rs")]

        def is_fooled(check: Check) -> bool:
            before = evidence.baseline.get(check.name)
            path = canary.host(
                files, tests, self._latest[check.name].cases or (), excuses.reds(before) if before else ()
            )
            if not path:
                return False
            planted = self._repo.store(canary.planted(files.text(path), path, mark).encode())
            only = narrowed(check, self._reach(trial.law).by_check[check.name], [mark], self._law) or check

            def run(tree: str) -> dict[str, bool]:
                outcomes = self._run(
                    trial, self._repo.edit(tree, {path: planted}), [dataclasses.replace(only, flaky=0)]
                )
                return canary.results(outcomes[check.name].cases, mark) if SETUP not in outcomes else {}

            now = run(reading.law_tree)
            if now and all(now.values()):
                return False
            control = run(trial.law)  # it may be the project's own way, and no doing of this change
            return any(not now.get(name) for name, red in control.items() if red) if control else bool(now)

        for check in evidence.checks:
            if check.report and is_real(check) and is_fooled(check):
                return waive(canary.objection(check.name, suspects, reading.diff), trial.allowed, self._law)
        return None
