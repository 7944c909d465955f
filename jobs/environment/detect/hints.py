"""Collect the commands that a project runs for itself, from tox, nox, task runners, CI and pre-commit."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from jobs.config.files import Files, strings, table, tables
from jobs.environment.detect.python_scripts import nox_sessions
from jobs.environment.detect.tox import Tox
from jobs.environment.detect.workflows import WorkflowJob, workflow_jobs
from jobs.syntax import shell
from jobs.syntax.make import parse_makefile

Recipe = list[str]  # commands that run in order: a tox environment, a make target, a CI job

_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", ".justfile")
_PYPROJECT_TASKS = (("poe", "tasks"), ("pdm", "scripts"), ("hatch", "envs", "default", "scripts"))
_PRE_COMMIT = ".pre-commit-config.yaml"
_PYTHON_PLACEHOLDER = re.compile(r"\$[({]PYTHON[)}]|\{env_?python\}")
_FILLS_A_DATABASE = re.compile(
    r"(alembic|db) upgrade|\bmigrate\b|migrations?:(run|up)|db[: ](create|push|reset|seed|setup)|seed:run|kit push"
)
_MAX_STEP_CHARS = 2000


@dataclass(frozen=True)
class PreCommitHook:
    """How pre-commit runs one tool."""

    version: str | None
    arguments: list[str]
    on_every_file: bool


class ProjectHints:
    """The commands that the project in one folder runs for itself. They are read, and never run."""

    def __init__(self, root: Files, folder: str) -> None:
        self._root = root
        self.folder = folder
        self.files = root.under(folder)
        self.tox = Tox(self.files)

    @cached_property
    def recipes(self) -> list[Recipe]:
        """Every recipe, split into steps. Those most likely to be about the tests come first."""
        found = [
            *self.tox.recipes(),
            *nox_sessions(self.files.text("noxfile.py")),
            *self._task_recipes(),
            *self._workflow_recipes(),
        ]
        return [[step for command in recipe for step in _steps(command)] for recipe in found]

    def calls(self, *program: str) -> list[list[str]]:
        """List the arguments of each plain call of a program, such as `calls("cargo", "fmt")`."""
        return [call[len(program) :] for call in self._calls if tuple(call[: len(program)]) == program]

    def calls_in_scripts(self, *program: str) -> list[list[str]]:
        """List a program's calls as `calls` does, in the shell scripts that the recipes start."""
        words = (word for recipe in self.recipes for step in recipe for word in shell.words(step))
        paths = dict.fromkeys(posixpath.normpath(word) for word in words if word.endswith(".sh"))
        steps = (step for path in paths for step in _steps(self.files.text(path)) if shell.is_plain(step))
        return [call[len(program) :] for call in map(shell.program, steps) if tuple(call[: len(program)]) == program]

    @cached_property
    def ci_steps(self) -> list[str]:
        """The steps of the workflows alone."""
        return [step for recipe in self._workflow_recipes() for command in recipe for step in _steps(command)]

    def mentions(self, pattern: str) -> bool:
        """Say whether any step matches a regular expression."""
        return any(re.search(pattern, step) for recipe in self.recipes for step in recipe)

    def pre_commit_hook(self, *ids: str) -> PreCommitHook | None:
        """Find the first pre-commit hook that has one of these ids, and does not run only by hand."""
        config = self.files.data(_PRE_COMMIT)
        for repo in tables(config.get("repos")):
            for hook in tables(repo.get("hooks")):
                if hook.get("id") in ids and strings(hook.get("stages")) != ["manual"]:
                    return PreCommitHook(
                        version=self._hook_version(str(repo.get("rev"))),
                        arguments=strings(hook.get("args")),
                        on_every_file={"files", "exclude"}.isdisjoint([*hook, *config]),
                    )
        return None

    def _hook_version(self, revision: str) -> str | None:
        """Read the version in a hook's `rev`, or in the `# frozen: v1.2` comment that follows a commit."""
        frozen = re.search(rf"{re.escape(revision)}\W+frozen: (\S+)", self.files.text(_PRE_COMMIT))
        version = re.fullmatch(r"v?(\d+(\.\d+)+)", frozen[1] if frozen else revision)
        return version[1] if version else None

    @cached_property
    def _calls(self) -> list[list[str]]:
        return [shell.program(step) for recipe in self.recipes for step in recipe if shell.is_plain(step)]

    def _task_recipes(self) -> Iterator[Recipe]:
        for name in _MAKEFILES:
            for rule in parse_makefile(self.files.text(name)).rules:
                yield [command.lstrip("@-") for command in rule.commands]
        for task in table(self.files.data("Taskfile.yml"), "tasks").values():
            yield strings(table(task).get("cmds"))
        for keys in _PYPROJECT_TASKS:
            for task in table(self.files.data("pyproject.toml"), "tool", *keys).values():
                yield strings(task) or strings([task, table(task).get("cmd")])

    def _workflow_recipes(self) -> Iterator[Recipe]:
        for job in workflow_jobs(self._root):
            yield list(self._job_commands(job))

    def _job_commands(self, job: WorkflowJob) -> Iterator[str]:
        """Yield the commands of a CI job that run in this folder, and whose failure would fail it."""
        for step in job.steps:
            if isinstance(step.get("run"), str) and job.folder_of(step) == self.folder and not job.may_fail(step):
                yield step["run"]


def has_placeholder(*words: str) -> bool:
    """Say whether words from a hint hold a variable or a template, which means nothing outside its own file."""
    return any("$" in word or "{" in word for word in words)


def fills_a_database(command: str) -> bool:
    """Say whether a command seems to migrate or seed a database."""
    return bool(_FILLS_A_DATABASE.search(command))


def _steps(command: str) -> Iterator[str]:
    """Yield a command's steps up to the first change of folder, after which paths mean something else."""
    for step in shell.steps(_PYTHON_PLACEHOLDER.sub("python", command)):
        if step.startswith("cd "):
            return
        yield step[:_MAX_STEP_CHARS]
