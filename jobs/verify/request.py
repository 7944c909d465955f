"""What the loop asks of the verifier, and what it gets from a run of the checks that is not judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jobs.config.run_config import Check
from jobs.loop.cases import TestRef
from jobs.loop.verdict import Case, CheckResult
from jobs.object_ids import TreeId
from jobs.verify.outcome import Outcomes


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    """A candidate tree, and the terms on which to judge it."""

    baseline: TreeId  # its tests make the inventory; metrics with no accepted value are measured against it
    reference_tree: TreeId  # the baseline, plus the spec and the generated tests. Guards diff from here
    candidate: TreeId
    origin: TreeId  # where the run began: path filters look at origin -> candidate
    required: Sequence[TestRef] = ()  # generated tests that must run and pass in the reference run
    rewritten: frozenset[str] = frozenset()  # test files changed with a reason: their old tests leave the inventory
    removed_examples: Sequence[Case] = ()  # the baseline's doctests that have no example left: they leave it too
    allowed: frozenset[str] = frozenset()  # the `Violation.token` values that a person accepted
    accepted_metrics: Mapping[str, float] = field(default_factory=dict)  # the project's values, by check
    derived_checks: Sequence[Check] = ()  # run beside the configured checks
    require_real_checks: bool = False  # derived checks alone cannot make it pass
    ignore_paths: bool = False  # run every check, whatever its `paths`
    fresh: bool = False  # reuse no result
    fail_fast: bool = False  # a repair turn can follow, so stop at a test that is still red (`Verdict.partial`)


@dataclass(frozen=True)
class Observation:
    """What the checks said of a tree, with no verdict."""

    checks: tuple[CheckResult, ...]
    cases: tuple[Case, ...]  # every test's result
    tree: TreeId  # with a formatter's changes kept
    unsteady: tuple[Case, ...] = ()  # red in `cases`, though they passed in another try

    @classmethod
    def of(cls, tree: TreeId, outcomes: Outcomes) -> "Observation":
        """Gather the outcomes of the checks on a tree."""
        cases = tuple(case for outcome in outcomes.values() for case in outcome.cases or ())
        return cls(tuple(outcome.result for outcome in outcomes.values()), cases, tree)
