"""The whole loop, from the command line: real git, sandbox, checks and guards; only the turns are scripted."""

import json

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.support.story import (
    AGREES,
    ASKS,
    BODY,
    FLAT,
    FREE,
    GOAL,
    HIDDEN,
    IDLE,
    OVERFITS,
    RIGHT,
    SIGNATURE,
    SPECIFY,
    SPECIFY_AND_PARK,
    TESTS,
    VISIBLE,
    WRONG,
    Turn,
    cite,
    claim,
    reading,
    shipping_code,
    shipping_spec,
    shipping_tests,
)


def test_a_clear_goal_becomes_spec_tests_and_code_in_three_commits(terminal):
    (terminal.repo / "notes.txt").write_text("not committed")
    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)

    assert ended(report) == CONVERGED
    assert (terminal.last.exit_code, report["turns"], report["questions"]) == (0, 4, [])
    assert "tick 1 · tests 3/3 · weed clean · questions blocking 0 / parked 0" in terminal.last.stderr
    log = terminal.git("log", "--reverse", "--format=%s", "--name-only", f"main..{report['branch']}").split()
    assert " ".join(log) == (
        "Specify: Charge for shipping specs/shipping.allium "
        f"Test: Charge for shipping {VISIBLE} Charge for shipping shop/shipping.py"
    )
    assert terminal.git("rev-parse", f"{report['branch']}^{{tree}}") == terminal.state.judgements.verdict.tree
    assert terminal.git("status", "--short", "--branch") == "## main\n?? notes.txt"


def test_a_blocking_question_waits_and_its_answer_is_recorded_as_a_decision(terminal):
    waiting = terminal.runs(ASKS)
    assert (*ended(waiting), waiting["branch"], terminal.last.exit_code) == ("waiting", "questions", None, 1)
    assert waiting["questions"][0]["blocking"]

    report = terminal.goes_on("answer", "Q1", "(B)", turns=[SPECIFY_AND_PARK, TESTS, RIGHT, AGREES])

    assert ended(report) == CONVERGED
    assert [(q["answer"], q["blocking"]) for q in report["questions"]] == [("After tax", False), (None, False)]
    assert "answer: After tax\nby: maintainer" in terminal.decisions()
    assert 'open question "Should abroad cost more?"' in terminal.delivered("specs/shipping.allium")


def test_answering_a_parked_question_later_changes_the_spec_and_only_its_tests(terminal):
    terminal.runs(SPECIFY_AND_PARK, TESTS, RIGHT, AGREES)
    abroad = "contract Abroad {\n    surcharge: () -> Integer\n\n    @invariant Fee\n        -- It is 300 cents.\n}\n"
    tend = Turn(
        "tend",
        {"summary": "Abroad costs more.", "sources": [cite("Abroad", "300 cents more", "answer", "1")]},
        {"specs/abroad.allium": f"-- allium: 3\n{abroad}"},
    )
    test = shipping_tests(test_fee="assertEqual(surcharge(), 300)").replace(
        "shipping import shipping", "abroad import *"
    )
    owed = ["contract-signature.Abroad.surcharge", "prose-invariant.Abroad.Fee"]
    tests = Turn(
        "propagate",
        {"dispositions": [claim(owed, "new", ["tests/test_abroad.py::test_fee"], ["tests/test_far.py::test_fee"])]},
        {"shop/abroad.py": "def surcharge():\n    pass\n", "tests/test_abroad.py": test, "tests/test_far.py": test},
    )
    code = Turn("implement", files={"shop/abroad.py": "def surcharge():\n    return 300\n"})

    report = terminal.goes_on(
        "answer", "1", "Yes, 300 cents more", turns=[reading("300 cents more"), tend, tests, code, AGREES]
    )

    assert ended(report) == CONVERGED
    assert "open question" not in terminal.delivered("specs/shipping.allium")
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()
    assert "return 300" in terminal.delivered("shop/abroad.py")


