"""The rules for what steps produce. Each sees the state with its event already recorded."""

from collections.abc import Callable

from jobs.loop import effects as fx
from jobs.loop import events as e
from jobs.loop.inputs import Review
from jobs.loop.policy.judging import can_repair, is_for_implementer, needs_weed, reproduction_of
from jobs.loop.policy.limits import MAX_DISTILLATIONS, MAX_TEST_REPAIRS
from jobs.loop.policy.requests import (
    Effects,
    request_change,
    request_fix,
    retire_tests,
)
from jobs.loop.records import Finding, Obligation
from jobs.loop.state import State
from jobs.loop.steps import Step


def begin_at_entry(state: State, event: e.Entered) -> Effects:
    """Schedule the entry's first turn."""
    match event.entry:
        case "elicit" | "distill" | "tend":
            yield fx.ScheduleOperator(operator=event.entry)
        case "fix":
            yield _schedule_if(Step.IMPLEMENT, not state.stage.verify_only)


def distill_again(state: State, event: e.Specified, limit: int = MAX_DISTILLATIONS) -> Effects:
    """Distill until a pass changes nothing, a limited number of times."""
    if event.operator != "distill" or not event.edited:
        return
    if state.round.distillations < limit:
        yield fx.ScheduleOperator(operator="distill")
    else:
        yield fx.AddNote(text=f"Distilling still found more after {limit} passes: the spec may be incomplete.")


def show_new_spec(state: State, event: e.Specified) -> Effects:
    """Put each new version of the spec on the branch."""
    if event.edited:
        yield fx.Schedule(step=Step.DRAFT)


def follow_new_spec(state: State, event: e.Specified | e.CommitsMerged) -> Effects:
    """Drop the approval of a spec whose meaning changed, and have the tests of what it no longer says removed."""
    if not event.spec_change:
        return
    previous, current = state.spec.previous, state.spec.change
    if state.spec.approved and previous.fingerprints != current.fingerprints:
        yield fx.SetApproval(approved=False)

    still_stated = {obligation.id for obligation in current.obligations}
    if isinstance(event, e.CommitsMerged):
        still_stated.update(event.inherited)
    tested = {name for disposition in state.tests.dispositions if disposition.tests for name in disposition.obligations}
    for gone in previous.obligations:
        if gone.id in tested and gone.id not in still_stated:
            withdrawn = Obligation(
                id=f"withdrawn.{gone.id}",
                owner=gone.owner,
                description=f"The spec no longer says this, so no test may demand it: {gone.description}",
                fingerprint=gone.fingerprint,
                purpose="upkeep",
            )
            yield fx.AddObligation(obligation=withdrawn)


def retest_after_spec(state: State, event: e.Specified) -> Effects:
    """Test again what the spec now says differently, and what a person found wrongly tested."""
    yield from retire_tests(state, event.retest)


def pass_request_to_implementer(state: State, event: e.Specified) -> Effects:
    """Pass on what a person wants of the code that needs no change of the spec."""
    if event.for_implementer:
        yield from request_fix(state, event.for_implementer)


def act_on_review(state: State, event: e.ReviewClassified) -> Effects:
    """Send a review's changes of intent to the spec, and its other requests to the implementer."""
    review = state.dialogue.receipts[event.input].input
    assert isinstance(review, Review)
    yield fx.SetReceipt(input=review.id)
    for comment in review.comments:
        yield from request_change(state, comment, event.comments[comment.id].kind)


def implement_after_red(state: State, event: e.Propagated) -> Effects:
    """Skip verifying when nothing is implemented yet: it would only show the same red again."""
    if state.trees.work == state.trees.interface and any(disposition.seen_red for disposition in event.dispositions):
        yield fx.Schedule(step=Step.IMPLEMENT)


def repair_generated_tests(state: State, event: e.Verified, limit: int = MAX_TEST_REPAIRS) -> Effects:
    """Send lint errors in generated tests to propagate, a limited number of times."""
    if event.test_faults and state.round.test_repairs < limit:
        yield fx.RequestTestRepair(faults=event.test_faults)


def end_tick_on_failure(state: State, event: e.Verified) -> Effects:
    """End the tick at a failure that will not be repaired."""
    if event.verdict.status == "failed" and not can_repair(state):
        yield fx.Schedule(step=Step.TICK)


def move_on_after_pass(state: State, event: e.Verified, needs_weed: Callable[[State], bool] = needs_weed) -> Effects:
    """Go to the blueprint's next stage or, unless weed is still to come, end the tick."""
    if event.verdict.status == "failed":
        return
    if state.code.fixes:
        yield fx.ClearFixes()
    following = state.code.stage + 1
    gate_undecided = state.stage.verify_only and event.verdict.status == "inconclusive"
    if not state.uses_spec and following < len(state.rules.stages) and not gate_undecided:
        yield fx.SetStage(index=following, reset_repairs=True)
        yield fx.Discard(what="verdict")
        yield _schedule_if(Step.IMPLEMENT, state.kind.iterates and not state.rules.stages[following].verify_only)
    elif not needs_weed(state) and (state.code.turns or not state.round.ticks):
        yield fx.Schedule(step=Step.TICK)


