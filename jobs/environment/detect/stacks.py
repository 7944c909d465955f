"""Find a repository's projects with each stack's detector, and give their setup and checks as the file would."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from jobs.config.files import Files
from jobs.config.problems import quoted
from jobs.environment.detect import go, node, python, rust
from jobs.environment.detect.ci_linters import linters_not_run, unenforced_linters
from jobs.environment.detect.ci_suites import suites_not_run
from jobs.environment.detect.filters import path_filters
from jobs.environment.detect.migrations import with_migrations
from jobs.environment.detect.prepared_files import preparing_commands
from jobs.environment.detect.project import ROOT, DetectedCheck, Project, is_ignored
from jobs.environment.detect.services import Surroundings, find_surroundings
from jobs.syntax.make import parse_makefile

# To add a stack, write a module beside go.py that yields its projects, and give it a row here.
STACKS: dict[str, Callable[[Files], Iterable[Project]]] = {
    python.STACK: python.find_projects,
    node.STACK: node.find_projects,
    go.STACK: go.find_projects,
    rust.STACK: rust.find_projects,
}

_MAKE = "Make"  # what any other stack gets, if it has a Makefile
_UNSUPPORTED_MANIFEST = re.compile(
    r"(^|/)(pom\.xml|build\.gradle(\.kts)?|Gemfile|composer\.json|mix\.exs|Package\.swift)$|\.(sln|csproj)$"
)
_MAX_UNSUPPORTED_DEPTH = 2
_MAX_LISTED = 5


@dataclass(frozen=True)
class Detection:
    """What was detected: as sentences for people, and as settings."""

    sentences: tuple[str, ...]
    settings: dict[str, Any]  # what `trueloop init` writes, and what a run without a file reads
    unenforced: tuple[str, ...] = ()  # the checks that lint, and that the project's CI does not run


def detect(files: Files, *, with_services: bool = True) -> Detection:
    """Detect the setup and checks of every project in a repository."""
    found = [project for find_projects in STACKS.values() for project in find_projects(files)]
    projects = _worth_checking(files, found)
    if not projects:
        *others, last = STACKS
        return Detection((f"No {', '.join(others)} or {last} project was found.",), {})

    sentences = [_describe(project) for project in projects]
    if unchecked := _unchecked_parts(files, found, projects):
        sentences.append(_describe_unchecked(unchecked))

    if not_run := linters_not_run(files, projects) + suites_not_run(files, projects):
        sentences.append(f"CI also runs {', '.join(map(quoted, not_run))}, which no check here does.")
    surroundings = find_surroundings(files) if with_services else Surroundings()
    sentences += surroundings.sentences

    settings: dict[str, Any] = {}
    if setup := _setup_section([*preparing_commands(files), *_setup_commands(projects)], surroundings.env):
        settings["setup"] = setup
    if libraries := _libraries(projects, surroundings, files):
        settings["tools"] = libraries
    if surroundings.services:
        settings["services"] = surroundings.services
        projects = [with_migrations(project, files) for project in projects]
    settings["checks"] = _checks(projects, path_filters(files, found, {project.folder for project in projects}))
    unenforced = [
        _full_name(project, name, projects) for project in projects for name in unenforced_linters(files, project)
    ]
    return Detection(tuple(sentences), settings, tuple(unenforced))


def _worth_checking(files: Files, found: list[Project]) -> list[Project]:
    """Choose among the projects. Beside ones with tests, one with none is mostly tooling; alone, it is just new."""
    projects = [project for project in found if project.has_tests] or _make_projects(files) or found[:1]
    return [project for project in projects if project.checks or project.setup]


def _make_projects(files: Files) -> list[Project]:
    for rule in parse_makefile(files.text("Makefile")).rules:
        if rule.targets in (["test"], ["check"]):
            checks = {"tests": DetectedCheck(f"make {rule.targets[0]}")}
            return [Project(folder=ROOT, stack=_MAKE, tools=(), setup=(), checks=checks, has_tests=True)]
    return []


def _describe(project: Project) -> str:
    where = "" if project.folder == ROOT else f" in `{project.folder}`"
    tools = f" ({', '.join(project.tools)})" if project.tools else ""
    return f"Detected {project.stack}{where}{tools}."


def _unchecked_parts(files: Files, found: list[Project], projects: list[Project]) -> list[str]:
    """List the parts of the repository that no check covers, because a green says nothing of them."""
    covered = {ROOT, *(project.folder for project in projects if project.checks)}
    parts = [project.folder for project in found if project.folder not in covered]
    if projects[0].stack != _MAKE:
        parts += [path for path in files.paths if _is_unsupported_manifest(path)]
    return parts


def _is_unsupported_manifest(path: str) -> bool:
    if path.count("/") > _MAX_UNSUPPORTED_DEPTH:
        return False
    return bool(_UNSUPPORTED_MANIFEST.search(path)) and not is_ignored(path)


def _describe_unchecked(parts: list[str]) -> str:
    listed = ", ".join(map(quoted, parts[:_MAX_LISTED]))
    if len(parts) > _MAX_LISTED:
        listed += f" and {len(parts) - _MAX_LISTED} more"
    return f"No checks were detected for {listed}."


def _libraries(projects: list[Project], surroundings: Surroundings, files: Files) -> list[str]:
    to_compile = (tool for project in projects for tool in project.libraries)
    return list(dict.fromkeys([*to_compile, *surroundings.client_libraries(files)]))


def _setup_section(commands: list[str], env: dict[str, str]) -> str | list[str] | dict[str, Any]:
    """Write `setup` in its shortest form."""
    run = commands[0] if len(commands) == 1 else commands
    return {"run": run, "env": env} if env else run


def _setup_commands(projects: list[Project]) -> list[str]:
    return [
        command if project.folder == ROOT else f"cd {shlex.quote(project.folder)} && {command}"
        for project in projects
        for command in project.setup
    ]


def _checks(projects: list[Project], filters: dict[str, list[str]]) -> dict[str, Any]:
    """Write the `checks` section."""
    full_name = partial(_full_name, projects=projects)
    checks = {}
    for project in projects:
        for name, check in project.checks.items():
            needs = [full_name(project, need) for need in check.needs]
            if not needs and project.workspace and "build" in project.workspace.checks:
                needs = [full_name(project.workspace, "build")]
            checks[full_name(project, name)] = _check_section(check, project.folder, filters[project.folder], needs)
    return checks


def _full_name(project: Project, name: str, projects: list[Project]) -> str:
    """Start a check's name with its project's folder, and with its stack if the folder has several."""
    folder = re.sub(r"^\W+", "", project.folder)
    shares_folder = any(other is not project and other.folder == project.folder for other in projects)
    stack = project.stack.lower() if shares_folder else None
    return "/".join(part for part in (folder, stack, name) if part)


def _check_section(check: DetectedCheck, folder: str, paths: list[str], needs: list[str]) -> str | dict[str, Any]:
    """Write one check in its shortest form. Values are copied, or YAML would write shared ones as aliases."""
    cwd = posixpath.normpath(posixpath.join(folder, check.subfolder))
    options = {"cwd": None if cwd == ROOT else cwd, "paths": list(paths), "needs": needs, "env": dict(check.env)}
    given = {key: value for key, value in options.items() if value}
    return {"run": check.run, **given} if given else check.run