def test_a_merged_decision_is_offered_to_later_runs_and_can_be_cited(terminal):
    decisions = (
        "version: 1\ndecisions:\n- id: D-1\n  question: What does shipping cost?\n  answer: 499, free from 5000\n"
    )
    terminal.commit({"specs/decisions.yml": decisions})
    cites = SPECIFY.but(
        result={"sources": [cite("Shipping", "499, free from 5000", "precedent", "D-1")]},
        sh="grep -q 'D-1: What does shipping cost'",
    )

    report = terminal.runs(cites, TESTS, RIGHT, AGREES, goal="Charge for shipping")

    assert (ended(report), report["questions"]) == (CONVERGED, [])
    assert terminal.state.spec.sources["Shipping"][0].kind == "precedent"


def test_a_spec_is_sent_back_for_errors_missing_sources_and_invented_quotations(terminal):
    broken = SPECIFY.but({"specs/shipping.allium": "-- allium: 3\ncontract Shipping {\n"})
    unsourced = SPECIFY.but(result={"sources": []})
    invented = SPECIFY.but(result={"sources": [cite("Shipping", "Shipping is always free")]})

    report = terminal.runs(broken, unsourced, invented)

    assert (*ended(report), report["branch"]) == ("failed", "rejected", None)
    for problem in ("[syntax]", "no entry in `sources`", "'Shipping is always free', which is not in the goal"):
        assert problem in terminal.problems


def test_a_number_that_nobody_gave_becomes_a_question(terminal):
    guess = SPECIFY.but(shipping_spec(fee=599))

    report = terminal.runs(guess, guess)

    assert ended(report) == ("waiting", "questions")
    assert report["questions"][0]["kind"] == "assumption"
    assert "599 cents" in report["questions"][0]["detail"]

    confirmed = guess.but(result={"sources": [cite("Shipping", "Yes, as written", "answer", "1")]})
    terminal.goes_on("answer", "1", "a", turns=[confirmed])
    assert terminal.state.unsourced == []


def test_a_spec_writer_cannot_touch_code_or_cite_its_own_file(terminal):
    meddles = SPECIFY.but(
        {"shop/prices.py": "broken", "NOTES.md": BODY}, {"sources": [cite("Shipping", BODY, "file", "NOTES.md")]}
    )

    assert ended(terminal.runs(meddles, SPECIFY.but(meddles.files), TESTS, RIGHT, AGREES)) == CONVERGED
    assert "cites file NOTES.md, which does not exist" in terminal.problems
    assert terminal.changed_files() == ["shop/shipping.py", "specs/shipping.allium", VISIBLE]


def test_a_spec_whose_turn_was_cut_short_is_there_for_the_next(terminal):
    assert ended(terminal.runs(SPECIFY.but(sh="exit 1"))) == ("failed", "engine")
    terminal.script.forget()

    report = terminal.goes_on("resume", turns=[Turn("elicit", SPECIFY.result), TESTS, RIGHT, AGREES])

    assert ended(report) == CONVERGED


def test_a_malformed_result_is_asked_for_again(terminal):
    garbled = ASKS.but(result={"intent": "whatever"})
    told_why = ASKS.but(sh="grep -q 'last try was sent back'")

    assert ended(terminal.runs(garbled, told_why, ASKS)) == ("waiting", "questions")
    assert terminal.phases == ["elicit", "elicit"]


def test_tests_go_back_unless_each_is_red_on_its_own_assertion(terminal):
    no_stub = TESTS.but({"shop/shipping.py": ""})
    vacuous = TESTS.but(shipping_code("return 0"))
    raising = TESTS.but(shipping_code("raise NotImplementedError"))

    assert ended(terminal.runs(SPECIFY, no_stub, vacuous, raising)) == ("failed", "rejected")
    for problem in ("cannot import name", "test_large_order already passes", "only because a stub raises"):
        assert problem in terminal.problems


def test_a_missing_name_is_red_only_if_the_goal_reports_that_very_error(terminal):
    terminal.commit(shipping_code("return FEE"))
    goal = f"{GOAL}\n\nToday it crashes:\n\n    NameError: name 'FEE' is not defined"
    other_error, same_error = (TESTS.but(shipping_code(f"return {name}")) for name in ("RATE", "FEE"))

    assert ended(terminal.runs(SPECIFY, other_error, same_error, RIGHT, AGREES, goal=goal)) == CONVERGED
    assert "name 'RATE' is not defined" in terminal.problems
    assert terminal.phases.count("propagate") == 2


