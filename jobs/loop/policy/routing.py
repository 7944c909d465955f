"""The ordered rules that choose a run's next step. The first rule that returns a step decides."""

from collections.abc import Callable, Sequence

from jobs.loop.kinds import ConfigProposal, FullRun, Inquiry, PullRequestChange, SliceRun
from jobs.loop.policy import limits, proposals, slicing
from jobs.loop.policy.judging import held_out_to_reveal, is_reviewed, needs_red, needs_weed, trees_to_probe
from jobs.loop.policy.red_base import asks_about_old_failures, red_checks
from jobs.loop.questions import blocking
from jobs.loop.state import State
from jobs.loop.steps import End, NextStep, Step

StepRule = Callable[[State], NextStep | None]


def next_step(state: State) -> NextStep | None:
    """Return what the run does next, or None when it has ended and nothing is left to do."""
    if state.scheduled.end:
        return state.scheduled.end
    errand = _first_step(ERRAND_RULES, state)
    if state.ending and not errand:
        return None
    if state.round.claims > limits.MAX_CLAIMS:
        return End("crashes")
    if errand:
        return errand

    step = _first_step(_rules_for(state), state)
    if _waits_for_preflight(state, step):
        return Step.PREFLIGHT
    if isinstance(step, Step) and (step.is_turn or step is Step.ASSIGN):
        return _give_up_on_rejections(state, step) or _first_step(CAP_RULES, state) or step
    return step


def _rules_for(state: State) -> Sequence[StepRule]:
    if isinstance(state.kind, ConfigProposal):
        return PROPOSAL_RULES
    return (*OPENING_RULES, *SPEC_RULES, *CODE_RULES) if state.uses_spec else (*OPENING_RULES, *CODE_RULES)


def _first_step(rules: Sequence[StepRule], state: State) -> NextStep | None:
    return next(filter(None, (rule(state) for rule in rules)), None)


def if_scheduled(step: Step) -> StepRule:
    """Make a rule that takes the step whenever a stored decision has called for it."""
    return lambda state: step if step in state.scheduled.steps else None


def unless_on_a_persons_branch(rule: StepRule) -> StepRule:
    """Keep a rule from putting unverified work on a branch that is not ours."""
    return lambda state: None if isinstance(state.kind, PullRequestChange) else rule(state)


# Opening


def read_replies(state: State) -> NextStep | None:
    """Read comments before all else, once it is known whether a request would go to a spec. One may resume the run."""
    is_ready = state.ending or state.spec.entry or (isinstance(state.kind, Inquiry) and state.git.base)
    return Step.INTERPRET if state.scheduled.replies and is_ready else None


def finish_inquiry(state: State) -> NextStep | None:
    """End a run whose mention has been read, and called for no change."""
    return End("answered") if isinstance(state.kind, Inquiry) else None


def collect_stopped_slices(state: State) -> NextStep | None:
    """Take in the slices of a run that has ended, if their ledgers may hold what people have removed."""
    return Step.AWAIT if state.ending and state.git.had_removal and state.slices.running else None


def pin_base(state: State) -> NextStep | None:
    """Begin by pinning the base."""
    return None if state.git.base else Step.OPEN


def fail_on_preflight(state: State) -> NextStep | None:
    """Spend nothing where no run could succeed."""
    preflight = state.baseline.preflight
    return End("preflight", preflight.problem) if preflight and preflight.problem else None


def resolve_conflicts(state: State) -> NextStep | None:
    """Resolve merge conflicts before anything builds on them."""
    return Step.MERGE if state.code.conflicts else None


def wait_on_red_base(state: State) -> NextStep | None:
    """Ask about a check that is red as a whole before a run with a spec has spent anything on tests."""
    may_use_spec = state.spec.entry is None and state.rules.spec and state.start.entry != "fix"
    has_begun = state.tests.dispositions or state.slices.assigned
    if (state.uses_spec or may_use_spec) and red_checks(state) and state.kind.iterates and not has_begun:
        return End("red_base")
    return None


