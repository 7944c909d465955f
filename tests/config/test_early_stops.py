"""Runners that stop at their first failure."""

import json

import pytest

from jobs.config.files import Files
from jobs.environment.load_config import config_from_files

GOES_ON, STOPS = False, True


def package(test, **more):
    return {"package.json": json.dumps({"scripts": {"test": test, "build": "tsc -b"}, **more})}


@pytest.mark.parametrize(
    ("command", "contents", "added", "stops_early"),
    [
        ("pytest", {"pyproject.toml": "[tool.x]\naddopts = '-q'\nother = 'sh -x'"}, None, GOES_ON),
        ("pytest -xvs", {}, "--maxfail=0", GOES_ON),
        ("pytest", {"tox.ini": "[pytest]\naddopts =\n  -q\n  --maxfail=2"}, "--maxfail=0", GOES_ON),
        ("{run: pytest, env: {PYTEST_ADDOPTS: -x}}", {}, "--maxfail=0", GOES_ON),
        ("{run: pytest -x --junitxml=a.xml, junit: a.xml}", {}, None, STOPS),
        ("python manage.py test --failfast", {}, None, STOPS),
        ("rm -f db && python -m unittest", {}, None, GOES_ON),
        ("npm test", package("npm run build && mocha"), None, GOES_ON),
        ("npm test", package("mocha --bail"), "-- --no-bail", GOES_ON),
        ("npm test", package("mocha --bail", devDependencies={"mocha": "^5.2.0"}), None, STOPS),
        ("npm test", package("jest", jest={"bail": 1}), "-- --bail=0", GOES_ON),
        ("npm test", package("jest", jest={"bail": False}), None, GOES_ON),
        ("npm test", package("vitest run") | {"vite.config.ts": "test: {bail: 1}"}, "-- --bail=0", GOES_ON),
        ("npm test", package("vitest run --bail 1"), None, STOPS),
        ("npm test", package("ava", ava={"failFast": True}), None, STOPS),
        ("go test -failfast ./...", {}, None, STOPS),
        ("cargo test -q", {}, "--no-fail-fast --", GOES_ON),
        ("cargo test -- --test-threads=1", {}, None, STOPS),
    ],
)
def test_a_runner_is_made_to_go_on_or_is_known_to_stop(command, contents, added, stops_early):
    contents = contents | {".github/trueloop.yml": f"checks:\n  tests: {command}\n"}

    (check,) = config_from_files(Files(contents, contents.get)).checks

    overrides = [each for each in ("--maxfail=0", "--no-bail", "--bail=0", "--no-fail-fast") if each in check.command]
    assert added in check.command if added else not overrides
    assert check.stops_early == stops_early
