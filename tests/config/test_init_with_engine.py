"""`trueloop init --engine`, with a script for the engine."""

import subprocess

import pytest
from click.testing import CliRunner

from bot.cli.config import init
from jobs.config.run_config import CONFIG_PATH
from tests.config.projects import write

WORKS = "checks: {tests: sh check.sh}"


@pytest.fixture
def run_init(tmp_path, monkeypatch):
    """Run the command with an engine that writes these files in turn, and keeps its last prompt as a comment."""
    project = write(tmp_path / "project", {"check.sh": "grep -q 1 app.txt", "app.txt": "1"})
    commit = "git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm Begin"
    subprocess.run(commit, shell=True, cwd=project, check=True)
    monkeypatch.chdir(project)
    monkeypatch.setenv("TRUELOOP_DATA_DIR", str(tmp_path / "data"))

    def run(*proposals):
        cases = " ".join(f"{number}) echo '{text}';;" for number, text in enumerate(proposals, 1))
        engine = tmp_path / "engine"
        body = f"{{ case $TRUELOOP_TURN in {cases} esac; tail -5 | sed 's/^/# /'; }} > {CONFIG_PATH}"
        engine.write_text(f"#!/bin/sh\n{body}\necho 2 > app.txt\n")
        engine.chmod(0o755)
        return CliRunner().invoke(init, ["--engine", f"command:{engine}"]), project / CONFIG_PATH

    return run


def test_a_proposal_is_repaired_until_it_runs_and_only_then_written(run_init):
    result, written = run_init("checks: {tests: sh missing.sh}", WORKS)
    assert result.exit_code == 0, result.output
    assert written.read_text().startswith(WORKS) and "missing.sh" in written.read_text()  # it was told why
    assert "tests: passed" in result.stderr


def test_the_first_turn_is_told_what_is_wrong_with_what_was_detected(run_init):
    result, written = run_init(WORKS)
    assert result.exit_code == 0, result.output
    assert "no real check" in written.read_text() and "/trueloop init" not in written.read_text()


def test_a_proposal_that_proves_nothing_or_sets_policy_is_never_written(run_init):
    result, written = run_init("checks: {tests: echo fine}", "checks: [", WORKS + "\nauto_merge: true")
    assert result.exit_code == 1 and not written.exists()
    assert "Only a person may set `auto_merge`" in result.stderr
