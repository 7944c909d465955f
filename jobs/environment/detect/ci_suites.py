"""Find the further suites that CI runs and no detected check does, since a green says nothing of them."""

import re
from collections.abc import Iterable

from jobs.config.files import Files, table
from jobs.config.runners import called_script
from jobs.environment.detect.project import Project
from jobs.environment.detect.workflows import workflow_jobs

_FURTHER_SUITE = re.compile(r"e2e|integration|acceptance|functional|playwright|cypress")


def suites_not_run(files: Files, projects: Iterable[Project]) -> list[str]:
    """List CI's calls of package scripts and make targets that are named for such suites as end-to-end ones."""
    commands = [check.run for project in projects for check in project.checks.values()]
    found = set()
    for job in workflow_jobs(files):
        for step, line in job.lines:
            scripts = table(files.under(job.folder_of(step)).data("package.json"), "scripts")
            is_own = line.startswith("make ") or called_script(line, scripts)
            if _FURTHER_SUITE.search(line) and is_own and not job.may_fail(step):
                found.add(line)
    return sorted(line for line in found if not any(line in command for command in commands))
