"""Weed finishes the pull request: what of its own edits is kept, and what has to be shown first."""

import json

import pytest

from jobs.loop.inputs import Review, ReviewComment, RunCommand
from tests.loop.terminal import CONVERGED, ended
from tests.loop.test_review import CODE, EMPTY_ORDER_TEST, FREE_WHEN_EMPTY, PLAINER, finds, reproduces
from tests.support.story import (
    AGREES,
    FLAT,
    FREE,
    HIDDEN,
    OVERFITS,
    PROJECT,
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
    unit_tests,
)

ONE_TEST = shipping_tests(test_fees="assertEqual([shipping(4999), shipping(5000)], [499, 0])")
OLD_TESTS = "tests/test_prices.py"
OWN_TEST = "\n    def test_own(self):\n        self.assertEqual(1 + 1, 2)\n"


def ref(name, file=VISIBLE):
    return {"file": file, "name": name}


def revises(files, **account):
    return AGREES.but(files, {"edited": list(files), "revision": {"reason": "An empty order pays too.", **account}})


def rewrites(files, new=("test_fees",), file=VISIBLE, **changes):
    replaced = [
        {"old": ref(old), "new": [ref(name, file) for name in new]} for old in ("test_small_order", "test_large_order")
    ]
    return AGREES.but(files, {"edited": list(files), "replaced": replaced}, **changes)


def test_what_weed_edits_and_does_not_name_is_dropped(terminal):
    terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but({**shipping_code("return 1"), "NOTES.md": "Mine.\n"}))

    assert terminal.delivered(CODE) == RIGHT.files[CODE].strip()
    assert "NOTES.md" not in terminal.changed_files()


def test_weed_mends_tests_docs_and_comments_without_a_round(terminal):
    edits = {
        VISIBLE: TESTS.files[VISIBLE] + EMPTY_ORDER_TEST,
        "README.md": "Shipping costs 499.\n",
        CODE: "# In cents.\n" + RIGHT.files[CODE],
    }

    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but(edits, {"edited": list(edits)}))

    assert (ended(report), report["turns"]) == (CONVERGED, 4)
    assert {path: terminal.delivered(path) for path in edits} == {path: text.strip() for path, text in edits.items()}


def test_weeds_edits_go_onto_the_implementation_that_it_chose(terminal, two_implementers):
    mends_b = AGREES.but({"README.md": "Shipping costs 499.\n"}, {"choice": "b", "edited": ["README.md"]})

    terminal.runs(SPECIFY, TESTS, RIGHT, PLAINER, mends_b)

    assert terminal.delivered(CODE) == PLAINER.files[CODE].strip()
    assert terminal.delivered("README.md") == "Shipping costs 499."


@pytest.mark.parametrize(
    "edit",
    [
        {VISIBLE: TESTS.files[VISIBLE].replace("shipping(9000), 0", "0, 0")},
        {VISIBLE: TESTS.files[VISIBLE] + EMPTY_ORDER_TEST.replace("499", "1")},
    ],
    ids=["weakens a test", "adds a test that fails"],
)
def test_an_edit_that_weed_may_not_make_is_left_out(terminal, edit):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but(edit, {"edited": list(edit)}), AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 5)
    assert terminal.delivered(CODE) == RIGHT.files[CODE].strip()
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()


def test_weeds_change_to_the_code_is_delivered_once_another_review_has_read_it(terminal):
    admits = FREE_WHEN_EMPTY.but(result={"limits": ["An empty order ships free."]})
    reads_it = AGREES.but(sh="grep -q 'changed the code: An empty order pays too'")

    report = terminal.runs(SPECIFY, TESTS, admits, revises(PLAINER.files, summary="A flat fee.", limits=[]), reads_it)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed", "weed"])
    assert terminal.delivered(CODE) == PLAINER.files[CODE].strip()
    assert (terminal.state.code.summary, terminal.state.code.limits, len(terminal.state.ticks)) == (
        "A flat fee.",
        (),
        1,
    )


