"""Fold a ledger into a state.

This only records. Whatever takes a limit or a rule is in `policy`, and arrives here as a `Decided` event, so a stored
ledger keeps its meaning when the policy changes.
"""

from collections.abc import Iterable
from functools import singledispatch

from jobs.errors import UserError
from jobs.loop import events as e
from jobs.loop.fold_effects import apply_effect
from jobs.loop.inputs import Reply, Review, Start
from jobs.loop.kinds import SliceRun
from jobs.loop.records import Citation, SpecChange, Trees
from jobs.loop.state import State
from jobs.loop.state_parts import Receipt, Remark
from jobs.loop.steps import End, Step
from jobs.loop.usage import Usage


def fold(run: str, events: Iterable[e.Event]) -> State:
    """Return the state that a run's events lead to."""
    first, *rest = events
    if not (isinstance(first, e.InputReceived) and isinstance(first.input, Start)):
        raise UserError(f"The ledger of run {run} does not begin with its goal.")
    start = first.input
    state = State(run, start, start.goal, start.blueprint, start.run_kind, began=first.at, updated=first.at)
    state.dialogue.receipts[start.id] = Receipt(start, "taken")
    if isinstance(start.run_kind, SliceRun):
        state.dialogue.allowed = start.run_kind.allowed
    for event in (first, *rest):
        apply(state, event)
    return state


def apply(state: State, event: e.Event) -> None:
    """Record one more event in the state."""
    if isinstance(event, e.Decided):
        for effect in event.effects:
            apply_effect(effect, state)
        return

    state.fact_count += 1
    state.updated = event.at
    state.round.seconds += event.seconds
    state.dialogue.questions.update((question.number, question) for question in event.questions)
    state.notes += [note for note in event.notes if note not in state.notes]
    if not isinstance(event, e.Claimed | e.InputReceived | e.SpendingFound):
        state.round.claims = 0
    if event.turn:
        _record_turn(state, event, event.turn)
    if event.trees:
        _record_trees(state, event.trees, only_tests_added=isinstance(event, e.Revealed))
    if event.withheld is not None:
        state.code.withheld = event.withheld
    _record(event, state)


def _record_turn(state: State, event: e.Event, turn: e.TurnRecord) -> None:
    state.spending.turns += 1
    _record_spending(state, state.run, turn.usage)
    state.round.turns += 1
    if not isinstance(event, e.Interrupted):
        state.spending.attempts[turn.phase] += 1

    retries = state.retries
    if not isinstance(event, e.TurnRejected | e.Interrupted):
        retries.forget(turn.phase)
    elif event.tree:
        retries.drafts[turn.phase] = event.tree


def _record_spending(state: State, run: str, usage: Usage) -> None:
    state.spending.usage += usage
    state.spending.by_run[run] = state.spending.by_run.get(run, Usage()) + usage


def _record_trees(state: State, trees: Trees, only_tests_added: bool) -> None:
    """Move the trees. No judgement carries over to a tree that was not judged."""
    before = state.git.trees
    state.git.trees = trees
    if trees != before:
        state.retries.drop_drafts()  # they would undo what has come in since
        state.code.rival = None
    if before is None or trees.work != before.work:
        state.judgements.verdict = None
        state.scheduled.steps.discard(Step.TICK)
        if not only_tests_added:
            state.judgements.findings = None
        elif before and (probe := state.judgements.probes.get(before.work)):
            state.judgements.probes[trees.work] = probe  # the held-out tests took part in it


@singledispatch
def _record(event: e.BaseEvent, state: State) -> None:
    """Record what is particular to the event's type."""
    raise TypeError(f"fold does not know {type(event).__name__}")


@_record.register
def _claimed(event: e.Claimed, state: State) -> None:
    state.spending.operator_caps = event.caps
    state.round.claims += 1


@_record.register
def _input_received(event: e.InputReceived, state: State) -> None:
    state.dialogue.receipts.setdefault(event.input.id, Receipt(event.input))


@_record.register
def _opened(event: e.Opened, state: State) -> None:
    state.git.base = event.base
    state.git.base_branch = event.base_branch
    state.git.head = event.head


@_record.register
def _prepared(event: e.Prepared, state: State) -> None:
    state.rules = event.rules
    state.baseline.preflight = event.preflight
    state.baseline.is_pending = event.is_pending
    state.baseline.has_spec = event.has_spec
    state.baseline.accepted_metrics = event.accepted_metrics | state.baseline.accepted_metrics
    state.scheduled.steps.discard(Step.PREPARE)


@_record.register
def _preflighted(event: e.Preflighted, state: State) -> None:
    state.baseline.preflight = event.preflight
    state.baseline.is_pending = False


