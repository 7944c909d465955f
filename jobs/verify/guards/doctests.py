"""Work out in which files the checks run Python's `>>>` examples. Whatever is not understood may run them all."""

import configparser
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from jobs.config.files import Files, strings, table
from jobs.config.run_config import Check
from jobs.verify.guards.command_tracer import Call, CommandTrace, join
from jobs.verify.guards.tools import PYTEST_SETTINGS

_PYTEST = ("pytest", "py.test")
_DEFAULT_GLOB = "test*.txt"
# Any other mention is a plugin's, with rules of its own.
_OWN_OPTION = re.compile(
    r"--doctest-(?:modules|glob|report|continue-on-failure|ignore-import-errors)\b|\bdoctest_(?:optionflags|encoding)\b"
)
# After any other option, a word may be that option's value and not a path to collect.
_FLAG = re.compile(r"-[qvxsl]+|-r\w+|--(?:doctest-modules|no-cov|quiet|verbose|strict-\w+)|--[\w-]+=.*")
# With one of these, a command's words do not show where it runs or what it is given.
_HIDES_PATHS = re.compile(
    r"\b(?:cd|pushd|xargs|PYTEST_ADDOPTS|testpaths|addopts)\b|--(?:directory|chdir|pyargs|rootdir)|env -C|[$`]| @"
)
_TEXT_FILE = re.compile(r"[\w*?./-]+\.(?:txt|rst)\b")
_STARTS_DOCTESTS = re.compile(r"^\s*(?:import|from) .*\b(?:x?doctest|sybil)\b|--doctest|doctest(?:modules|glob)", re.M)


@dataclass(frozen=True)
class _Reach:
    """The files whose examples one command runs: those in some places that match a pattern."""

    places: Sequence[str] = (".",)
    patterns: Sequence[str] = ("*.py", "*.pyi", "*.md", "*.rst", "*.txt")

    def covers(self, path: str) -> bool:
        return any(_is_within(path, place) for place in self.places) and any(
            fnmatchcase(f"/{path}", f"*/{pattern}") for pattern in self.patterns
        )


class Doctests:
    """The examples that a tree's checks run."""

    def __init__(self, files: Files, is_test: Callable[[str], bool]) -> None:
        self._files = files
        self._is_test = is_test
        self._checks: list[tuple[Check, CommandTrace]] = []

    def add(self, check: Check, trace: CommandTrace) -> None:
        """Take in one more check, before any question is asked."""
        self._checks.append((check, trace))

    def run_in(self, path: str) -> bool:
        """Say whether a check may run the examples in a file, under its own name or through a link."""
        names = [path, *(link + path.removeprefix(target) for link, target in self._links if _is_within(path, target))]
        return any(reach.covers(name) for reach in self._reaches for name in names)

    @cached_property
    def _links(self) -> list[tuple[str, str]]:
        links = filter(self._files.is_link, self._files.paths)
        return [(link, join(posixpath.dirname(link), self._files.text(link))) for link in links]

    @cached_property
    def _reaches(self) -> list[_Reach]:
        reaches = [reach for check, trace in self._checks for reach in self._of_check(check, trace)]
        modules = (path for path in self._files.paths if path.endswith(".py"))
        tests = (path for path in modules if self._is_test(path) or path.endswith("conftest.py"))
        if any(_STARTS_DOCTESTS.search(self._files.text(path)) for path in tests):
            reaches.append(_Reach())
        return reaches

    def _of_check(self, check: Check, trace: CommandTrace) -> Iterator[_Reach]:
        text = "\n".join([*trace.texts, *map("=".join, check.env)])
        calls = [call for call in trace.calls if call.program in (*_PYTEST, "doctest")]
        understood = " ".join(word for call in calls for word in (call.program, *call.arguments))
        if text.count("doctest") > understood.count("doctest"):
            yield _Reach()
        if "pytest" in trace.mentioned:
            folders = {".", check.cwd, *trace.tools.get("pytest", ())}
            if any("doctest" in self._files.text(join(each, name)) for each in folders for name in PYTEST_SETTINGS):
                yield _Reach()
        yield from self._of_calls(calls, text)

    def _of_calls(self, calls: Sequence[Call], text: str) -> Iterator[_Reach]:
        paths_are_known = not _HIDES_PATHS.search(text)
        if calls and not paths_are_known:  # so any text file that is named may be handed to one of them
            yield _Reach(patterns=[posixpath.basename(name) for name in _TEXT_FILE.findall(text)])
        for call in calls:
            if call.program in _PYTEST:
                yield from self._of_pytest(call, paths_are_known=paths_are_known)
            else:
                yield self._of_doctest(call) if paths_are_known else _Reach()

    def _of_doctest(self, call: Call) -> _Reach:
        options = _values(call.arguments, "-o", "--option")
        files = [word for word in call.arguments if not word.startswith("-") and word not in options]
        places = self._places(call.cwd, files)
        return _Reach(places, ["*"]) if places else _Reach()

    def _of_pytest(self, call: Call, *, paths_are_known: bool) -> Iterator[_Reach]:
        settings = self._settings(call)
        words = [*(word for each in settings.values() for word in _words(each.get("addopts"))), *call.arguments]
        is_overridden = any("addopts=" in word and "doctest" in word for word in words)
        if is_overridden or "doctest" in _OWN_OPTION.sub("", f"{words} {list(settings.values())}"):
            yield _Reach()
        yield _text_files(call.cwd, words, settings)
        patterns = _values(words, "--doctest-glob") or [_DEFAULT_GLOB]
        if "--doctest-modules" in words:
            patterns.append("*.py")
        if not paths_are_known or _HIDES_PATHS.search(" ".join(words)):
            yield _Reach(patterns=patterns)
            return
        given = _operands(words)
        collected = self._places(call.cwd, given or _test_paths(settings, call.cwd)) or ["."]
        ignored = _values(words, "--ignore")
        perhaps_given = (join(call.cwd, word) for word in words if word not in ignored)
        yield _Reach([*collected, *perhaps_given], patterns)

    def _places(self, cwd: str, words: Iterable[str]) -> list[str] | None:
        """Resolve some words to files and folders, or return None if one is neither."""
        places = [join(cwd, word.partition("::")[0]) for word in words]
        exist = all(any(_is_within(path, place) for path in self._files.paths) for place in places)
        return places if exist else None

    def _settings(self, call: Call) -> dict[str, dict[str, Any]]:
        """Return pytest's settings from each file that a call might take them from."""
        starts = [PurePosixPath(join(call.cwd, word)) for word in (".", *call.arguments)]
        folders = {str(folder) for start in starts for folder in (start, *start.parents)}
        paths = {join(folder, name) for folder in folders for name in PYTEST_SETTINGS}
        named = {join(call.cwd, word) for word in _values(call.arguments, "-c", "--config-file")}
        found = {path: _pytest_section(self._files, path) for path in sorted(paths | named) if path in self._files}
        # Pytest's own files count even when they are empty.
        return {path: each for path, each in found.items() if each or path in named or "pytest." in path}


