"""Read tox's configuration, in INI or TOML: its commands, and what its default environment is given."""

import configparser
import re
import shlex
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from jobs.config.files import Files, strings, table

_COMMAND_KEYS = ("commands_pre", "commands")
_ROOT_PLACEHOLDER = re.compile(r"\{tox_?(inidir|root)\}/")
_POSARGS = re.compile(r"\{posargs:?([^{}]*)\}")
_SETTABLE_VARIABLE = re.compile(r"(?!(PATH|HOME)$)[A-Z_][A-Z_\d]*")
# A line for some environments only (`py39: mock`), or one whose failure is ignored (`- cmd`).
_CONDITIONAL_LINE = re.compile(r"[\w!{},.-]+: |- ")


class Tox:
    """One project's tox configuration. All of it is empty if the project has none."""

    def __init__(self, files: Files) -> None:
        self._files = files

    @property
    def deps(self) -> list[str]:
        """The default environment's requirements, except those with placeholders."""
        return [dep for dep in self._default_list("deps") if "{" not in dep]

    @property
    def extras(self) -> list[str]:
        """The extras that the default environment installs."""
        return _split_at_commas(self._default_list("extras"))

    @property
    def groups(self) -> list[str]:
        """The dependency groups that the default environment installs."""
        return _split_at_commas(self._default_list("dependency_groups"))

    @property
    def env(self) -> dict[str, str]:
        """The variables that the default environment sets to fixed values."""
        if self._toml_default:
            variables = table(self._toml_default, "set_env")
        else:
            section = self._ini.get("testenv", {})
            lines = _unconditional_lines(section.get("setenv", section.get("set_env", "")))
            variables = {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
        return {
            name: value
            for name, value in variables.items()
            if _SETTABLE_VARIABLE.fullmatch(name) and isinstance(value, str) and "{" not in value
        }

    def recipes(self) -> Iterator[list[str]]:
        """Yield the commands of each environment, the default one first."""
        for name in sorted(name for name in self._ini if name.startswith("testenv")):
            commands = "\n".join(self._ini[name].get(key, "") for key in _COMMAND_KEYS).replace("\\\n", " ")
            yield _unconditional_lines(_ROOT_PLACEHOLDER.sub("", _POSARGS.sub(r"\1", commands)))
        for environment in (self._toml_default, *table(self._toml, "env").values()):
            yield list(_toml_commands(table(environment)))

    def commands_of(self, names: Collection[str]) -> Iterator[str]:
        """Yield the commands of some environments; with none named, of those that a bare `tox` runs."""
        settings = self._ini.get("tox", self._toml)
        listed = settings.get("envlist") or settings.get("env_list") or "py"
        for name in names or re.findall(r"(?:[\w.-]|\{[^}]*\})+", " ".join(strings(listed) or [str(listed)])):
            factors = _factors(name)
            own = [keys for title, keys in self._ini.items() if _is_section_for(title, factors)]
            for section in [keys for keys in own if "commands" in keys] or [self._ini.get("testenv", {})]:
                commands = "\n".join(section.get(key, "") for key in _COMMAND_KEYS).replace("\\\n", " ")
                yield from _lines_for(factors, _ROOT_PLACEHOLDER.sub("", _POSARGS.sub(r"\1", commands)))
            yield from _toml_commands(self._toml_default | table(self._toml, "env", name))

    @cached_property
    def _toml(self) -> dict[str, Any]:
        return self._files.data("tox.toml") or table(self._files.data("pyproject.toml"), "tool", "tox")

    @property
    def _toml_default(self) -> dict[str, Any]:
        return table(self._toml, "env_run_base")

    @cached_property
    def _ini(self) -> dict[str, dict[str, str]]:
        return parse_ini(self._files.text("tox.ini") or str(self._toml.get("legacy_tox_ini", "")))

    def _default_list(self, key: str) -> list[str]:
        if self._toml_default:
            items = strings(self._toml_default.get(key))
        else:
            items = _unconditional_lines(self._ini.get("testenv", {}).get(key, ""))
        return [_ROOT_PLACEHOLDER.sub("", item) for item in items]


def parse_ini(text: str) -> dict[str, dict[str, str]]:
    """Parse an INI file such as tox.ini or setup.cfg into its sections. A broken one reads as empty."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _toml_commands(environment: dict[str, Any]) -> Iterator[str]:
    for key in _COMMAND_KEYS:
        if isinstance(environment.get(key), list):
            yield from (shlex.join(strings(argv)) for argv in environment[key])


def _unconditional_lines(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not _CONDITIONAL_LINE.match(line)]


def _factors(name: str) -> set[str]:
    return set(re.findall(r"[\w.]+", name))


def _is_section_for(title: str, factors: set[str]) -> bool:
    """Say whether a section, such as `testenv:lint` or `testenv:{lint,types}`, is an environment's own."""
    own = _factors(title.removeprefix("testenv:"))
    return title.startswith("testenv:") and (factors <= own if "{" in title else factors == own)


def _lines_for(factors: set[str], text: str) -> Iterator[str]:
    """Yield the lines that hold for an environment: those for all, and those that name one of its factors."""
    yield from _unconditional_lines(text)
    for condition, line in re.findall(r"^\s*([\w{},.-]+): (.*)", text, re.M):
        if factors & _factors(condition):
            yield line


def _split_at_commas(items: list[str]) -> list[str]:
    return [name.strip() for item in items for name in item.split(",")]
