"""Turn a Node package's scripts into checks: its build, tests and linters, none of which rewrites or watches."""

import posixpath
import re
from collections.abc import Sequence

from jobs.config.runners import runners_in
from jobs.environment.detect.ci_linters import NODE_LINTERS
from jobs.environment.detect.hints import fills_a_database, has_placeholder
from jobs.environment.detect.node_package import NodePackage
from jobs.environment.detect.project import DetectedCheck
from jobs.syntax import shell

_TEST_SCRIPTS = ("test", "test:unit", "unit")
_TYPE_SCRIPTS = ("typecheck", "type-check", "check-types", "check:types", "test:types", "lint:types")
_RUNNER_COMMANDS = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}  # by dependency
_BUILD_FOLDERS = frozenset({"dist", "lib", "build", "out"})

_ONLY_READS = re.compile(r"lint|\b(xo|standard|prettier|biome|oxfmt|format|tsd|types|typecheck|type-check)\b|--noEmit")
_REWRITES_OR_WATCHES = re.compile(r" (--(fix|write|apply|watch|watchAll|updateSnapshot|update)(=true)?|-u)(?!\S)")
_DRIVES_A_BROWSER = re.compile(r"\b(playwright test|cypress (run|open))\b")

_MAX_NAME_CHARS = 30
_MAX_FILES_READ_FOR_RUNNER = 20
_MAX_FILES_READ_FOR_IMPORTS = 50


def suite_checks(package: NodePackage) -> dict[str, DetectedCheck]:
    """Make the checks that run a package's tests.

    A script such as `tsc && xo && jest && tsd` becomes separate checks, so that its runner can report each test.
    """
    script = _first_script(package, _TEST_SCRIPTS)
    steps = _steps_without_a_browser(package, script)
    runner_step = next((step for step in steps if runners_in(step, package.scripts)), steps[0] if steps else None)
    preparation = _preparation(steps, runner_step)
    migrations = [step for step in preparation if any(map(fills_a_database, [step, *package.expand(step)]))]

    checks = _build_check(package, script, [step for step in preparation if step not in migrations])
    needs = tuple(checks)
    for step in steps:
        command = _read_only(package, step)
        if command and step not in preparation:
            name = "tests" if step == runner_step else _check_name(package, step)
            if runners_in(step, package.scripts):  # each check's database starts empty
                command = " && ".join([*migrations, command])
            checks[f"{name} {len(checks)}" if name in checks else name] = DetectedCheck(command, needs)
    return checks


def lint_checks(package: NodePackage, already_run: list[str]) -> dict[str, DetectedCheck]:
    """Make the checks that lint a package and check its types, unless other checks run all of their steps."""
    commands = {}
    if "lint" in package.scripts:
        commands["lint"] = _read_only(package, package.script_command("lint"))
    if script := _first_script(package, _TYPE_SCRIPTS):
        commands["types"] = _read_only(package, package.script_command(script))
    elif "tsc" not in already_run and _is_built_by_plain_tsc(package):
        commands["types"] = "tsc --noEmit"
    return {
        name: DetectedCheck(command)
        for name, command in commands.items()
        if not set(package.expand(command)).issubset(already_run)
    }


def with_ci_linters(
    checks: dict[str, DetectedCheck], package: NodePackage, ci_steps: Sequence[str]
) -> dict[str, DetectedCheck]:
    """Add each step of CI that only runs linters of the package's own, which no check runs yet."""
    checks = dict(checks)
    for step in ci_steps:
        if not shell.is_plain(step) or has_placeholder(step):
            continue
        programs = _programs(package, step)
        already_run = set().union(*(_programs(package, check.run) for check in checks.values()))
        are_own_linters = all(NODE_LINTERS.get(program) in package.dependencies for program in programs)
        # Types often need what CI has built or generated before.
        if are_own_linters and programs - already_run and not any("tsc" in program for program in programs):
            checks.setdefault(min(programs - already_run), DetectedCheck(_read_only(package, step)))
    return checks


def _programs(package: NodePackage, command: str) -> set[str]:
    return {program for step in package.expand(command) for program in shell.program(step)[:1]}


def _first_script(package: NodePackage, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in package.scripts), None)


def _steps_without_a_browser(package: NodePackage, script: str | None) -> list[str]:
    """List the steps that test a package, except those that drive a browser, since checks have none."""
    steps = _test_steps(package, script) if script else _default_test_steps(package)
    return [step for step in steps if not any(map(_DRIVES_A_BROWSER.search, package.expand(step)))]