def _pytest_section(files: Files, path: str) -> dict[str, Any]:
    if path.endswith(".toml"):
        data = files.data(path)
        own = table(data, "pytest") | table(data, "tool", "pytest")
        section = own | table(own, "ini_options")
        return section if data else _unparsed(files.text(path))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(files.text(path))
    except configparser.Error:
        return _unparsed(files.text(path))
    return {key: value for name in ("pytest", "tool:pytest") if name in parser for key, value in parser[name].items()}


def _unparsed(text: str) -> dict[str, Any]:
    """Stand in for the settings of a file that cannot be read, with a mention that no rule understands."""
    return {"doctest": "unknown"} if "doctest" in text else {}


def _text_files(cwd: str, words: Sequence[str], settings: dict[str, dict[str, Any]]) -> _Reach:
    """Pytest runs a text file that it is given by name, or finds in `testpaths`, whatever its options."""
    listed = [word for each in settings.values() for word in _words(each.get("testpaths"))]
    given = [word for previous, word in pairwise(["", *words]) if previous != "--doctest-glob"]
    return _Reach(patterns=[join(cwd, word) for word in (*listed, *given) if word.endswith((".txt", ".rst"))])


def _test_paths(settings: dict[str, dict[str, Any]], cwd: str) -> list[str]:
    """Return what pytest collects when it is given no path. `testpaths` holds only in the folder of its file."""
    listed = [
        _words(section.get("testpaths")) if (posixpath.dirname(path) or ".") == cwd else []
        for path, section in settings.items()
    ]
    return [word for words in listed for word in words] if listed and all(listed) else ["."]


def _operands(words: Sequence[str]) -> list[str]:
    """Return the words that are surely paths."""
    return [
        word
        for previous, word in pairwise(["", *words])
        if not word.startswith("-") and (not previous.startswith("-") or _FLAG.fullmatch(previous))
    ]


def _values(words: Sequence[str], *names: str) -> list[str]:
    """Return each value of an option that may be repeated."""
    return [
        word.partition("=")[2] or following
        for word, following in pairwise([*words, ""])
        if word.partition("=")[0] in names
    ]


def _words(setting: object) -> list[str]:
    if not isinstance(setting, str):
        return strings(setting)
    try:
        return shlex.split(setting)
    except ValueError:
        return setting.split()


def _is_within(path: str, place: str) -> bool:
    return place == "." or f"{path}/".startswith(f"{place}/")
