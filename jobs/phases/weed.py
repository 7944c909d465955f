"""Have a second engine, in a clean context, review the work as the maintainer would, and against the spec."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal

from pydantic import Field

from jobs.loop.cases import TestRef
from jobs.loop.events import CandidateChosen, Event, Weeded
from jobs.loop.policy.judging import (
    budget_for_tests,
    can_spare_a_review,
    finding_kind,
    has_been_gone_over,
    is_for_implementer,
    may_revise_code,
    needs_a_person,
)
from jobs.loop.policy.limits import MAX_KNOWN_LIMITS
from jobs.loop.records import Finding, FindingKind, Question, Revision, Trees
from jobs.object_ids import TreeId
from jobs.phases.candidates import choose_rival
from jobs.phases.context import RunContext
from jobs.phases.failures import reject_if_any
from jobs.phases.reproductions import with_reproductions
from jobs.phases.results import ConstructName, Line, Paragraph, Passage, Result, clipped
from jobs.phases.review_edits import ReviewEdits, with_review_edits
from jobs.phases.rewritten_tests import Replacement, replaceable_tests
from jobs.phases.second_try import account_of_first_try, or_first_try, sent_back, with_first_try
from jobs.phases.turns import TurnOutput, TurnRequest, run_turn

MAX_FINDINGS = 30
NEARBY_LINES = 10  # a finding this close to a changed line is the run's own
RIVAL_PATCH = ".trueloop-b.patch"  # in weed's tree, to turn the first implementation into the second

_HEADLINES = {
    "unspecified": "The code does something that nobody asked for.",
    "unsupported": "The spec says more than its sources support.",
    "spec-bug": "The spec seems wrong.",
    "code-bug": "Review keeps finding new faults in this change, and the work so far is on the branch.",
}
_DEFAULT_OPTIONS = {
    "unspecified": ("Remove it from the code", "Keep it, and add it to the spec", "Keep it, and leave it unspecified"),
    "unsupported": ("The spec is right as it stands", "Take that out of the spec"),
    "spec-bug": ("Change the spec as described", "The spec is right as it stands"),
    "code-bug": ("Fix this too", "Leave it as a known limit"),
}


class ReviewFinding(Result):
    """One thing that the reviewer has to say."""

    kind: FindingKind
    name: ConstructName = Field("", description="The nearest construct, such as `Renew`, if there is a spec.")
    path: str
    line: int
    summary: Paragraph = Field(
        description="One or two sentences that a maintainer understands without the spec at hand."
    )
    reproduction: Passage = Field("", description="For a bug: the input, and the actual and the expected result.")
    test: TestRef | None = Field(None, description="For a bug: the test that you added, which fails now.")
    options: list[Line] = Field([], max_length=4, description="For a person's decision: each possible behaviour.")
    recommendation: Annotated[str, clipped(1000)] = Field("", description="Which option you would take, and why.")


class CodeRevision(Result):
    """An account of the reviewer's own change to the code."""

    reason: Paragraph = Field(description="What you changed, and why.")
    summary: Passage = Field(
        "", description="Two or three sentences for a maintainer on the whole change, as it is now."
    )
    limits: list[Line] | None = Field(
        None, description="All that it still knowingly does not handle, one sentence each. Null keeps its author's."
    )


class WeedResult(Result):
    """The review."""

    findings: list[ReviewFinding] = Field(max_length=MAX_FINDINGS)
    edited: list[str] = Field([], description="Each file that you changed, added or removed for the pull request.")
    replaced: list[Replacement] = Field(
        [], description="One for each test written before the code that you edited, merged, moved or removed."
    )
    revision: CodeRevision | None = Field(None, description="Only if you changed the code.")


class WeedChoiceResult(WeedResult):
    """The better of the two implementations, and the review of that one."""

    choice: Literal["a", "b"] = "a"
    why: Line = Field("", description="One sentence on what makes it the better.")


