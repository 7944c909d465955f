"""The implementer's turns: write or repair code, and resolve conflicts. The next step judges the work, not this one."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from jobs.config.run_config import StageConfig
from jobs.errors import Cancelled
from jobs.git.merge import MARKER
from jobs.loop.events import Event, Implemented, Interrupted, Resolved, RivalImplemented
from jobs.loop.policy.judging import wants_a_rival
from jobs.loop.policy.limits import MAX_DISPUTES, MAX_KNOWN_LIMITS
from jobs.loop.records import Candidate, Question, Trees
from jobs.loop.sources import REASON_GIVEN
from jobs.loop.verdict import Violation
from jobs.object_ids import TreeId
from jobs.phases.consent import generated_files
from jobs.phases.context import RunContext
from jobs.phases.failures import WorkRejected, reject_if_any
from jobs.phases.pull_template import pull_template
from jobs.phases.results import Line, Paragraph, Passage, Result, SpecName, clipped
from jobs.phases.turns import TurnOutput, TurnRequest, engine_for, run_turn

MAX_CHECKS_SHOWN = 8
MAX_VIOLATIONS_SHOWN = 32
MAX_SUBJECT_SHOWN = 100
MAX_SECTIONS = 20


class Dispute(Result):
    """A test, or a part of the spec, that the implementer thinks is wrong."""

    test: Annotated[str, clipped(300)] = Field("", description="Its file and name, if it is a test that is wrong.")
    rule: SpecName = Field("", description="The construct or `Contract.Invariant`, if it is the spec that is wrong.")
    reason: Passage = Field(description="What it demands, and why that is wrong.")


class NeededEdit(Result):
    """Edits that only a person can accept, and why the goal cannot be met without them."""

    paths: list[str] = Field(description="Each file, from the repository's root.")
    reason: Line = Field(description="One sentence, which the maintainer reads beside each edit.")


class ReviewReply(Result):
    """What was done about one review comment."""

    id: str
    text: Paragraph


class TemplateSection(Result):
    """What a section of the project's pull request template asks."""

    heading: Line
    text: Paragraph


class ImplementResult(Result):
    """The implementer's account of its change."""

    summary: Passage = Field(
        "", description="Two or three sentences for a reviewer on the whole change, not just this turn."
    )
    subject: Annotated[str, clipped(200)] = Field(
        "", description="A commit subject for the whole change, in the project's style."
    )
    limits: list[Line] = Field([], description="What the change knowingly does not handle, one sentence each.")
    disputes: list[Dispute] = []
    needed_edits: list[NeededEdit] = Field(
        [], description="Only if you changed existing tests, the settings of checks or protected files."
    )
    replies: list[ReviewReply] = Field([], description="Only if review comments were given.")
    sections: list[TemplateSection] = Field([], description="Only if a pull request template was given.")
    items: list[str] | None = Field(None, description="Only if a list was asked for.")


class MergeTurnResult(Result):
    """An account of how the conflicts were resolved."""

    summary: str = ""


def implement(run: RunContext) -> list[Event]:
    """Have an engine write the code, or repair what fails. The first code of a run is written twice, side by side."""
    request = TurnRequest("implement", ImplementResult, run.state.trees.work, _prompt_values(run))
    if wants_a_rival(run.state) and not engine_for(run, "implement").is_recording:
        return _implement_twice(run, request)
    return [_implement_once(run, request)]


def _implement_once(run: RunContext, request: TurnRequest[ImplementResult]) -> Event:
    (event,) = run_turn(run, request, _accept)
    if isinstance(event, Interrupted) and event.tree:
        # Unfinished code needs no acceptance to become the work, since all work is verified.
        return event.model_copy(update={"trees": _with_work(run, event.tree), "tree": None})
    return event


