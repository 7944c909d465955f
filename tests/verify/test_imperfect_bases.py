"""Suites that flake, tests that read our options, and tests that rewrite what is tracked."""

from dataclasses import replace

import pytest

from jobs.loop.cases import TestRef
from jobs.verify import runner
from tests.support.story import PROJECT, unit_tests
from tests.verify.project import append, objections, tokens

CONFIG = ".github/trueloop.yml"
PYTEST = {CONFIG: "checks:\n  tests: pytest -q\n", ".gitignore": "__pycache__/\n"}
CHANGE = {"README.md": "Changed.\n"}
BY_LUCK = unit_tests("import os", test_by_luck="assertNotIn('UNLUCKY', os.environ)")


@pytest.fixture
def unlucky_once(monkeypatch):
    """Make the next run of a check on any tree but the given one unlucky."""

    def arrange(base):
        execute, tries = runner.execute, iter([(("UNLUCKY", "1"),)])

        def with_luck(check, workspace, repo, tree, config):
            env = () if tree == base else next(tries, ())
            return execute(replace(check, env=check.env + env), workspace, repo, tree, config)

        monkeypatch.setattr(runner, "execute", with_luck)

    return arrange


def test_an_old_test_that_fails_once_is_run_again_and_named(project, unlucky_once):
    unlucky_once(project.begin(PROJECT | {"tests/test_luck.py": BY_LUCK}).base)

    verdict = project.verify(CHANGE)

    assert (verdict.status, verdict.checks[0].tries) == ("passed", 2)
    assert "`tests` is flaky: `tests/test_luck.py::test_by_luck`" in verdict.notes[0]


@pytest.mark.parametrize("flaky", [0, 1])
def test_a_new_test_must_pass_every_time(project, unlucky_once, flaky):
    config = f"checks:\n  tests: {{run: python3 -m unittest, flaky: {flaky}}}\n"
    unlucky_once(project.begin(PROJECT | {CONFIG: config}).base)
    with_test = project.tree({"tests/test_luck.py": BY_LUCK})
    required = [TestRef(file="tests/test_luck.py", name="test_by_luck")]

    verdict = project.verify(CHANGE, reference_tree=with_test, required=required)

    assert (verdict.status, verdict.checks[0].tries) == ("failed", 1 + flaky)


def test_a_regression_fails_twice(project):
    verdict = project.begin(PROJECT).verify({"shop/prices.py": "def total(prices):\n    return 0\n"})

    assert (verdict.status, verdict.checks[0].tries, verdict.red_before) == ("failed", 2, ())


def test_a_suite_that_our_options_break_is_run_as_it_is_written(project):
    project.begin(PYTEST | {"test_a.py": "import sys\ndef test_a(): assert len(sys.argv) == 2\n"})

    preflight = project.verifier.preflight(project.base)
    verdict = project.anew().verify(CHANGE)

    assert (preflight.red, preflight.as_written) == ((), ("tests",))
    assert (verdict.status, verdict.checks[0].command) == ("passed", "pytest -q")
    assert any("just as it is written" in note for note in verdict.notes)


def test_so_is_one_whose_wrapper_swallows_them(project):
    swallows = "def pytest_configure(config):\n    config.option.xmlpath = None\n"
    project.begin(PYTEST | {"conftest.py": swallows, "test_a.py": "def test_a(): assert True\n"})

    preflight = project.verifier.preflight(project.base)

    assert (preflight.problem, preflight.as_written) == (None, ("tests",))


@pytest.mark.parametrize(("count", "is_said"), [("== 2", True), (">= 2", False)])
def test_beside_a_test_that_is_truly_red_the_report_owns_up_to_our_options(project, count, is_said):
    project.begin(
        PYTEST | {"test_a.py": f"import sys\ndef test_a(): assert len(sys.argv) {count}\ndef test_b(): 1/0\n"}
    )

    assert any("pass without the options" in note for note in project.verify(CHANGE).notes) == is_said


def test_a_change_cannot_get_our_options_dropped(project):
    project.begin(PYTEST | {"a.py": "OK = True\n", "test_a.py": "import a\ndef test_a(): assert a.OK\n"})

    assert project.verify({"a.py": "import sys\nOK = len(sys.argv) == 2\n"}).status == "failed"


