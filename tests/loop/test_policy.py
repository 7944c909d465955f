"""The policy as a table: after these events, this is the next step."""

from itertools import count

import pytest

from jobs.loop import events as e
from jobs.loop import inputs as i
from jobs.loop import records as r
from jobs.loop.cases import TestRef
from jobs.loop.fold import fold
from jobs.loop.kinds import ConfigProposal, Inquiry, PullRequestChange, PullRequestCheck, SinglePhaseRun
from jobs.loop.policy import next_step, on_inputs, preview, record
from jobs.loop.policy.judging import sum_up_tick
from jobs.loop.steps import End, Step
from jobs.loop.usage import Usage
from jobs.loop.verdict import Preflight, Probe, Verdict, Violation

IDS = (f"comment:{number}" for number in count())
GOAL = i.Goal(title="Add a fee", text="Add a fee")
FEE = r.SpecChange(
    constructs=(r.ChangedConstruct(key="Fee", kind="contract", home="Fee"),),
    obligations=(r.Obligation(id="flat", owner="Fee"),),
)
HIDDEN = TestRef(file="test_hidden.py", name="test_it")
EDITED_TEST = Violation(guard="test-edit", name="test_a.py", path="test_a.py", token="t", message="", asks=True)
RED_ON_BASE = Violation(guard="red", name="test_old", token="red", message="")


def run_of(*happenings):
    """Record a start, and then inputs, events, functions from the state to an event, or lists of those."""
    first, *rest = happenings
    events = [e.InputReceived(input=first)]
    state = fold("run", events)
    for each in (one for happening in rest for one in (happening if isinstance(happening, list) else [happening])):
        each = each(state) if callable(each) else each
        events += record(state, e.InputReceived(input=each) if isinstance(each, i.BaseInput) else each)
    return state, events


def opened(rules=None, preflight=None, **start):
    return [
        i.Start(id="start", goal=GOAL, base_branch="main", **start),
        e.Opened(base="base", base_branch="main", trees=r.Trees.at("origin")),
        e.Prepared(rules=r.RunRules(**rules or {}), preflight=preflight or Preflight(), has_spec=True),
    ]


LATER = i.Reply(id="later", text="@trueloop and then?", addressed=True)


def read_as(kind):
    return e.Interpreted(input=LATER.id, classification=e.Classification(kind=kind, reply="So."))


def inquiry(**fields):
    return [*opened(run_kind=Inquiry(**fields))[:2], LATER]


def specified(*questions, operator="elicit", sourced=True):
    sources = {"Fee": (r.Citation(kind="goal"),)} if sourced else {}
    return e.Specified(operator=operator, edited=True, spec_change=FEE, sources=sources, questions=questions)


def question(*constructs, number=1):
    return r.Question(number=number, text="Which?", options=("This", "That"), constructs=constructs)


def propagated(red=True):
    claim = r.Disposition(obligations={"flat": ""}, kind="new", held_out=(HIDDEN,), seen_red=red)
    return e.Propagated(dispositions=(claim,))


def implemented(dollars=0):
    turn = e.TurnRecord(phase="implement", usage=Usage(dollars=dollars))
    return lambda state: e.Implemented(trees=state.trees.replace(work=next(IDS)), turn=turn)


def verified(status, *violations, **fields):
    return e.Verified(verdict=Verdict(tree="work", status=status, violations=violations), **fields)


def weeded(kind, **fields):
    return e.Weeded(findings=(r.Finding(kind=kind, owner="Fee", summary="It is wrong.", **fields),))


def revised(state):
    return e.Weeded(trees=state.trees.replace(work=next(IDS)), revision=r.Revision(kept=True))


def probed(state):
    return e.Probed(tree=state.trees.work, probe=Probe())


def ticked(state):
    return e.Ticked(tick=sum_up_tick(state))


def command(kind):
    return i.RunCommand(id=next(IDS), kind=kind)


def answer(number=1):
    return i.NumberedAnswers(id=next(IDS), answers={number: "a"})


def ci_failure():
    return i.CiFailure(id=next(IDS), head="green", name="ci")


