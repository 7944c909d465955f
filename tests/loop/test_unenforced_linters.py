"""A detected linter that is red on the base, in a project whose own CI does not run it."""

import json

import pytest

from tests.loop.terminal import CONVERGED, Terminal, ended
from tests.support.story import IDLE, Turn

PROJECT = {
    "package.json": json.dumps({"scripts": {"test": "node --test", "lint": "sh lint.sh"}}),
    "lint.sh": "eslint() { ! grep -Hn var *.js | sed s/var/\\ var/ | grep .; }\neslint\n",
    "old.js": "var old;\n",
    "old.test.js": 'require("node:test")("loads", () => { require("./old"); });\n',
    ".github/workflows/ci.yml": "jobs: {ci: {steps: [{run: npm test}]}}",
}
CLEAN = Turn("implement", files={"new.js": "let fresh;\n"})


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    return Terminal(tmp_path, monkeypatch, PROJECT)


def test_its_old_findings_stop_nothing_and_a_new_one_is_repaired(terminal):
    report = terminal.runs(CLEAN.but({"new.js": "var fresh;\n"}), CLEAN, goal="Add a file", blueprint="maintenance")

    assert (ended(report), report["turns"]) == (CONVERGED, 2)
    assert "the project's CI does not run it" in str(report["warnings"])


def test_it_must_pass_if_the_goal_names_it(terminal):
    report = terminal.runs(CLEAN, *[IDLE] * 3, goal="Mend the linting", blueprint="maintenance")

    assert ended(report) == ("waiting", "red_base")
    assert "trueloop init --engine" in terminal.types("runs", "show", terminal.id).stdout  # since checks were detected
