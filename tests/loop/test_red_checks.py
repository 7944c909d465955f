"""A run with no spec, on a base where a whole check is red: a linter or a build, with no test to blame."""

import json

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.support.story import IDLE, Turn

TESTS = {"tests": "python3 -m unittest"}
LINT = {"style": "! grep -Hn TODO notes.txt | sed 's/:T/: T/' | grep ."}
BUILD = {"bundle": "test -f bundle.js"}
README = Turn("implement", files={"README.md": "# Shop\n"})


def run(terminal, checks, *turns, goal="Shorten the README"):
    terminal.commit({".github/trueloop.yml": json.dumps({"checks": checks}), "notes.txt": "TODO\n" * 3})
    return terminal.runs(*turns, goal=goal, blueprint="maintenance")


@pytest.mark.parametrize(
    ("checks", "red"),
    [
        pytest.param(TESTS | LINT, "style", id="a linter"),
        pytest.param(LINT | {"docs": "test -f README.md"}, "style", id="a linter in a project with no tests"),
        pytest.param(BUILD | {"tests": {"run": TESTS["tests"], "needs": ["bundle"]}}, "bundle", id="a needed build"),
    ],
)
def test_a_person_is_told_before_the_first_turn_and_asked_after_one_repair(terminal, checks, red):
    asked = run(terminal, checks, README, IDLE)

    assert (ended(asked), asked["turns"], asked["allowable"]) == (("waiting", "red_base"), 2, [red])
    assert f"already red on the base: {red}" in terminal.last.stderr
    assert ended(terminal.goes_on("allow", red)) == CONVERGED


@pytest.mark.parametrize(
    ("checks", "goal"),
    [
        pytest.param(TESTS | BUILD, "Bring the bundle back", id="the goal names it"),
        pytest.param(TESTS | BUILD, "Get CI working again", id="the goal asks for a green"),
        pytest.param(BUILD | {"docs": "test -f README.md"}, "Mend it", id="there are no tests to go by"),
    ],
)
def test_it_gets_every_repair_if_it_may_be_the_goal(terminal, checks, goal):
    report = run(terminal, checks, README, IDLE, Turn("implement", files={"bundle.js": ""}), goal=goal)

    assert (ended(report), report["turns"]) == (CONVERGED, 3)


def test_it_gets_every_repair_once_some_of_its_findings_are_gone(terminal):
    turns = [Turn("implement", files={"notes.txt": "TODO\n" * left}) for left in (2, 1, 0)]

    report = run(terminal, TESTS | LINT, *turns, goal="Finish the notes")

    assert (ended(report), report["turns"]) == (CONVERGED, 3)
