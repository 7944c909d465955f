"""Read the jobs of a repository's GitHub workflows, and work out those of their expressions that need no run."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jobs.config.files import Files, strings, table, tables
from jobs.syntax import shell

WORKFLOWS = ".github/workflows"
EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.S)
BROWSER_DRIVER = re.compile("playwright|cypress|selenium")

_RUNS_TESTS = re.compile(r"(?<![a-z])(py\.?test|tests?|unittest|tox|nox|jest|vitest|mocha|nextest)(?![a-z])")
_ONLY_INSTALLS = re.compile(r"\b(install|sync|echo)\b|^\s*(#|test +[-\"$!])")


@dataclass(frozen=True)
class WorkflowJob:
    """One job, with the workflow that holds it."""

    path: str
    workflow: dict[str, Any]
    job: dict[str, Any]

    @property
    def steps(self) -> list[dict[str, Any]]:
        """Its steps, in order."""
        return tables(self.job.get("steps"))

    @property
    def test_steps(self) -> list[dict[str, Any]]:
        """The steps that seem to run tests."""
        return [step for step in self.steps if any(map(runs_tests, str(step.get("run") or "").splitlines()))]

    @property
    def env(self) -> dict[str, Any]:
        """The variables that every step gets, as they are written."""
        return table(self.workflow, "env") | table(self.job, "env")

    @property
    def lines(self) -> list[tuple[dict[str, Any], str]]:
        """Each command of each step, in order, with its step."""
        return [(step, line) for step in self.steps for line in shell.steps(str(step.get("run") or ""))]

    @property
    def drives_a_browser(self) -> bool:
        """Whether its tests are end-to-end ones."""
        return any(BROWSER_DRIVER.search(str(step.get("run"))) for step in self.steps)

    @property
    def first_combination(self) -> dict[str, str]:
        """The matrix's values in the first of the job's runs."""
        matrix = table(self.job, "strategy", "matrix")
        first = {key: strings(values)[0] for key, values in matrix.items() if strings(values)}
        for row in tables(matrix.get("include")):
            if all(first.get(key, value) == value for key, value in row.items()):
                first |= {key: value for key, value in row.items() if isinstance(value, str)}
        return first

    def may_fail(self, step: dict[str, Any]) -> bool:
        """Tell whether CI goes on, and passes, when a step fails."""
        return "true" in (self.job.get("continue-on-error"), step.get("continue-on-error"))

    def folder_of(self, step: dict[str, Any]) -> str:
        """Return the folder in which a step runs."""
        defaults = table(self.workflow, "defaults", "run") | table(self.job, "defaults", "run")
        return posixpath.normpath(str((defaults | step).get("working-directory", ".")))

    def values(self, text: object) -> list[str]:
        """List what some text stands for: itself, or each value of the variable or the matrix's key that it names."""
        if not isinstance(text, str):
            return []
        expression = EXPRESSION.search(text)
        if not expression:
            return [text]
        context, _, name = expression[1].partition(".")
        found: list[str] = []
        if context == "env":
            found = strings([self.env.get(name)])
        elif context == "matrix":
            matrix = table(self.job, "strategy", "matrix")
            found = strings(matrix.get(name)) + strings([row.get(name) for row in tables(matrix.get("include"))])
        filled_in = (text.replace(expression[0], value) for value in found)
        return [value for value in filled_in if not EXPRESSION.search(value)]


def own_action(step: dict[str, Any], files: Files) -> dict[str, Any]:
    """Read the action that a step uses, if it is one of the repository's own."""
    uses = str(step.get("uses"))
    paths = (posixpath.normpath(f"{uses}/action.{suffix}") for suffix in ("yml", "yaml") if uses.startswith("./"))
    return next(filter(None, map(files.data, paths)), {})


def runs_tests(command: str) -> bool:
    """Tell whether one line of a step seems to run tests."""
    return any(_RUNS_TESTS.search(part) and not _ONLY_INSTALLS.search(part) for part in command.split("&&"))


def workflow_jobs(files: Files) -> Iterator[WorkflowJob]:
    """Yield every job of every workflow."""
    for path in files.paths:
        if path.startswith(f"{WORKFLOWS}/") and path.endswith((".yml", ".yaml")):
            workflow = files.data(path)
            for job in table(workflow, "jobs").values():
                yield WorkflowJob(path, workflow, table(job))
