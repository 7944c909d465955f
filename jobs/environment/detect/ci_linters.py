"""Compare the linters and type checkers that CI runs with those that the detected checks run."""

import re
from collections.abc import Iterable
from typing import Any

from jobs.config.files import Files, table, tables
from jobs.config.runners import runners_in
from jobs.environment.detect.hints import has_placeholder
from jobs.environment.detect.project import Project, contains
from jobs.environment.detect.reached_commands import reached_commands
from jobs.environment.detect.workflows import WorkflowJob, own_action, workflow_jobs
from jobs.syntax import shell

# By the package that holds each.
NODE_LINTERS = {
    "biome": "@biomejs/biome",
    "tsc": "typescript",
    **{name: name for name in ("eslint", "oxlint", "prettier", "stylelint", "vue-tsc", "svelte-check", "xo", "knip")},
}
_LINTERS = {
    *NODE_LINTERS,
    *("ruff", "black", "flake8", "isort", "pylint", "bandit", "mypy", "pyright", "basedpyright", "ty", "pyrefly"),
    *("golangci-lint", "staticcheck", "shellcheck", "pre-commit", "prek"),
}
_MAY_RUN_ANY_LINTER = re.compile(r"\b(pre-commit|prek|tox|nox|hatch|poe|just|task|turbo|nx|lerna|npm-run-all)\b")
_LEAVES_ITS_FOLDER = re.compile(r"\.\.|\$|workspace|--(recursive|filter|all)| -[rwF]\b")
_ONLY_INSTALLS = re.compile(r"(npm|pnpm|yarn|bun|uv|poetry|pip|corepack)( (i|ci|install|sync|enable)\b[^|&]*)?")


def linters_not_run(files: Files, projects: Iterable[Project]) -> list[str]:
    """List the linters whose failure would fail CI, and that none of the projects' checks runs."""
    checks = ((check.run, files, project.folder) for project in projects for check in project.checks.values())
    return sorted(_linters_in_ci(workflow_jobs(files), files).difference(*(_linters_in(*check) for check in checks)))


def unenforced_linters(files: Files, project: Project) -> list[str]:
    """Name a project's checks that only lint, and that its CI plainly does not run. With no CI there is no telling."""
    if not any(job.test_steps for job in workflow_jobs(files)):
        return []
    jobs = [job for job in workflow_jobs(files) if _may_reach(job, project.folder)]
    said = "\n".join(f"{step.get('run', '')} {step.get('uses', '')}" for job in jobs for step in job.steps)
    if _MAY_RUN_ANY_LINTER.search(said):
        return []
    in_ci = _linters_in_ci(jobs, files)
    own = files.under(project.folder)
    scripts = table(own.data("package.json"), "scripts")

    def is_unenforced(name: str, command: str) -> bool:
        linters = _linters_in(command, files, project.folder)
        is_named = any(word in said for word in linters | {name, *scripts.keys() & set(shell.words(command))})
        return bool(linters) and not (is_named or linters & in_ci or runners_in(command, scripts))

    others = ("build", "tests")
    return [name for name, check in project.checks.items() if name not in others and is_unenforced(name, check.run)]


def linters_of(job: WorkflowJob, files: Files) -> set[str]:
    """Name the linters whose failure would fail a job."""
    found: set[str] = set()
    for outer in job.steps:
        for step in () if job.may_fail(outer) else (outer, *_steps_of_own_action(outer, files)):
            found.update(*(_linters_in(script, files, job.folder_of(step)) for script in _scripts_of(job, step)))
            found.update(_linters_in_action(step))
    return found


def _steps_of_own_action(step: dict[str, Any], files: Files) -> list[dict[str, Any]]:
    return tables(table(own_action(step, files), "runs").get("steps"))


def _linters_in_action(step: dict[str, Any]) -> set[str]:
    action = str(step.get("uses")).partition("@")[0]
    return _LINTERS.intersection(part.removesuffix("-action") for part in action.split("/"))


def _linters_in_ci(jobs: Iterable[WorkflowJob], files: Files) -> set[str]:
    return {linter for job in jobs for linter in linters_of(job, files)}


def _may_reach(job: WorkflowJob, folder: str) -> bool:
    """Say whether a job may check a folder. One that, once it has installed, works in another project does not."""

    def stays_elsewhere(where: str, line: str) -> bool:
        is_apart = where != folder and not contains(where, folder) and not contains(folder, where)
        return is_apart and not has_placeholder(where) and not _LEAVES_ITS_FOLDER.search(line)

    lines = [(job.folder_of(step), line) for step, line in job.lines if not _ONLY_INSTALLS.fullmatch(line)]
    works_elsewhere = bool(lines) and all(stays_elsewhere(where, line) for where, line in lines)
    return not works_elsewhere or any(map(_linters_in_action, job.steps))


def _scripts_of(job: WorkflowJob, step: dict[str, Any]) -> list[str]:
    """Write out a step's commands for each value of the matrix, and the call of tox that its TOXENV stands for."""
    lines = str(step.get("run") or "").splitlines()
    script = "\n".join(each for line in lines for each in job.values(line) or [line])
    chosen = job.values((job.env | table(step, "env")).get("TOXENV")) if "tox" in script else []
    return [script, *(f"tox -e {name}" for name in chosen)]


def _linters_in(script: str, files: Files, folder: str = ".") -> set[str]:
    """Name the linters that a script starts, itself or through the scripts, targets and tasks that it calls."""
    calls = (call for call in reached_commands(script, files, folder) if call[0] in _LINTERS)
    return {"ruff format" if call[:2] == ["ruff", "format"] else call[0] for call in calls}