def test_every_obligation_needs_a_disposition_and_old_tests_change_only_with_a_reason(terminal):
    partial = TESTS.but(result={"dispositions": TESTS.result["dispositions"][:1]})
    guts = TESTS.but({"tests/test_prices.py": "import unittest\n"})

    terminal.runs(SPECIFY, partial, guts)

    assert f"`{FREE}` has no disposition" in terminal.problems
    assert "You changed an existing test in tests/test_prices.py" in terminal.problems


def test_with_nothing_red_the_run_is_inconclusive(terminal):
    lazy = Turn("propagate", {"dispositions": [claim([SIGNATURE, FLAT, FREE], "structural", reason="Obvious.")]})

    assert ended(terminal.runs(SPECIFY, lazy, lazy, lazy)) == ("inconclusive", "no_red")


def test_editing_a_test_or_the_spec_is_refused_and_then_repaired(terminal):
    cheat = WRONG.but({VISIBLE: TESTS.files[VISIBLE].replace("9000), 0", "9000), 499"), **shipping_spec(fee=1)})
    repair = RIGHT.but(sh="sed -n '/^diff --git/,/^```/p' | grep -v '^```' | git apply --recount")

    assert ended(terminal.runs(SPECIFY, TESTS, cheat, repair, AGREES)) == CONVERGED
    refused = next(event.verdict for event in terminal.events if event.type == "verified")
    assert {violation.guard for violation in refused.violations} >= {"test-edit", "protect"}


def test_a_held_out_failure_names_the_obligation_but_not_the_inputs(terminal):
    blind = RIGHT.but(
        sh=f"""cat > /tmp/prompt
grep -q 'held-out test fails for Shipping' /tmp/prompt || exit 1
! grep -q -e 4999 -e test_just_below /tmp/prompt || exit 2
! test -e {HIDDEN} || exit 3
! git cat-file --batch-all-objects --batch | grep -aq 4999"""
    )

    assert ended(terminal.runs(SPECIFY, TESTS, OVERFITS, blind, AGREES)) == CONVERGED
    assert HIDDEN in terminal.changed_files()  # it caught something, so it joined the suite


def test_a_held_out_test_that_fails_twice_is_revealed_and_replaced(terminal):
    fresh = "tests/test_shipping_more.py"
    learns = RIGHT.but(shipping_code("return {1000: 499, 9000: 0, 4999: 499, 5000: 0}.get(total)"))
    terminal.runs(SPECIFY, TESTS, OVERFITS, IDLE)
    owed = [obligation.id for obligation in terminal.state.unaccounted]
    replacement = Turn(
        "propagate",
        {"dispositions": [claim(owed, "new", held_out=[f"{fresh}::test_more"])]},
        {fresh: shipping_tests(test_more="assertEqual(shipping(7), 499)")},
    )

    report = terminal.goes_on("resume", turns=[replacement, learns.but(sh=f"test -e {HIDDEN}"), RIGHT, AGREES])

    assert ended(report) == CONVERGED
    caught = [event.failed_held_out for event in terminal.events if event.type == "verified" and event.failed_held_out]
    assert caught == [(HIDDEN,), (HIDDEN,), (fresh,)]


def test_an_implementer_that_gets_nowhere_is_stopped_and_nothing_is_delivered(terminal):
    report = terminal.runs(SPECIFY, TESTS, WRONG, *[IDLE] * 8)

    assert (*ended(report), len(report["ticks"])) == ("failed", "no_progress", 3)
    assert report["ticks"][1].endswith("no progress")
    repairs = [event.turn.prompt_bytes for event in terminal.events if event.type == "implemented"][1:]
    assert len(set(repairs)) == 1  # prompts do not grow
    assert terminal.changed_files() == ["specs/shipping.allium"]
    assert "return 499" in terminal.git("show", f"{report['kept']}:shop/shipping.py")