def replace_revealed_tests(state: State, event: e.Revealed) -> Effects:
    """Call for fresh held-out cases in place of those that the implementer can now see."""
    if not event.replace:
        return
    obligations = {obligation.id: obligation for obligation in state.obligations}
    for position, disposition in enumerate(state.tests.dispositions):
        if any(test.file in event.files for test in disposition.tests):
            original = obligations[next(iter(disposition.obligations))]
            fresh = {"id": f"fresh-cases.{state.fact_count}.{position}", "purpose": "fresh_cases"}
            yield fx.AddObligation(obligation=original.model_copy(update=fresh))


def keep_reproductions(state: State, event: e.Weeded) -> Effects:
    """Hold the implementer to the tests that weed handed in."""
    for obligation in event.obligations:
        yield fx.AddObligation(obligation=obligation)


def show_work_with_the_choice(state: State, event: e.Weeded) -> Effects:
    """Put the work on the branch when a person must choose whether to go on mending it."""
    if any(finding.question and finding.kind == "code-bug" for finding in event.findings):
        yield fx.Schedule(step=Step.KEEP)


def end_tick_after_weed(state: State, event: e.Weeded) -> Effects:
    """End the tick. If weed chose between candidates, nothing is verified yet, so mend what it found first."""
    if event.revision and not state.judgements.drift:
        return  # the second review belongs to this tick
    if state.judgements.last_verdict:
        yield fx.Schedule(step=Step.TICK)
    else:
        yield from fix_code_bugs(state, event)


def fix_code_bugs(state: State, event: e.Ticked | e.Weeded) -> Effects:
    """Send weed's findings to the implementer. Propagate reproduces a bug for which weed handed in no test."""
    for finding in state.judgements.drift:
        if is_for_implementer(state, finding):
            yield from request_fix(state, _describe(finding))
            if finding.kind == "code-bug" and finding.reproduction and not finding.test and state.uses_spec:
                yield fx.AddObligation(obligation=reproduction_of(finding))


def take_over_obligations(state: State, event: e.SliceMerged) -> Effects:
    """Answer for what a slice took on, and for the seams once the last slice is in."""
    for obligation in event.obligations:
        yield fx.AddObligation(obligation=obligation)
    if event.seams:
        yield fx.AddObligation(obligation=event.seams.model_copy(update={"purpose": "upkeep"}))


def retest_after_slice(state: State, event: e.SliceMerged) -> Effects:
    """Test again whatever the spec changed while the slice ran."""
    yield from retire_tests(state)


def check_new_commits(state: State, event: e.CommitsMerged) -> Effects:
    """Prepare and verify again after people's commits. A push to the branch resumes a run, but undoes no stop."""
    if event.head and not state.is_stopped:
        yield fx.StartRound()
    if event.trees:
        yield fx.Schedule(step=Step.PREPARE)
        yield fx.Discard(what="verdict")


def follow_removal(state: State, event: e.CommitsMerged) -> Effects:
    """Take back a green that stood on commits that people removed, and redo the changes that went with them."""
    if not event.removal:
        return
    if state.outcome == "converged" and state.git.head:
        yield fx.StartRound()
    elif state.outcome == "converged" and state.git.converged_once:
        yield fx.ScheduleEnd(reason="person", detail="its branch was deleted")
    if event.removal.undone:
        yield from request_fix(
            state,
            f"People removed commits on which your changes to {', '.join(event.removal.undone)} were built, so those "
            "changes are gone. Make again what the goal still needs. Bring back nothing that they removed.",
        )


def retest_after_commits(state: State, event: e.CommitsMerged) -> Effects:
    """Test again what people's commits changed in the spec, or left without its tests."""
    yield from retire_tests(state, event.untested)


def drop_pending_work(state: State, event: e.Ended) -> Effects:
    """Drop the work that would otherwise go on after an ending, and might bring the same ending again."""
    if Step.KEEP in state.scheduled.steps:
        yield fx.Unschedule(step=Step.KEEP)
    if Step.LAND in state.scheduled.steps and event.reason != "person":
        yield fx.Unschedule(step=Step.LAND)
    if event.reason in ("crashes", "trouble", "person"):
        for reply in state.scheduled.replies:
            yield fx.SetReceipt(input=reply.id, result="moot")


def _schedule_if(step: Step, wanted: bool) -> fx.Effect:
    return fx.Schedule(step=step) if wanted else fx.Unschedule(step=step)


def _describe(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}"
    if finding.is_advice:
        return f"A reviewer would ask for this, at {place}: {finding.summary}\nIf you disagree, change nothing."
    headline = f"The code departs from {finding.owner or 'the goal'} at {place}: {finding.summary}"
    return f"{headline}\nThe test {finding.test} shows it." if finding.test else headline
