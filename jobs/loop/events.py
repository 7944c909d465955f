"""The events of a run. Its ledger is a list of these, and holds nothing else.

`Decided` records what the policy chose. Every other event records a fact. The `type` strings are stored.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import Field

from jobs.loop.effects import Effect
from jobs.loop.endings import OUTCOMES, Outcome, Reason
from jobs.loop.inputs import Input, Start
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
    Revision,
    RunRules,
    Slice,
    SpecChange,
    SpecOperator,
    TestChange,
    Tick,
    Trees,
    WithheldFile,
)
from jobs.loop.usage import Usage
from jobs.loop.verdict import Preflight, Probe, Verdict
from jobs.object_ids import CommitId, TreeId
from jobs.record import Record

Delivery = Literal["draft", "unverified", "converged"]


class TurnRecord(Record):
    """The engine turn behind an event, and what it cost."""

    phase: str
    engine: str = ""
    prompt_bytes: int = 0
    usage: Usage = Usage()


class BaseEvent(Record):
    """What any event can carry."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    seconds: float = 0
    turn: TurnRecord | None = None
    trees: Trees | None = None  # if they changed
    withheld: tuple[WithheldFile, ...] | None = None  # all that a person must push, if that may have changed
    questions: tuple[Question, ...] = ()  # newly asked
    notes: tuple[str, ...] = ()  # for every report from now on


class Decided(BaseEvent):
    """A rule of the policy responded to the fact before this."""

    type: Literal["decided"] = "decided"
    rule: str
    effects: tuple[Effect, ...]


class Claimed(BaseEvent):
    """A worker took the run. Any push by an earlier one now fails."""

    type: Literal["claimed"] = "claimed"
    caps: Caps


class InputReceived(BaseEvent):
    """An input was taken from the run's inbox."""

    type: Literal["heard"] = "heard"
    input: Input


class Opened(BaseEvent):
    """The base was pinned."""

    type: Literal["opened"] = "opened"
    base: CommitId
    base_branch: str | None
    head: CommitId | None = None  # of someone's own pull request


class Prepared(BaseEvent):
    """The configuration was read, and the checks were tried on the baseline."""

    type: Literal["prepared"] = "prepared"
    rules: RunRules
    preflight: Preflight
    has_spec: bool = False
    accepted_metrics: dict[str, float] = {}
    is_pending: bool = False  # setup works, and the checks are still running: `preflight` says nothing yet


class Preflighted(BaseEvent):
    """The checks on the baseline, which went on beside the first turn, have ended."""

    type: Literal["preflighted"] = "preflighted"
    preflight: Preflight


class Entered(BaseEvent):
    """The loop's entry was chosen."""

    type: Literal["entered"] = "entered"
    entry: Entry
    why: str = ""
    spec_change: SpecChange | None = None  # for an entry that takes the spec as it stands


class Specified(BaseEvent):
    """A turn that writes the spec was accepted."""

    type: Literal["specified"] = "specified"
    operator: SpecOperator
    edited: bool  # whether this turn changed any file
    spec_change: SpecChange
    sources: dict[str, tuple[Citation, ...]] = {}
    code_files: dict[str, tuple[str, ...]] = {}  # by construct: where its code is expected to lie
    summary: str = ""
    for_implementer: str = ""  # what a person wants of the code that no change of the spec implies
    retest: tuple[str, ...] = ()  # constructs whose tests a person has found wrong


class Classification(Record):
    """What a comment asks for. A remark asks for no change."""

    kind: Literal["intent", "implementation", "remark"]
    reply: str = ""


class Interpreted(BaseEvent):
    """An engine read a reply: what it answers, and what else it asks."""

    type: Literal["interpreted"] = "interpreted"
    input: str
    answers: dict[int, Answer] = {}
    follow_up: str = ""
    classification: Classification | None = None


class ReviewClassified(BaseEvent):
    """An engine told a review's comments apart."""

    type: Literal["sorted"] = "sorted"
    input: str
    comments: dict[str, Classification]


