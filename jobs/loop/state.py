"""The state of a run, and the facts that follow from it. Only `fold` writes to it."""

from dataclasses import dataclass, field
from datetime import datetime

from jobs.loop.endings import Outcome
from jobs.loop.events import Ended
from jobs.loop.inputs import ALL_RED, Goal, Start
from jobs.loop.kinds import PullRequestChange, RunKind, SliceRun
from jobs.loop.records import Caps, Obligation, Question, RunRules, Stage, Tick, Trees
from jobs.loop.state_parts import (
    BaselineFacts,
    CodeProgress,
    Dialogue,
    GitState,
    Judgements,
    Retries,
    Round,
    Scheduled,
    SliceProgress,
    SpecProgress,
    Spending,
    TestProgress,
)
from jobs.loop.verdict import Violation
from jobs.object_ids import CommitId


@dataclass
class State:
    """Everything that a run's ledger adds up to."""

    run: str
    start: Start
    goal: Goal
    blueprint: str
    kind: RunKind
    began: datetime
    updated: datetime
    fact_count: int = 0  # the ledger's events, less the decisions
    rules: RunRules = field(default_factory=RunRules)
    notes: list[str] = field(default_factory=list)
    ticks: list[Tick] = field(default_factory=list)
    ending: Ended | None = None
    endings: int = 0  # so far: each is announced once

    git: GitState = field(default_factory=GitState)
    baseline: BaselineFacts = field(default_factory=BaselineFacts)
    dialogue: Dialogue = field(default_factory=Dialogue)
    spending: Spending = field(default_factory=Spending)
    round: Round = field(default_factory=Round)

    # `restart` forgets these.
    spec: SpecProgress = field(default_factory=SpecProgress)
    tests: TestProgress = field(default_factory=TestProgress)
    slices: SliceProgress = field(default_factory=SliceProgress)
    code: CodeProgress = field(default_factory=CodeProgress)
    judgements: Judgements = field(default_factory=Judgements)
    retries: Retries = field(default_factory=Retries)
    scheduled: Scheduled = field(default_factory=Scheduled)

    @property
    def branch(self) -> str:
        """The name of the run's branch."""
        return self.kind.branch if isinstance(self.kind, PullRequestChange) else f"trueloop/{self.run}"

    @property
    def trees(self) -> Trees:
        """The trees of a run that has been opened."""
        assert self.git.trees, "the run has not been opened"
        return self.git.trees

    @property
    def outcome(self) -> Outcome | None:
        """How the run ended, or None while it is going."""
        return self.ending.outcome if self.ending else None

    @property
    def is_live(self) -> bool:
        """Whether the run is going, or waiting for a person."""
        return self.outcome in (None, "waiting")

    @property
    def is_stopped(self) -> bool:
        """Whether a person has stopped the run, even if it has yet to end."""
        return any(end and end.reason == "person" for end in (self.scheduled.end, self.ending))

    @property
    def under_ci_repair(self) -> CommitId | None:
        """The commit that failed the repository's own CI, while the run is repairing that."""
        failed = [each.input.head for each in self.dialogue.receipts.values() if each.input.kind == "ci_failure"]
        return self.git.head if self.round.ci_repairs and not self.ending and self.git.head in failed else None

    @property
    def green(self) -> CommitId | None:
        """The one commit for which success may be reported."""
        return self.git.head if self.outcome == "converged" else None

    @property
    def caps(self) -> Caps:
        """The operator's caps, or a slice's share. A repository can lower them, and never raise them."""
        given = self.kind.caps if isinstance(self.kind, SliceRun) else self.spending.operator_caps
        rules = self.rules
        return Caps(
            dollars=given.dollars if rules.budget is None else min(given.dollars, rules.budget),
            tokens=given.tokens,
            turns=min(given.turns, rules.max_turns or given.turns),
            minutes=min(given.minutes, rules.max_minutes or given.minutes),
        )

    @property
    def unspent(self) -> tuple[float, int]:
        """The dollars and unpriced tokens that are neither spent nor allotted to a running slice."""
        kinds = [assigned.start.run_kind for assigned in self.slices.running]
        allotted = [kind.caps for kind in kinds if isinstance(kind, SliceRun)]
        usage = self.spending.usage
        return (
            self.caps.dollars - usage.dollars - sum(caps.dollars for caps in allotted),
            self.caps.tokens - usage.unpriced_tokens - sum(caps.tokens for caps in allotted),
        )

    @property
    def uses_spec(self) -> bool:
        """Whether the run entered the loop at an operator that works with a spec."""
        return self.spec.entry not in ("fix", "verify", None)

    @property
    def code_first(self) -> bool:
        """Whether the spec describes code that exists, so that its tests should pass at once."""
        if isinstance(self.kind, SliceRun):
            return self.kind.code_first
        return self.spec.entry in ("distill", "propagate", "weed")

    @property
    def is_implemented(self) -> bool:
        """Whether the work holds anything that an implementer has written since the run last converged."""
        return self.trees.work != self.trees.interface

    @property
    def checks_only(self) -> bool:
        """Whether the run judges a tree without working on it."""
        return not self.kind.iterates or all(stage.verify_only for stage in self.rules.stages)

    @property
    def stage(self) -> Stage:
        """The blueprint's current stage."""
        return self.rules.stages[min(self.code.stage, len(self.rules.stages) - 1)]

    @property
    def seen_red(self) -> bool:
        """Whether a test that still stands was seen to fail without the change, or such work has converged."""
        return self.git.converged_once or any(disposition.seen_red for disposition in self.tests.dispositions)

    @property
    def withheld_patch(self) -> str | None:
        """The run's change to workflows, which a person has yet to push."""
        return "".join(file.patch for file in self.code.withheld if file.patch) or None

    @property
    def open_questions(self) -> list[Question]:
        """The questions that are neither answered nor withdrawn."""
        closed = self.dialogue.answers.keys() | self.dialogue.withdrawn
        return [question for question in self.dialogue.questions.values() if question.number not in closed]

    @property
    def next_question(self) -> int:
        """The number that the next question gets."""
        return max(self.dialogue.questions, default=self.start.first_question - 1) + 1

    @property
    def unsourced(self) -> list[str]:
        """The constructs that the run changed with nobody's word for it. A slice's parent has traced its own."""
        if isinstance(self.kind, SliceRun):
            return []
        return [construct.key for construct in self.spec.change.edited if not self.spec.sources.get(construct.key)]

    @property
    def obligations(self) -> list[Obligation]:
        """The spec's obligations in scope, and those that the run took on beside them."""
        return [*self.spec.change.obligations, *self.tests.extra_obligations]

    @property
    def unaccounted(self) -> list[Obligation]:
        """The obligations that have no disposition in their present form."""
        accounted = {pair for disposition in self.tests.dispositions for pair in disposition.obligations.items()}
        return [each for each in self.obligations if (each.id, each.fingerprint) not in accounted]

    @property
    def red_base(self) -> list[Violation]:
        """What failed before the run began, and has not been excused."""
        red = self.baseline.preflight.red if self.baseline.preflight else ()
        return [violation for violation in red if violation.token not in self.dialogue.allowed]

    @property
    def allowable(self) -> list[Violation]:
        """What a person could accept with `allow` right now."""
        verdict = self.judgements.last_verdict
        violations = [*verdict.violations, *verdict.red_before] if verdict else []
        passed_over = {each.token for each in violations if each.waived}
        by_token = {
            each.token: each for each in [*violations, *self.red_base] if each.token not in {None, *passed_over}
        }
        return [violation for token, violation in by_token.items() if token not in self.dialogue.allowed]

    @property
    def asks_consent(self) -> bool:
        """Whether the run has ended by asking a person to accept some edits."""
        return self.ending is not None and self.ending.reason == "guard"

    @property
    def awaiting_consent(self) -> list[Violation]:
        """The edits that a person can accept, and has not."""
        return [violation for violation in self.allowable if violation.asks]

    @property
    def work_is_on_branch(self) -> bool:
        """Whether the branch was given the work as it stands."""
        return self.git.trees is not None and self.git.work_on_branch == self.git.trees.work

    def tokens_for(self, name: str | None) -> frozenset[str]:
        """Return the tokens that `allow NAME` would accept or, with no name, those that need not be named."""
        if name is None:
            named_only = {violation.path for violation in self.awaiting_consent if violation.by_name}
            violations = [violation for violation in self.awaiting_consent if violation.path not in named_only]
        elif (name := name.strip().strip("`")) == ALL_RED:
            verdict = self.judgements.last_verdict
            violations = [*self.red_base, *(verdict.red_before if verdict else ())]
        else:
            violations = [violation for violation in self.allowable if violation.name == name]
        return frozenset(violation.token for violation in violations if violation.token)
