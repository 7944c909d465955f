"""The values that events carry: caps, spec changes, questions, dispositions, findings, ticks and trees."""

import re
from typing import Literal

from jobs.loop.cases import TestName, TestRef
from jobs.object_ids import TreeId
from jobs.record import Record

SpecOperator = Literal["elicit", "distill", "tend"]
Operator = Literal["elicit", "distill", "tend", "propagate", "weed"]
Entry = Literal["elicit", "distill", "tend", "propagate", "weed", "verify", "fix"]


def construct_of(name: str) -> str:
    """Return the construct that a name belongs to: `Contract` for `Contract.Invariant`, and otherwise the name."""
    return re.sub(r"^([A-Z]\w*)\..*", r"\1", name)


class Caps(Record):
    """What a run may spend. Turns and minutes count from a person's last input; money and tokens from the start."""

    dollars: float = 10
    tokens: int = 5_000_000
    turns: int = 60
    minutes: int = 240


class Stage(Record):
    """One stage of a blueprint, as far as the policy needs to know it."""

    name: str = "act"
    verify_only: bool = False


class RunRules(Record):
    """The part of the repository's configuration that the policy and the reports need, under the same names."""

    spec: bool = True
    spike: bool = False
    stages: tuple[Stage, ...] = (Stage(),)
    max_repairs: int = 3
    max_ticks: int = 6
    ratify: bool = False
    auto_merge: bool = False
    specs_on_ref: bool = False
    budget: float | None = None
    max_turns: int | None = None
    max_minutes: int | None = None
    detected: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Citation(Record):
    """Where a construct comes from. The controller has found the quotation there."""

    kind: Literal["goal", "answer", "request", "precedent", "file", "commit"]
    ref: str = ""  # the question's number, the request's or decision's id, the file's path, the commit
    quote: str = ""
    line: int | None = None  # in a file, at the run's base
    url: str = ""
    invariant: str | None = None  # as `Contract.Invariant`; None if it is for the whole construct


class ChangedConstruct(Record):
    """A construct of the spec that the run answers for."""

    key: str
    kind: str
    path: str = ""
    line: int = 1
    fingerprint: str = ""
    change: Literal["added", "changed", "removed", "affected"] = "added"  # affected: by something that it uses
    uses: frozenset[str] = frozenset()  # directly or not
    # The lifecycle, contract, surface or rule chain that it belongs to. None if it only supports others.
    home: str | None = None


class Obligation(Record):
    """Something that a test must show."""

    id: str
    owner: str = ""  # the construct's key
    description: str = ""
    fingerprint: str = ""
    # reproduction: of a bug that weed found. fresh_cases: held-out tests in place of revealed ones.
    # upkeep: the seams between slices, or tests of what the spec no longer says.
    purpose: Literal["spec", "reproduction", "fresh_cases", "upkeep"] = "spec"

    @property
    def invariant(self) -> str | None:
        """The prose invariant or guarantee that it tests, as `Contract.Invariant`."""
        category, _, name = self.id.partition(".")
        return name if category in ("prose-invariant", "prose-guarantee") else None

    @property
    def names(self) -> set[str]:
        """The names that refer to it: its id, its construct's key and its invariant's name."""
        return set(filter(None, (self.id, self.owner, self.invariant)))