def test_the_second_review_can_send_weeds_code_back_and_cannot_change_it(terminal):
    objects = finds("code-bug", files=shipping_code("return 499 * (total < 5000)")).but(result={"edited": [CODE]})
    repairs = RIGHT.but(files={}, sh="! git diff | grep -q '499 [*]'")

    report = terminal.runs(SPECIFY, TESTS, PLAINER, revises(FREE_WHEN_EMPTY.files), objects, repairs, AGREES)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed", "weed", "implement", "weed"])
    assert [review.revision is not None for review in terminal.state.judgements.reviews] == [True, False, False]


@pytest.mark.parametrize("edit", [WRONG, OVERFITS], ids=["fails a test", "fails a held-out test"])
def test_a_change_to_the_code_that_fails_is_left_out_and_the_next_review_is_told(terminal, edit):
    is_told = AGREES.but(sh="grep -q 'a check refused the edit: An empty order pays too'")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, revises(edit.files), AGREES, is_told)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed"] * 3)
    assert terminal.delivered(CODE) == RIGHT.files[CODE].strip()
    assert "An empty order pays too" in terminal.state.notes[0]


def test_a_run_that_could_not_pay_for_a_second_review_keeps_the_code_as_it_is(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT.but(dollars=6), revises(PLAINER.files), AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, RIGHT.files[CODE].strip())


@pytest.mark.parametrize("path", ["shop/rates.txt", "shop/prompts/greeting.md"])
def test_text_that_the_code_reads_counts_as_code(terminal, path):
    reader = 'RATES = "rates.txt"\n\n\ndef prompt(name):\n    return open(f"shop/prompts/{name}.md").read()\n'
    terminal.commit({"shop/texts.py": reader, path: "Old.\n"})

    terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but({path: "New.\n"}, {"edited": [path]}), AGREES)

    assert terminal.phases[3:] == ["weed", "weed"]


def test_weeds_tests_replace_the_generated_ones_and_stand_for_their_obligations(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, rewrites({VISIBLE: ONE_TEST}))

    assert (ended(report), report["turns"], terminal.delivered(VISIBLE)) == (CONVERGED, 4, ONE_TEST.strip())
    assert [[test.name for test in each.tests] for each in terminal.state.tests.dispositions] == [["test_fees"]] * 2


def test_a_generated_test_that_weed_edits_in_place_need_not_be_listed_as_replaced(terminal):
    edited = TESTS.files[VISIBLE].replace("shipping(9000), 0", "shipping(5000), 0")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but({VISIBLE: edited}, {"edited": [VISIBLE]}))

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, edited.strip())


def test_weeds_budget_for_tests_follows_what_the_second_implementer_wrote(terminal, two_implementers):
    fifty_lines = ONE_TEST + "# A line.\n" * (50 - ONE_TEST.count("\n"))
    is_told = AGREES.but(sh="grep -q 'at most 60 added lines of tests'")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, PLAINER.but({VISIBLE: fifty_lines}), is_told)

    assert ended(report) == CONVERGED


def test_tests_that_one_review_has_chosen_are_not_chosen_afresh_by_the_next(terminal):
    first = rewrites({VISIBLE: ONE_TEST, **PLAINER.files}, sh="grep -q 'added lines of tests'")
    second = AGREES.but(sh="! grep -q 'added lines of tests'")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, first, second)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed", "weed"])


def test_a_replaced_test_may_be_named_with_or_without_its_class(terminal):
    tester = TESTS.but(result=json.loads(json.dumps(TESTS.result).replace('"test_small', '"Cases::test_small')))
    weed = rewrites({VISIBLE: ONE_TEST})
    weed.result["replaced"][1]["old"] = ref("Cases.test_large_order")

    report = terminal.runs(SPECIFY, tester, RIGHT, weed)

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, ONE_TEST.strip())


def test_the_second_implementers_tests_can_be_delivered_with_its_code(terminal, two_implementers):
    takes_b = rewrites({}, sh="git apply .trueloop-b.patch").but(result={"choice": "b"})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, PLAINER.but({VISIBLE: ONE_TEST}), takes_b)

    assert (ended(report), report["turns"]) == (CONVERGED, 5)
    assert [terminal.delivered(path) for path in (CODE, VISIBLE)] == [PLAINER.files[CODE].strip(), ONE_TEST.strip()]