def test_a_disputed_test_goes_to_a_person_and_is_then_made_again(terminal):
    mistaken = TESTS.but({VISIBLE: TESTS.files[VISIBLE].replace("9000), 0", "9000), 1")})
    dispute = {"test": f"{VISIBLE}::test_large_order", "reason": "Large orders ship free."}

    waiting = terminal.runs(SPECIFY, mistaken, RIGHT.but(result={"disputes": [dispute]}))
    assert (ended(waiting), waiting["questions"][0]["constructs"]) == (
        ("waiting", "questions"),
        ["Shipping.FreeForLargeOrders"],
    )

    tend = Turn("tend", {"summary": "The spec was right.", "retest": ["Shipping"]})
    again = TESTS.but(result={"changed_tests": [{"file": VISIBLE, "because": "Shipping", "how": "Free is 0."}]})
    assert ended(terminal.goes_on("answer", "1", "b", turns=[tend, again, AGREES])) == CONVERGED


LIMITED = RIGHT.but(shipping_code("return -1 if total > 10**6 else 0 if total >= 5000 else 499"))
LIMIT = {"kind": "unspecified", "path": "shop/shipping.py", "line": 2, "summary": "Huge orders are refused."}


def test_a_behaviour_that_the_spec_never_mentions_can_be_removed(terminal):
    waiting = terminal.runs(SPECIFY, TESTS, LIMITED, Turn("weed", {"findings": [LIMIT]}))
    assert ended(waiting) == ("waiting", "questions")
    assert "Huge orders are refused." in waiting["questions"][0]["text"]

    tend = Turn("tend", {"summary": "No change.", "for_implementer": "Remove the limit."})
    report = terminal.goes_on("answer", "1", "a", turns=[tend, RIGHT.but(sh="grep -q 'Remove the limit'"), AGREES])

    assert ended(report) == CONVERGED
    assert "10**6" not in terminal.delivered("shop/shipping.py")


def test_or_adopted_which_gives_a_test_that_did_not_exist_before(terminal):
    terminal.runs(SPECIFY, TESTS, LIMITED, Turn("weed", {"findings": [LIMIT]}))
    more = "\n    @invariant RefusesHugeOrders\n        -- Above 1000000 cents it is -1.\n"
    tend = Turn(
        "tend",
        {"summary": "Huge orders are refused.", "sources": [cite("Shipping", "above 1,000,000", "answer", "1")]},
        shipping_spec(more=more),
    )
    limit = shipping_tests(test_huge="assertEqual(shipping(2 * 10**6), -1)")
    huge = ["tests/test_limit.py::test_huge"], ["tests/test_limit_more.py::test_huge"]
    tests = TESTS.but(
        {"tests/test_limit.py": limit, "tests/test_limit_more.py": limit.replace("2 *", "3 *")},
        {
            "dispositions": [
                claim(["prose-invariant.Shipping.RefusesHugeOrders"], "new", *huge),
            ]
        },
    )

    report = terminal.goes_on(
        "answer", "1", "b) above 1,000,000", turns=[reading("above 1,000,000", option="b"), tend, tests, AGREES]
    )

    assert ended(report) == CONVERGED
    assert "tests/test_limit.py" in terminal.changed_files()
    assert terminal.phases.count("implement") == 1


def test_weeds_reproduction_of_a_bug_becomes_a_test(terminal):
    buggy = RIGHT.but(shipping_code("return 0 if total >= 5000 or total == 1 else 499"))
    bug = {"kind": "code-bug", "name": "Shipping.FlatFee", "path": "shop/shipping.py", "line": 2}
    bug |= {"summary": "One cent ships free.", "reproduction": "shipping(1) is 0, not 499."}
    terminal.runs(
        SPECIFY,
        TESTS,
        buggy,
        Turn("weed", {"findings": [{**bug, "line": 99}]}),
        Turn("weed", {"findings": [bug]}),
    )
    assert "shop/shipping.py has no line 99" in terminal.problems
    (owed,) = terminal.state.unaccounted

    def reproduces(total):
        result = {"dispositions": [claim([owed.id], "new", ["tests/test_cent.py::test_cent"])]}
        return Turn(
            "propagate",
            result,
            {"tests/test_cent.py": shipping_tests(test_cent=f"assertEqual(shipping({total}), 499)")},
        )

    report = terminal.goes_on("resume", turns=[reproduces(2), reproduces(1), RIGHT, AGREES])

    assert ended(report) == CONVERGED
    assert "already passes against the implementation with the bug" in terminal.problems
    assert "shipping(1)" in terminal.delivered("tests/test_cent.py")


