"""Detect Python projects, and put together their dependencies, tests and linters."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from jobs.config.files import Files, table
from jobs.environment.detect import python_tests
from jobs.environment.detect.hints import ProjectHints
from jobs.environment.detect.project import (
    ROOT,
    DetectedCheck,
    Project,
    contains,
    folders_with,
    is_ignored,
    name_in,
    relative,
)
from jobs.environment.detect.python_deps import Dependencies, find_dependencies
from jobs.environment.detect.python_lint import Linter, find_linters
from jobs.environment.detect.python_scripts import calls_setup

STACK = "Python"

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")


def find_projects(root: Files) -> Iterator[Project]:
    """Yield a project for each folder with a manifest, and for loose files at the root. A uv workspace is one."""
    folders = [folder for folder in folders_with(root, *_MANIFESTS) if _is_project(root, folder)]
    if ROOT not in folders and _has_loose_project(root, folders):
        folders.insert(0, ROOT)
    folders = _without_workspace_members(root, folders)
    for folder in folders:
        nested = [relative(folder, other) for other in folders if contains(folder, other)]
        yield _project(ProjectHints(root, folder), nested)


def _is_project(root: Files, folder: str) -> bool:
    """Say whether a folder with a manifest is a project. Any module may be called setup.py."""
    files = root.under(folder)
    has_only_setup_py = [name for name in _MANIFESTS if name in files] == ["setup.py"]
    is_module = "__init__.py" in files or (has_only_setup_py and not calls_setup(files.text("setup.py")))
    return (folder == ROOT or not is_module) and bool(_sources(files, excluded=[]))


def _has_loose_project(root: Files, folders: list[str]) -> bool:
    """Say whether the files outside every project make one: they do if they hold tests, or are all that there is."""
    loose = [path for path in _sources(root, excluded=folders) if not is_ignored(path)]
    return any(map(python_tests.is_test_module, loose)) if folders else bool(loose)


def _without_workspace_members(root: Files, folders: list[str]) -> list[str]:
    workspaces = [
        folder for folder in folders if table(root.under(folder).data("pyproject.toml"), "tool", "uv", "workspace")
    ]
    return [folder for folder in folders if not any(contains(workspace, folder) for workspace in workspaces)]


def _sources(files: Files, excluded: list[str]) -> list[str]:
    prefixes = tuple(f"{folder}/" for folder in excluded)
    return [path for path in files.paths if path.endswith(".py") and not path.startswith(prefixes)]


def _project(hints: ProjectHints, nested: list[str]) -> Project:
    files = hints.files
    dependencies = find_dependencies(hints)
    sources = _sources(files, excluded=nested)
    suite = python_tests.find_suite(hints, dependencies, sources, nested)
    linters = find_linters(hints, dependencies)

    env = _test_variables(hints, dependencies, sources)
    checks = {"tests": DetectedCheck(suite.command, env=env, subfolder=suite.subfolder)}
    if suite.doctest_command:
        checks["doctests"] = DetectedCheck(suite.doctest_command)
    checks |= {linter.name: DetectedCheck(linter.run) for linter in linters}

    setup = _install_commands(dependencies, suite, linters)
    tools = [suite.runner, *(linter.name for linter in linters)]
    pyproject = files.data("pyproject.toml")
    project = Project(
        folder=hints.folder,
        stack=STACK,
        tools=(dependencies.manager, *tools) if setup else tuple(tools),
        setup=setup,
        checks=checks,
        has_tests=suite.has_tests,
        name=name_in(table(pyproject, "tool", "poetry") | table(pyproject, "project")),
        manifest="\n".join([*map(files.text, _MANIFESTS), *dependencies.requirements]),
        libraries=dependencies.libraries,
    )
    return _with_venv(project, dependencies.manager) if setup else project


def _test_variables(hints: ProjectHints, dependencies: Dependencies, sources: list[str]) -> dict[str, str]:
    is_installed = dependencies.manager != "pip" or any("-e " in command for command in dependencies.commands)
    if not is_installed and any(path.startswith("src/") for path in sources):
        return {"PYTHONPATH": "src", **hints.tox.env}
    return hints.tox.env


def _install_commands(dependencies: Dependencies, suite: python_tests.Suite, linters: list[Linter]) -> tuple[str, ...]:
    """List the commands that install the project's own dependencies, and then the tools that those lack."""
    missing = [package for package in suite.packages if not dependencies.has(package)]
    missing += [linter.requirement for linter in linters if linter.requirement]
    # Sorted, so that a pinned requirement replaces a bare one of the same package.
    by_package = {requirement.partition("==")[0]: requirement for requirement in sorted(missing)}
    if not by_package:
        return dependencies.commands
    return (*dependencies.commands, f"{dependencies.add_command} {' '.join(by_package.values())}")


def _with_venv(project: Project, manager: str) -> Project:
    """Give a project a virtual environment, or else the worker's own pytest plugins would load.

    uv and Poetry make their own. Only the root's is on PATH, so a project in a folder activates its own.
    """
    if project.folder == ROOT:
        return replace(project, setup=("python3 -m venv ~/.venv", *project.setup)) if manager == "pip" else project
    venv = "~/.venvs/" + re.sub(r"[^\w.-]", "-", project.folder) if manager == "pip" else ".venv"

    def activating(command: str, subfolder: str = ROOT) -> str:
        path = venv if manager == "pip" else posixpath.relpath(venv, subfolder)
        return f". {path}/bin/activate && {command}"

    setup = project.setup
    if manager == "pip":
        setup = (f"python3 -m venv {venv}", *map(activating, setup))
    checks = {name: replace(each, run=activating(each.run, each.subfolder)) for name, each in project.checks.items()}
    return replace(project, setup=setup, checks=checks)
