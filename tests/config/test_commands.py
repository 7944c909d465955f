"""What Trueloop adds around the commands that a file gives."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jobs.config.patterns import matches
from tests.config.projects import load, write

SCRIPTS = {
    "test": "npm run unit",
    "unit": "tsc && jest",
    "vi": "vitest run",
    "both": "jest && vitest",
    "after": "jest && eslint .",
    "loop": "npm run loop",
}


def check(run, name="a", scripts=SCRIPTS):
    return load(json.dumps({"checks": {name: run}}), **{"package.json": {"scripts": scripts}}).checks[0]


def setup(run, **others):
    return load(json.dumps({"setup": run, "checks": {"a": "x"}}), **others).setup


@pytest.mark.parametrize(
    ("run", "starts", "format"),
    [
        ("pytest -q", "pytest -q --junitxml=", "junit"),
        (
            "CI=1 uv run --frozen python -W error -m pytest",
            "CI=1 uv run --frozen python -W error -m pytest --j",
            "junit",
        ),
        ("make gen && .venv/bin/pytest -k 'a && b'", "make gen && .venv/bin/pytest -k 'a && b' --j", "junit"),
        ("coverage run -m pytest", "coverage run -m pytest --j", "junit"),
        ("python -m unittest discover", "python -m unittest discover -v", "unittest"),
        ("go test -race ./...", "go test -race ./... -json", "go-json"),
        ("cargo test -q", "cargo test -q --no-fail-fast -- --format=pretty", "cargo"),
        ("npm test", "npm test -- -- --json", "jest-json"),
        ("npm run unit -- --ci", "npm run unit -- --ci --json", "jest-json"),
        ("pnpm vi", "pnpm vi --reporter=default", "junit"),
        ("pnpm test", "pnpm run test -- --json", "jest-json"),
        ("bun test", "bun test --reporter=junit", "junit"),
        ("bun run vi", "bun run vi --reporter=default", "junit"),
        ("yarn jest", "yarn jest --json", "jest-json"),
        ("c8 glob -c 'tsx --test' 'test/*.ts'", "c8 glob -c 'tsx --test' 'test/*.ts'", "junit"),
        ("glob --cmd='node --test --test-reporter=tap' a", "glob --cmd='node --test --test-reporter=tap' a", "tap"),
    ],
)
def test_a_known_runner_is_made_to_report_each_test(run, starts, format):
    made = check(run)
    assert made.command.startswith(starts)
    assert (made.report.format, made.runs_tests) == (format, True)


@pytest.mark.parametrize(
    "run",
    [
        "pytest | tee log",
        "pytest || true",
        "pytest && ruff check .",
        "pytest  # all of them",
        "pytest tests # pytest tests",
        "cd api && pytest",
        "pytest -- tests",
        "pytest -p no:junitxml",
        "pytest a; pytest b",
        "npm run both",
        "npm run after",
        "npm test --workspaces",
        "make test",
    ],
)
def test_a_command_is_left_alone_where_adding_to_it_could_change_it(run):
    made = check(run)
    assert (made.command, made.report, made.runs_tests) == (run, None, True)


@pytest.mark.parametrize(
    "run", ["ruff check tests", "test -f a", "npm run loop", {"run": "pytest", "runs_tests": False}]
)
def test_other_commands_are_not_taken_for_tests(run):
    assert (check(run).report, check(run).runs_tests) == (None, False)


def test_a_report_that_the_command_writes_anyway_is_used():
    made = check(["pytest", "--junitxml", "out/r.xml"])
    assert (made.command, made.report.path) == (("pytest", "--junitxml", "out/r.xml"), "out/r.xml")


@pytest.mark.parametrize(
    ("run", "project"),
    [
        ("python -m pytest -q", {"test_a.py": "def test_adds(): assert 1 + 1 == 3"}),
        ("npm test", {"a.test.js": "require('node:test')('test_adds', () => { throw Error() })"}),
    ],
)
def test_the_real_runner_still_fails_and_writes_the_report(tmp_path, run, project):
    scripts = {"test": "node --test a.test.js"}
    write(tmp_path, {**project, "package.json": {"scripts": scripts}})
    made = check(run, scripts=scripts)
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(tmp_path), **dict(made.env)}
    env["npm_config_update_notifier"] = "false"

    done = subprocess.run(made.command, shell=True, cwd=tmp_path, env=env, capture_output=True)

    assert done.returncode == 1
    assert 'name="test_adds"' in (tmp_path / made.report.path).read_text()


@pytest.mark.parametrize(
    ("run", "commands"),
    [("npm ci", ("npm ci",)), (["npm", "ci"], ("npm ci",)), (["make", "npm ci"], ("make", "npm ci"))],
)
def test_setup_is_one_command_or_several(run, commands):
    assert setup(run).commands == commands


def test_setup_runs_again_for_a_manifest_but_not_for_source():
    made = setup({"run": "npm ci && pip install -e .", "manifests": ["patches/"]})
    paths = ["web/package.json", "pyproject.toml", "patches/a.diff", "src/a.py", "src/a.js"]
    assert [path for path in paths if not matches(path, made.manifests)] == ["src/a.py", "src/a.js"]


@pytest.mark.parametrize(
    ("run", "folders"),
    [
        ("npm ci", ["node_modules/.bin"]),
        ("uv sync", [".venv/bin"]),
        ("python -m venv env && env/bin/pip install -e .", ["env/bin"]),
        ("cargo fetch", []),
        ("make bootstrap", [".venv/bin", "node_modules/.bin"]),
    ],
)
def test_only_folders_that_setup_may_fill_are_on_the_path(run, folders):
    assert [folder for folder in setup(run).path if not folder.startswith("~")] == folders


@pytest.mark.parametrize(
    ("run", "others", "installed"),
    [
        ("uv sync", {}, "pip install -q uv"),
        ("poetry install", {}, "pip install -q poetry"),
        ("pnpm install", {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        ("pnpm install", {"package.json": {"packageManager": "pnpm@9.1.0+sha512.abc"}}, "pnpm@9.1.0"),
        ("bun install", {}, " bun@1"),
        ("yarn", {"yarn.lock": "# yarn lockfile v1"}, " yarn@1"),
        ("yarn install", {"package.json": {"packageManager": "yarn@4.4.1"}}, "@yarnpkg/cli-dist@4.4.1"),
    ],
)
def test_a_package_manager_comes_from_its_registry(run, others, installed):
    first, second = setup(run, **others).commands
    assert (installed in first, second) == (True, run)
