"""Two implementations side by side, and weed as the maintainer's reviewer."""

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.support.story import (
    AGREES,
    IDLE,
    OVERFITS,
    RIGHT,
    SPECIFY,
    TESTS,
    VISIBLE,
    WRONG,
    Turn,
    shipping_code,
)

CODE = "shop/shipping.py"
PLAINER = RIGHT.but(shipping_code("return 499 if total < 5000 else 0"), {"subject": "Add the shipping fee"})
FREE_WHEN_EMPTY = RIGHT.but(shipping_code("return 0 if total >= 5000 or not total else 499"))
EMPTY_ORDER_TEST = "\n    def test_empty_order(self):\n        self.assertEqual(shipping(0), 499)\n"


def finds(kind, summary="It is not right.", files=None, **fields):
    finding = {"kind": kind, "name": "Shipping", "path": CODE, "line": 2, "summary": summary, **fields}
    return Turn("weed", {"findings": [finding]}, files or {})


def reproduces(tests=TESTS.files[VISIBLE] + EMPTY_ORDER_TEST):
    return finds("code-bug", files={VISIBLE: tests}, test={"file": VISIBLE, "name": "test_empty_order"})


def test_weed_can_run_both_implementations_and_its_choice_is_delivered(terminal, two_implementers):
    runs_b = f"git apply --exclude={VISIBLE} .trueloop-b.patch && grep -q '< 5000' {CODE}"
    prefers_b = AGREES.but(result={"choice": "b"}, sh=runs_b)

    report = terminal.runs(SPECIFY, TESTS, RIGHT, PLAINER, prefers_b)

    assert (ended(report), report["turns"]) == (CONVERGED, 5)
    assert terminal.delivered(CODE) == PLAINER.files[CODE].strip()
    assert terminal.git("log", "-1", "--format=%s", terminal.branch) == "Add the shipping fee"
    assert ".trueloop-b.patch" not in terminal.changed_files()


@pytest.mark.parametrize(
    ("loser", "fails"),
    [
        (WRONG, f"`{VISIBLE}::test_large_order`, a held-out test"),
        (OVERFITS, "a held-out test"),
        (RIGHT.but({"tests/test_prices.py": ""}), "the guard `test-edit` in `tests/test_prices.py`"),
        (IDLE.but(sh="exit 1"), None),
    ],
    ids=["fails a test", "fails a held-out test", "removes a test", "crashes"],
)
def test_the_implementation_that_passes_is_chosen_with_no_repair(terminal, two_implementers, loser, fails):
    report = terminal.runs(SPECIFY, TESTS, loser.but(dollars=1), PLAINER.but(dollars=1), AGREES)

    assert (ended(report), report["turns"], report["usage"]["dollars"]) == (CONVERGED, 5, 2)
    assert not fails or f"The other fails {fails}." in terminal.last.stderr
    assert terminal.delivered(CODE) == PLAINER.files[CODE].strip()


def test_the_second_implementer_does_not_see_the_generated_tests_and_cannot_replace_them(terminal, two_implementers):
    unaided = PLAINER.but({VISIBLE: "# Mine.\n"}, sh=f"! grep -q test_small_order {VISIBLE} -")

    report = terminal.runs(SPECIFY, TESTS, WRONG, unaided, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())
    assert terminal.delivered(VISIBLE) == TESTS.files[VISIBLE].strip()


def test_the_second_implementer_has_the_persons_words_and_not_the_spec(terminal, two_implementers):
    (spec,) = SPECIFY.files
    unaided = PLAINER.but({spec: "-- Mine.\n"}, sh=f"! grep -q '^# The spec' && ! grep -qs invariant {spec}")

    report = terminal.runs(SPECIFY, TESTS, WRONG, unaided, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())
    assert terminal.delivered(spec) == SPECIFY.files[spec].strip()


def test_weed_may_draw_on_a_second_implementation_that_fails_but_not_choose_it(terminal, two_implementers):
    documented = OVERFITS.but({"README.md": "Shipping costs 499.\n"})
    takes_its_docs = "grep -q 'b.. fails a held-out test' && git apply --include=README.md .trueloop-b.patch"
    weed = AGREES.but(result={"edited": ["README.md"]}, sh=takes_its_docs)

    report = terminal.runs(SPECIFY, TESTS, RIGHT, documented, AGREES.but(result={"choice": "b"}), weed)

    assert (ended(report), "choice: Extra inputs are not permitted" in terminal.problems) == (CONVERGED, True)
    assert [terminal.delivered(path) for path in (CODE, "README.md")] == [
        RIGHT.files[CODE].strip(),
        "Shipping costs 499.",
    ]
    assert "The other fails a held-out test." in terminal.last.stderr