def choose_entry(state: State) -> NextStep | None:
    """Unless a person or the blueprint has chosen the entry, the first turn at the spec also reads the intent."""
    if state.spec.entry:
        return None
    if state.scheduled.entry or state.start.entry or not state.rules.spec:
        return Step.ANNOUNCE
    return Step.TEND if state.baseline.has_spec else Step.ELICIT


def read_reviews(state: State) -> NextStep | None:
    """Read reviews before doing work that they may change."""
    return Step.INTERPRET if state.scheduled.reviews else None


# The spec and its tests. No test is written against a guess.


def require_spec(state: State) -> NextStep | None:
    """Propagate and weed have nothing to start from without a spec."""
    if state.spec.entry in ("propagate", "weed") and not state.baseline.has_spec:
        return End("no_spec")
    return None


def write_spec(state: State) -> NextStep | None:
    """Run the scheduled operator. While the rest of a batch of questions is open, one answer is not worth a turn."""
    operator = state.scheduled.operator
    if not operator or (state.spec.new_answers and not state.spec.new_requests and _is_held_up(state)):
        return None
    return Step(operator)


def wait_for_answers(state: State) -> NextStep | None:
    """Wait when questions block all the work that could start."""
    return _after_slices(state, End("questions")) if _is_held_up(state) else None


def mend_spec(state: State) -> NextStep | None:
    """Tend a spec that has faults, or constructs with no source."""
    if not blocking(state) and (state.unsourced or state.spec.change.faults):
        return Step.TEND
    return None


def finish_single_operator(state: State) -> NextStep | None:
    """End a run that was asked only to write the spec."""
    if not state.kind.iterates and state.spec.entry in ("elicit", "distill", "tend"):
        return End("operator_done")
    return None


def wait_for_approval(state: State) -> NextStep | None:
    """Wait for a person to approve the spec, where the repository asks for that."""
    return _after_slices(state, End("ratify")) if _needs_approval(state) else None


def run_slices(state: State) -> NextStep | None:
    """Cut the change, start each slice that can start, and merge each as it ends."""
    plan = state.slices.plan
    if plan is None:
        return Step.CUT if _may_slice(state) and state.unaccounted else None
    if slicing.ready(state, plan):
        return Step.ASSIGN
    return Step.AWAIT if state.slices.running or slicing.unstarted(state, plan) else None


def reveal_held_out(state: State) -> NextStep | None:
    """Show held-out tests that keep failing, so that they can be disputed."""
    return Step.REVEAL if held_out_to_reveal(state) else None


def write_tests(state: State) -> NextStep | None:
    """Account for every obligation, and mend generated tests that a linter refuses."""
    return Step.PROPAGATE if state.unaccounted or (state.tests.faults and state.kind.iterates) else None


def finish_single_propagate(state: State) -> NextStep | None:
    """Put the tests on the branch and end, in a run that was asked only for them."""
    if state.kind.iterates or state.spec.entry != "propagate":
        return None
    is_shown = state.trees.work == state.trees.baseline or state.git.delivered == "unverified"
    return End("operator_done") if is_shown else Step.KEEP


# The code: act, verify, repair; then weed and deliver.


def wait_before_coding(state: State) -> NextStep | None:
    """Write no code while a question blocks it."""
    return End("questions") if blocking(state) else None


def choose_between_candidates(state: State) -> NextStep | None:
    """Let the tests choose between two implementations or, if both pass, weed. Only the winner is verified whole."""
    if not state.code.rival:
        return None
    return (probe_work(state) or Step.WEED) if state.code.rival_is_tied else Step.SCREEN


def verify_work(state: State) -> NextStep | None:
    """Judge work that has no verdict."""
    return Step.VERIFY if state.judgements.verdict is None else None


def finish_spike(state: State) -> NextStep | None:
    """A spike ends at its first verdict, whatever that is."""
    return End("spike") if state.rules.spike else None