ELICIT, DRAFTED = e.Entered(entry="elicit"), e.Delivered(what="draft", head="draft")
PASSED, FAILED = [verified("passed"), probed], verified("failed")
PROPOSING = [*opened({"spec": False, "max_repairs": 2}, run_kind=ConfigProposal()), e.Entered(entry="fix")]
GUARDED = verified("failed", EDITED_TEST)
LACKS_CONSENT = e.Verified(verdict=GUARDED.verdict.model_copy(update={"if_allowed": "passed"}))
KEPT = e.Delivered(what="unverified", head="kept")
CAUGHT = verified("failed", failed_held_out=(HIDDEN.file,))
RIVAL = e.RivalImplemented(candidate=r.Candidate(tree="rival"))
CHOSEN = e.CandidateChosen(rival=None, why="It is simpler.")
DELIVERED = [e.Delivered(what="converged", head="green"), e.Ended(reason="agreed")]
REJECTED = e.TurnRejected(phase="elicit", problems=("No.",))
STOPPED = [i.Stop(id="stop"), e.Ended(reason="person")]
REVIEW = i.Review(id="review", comments=(i.ReviewComment(id="c", text="Change it."),))

WAITING = [*opened(), ELICIT, specified(question("Fee")), DRAFTED, e.Ended(reason="questions")]
SPECIFIED = [*opened(), ELICIT, specified(), DRAFTED, e.Sliced(slices=())]
BUILT = [*SPECIFIED, propagated(), implemented()]
TIED = [*BUILT, RIVAL, e.CandidatesTied(rival=RIVAL.candidate)]
PENDING = [*opened()[:2], opened()[2].model_copy(update={"is_pending": True})]
CONVERGED = [*BUILT, PASSED, e.Weeded(), ticked, *DELIVERED]
FIXING = [*opened({"spec": False, "max_repairs": 1}), e.Entered(entry="fix")]
ON_GITHUB = [*opened({"spec": False}, thread=1), e.Entered(entry="fix"), DRAFTED]
FIXED = [implemented(), PASSED, ticked, *DELIVERED]
THREE_CI_FAILURES = [*FIXING, *FIXED, ci_failure(), *FIXED, ci_failure(), *FIXED, ci_failure()]
RATIFYING = [*opened({"ratify": True}), ELICIT, specified(), DRAFTED]
FAILED_TICK = [*[implemented(), FAILED] * 4, ticked]
OLD_RED_TEST = Preflight(red=(RED_ON_BASE,), red_tests=(RED_ON_BASE.token,))
BESIDE_RED_TEST = [*opened({"spec": False}, OLD_RED_TEST), e.Entered(entry="fix")]
ONLY_OLD_RED = e.Verified(
    verdict=Verdict(tree="work", status="failed", red_before=(RED_ON_BASE,), only_old_red_tests=True)
)
TWO_STAGES = {"spec": False, "stages": (r.Stage(name="act"), r.Stage(name="gate", verify_only=True))}
WITHHELD = [
    *FIXING,
    e.Implemented(trees=r.Trees.at("base").replace(work="rest"), withheld=(r.WithheldFile(path="ci.yml", patch="+"),)),
]
SHOWN = [*WITHHELD, PASSED, ticked, e.Delivered(what="unverified", head="rest")]


def removal(head, undone=()):
    return e.CommitsMerged(base="rewritten", trees=r.Trees.at("new"), removal=e.Removal(head=head, undone=undone))


def classified(kind):
    return e.ReviewClassified(input="review", comments={"c": e.Classification(kind=kind)})


