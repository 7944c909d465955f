"""Put the migrations that CI runs before a project's tests, since each check's database starts empty."""

import posixpath
import re
from dataclasses import replace

from jobs.config.files import Files
from jobs.environment.detect import node, python
from jobs.environment.detect.hints import fills_a_database, has_placeholder
from jobs.environment.detect.project import Project, contains, run_in
from jobs.environment.detect.workflows import runs_tests, workflow_jobs
from jobs.syntax import shell

_PROGRAMS = {
    python.STACK: re.compile(r"(python[\d.]*|uv|poetry|alembic|flask|aerich|bash|sh|make|\./\S+) "),
    node.STACK: re.compile(r"(npm|npx|pnpm|yarn|bunx?|node) "),
}
_PREPARES_THE_SHELL = re.compile(r"((\. |export )[^&]*&& )?")


def with_migrations(project: Project, files: Files) -> Project:
    """Return the project with CI's migration steps before its tests. If one fails, the tests will say so."""
    tests = project.checks.get("tests")
    steps = _migration_steps(project, files) if tests and project.stack in _PROGRAMS else []
    if not (tests and steps):
        return project
    command = _PREPARES_THE_SHELL.sub(lambda start: f"{start[0]}{'; '.join(steps)}; ", tests.run, count=1)
    return replace(project, checks=project.checks | {"tests": replace(tests, run=command)})


def _migration_steps(project: Project, files: Files) -> list[str]:
    for job in workflow_jobs(files):
        found = []
        for step, line in job.lines:
            folder = job.folder_of(step)
            if _migrates(line, files.under(folder)):
                is_near = folder == project.folder or contains(project.folder, folder)
                if is_near and _PROGRAMS[project.stack].match(line):
                    cwd = posixpath.join(project.folder, project.checks["tests"].subfolder)
                    found.append(run_in(folder, line, started_in=cwd))
            elif found and runs_tests(line):
                return found
    return []


def _migrates(line: str, files: Files) -> bool:
    """Tell whether a plain command migrates a database, itself or through a script, and runs no tests."""
    if not shell.is_plain(line) or has_placeholder(line) or "manage.py" in line:  # Django's runner migrates for itself
        return False
    scripts = [files.text(posixpath.normpath(word)) for word in shell.words(line) if word.endswith(".sh")]
    return any(map(fills_a_database, [line, *scripts])) and not any("pytest" in script for script in scripts)
