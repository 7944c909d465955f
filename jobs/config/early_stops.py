"""Recognise a test runner that stops at its first failure, and say which option makes it go on.

Behind a test that was already red, such a runner would never reach the tests that a change breaks.
"""

import re
from collections.abc import Mapping
from posixpath import normpath
from typing import NamedTuple

from jobs.config.files import Files, table
from jobs.config.run_config import Check
from jobs.config.runners import runner_arguments, runners_in


class _Stop(NamedTuple):
    asked_by: str  # a regular expression for the options
    go_on: str | None = None  # the option that overrides them, and the settings
    settings: tuple[str, ...] = ()  # the files that can ask for it too
    setting: str = ""  # what they then hold


def _node_settings(*stems: str) -> tuple[str, ...]:
    suffixes = ("js", "cjs", "mjs", "ts", "cts", "mts", "json", "jsonc", "yml", "yaml")
    return ("package.json", *(f"{stem}.{suffix}" for stem in stems for suffix in suffixes))


_PYTEST_OPTIONS = r"-[lqsv]*x[lqsv]*|--exitfirst|--maxfail(?![= ]0\b)"
_PYTEST = _Stop(
    _PYTEST_OPTIONS,
    "--maxfail=0",
    ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"),
    rf"""addopts\s*=(?:.|\n(?=\s))*?(?<![\w-])({_PYTEST_OPTIONS})(?![\w-])""",
)
_BAIL_OPTIONS = r"-b|--bail(?![= ](0|false)\b)"
_BAIL_SETTING = r"""(?m)\bbail["']?\s*:\s*(?!\s|0|false)|^--bail"""
_STOPS = {
    "pytest": _PYTEST,
    "py.test": _PYTEST,
    "unittest": _Stop(r"-[bcv]*f[bcv]*|--failfast"),
    "manage.py test": _Stop("--failfast"),
    "go test": _Stop("--?failfast(?!=false)"),
    "jest": _Stop(_BAIL_OPTIONS, "--bail=0", _node_settings("jest.config"), _BAIL_SETTING),
    "vitest": _Stop(_BAIL_OPTIONS, "--bail=0", _node_settings("vite.config", "vitest.config"), _BAIL_SETTING),
    "mocha": _Stop(_BAIL_OPTIONS, "--no-bail", (*_node_settings(".mocharc"), "test/mocha.opts"), _BAIL_SETTING),
    "ava": _Stop("--fail-fast", None, _node_settings("ava.config"), r"""\bfailFast["']?\s*:\s*true"""),
}
_OLD_MOCHA = re.compile(r"\D*[0-5](\.|$)")


class EarlyStop(NamedTuple):
    """That a command's runner stops at a failure."""

    go_on: str | None  # the option that makes it go on, if one can be added


def find_early_stop(check: Check, files: Files, setup_env: Mapping[str, str]) -> EarlyStop | None:
    """Tell whether a check stops at a failure, by its options or its runner's settings."""
    package = files.data(normpath(f"{check.cwd}/package.json"))
    scripts = table(package, "scripts")
    words = runner_arguments(check.command, scripts)
    runner = next(iter(runners_in(check.command, scripts)), None)
    if runner == "cargo test":  # which, unasked, leaves out the test programs after one that fails
        return None if "--no-fail-fast" in words else EarlyStop(None if "--" in words else "--no-fail-fast")
    if runner not in _STOPS:
        return None
    stop = _STOPS[runner]
    env = {**setup_env, **dict(check.env)}
    options = " ".join([*words, env.get("PYTEST_ADDOPTS", "") if stop is _PYTEST else ""])
    is_in_options = re.search(rf"(?<![\w-])({stop.asked_by})(?![\w-])", options)
    settings = (files.text(normpath(f"{check.cwd}/{name}")) for name in stop.settings)
    if not (is_in_options or any(re.search(stop.setting, text) for text in settings)):
        return None
    refuses_it_twice = runner == "vitest" and is_in_options
    ignores_it = runner == "mocha" and _OLD_MOCHA.match(str(table(package, "devDependencies").get("mocha")))
    return EarlyStop(None if refuses_it_twice or ignores_it else stop.go_on)
