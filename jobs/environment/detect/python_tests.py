"""Work out how a Python project's tests are run: by pytest, unittest or Django, and after which build steps."""

import posixpath
import re
import shlex
from dataclasses import dataclass
from itertools import pairwise

from jobs.config.files import Files
from jobs.config.patterns import is_test
from jobs.environment.detect.hints import ProjectHints, has_placeholder
from jobs.environment.detect.project import ROOT, contains, is_ignored, run_in
from jobs.environment.detect.python_deps import Dependencies
from jobs.environment.detect.workflows import BROWSER_DRIVER
from jobs.syntax import shell

_TEST_MODULE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
_PYTEST_SECTION = re.compile(r"(?m)^\[(tool[.:])?pytest")
_PYTEST_STYLE = re.compile(r"(?m)^((async )?def test|class Test\w*:|(import|from) pytest)")
_SELECTS_TESTS = re.compile(r"--(doctest-modules|(doctest-glob|ignore|import-mode)=[^${]+)")
_TAKES_A_VALUE = re.compile(r"--(cov|cov-config|ignore|deselect|rootdir|basetemp)|-[ckmp]")
_GENERATOR_NAME = re.compile(r"generate|compile|(?<![a-z])(gen|build)(?![a-z])")
_GENERATING_COMMAND = re.compile(r"pybabel compile|compile_catalog|compilemessages|collectstatic|compilejsi18n")
_MAX_MODULES_READ = 200


@dataclass(frozen=True)
class Suite:
    """A Python project's tests."""

    runner: str
    command: str
    doctest_command: str | None
    packages: list[str]  # that the command needs
    has_tests: bool
    subfolder: str  # where the command runs


def is_test_module(path: str) -> bool:
    """Say whether a file holds tests, and not only their helpers or data."""
    return bool(_TEST_MODULE.search(path)) and is_test(path)


def find_suite(hints: ProjectHints, dependencies: Dependencies, sources: list[str], nested: list[str]) -> Suite:
    """Choose a project's test runner and write its command, leaving out the projects nested in it."""
    modules = [path for path in sources if is_test_module(path)]
    site = _django_folder(sources, modules)
    runner = _choose_runner(hints, dependencies, modules, is_django=site is not None)
    subfolder = site if site and runner == "Django" else ROOT
    build_steps = [run_in(ROOT, step, started_in=subfolder) for step in _build_steps(hints)]
    default_options = _addopts(hints.files)
    packages = []
    if runner == "pytest":
        command = _pytest_command(hints, nested)
        packages = ["pytest", "pytest-cov"] if "--cov" in default_options else ["pytest"]
    elif runner == "unittest":
        command = _unittest_command(hints, modules)
    else:
        command = "python3 manage.py test"
    return Suite(
        runner=runner,
        # If a build step fails, the tests that need it will say so.
        command="; ".join([*build_steps, command]),
        doctest_command=_doctest_command(hints),
        packages=packages,
        has_tests=bool(modules) or "--doctest" in command or "--doctest" in default_options,
        subfolder=subfolder,
    )


def _django_folder(sources: list[str], modules: list[str]) -> str | None:
    """Find the folder of `manage.py`: the project's own, or one that holds every test, as Django looks nowhere else."""
    if "manage.py" in sources:
        return ROOT
    folders = [posixpath.dirname(path) for path in sources if path.endswith("/manage.py") and not is_test(path)]
    holding_all = (folder for folder in folders if all(contains(folder, module) for module in modules))
    return next((folder for folder in holding_all if not is_ignored(f"{folder}/")), None)


def _addopts(files: Files) -> str:
    """Collect the text of pytest's `addopts`, from every file that may set it."""
    texts = map(files.text, _PYTEST_SETTINGS)
    return " ".join(found for text in texts for found in re.findall(r"addopts.*(?:\n[ \t].*)*", text))


