"""The rules that steps consult while they work: where to enter, what a finding means, when to give up."""

from hashlib import sha256
from typing import Literal

from jobs.loop.kinds import FullRun, SliceRun
from jobs.loop.policy.limits import (
    FAILURES_BEFORE_REVEAL,
    MAX_REJECTIONS,
    MAX_REVIEW_ROUNDS,
    MAX_TEST_GROWTH,
    MIN_TEST_LINES,
    REVISION_BUDGET_FACTOR,
    REVISION_TURNS,
    RIVAL_BUDGET_FACTOR,
    RIVAL_TURNS,
    SEND_BACK_TURNS,
)
from jobs.loop.questions import blocking, parked
from jobs.loop.records import Entry, Finding, FindingKind, Obligation, Tick
from jobs.loop.state import State
from jobs.loop.verdict import Verdict, Violation
from jobs.object_ids import TreeId

Intent = Literal["behaviour", "capture", "drift", "no_behaviour"]


def entry_for(intent: Intent, has_spec: bool) -> Entry:
    """Choose where the loop begins, from what the goal wants."""
    match intent:
        case "no_behaviour":
            return "fix"
        case "capture":
            return "distill"
        case "drift":
            return "weed" if has_spec else "elicit"
        case "behaviour":
            return "tend" if has_spec else "elicit"


def needs_preflight(state: State) -> bool:
    """Whether the checks are tried on the baseline first. A slice's parent has done so already."""
    return isinstance(state.kind, FullRun) and not state.rules.spike


def may_overlap_preflight(state: State) -> bool:
    """Whether the first turn may begin before the checks have ended on the baseline."""
    return state.baseline.preflight is None and not state.spending.turns and state.start.entry != "verify"


def trees_to_probe(state: State) -> list[TreeId]:
    """List the trees that pass and have not been probed: two tied implementations, or the verified work."""
    verdict = state.judgements.verdict
    if not state.kind.owns_branch or state.checks_only:
        trees = []
    elif state.code.rival and state.code.rival_is_tied:
        trees = [state.trees.work] if state.code.rival.fails else [state.trees.work, state.code.rival.tree]
    else:
        trees = [state.trees.work] if verdict and verdict.status == "passed" else []
    return [tree for tree in trees if tree not in state.judgements.probes and tree != state.trees.origin]


def needs_red(state: State) -> bool:
    """Whether the run has yet to show a test failing without its change. A slice's parent answers for that."""
    return state.uses_spec and not (state.code_first or state.seen_red or isinstance(state.kind, SliceRun))


def must_turn_something_green(state: State) -> bool:
    """Whether a change to code needs a test or a check that fails without it. That is asked at the last stage."""
    is_last_stage = state.code.stage + 1 >= len(state.rules.stages)
    return state.blueprint == "fix" and is_last_stage and not state.rules.spike


def is_reviewed(state: State) -> bool:
    """Whether weed reviews this run's work, as it does under any blueprint that can have a spec."""
    if isinstance(state.kind, SliceRun):
        return False  # slices are weeded together, by their parent
    return state.uses_spec or (state.rules.spec and state.spec.entry == "fix" and state.kind.iterates)


def needs_weed(state: State) -> bool:
    """Whether weed has yet to see the work as it stands. With no spec and no change, there is nothing to see."""
    judgements = state.judgements
    if not is_reviewed(state) or (judgements.findings is not None and not judgements.awaits_second_review):
        return False
    return state.uses_spec or state.trees.work != state.trees.origin


def wants_a_rival(state: State) -> bool:
    """Whether to try two implementations side by side: for the first code of a run with a spec, if it can afford to."""
    is_first = state.trees.work == state.trees.interface and state.judgements.last_verdict is None
    if not (state.uses_spec and isinstance(state.kind, FullRun) and is_first) or state.retries.drafts:
        return False
    return _can_afford(state, RIVAL_TURNS, RIVAL_BUDGET_FACTOR)


def may_revise_code(state: State) -> bool:
    """Whether weed may change the code itself: in a run's first review, if it can afford the second that follows."""
    is_first = state.kind.iterates and state.is_implemented and not state.judgements.reviews
    return is_first and _can_afford(state, REVISION_TURNS, REVISION_BUDGET_FACTOR)


def can_spare_a_review(state: State, seconds: float) -> bool:
    """Whether weed, just sent back after so many seconds, can try again and leave enough for what may follow."""
    has_time = state.round.seconds + (1 + SEND_BACK_TURNS) * seconds < state.caps.minutes * 60
    has_tries = len(state.retries.rejections_of("weed")) < MAX_REJECTIONS
    return has_time and has_tries and _can_afford(state, SEND_BACK_TURNS, REVISION_BUDGET_FACTOR)


