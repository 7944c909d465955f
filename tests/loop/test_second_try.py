"""Weed is sent back once when its edits are refused, and the run is never the worse for it."""

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.loop.test_review import CODE, EMPTY_ORDER_TEST, FREE_WHEN_EMPTY, PLAINER, finds, reproduces
from tests.loop.test_review_edits import OLD_TESTS, ONE_TEST, revises, rewrites
from tests.support.story import AGREES, HIDDEN, OVERFITS, PROJECT, RIGHT, SPECIFY, TESTS, VISIBLE, shipping_tests

PROVES_NOTHING = {VISIBLE: shipping_tests(test_fees="assertTrue(callable(shipping))")}
MENDS = rewrites({VISIBLE: ONE_TEST})
NOTE = finds("note").result


@pytest.mark.parametrize(
    ("files", "told"),
    [
        (PROVES_NOTHING, [f"In place of `{VISIBLE}::test_small_order`", "test_fees"]),
        ({VISIBLE: ONE_TEST + EMPTY_ORDER_TEST.replace("499", "1")}, ["The check `tests`", "499 != 1"]),
        ({VISIBLE: ONE_TEST, OLD_TESTS: PROJECT[OLD_TESTS].replace("350", "total([100, 250])")}, ["guard", OLD_TESTS]),
    ],
    ids=["proves nothing", "fails", "weakens an older test"],
)
def test_weed_is_told_what_refused_its_tests_and_goes_on_from_its_files(terminal, files, told):
    first = rewrites({**files, "README.md": "Fees.\n"}).but({"scratch.txt": "Mine.\n"})
    second = MENDS.but({OLD_TESTS: PROJECT[OLD_TESTS]}, sh="grep -q 'were refused' && grep -q Fees README.md")

    report = terminal.runs(SPECIFY, TESTS, RIGHT, first, second)

    assert (ended(report), report["turns"], terminal.state.notes) == (CONVERGED, 5, [])
    assert [words for words in told if words not in terminal.problems] == []
    assert [terminal.delivered(path) for path in (VISIBLE, "README.md")] == [ONE_TEST.strip(), "Fees."]
    assert "scratch.txt" not in terminal.changed_files()


def test_weed_learns_nothing_of_a_held_out_test_and_an_undone_revision_is_still_reviewed(terminal):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, revises(OVERFITS.files), AGREES.but(RIGHT.files), AGREES)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed"] * 3)
    assert "A held-out test fails" in terminal.problems
    assert HIDDEN not in terminal.problems
    assert "test_just_below" not in terminal.problems


def test_a_bug_that_the_second_try_reports_badly_does_not_give_way_to_the_first_review(terminal):
    misplaced = finds("code-bug")
    misplaced = misplaced.but(result={"findings": [{**misplaced.result["findings"][0], "line": 999}]})
    turns = [rewrites(PROVES_NOTHING), misplaced, reproduces(), RIGHT, AGREES]

    report = terminal.runs(SPECIFY, TESTS, FREE_WHEN_EMPTY, *turns)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, RIGHT.files[CODE].strip())


def test_code_in_the_draft_is_still_a_revision(terminal):
    first = rewrites({**PROVES_NOTHING, **PLAINER.files}).but(result={"revision": {"reason": "Plainer."}})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, first, MENDS, AGREES.but(sh="grep -q 'changed the code: Plainer'"))

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed"] * 3)
    assert [terminal.delivered(path) for path in (CODE, VISIBLE)] == [PLAINER.files[CODE].strip(), ONE_TEST.strip()]


@pytest.mark.parametrize(
    ("second", "tests"),
    [
        (MENDS.but(result={"edited": [VISIBLE, "./.trueloop-b.patch"]}), ONE_TEST),
        (rewrites(PROVES_NOTHING), TESTS.files[VISIBLE]),
        (MENDS.but(sh="exit 1"), TESTS.files[VISIBLE]),
        (MENDS.but(result={"findings": "none"}), TESTS.files[VISIBLE]),
    ],
    ids=["mends them", "is refused again", "crashes", "is malformed"],
)
def test_the_first_trys_choice_findings_and_docs_stand_if_the_second(terminal, two_implementers, second, tests):
    first = rewrites({**PROVES_NOTHING, "README.md": "Fees.\n"}).but(PLAINER.files, {**NOTE, "choice": "b"})

    report = terminal.runs(SPECIFY, TESTS, RIGHT, PLAINER, first, second)

    assert (ended(report), report["turns"]) == (CONVERGED, 6)
    assert [finding.kind for finding in terminal.state.judgements.findings] == ["note"]
    delivered = [terminal.delivered(path) for path in (CODE, VISIBLE, "README.md")]
    assert delivered == [PLAINER.files[CODE].strip(), tests.strip(), "Fees."]
    assert ".trueloop-b.patch" not in terminal.changed_files()


@pytest.mark.parametrize(
    "turns",
    [[rewrites(PROVES_NOTHING, dollars=6)], [*[AGREES.but(result={"findings": "none"})] * 2, rewrites(PROVES_NOTHING)]],
    ids=["money", "tries"],
)
def test_weed_is_not_sent_back_by_a_run_that_is_short_of(terminal, turns):
    report = terminal.runs(SPECIFY, TESTS, RIGHT, *turns)

    assert (ended(report), report["turns"]) == (CONVERGED, 3 + len(turns))
    assert "were left out" in terminal.state.notes[0]


@pytest.mark.parametrize(
    ("old", "new", "reader", "reviews"),
    [("Fees", "What shipping costs", "", 1), ("1 + 1", "2", "", 2), ("Fees", "Costs", "USAGE = __doc__\n", 2)],
    ids=["its words", "its example", "its words, which the module reads"],
)
def test_a_docstring_is_a_comment_unless_it_runs(terminal, old, new, reader, reviews):
    code = f'"""Fees.\n\n>>> 1 + 1\n2\n\nFees are in cents.\n"""\n{reader}{RIGHT.files[CODE]}'
    edits = AGREES.but({CODE: code.replace(old, new)}, {"edited": [CODE]})

    report = terminal.runs(SPECIFY, TESTS, RIGHT.but({CODE: code}), edits, AGREES)

    assert (ended(report), terminal.phases[3:]) == (CONVERGED, ["weed"] * reviews)
    assert terminal.delivered(CODE) == edits.files[CODE].strip()
