"""A run with a spec, on a base where a linter already complains of the file that the new tests go in."""

import json

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.loop.test_review import CODE, EMPTY_ORDER_TEST, FREE_WHEN_EMPTY, PLAINER, reproduces
from tests.support.story import AGREES, RIGHT, SPECIFY, TESTS, VISIBLE, WRONG

CHECKS = {"tests": "python3 -m unittest", "style": "! grep -rn --include=*.py TODO tests | sed 's/:#/: #/' | grep ."}
OLD = "# TODO: write some\n"
TESTS_BELOW_IT = TESTS.but({VISIBLE: OLD + TESTS.files[VISIBLE]})


@pytest.fixture
def excused(terminal):
    """Play the turns, excusing the linter when the run asks."""

    def play(*turns):
        terminal.commit({".github/trueloop.yml": json.dumps({"checks": CHECKS}), VISIBLE: OLD})
        assert ended(terminal.runs(SPECIFY, *turns)) == ("waiting", "red_base")
        return terminal.goes_on("allow", "style")

    return play


def test_the_tester_is_sent_back_only_for_its_own_faults(terminal, excused):
    careless = TESTS.but({VISIBLE: f"# TODO: mine\n{TESTS_BELOW_IT.files[VISIBLE]}"})

    report = excused(careless, TESTS_BELOW_IT, RIGHT, AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 5)
    assert "TODO: mine" in terminal.problems
    assert "write some" not in terminal.problems


def test_the_implementation_that_passes_the_tests_is_chosen(terminal, excused, two_implementers):
    report = excused(TESTS_BELOW_IT, WRONG, PLAINER, AGREES)

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, PLAINER.files[CODE].strip())


def test_weeds_reproduction_is_accepted(terminal, excused):
    finds_a_bug = reproduces(TESTS_BELOW_IT.files[VISIBLE] + EMPTY_ORDER_TEST)

    report = excused(TESTS_BELOW_IT, FREE_WHEN_EMPTY, finds_a_bug, RIGHT, AGREES)

    assert ended(report) == CONVERGED
    assert "test_empty_order" in terminal.delivered(VISIBLE)