def _implement_twice(run: RunContext, request: TurnRequest[ImplementResult]) -> list[Event]:
    """Run two implementers that cannot see each other. Either one's failure costs only its own turn.

    The second sees neither the spec nor its tests, only the person's words and the stubs. So weed has a whole pull
    request to draw on that does not share the spec's mistakes, or recite its clauses.
    """
    request = replace(request, side_by_side=2)
    baseline = run.state.trees.baseline
    without_tests = _with_generated_files_from(run, request.tree, baseline)
    stubs = run.with_files_from(without_tests, source=baseline, only=run.is_spec)
    values = {**request.values, "is_rival": True, "constructs": ()}
    unaided = replace(request, position=1, tree=stubs, values=values)
    _ = run.workspaces  # opened here, so that the threads share them
    with ThreadPoolExecutor(2) as pool:
        turns = pool.submit(_implement_once, run, request), pool.submit(_implement_unaided, run, unaided)
    first, second = (Interrupted() if isinstance(turn.exception(), Cancelled) else turn.result() for turn in turns)

    if not isinstance(second, Implemented) or not second.trees:
        return _alone(first, second)
    as_written = second.trees.work
    work = _with_generated_files_from(run, as_written, run.state.trees.interface)
    second = second.model_copy(update={"trees": _with_work(run, work)})
    if not isinstance(first, Implemented):
        return _alone(second, first)
    candidate = _as_candidate(second, as_written) if second.trees != first.trees else None
    return [first, RivalImplemented(candidate=candidate, turn=second.turn, notes=second.notes)]


def _alone(kept: Event, lost: Event) -> list[Event]:
    """Record one of the two turns, and only the cost of the other."""
    return [RivalImplemented(candidate=None, turn=lost.turn), kept]


def _implement_unaided(run: RunContext, request: TurnRequest[ImplementResult]) -> Event:
    """Take the second implementer's turn. Its edits to the generated tests' files are only a proposal to weed."""
    generated = generated_files(run)

    def accept(run: RunContext, turn: TurnOutput[ImplementResult]) -> list[Event]:
        edits = [
            NeededEdit(paths=[path for path in edit.paths if path not in generated], reason=edit.reason)
            for edit in turn.result.needed_edits
        ]
        with_spec = run.with_files_from(turn.tree, source=run.state.trees.interface, only=run.is_spec)
        result = turn.result.model_copy(update={"needed_edits": edits})
        return _accept(run, replace(turn, tree=with_spec, result=result))

    (event,) = run_turn(run, request, accept)
    return event


def _with_generated_files_from(run: RunContext, tree: TreeId, source: TreeId) -> TreeId:
    return run.with_files_from(tree, source=source, only=generated_files(run).__contains__)


def _as_candidate(event: Implemented, as_written: TreeId) -> Candidate:
    assert event.trees
    # What this implementer disputes matters only if its work is chosen, so weed hears of it and no person does.
    doubts = tuple(f"{question.text} {question.detail}" for question in event.questions)
    return Candidate(
        tree=event.trees.work,
        as_written=as_written,
        summary=event.summary,
        subject=event.subject,
        limits=event.limits + doubts,
        sections=event.sections,
        withheld=event.withheld or (),
    )


def resolve_conflicts(run: RunContext) -> list[Event]:
    """Have an engine resolve merge conflicts. Its work is verified like any other turn's."""
    return run_turn(run, TurnRequest("merge", MergeTurnResult, run.state.trees.work), _accept_resolution)


def _prompt_values(run: RunContext) -> dict[str, object]:
    state = run.state
    verdict = state.judgements.last_verdict
    judged = verdict or (None if state.uses_spec else state.baseline.preflight)
    checks = [check for check in judged.checks if check.blocks] if judged else []
    violations = [each for each in verdict.violations if each.blocks][:MAX_VIOLATIONS_SHOWN] if verdict else []
    return {
        "is_rival": False,
        "instructions": _stage(run).instructions,
        "wants_items": _wants_items(run),
        "subjects": "\n".join(subject[:MAX_SUBJECT_SHOWN] for subject in run.recent_subjects()),
        "pull_template": pull_template(run),
        "constructs": state.spec.change.constructs,
        "test_files": sorted({test.file for disposition in state.tests.dispositions for test in disposition.tests}),
        "checks": checks[:MAX_CHECKS_SHOWN],
        "violations": violations,
        "undo": _undo_patch(run, violations),
    }


def _undo_patch(run: RunContext, violations: list[Violation]) -> str | None:
    """Make a patch that restores protected files. Generated tests are in no commit that the engine could use."""
    paths = [
        each.path for each in violations if each.path and (each.guard == "protect" or run.is_spec_or_test(each.path))
    ]
    return run.repo.patch(run.state.trees.work, run.state.trees.interface, paths) if paths else None


def _stage(run: RunContext) -> StageConfig:
    stages = run.config.stages
    return stages[min(run.state.code.stage, len(stages) - 1)]


