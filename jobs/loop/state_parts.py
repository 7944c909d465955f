"""The parts that make up a run's state, one for each concern."""

from collections import Counter
from dataclasses import dataclass, field

from jobs.loop.effects import InputResult
from jobs.loop.endings import Outcome
from jobs.loop.events import Classification, Delivery, SliceAssigned, TurnRejected, Weeded
from jobs.loop.inputs import Input, Reply, Review, ReviewComment
from jobs.loop.records import (
    Answer,
    Candidate,
    Caps,
    Citation,
    Disposition,
    Entry,
    Finding,
    Obligation,
    Question,
    Slice,
    SpecChange,
    SpecOperator,
    TestChange,
    Tick,
    Trees,
    WithheldFile,
)
from jobs.loop.steps import End, Step
from jobs.loop.usage import Usage
from jobs.loop.verdict import Preflight, Probe, Verdict, Violation
from jobs.object_ids import CommitId, TreeId


@dataclass
class GitState:
    """Where the run stands in git."""

    base: CommitId | None = None  # None until the run is opened
    base_branch: str | None = None
    trees: Trees | None = None
    head: CommitId | None = None  # None until there is a branch
    delivered: Delivery | None = None  # what the head holds
    title: str | None = None  # for the pull request; without one, the goal's
    template: str | None = None  # the project's, for the pull request's description
    converged_once: bool = False  # the baseline holds work of this run that has converged
    human_pushed: bool = False
    merged: bool = False  # the pull request was merged
    work_on_branch: TreeId | None = None  # the work as it was when it was last put there
    had_removal: bool = False  # people have force-pushed commits off the base or the branch
    spec_clash: str | None = None  # what did not land in the project's record


@dataclass
class BaselineFacts:
    """What preparing found out about the baseline."""

    preflight: Preflight | None = None
    is_pending: bool = False  # the preflight is still going on
    has_spec: bool = False
    accepted_metrics: dict[str, float] = field(default_factory=dict)


@dataclass
class Receipt:
    """What came of an input, so that its author can be told."""

    input: Input
    result: InputResult | None = None  # None only until the policy has responded
    answered: tuple[int, ...] = ()  # the questions that it answered
    follow_up: str = ""


@dataclass
class Remark:
    """A review comment, and what was done about it."""

    comment: ReviewComment
    classification: Classification
    done: str = ""


@dataclass
class Dialogue:
    """What people have told the run, and what it has asked them."""

    receipts: dict[str, Receipt] = field(default_factory=dict)  # by input id, in order
    questions: dict[int, Question] = field(default_factory=dict)
    answers: dict[int, Answer] = field(default_factory=dict)
    withdrawn: set[int] = field(default_factory=set)  # questions closed without an answer
    requests: dict[str, ReviewComment] = field(default_factory=dict)  # changes of intent, as R1, R2, ...
    remarks: dict[str, Remark] = field(default_factory=dict)  # by comment id
    allowed: frozenset[str] = frozenset()  # the tokens of violations that a person accepted


@dataclass
class Spending:
    """What the run has spent since it began."""

    operator_caps: Caps = field(default_factory=Caps)
    usage: Usage = field(default_factory=Usage)
    by_run: dict[str, Usage] = field(default_factory=dict)  # the parts of `usage`: its own, and each slice's
    turns: int = 0
    attempts: Counter[str] = field(default_factory=Counter)  # finished turns, by phase


@dataclass
class Round:
    """What has been spent since a person's last input."""

    turns: int = 0
    seconds: float = 0
    ticks: list[Tick] = field(default_factory=list)
    ci_repairs: int = 0
    distillations: int = 0
    test_repairs: int = 0
    reviews_with_findings: int = 0
    claims: int = 0  # workers that have taken the run since it last finished a step


@dataclass
class SpecProgress:
    """The loop's entry, and the change to the spec."""

    entry: Entry | None = None
    entry_why: str = ""
    change: SpecChange = field(default_factory=SpecChange)
    previous: SpecChange = field(default_factory=SpecChange)  # the version before `change`
    sources: dict[str, tuple[Citation, ...]] = field(default_factory=dict)  # by construct
    code_files: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by construct
    adopted: frozenset[str] = frozenset()  # constructs in scope because they were asked for, not changed
    approved: bool = False
    summary: str = ""
    new_answers: list[int] = field(default_factory=list)  # not yet written into the spec
    new_requests: list[str] = field(default_factory=list)  # not yet written into the spec