def _preparation(steps: list[str], runner_step: str | None) -> list[str]:
    """List the steps before the runner that make something which it may need."""
    earlier = steps[: steps.index(runner_step)] if runner_step else []
    return [step for step in earlier if not _ONLY_READS.search(step)]


def _test_steps(package: NodePackage, script: str) -> list[str]:
    """Split a test script into its steps and its `pre` and `post` scripts, if each means the same on its own."""
    text = package.scripts[script]
    steps = shell.steps(text)
    are_independent = all(shell.is_plain(step) and step.split()[0] not in ("cd", "export", ".") for step in steps)
    if len(steps) < 2 or not are_independent or not runners_in(text, package.scripts):
        return [package.script_command(script)]
    if f"pre{script}" in package.scripts:
        steps.insert(0, package.script_command(f"pre{script}"))
    if f"post{script}" in package.scripts:
        steps.append(package.script_command(f"post{script}"))
    return steps


def _default_test_steps(package: NodePackage) -> list[str]:
    """Choose a runner for a package that has no test script."""
    for dependency, command in _RUNNER_COMMANDS.items():
        if dependency in package.dependencies:
            return [command]
    sample = package.test_files[:_MAX_FILES_READ_FOR_RUNNER]
    if any("node:test" in package.files.text(path) for path in sample):
        return ["node --test"]
    if package.manager == "bun":
        return ["bun test"]
    return [] if package.test_files else ["node --test"]


def _build_check(package: NodePackage, test_script: str | None, preparation: list[str]) -> dict[str, DetectedCheck]:
    if preparation:
        return {"build": DetectedCheck(" && ".join(preparation))}
    if _tests_need_a_build(package, test_script):
        return {"build": DetectedCheck(package.script_command("build"))}
    return {}


def _tests_need_a_build(package: NodePackage, test_script: str | None) -> bool:
    """Say whether the tests use what the `build` script makes, and do not run that script themselves."""
    scripts = package.scripts
    if "build" not in scripts:
        return False
    command = scripts[test_script] if test_script else ""
    already_run = package.expand(scripts.get(f"pre{test_script}", "")) + package.expand(command)
    if set(package.expand(scripts["build"])).issubset(already_run):
        return False

    committed = {name for path in package.files.paths for name in posixpath.dirname(path).split("/")}
    outputs = sorted(_BUILD_FOLDERS - committed)
    if any(re.search(rf"\b{folder}/", command) for folder in outputs):
        return True
    return _tests_import_a_build(package, outputs)


def _tests_import_a_build(package: NodePackage, outputs: list[str]) -> bool:
    """Say whether a test imports from one of the build's folders, or imports the package itself when that is built."""
    imports = [rf"""\./{folder}[/"']""" for folder in outputs]
    if package.needs_building:
        name = re.escape(str(package.manifest.get("name")))
        imports.append(rf"""(from|require\(|import\() ?["'](\.\./?|{name})["']""")
    texts = map(package.files.text, package.test_files[:_MAX_FILES_READ_FOR_IMPORTS])
    return any(re.search(pattern, text) for text in texts for pattern in imports)


def _is_built_by_plain_tsc(package: NodePackage) -> bool:
    """Say whether the build is a bare `tsc`, with no project references, which `--noEmit` would break."""
    runs_tsc = any(shell.program(step) == ["tsc"] for step in package.expand(package.scripts.get("build", "")))
    return runs_tsc and not re.search(r'"(composite|references)"', package.files.text("tsconfig.json"))


def _check_name(package: NodePackage, step: str) -> str:
    """Name a check after the script or the program that its step runs."""
    words = shell.program(step) or ["step"]
    name = next((word for word in words if word in package.scripts), words[0])
    return re.sub(r"[^\w:-]+", "-", name).strip(":-")[:_MAX_NAME_CHARS] or "step"


def _read_only(package: NodePackage, command: str) -> str:
    """Return a command as it is or, if it would rewrite files or watch them, as its steps without those options."""
    steps = package.expand(command)
    safe_steps = [_read_only_step(step) for step in steps]
    return command if safe_steps == steps else " && ".join(safe_steps)


def _read_only_step(step: str) -> str:
    step = re.sub(r"(\bprettier\b.*) (--write|-w)(?!\S)", r"\1 --check", step)
    if re.search(r"\bmocha\b.* -u\b", step):  # Mocha's `-u` chooses an interface, and updates nothing
        return step
    return _REWRITES_OR_WATCHES.sub("", step)