def _wants_items(run: RunContext) -> bool:
    """Whether a later stage derives its checks from a list that this one returns."""
    return any(later.derive and later.derive.source == _stage(run).name for later in run.config.stages)


def _accept(run: RunContext, turn: TurnOutput[ImplementResult]) -> list[Event]:
    result = turn.result
    if result.items is None and _lacks_items(run):
        raise WorkRejected(["The result has no `items`. Return the list, even if it is empty."], turn.tree)
    changed = {change.path for change in run.repo.changes(run.state.trees.interface, turn.tree)}
    reasons = _reasons_by_path(result.needed_edits, changed)
    contested = _contested_tests(run, turn.tree, changed, reasons)
    tree = run.with_files_from(turn.tree, source=run.state.trees.interface, only=contested.__contains__)
    implied = [Dispute(test=path, reason=reasons.get(path, result.summary)) for path in contested]
    disputes = enumerate((result.disputes or implied)[:MAX_DISPUTES], run.state.next_question)
    event = Implemented(
        trees=_with_work(run, tree),
        reasons={path: reason for path, reason in reasons.items() if path not in contested},
        summary=result.summary,
        subject=result.subject,
        limits=tuple(result.limits[:MAX_KNOWN_LIMITS]),
        items=None if result.items is None else tuple(result.items),
        sections=_by_heading(result.sections),
        replies={reply.id: reply.text for reply in result.replies},
        questions=tuple(_ask_about(run, dispute, number) for number, dispute in disputes),
    )
    return [event]


def _by_heading(sections: list[TemplateSection]) -> dict[str, str]:
    return {section.heading: section.text for section in sections[:MAX_SECTIONS]}


def _lacks_items(run: RunContext) -> bool:
    return _wants_items(run) and _stage(run).name not in run.state.code.items


def _reasons_by_path(edits: list[NeededEdit], changed: set[str]) -> dict[str, str]:
    return {path: edit.reason for edit in edits if edit.reason for path in edit.paths if path in changed}


def _contested_tests(run: RunContext, tree: TreeId, changed: set[str], reasons: dict[str, str]) -> list[str]:
    """List the generated tests that the implementer rewrote on purpose. Nobody can allow that, so it is a dispute."""
    verdict = run.state.judgements.last_verdict
    refused_before = {each.path for each in verdict.violations if each.blocks} if verdict else set()
    suspects = changed & generated_files(run) & (refused_before | reasons.keys())
    if not suspects:
        return []
    refused = {each.path for each in run.verifier.guard(run.reference_tree(), run.public(tree))}
    return sorted(suspects & refused)


def _accept_resolution(run: RunContext, turn: TurnOutput[MergeTurnResult]) -> list[Event]:
    marked = [path for path in run.state.code.conflicts if MARKER.search(run.repo.read(turn.tree, path) or b"")]
    reject_if_any((f"{path} still has conflict markers." for path in marked), turn.tree)
    return [Resolved(trees=_with_work(run, turn.tree))]


def _with_work(run: RunContext, tree: TreeId) -> Trees:
    trees = run.state.trees
    if run.config.specs_on_ref:  # the guards see only the public tree, so they could not protect the specs
        tree = run.with_files_from(tree, source=trees.interface, only=run.is_spec)
    return trees.replace(work=tree)


def _ask_about(run: RunContext, dispute: Dispute, number: int) -> Question:
    if dispute.rule or not dispute.test:
        where = f" in {dispute.rule}" if dispute.rule else ""
        return Question(
            number=number,
            kind="dispute",
            text=f"I think that the spec is wrong{where}. Is it?",
            detail=dispute.reason,
            options=("The spec is right: make the code follow it", f"The spec is wrong, {REASON_GIVEN}"),
            constructs=(dispute.rule,) if dispute.rule else (),
        )
    disputed = {
        name
        for disposition in run.state.tests.dispositions
        if any(test.is_named_in(dispute.test) or test.file == dispute.test for test in disposition.tests)
        for name in disposition.obligations
    }
    return Question(
        number=number,
        kind="dispute",
        text=f"I think that the test {dispute.test} is wrong. Is it?",
        test=dispute.test,
        detail=dispute.reason,
        options=("The test is right: make the code pass it", f"The test is wrong, {REASON_GIVEN}"),
        constructs=tuple(
            dict.fromkeys(each.invariant or each.owner for each in run.state.obligations if each.id in disputed)
        ),
    )
