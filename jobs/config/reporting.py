"""Make a check report each of its tests, by adding its runner's options where that cannot change what it runs."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace

from jobs.config.early_stops import find_early_stop
from jobs.config.files import Files, table
from jobs.config.run_config import Check, WrittenCommand
from jobs.config.runners import RUNNERS, Reporting, called_script, runner_call, runners_in
from jobs.syntax import shell

_TEST_WORD = re.compile(r"(?<![a-z])(tests?|specs?|e2e|unit|pytest|tox|nox|rspec|ctest|nextest)(?![a-z])")
_PNPM_TEST = re.compile(r"\bpnpm t(est)?$")
_LINT_WORD = re.compile("type|lint|format")
# Programs whose arguments, and not their names, say what they do.
_TASK_RUNNERS = frozenset({"make", "just", "task", "npm", "pnpm", "yarn", "bun", "mvn", "gradlew", "dotnet", "cargo"})


def with_test_results(check: Check, files: Files, setup_env: Mapping[str, str]) -> Check:
    """Return the check, marked if it runs tests, and made to report each one where that is safe."""
    stop = find_early_stop(check, files, setup_env)
    if check.report or check.metric:
        return replace(check, runs_tests=check.report is not None, stops_early=stop is not None)
    scripts = table(files.data(posixpath.normpath(f"{check.cwd}/package.json")), "scripts")
    reporting = _reporting(check.command, scripts)
    if stop and stop.go_on and (going_on := _reporting(check.command, scripts, go_on=stop.go_on)).report:
        reporting, stop = going_on, None
    env = dict(check.env)
    if reporting.node_options:
        given = {**setup_env, **env}.get("NODE_OPTIONS", "")
        env["NODE_OPTIONS"] = f"{given} {reporting.node_options}".strip()
    return replace(
        check,
        command=_with_flags(check.command, reporting.flags),
        env=tuple(env.items()),
        report=reporting.report,
        stops_early=stop is not None,
        as_written=WrittenCommand(check.command, check.env) if reporting.flags or reporting.node_options else None,
        runs_tests=bool(runners_in(check.command, scripts)) or _is_named_like_tests(check),
    )


def _with_flags(command: shell.Command, flags: tuple[str, ...]) -> shell.Command:
    if not flags:
        return command
    # Before version 10, pnpm keeps the options after `pnpm test` for itself. After `run`, every version hands them on.
    if isinstance(command, tuple):
        return ("pnpm", "run", "test", *flags) if command == ("pnpm", "test") else (*command, *flags)
    return f"{_PNPM_TEST.sub('pnpm run test', command)} {shlex.join(flags)}"


def _reporting(
    command: shell.Command, scripts: Mapping[str, object], handed_on: tuple[str, ...] = (), go_on: str | None = None
) -> Reporting:
    """Work out how a command can report its tests. It must start one known runner, and stay in its folder."""
    steps = shell.steps(command)
    runners = runners_in(command, scripts)
    if len(runners) != 1 or any(shell.program(step)[:1] == ["cd"] for step in steps):
        return Reporting()
    index, step = next((index, step) for index, step in enumerate(steps) if runners_in(step, scripts))
    if not shell.is_plain(step):
        return Reporting()

    reporting = _step_reporting(step, runners[0], scripts, handed_on, go_on)
    ends_the_command = isinstance(command, tuple) or (index == len(steps) - 1 and shell.ends_with_a_step(command))
    if reporting.flags and not ends_the_command:
        return Reporting()
    if reporting.node_options and "NODE_OPTIONS" in step:  # the step's own value would replace ours
        return Reporting()
    return reporting


def _step_reporting(
    step: str, runner: str, scripts: Mapping[str, object], handed_on: tuple[str, ...], go_on: str | None
) -> Reporting:
    program, *arguments = runner_call(step)
    if script := called_script(step, scripts):
        reporting = _reporting(script.text, scripts, (*script.arguments, *handed_on), go_on)
        if reporting.flags and program == "npm" and "--" not in arguments:
            return replace(reporting, flags=("--", *reporting.flags))
        return reporting
    arguments += handed_on
    reporting = RUNNERS[runner](arguments)
    if go_on:
        reporting = replace(reporting, flags=(go_on, *reporting.flags))
    if reporting.flags and "--" in arguments and runner != "cargo test":  # the flags would be taken for files
        return Reporting()
    return reporting


def _is_named_like_tests(check: Check) -> bool:
    """Guess from names whether a check runs tests.

    `tests: ./check.sh` and `ci: make test` do; `lint: ruff check tests` does not.
    """
    if shell.is_placeholder(check.command):
        return False
    names = [check.name.lower()]
    for step in shell.steps(check.command):
        match shell.program(step):
            case [program, *arguments] if program in _TASK_RUNNERS:
                names += [word for word in arguments if not word.startswith("-")]
            case [program, *_] if program != "test":  # the shell's own `test`
                names.append(program)
    return any(_TEST_WORD.search(name) and not _LINT_WORD.search(name) for name in names)