def ask_for_consent(state: State) -> NextStep | None:
    """Wait for a person if their consent is all that is missing, with the work on our pull request for them to read."""
    verdict = state.judgements.verdict
    if not verdict or not verdict.lacks_only_consent:
        return None
    has_pull_request = isinstance(state.kind, FullRun) and state.start.thread is not None
    return Step.KEEP if has_pull_request and not state.work_is_on_branch else End("guard")


def wait_for_withheld_files(state: State) -> NextStep | None:
    """Never converge without a part of the work. Put the rest on the branch, for a person to add that part to."""
    if not state.code.withheld or not state.kind.owns_branch:
        return None
    if handle_failure(state) is Step.IMPLEMENT:  # once repairs are spent, a failure may be for want of that part
        return None
    return End("withheld") if state.work_is_on_branch or isinstance(state.kind, PullRequestChange) else Step.KEEP


def handle_failure(state: State) -> NextStep | None:
    """Repair a failed verdict, or say why that is of no use."""
    verdict = state.judgements.verdict
    if not verdict or verdict.status != "failed":
        return None
    if not state.kind.iterates or state.stage.verify_only:
        return End("checks")
    if asks_about_old_failures(state):
        return End("red_base")
    return _after_failed_tick(state, bool(verdict.red_before)) or Step.IMPLEMENT


def probe_work(state: State) -> NextStep | None:
    """Find what the run's tests do not hold, for weed and for the report."""
    return Step.PROBE if trees_to_probe(state) else None


def weed_work(state: State) -> NextStep | None:
    """Get a second opinion on work that passes."""
    return Step.WEED if needs_weed(state) else None


def handle_drift(state: State) -> NextStep | None:
    """Repair what weed found, or report it if weed is all that was asked for."""
    if not state.judgements.drift:
        return None
    return Step.IMPLEMENT if state.kind.iterates else End("drift")


def require_evidence(state: State) -> NextStep | None:
    """Never converge on a verdict that proves nothing."""
    verdict = state.judgements.verdict
    return End("unverified", verdict.reason or "") if verdict and verdict.status == "inconclusive" else None


def finish_checks(state: State) -> NextStep | None:
    """End a run that only judges a tree."""
    if not state.checks_only:
        return None
    return Step.DELIVER if state.git.head and state.kind.owns_branch else End("agreed")


def require_change(state: State) -> NextStep | None:
    """Never converge on doing nothing."""
    return End("no_change") if state.trees.work == state.trees.origin else None


def finish_slice(state: State) -> NextStep | None:
    """A slice delivers nothing: its parent takes its trees."""
    return End("agreed") if isinstance(state.kind, SliceRun) else None


def require_red(state: State) -> NextStep | None:
    """Never converge on new behaviour that no test was seen to lack."""
    return End("no_red") if needs_red(state) else None


def deliver_work(state: State) -> NextStep | None:
    """Deliver, once the held-out tests that caught something have joined the suite."""
    return Step.JOIN if state.tests.held_out_failures else Step.DELIVER


# Caps: what forbids another engine turn.


def cap_ticks(state: State) -> NextStep | None:
    """End after the repository's number of ticks."""
    return End("ticks") if is_reviewed(state) and len(state.round.ticks) >= state.rules.max_ticks else None


def cap_flat_ticks(state: State) -> NextStep | None:
    """End when the last ticks made no progress."""
    last = state.round.ticks[-limits.MAX_FLAT_TICKS :]
    return End("no_progress") if len(last) == limits.MAX_FLAT_TICKS and all(tick.flat for tick in last) else None


def cap_money(state: State) -> NextStep | None:
    """End when the budget is spent. What running slices do not use comes back."""
    return _after_slices(state, End("money")) if min(state.unspent) <= limits.NEGLIGIBLE else None


def cap_turns(state: State) -> NextStep | None:
    """End after too many turns since a person's last input."""
    return End("turns") if state.round.turns >= state.caps.turns else None