@pytest.mark.parametrize(
    "weed",
    [
        rewrites({VISIBLE: shipping_tests(test_fees="assertTrue(callable(shipping))")}),
        rewrites({VISIBLE: ONE_TEST.replace("[499, 0]", "[1, 0]")}),
        rewrites({VISIBLE: ONE_TEST}, new=[]),
        rewrites({VISIBLE: ONE_TEST}, new=["test_that_is_not_there"]),
        rewrites({VISIBLE: ONE_TEST}, new=["test_total_adds_up"], file=OLD_TESTS),
    ],
    ids=["pass without the code", "fail", "are none", "do not exist", "were there"],
)
def test_the_generated_tests_stay_if_their_replacements(terminal, weed):
    report = terminal.runs(
        SPECIFY, TESTS, RIGHT, weed.but({"README.md": "Fees.\n"}, {"edited": [*weed.files, "README.md"]})
    )

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, TESTS.files[VISIBLE].strip())
    assert (terminal.delivered(OLD_TESTS), terminal.delivered("README.md")) == (PROJECT[OLD_TESTS].strip(), "Fees.")
    assert any("were left out" in note for note in terminal.state.notes)


def test_weed_is_told_which_tests_are_red_and_the_report_says_which_rule_its_rewrite_lost(terminal):
    is_told = f"grep -qF '{VISIBLE}::test_small_order (red)'"
    proves_nothing = rewrites({VISIBLE: shipping_tests(test_fees="assertTrue(callable(shipping))")}, sh=is_told)

    terminal.runs(SPECIFY, TESTS, RIGHT, proves_nothing)

    assert f"were left out: no test of theirs shows `{SIGNATURE}`" in terminal.state.notes[0]


def test_weed_cannot_rewrite_the_tests_to_suit_its_own_code(terminal):
    code = shipping_code("return 0 if total == 5000 else 499")  # passes the held-out tests, and its own
    both = rewrites({VISIBLE: ONE_TEST, **code})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, both, both, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, RIGHT.files[CODE].strip())
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()


def test_an_implementer_that_has_a_bug_to_mend_is_still_held_to_the_generated_tests(terminal):
    both = rewrites({VISIBLE: ONE_TEST}).but(result=finds("code-bug").result)

    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, both, RIGHT, AGREES)

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, TESTS.files[VISIBLE].strip())


def test_a_bug_that_weed_mends_where_it_may_not_does_not_pass_for_a_clean_review(terminal):
    first, second = revises(FREE_WHEN_EMPTY.files), revises(PLAINER.files)

    report = terminal.runs(SPECIFY, TESTS, RIGHT, first, second, reproduces(), PLAINER, AGREES)

    assert "report what is wrong as a finding" in terminal.problems
    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())


@pytest.mark.parametrize("edit", [PLAINER.files, shipping_spec(fee=1), {HIDDEN: ONE_TEST}], ids=lambda edit: min(edit))
def test_the_report_names_each_edit_that_was_not_weeds_to_make(terminal, edit):
    report = terminal.runs(SPECIFY, TESTS, RIGHT.but(dollars=6), AGREES.but(edit, {"edited": list(edit)}))

    assert ended(report) == CONVERGED
    assert f"edits to {min(edit)} were left out" in terminal.state.notes[0]


def test_weed_may_edit_an_implementers_file_that_has_the_name_of_a_held_out_one(terminal):
    tidier = {HIDDEN: ONE_TEST + EMPTY_ORDER_TEST}

    report = terminal.runs(SPECIFY, TESTS, RIGHT.but({HIDDEN: ONE_TEST}), AGREES.but(tidier, {"edited": [HIDDEN]}))

    assert (ended(report), terminal.delivered(HIDDEN)) == (CONVERGED, tidier[HIDDEN].strip())


def test_such_a_file_does_not_take_the_place_of_the_held_out_tests(terminal):
    overfits = revises({**OVERFITS.files, HIDDEN: ONE_TEST.replace("[shipping(4999), shipping(5000)]", "[499, 0]")})

    report = terminal.runs(SPECIFY, TESTS, RIGHT.but({HIDDEN: ONE_TEST}), overfits, overfits, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, RIGHT.files[CODE].strip())


@pytest.mark.parametrize("name", ["./docs/fees.md", "docs", "docs/"])
def test_weed_may_name_an_edit_loosely(terminal, name):
    terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but({"docs/fees.md": "Fees.\n"}, {"edited": [name]}))

    assert terminal.delivered("docs/fees.md") == "Fees."