@dataclass
class TestProgress:
    """The tests that stand for the spec's obligations."""

    dispositions: list[Disposition] = field(default_factory=list)
    interface: list[str] = field(default_factory=list)
    changed: list[TestChange] = field(default_factory=list)  # existing tests that propagate rewrote
    held_out_failures: Counter[str] = field(default_factory=Counter)  # how often each file has failed
    revealed: set[str] = field(default_factory=set)  # the files that were held out, and are now visible
    extra_obligations: list[Obligation] = field(default_factory=list)  # beside the spec's: reproductions, seams
    retired: list[Disposition] = field(default_factory=list)  # their tests were for an earlier spec
    faults: tuple[str, ...] = ()  # lint or syntax errors for propagate to mend


@dataclass
class SliceProgress:
    """The child runs that build parts of a large change."""

    plan: tuple[Slice, ...] | None = None  # None until cut; empty for a change made in one piece
    assigned: dict[str, SliceAssigned] = field(default_factory=dict)
    merged: dict[str, Outcome] = field(default_factory=dict)

    @property
    def running(self) -> list[SliceAssigned]:
        """The slices that were assigned and have not been merged."""
        return [assigned for name, assigned in self.assigned.items() if name not in self.merged]


@dataclass
class CodeProgress:
    """The implementer's work."""

    stage: int = 0
    turns: int = 0  # in this tick
    items: dict[str, tuple[str, ...]] = field(default_factory=dict)  # for derived checks, by stage
    summary: str = ""  # the implementer's own words: never a verdict
    subject: str = ""  # for the commit
    limits: tuple[str, ...] = ()  # what the implementer says that the change does not handle
    sections: dict[str, str] = field(default_factory=dict)  # its answers to the pull request's template
    rival: Candidate | None = None  # a second implementation, until one of the two is chosen
    rival_is_tied: bool = False  # weed is to see both
    fixes: list[str] = field(default_factory=list)  # asked of the implementer, until the checks pass
    conflicts: tuple[str, ...] = ()
    withheld: tuple[WithheldFile, ...] = ()  # part of the work, and in none of its trees


@dataclass
class Judgements:
    """What the checks, the guards and weed have said of the work."""

    verdict: Verdict | None = None  # on the work as it stands
    last_verdict: Verdict | None = None  # perhaps on earlier work
    findings: tuple[Finding, ...] | None = None  # weed's, on the work as it stands
    probes: dict[TreeId, Probe] = field(default_factory=dict)  # by the tree that was probed
    reviews: list[Weeded] = field(default_factory=list)  # all of weed's so far
    advice_was_heard: bool = False  # the implementer has had a turn since the findings
    warned: frozenset[str] = frozenset()  # concerns that the implementer has had its one chance to repair
    reasons: dict[str, str] = field(default_factory=dict)  # by path: the implementer's, for edits that need consent
    waived: dict[str, Violation] = field(default_factory=dict)  # reported even after their verdict is gone
    must_rerun: bool = False  # the next verification reuses no remembered result

    @property
    def awaits_second_review(self) -> bool:
        """Whether the last review changed the code, or tried to."""
        return bool(self.reviews and self.reviews[-1].revision)

    @property
    def drift(self) -> list[Finding]:
        """Weed's findings that the run must deal with. Advice that the implementer declined is only reported."""
        blocking = [finding for finding in self.findings or () if finding.blocks]
        return [finding for finding in blocking if not (finding.is_advice and self.advice_was_heard)]


@dataclass
class Retries:
    """Turns whose work was not accepted."""

    drafts: dict[str, TreeId] = field(default_factory=dict)  # by phase: the tree that its last turn left
    rejections: list[TurnRejected] = field(default_factory=list)

    def rejections_of(self, phase: str) -> list[TurnRejected]:
        """Return the phase's rejections since it was last accepted."""
        return [rejection for rejection in self.rejections if rejection.phase == phase]

    @property
    def review_sent_back(self) -> TurnRejected | None:
        """The rejection that holds a sound review, if weed is to try its edits again."""
        return next((rejection for rejection in self.rejections if rejection.review), None)

    def drop_drafts(self) -> None:
        """Forget the drafts, and any review that waits with one."""
        self.drafts = {}
        self.rejections = [rejection for rejection in self.rejections if not rejection.review]

    def forget(self, phase: str) -> None:
        """Forget a phase's earlier tries."""
        self.drafts.pop(phase, None)
        self.rejections = [rejection for rejection in self.rejections if rejection.phase != phase]


@dataclass
class Scheduled:
    """Work that the policy has called for and that is not yet done."""

    steps: set[Step] = field(default_factory=lambda: {Step.PREPARE})
    operator: SpecOperator | None = None
    entry: Entry | None = None  # where a person has said to enter
    end: End | None = None
    replies: list[Reply] = field(default_factory=list)  # for an engine to read
    reviews: list[Review] = field(default_factory=list)  # for an engine to read
