"""Recognise the test runners that Trueloop knows, and say which options make each report its tests one by one."""

import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from jobs.config.run_config import ReportFile, ReportFormat
from jobs.syntax import shell

XML_REPORT = ".trueloop-report.xml"
JSON_REPORT = ".trueloop-report.json"

_MAX_SCRIPT_DEPTH = 3  # package scripts that call package scripts


@dataclass(frozen=True)
class Reporting:
    """What to add to a runner's command, and the report that results. With no report, only the exit code tells."""

    report: ReportFile | None = None
    flags: tuple[str, ...] = ()
    node_options: str | None = None


@dataclass(frozen=True)
class ScriptCall:
    """A call of a package.json script: the script's text, and the arguments that are handed on to it."""

    text: str
    arguments: list[str]


def _pytest(arguments: list[str]) -> Reporting:
    if path := shell.option(arguments, "--junitxml", "--junit-xml"):
        return _own_report("junit", path)
    if "no:junitxml" in arguments:
        return Reporting()
    # Only the older family names each test's file. One broken import should not hide all other tests.
    flags = (f"--junitxml={XML_REPORT}", "-o", "junit_family=xunit1", "--continue-on-collection-errors")
    return Reporting(ReportFile("junit", XML_REPORT), flags)


def _unittest(arguments: list[str]) -> Reporting:
    is_verbose = "-v" in arguments or "--verbose" in arguments
    return Reporting(ReportFile("unittest"), () if is_verbose else ("-v",))


def _django(arguments: list[str]) -> Reporting:
    return Reporting(ReportFile("unittest"), ("--verbosity=2",))


def _go(arguments: list[str]) -> Reporting:
    if "-args" in arguments:
        return Reporting()
    return Reporting(ReportFile("go-json"), () if "-json" in arguments else ("-json",))


def _cargo(arguments: list[str]) -> Reporting:
    if "-q" not in arguments and "--quiet" not in arguments:
        return Reporting(ReportFile("cargo"))
    flags = ("--format=pretty",) if "--" in arguments else ("--", "--format=pretty")
    return Reporting(ReportFile("cargo"), flags)


def _node(arguments: list[str]) -> Reporting:
    if reporter := shell.option(arguments, "--test-reporter"):
        path = shell.option(arguments, "--test-reporter-destination")
        if reporter == "junit" and path and path not in ("stdout", "stderr"):
            return _own_report("junit", path)
        return Reporting(ReportFile("tap") if reporter == "tap" and not path else None)
    # Node takes no options after the names of files, so they go by the environment.
    reporters = {"spec": "stdout", "junit": XML_REPORT}
    options = " ".join(f"--test-reporter={name} --test-reporter-destination={to}" for name, to in reporters.items())
    return Reporting(ReportFile("junit", XML_REPORT), node_options=options)


def _vitest(arguments: list[str]) -> Reporting:
    if path := shell.option(arguments, "--outputFile", "--outputFile.junit"):
        return _own_report("junit", path) if shell.option(arguments, "--reporter") == "junit" else Reporting()
    flags = ("--reporter=default", "--reporter=junit", f"--outputFile.junit={XML_REPORT}")
    return Reporting(ReportFile("junit", XML_REPORT), flags)


def _jest(arguments: list[str]) -> Reporting:
    if path := shell.option(arguments, "--outputFile"):
        return _own_report("jest-json", path)
    flags = ("--json", f"--outputFile={JSON_REPORT}", "--testLocationInResults")
    return Reporting(ReportFile("jest-json", JSON_REPORT), flags)


def _mocha(arguments: list[str]) -> Reporting:
    # Only the plural is known to every version.
    return Reporting(ReportFile("junit", XML_REPORT), ("--reporter=xunit", f"--reporter-options=output={XML_REPORT}"))


def _bun(arguments: list[str]) -> Reporting:
    if path := shell.option(arguments, "--reporter-outfile"):
        return _own_report("junit", path)
    return Reporting(ReportFile("junit", XML_REPORT), ("--reporter=junit", f"--reporter-outfile={XML_REPORT}"))


def _ava(arguments: list[str]) -> Reporting:
    return Reporting(ReportFile("tap"), () if "--tap" in arguments else ("--tap",))


def _tape(arguments: list[str]) -> Reporting:
    return Reporting(ReportFile("tap"))