def test_a_revision_with_no_account_of_its_own_keeps_the_limits_and_amends_the_summary(terminal):
    admits = RIGHT.but(result={"limits": ["Negative totals pay the fee."]})

    terminal.runs(SPECIFY, TESTS, admits, revises(PLAINER.files), AGREES)

    assert terminal.state.code.limits == ("Negative totals pay the fee.",)
    assert terminal.state.code.summary.endswith(f"A review then changed {CODE}. An empty order pays too.")


def test_weeds_edits_cannot_leave_work_that_passed_with_nothing_to_prove_it(terminal):
    checks = {"tests": {"run": "python3 -m unittest", "paths": ["shop/", "tests/"]}}
    terminal.commit({".github/trueloop.yml": json.dumps({"checks": checks}), **RIGHT.files})
    turns = [PLAINER.but({"README.md": "Fees.\n"}), revises(RIGHT.files), AGREES, AGREES]

    report = terminal.says("run", "--entry", "fix", "Tidy shipping", turns=turns)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())


def test_with_no_generated_tests_weed_may_still_say_what_it_replaced(terminal):
    weed = rewrites({VISIBLE: ONE_TEST})

    report = terminal.says(
        "run", "--entry", "fix", "Add shipping", turns=[RIGHT.but({VISIBLE: TESTS.files[VISIBLE]}), weed]
    )

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, ONE_TEST.strip())


@pytest.mark.parametrize("is_intact", [True, False])
def test_a_rewrite_leaves_an_earlier_reproduction_as_it_was(terminal, is_intact):
    reproduction = EMPTY_ORDER_TEST if is_intact else EMPTY_ORDER_TEST.replace("shipping(0)", "shipping(1)")
    tidies = rewrites({VISIBLE: ONE_TEST + reproduction})

    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, reproduces(), RIGHT, tidies)

    assert (ended(report), "test_fees" in terminal.delivered(VISIBLE)) == (CONVERGED, is_intact)
    assert EMPTY_ORDER_TEST.strip() in terminal.delivered(VISIBLE)


def test_a_correction_cannot_remove_a_test_that_stands_for_another_rule_too(terminal):
    terminal.runs(SPECIFY_AND_PARK, TESTS, RIGHT, rewrites({VISIBLE: ONE_TEST}))
    source = cite("Shipping.FlatFee", "599 cents below 5000", "answer", "1")
    corrects = Turn("tend", {"summary": "It costs more.", "sources": [source]}, shipping_spec(fee=599))
    higher = ONE_TEST.replace("[499", "[599")

    def retests(name):
        result = {
            "dispositions": [claim([SIGNATURE, FLAT], "new", [f"{VISIBLE}::{name}"], [f"{HIDDEN}::test_just_below"])],
            "changed_tests": [{"file": VISIBLE, "because": "Shipping", "how": "The fee is higher."}],
        }
        files = {VISIBLE: higher.replace("test_fees", name), HIDDEN: TESTS.files[HIDDEN].replace("), 499", "), 599")}
        return Turn("propagate", result, files)

    dearer = RIGHT.but(shipping_code("return 0 if total >= 5000 else 599"))
    turns = [reading("599 cents below 5000"), corrects, retests("test_fee"), retests("test_fees"), dearer, AGREES]

    report = terminal.goes_on("answer", "1", "Make it 599 cents below 5000", turns=turns)

    assert f"still stands for `{FREE}`" in terminal.problems
    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, higher.strip())


def test_weed_does_not_take_out_what_a_person_asked_for(terminal):
    terminal.runs(SPECIFY, TESTS, RIGHT, rewrites({VISIBLE: ONE_TEST}))
    review = Review(id="review", comments=(ReviewComment(id="c", text="Test an empty order too."),))
    sorts = Turn("interpret", {"comments": [{"id": "c", "kind": "implementation", "reply": "I will."}]})
    prunes = {VISIBLE: ONE_TEST, "README.md": PROJECT["README.md"] + "Fees.\n"}
    turns = [sorts, RIGHT.but({VISIBLE: ONE_TEST + EMPTY_ORDER_TEST}), AGREES.but(prunes, {"edited": list(prunes)})]

    terminal.sends(review, turns=turns)

    assert (terminal.state.outcome, terminal.phases[4:]) == ("converged", ["interpret", "implement", "weed"])
    assert "test_empty_order" in terminal.delivered(VISIBLE)
    assert "Fees." in terminal.delivered("README.md")