TABLE = {
    # Opening
    "a new run pins its base": (opened()[:1], Step.OPEN),
    "an opened run is prepared": (opened()[:2], Step.PREPARE),
    "the first turn at the spec also chooses the entry": (opened(), Step.TEND),
    "a named entry costs no turn": (opened(entry="distill"), Step.ANNOUNCE),
    "a hopeless preflight ends the run": (opened(preflight=Preflight(problem="No.")), End("preflight", "No.")),
    "a red base waits for a person": (opened(preflight=Preflight(red=(RED_ON_BASE,))), End("red_base")),
    "old red tests do not hold up a spec": (opened(preflight=OLD_RED_TEST), Step.TEND),
    "old red tests may be a fix's goal": ([*BESIDE_RED_TEST, implemented(), ONLY_OLD_RED], Step.IMPLEMENT),
    "after one repair it asks about them": ([*BESIDE_RED_TEST, *[implemented(), ONLY_OLD_RED] * 2], End("red_base")),
    "an excused red base goes on": (
        [*opened(preflight=Preflight(red=(RED_ON_BASE,))), i.Allow(id="allow", name=i.ALL_RED)],
        Step.TEND,
    ),
    "five lost workers are forgiven": ([*opened(), *[e.Claimed(caps=r.Caps())] * 5], Step.TEND),
    "six lost workers end the run": ([*opened(), *[e.Claimed(caps=r.Caps())] * 6], End("crashes")),
    # The spec
    "the entry's operator comes first": ([*opened(), ELICIT], Step.ELICIT),
    "rejected work is tried again": ([*opened(), ELICIT, REJECTED, REJECTED], Step.ELICIT),
    "the third rejection ends the run": ([*opened(), ELICIT, *[REJECTED] * 3], End("rejected", "elicit: No.")),
    "a new spec goes on the branch": ([*opened(), ELICIT, specified()], Step.DRAFT),
    "a construct with no source is tended": ([*opened(), ELICIT, specified(sourced=False), DRAFTED], Step.TEND),
    "distilling repeats while it finds more": (
        [*opened(), e.Entered(entry="distill"), specified(operator="distill"), DRAFTED],
        Step.DISTILL,
    ),
    "distilling stops after five passes": (
        [*opened(), e.Entered(entry="distill"), *[specified(operator="distill")] * 5, DRAFTED],
        Step.CUT,
    ),
    "a blocking question waits": (WAITING[:-1], End("questions")),
    "a parked question does not wait": ([*opened(), ELICIT, specified(question()), DRAFTED], Step.CUT),
    "an answer goes back to elicit": ([*WAITING, answer()], Step.ELICIT),
    "one answer of a batch costs no turn": (
        [*opened(), ELICIT, specified(question("Fee"), question("Fee", number=2)), DRAFTED, answer()],
        End("questions"),
    ),
    "an answer to no question changes nothing": ([*WAITING, answer(9)], None),
    "prose is read while a question is open": ([*WAITING, i.Reply(id="reply", text="Hm.")], Step.INTERPRET),
    "any later comment is read": ([*CONVERGED, LATER], Step.INTERPRET),
    "one that asks a question changes nothing": ([*CONVERGED, LATER, read_as("remark")], None),
    "a comment that changes the intent goes to the spec": ([*CONVERGED, LATER, read_as("intent")], Step.TEND),
    "any other request goes to the implementer": ([*CONVERGED, LATER, read_as("implementation")], Step.IMPLEMENT),
    "a request undoes no stop": (
        [*SPECIFIED, i.Stop(id="stop"), e.Ended(reason="person"), LATER, read_as("intent")],
        None,
    ),
    "a comment waits until the entry is known": ([*opened(), LATER], Step.TEND),
    "an inquiry reads its mention first": (inquiry(), Step.INTERPRET),
    "and ends if that was a question": ([*inquiry(), read_as("remark")], End("answered")),
    "or a change that it cannot make": ([*inquiry(obstacle="fork"), read_as("intent")], End("answered")),
    "or else becomes a run": ([*inquiry(), read_as("intent")], Step.PREPARE),
    "a person's branch gets no draft": (
        [*inquiry(branch="theirs"), read_as("intent"), opened()[2], e.Entered(entry="tend"), specified()],
        Step.PROPAGATE,
    ),
    "a spec waits for approval where that is asked for": (RATIFYING, End("ratify")),
    "an approved spec goes on": ([*RATIFYING, e.Ended(reason="ratify"), command("approve")], Step.CUT),
    # Tests and code
    "obligations need tests": (SPECIFIED, Step.PROPAGATE),
    "red tests go straight to the implementer": ([*SPECIFIED, propagated()], Step.IMPLEMENT),
    "work is verified": (BUILT, Step.VERIFY),
    "a failure is repaired": ([*BUILT, FAILED], Step.IMPLEMENT),
    "a lint error in a generated test goes to propagate": (
        [*BUILT, verified("failed", test_faults=("lint",))],
        Step.PROPAGATE,
    ),
    "a held-out test that fails twice is revealed": ([*BUILT, CAUGHT, implemented(), CAUGHT], Step.REVEAL),
    "a held-out test that caught something joins the suite": (
        [*BUILT, CAUGHT, implemented(), PASSED, e.Weeded(), ticked],
        Step.JOIN,
    ),
    "two implementations are screened": ([*BUILT, RIVAL], Step.SCREEN),
    "each of two that pass is probed": ([*TIED, probed], Step.PROBE),
    "weed chooses between two that pass": ([*TIED, probed, e.Probed(tree="rival", probe=Probe())], Step.WEED),
    "the chosen one is not probed again": (
        [*TIED, probed, CHOSEN, e.Weeded(), verified("passed"), ticked],
        Step.DELIVER,
    ),
    "passing work is probed": ([*BUILT, verified("passed")], Step.PROBE),
    "the first turn does not wait for the base": (PENDING, Step.TEND),
    "the second turn does": (
        [*PENDING, REJECTED.model_copy(update={"turn": e.TurnRecord(phase="tend")})],
        Step.PREFLIGHT,
    ),
    "a hopeless base ends the run then": (
        [*PENDING, e.Preflighted(preflight=Preflight(problem="No."))],
        End("preflight", "No."),
    ),
    "the chosen one is verified whole": ([*BUILT, RIVAL, CHOSEN, e.Weeded()], Step.VERIFY),
    "a bug in the chosen one is mended first": ([*BUILT, RIVAL, CHOSEN, weeded("code-bug")], Step.IMPLEMENT),
    "a goal with no behaviour is weeded too": ([*opened(), e.Entered(entry="fix"), implemented(), PASSED], Step.WEED),
    "a note does not block": ([*BUILT, PASSED, weeded("note"), ticked], Step.DELIVER),
    "advice gets a turn": ([*BUILT, PASSED, weeded("docs"), ticked], Step.IMPLEMENT),
    "declined advice does not block": (
        [*BUILT, PASSED, weeded("complexity"), ticked, e.Implemented(), PASSED, ticked],
        Step.DELIVER,
    ),
    "a declined bug blocks": (
        [*BUILT, PASSED, weeded("code-bug"), ticked, e.Implemented(), PASSED, ticked],
        Step.IMPLEMENT,
    ),
    "passing work is weeded": ([*BUILT, PASSED], Step.WEED),
    "code that weed revised is verified": ([*BUILT, PASSED, revised], Step.VERIFY),
    "and then reviewed by another": ([*BUILT, PASSED, revised, PASSED], Step.WEED),
    "and only then delivered": ([*BUILT, PASSED, revised, PASSED, e.Weeded(), ticked], Step.DELIVER),
    "a refused revision is reviewed too": ([*BUILT, PASSED, e.Weeded(revision=r.Revision())], Step.WEED),
    "a code bug is reproduced first": ([*BUILT, PASSED, weeded("code-bug", reproduction="x"), ticked], Step.PROPAGATE),
    "older drift does not block": ([*BUILT, PASSED, weeded("code-bug", ours=False), ticked], Step.DELIVER),
    "clean work is delivered": (CONVERGED[:-2], Step.DELIVER),
    "nothing converges without a red": (
        [*SPECIFIED, propagated(red=False), implemented(), PASSED, e.Weeded(), ticked],
        End("no_red"),
    ),
    "nothing converges without a change": ([*FIXING, e.Implemented(), PASSED, ticked], End("no_change")),
    "nothing converges without evidence": (
        [*FIXING, implemented(), verified("inconclusive"), ticked],
        End("unverified"),
    ),
    "a guard sends work back once": ([*FIXING, implemented(), GUARDED], Step.IMPLEMENT),
    "a person is asked once only consent is missing": ([*BUILT, LACKS_CONSENT], End("guard")),
    "nobody is asked while more is missing": ([*BUILT, GUARDED, implemented(), GUARDED], Step.IMPLEMENT),
    "work that awaits consent goes on our pull request": ([*ON_GITHUB, implemented(), LACKS_CONSENT], Step.KEEP),
    "and then waits there": ([*ON_GITHUB, implemented(), LACKS_CONSENT, KEPT], End("guard")),
    "but never on a person's branch": (
        [
            *opened({"spec": False}, thread=1, run_kind=PullRequestChange(branch="theirs")),
            *ON_GITHUB[3:4],
            implemented(),
            LACKS_CONSENT,
        ],
        End("guard"),
    ),
    "consent has the work judged again": (
        [*BUILT, LACKS_CONSENT, e.Ended(reason="guard"), i.Allow(id="yes")],
        Step.VERIFY,
    ),
    "consent to other content does not": (
        [*BUILT, LACKS_CONSENT, e.Ended(reason="guard"), i.Allow(id="yes", shown=frozenset({"earlier"}))],
        None,
    ),
    "a passed stage leads to the next": (
        [*opened(TWO_STAGES), e.Entered(entry="fix"), implemented(), PASSED],
        Step.VERIFY,
    ),
    # Caps
    "a fix ends when its repairs are spent": ([*FIXING, *[implemented(), FAILED] * 2, ticked], End("checks")),
    "a run with a spec gets another tick": ([*SPECIFIED, propagated(), *FAILED_TICK], Step.IMPLEMENT),
    "two flat ticks end the run": ([*SPECIFIED, propagated(), *FAILED_TICK * 3], End("no_progress")),
    "money ends the run": ([*FIXING, implemented(dollars=10), FAILED], End("money")),
    "a person does not reset the money": (
        [*FIXING, implemented(dollars=10), FAILED, e.Ended(reason="money"), command("verify"), FAILED],
        End("money"),
    ),
    # People
    "a converged run rests": (CONVERGED, None),
    "a stop comes before anything else": ([*BUILT, i.Stop(id="stop", why="Enough.")], End("person", "Enough.")),
    "an answer does not undo a stop": ([*WAITING, *STOPPED, answer()], None),
    "a review does not undo a stop": ([*WAITING, *STOPPED, REVIEW], None),
    "a retry undoes a stop": ([*BUILT, *STOPPED, command("retry")], Step.UPDATE),
    "unverified work can be kept": ([*BUILT, *STOPPED, command("keep")], Step.KEEP),
    "a change of intent goes to the spec": ([*CONVERGED, REVIEW, classified("intent")], Step.TEND),
    "another review comment goes to the code": ([*CONVERGED, REVIEW, classified("implementation")], Step.IMPLEMENT),
    "a CI failure is repaired": ([*FIXING, *FIXED, ci_failure()], Step.IMPLEMENT),
    "a green run catches up with a moved base": ([*FIXING, *FIXED, i.BaseMoved(id="base")], Step.UPDATE),
    "a stopped run does not": ([*BUILT, *STOPPED, i.BaseMoved(id="base")], None),
    "a third CI failure is not repaired": (THREE_CI_FAILURES, None),
    "what only a person can push puts the rest on the branch": ([*WITHHELD, PASSED, ticked], Step.KEEP),
    "but never on a person's": (
        [*inquiry(branch="theirs"), read_as("intent"), *WITHHELD[2:], PASSED, ticked],
        End("withheld"),
    ),
    "and then waits": (SHOWN, End("withheld")),
    "but failing work is repaired first": ([*WITHHELD, FAILED], Step.IMPLEMENT),
    "a person can do without it": ([*SHOWN, e.Ended(reason="withheld"), command("approve")], Step.DELIVER),
    "a green on removed commits is judged again": ([*CONVERGED, removal("rebased")], Step.PREPARE),
    "unless its branch is gone too": ([*CONVERGED, removal(None)], End("person", "its branch was deleted")),
    "a removal undoes no stop": ([*BUILT, *STOPPED, removal("rebased", ("app.py",))], None),
    "a proposal is written first": (PROPOSING, Step.INIT),
    "a proposal is tried": ([*PROPOSING, implemented()], Step.TRY_CONFIG),
    "a proposal that works is delivered": ([*PROPOSING, implemented(), verified("passed")], Step.DELIVER),
    "a proposal that fails is sent back": ([*PROPOSING, *[implemented(), FAILED] * 2], Step.INIT),
    "but only twice": ([*PROPOSING, *[implemented(), FAILED] * 3], End("no_config")),
    "and only while there is money": ([*PROPOSING, implemented(dollars=1000), FAILED], End("money")),
    "a proposal never turns to a spec": ([*PROPOSING, i.Redirect(id="tend", operator="tend")], Step.INIT),
    "merged work lands": ([*CONVERGED, command("landed")], Step.LAND),
    "a merged run cannot be retried": ([*CONVERGED, command("landed"), e.Landed(), command("retry")], None),
    # Kinds of run
    "one operator alone stops when it is done": (
        [*opened(entry="elicit", run_kind=SinglePhaseRun()), ELICIT, specified(), DRAFTED],
        End("operator_done"),
    ),
    "a person's pull request is never repaired": (
        [*opened(entry="verify", run_kind=PullRequestCheck(ref="theirs")), e.Entered(entry="verify"), FAILED, ticked],
        End("checks"),
    ),
}