def test_when_neither_implementation_passes_the_first_is_repaired(terminal, two_implementers):
    report = terminal.runs(SPECIFY, TESTS, WRONG, OVERFITS, RIGHT, AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 6)
    assert "test_large_order`, a held-out test. The second fails a held-out test." in terminal.last.stderr


def test_a_run_that_is_short_of_money_tries_one_implementation(terminal, two_implementers):
    report = terminal.runs(SPECIFY.but(dollars=2), TESTS.but(dollars=2), RIGHT, AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 4)


def test_weeds_reproduction_is_delivered_and_its_round_takes_two_turns(terminal):
    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, reproduces(), RIGHT, AGREES)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed", "implement", "weed"])
    assert "test_empty_order" in terminal.delivered(VISIBLE)


def test_the_implementer_cannot_remove_weeds_reproduction(terminal):
    removes_it = RIGHT.but({VISIBLE: TESTS.files[VISIBLE]})

    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, reproduces(), removes_it, IDLE)

    assert (ended(report), report["allowable"]) == (("waiting", "questions"), [])
    assert "test_empty_order" in terminal.git("show", f"{report['kept']}:{VISIBLE}")


@pytest.mark.parametrize("name", ["Shipping.FlatFee", "FlatFee"])
def test_a_finding_may_name_an_invariant(terminal, name):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, finds("note", name=name))

    assert (ended(report), report["turns"]) == (CONVERGED, 4)
    assert [finding.owner for finding in terminal.state.judgements.reviews[0].findings] == ["Shipping"]


def test_a_reproduction_that_passes_is_sent_back(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, reproduces(), AGREES)

    assert ended(report) == CONVERGED
    assert "test_empty_order already passes" in terminal.problems
    assert "test_empty_order" not in terminal.delivered(VISIBLE)


def test_weed_cannot_weaken_a_test_while_adding_its_own(terminal):
    weakened = (TESTS.files[VISIBLE] + EMPTY_ORDER_TEST).replace("shipping(9000), 0", "0, 0")

    terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, reproduces(weakened), AGREES)

    assert "A reproduction may only add a test" in terminal.problems
    assert "shipping(9000), 0" in terminal.delivered(VISIBLE)


def test_the_implementer_may_add_a_case_beside_the_generated_tests(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT.but({VISIBLE: TESTS.files[VISIBLE] + EMPTY_ORDER_TEST}), AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 4)
    assert "test_empty_order" in terminal.delivered(VISIBLE)


def test_missing_docs_go_to_the_implementer_and_the_next_review_hears_of_them(terminal):
    documents = RIGHT.but({"README.md": "Shipping costs 499.\n"}, sh="grep -q 'README lacks it'")
    remembers = AGREES.but(sh="grep -q 'docs: The README lacks it'")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, finds("docs", "The README lacks it."), documents, remembers)

    assert (ended(report), terminal.delivered("README.md")) == (CONVERGED, "Shipping costs 499.")


def test_a_third_round_of_bugs_is_put_to_a_person_with_the_work_on_the_branch(terminal):
    rounds = [
        turn for number in range(3) for turn in (RIGHT.but({"n": str(number)}), finds("code-bug", f"Bug {number}."))
    ]

    waiting = terminal.runs(SPECIFY, TESTS, *rounds)

    assert ended(waiting) == ("waiting", "questions")
    assert waiting["questions"][0]["options"] == ["Fix this too", "Leave it as a known limit"]
    assert terminal.delivered("n") == "2"


def test_a_doubt_about_the_spec_comes_as_behaviours_with_a_recommendation(terminal):
    options = ["An empty order ships free", "An empty order pays 499"]

    report = terminal.runs(SPECIFY, TESTS, RIGHT, finds("spec-bug", options=options, recommendation="Free."))

    (question,) = report["questions"]
    assert (question["options"], question["recommendation"]) == (options, "Free.")


def test_the_implementer_can_dispute_one_invariant_of_the_spec(terminal):
    objects = RIGHT.but(result={"disputes": [{"rule": "Shipping.FlatFee", "reason": "Abroad costs more."}]})

    report = terminal.runs(SPECIFY, TESTS, objects)

    assert ended(report) == ("waiting", "questions")
    assert "the spec is wrong in Shipping.FlatFee" in report["questions"][0]["text"]


def test_a_known_limit_reaches_weed(terminal):
    admits = RIGHT.but(result={"limits": ["Negative totals pay the fee."]})

    report = terminal.runs(SPECIFY, TESTS, admits, AGREES.but(sh="grep -q 'Negative totals pay'"))

    assert (ended(report), terminal.state.code.limits) == (CONVERGED, ("Negative totals pay the fee.",))