class SpecChange(Record):
    """What the run has changed in the spec, and so answers for."""

    constructs: tuple[ChangedConstruct, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    untouched: frozenset[str] = frozenset()  # of the constructs that questions name, those that exist outside this
    sentences: tuple[str, ...] = ()  # the change, in words
    lifecycles: dict[str, str] = {}  # Mermaid, by entity
    faults: tuple[str, ...] = ()  # errors and analysis findings that the base's spec does not have

    @property
    def edited(self) -> list[ChangedConstruct]:
        """The constructs whose own text changed, and which therefore need a source."""
        return [construct for construct in self.constructs if construct.change != "affected"]

    @property
    def fingerprints(self) -> dict[str, str]:
        """Each construct's fingerprint, by key."""
        return {construct.key: construct.fingerprint for construct in self.constructs}

    def owner_of(self, name: str) -> str:
        """Return the construct of the one invariant that has this bare name. Any other name is returned as it is."""
        owners = {each.owner for each in self.obligations if each.invariant == f"{each.owner}.{name}"}
        return owners.pop() if len(owners) == 1 and name not in self.fingerprints else name


class Question(Record):
    """Something that only a person can decide."""

    number: int
    # intent: raised while writing the spec. assumption: a construct with no source.
    # dispute: the implementer doubts a test or the spec. drift: the spec and the code differ, and either may be right.
    kind: Literal["intent", "assumption", "dispute", "drift"] = "intent"
    text: str
    detail: str = ""
    options: tuple[str, ...] = ()  # shown as a, b, c
    recommendation: str = ""
    constructs: tuple[str, ...] = ()  # the constructs, or single invariants, that depend on the answer
    test: TestName | None = None  # the test in dispute, as the implementer named it; the last option calls it wrong


class Answer(Record):
    """A person's answer to a question."""

    words: str  # theirs
    option: str | None = None  # the text of the option that they chose, if they chose one
    understood: str  # in full; for prose, an engine's reading, which is never a source
    by: str = ""
    url: str = ""


class Disposition(Record):
    """How some obligations are accounted for."""

    obligations: dict[str, str]  # id to fingerprint
    kind: Literal["new", "preserving", "covered", "structural"]
    tests: tuple[TestRef, ...] = ()
    held_out: tuple[TestRef, ...] = ()  # never publish these before they join `tests`
    reason: str = ""
    seen_red: bool = False
    delivered: bool = False  # its code is now part of the baseline, so it can be red no more

    @property
    def all_tests(self) -> tuple[TestRef, ...]:
        """The visible tests, then the held-out ones."""
        return self.tests + self.held_out


class TestChange(Record):
    """An existing test that propagate changed."""

    file: str
    because: str  # the construct whose change requires it
    how: str = ""


FindingKind = Literal[
    "code-bug",  # the code departs from the spec or the goal, or breaks what worked
    "docs",  # the change is not documented where this project would document it
    "complexity",  # a hack, or much more code than the change needs
    "spec-bug",
    "unspecified",  # the code does what the spec never mentions
    "unsupported",  # a rule says more than its source
    "aspirational",
    "intentional-gap",
    "note",  # a rare case, or an older bug: for the pull request, not for more code
]


class Finding(Record):
    """Something that weed saw in the work."""

    kind: FindingKind
    owner: str = ""  # the construct's key
    path: str = ""
    line: int | None = None
    summary: str
    reproduction: str = ""
    test: TestRef | None = None  # weed's own reproduction, which was seen to fail
    ours: bool = True  # false if it was adrift before this run
    question: int | None = None  # set if it was put to a person

    @property
    def blocks(self) -> bool:
        """Whether the run must deal with it, rather than only report it."""
        return self.ours and self.kind not in ("aspirational", "intentional-gap", "note")

    @property
    def is_advice(self) -> bool:
        """Whether it is a matter of judgement, on which the implementer may disagree."""
        return self.kind in ("docs", "complexity")


class WithheldFile(Record):
    """A change that only a person can push: to a workflow, or to a file that Git LFS keeps."""

    path: str
    text: str | None = None  # a workflow's new content; None if it is removed
    patch: str | None = None

    @property
    def is_in_lfs(self) -> bool:
        """Whether it is a file in Git LFS, whose content is neither kept nor shown."""
        return self.patch is None


class Candidate(Record):
    """A second implementation, made side by side with the first."""

    tree: TreeId
    as_written: TreeId | None = None  # with its author's own tests in the files that hold the generated ones
    summary: str = ""
    subject: str = ""
    limits: tuple[str, ...] = ()
    sections: dict[str, str] = {}
    withheld: tuple[WithheldFile, ...] = ()
    fails: str = ""  # the guards, checks or tests that it fails; if any, weed may draw on it but not choose it


class Revision(Record):
    """Weed's own change to the code, which another review must follow."""

    reason: str = ""
    summary: str = ""  # of the whole change, if the implementer's no longer fits
    limits: tuple[str, ...] = ()  # in place of the implementer's
    kept: bool = False  # the work passed with it


class Tick(Record):
    """The summary of one pass of the loop."""

    number: int
    passed: int | None = None  # tests; None with only exit codes to go on
    total: int | None = None
    failing: int = 0  # tests, other checks and guards
    drift: int | None = None  # weed's blocking findings; None if it did not run
    blocking: int = 0  # questions
    parked: int = 0
    flat: bool = False  # no better than the tick before

    @property
    def line(self) -> str:
        """The summary in one line, as reports show it."""
        checks = "checks " + ("failing" if self.failing else "passing")
        parts = [f"tick {self.number}", checks if self.total is None else f"tests {self.passed}/{self.total}"]
        if self.failing and self.total is not None and self.passed == self.total:
            parts.append(checks)
        drift = {None: "not run", 0: "clean", 1: "1 finding"}.get(self.drift, f"{self.drift} findings")
        parts += [f"weed {drift}", f"questions blocking {self.blocking} / parked {self.parked}"]
        return " · ".join([*parts, "no progress"] if self.flat else parts)


class Slice(Record):
    """A part of a spec change that a child run builds."""

    name: str
    constructs: tuple[str, ...]
    after: tuple[str, ...] = ()  # the slices that produce what it consumes


class Trees(Record):
    """The run's work, as git trees. Each of the first four builds on the one before."""

    origin: TreeId  # the base
    baseline: TreeId  # with what has converged, and what people pushed; guards take all of this as given
    interface: TreeId  # with the spec, the generated tests and the stubs
    work: TreeId  # with the implementation
    held_out: TreeId | None = None  # only the files that the implementer never sees

    @classmethod
    def at(cls, tree: TreeId) -> "Trees":
        """Return the trees of a run that has done nothing yet."""
        return cls(origin=tree, baseline=tree, interface=tree, work=tree)

    def replace(self, **trees: TreeId | None) -> "Trees":
        """Return a copy with some of the trees replaced."""
        return self.model_copy(update=trees)