def _own_report(format: ReportFormat, path: str) -> Reporting:
    """Use the report that a command writes anyway, if its path is surely inside the tree."""
    may_be_outside = re.search(r"^[/~]|\.\.|\$", path)
    return Reporting() if may_be_outside else Reporting(ReportFile(format, posixpath.normpath(path)))


# Each known runner, with a function from the arguments that it is given to what makes it report.
RUNNERS: dict[str, Callable[[list[str]], Reporting]] = {
    "pytest": _pytest,
    "py.test": _pytest,
    "unittest": _unittest,
    "manage.py test": _django,
    "go test": _go,
    "cargo test": _cargo,
    "node --test": _node,
    "bun test": _bun,
    "vitest": _vitest,
    "jest": _jest,
    "mocha": _mocha,
    "ava": _ava,
    "tape": _tape,
}


def runners_in(command: shell.Command, scripts: Mapping[str, object]) -> list[str]:
    """List every known runner that a command starts, directly or through package scripts."""
    return [runner for runner, _ in _runner_calls(command, scripts, _MAX_SCRIPT_DEPTH)]


def runner_arguments(command: shell.Command, scripts: Mapping[str, object]) -> list[str]:
    """List the arguments that a command gives its known runners, directly or through package scripts."""
    return [word for _, arguments in _runner_calls(command, scripts, _MAX_SCRIPT_DEPTH) for word in arguments]


def _runner_calls(command: shell.Command, scripts: Mapping[str, object], depth: int) -> list[tuple[str, list[str]]]:
    """List each runner with its arguments. What is handed on to a script goes to the last runner in it."""
    found = []
    for step in shell.steps(command):
        if script := called_script(step, scripts):
            if depth > 0 and (inner := _runner_calls(script.text, scripts, depth - 1)):
                last, arguments = inner.pop()
                found += [*inner, (last, [*arguments, *script.arguments])]
        elif runner := _runner_of(call := runner_call(step)):
            found.append((runner, call[1:]))
    return found


def runner_call(step: str) -> list[str]:
    """Return a step's program with its arguments, or the call of node:test to which `glob -c` hands its files.

    Only node:test is told to report through the environment. Another runner's options would go to `glob`.
    """
    call = shell.program(step)
    if call[:1] != ["glob"]:
        return call
    started = shell.program(shell.option(call, "-c", "--cmd") or "")
    return started if _runner_of(started) == "node --test" else call


def called_script(step: str, scripts: Mapping[str, object]) -> ScriptCall | None:
    """Find which of a package's scripts a step runs, if any."""
    match shell.program(step):
        case ["bun", "test" | "build" | "install", *_]:  # Bun's own commands win over scripts of the same name
            return None
        case ["npm" | "pnpm" | "yarn" | "bun" as manager, *arguments]:
            return _script_call(manager, arguments, scripts)
    return None


def _script_call(manager: str, arguments: list[str], scripts: Mapping[str, object]) -> ScriptCall | None:
    for_manager = arguments[: arguments.index("--")] if "--" in arguments else arguments
    words = [word for word in for_manager if word not in ("run", "run-script", "-s", "--silent")]
    if not words or (manager == "npm" and len(words) > 1):  # npm keeps any other word for itself
        return None
    text = scripts.get("test" if words[0] == "t" else words[0])
    if not isinstance(text, str):
        return None
    handed_on = arguments[arguments.index(words[0]) + 1 :]
    return ScriptCall(text, [word for word in handed_on if word != "--"])


def _runner_of(call: list[str]) -> str | None:
    """Name the known runner that a program and its arguments start, without looking into scripts."""
    match call:
        case ["pnpm" | "yarn", name, *_] if name in RUNNERS:
            return name
        case ["react-scripts", "test", *_]:
            return "jest"
        case [program, "manage.py", "test", *_] if program.startswith("python"):
            return "manage.py test"
        case ["node" | "tsx", *arguments] if "--test" in arguments:
            return "node --test"
        case ["node", *arguments] if any(re.search(r"node_modules/.*\bjest(\.js)?$", word) for word in arguments):
            return "jest"
        case [program, *_] if program in RUNNERS:
            return program
    name = " ".join([word for word in call if not word.startswith("+")][:2])  # as in `cargo +nightly test`
    return name if name in RUNNERS else None