def cap_time(state: State) -> NextStep | None:
    """End after too much time since a person's last input."""
    return End("time") if state.round.seconds >= state.caps.minutes * 60 else None


# Errands are done even by a run that has ended, and leave its ending as it is.
ERRAND_RULES = (
    if_scheduled(Step.LAND),
    unless_on_a_persons_branch(if_scheduled(Step.KEEP)),
    read_replies,
    collect_stopped_slices,
)
OPENING_RULES = (
    pin_base,
    finish_inquiry,
    if_scheduled(Step.UPDATE),
    if_scheduled(Step.PREPARE),
    fail_on_preflight,
    if_scheduled(Step.TICK),
    resolve_conflicts,
    wait_on_red_base,
    choose_entry,
    unless_on_a_persons_branch(if_scheduled(Step.DRAFT)),
    read_reviews,
)
SPEC_RULES = (
    require_spec,
    write_spec,
    wait_for_answers,
    mend_spec,
    finish_single_operator,
    wait_for_approval,
    run_slices,
    reveal_held_out,
    write_tests,
    finish_single_propagate,
)
CODE_RULES = (
    wait_before_coding,
    if_scheduled(Step.IMPLEMENT),
    choose_between_candidates,
    verify_work,
    finish_spike,
    ask_for_consent,
    wait_for_withheld_files,
    handle_failure,
    probe_work,
    weed_work,
    handle_drift,
    require_evidence,
    finish_checks,
    require_change,
    finish_slice,
    require_red,
    deliver_work,
)
PROPOSAL_RULES = (
    pin_base,
    if_scheduled(Step.UPDATE),
    if_scheduled(Step.PREPARE),
    resolve_conflicts,
    choose_entry,
    read_reviews,
    proposals.propose_config,
    proposals.try_config,
    proposals.repair_config,
    require_change,
    deliver_work,
)
CAP_RULES = (cap_ticks, cap_flat_ticks, cap_money, cap_turns, cap_time)


def _waits_for_preflight(state: State, step: NextStep | None) -> bool:
    """Whether the step must wait for the checks on the baseline. The first turn and what leads to it need not."""
    if not state.baseline.is_pending or step in (Step.UPDATE, Step.PREPARE, Step.ANNOUNCE, Step.DRAFT):
        return False
    return not (isinstance(step, Step) and step.is_turn and not state.spending.turns)


def _give_up_on_rejections(state: State, step: Step) -> End | None:
    rejections = state.retries.rejections_of(step)
    if len(rejections) < limits.MAX_REJECTIONS:
        return None
    last = rejections[-1]
    return End("no_red" if last.no_red else "rejected", f"{step}: " + "\n".join(last.problems))


def _after_failed_tick(state: State, red_before: bool) -> End | None:
    """Choose an ending if a tick has just used up its repairs. A run with a spec gets another tick."""
    ticks = state.round.ticks
    if state.code.turns or not ticks or not ticks[-1].failing:
        return None
    if state.trees.work == state.trees.origin:
        return End("no_change")
    if red_before:
        return End("red_base")
    return None if state.uses_spec else End("checks")


def _after_slices(state: State, end: End) -> NextStep:
    return Step.AWAIT if state.slices.running else end


def _needs_approval(state: State) -> bool:
    if not state.rules.ratify or isinstance(state.kind, SliceRun):
        return False
    return bool(state.spec.change.edited) and not state.spec.approved


def _may_slice(state: State) -> bool:
    return isinstance(state.kind, FullRun) and not state.tests.dispositions


def _is_held_up(state: State) -> bool:
    """Whether a question blocks the work, and no slice can start without its answer."""
    if not blocking(state):
        return False
    if _needs_approval(state) or state.spec.change.faults:
        return True
    plan = state.slices.plan
    if plan is None:
        plan = slicing.cut(state.spec.change, state.spec.code_files) if _may_slice(state) else ()
    return not slicing.ready(state, plan)