def test_weed_does_not_take_out_what_a_person_pushed(terminal):
    terminal.runs(SPECIFY, TESTS, RIGHT, AGREES)
    terminal.commit({"README.md": "In my own words.\n"}, on=terminal.branch)
    overwrites = AGREES.but({"README.md": "Fees.\n"}, {"edited": ["README.md"]}, sh="grep -q 'only add lines'")

    report = terminal.goes_on("resume", turns=[overwrites])

    assert (ended(report), terminal.delivered("README.md")) == (CONVERGED, "In my own words.")


def test_rewritten_tests_are_verified_again_on_a_base_that_has_moved(terminal):
    terminal.runs(SPECIFY, TESTS, RIGHT, rewrites({VISIBLE: ONE_TEST}))
    terminal.commit({"shop/tax.py": "RATE = 20\n"})

    terminal.sends(RunCommand(id="update", kind="update"), turns=[AGREES])

    assert (terminal.state.outcome, terminal.delivered(VISIBLE)) == ("converged", ONE_TEST.strip())
    assert terminal.delivered("shop/tax.py") == "RATE = 20"


def test_a_run_that_ends_between_the_two_reviews_is_not_green_until_the_second(terminal):
    crashes = AGREES.but(sh="exit 1")
    report = terminal.runs(SPECIFY, TESTS, RIGHT, rewrites({VISIBLE: ONE_TEST, **PLAINER.files}), crashes)
    assert report["outcome"] == "failed"
    (terminal.script.folder / "weed-2" / "turn.sh").unlink()

    report = terminal.goes_on("resume")

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed"] * 3)
    assert [terminal.delivered(path) for path in (CODE, VISIBLE)] == [PLAINER.files[CODE].strip(), ONE_TEST.strip()]


def test_what_no_test_holds_is_found_again_after_weeds_edits(terminal):
    adds = revises({CODE: RIGHT.files[CODE] + "\n\nABROAD = 900\n"})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, adds, AGREES)

    assert [(place["path"], place["line"]) for place in report["unheld"]] == [(CODE, 5)]


def updating(file):
    """A tester that also has to update a test of the project's own, which is in that file."""
    own = TESTS.files[VISIBLE] + OWN_TEST if file == VISIBLE else PROJECT[OLD_TESTS].replace("250]), 350", "50]), 150")
    return TESTS.but({file: own}, {"changed_tests": [{"file": file, "because": "Shipping", "how": "Smaller."}]})


@pytest.mark.parametrize(
    ("own", "is_kept"),
    [(OWN_TEST, True), (OWN_TEST.replace("1 + 1", "2"), False), ("", False)],
    ids=["untouched", "weakened", "removed"],
)
@pytest.mark.parametrize("old_name", ["test_own", "test_mine"], ids=["same name", "renamed"])
def test_generated_tests_can_be_rewritten_beside_an_updated_test_that_stays_as_it_is(terminal, own, is_kept, old_name):
    terminal.commit({VISIBLE: unit_tests("", **{old_name: "assertEqual(1 + 2, 3)"})})
    tester = updating(VISIBLE)

    report = terminal.runs(SPECIFY, tester, RIGHT, rewrites({VISIBLE: ONE_TEST + own}))

    expected = ONE_TEST + own if is_kept else tester.files[VISIBLE]
    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, expected.strip())


@pytest.mark.parametrize("tester", [TESTS, updating(OLD_TESTS)], ids=["as it was", "updated"])
def test_an_older_test_cannot_be_weakened_and_the_rewrite_of_another_file_is_still_kept(terminal, tester):
    weaker = PROJECT[OLD_TESTS].replace("350", "total([100, 250])")

    report = terminal.runs(SPECIFY, tester, RIGHT, rewrites({VISIBLE: ONE_TEST, OLD_TESTS: weaker}))

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, ONE_TEST.strip())
    assert terminal.delivered(OLD_TESTS) == (PROJECT | tester.files)[OLD_TESTS].strip()
    assert any(f"{OLD_TESTS} were left out" in note for note in terminal.state.notes)