@_record.register
def _entered(event: e.Entered, state: State) -> None:
    state.spec.entry = event.entry
    state.spec.entry_why = event.why
    state.scheduled.entry = None
    if event.spec_change:
        state.spec.change = event.spec_change
        state.spec.adopted = frozenset(event.spec_change.fingerprints)


@_record.register
def _specified(event: e.Specified, state: State) -> None:
    spec, dialogue = state.spec, state.dialogue
    for name in spec.new_requests:
        if remark := dialogue.remarks.get(dialogue.requests[name].id):
            remark.done = event.summary
    spec.code_files |= event.code_files
    spec.new_answers = []
    spec.new_requests = []
    if event.edited:
        spec.summary = event.summary
    if event.operator == "distill":
        state.round.distillations += 1
    state.scheduled.operator = None
    state.judgements.findings = None
    _record_spec(state, event.spec_change, event.sources)


@_record.register
def _interpreted(event: e.Interpreted, state: State) -> None:
    """Keep a request, so that its author can be told what came of it. The rest waits for the policy."""
    reply = state.dialogue.receipts[event.input].input
    if isinstance(reply, Reply) and event.classification and event.classification.kind != "remark":
        state.dialogue.remarks[reply.id] = Remark(reply.as_comment(), event.classification)


@_record.register
def _review_classified(event: e.ReviewClassified, state: State) -> None:
    review = state.dialogue.receipts[event.input].input
    assert isinstance(review, Review)
    for comment in review.comments:
        state.dialogue.remarks[comment.id] = Remark(comment, event.comments[comment.id])


@_record.register
def _propagated(event: e.Propagated, state: State) -> None:
    _record_tests(state, event)
    if state.tests.faults:
        state.round.test_repairs += 1
    state.judgements.probes = {}
    state.tests.retired = []
    state.tests.faults = ()
    state.judgements.verdict = None


@_record.register
def _implemented(event: e.Implemented, state: State) -> None:
    judgements, code = state.judgements, state.code
    shown = judgements.last_verdict.violations if judgements.last_verdict else ()
    judgements.warned = frozenset(violation.concern for violation in shown if violation.asks and violation.blocks)
    judgements.reasons |= event.reasons
    judgements.verdict = None
    judgements.advice_was_heard = True
    state.scheduled.steps.discard(Step.IMPLEMENT)

    code.turns += 1
    code.summary = event.summary or code.summary
    code.subject = event.subject or code.subject
    code.sections |= event.sections
    if event.summary or event.limits:
        code.limits = event.limits
    if event.items is not None:
        code.items[state.stage.name] = event.items
    for comment_id, reply in event.replies.items():
        if remark := state.dialogue.remarks.get(comment_id):
            remark.done = reply


@_record.register
def _rival_implemented(event: e.RivalImplemented, state: State) -> None:
    state.code.rival = event.candidate
    state.code.rival_is_tied = False


@_record.register
def _candidates_tied(event: e.CandidatesTied, state: State) -> None:
    state.code.rival = event.rival
    state.code.rival_is_tied = True


@_record.register
def _candidate_chosen(event: e.CandidateChosen, state: State) -> None:
    state.code.rival = None
    if event.rival:
        state.code.summary = event.rival.summary
        state.code.subject = event.rival.subject
        state.code.limits = event.rival.limits
        state.code.sections = dict(event.rival.sections)
        state.code.withheld = event.rival.withheld


@_record.register
def _verified(event: e.Verified, state: State) -> None:
    judgements = state.judgements
    judgements.verdict = judgements.last_verdict = event.verdict
    judgements.waived.update((violation.name, violation) for violation in event.verdict.violations if violation.waived)
    if event.verdict.if_allowed:
        judgements.warned |= {violation.concern for violation in event.verdict.violations if violation.asks}
    judgements.must_rerun = False
    state.tests.held_out_failures.update(event.failed_held_out)
    state.tests.faults = ()


@_record.register
def _probed(event: e.Probed, state: State) -> None:
    state.judgements.probes[event.tree] = event.probe


@_record.register
def _revealed(event: e.Revealed, state: State) -> None:
    tests = state.tests
    for position, disposition in enumerate(tests.dispositions):
        shown = tuple(test for test in disposition.held_out if test.file in event.files)
        hidden = tuple(test for test in disposition.held_out if test not in shown)
        tests.dispositions[position] = disposition.model_copy(
            update={"tests": disposition.tests + shown, "held_out": hidden}
        )
    tests.revealed.update(event.files)
    for file in (*event.files, *event.left_out):
        del tests.held_out_failures[file]


@_record.register
def _weeded(event: e.Weeded, state: State) -> None:
    state.retries.forget("weed")  # a review that was sent back may be taken with no turn
    state.judgements.findings = event.findings
    state.judgements.reviews.append(event)
    state.judgements.advice_was_heard = False
    if event.rewritten:
        state.tests.dispositions = list(event.rewritten)
    state.tests.dispositions += event.dispositions
    if event.revision and event.revision.kept:
        state.code.summary = event.revision.summary or state.code.summary
        state.code.limits = event.revision.limits
    if state.judgements.drift:
        state.round.reviews_with_findings += 1


