"""Properties of the policy, against phases that return anything at all and people who say anything at any time."""

import random
from collections import Counter

import pytest

from jobs.ledger.ledger import dumps, loads
from jobs.loop import events as e
from jobs.loop import inputs as i
from jobs.loop import records as r
from jobs.loop.cases import TestRef
from jobs.loop.fold import fold
from jobs.loop.policy import next_step, record, slicing
from jobs.loop.policy.judging import may_revise_code, sum_up_tick, trees_to_probe, wants_a_rival
from jobs.loop.policy.slicing import cut, ready
from jobs.loop.questions import blocking
from jobs.loop.steps import End
from jobs.loop.usage import Usage
from jobs.loop.verdict import CheckResult, Preflight, Probe, Verdict, Violation

KEYS = ["A", "B", "C"]
STEPS_BETWEEN_INPUTS = 400


@pytest.fixture(autouse=True)
def slices_of_any_size(monkeypatch):
    monkeypatch.setattr(slicing, "MANY_OBLIGATIONS", 0)


class World:
    """Plays each step with a random result. It keeps its own notes of what was judged, apart from the state's."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.luck = self.random.choice([0.3, 0.7, 0.9, 0.97])
        entry = self.random.choice([None, None, None, "distill", "weed", "fix"])
        start = i.Start(id="start", goal=i.Goal(title="t", text="t"), base_branch="main", entry=entry, thread=1)
        self.events = [e.InputReceived(input=start)]
        self.state = fold("run", self.events)
        self.passed, self.weeded, self.names = None, None, 0
        self.rules = r.RunRules(max_repairs=self.random.randint(0, 3), ratify=not self.lucky(), spike=seed % 25 == 0)

    def lucky(self):
        return self.random.random() < self.luck

    def fresh(self):
        self.names += 1
        return f"n{self.names}"

    def record(self, *events):
        for event in events:
            self.events += record(self.state, event)

    def run_until_it_ends(self):
        for _ in range(STEPS_BETWEEN_INPUTS):
            if (step := next_step(self.state)) is None:
                return
            self.check(step)
            self.take(step)
            if self.random.random() < 0.02:
                self.someone_speaks()
        raise AssertionError(f"still going: {[event.type for event in self.events[-20:]]}")

    def check(self, step):
        state = self.state
        if not isinstance(step, End) and step.is_turn and not state.scheduled.replies:
            assert state.spending.usage.dollars < state.caps.dollars
        if step == "propagate":
            assert not state.unsourced and not blocking(state)
            assert state.spec.approved or not state.rules.ratify or not state.spec.change.constructs
        if step == "deliver":
            assert self.passed == state.trees.work
            assert not blocking(state) and not state.rules.spike and not state.slices.running
            assert self.weeded == state.trees.work
            if state.uses_spec:
                assert not (state.unsourced or state.unaccounted or state.spec.change.faults)
                assert state.code_first or state.seen_red

    def take(self, step):
        if isinstance(step, End):
            return self.record(e.Ended(reason=step.reason))
        if step in ("elicit", "tend") and self.state.spec.entry is None:
            entry = self.random.choice(["elicit", "elicit", "tend", "distill", "weed", "fix"])
            return self.record(e.Entered(entry=entry))
        if step == "implement" and wants_a_rival(self.state) and self.random.random() < 0.5:
            rival = r.Candidate(tree=self.fresh())
            return self.record(self.do_implement(), e.RivalImplemented(candidate=rival))
        if step == "weed" and self.state.code.rival:
            self.record(self.choose())
        if not step.is_turn:
            return self.record(*getattr(self, f"do_{step}")())
        if self.random.random() < 0.02:
            event = e.Interrupted(reason="engine")
        elif not self.lucky() and self.random.random() < 0.4:
            event = e.TurnRejected(phase=step, problems=("no",))
        else:
            event = self.specify(step.value) if step in ("elicit", "distill", "tend") else getattr(self, f"do_{step}")()
        self.record(
            event.model_copy(update={"turn": e.TurnRecord(phase=step, usage=Usage(dollars=self.random.random() / 1.5))})
        )

    def questions(self, kind, constructs=()):
        asked = r.Question(number=self.state.next_question, kind=kind, text="?", constructs=constructs)
        return () if self.lucky() else (asked,)

    def changed(self, *layers):
        return self.state.trees.replace(**dict.fromkeys(layers, self.fresh()))

    def do_open(self):
        return [e.Opened(base="base", base_branch="main", trees=r.Trees.at("origin"))]

    def do_update(self):
        if self.lucky():
            return [e.CommitsMerged(base=self.state.git.base)]
        return [
            e.CommitsMerged(base=self.fresh(), trees=self.changed("work"), conflicts=() if self.lucky() else ("f",))
        ]

    def do_prepare(self):
        red = () if self.lucky() else (Violation(guard="red", name="red", token="red", message=""),)
        return [e.Prepared(rules=self.rules, preflight=Preflight(red=red), has_spec=True)]

    def do_announce(self):
        return [e.Entered(entry=self.state.scheduled.entry or self.state.start.entry)]

    def specify(self, operator):
        if self.state.spec.change.constructs and self.lucky():
            return e.Specified(
                operator=operator, edited=False, spec_change=self.state.spec.change, sources=self.state.spec.sources
            )
        keys, version = self.random.sample(KEYS, self.random.choice([1, 1, 2, 3])), self.fresh()
        change = r.SpecChange(
            constructs=tuple(r.ChangedConstruct(key=key, kind="rule", home=key, fingerprint=version) for key in keys),
            obligations=tuple(r.Obligation(id=key, owner=key, fingerprint=version) for key in keys),
            faults=() if self.lucky() else ("deadlock",),
        )
        return e.Specified(
            operator=operator,
            edited=True,
            spec_change=change,
            sources={key: (r.Citation(kind="goal"),) for key in keys if self.lucky()},
            trees=self.changed("interface", "work"),
            questions=self.questions("intent", tuple(self.random.sample(KEYS, self.random.randint(0, 1)))),
        )

    def dispositions(self, owed):
        red, hidden = self.lucky(), (TestRef(file=self.fresh(), name="t"),)
        kind = "new" if red else "preserving"
        return tuple(
            r.Disposition(obligations={o.id: o.fingerprint}, kind=kind, seen_red=red, held_out=hidden) for o in owed
        )

    def do_propagate(self):
        owed = [obligation for obligation in self.state.unaccounted if self.lucky()]
        return e.Propagated(dispositions=self.dispositions(owed), trees=self.changed("interface", "work"))

    def do_implement(self):
        return e.Implemented(trees=self.changed("work") if self.lucky() else None, questions=self.questions("dispute"))

    def do_screen(self):
        return [e.CandidatesTied(rival=self.state.code.rival) if self.lucky() else self.choose()]

    def choose(self):
        rival = self.state.code.rival
        if self.random.random() < 0.5:
            return e.CandidateChosen(rival=None, why="")
        return e.CandidateChosen(rival=rival, why="", trees=self.state.trees.replace(work=rival.tree))

    def do_merge(self):
        return e.Resolved(trees=self.changed("work"))

    def do_verify(self):
        work = self.state.trees.work
        status = "passed" if self.lucky() else self.random.choice(["failed", "failed", "failed", "inconclusive"])
        self.passed = work if status == "passed" else None
        if status != "failed":
            return [e.Verified(verdict=Verdict(tree=work, status=status))]
        checks = tuple(CheckResult(name="c", tree=work, status="failed") for _ in range(self.random.randint(0, 3)))
        violations = (
            () if self.lucky() else (Violation(guard="g", name="hit", token=self.fresh(), message="", asks=True),)
        )
        hidden = [test.file for disposition in self.state.tests.dispositions for test in disposition.held_out]
        if_allowed = "passed" if violations and not checks else None
        verdict = Verdict(tree=work, status=status, checks=checks, violations=violations, if_allowed=if_allowed)
        return [
            e.Verified(
                verdict=verdict,
                failed_held_out=tuple(hidden[: self.random.randint(0, 1)]),
                test_faults=() if self.lucky() else ("lint",),
            )
        ]

    def do_probe(self):
        return [e.Probed(tree=trees_to_probe(self.state)[0], probe=Probe())]

    def do_weed(self):
        kind = self.random.choice(["code-bug", "spec-bug", "unspecified"])
        findings = () if self.lucky() else (r.Finding(kind=kind, summary=self.fresh(), reproduction="x"),)
        review = e.Weeded(findings=findings, questions=self.questions("drift") if findings else ())
        if may_revise_code(self.state) and self.random.random() < 0.4:
            self.weeded = None  # nobody reviews their own code
            trees = self.changed("work") if self.lucky() else None
            return review.model_copy(update={"trees": trees, "revision": r.Revision(kept=bool(trees))})
        self.weeded = None if findings else self.state.trees.work
        return review

    def do_interpret(self):
        scheduled = self.state.scheduled
        if not scheduled.replies:
            sorting = e.Classification(kind=self.random.choice(["intent", "implementation", "remark"]))
            return e.ReviewClassified(input=scheduled.reviews[0].id, comments={"c": sorting})
        answered = {q.number: r.Answer(words="a", understood="a") for q in self.state.open_questions if self.lucky()}
        return e.Interpreted(input=scheduled.replies[0].id, answers=answered)

    def do_reveal(self, replace=True):
        was, trees = self.state.trees.work, self.changed("interface", "work")
        self.weeded = trees.work if self.weeded == was else None  # only tests are added
        return [e.Revealed(files=tuple(self.state.tests.held_out_failures), replace=replace, trees=trees)]

    def do_join(self):
        return self.do_reveal(replace=False)

    def do_tick(self):
        return [e.Ticked(tick=sum_up_tick(self.state))]

    def do_cut(self):
        return [e.Sliced(slices=cut(self.state.spec.change, {}))]

    def do_assign(self):
        piece = ready(self.state, self.state.slices.plan)[0]
        assert not blocking(self.state, piece.constructs)
        return [e.SliceAssigned(name=piece.name, run=piece.name, start=self.state.start)]

    def do_await(self):
        name = self.random.choice(self.state.slices.running).name
        (piece,) = [piece for piece in self.state.slices.plan if piece.name == name]
        done = self.dispositions(o for o in self.state.unaccounted if o.owner in piece.constructs)
        outcome = "converged" if self.lucky() else "failed"
        return [e.SliceMerged(name=name, outcome=outcome, dispositions=done, trees=self.changed("interface", "work"))]

    def do_draft(self):
        return [e.Delivered(what="draft", head=self.fresh())]

    def do_keep(self):
        return [e.Delivered(what="unverified", head=self.fresh())]

    def do_deliver(self):
        trees = self.state.trees
        settled = trees.replace(baseline=trees.work, interface=trees.work)
        self.green = self.fresh()
        return [e.Delivered(what="converged", head=self.green, trees=settled), e.Ended(reason="agreed")]

    def someone_speaks(self):
        state, said = self.state, {"id": self.fresh()}
        answer = i.NumberedAnswers(
            answers={question.number: "a" for question in state.open_questions if self.lucky()}, **said
        )
        if state.git.head and self.random.random() < 0.1:
            return self.record(
                e.CommitsMerged(base=state.git.base, head=self.fresh(), trees=self.changed("baseline", "work"))
            )
        choices = [
            *[answer] * 4,
            *(
                i.RunCommand(kind=kind, **said)
                for kind in ("retry", "retry", "verify", "approve", "approve", "update", "keep")
            ),
            *(i.Allow(name=name, **said) for name in ("hit", None, i.ALL_RED)),
            i.Reply(text="hm", **said),
            i.Stop(**said),
            i.Restart(goal=state.goal, **said),
            i.Redirect(operator=self.random.choice(["elicit", "distill", "tend", "weed"]), text="x", **said),
            i.Review(comments=(i.ReviewComment(id="c", text="x"),), **said),
            i.CiFailure(head=state.git.head or "none", name="ci", **said),
        ]
        self.record(e.InputReceived(input=self.random.choice(choices)))

    def live(self):
        for _ in range(10):
            self.run_until_it_ends()
            assert self.state.ending
            assert self.state.green in (None, getattr(self, "green", None))
            yield self.state.ending.reason
            self.someone_speaks()


def test_every_run_ends_and_none_converges_without_having_earned_it():
    endings = Counter()
    for seed in range(400):
        try:
            endings.update(World(seed).live())
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise

    assert endings["agreed"] > 300  # or the properties above would hold of nothing
    assert endings.keys() >= {"questions", "ratify", "guard", "red_base", "checks", "no_progress", "money", "no_red"}


@pytest.mark.parametrize("seed", range(5))
def test_a_worker_that_reads_the_ledger_stands_where_its_writer_stood(seed):
    world = World(seed)
    list(world.live())

    assert fold("run", [loads(dumps(event)) for event in world.events]) == world.state
