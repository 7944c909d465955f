"""Weed finishes the pull request: what of its own edits is kept, and what has to be shown first."""

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.loop.test_review import CODE, EMPTY_ORDER_TEST, FREE_WHEN_EMPTY, PLAINER, finds
from tests.support.story import (
    AGREES,
    OVERFITS,
    PROJECT,
    RIGHT,
    SPECIFY,
    TESTS,
    VISIBLE,
    WRONG,
    shipping_code,
    shipping_tests,
)

ONE_TEST = shipping_tests(test_fees="assertEqual([shipping(4999), shipping(5000)], [499, 0])")
OLD_TESTS = "tests/test_prices.py"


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
    report = terminal.runs(SPECIFY, TESTS, RIGHT, AGREES.but(edit, {"edited": list(edit)}))

    assert (ended(report), report["turns"]) == (CONVERGED, 4)
    assert terminal.delivered(CODE) == RIGHT.files[CODE].strip()
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()


def test_weeds_change_to_the_code_is_delivered_once_another_review_has_read_it(terminal):
    admits = FREE_WHEN_EMPTY.but(result={"limits": ["An empty order ships free."]})
    reads_it = AGREES.but(sh="grep -q 'changed the code: An empty order pays too'")

    report = terminal.runs(SPECIFY, TESTS, admits, revises(PLAINER.files, summary="A flat fee."), reads_it)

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

    report = terminal.runs(SPECIFY, TESTS, RIGHT, revises(edit.files), is_told)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed", "weed"])
    assert terminal.delivered(CODE) == RIGHT.files[CODE].strip()


def test_a_run_that_could_not_pay_for_a_second_review_keeps_the_code_as_it_is(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT.but(dollars=6), revises(PLAINER.files))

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
        rewrites({VISIBLE: ONE_TEST, OLD_TESTS: PROJECT[OLD_TESTS].replace("350", "total([100, 250])")}),
    ],
    ids=["pass without the code", "fail", "are none", "do not exist", "were there", "weaken an older test"],
)
def test_the_generated_tests_stay_if_their_replacements(terminal, weed):
    report = terminal.runs(
        SPECIFY, TESTS, RIGHT, weed.but({"README.md": "Fees.\n"}, {"edited": [*weed.files, "README.md"]})
    )

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, TESTS.files[VISIBLE].strip())
    assert (terminal.delivered(OLD_TESTS), terminal.delivered("README.md")) == (PROJECT[OLD_TESTS].strip(), "Fees.")
    assert any("were left out" in note for note in terminal.state.notes)


def test_weed_cannot_rewrite_the_tests_to_suit_its_own_code(terminal):
    code = shipping_code("return 0 if total == 5000 else 499")  # passes the held-out tests, and its own
    both = rewrites({VISIBLE: ONE_TEST, **code})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, both, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, RIGHT.files[CODE].strip())
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()


def test_an_implementer_that_has_a_bug_to_mend_is_still_held_to_the_generated_tests(terminal):
    both = rewrites({VISIBLE: ONE_TEST}).but(result=finds("code-bug").result)

    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, both, RIGHT, AGREES)

    assert (ended(report), terminal.delivered(VISIBLE)) == (CONVERGED, TESTS.files[VISIBLE].strip())
