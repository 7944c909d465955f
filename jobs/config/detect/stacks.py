"""Find a repository's projects, and write down their setup and checks as the file would."""

import posixpath
import re
import shlex
from collections import Counter
from dataclasses import dataclass
from typing import Any

from jobs.config.detect import compiled, node, python
from jobs.config.detect.project import Project, Step, contains
from jobs.config.files import Files


@dataclass(frozen=True)
class Detection:
    sentences: tuple[str, ...]
    settings: dict[str, Any]  # `setup` and `checks`: what `trueloop init` writes, and what a run without a file reads


def detect(files: Files) -> Detection:
    detectors = (python.projects, node.projects, compiled.go_projects, compiled.rust_projects)
    found = [project for detector in detectors for project in detector(files)]
    # Beside projects with tests, one with none is mostly tooling. Alone, it is a project that awaits its first.
    projects = [project for project in found if project.has_tests] or _by_make(files) or found[:1]
    projects = [project for project in projects if project.checks or project.setup]
    if not projects:
        return Detection(("No Python, Node, Go or Rust project was found.",), {})
    prefixes, uses = _prefixes(projects), _uses(found)
    checks = {
        prefixes[id(project)] + name: _check(project, step, prefixes, _paths(project, projects, uses))
        for project in projects
        for name, step in project.checks.items()
    }
    return Detection(tuple(map(_sentence, projects)), _setup(projects) | {"checks": checks})


def _by_make(files: Files) -> list[Project]:
    target = re.search(r"(?m)^(test|check) *:(?!=)", files.text("Makefile"))
    return [Project(".", "Make", (), (), {"tests": Step(f"make {target[1]}")}, True)] if target else []


def _sentence(project: Project) -> str:
    where = "" if project.folder == "." else f" in `{project.folder}`"
    tools = f" ({', '.join(project.tools)})" if project.tools else ""
    return f"Detected {project.stack}{where}{tools}."


def _setup(projects: list[Project]) -> dict[str, Any]:
    commands = [
        command if project.folder == "." else f"cd {shlex.quote(project.folder)} && {command}"
        for project in projects
        for command in project.setup
    ]
    return {"setup": commands[0] if len(commands) == 1 else commands} if commands else {}


def _prefixes(projects: list[Project]) -> dict[int, str]:
    """What tells one project's checks from another's: the folder, and the stack where two share it."""
    sharing = Counter(project.folder for project in projects)
    prefixes = {}
    for project in projects:
        folder = re.sub(r"^\W+", "", project.folder[-36:])
        parts = [folder, project.stack.lower() * (sharing[project.folder] > 1)]
        prefixes[id(project)] = "".join(f"{part}/" for part in parts if part)
    return prefixes


def _check(project: Project, step: Step, prefixes: dict[int, str], paths: list[str]) -> str | dict[str, Any]:
    needs = [prefixes[id(project)] + name for name in step.needs]
    if not needs and project.workspace and "build" in project.workspace.checks:
        needs = [prefixes[id(project.workspace)] + "build"]
    more = {"cwd": project.folder * (project.folder != "."), "paths": paths, "needs": needs, "env": dict(step.env)}
    return {"run": step.run} | {key: value for key, value in more.items() if value} if any(more.values()) else step.run


def _uses(projects: list[Project]) -> dict[str, set[str]]:
    """For each folder, the folders whose project its manifests name."""
    uses: dict[str, set[str]] = {}
    for project in projects:
        text = project.manifest.lower().replace("_", "-")
        words = {*re.findall(r"[\w@./-]+", text), *re.findall(r"[\w.-]+", text)}
        uses.setdefault(project.folder, set()).update(
            other.folder
            for other in projects
            if {name.lower().replace("_", "-") for name in (other.name, posixpath.basename(other.folder))} & words
        )
    return uses


def _paths(project: Project, projects: list[Project], uses: dict[str, set[str]]) -> list[str]:
    """Everything but the projects that it does not use: a shared file may matter to anyone."""
    used, waiting = set(), [project.folder]
    while waiting:
        if (folder := waiting.pop()) not in used:
            used.add(folder)
            waiting += uses.get(folder, ())
    apart = {
        other.folder
        for other in projects
        if other.folder not in used
        and not contains(project.folder, other.folder)
        and not any(contains(other.folder, folder) for folder in used)
    }
    return ["*", *(f"!{folder}/**" for folder in sorted(apart))] if apart else []