def weed(run: RunContext) -> list[Event]:
    """Review the work, and finish it. If two implementations pass the tests, choose between them first."""
    state, repo, trees = run.state, run.repo, run.state.trees
    rival = state.code.rival
    tree = trees.work
    as_written = (rival.as_written or rival.tree) if rival else trees.work
    values = {
        "whole": _covers_whole_spec(run),
        "specs": list(run.spec(trees.work).files),
        "untested": [disposition for disposition in state.tests.dispositions if disposition.kind == "structural"],
        "changed_lines": _changed_lines(run, trees.work),
        "may_revise": may_revise_code(state),
        "may_only_add": has_been_gone_over(state),
        "replaceable": replaceable_tests(run),
        "red": {test for each in state.tests.dispositions if each.kind == "new" for test in each.tests},
        "first": _present(run, trees.work, trees.work, state.code.limits),
        "second": None,
        "second_fails": rival.fails if rival else "",
        "rival_file": RIVAL_PATCH,
        "test_budget": budget_for_tests(state, _added_test_lines(run, as_written)),
    }
    if rival:
        values["second"] = _present(run, rival.tree, as_written, rival.limits)
        tree = repo.edit(tree, {RIVAL_PATCH: repo.store(repo.patch(trees.work, as_written).encode(errors="replace"))})
    result = WeedChoiceResult if rival and not rival.fails else WeedResult
    is_second_try = state.retries.review_sent_back is not None
    return _review(run, TurnRequest("weed", result, tree, values, resumes_drafts=is_second_try))


def _review(run: RunContext, request: TurnRequest[WeedResult]) -> list[Event]:
    """Take the turn. A second try that fails gives way to the first, unless it saw a fault: that must be heard."""
    began, saw_a_fault = time.monotonic(), False

    def accept(run: RunContext, turn: TurnOutput[WeedResult]) -> list[Event]:
        nonlocal saw_a_fault
        is_barred_revision = turn.result.revision is not None and not may_revise_code(run.state)
        saw_a_fault = is_barred_revision or any(finding.kind != "note" for finding in turn.result.findings)
        return _accept(run, turn, began)

    events = run_turn(run, request, accept)
    rejections = run.state.retries.rejections_of("weed")
    return or_first_try(rejections[-1], events) if rejections and not saw_a_fault else events


def _present(run: RunContext, tree: TreeId, as_written: TreeId, limits: Sequence[str]) -> dict[str, object]:
    """Gather what the prompt shows of one implementation."""
    return {
        "patch": _code_patch(run, tree),
        "tests": _test_patch(run, as_written),
        "limits": limits,
        "probe": run.state.judgements.probes.get(tree),
    }


def _covers_whole_spec(run: RunContext) -> bool:
    state = run.state
    return state.uses_spec and (state.spec.entry == "weed" or not state.spec.change.constructs)


def _code_patch(run: RunContext, tree: TreeId) -> str:
    origin = run.state.trees.origin
    return run.repo.patch(origin, run.with_files_from(tree, source=origin, only=run.is_spec_or_test))


def _test_patch(run: RunContext, tree: TreeId) -> str:
    origin = run.state.trees.origin
    return run.repo.patch(origin, run.with_files_from(origin, source=tree, only=run.config.is_test))


def _added_test_lines(run: RunContext, tree: TreeId) -> int:
    return len(re.findall(r"^\+(?!\+\+ )", _test_patch(run, tree), re.M))


def _changed_lines(run: RunContext, tree: TreeId) -> int:
    return len(re.findall(r"^[+-](?!\+\+ |-- )", _code_patch(run, tree), re.M))


def _accept(run: RunContext, turn: TurnOutput[WeedResult], began: float) -> list[Event]:
    before, first_try = run, run.state.retries.review_sent_back
    chosen = first_try.choice if first_try else _choice(run, turn.result)
    edits = _edits(run, turn, chosen)
    if chosen:
        run = run.after(chosen)
    trees = run.state.trees
    as_reviewed = run.with_files_from(trees.work, source=edits.tree, only=edits.names)
    owner_of = run.state.spec.change.owner_of
    reported = [each.model_copy(update={"name": owner_of(each.name)}) for each in turn.result.findings]
    reject_if_any(problem for each in reported for problem in _unfounded(run, each, as_reviewed))
    findings, questions = _classify(run, reported, trees)
    event = Weeded(findings=findings, questions=questions, changed_lines=_changed_lines(run, trees.work))
    event, problems = with_review_edits(run, event, edits)
    if first_try and first_try.review:
        event = with_first_try(event, first_try.review)
    elif problems and not any(finding.blocks for finding in findings):  # or else another review follows anyway
        draft = run.with_files_from(as_reviewed, source=turn.tree, only=RIVAL_PATCH.__eq__)
        rejection = sent_back(event, chosen, draft, problems, edits.replacements)
        after = before.after(rejection.model_copy(update={"turn": turn.record}))
        if can_spare_a_review(after.state, time.monotonic() - began):
            return [rejection]
    event = with_reproductions(run, event, event.trees or trees, turn.tree)
    return [chosen, event] if chosen else [event]