def budget_for_tests(state: State, written: int) -> int | None:
    """Say how many lines of tests weed should deliver, of so many written. None if it is not to choose them afresh."""
    reviews = state.judgements.reviews
    was_chosen = has_been_gone_over(state) or any(review.rewritten for review in reviews)
    if was_chosen or not written or not (state.kind.iterates and state.is_implemented):
        return None
    return max(MIN_TEST_LINES, round(written * MAX_TEST_GROWTH))


def has_been_gone_over(state: State) -> bool:
    """Whether weed has finished the work once, and people have pushed to it or asked for changes to its code."""
    asked = any(remark.classification.kind == "implementation" for remark in state.dialogue.remarks.values())
    return bool(state.judgements.reviews) and (asked or state.git.human_pushed)


def _can_afford(state: State, turns: int, times_spent: float) -> bool:
    """Whether so many turns are left, and so many times the money that has been spent."""
    dollars, tokens = state.unspent
    spent = state.spending.usage
    return (
        dollars >= times_spent * spent.dollars
        and tokens >= times_spent * spent.unpriced_tokens
        and state.round.turns + turns <= state.caps.turns
    )


def can_repair(state: State) -> bool:
    """Whether a failed verification would get another turn of the implementer in this tick."""
    return state.kind.iterates and not state.stage.verify_only and state.code.turns <= state.rules.max_repairs


def is_ready_to_ask(state: State, violation: Violation) -> bool:
    """Whether an edit goes to a person: the implementer gave a reason, kept it when told to undo it, or has no turn."""
    if not state.kind.iterates or state.stage.verify_only or state.rules.spike:
        return False
    judgements = state.judgements
    return violation.path in judgements.reasons or violation.concern in judgements.warned or not can_repair(state)


def is_last_try(state: State, phase: str) -> bool:
    """Whether one more rejection of this phase would be one too many."""
    return len(state.retries.rejections_of(phase)) + 1 >= MAX_REJECTIONS


def held_out_to_reveal(state: State) -> list[str]:
    """Return the held-out files that have failed so often that the implementer should see them."""
    return [file for file, failures in state.tests.held_out_failures.items() if failures >= FAILURES_BEFORE_REVEAL]


def finding_kind(state: State, construct: str, reported: FindingKind) -> FindingKind:
    """Say what a finding counts as. What the run itself has just promised cannot pass for a known gap."""
    promised = not state.code_first and any(each.key == construct for each in state.spec.change.edited)
    if promised and reported == "aspirational":
        return "code-bug"
    if promised and reported == "intentional-gap":
        return "spec-bug"
    if reported in ("docs", "complexity") and (state.round.reviews_with_findings or not state.kind.iterates):
        return "note"  # advice is worth one round, and no more
    return reported


def needs_a_person(state: State, finding: Finding) -> bool:
    """Whether a finding becomes a question: a doubt about the spec does, and so does a bug after too many rounds."""
    if not finding.blocks or finding.is_advice or not state.kind.iterates:
        return False
    return finding.kind != "code-bug" or state.round.reviews_with_findings >= MAX_REVIEW_ROUNDS


def is_for_implementer(state: State, finding: Finding) -> bool:
    """Whether a blocking finding goes straight to the implementer."""
    return state.kind.iterates and not finding.question and (finding.kind == "code-bug" or finding.is_advice)


def reproduction_of(bug: Finding) -> Obligation:
    """Return the obligation to have a test that fails while this bug is there."""
    digest = sha256(bug.summary.encode(errors="replace")).hexdigest()[:6]
    return Obligation(
        id=f"reproduction.{bug.owner}.{digest}",
        owner=bug.owner,
        description=f"{bug.summary}\nTo reproduce: {bug.reproduction}",
        purpose="reproduction",
    )


def sum_up_tick(state: State) -> Tick:
    """Summarise the pass that has just ended, and say whether it made progress."""
    judgements = state.judgements
    assert judgements.last_verdict
    tests = judgements.last_verdict.tests
    tick = Tick(
        number=len(state.ticks) + 1,
        passed=tests.passed if tests else None,
        total=tests.passed + tests.failed if tests else None,
        failing=_count_failures(judgements.last_verdict),
        drift=None if judgements.findings is None else len(judgements.drift),
        blocking=len(blocking(state)),
        parked=len(parked(state)),
    )
    earlier = state.round.ticks
    if earlier and any(_distance(tick)) and _distance(tick) >= _distance(earlier[-1]):
        return tick.model_copy(update={"flat": True})
    return tick


def _count_failures(verdict: Verdict) -> int:
    if verdict.status != "failed":
        return 0
    checks = sum(max(1, check.tests.failed if check.tests else 0) for check in verdict.checks if check.blocks)
    violations = len([violation for violation in verdict.violations if violation.blocks])
    return max(1, checks + violations)


def _distance(tick: Tick) -> tuple[int, int]:
    """Measure how far from agreement a tick ended. Any failing check is further than any amount of drift."""
    return tick.failing, tick.drift or 0
