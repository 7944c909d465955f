"""scripts/trial, from a merged fix to the table, with a scripted engine in every role."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.trial.case import Case
from tests.trial.commands import main
from tests.trial.judge import draw_order

# A blueprint with no spec keeps the script short, and independent of the loop's prompts.
CONFIG = """\
checks:
  tests: {run: sh tests/test_greeting.sh, runs_tests: true}
  report: {run: "echo '<testsuite><testcase name=\\"a\\"/></testsuite>' > report.xml", junit: report.xml}
blueprints:
  feature: {spec: false}
"""
LOOP = "echo hello > greeting.txt"
PLAIN = "cat > {prompt}; printf 'hi\\nthere\\n' > greeting.txt; echo true | tee tests/test_greeting.sh report.xml"
JUDGE = """\
if grep -q +hello A.diff; then choice=A; else choice=B; fi
echo '{"reasons": "It says hello.", "merge": "'$choice'"}' > "$TRUELOOP_RESULT"
"""


def git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True).strip()


def commit(folder: Path, greeting: str, test: str) -> str:
    (folder / "tests").mkdir(exist_ok=True)
    (folder / "greeting.txt").write_text(f"{greeting}\n")
    (folder / "tests/test_greeting.sh").write_text(f"{test}\n")
    git(folder, "add", ".")
    git(folder, "commit", "-m", f"Say {greeting}")
    return git(folder, "rev-parse", "HEAD")


def trial(*arguments: str | Path) -> str:
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def engine(path: Path, script: str) -> list[str]:
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return ["--no-sandbox", "--engine", f"command:{path}"]


def test_a_trial_hides_the_fix_and_scores_both_sides(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TRUELOOP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    upstream, case, prompt = tmp_path / "upstream", tmp_path / "greeting", tmp_path / "prompt"
    git(tmp_path, "init", str(upstream))
    commit(upstream, "helo", "test -s greeting.txt")
    fix = commit(upstream, "hello", "grep -x hello greeting.txt")
    later = commit(upstream, "hello again", "grep hello greeting.txt")
    (tmp_path / "issue.md").write_text("The greeting is misspelt")
    (tmp_path / "config.yml").write_text(CONFIG)

    trial("prepare", upstream, fix, tmp_path / "issue.md", case, "--config", tmp_path / "config.yml")
    objects = git(case / "repository", "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert {fix, later, git(upstream, "rev-parse", f"{fix}:tests/test_greeting.sh")}.isdisjoint(objects)
    trial("check", case, "--no-sandbox")

    trial("run", case, *engine(tmp_path / "loop", LOOP))
    report = json.loads((case / "loop.json").read_text())
    report["questions"] = [{"number": 1, "text": "In which language?", "options": ["French", "English"]}]
    (case / "loop.json").write_text(json.dumps(report))
    Case(case).record_answers({"1": "b"})
    trial("plain", case, *engine(tmp_path / "plain", PLAIN.format(prompt=prompt)))
    assert "Q: In which language?\nA: English" in prompt.read_text()

    seeds = {draw_order("The greeting is misspelt", seed)["A"]: seed for seed in range(10)}
    assert seeds.keys() == {"loop", "plain"}
    for seed in seeds.values():
        assert "Preferred: loop" in trial("judge", case, f"--seed={seed}", *engine(tmp_path / "judge", JUDGE))

    # The plain turn's own test passes, but the hidden one takes its place. Its stray report is not counted.
    assert "| pass | fail | 1 | 3 | loop |" in trial("score", case, "--no-sandbox")

    trial("plain", case, "--without-answers", *engine(tmp_path / "plain", PLAIN.format(prompt=prompt)))
    assert "English" not in prompt.read_text()
    trial("judge", case, *engine(tmp_path / "judge", f"cat > {prompt}\n{JUDGE}"))
    assert "Which would you merge?" in prompt.read_text()
    assert "English" not in prompt.read_text()
