"""Runs an observation's checks again when an old test fails in them, so that no turn is blamed for a flake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jobs.config.run_config import Check
from jobs.loop.cases import TestRef
from jobs.loop.verdict import Case
from jobs.object_ids import TreeId
from jobs.verify.checker import Checker
from jobs.verify.checks import with_needs
from jobs.verify.flakes import must_always_pass, over_all_tries, red_only_sometimes
from jobs.verify.outcome import CheckOutcome, Outcomes
from jobs.verify.request import Observation
from jobs.verify.runner import Reuse


@dataclass(frozen=True)
class OldTests:
    """The tests that pass on a baseline, less those that the run has rewritten, which may well be red."""

    baseline: TreeId
    rewritten: Sequence[TestRef]
    has_new_examples: Callable[[str], bool]  # of a file whose doctests are run


class SecondLook:
    """Keeps its tries apart from the runner's results, so that a lucky one never stands in for a verification's."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        # Kept, so that a tree that is handed in again cannot shed what was seen of it.
        self._tries: dict[tuple[TreeId, Check], list[CheckOutcome]] = {}

    def observe(self, tree: TreeId, checks: Sequence[Check], outcomes: Outcomes, old: OldTests) -> Observation:
        """Count an old test as red only if it fails again in a fresh copy. Name any other that comes out both ways."""
        ran = [check for check in checks if check.name in outcomes and not check.quarantined]
        doubtful = [check for check in ran if self._old_among(outcomes[check.name].red_cases, check, old)]
        if not doubtful:
            return Observation.of(tree, outcomes)
        skipped = [check for check in ran if outcomes[check.name].result.status == "skipped"]
        again = self._run_again(tree, with_needs([*doubtful, *skipped], checks))

        settled = outcomes | {check.name: again[check.name] for check in skipped if check.name in again}
        unsteady: list[Case] = []
        for check in doubtful:
            later = self._tries.setdefault((tree, check), [])
            if check.name in again:  # or else setup failed
                later.append(again[check.name])
            tries = [outcomes[check.name], *later]
            flaked = red_only_sometimes(tries)
            forgiven = self._old_among(flaked, check, old)
            settled[check.name] = over_all_tries(tries, forgiven)
            unsteady += [case for case in flaked if case not in forgiven]
        return replace(Observation.of(tree, settled), unsteady=tuple(unsteady))

    def _run_again(self, tree: TreeId, chain: Sequence[Check]) -> Outcomes:
        """Run each check just once: with new tests red, `flaky` would spend all of its tries."""
        return self._checker.runner.run_once(tree, [replace(check, flaky=0) for check in chain])

    def _old_among(self, cases: Sequence[Case], check: Check, old: OldTests) -> list[Case]:
        """Pick the tests that verification, too, would let fail once."""
        if not cases:
            return []
        configured = self._checker.config.checks
        whole = with_needs([each for each in configured if each.name == check.name], configured)
        before = self._checker.runner.run(old.baseline, whole, Reuse.ALL).get(check.name)
        strict = set(must_always_pass(cases, before, old.rewritten))
        return [case for case in cases if case not in strict and not old.has_new_examples(case.file)]