@_record.register
def _turn_rejected(event: e.TurnRejected, state: State) -> None:
    state.retries.rejections.append(event)


@_record.register
def _interrupted(event: e.Interrupted, state: State) -> None:
    if event.reason:
        state.scheduled.end = End(event.reason, event.detail)


@_record.register
def _spending_found(event: e.SpendingFound, state: State) -> None:
    _record_spending(state, event.run, event.usage)


@_record.register
def _ticked(event: e.Ticked, state: State) -> None:
    state.ticks.append(event.tick)
    state.round.ticks.append(event.tick)
    state.code.turns = 0
    state.scheduled.steps.discard(Step.TICK)


@_record.register
def _sliced(event: e.Sliced, state: State) -> None:
    state.slices.plan = event.slices


@_record.register
def _slice_assigned(event: e.SliceAssigned, state: State) -> None:
    state.slices.assigned[event.name] = event
    state.spending.by_run.setdefault(event.run, Usage())


@_record.register
def _slice_merged(event: e.SliceMerged, state: State) -> None:
    state.slices.merged[event.name] = event.outcome
    state.tests.held_out_failures.update(event.failed_held_out)
    _record_tests(state, event)
    _record_conflicts(state, event.conflicts)
    state.code.summary = f"{state.code.summary} {event.summary}".strip()
    _record_spending(state, state.slices.assigned[event.name].run, event.usage)
    state.spending.turns += event.turns


@_record.register
def _base_renamed(event: e.BaseRenamed, state: State) -> None:
    state.git.base_branch = event.base_branch


@_record.register
def _commits_merged(event: e.CommitsMerged, state: State) -> None:
    state.git.base = event.base
    if event.removal:
        _record_removal(state, event.removal)
    if event.head:
        state.git.head = event.head
        state.git.delivered = "unverified"
        state.git.human_pushed = True
    else:
        state.scheduled.steps.discard(Step.UPDATE)
    _record_conflicts(state, event.conflicts)
    if event.spec_change:
        inherited = set(event.inherited)
        state.tests.dispositions = [
            each for each in state.tests.dispositions if not each.obligations.keys() <= inherited
        ]
        _record_spec(state, event.spec_change, event.sources)


@_record.register
def _resolved(event: e.Resolved, state: State) -> None:
    state.code.conflicts = ()


@_record.register
def _delivered(event: e.Delivered, state: State) -> None:
    state.git.head = event.head or state.git.head
    state.git.delivered = event.what
    state.git.title = event.title
    state.git.template = event.template
    state.scheduled.steps.discard(Step.DRAFT)
    if event.what != "draft":
        state.scheduled.steps.discard(Step.KEEP)
        state.git.work_on_branch = state.git.trees.work if state.git.trees else None
    if event.what == "converged":
        state.git.converged_once |= state.trees.work != state.trees.origin
        state.tests.dispositions = [each.model_copy(update={"delivered": True}) for each in state.tests.dispositions]


@_record.register
def _landed(event: e.Landed, state: State) -> None:
    state.scheduled.steps.discard(Step.LAND)
    state.git.spec_clash = event.spec_clash


@_record.register
def _ended(event: e.Ended, state: State) -> None:
    state.ending = event
    state.endings += 1
    state.scheduled.end = None


def _record_removal(state: State, removal: e.Removal) -> None:
    """Forget every commit and tree that may hold what people removed."""
    git = state.git
    git.had_removal = True
    git.head = removal.head
    git.work_on_branch = None
    if removal.head is None:
        git.delivered = None
    elif git.delivered == "converged":
        git.delivered = "unverified"
    state.retries.drop_drafts()
    state.code.rival = None
    if state.ending:
        state.ending = state.ending.model_copy(update={"kept": removal.kept})


def _record_spec(state: State, change: SpecChange, sources: dict[str, tuple[Citation, ...]]) -> None:
    state.spec.previous = state.spec.change
    state.spec.change = change
    state.spec.sources = dict(sources)


def _record_tests(state: State, event: e.Propagated | e.SliceMerged) -> None:
    tests = state.tests
    tests.dispositions += event.dispositions
    tests.interface += [name for name in event.interface if name not in tests.interface]
    tests.changed += event.changed_tests
    hidden = {test.file for disposition in tests.dispositions for test in disposition.held_out}
    for file in tests.held_out_failures.keys() - hidden:
        del tests.held_out_failures[file]


def _record_conflicts(state: State, paths: tuple[str, ...]) -> None:
    state.code.conflicts = tuple(dict.fromkeys(state.code.conflicts + paths))