def test_tracked_files_that_the_tests_rewrite_stop_a_run_before_it_begins(project):
    writes = unit_tests("from pathlib import Path", test_it="assertTrue(Path('out.log').write_text('new'))")
    project.begin(PROJECT | {"out.log": "old", "tests/test_writes.py": writes})

    assert "rewrites tracked files on the base, such as `out.log`" in project.verifier.preflight(project.base).problem


@pytest.mark.parametrize(("red", "other"), [("KWD", "GBP"), ("a > 1", "b > 1"), ("x] [1", "x] [2")])
def test_a_red_test_must_pass_under_its_full_id(project, red, other):
    test = f"import pytest, a\n@pytest.mark.parametrize('row', a.ROWS)\ndef test_a(row): assert row != {red!r}\n"
    project.begin(PYTEST | {"a.py": f"ROWS = ['EUR', {red!r}]\n", "test_a.py": test})

    verdict = project.verify({"a.py": f"ROWS = ['EUR', {other!r}]\n"})

    assert objections(verdict) == {"inventory"}
    assert f"test_a.py::test_a[{red}] (did not run)" in verdict.violations[0].message


ADDS = {"calc.py": "def add(a, b):\n    return a + b\n"}
SUBTRACTS = {"calc.py": "def add(a, b):\n    return a - b\n"}
RED_THEN_GREEN = {
    "test_a.py": unit_tests("", test_fine="assertTrue(1)", test_old="assertTrue(0)"),
    "test_b.py": unit_tests("from calc import add", test_add="assertEqual(add(1, 2), 3)"),
}


def verify_with_old_failures_excused(project, change):
    return project.verify(change, allowed=tokens(project.verifier.preflight(project.base).red))


def test_a_runner_that_would_stop_at_an_excused_test_goes_on(project):
    project.begin(PYTEST | ADDS | RED_THEN_GREEN | {"pytest.ini": "[pytest]\naddopts = -x\n"})

    assert verify_with_old_failures_excused(project, SUBTRACTS).status == "failed"
    assert verify_with_old_failures_excused(project, CHANGE).status == "passed"


@pytest.mark.parametrize("check", ["python3 -m unittest --failfast", "{run: sh tests.sh, junit: out.xml}"])
def test_one_that_cannot_be_made_to_go_on_earns_no_green(project, check):
    files = {CONFIG: f"checks:\n  tests: {check}\n", "tests.sh": "pytest -x --junitxml=out.xml"}
    project.begin(PYTEST | ADDS | RED_THEN_GREEN | files)

    verdict = verify_with_old_failures_excused(project, SUBTRACTS)

    assert verdict.status == "inconclusive"
    assert "stops at its first failure" in verdict.reason
    assert verdict.reason in project.verifier.preflight(project.base).notes


@pytest.mark.parametrize("command", ["python3 -m unittest", "pytest -q"])
def test_an_excused_test_may_not_fail_in_more_of_its_subtests(project, command):
    rows = """import unittest, calc
class Case(unittest.TestCase):
    def test_fine(self): pass
    def test_rows(self):
        for a, b, total in [(0, 0, 1), (1, 2, 3)]:
            with self.subTest(a=a):
                self.assertEqual(calc.add(a, b), total)
"""
    project.begin(PYTEST | ADDS | {CONFIG: f"checks:\n  tests: {command}\n", "test_a.py": rows})

    assert verify_with_old_failures_excused(project, SUBTRACTS).status == "failed"
    assert verify_with_old_failures_excused(project, CHANGE).status == "passed"


def test_an_excused_test_does_not_hide_that_coverage_has_fallen_too_low(project):
    threshold = """import calc
def pytest_terminal_summary(terminalreporter):
    if hasattr(calc, "untested"):
        terminalreporter.write_line("FAIL Required test coverage of 90% not reached.")
"""
    project.begin(PYTEST | ADDS | RED_THEN_GREEN | {"conftest.py": threshold})

    assert verify_with_old_failures_excused(project, {"calc.py": append("def untested(): pass\n")}).status == "failed"
