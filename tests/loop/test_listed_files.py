"""A project whose test command lists its files, and so would never run a new one."""

import json

import pytest

from jobs.config.files import Files
from jobs.config.run_config import Check, RunConfig
from jobs.verify.checks import command_line
from jobs.verify.listed_files import with_files
from tests.loop.terminal import CONVERGED, ended
from tests.support.story import (
    AGREES,
    HIDDEN,
    OVERFITS,
    RIGHT,
    SPECIFY,
    TESTS,
    VISIBLE,
    Turn,
    claim,
    shipping_tests,
)

OLD = "tests/test_prices.py"
PYTEST = f"python3 -m pytest -q -p no:cacheprovider {OLD} {VISIBLE}"
UNITTEST = "python3 -m unittest tests.test_prices tests.test_shipping"


def checks_with(terminal, command):
    files = {VISIBLE: "import unittest\n"} if "test_shipping" in command else {}
    terminal.commit({".github/trueloop.yml": f"checks:\n  tests: {command}\n", **files})


def delivered_files(terminal, report):
    return terminal.git("ls-tree", "-r", "--name-only", report["branch"]).split()


@pytest.mark.parametrize("command", [PYTEST, UNITTEST, f"{UNITTEST} && true"], ids=["pytest", "unittest", "exit code"])
def test_held_out_tests_catch_fitted_code_and_no_dead_file_is_delivered(terminal, command):
    checks_with(terminal, command)

    report = terminal.runs(SPECIFY, TESTS.but(sh="grep -q 'The checks name their test files'"), OVERFITS, RIGHT, AGREES)

    assert (ended(report), report["turns"], terminal.problems) == (CONVERGED, 5, "")
    assert [event.failed_held_out for event in terminal.events if event.type == "verified"][:2] == [(HIDDEN,), ()]
    assert HIDDEN not in delivered_files(terminal, report)
    assert HIDDEN not in json.dumps(report["checks"])


@pytest.mark.usefixtures("two_implementers")
def test_held_out_tests_choose_between_implementations_and_hold_the_change(terminal):
    checks_with(terminal, PYTEST)

    report = terminal.runs(SPECIFY, TESTS, OVERFITS, RIGHT, AGREES)

    assert ended(report) == CONVERGED
    assert [e.why for e in terminal.events if hasattr(e, "rival") and hasattr(e, "why")] == [
        "The other fails a held-out test."
    ]
    probe = next(event.probe for event in terminal.events if event.type == "probed")
    assert probe.tried and not probe.unheld  # only a held-out test holds the threshold


def test_a_revealed_file_must_pass_and_the_report_says_that_the_command_lacks_it(terminal):
    checks_with(terminal, UNITTEST)
    more = "tests/test_more.py"
    waiting = terminal.runs(SPECIFY, TESTS, OVERFITS, OVERFITS.but({"shop/other.py": ""}))
    assert ended(waiting) != CONVERGED
    owed = [each.id for each in terminal.state.unaccounted]
    fresh = Turn(
        "propagate",
        {"dispositions": [claim(owed, "new", held_out=[f"{more}::test_one"])]},
        {more: shipping_tests(test_one="assertEqual(shipping(1), 499)")},
    )

    report = terminal.goes_on("resume", turns=[fresh, RIGHT, AGREES])

    verdict = terminal.state.judgements.verdict
    assert (ended(report), verdict.tests.passed) == (CONVERGED, 5)
    assert any(f"`{HIDDEN}` is not one" in note for note in verdict.notes)


@pytest.mark.parametrize("after", ["", " && true"], ids=["report", "exit code"])
def test_a_visible_file_that_the_command_would_never_run_is_refused(terminal, after):
    checks_with(terminal, f"python3 -m unittest tests.test_prices{after}")

    report = terminal.runs(SPECIFY, TESTS, TESTS, TESTS)

    assert ended(report) == ("failed", "rejected")
    assert f"would never run {VISIBLE}. Put its tests in one of: {OLD}." in terminal.problems


def test_a_held_out_file_that_would_not_run_is_refused_with_only_an_exit_code_to_go_on(terminal):
    checks_with(terminal, f"{UNITTEST} && true")
    far = "tests/far/test_edges.py"
    result = json.loads(json.dumps(TESTS.result).replace(HIDDEN, far))
    misplaced = Turn("propagate", result, {far if path == HIDDEN else path: text for path, text in TESTS.files.items()})

    report = terminal.runs(SPECIFY, misplaced, misplaced, misplaced)

    assert ended(report) == ("failed", "rejected")
    assert f"No check would run {far}." in terminal.problems


def test_a_command_that_can_take_no_other_file_ends_the_run_after_one_try(terminal):
    checks_with(terminal, "python3 -m unittest discover -s tests -t . -p test_prices.py")

    report = terminal.runs(SPECIFY, TESTS)

    assert ended(report) == ("failed", "config")
    assert "`tests` lists its test files" in report["detail"]


@pytest.mark.parametrize(
    ("commands", "script", "expected"),
    [
        (["pytest test_a.py::test_x -q"], None, "pytest test_a.py::test_x test_new.py -q"),
        (["flake8 test_a.py && pytest 'test_a.py'"], None, "flake8 test_a.py && pytest 'test_a.py' test_new.py"),
        ([("python", "-m", "unittest", "test_a.A", "-v")], None, "python -m unittest test_a.A test_new -v"),
        (["python -m unittest test_a.py -v"], None, "python -m unittest test_a.py test_new.py -v"),
        (["python manage.py test test_a"], None, "python manage.py test test_a test_new"),
        (["npm test"], "mocha a.test.js", "npm test -- new.test.js"),
        (["pnpm run test"], "vitest run a.test.js", "pnpm run test new.test.js"),
        (["npx jest ./a.test.js --ci"], None, "npx jest ./a.test.js new.test.js --ci"),
        (["npm test"], "mocha a.test.js && eslint", None),
        (["npm test"], "mocha a.test.js '*.test.js'", None),
        (["pytest --ignore test_a.py"], None, None),
        (["pytest . test_a.py"], None, None),
        (["pytest test_a.py", "pytest"], None, None),
        (["pytest tests/test_b.py"], None, None),
    ],
)
def test_how_a_file_is_added_to_each_command(commands, script, expected):
    new = ["test_new.py", "new.test.js"]
    texts = dict.fromkeys(["test_a.py", "a.test.js", "tests/test_b.py", *new], "")
    texts["package.json"] = json.dumps({"scripts": {"test": script}})
    checks = tuple(Check(f"tests-{index}", each, runs_tests=True) for index, each in enumerate(commands))

    check = with_files(checks[0], RunConfig(checks=checks), Files(texts, texts.get), [*new, "test_absent.py"])

    assert command_line(check) == (expected or command_line(checks[0]))