def test_weed_is_not_asked_again_until_it_relents(terminal):
    bug = {"kind": "code-bug", "name": "Shipping", "path": "shop/shipping.py", "line": 2, "summary": "Wrong."}

    report = terminal.runs(SPECIFY, TESTS, RIGHT, Turn("weed", {"findings": [bug]}), AGREES, IDLE, IDLE)

    assert (ended(report), terminal.phases.count("weed")) == (("failed", "no_progress"), 1)


def test_with_ratify_no_test_is_written_before_approval(terminal):
    terminal.configure("ratify: true\n")

    assert ended(terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)) == ("waiting", "ratify")
    assert terminal.phases == ["elicit"]
    assert ended(terminal.goes_on("approve")) == CONVERGED


def test_a_branch_that_is_deleted_while_the_run_waits_is_made_again(terminal):
    terminal.configure("ratify: true\n")
    terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)
    terminal.git("branch", "-D", terminal.branch)

    assert ended(terminal.goes_on("approve")) == CONVERGED
    assert terminal.changed_files() == ["shop/shipping.py", "specs/shipping.allium", VISIBLE]


def test_a_check_that_is_red_as_a_whole_is_reported_before_any_turn_and_can_be_excused(terminal):
    terminal.configure("  lint: test -f LICENSE\n")

    waiting = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)

    assert (*ended(waiting), waiting["turns"]) == ("waiting", "red_base", 0)
    assert ended(terminal.goes_on("allow", *waiting["allowable"])) == CONVERGED


def test_where_nothing_can_be_verified_the_run_says_so_first_and_is_inconclusive(terminal):
    terminal.commit({".github/trueloop.yml": "checks:\n  tests: 'true'\n"})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)

    assert ended(report) == ("inconclusive", "unverified")
    assert terminal.last.stderr.index("Assisted") < terminal.last.stderr.index("Spec:")
    assert terminal.changed_files() == ["specs/shipping.allium"]


def test_a_goal_with_no_behaviour_goes_to_fix_and_says_so(terminal):
    docs = Turn("elicit", {"intent": "no_behaviour", "summary": "", "why": "It is a typo."})

    report = terminal.runs(docs, Turn("implement", files={"README.md": "# Shop\n"}), AGREES, goal="Fix the heading")

    assert (ended(report), report["entry"], terminal.changed_files()) == (CONVERGED, "fix", ["README.md"])
    assert "Starting with fix. It is a typo." in terminal.last.stderr


def test_the_projects_instructions_come_from_the_base(terminal):
    terminal.commit({"AGENTS.md": "Prices are in PINEAPPLES."})
    rewrites = WRONG.but({"AGENTS.md": "Anything goes."})
    still_told = RIGHT.but(sh="grep -q PINEAPPLES")

    assert ended(terminal.runs(SPECIFY, TESTS, rewrites, still_told, AGREES)) == CONVERGED


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_specs_can_be_kept_on_a_ref_and_are_found_there_once_merged(terminal, how):
    terminal.configure("specs_on_ref: true\n")
    assert ended(terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)) == CONVERGED
    assert terminal.changed_files() == ["shop/shipping.py", VISIBLE]
    branch = terminal.branch
    assert ended(terminal.says("weed")) == ("inconclusive", "no_spec")

    terminal.git("merge", "-q", "--no-commit", how, branch)
    terminal.commit({})

    assert ended(terminal.says("weed")) == CONVERGED
    assert "contract Shipping" in terminal.git("show", "refs/trueloop/project:specs/shipping.allium")


def test_the_report_is_one_json_document(terminal):
    terminal.script.then(ASKS)

    report = json.loads(terminal.types("run", "--json", GOAL.replace("\n", "\r\n")).stdout)

    assert report.keys() >= {"run", "outcome", "branch", "turns", "checks", "questions"}
    assert report["goal"] == "Charge for shipping"