@pytest.mark.parametrize(("happenings", "expected"), TABLE.values(), ids=TABLE)
def test_the_next_step(happenings, expected):
    state, _ = run_of(*happenings)

    assert next_step(state) == expected


def test_failures_on_one_commit_make_one_repair():
    state, _ = run_of(
        *FIXING, *FIXED, *(i.CiFailure(id=name, head="green", name=name) for name in ("linux", "mac", "windows"))
    )

    assert (len(state.code.fixes), state.round.ci_repairs) == (3, 1)


def test_a_stored_run_keeps_its_meaning_when_a_limit_changes(monkeypatch):
    before, stored = run_of(*THREE_CI_FAILURES)

    monkeypatch.setattr(on_inputs.repair_ci, "__defaults__", (3,))

    assert (before.outcome, run_of(*THREE_CI_FAILURES)[0].outcome) == ("converged", None)
    assert fold("run", stored) == before


def test_an_input_that_is_sent_twice_is_decided_once():
    retry = command("retry")

    _, events = run_of(*BUILT, retry, retry)

    assert [event.rule for event in events if isinstance(event, e.Decided)].count("retry") == 1


def test_a_preview_leaves_the_state_as_it_was():
    state, events = run_of(*BUILT)

    assert preview(state, [i.Stop(id="stop")]).is_stopped
    assert state == fold("run", events)