class Propagated(BaseEvent):
    """Stubs and tests were written, and each test came out as claimed."""

    type: Literal["propagated"] = "propagated"
    dispositions: tuple[Disposition, ...]
    interface: tuple[str, ...] = ()  # the new public names and signatures
    changed_tests: tuple[TestChange, ...] = ()


class Implemented(BaseEvent):
    """The implementer took a turn. Its work is yet to be judged."""

    type: Literal["implemented"] = "implemented"
    summary: str = ""
    subject: str = ""  # for the commit, in the project's style
    items: tuple[str, ...] | None = None  # for a later stage's derived checks
    replies: dict[str, str] = {}  # by review comment
    sections: dict[str, str] = {}  # for the pull request's template, by heading
    limits: tuple[str, ...] = ()  # what the implementer knows that the change does not handle
    reasons: dict[str, str] = {}  # by path: why it made an edit that needs a person's consent


class RivalImplemented(BaseEvent):
    """A second implementer took a turn, side by side with the first."""

    type: Literal["rival_implemented"] = "rival_implemented"
    candidate: Candidate | None  # None if its turn came to nothing, or to the same as the first


class CandidatesTied(BaseEvent):
    """The first implementation passes the guards and the run's own tests, and weed is to see it beside the second."""

    type: Literal["candidates_tied"] = "candidates_tied"
    rival: Candidate  # as formatted


class CandidateChosen(BaseEvent):
    """One of the two implementations became the work."""

    type: Literal["candidate_chosen"] = "candidate_chosen"
    rival: Candidate | None  # set if it was the second
    why: str


class Verified(BaseEvent):
    """The checks and guards judged the work."""

    type: Literal["verified"] = "verified"
    verdict: Verdict
    failed_held_out: tuple[str, ...] = ()  # held-out files with a failing test
    test_faults: tuple[str, ...] = ()  # lint or syntax errors in generated tests


class Probed(BaseEvent):
    """A tree's change was broken on purpose, to see what the run's tests notice."""

    type: Literal["probed"] = "probed"
    tree: TreeId
    probe: Probe


class Revealed(BaseEvent):
    """Held-out files joined the visible tests."""

    type: Literal["revealed"] = "revealed"
    files: tuple[str, ...]
    replace: bool  # whether fresh held-out cases are wanted in their place
    left_out: tuple[str, ...] = ()  # caught something, but stay held out: the project's commands would not run them


class Weeded(BaseEvent):
    """Weed reviewed the work."""

    type: Literal["weeded"] = "weeded"
    findings: tuple[Finding, ...] = ()
    changed_lines: int = 0  # of the code that it reviewed, so that its next turn can see the diff grow
    obligations: tuple[Obligation, ...] = ()  # one for each reproduction that it handed in
    dispositions: tuple[Disposition, ...] = ()
    rewritten: tuple[Disposition, ...] | None = None  # all of the run's, if its tests replaced generated ones
    revision: Revision | None = None


class TurnRejected(BaseEvent):
    """The controller sent a turn's work back."""

    type: Literal["rejected"] = "rejected"
    phase: str
    problems: tuple[str, ...]
    tree: TreeId | None = None  # the next try goes on from here
    no_red: bool = False  # all that is wrong is that nothing fails
    unsourced_numbers: tuple[str, ...] = ()  # constructs with a number that their sources lack
    review: Weeded | None = None  # weed's, less its refused edits: it stands unless the next try is accepted
    choice: CandidateChosen | None = None  # that came with the review


class Interrupted(BaseEvent):
    """A step ended early. Its turn still cost money, and its work is kept."""

    type: Literal["interrupted"] = "interrupted"
    reason: Reason | None = None  # why the run must end; None if the step is only to be done again
    detail: str = ""
    tree: TreeId | None = None  # unfinished work, from which the phase's next turn goes on


class SpendingFound(BaseEvent):
    """The tally holds spending that no event recorded, such as that of a turn whose worker died."""

    type: Literal["spending_found"] = "spending_found"
    run: str  # this run, or one of its slices
    usage: Usage


class Ticked(BaseEvent):
    """One pass of the loop is over."""

    type: Literal["ticked"] = "ticked"
    tick: Tick