def _edits(run: RunContext, turn: TurnOutput[WeedResult], chosen: CandidateChosen | None) -> ReviewEdits:
    """Gather weed's edits. If it chose the second implementation, that one's own tests count among them."""
    result, rival = turn.result, chosen.rival if chosen else None
    paths = {*result.edited, *(test.file for each in result.replaced for test in (each.old, *each.new))}
    if rival and rival.as_written:
        paths.update(change.path for change in run.repo.changes(rival.tree, rival.as_written))
    said = result.revision
    work = rival.tree if rival else run.state.trees.work
    named_before, said_before = account_of_first_try(run, work)
    paths |= named_before
    revision = said_before or Revision(limits=rival.limits if rival else run.state.code.limits)
    if said:  # a mended bug must not be lost for want of a name in `edited`
        changes = run.repo.changes(work, turn.tree)
        paths.update(change.path for change in changes if change.old and change.new)
        limits = revision.limits if said.limits is None else tuple(said.limits[:MAX_KNOWN_LIMITS])
        revision = Revision(reason=said.reason, summary=said.summary, limits=limits)
    left = run.with_files_from(turn.tree, source=work, only=RIVAL_PATCH.__eq__)
    return ReviewEdits(left, paths, result.replaced, revision)


def _choice(run: RunContext, result: WeedResult) -> CandidateChosen | None:
    rival = run.state.code.rival
    if not rival:
        return None
    if not isinstance(result, WeedChoiceResult):
        return CandidateChosen(rival=None, why=f"The other fails {rival.fails}.")
    return choose_rival(run, rival, result.why) if result.choice == "b" else CandidateChosen(rival=None, why=result.why)


def _classify(
    run: RunContext, reported: Sequence[ReviewFinding], trees: Trees
) -> tuple[tuple[Finding, ...], tuple[Question, ...]]:
    """Turn what weed reported into findings, with a question for each that a person must decide."""
    state = run.state
    findings = []
    questions: list[Question] = []
    for each in reported:
        finding = Finding(
            kind=finding_kind(state, each.name, each.kind),
            owner=each.name,
            path=each.path,
            line=each.line,
            summary=each.summary,
            reproduction=each.reproduction,
            ours=_is_ours(run, each, trees),
        )
        if needs_a_person(state, finding):
            questions.append(_ask_about(finding, each, state.next_question + len(questions)))
            finding = finding.model_copy(update={"question": questions[-1].number})
        elif finding.blocks and finding.kind == "code-bug" and is_for_implementer(state, finding):
            finding = finding.model_copy(update={"test": each.test})
        findings.append(finding)
    return tuple(findings), tuple(questions)


def _unfounded(run: RunContext, finding: ReviewFinding, work: TreeId) -> Iterator[str]:
    """Yield a problem if the finding names a construct, a file or a line that does not exist."""
    known = {*run.spec(work).constructs, *run.state.spec.change.fingerprints}
    if finding.name not in known and (finding.name or finding.kind == "unsupported"):
        yield f"`{finding.name}` is not a construct of the spec."
    content = run.repo.read(work, finding.path)
    if content is None:
        yield f"{finding.path} is not a file of the repository. Give paths from its root."
    elif not 1 <= finding.line <= content.count(b"\n") + 1:
        yield f"{finding.path} has no line {finding.line}."


def _is_ours(run: RunContext, finding: ReviewFinding, trees: Trees) -> bool:
    """Whether this run answers for the finding, rather than having found it adrift."""
    if _covers_whole_spec(run) or not finding.name or finding.name in run.state.spec.change.fingerprints:
        return True
    patch = run.repo.patch(trees.origin, trees.work, [finding.path], context=NEARBY_LINES)
    hunks = re.findall(r"^@@ -\S+ \+(\d+)(?:,(\d+))?", patch, re.M)
    return any(int(start) <= finding.line <= int(start) + int(length or 1) for start, length in hunks)


def _ask_about(finding: Finding, reported: ReviewFinding, number: int) -> Question:
    has_own_options = len(reported.options) > 1 and finding.kind != "code-bug"
    return Question(
        number=number,
        kind="drift",
        text=f"{_HEADLINES[finding.kind]} {finding.summary} Which do you want?",
        detail=f"{finding.path}:{finding.line}\n{finding.reproduction}".strip(),
        options=tuple(reported.options) if has_own_options else _DEFAULT_OPTIONS[finding.kind],
        recommendation=reported.recommendation,
        constructs=(finding.owner,) if finding.owner else (),
    )
