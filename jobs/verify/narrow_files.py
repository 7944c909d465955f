"""Narrows the test checks to a few files, for the runners that can be told so without running anything new.

A narrowed check never runs a test that the whole check would pass over. It may run more than was asked for.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from jobs.config.files import Files, table
from jobs.config.run_config import Check, RunConfig
from jobs.config.runners import called_script, runners_in
from jobs.syntax import shell
from jobs.syntax.languages import Language, language_of
from jobs.verify.checks import runs_tests
from jobs.verify.narrow import with_option

_MAX_FILES = 50
_MAX_NAMES = 500
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml")
_PYTEST_FILE = re.compile(r"test_\w*\.py|\w*_test\.py")
_NODE_TEST_FILE = re.compile(r"(?:(?:.*/)?test/.*|(?:.*/)?(?:test|test-[^/]*|[^/]*[-_.]test))\.[cm]?js")
_GO_TEST = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
_RUST_TEST = re.compile(r"#\[[\w:]*test\b[^{}]*?\bfn (\w+)")
PLAIN_PATH = re.compile(r"\w[\w./-]*", re.A)
# Any other word that is not an option may be a filter, to which a file's name would add.
_SUBCOMMANDS = ("run", "test", "vitest", "jest")
_TAKES_A_VALUE = re.compile(
    r"-[cwrFp]|--(?:config|project|env|environment|maxWorkers|reporter|pool|mode|import|require|loader|features"
    r"|package|manifest-path|profile|target|exclude)"
)


@dataclass(frozen=True)
class Narrowed:
    """The test checks that could run some files."""

    checks: Sequence[Check]  # those that now run little else
    whole: Sequence[Check]  # those that cannot be narrowed


@dataclass(frozen=True)
class RunnerCall:
    """The one runner that a check starts."""

    runner: str
    arguments: Sequence[str]
    separator: tuple[str, ...] | None  # what goes before more arguments; None if they would not reach the runner
    step: str  # of the check's own command: the one that leads to the runner


@dataclass(frozen=True)
class _Target:
    """A check, and the files that it is to be narrowed to."""

    check: Check
    call: RunnerCall
    paths: Sequence[str]  # from the check's folder
    files: Files  # under the check's folder
    config: RunConfig

    def with_arguments(self, *arguments: str) -> Check | None:
        return with_arguments(self.check, self.call, *arguments)

    def declared(self, pattern: re.Pattern[str]) -> list[str]:
        """List the tests in the files, or none if there are too many to name."""
        names = sorted({name for path in self.paths for name in pattern.findall(self.files.text(path))})
        return names if len(names) <= _MAX_NAMES else []

    @property
    def has_filter(self) -> bool:
        """Whether the command may already choose among the tests, by a word that is not an option."""
        arguments = self.call.arguments
        return any(
            not word.startswith(("-", "+")) and word not in _SUBCOMMANDS and not _TAKES_A_VALUE.fullmatch(before)
            for before, word in zip(("", *arguments), arguments, strict=False)
        )


def narrow_to_files(config: RunConfig, files: Files, paths: Collection[str]) -> Narrowed:
    """Narrow each test check to these files. One whose runner could run none of them is left out."""
    narrowed = []
    whole = []
    for check in filter(runs_tests, config.checks):
        folder = posixpath.normpath(check.cwd)
        inside = files.under(folder)
        call = follow_to_runner(check.command, table(inside.data("package.json"), "scripts"))
        if call is None or call.runner not in _RUNNERS or not check.report:
            whole.append(check)
            continue
        language, narrow = _RUNNERS[call.runner]
        relative = sorted(posixpath.relpath(path, folder) for path in paths if language_of(path) == language)
        ours = [path for path in relative if not path.startswith("../")]
        if not ours:
            continue
        can_be_named = len(ours) <= _MAX_FILES and all(map(PLAIN_PATH.fullmatch, ours))
        if can_be_named and (result := narrow(_Target(check, call, ours, inside, config))):
            narrowed.append(result)
        else:
            whole.append(check)
    return Narrowed(narrowed, whole)


def with_arguments(check: Check, call: RunnerCall, *arguments: str) -> Check | None:
    """Return the check with more arguments for its runner, or None if they would not reach it."""
    if call.separator is None:
        return None
    command = check.command
    more = (*call.separator, *arguments)
    return replace(check, command=(*command, *more) if isinstance(command, tuple) else f"{command} {shlex.join(more)}")


def follow_to_runner(command: shell.Command, scripts: Mapping[str, object]) -> RunnerCall | None:
    """Follow a command through package scripts to its runner, if it has just one and stays in its folder."""
    steps = shell.steps(command)
    runners = runners_in(command, scripts)
    if len(runners) != 1 or any(shell.program(step)[:1] == ["cd"] for step in steps):
        return None
    step = next(step for step in steps if runners_in(step, scripts))
    program, *arguments = shell.program(step)
    script = called_script(step, scripts)
    call = follow_to_runner(script.text, scripts) if script else RunnerCall(runners[0], arguments, (), step)
    if call is None:
        return None
    if script:
        call = replace(call, arguments=[*call.arguments, *script.arguments], step=step)
    if call.separator is None or not _takes_more_words(command, step):
        return replace(call, separator=None)
    return replace(call, separator=("--",)) if script and program == "npm" and "--" not in arguments else call


def _takes_more_words(command: shell.Command, step: str) -> bool:
    """Tell whether words added to the command would go to this step of it."""
    is_last = step == shell.steps(command)[-1] and (isinstance(command, tuple) or shell.ends_with_a_step(command))
    return is_last and shell.is_plain(step)


def _pytest(target: _Target) -> Check | None:
    """Select by keyword: pytest would collect a file that is named outright, whatever its settings say."""
    if "-k" in target.call.arguments or "PYTEST_ADDOPTS" in str(target.check.command):
        return None
    names = sorted({posixpath.basename(path) for path in target.paths})
    options = ["-k", " or ".join(names)]
    settings = "".join(target.files.text(name) for name in _PYTEST_SETTINGS)
    if "python_files" not in settings and all(map(_PYTEST_FILE.fullmatch, names)):
        options += ["-o", f"python_files={' '.join(names)}"]  # so that no other file is even imported
    return with_option(target.check, target.config, "PYTEST_ADDOPTS", shlex.join(options))


def _unittest(target: _Target) -> Check | None:
    if "-k" in target.call.arguments:
        return None
    modules = sorted({posixpath.basename(path).removesuffix(".py") for path in target.paths})
    return target.with_arguments(*(word for module in modules for word in ("-k", f"{module}.")))


def _by_path(target: _Target) -> Check | None:
    """Name the files to Vitest or Jest, which take them as filters on what their settings include."""
    return None if target.has_filter or "--" in target.call.arguments else target.with_arguments(*target.paths)


def _node(target: _Target) -> Check | None:
    """Name the files, if Node would have found them by itself."""
    return _by_path(target) if all(map(_NODE_TEST_FILE.fullmatch, target.paths)) else None


def _go(target: _Target) -> Check | None:
    names = target.declared(_GO_TEST)
    if not names or shell.option(target.call.arguments, "-run") or "GOFLAGS" in str(target.check.command):
        return None
    return with_option(target.check, target.config, "GOFLAGS", f"-run=^({'|'.join(names)})$")


def _cargo(target: _Target) -> Check | None:
    names = target.declared(_RUST_TEST)
    if not names or target.has_filter:
        return None
    return target.with_arguments(*names) if "--" in target.call.arguments else target.with_arguments("--", *names)


_RUNNERS: dict[str, tuple[Language, Callable[[_Target], Check | None]]] = {
    "pytest": ("python", _pytest),
    "py.test": ("python", _pytest),
    "unittest": ("python", _unittest),
    "manage.py test": ("python", _unittest),
    "vitest": ("js", _by_path),
    "jest": ("js", _by_path),
    "node --test": ("js", _node),
    "go test": ("go", _go),
    "cargo test": ("rust", _cargo),
}