class Sliced(BaseEvent):
    """The change was cut into slices, or left whole if there are none."""

    type: Literal["sliced"] = "sliced"
    slices: tuple[Slice, ...]


class SliceAssigned(BaseEvent):
    """A slice was given to a child run."""

    type: Literal["assigned"] = "assigned"
    name: str
    run: str
    start: Start  # kept, so that it can be sent again


class SliceMerged(BaseEvent):
    """A slice ended, and its work was merged into the parent's."""

    type: Literal["absorbed"] = "absorbed"
    name: str
    outcome: Outcome
    dispositions: tuple[Disposition, ...] = ()
    interface: tuple[str, ...] = ()
    changed_tests: tuple[TestChange, ...] = ()
    conflicts: tuple[str, ...] = ()
    failed_held_out: tuple[str, ...] = ()
    summary: str = ""
    usage: Usage = Usage()
    turns: int = 0
    obligations: tuple[Obligation, ...] = ()  # those that the slice took on beside the spec's
    seams: Obligation | None = None  # once the last is in: what the integration pass must test


class BaseRenamed(BaseEvent):
    """The base branch is gone, and another has taken its place."""

    type: Literal["base_renamed"] = "base_renamed"
    base_branch: str


class Removal(Record):
    """What came of a force-push, to the base or to the branch. The ledger's earlier work is dropped with it."""

    head: CommitId | None  # the branch from now on; None if there is none
    replaced: CommitId | None = None  # the branch before, if the run had to rebase it
    kept: CommitId | None = None  # in place of the ending's
    undone: tuple[str, ...] = ()  # files in which changes of the run's were lost, since they built on what was removed


class CommitsMerged(BaseEvent):
    """People's commits were merged into the work, from the branch or from the base."""

    type: Literal["moved"] = "moved"
    base: CommitId
    head: CommitId | None = None  # set if they came from the branch
    conflicts: tuple[str, ...] = ()
    spec_change: SpecChange | None = None
    sources: dict[str, tuple[Citation, ...]] = {}
    inherited: tuple[str, ...] = ()  # obligations that the base now has too, so that the run no longer answers for them
    untested: tuple[str, ...] = ()  # obligations whose tests those commits removed
    removal: Removal | None = None


class Resolved(BaseEvent):
    """An engine resolved the merge conflicts."""

    type: Literal["resolved"] = "resolved"


class Delivered(BaseEvent):
    """The branch was moved."""

    type: Literal["delivered"] = "delivered"
    what: Delivery
    head: CommitId | None  # None if there was nothing to put on a branch
    title: str | None = None  # for the pull request, in the project's style
    template: str | None = None  # the project's, for the description


class Landed(BaseEvent):
    """The project's record now knows that the work was merged."""

    type: Literal["landed"] = "landed"
    spec_clash: str | None = None  # a patch that did not land whole, since it would have erased an earlier run's lines


class Ended(BaseEvent):
    """The run ended. A person's input can set it going again."""

    type: Literal["ended"] = "ended"
    reason: Reason
    detail: str = ""  # the cause, where the state does not tell it
    kept: CommitId | None = None  # on the ledger's ref; its diff is the undelivered work
    by_a_push: bool = False  # people's commits could not be taken in, which is said only once

    @property
    def outcome(self) -> Outcome:
        """The outcome that the reason stands for."""
        return OUTCOMES[self.reason]


Event = Annotated[
    Decided
    | Claimed
    | InputReceived
    | Opened
    | Prepared
    | Preflighted
    | Entered
    | Specified
    | Interpreted
    | ReviewClassified
    | Propagated
    | Implemented
    | RivalImplemented
    | CandidatesTied
    | CandidateChosen
    | Verified
    | Probed
    | Revealed
    | Weeded
    | TurnRejected
    | Interrupted
    | SpendingFound
    | Ticked
    | Sliced
    | SliceAssigned
    | SliceMerged
    | BaseRenamed
    | CommitsMerged
    | Resolved
    | Delivered
    | Landed
    | Ended,
    Field(discriminator="type"),
]
