"""Carry out the effects of a stored decision. Like the rest of `fold`, this chooses nothing."""

from functools import singledispatch

from jobs.loop import effects as fx
from jobs.loop.inputs import NumberedAnswers, Reply, Review
from jobs.loop.kinds import FullRun, PullRequestChange
from jobs.loop.state import State
from jobs.loop.state_parts import (
    CodeProgress,
    Judgements,
    Retries,
    Round,
    Scheduled,
    SliceProgress,
    SpecProgress,
    TestProgress,
)
from jobs.loop.steps import End


@singledispatch
def apply_effect(effect: object, state: State) -> None:
    """Make the change to the state that the effect describes."""
    raise TypeError(f"fold does not know {type(effect).__name__}")


@apply_effect.register
def _set_receipt(effect: fx.SetReceipt, state: State) -> None:
    receipt = state.dialogue.receipts[effect.input]
    receipt.result = effect.result
    receipt.answered = effect.answered
    receipt.follow_up = effect.follow_up

    scheduled = state.scheduled
    if effect.result != "pending":
        scheduled.replies = [reply for reply in scheduled.replies if reply.id != effect.input]
        scheduled.reviews = [review for review in scheduled.reviews if review.id != effect.input]
    elif isinstance(receipt.input, Reply):
        scheduled.replies.append(receipt.input)
    elif isinstance(receipt.input, NumberedAnswers):
        scheduled.replies.append(receipt.input.as_reply())
    elif isinstance(receipt.input, Review):
        scheduled.reviews.append(receipt.input)


@apply_effect.register
def _start_round(effect: fx.StartRound, state: State) -> None:
    state.ending = None
    state.scheduled.end = None
    state.round = Round(ci_repairs=effect.ci_repairs)
    state.code.turns = 0
    state.retries.rejections = [rejection for rejection in state.retries.rejections if rejection.review]


@apply_effect.register
def _schedule(effect: fx.Schedule, state: State) -> None:
    state.scheduled.steps.add(effect.step)


@apply_effect.register
def _unschedule(effect: fx.Unschedule, state: State) -> None:
    state.scheduled.steps.discard(effect.step)


@apply_effect.register
def _schedule_operator(effect: fx.ScheduleOperator, state: State) -> None:
    state.scheduled.operator = effect.operator


@apply_effect.register
def _schedule_end(effect: fx.ScheduleEnd, state: State) -> None:
    state.scheduled.end = End(effect.reason, effect.detail)


@apply_effect.register
def _record_answer(effect: fx.RecordAnswer, state: State) -> None:
    state.dialogue.answers[effect.number] = effect.answer
    if effect.for_spec:
        state.spec.new_answers.append(effect.number)


@apply_effect.register
def _withdraw_questions(effect: fx.WithdrawQuestions, state: State) -> None:
    state.dialogue.withdrawn.update(effect.numbers)


@apply_effect.register
def _request_spec_change(effect: fx.RequestSpecChange, state: State) -> None:
    name = f"R{len(state.dialogue.requests) + 1}"
    state.dialogue.requests[name] = effect.comment
    state.spec.new_requests.append(name)


@apply_effect.register
def _request_fix(effect: fx.RequestFix, state: State) -> None:
    if effect.text not in state.code.fixes:
        state.code.fixes.append(effect.text)


@apply_effect.register
def _clear_fixes(effect: fx.ClearFixes, state: State) -> None:
    state.code.fixes = []


@apply_effect.register
def _request_test_repair(effect: fx.RequestTestRepair, state: State) -> None:
    state.tests.faults = effect.faults


@apply_effect.register
def _add_obligation(effect: fx.AddObligation, state: State) -> None:
    extra = state.tests.extra_obligations
    if all(obligation.id != effect.obligation.id for obligation in extra):
        extra.append(effect.obligation)


@apply_effect.register
def _retire_dispositions(effect: fx.RetireDispositions, state: State) -> None:
    tests = state.tests
    tests.retired += [tests.dispositions[position] for position in effect.positions]
    tests.dispositions = [each for position, each in enumerate(tests.dispositions) if position not in effect.positions]


@apply_effect.register
def _set_stage(effect: fx.SetStage, state: State) -> None:
    state.code.stage = effect.index
    if effect.reset_repairs:
        state.code.turns = 0


@apply_effect.register
def _discard(effect: fx.Discard, state: State) -> None:
    match effect.what:
        case "verdict":
            state.judgements.verdict = None
        case "findings":
            state.judgements.findings = None
        case "withheld_files":
            state.code.withheld = ()
        case "warnings":
            state.judgements.warned = frozenset()
            state.judgements.reasons = {}
        case "remembered_results":
            state.judgements.must_rerun = True


@apply_effect.register
def _allow_violations(effect: fx.AllowViolations, state: State) -> None:
    state.dialogue.allowed |= effect.tokens


@apply_effect.register
def _set_approval(effect: fx.SetApproval, state: State) -> None:
    state.spec.approved = effect.approved


@apply_effect.register
def _reenter(effect: fx.Reenter, state: State) -> None:
    state.spec.entry = None
    state.spec.entry_why = effect.why
    state.scheduled.entry = effect.entry


@apply_effect.register
def _start_over(effect: fx.StartOver, state: State) -> None:
    state.goal = effect.goal
    state.blueprint = effect.blueprint
    state.git.trees = effect.trees
    state.git.converged_once = effect.converged_once
    state.spec = SpecProgress()
    state.tests = TestProgress()
    state.slices = SliceProgress()
    state.code = CodeProgress()
    state.judgements = Judgements()
    state.retries = Retries()
    state.scheduled = Scheduled()


@apply_effect.register
def _become_full_run(effect: fx.BecomeFullRun, state: State) -> None:
    state.kind = FullRun()


@apply_effect.register
def _become_pull_request_change(effect: fx.BecomePullRequestChange, state: State) -> None:
    state.kind = PullRequestChange(branch=effect.branch)
    state.git.human_pushed = True


@apply_effect.register
def _extend_goal(effect: fx.ExtendGoal, state: State) -> None:
    state.goal = state.goal.model_copy(update={"parts": (*state.goal.parts, effect.part)})


@apply_effect.register
def _mark_merged(effect: fx.MarkMerged, state: State) -> None:
    state.git.merged = True


@apply_effect.register
def _add_note(effect: fx.AddNote, state: State) -> None:
    state.notes.append(effect.text)
