"""Adds test files to a check whose command lists its own, such as `pytest test_shop.py`.

Held-out tests need a new file, which such a command would never run. A file is added only if it lies beside a listed
one, and no check would find it anyway. One that lies elsewhere may need the listed file to load it.
"""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from jobs.config.files import Files, table
from jobs.config.run_config import Check, RunConfig
from jobs.syntax import shell
from jobs.syntax.languages import Language, language_of
from jobs.verify.checks import is_real, runs_tests
from jobs.verify.narrow_files import PLAIN_PATH, RunnerCall, follow_to_runner, with_arguments

_TAKES_MODULES = ("unittest", "manage.py test")
_LANGUAGES: dict[str, Language] = {
    **dict.fromkeys(("pytest", "py.test", *_TAKES_MODULES), "python"),
    **dict.fromkeys(("vitest", "jest", "mocha", "ava", "tape", "node --test", "bun test"), "js"),
}
# The options whose value may be a path, and yet is not one to run.
_TAKES_A_PATH = re.compile(
    r"-[cprt]|--(?:ignore(?:-glob)?|deselect|exclude|config|require|import|loader|file|preload|setupFiles\w*|cov"
    r"|rootdir|root|testPathIgnorePatterns|pattern|top-level-directory)"
)


@dataclass(frozen=True)
class Listing:
    """The tests that one check's command asks its runner for. Paths are from the root."""

    check: Check
    call: RunnerCall
    files: Mapping[str, str]  # the test files, each with the word that names it
    places: Sequence[str]  # patterns for the files that it finds by itself

    def finds(self, path: str) -> bool:
        """Tell whether the command, as it stands, may run a file."""
        return self._can_run(path) and (path in self.files or any(fnmatchcase(path, each) for each in self.places))

    def neighbour(self, path: str) -> str | None:
        """Return the word for the last listed file in a file's folder."""
        beside = [word for file, word in self.files.items() if posixpath.dirname(file) == posixpath.dirname(path)]
        return beside[-1] if beside and self._can_run(path) else None

    def adding(self, path: str) -> Check | None:
        """Return the check with one more file listed, or None if its command cannot take one."""
        word, name = self.neighbour(path), posixpath.relpath(path, self.check.cwd)
        if word is None or not PLAIN_PATH.fullmatch(name) or "discover" in self.call.arguments:
            return None
        if self.call.runner not in _TAKES_MODULES:
            return _inserted(self.check, self.call, word, name) or with_arguments(self.check, self.call, name)
        # These take no name after an option, and options are added to make them report.
        module = name if word.endswith(".py") else name.removesuffix(".py").replace("/", ".")
        return _inserted(self.check, self.call, word, module)

    def _can_run(self, path: str) -> bool:
        return language_of(path) == _LANGUAGES[self.call.runner]


def listings(config: RunConfig, files: Files) -> list[Listing]:
    """Read the command of each test check whose runner is known. Those that report each test come first."""
    checks = [check for check in config.checks if runs_tests(check) and is_real(check)]
    found = (_listing(check, config, files) for check in sorted(checks, key=lambda check: not check.report))
    return list(filter(None, found))


def unlisted(config: RunConfig, files: Files, paths: Collection[str]) -> dict[str, Listing]:
    """Pick the files that go unrun because a command lists others, each with the listing that should have it."""
    known = listings(config, files) if paths else []
    found = {}
    for path in sorted(paths):
        beside = [each for each in known if each.neighbour(path)]
        if beside and not any(each.finds(path) for each in known):
            found[path] = next((each for each in beside if each.adding(path)), beside[0])
    return found


def out_of_reach(config: RunConfig, files: Files, paths: Collection[str]) -> list[str]:
    """Pick the files that no check finds or can be given, if every test check only lists files."""
    known = listings(config, files)
    tested = [check for check in config.checks if runs_tests(check) and is_real(check)]
    if not known or len(known) < len(tested) or any(each.places for each in known):
        return []
    return [path for path in sorted(paths) if not any(each.finds(path) or each.adding(path) for each in known)]


def with_files(check: Check, config: RunConfig, files: Files, paths: Collection[str]) -> Check:
    """Add to a check, which may have been narrowed, those of the files that are in the tree and are its to run."""
    for path, owner in unlisted(config, files, [path for path in paths if path in files]).items():
        if owner.check.name == check.name and (listing := _listing(check, config, files)):
            check = listing.adding(path) or check
    return check


def _listing(check: Check, config: RunConfig, files: Files) -> Listing | None:
    folder = posixpath.normpath(check.cwd)
    call = follow_to_runner(check.command, table(files.under(folder).data("package.json"), "scripts"))
    if call is None or call.runner not in _LANGUAGES:
        return None
    listed = {}
    places = []
    for word in _targets(call):
        paths = [posixpath.normpath(posixpath.join(folder, each)) for each in _meanings(word, call.runner)]
        if file := next((path for path in paths if path in files and language_of(path)), None):
            if config.is_test(file):
                listed[file] = word
        elif "*" in word:
            places.append(paths[0].replace("**/", "*"))
        else:
            places += [_all_under(path) for path in paths if files.under(path).paths]
    return Listing(check, call, listed, places if listed or places else [_all_under(folder)])


def _targets(call: RunnerCall) -> Iterator[str]:
    """Yield the words that may name tests to run."""
    arguments = call.arguments
    if "discover" in arguments:
        start = shell.option(arguments, "-s", "--start-directory") or "."
        pattern = shell.option(arguments, "-p", "--pattern") or "*"
        yield start if "*" in pattern else posixpath.join(start, pattern)
        return
    for before, word in zip(("", *arguments), arguments, strict=False):
        if not (word.startswith("-") or _TAKES_A_PATH.fullmatch(before) or word in call.runner.split()):
            yield word


def _meanings(word: str, runner: str) -> list[str]:
    """List the paths that a word may stand for: `a.B.test_c` is in `a.py`, as `a.py::test_c` is."""
    if runner not in _TAKES_MODULES or "/" in word or word.endswith(".py") or word == ".":
        return [word.partition("::")[0]]
    parts = word.split(".")
    return ["/".join(parts), *(f"{'/'.join(parts[:count])}.py" for count in range(len(parts), 0, -1))]


def _all_under(folder: str) -> str:
    return "*" if folder == "." else f"{folder}/*"


def _inserted(check: Check, call: RunnerCall, word: str, name: str) -> Check | None:
    """Put a name after a word of the runner's step. None if the word is in a package script instead."""
    command = check.command
    if isinstance(command, tuple):
        ends = [index + 1 for index, each in enumerate(command) if each == word]
        return replace(check, command=(*command[: ends[-1]], name, *command[ends[-1] :])) if ends else None
    command = command.replace("\\\n", " ")  # as in the text of a step
    found = list(re.finditer(rf"""(?<!\S)(["']?){re.escape(word)}\1(?!\S)""", call.step))
    if not found or call.step not in command:
        return None
    end = command.rindex(call.step) + found[-1].end()
    return replace(check, command=f"{command[:end]} {shlex.quote(name)}{command[end:]}")