def _choose_runner(hints: ProjectHints, dependencies: Dependencies, modules: list[str], *, is_django: bool) -> str:
    files = hints.files
    is_configured = any(_PYTEST_SECTION.search(files.text(name)) for name in _PYTEST_SETTINGS)
    if is_configured or dependencies.has("pytest") or hints.mentions(r"\bpy\.?test\b") or not modules:
        return "pytest"
    if is_django:
        return "Django"
    if hints.calls("unittest"):
        return "unittest"
    # Unittest would pass over a plain test function, or a folder that is no package, in silence.
    has_pytest_style = any(_PYTEST_STYLE.search(files.text(path)) for path in modules[:_MAX_MODULES_READ])
    return "pytest" if has_pytest_style or _start_folder(files, modules) is None else "unittest"


def _start_folder(files: Files, modules: list[str]) -> str | None:
    """Find the folder from which unittest discovers every test, if there is one."""
    starts = set()
    for path in modules:
        folder, name = posixpath.split(path)
        if not name.startswith("test"):
            return None
        while folder and f"{folder}/__init__.py" in files:
            folder = posixpath.dirname(folder)
        starts.add(folder or ".")
    return starts.pop() if len(starts) == 1 else None


def _unittest_command(hints: ProjectHints, modules: list[str]) -> str:
    start = _start_folder(hints.files, modules)
    if start is None:
        arguments = next((call for call in hints.calls("unittest") if not has_placeholder(*call)), [])
    else:
        arguments = [] if start == "." else ["discover", "-s", start]
    return shlex.join(["python3", "-m", "unittest", *arguments])


def _pytest_command(hints: ProjectHints, nested: list[str]) -> str:
    """Write a command with the project's own choice of tests, and without its options for coverage and display."""
    files = hints.files
    given = next(iter(hints.calls("pytest") + hints.calls("py.test")), [])
    kept = [word for word in given if _SELECTS_TESTS.fullmatch(word)]
    marks = shell.option(given, "-m")
    if marks and marks.startswith("not ") and not has_placeholder(marks):
        kept += ["-m", marks]
    has_testpaths = any("testpaths" in files.text(name) for name in _PYTEST_SETTINGS)
    if "--doctest" in " ".join(kept) or not has_testpaths:
        kept += _paths_among(given, files)
    return shlex.join(["python3", "-m", "pytest", *kept, *(f"--ignore={folder}" for folder in nested)])


def _paths_among(arguments: list[str], files: Files) -> list[str]:
    """Pick the files and folders to test out of pytest's arguments."""
    positional = [word for previous, word in pairwise(["pytest", *arguments]) if not _TAKES_A_VALUE.fullmatch(previous)]
    paths = map(posixpath.normpath, positional)
    return [path for path in paths if path in files or any(known.startswith(f"{path}/") for known in files.paths)]


def _doctest_command(hints: ProjectHints) -> str | None:
    for arguments in hints.calls("doctest"):
        if arguments and all(word in hints.files or word == "-v" for word in arguments):
            return shlex.join(["python3", "-m", "doctest", *arguments])
    return None


def _build_steps(hints: ProjectHints) -> list[str]:
    """Find the steps with which the project generates files before it tests, preferably without a browser."""
    testing = [recipe for recipe in hints.recipes if any(map(_starts_tests, recipe))]
    for recipe in [recipe for recipe in testing if not any(map(BROWSER_DRIVER.search, recipe))] or testing:
        first_test = next(index for index, step in enumerate(recipe) if _starts_tests(step))
        if steps := [step for step in recipe[:first_test] if _generates_files(step, hints.files)]:
            return [_with_its_shell(step, hints.files) for step in steps]
    return []


def _starts_tests(step: str) -> bool:
    words = set(shell.program(step))
    is_django = "test" in words and any(word.endswith("manage.py") for word in words)
    return is_django or (
        "install" not in words and not words.isdisjoint({"pytest", "py.test", "unittest", "tox", "nox"})
    )


def _generates_files(step: str, files: Files) -> bool:
    if not shell.is_plain(step) or has_placeholder(step):
        return False
    scripts = [posixpath.basename(word) for word in shell.words(step)[:2] if posixpath.normpath(word) in files]
    return any(map(_GENERATOR_NAME.search, scripts)) or bool(_GENERATING_COMMAND.search(step))


def _with_its_shell(step: str, files: Files) -> str:
    """Run a script that has no `#!` line with bash: it gets its caller's shell, and in CI that is bash."""
    script = posixpath.normpath(shell.words(step)[0])
    return f"bash {step}" if script in files and not files.text(script).startswith("#!") else step
