"""Opens workspaces outside a run, set up as Trueloop's are, in a copy of the repository that knows only the base."""

import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from jobs.config.run_config import Check, RunConfig
from jobs.engines.choose import choose
from jobs.engines.protocol import Allowance, Turn, TurnResult
from jobs.environment.workspaces import Workspaces
from jobs.git.repo import Repo
from jobs.object_ids import CommitId, TreeId
from jobs.sandbox.factory import open_sandbox
from jobs.sandbox.workspace import Workspace
from jobs.settings import Settings
from tests.trial.case import Case, copy_history


@dataclass(frozen=True)
class ScratchClone:
    """A temporary repository, whose path and objects say nothing of the fix or of either side's work."""

    repo: Repo
    base: CommitId
    config: RunConfig
    workspaces: Workspaces

    @contextmanager
    def open(self, tree: TreeId | CommitId) -> Iterator[Workspace]:
        """Yield a copy of the tree with its dependencies installed."""
        with self.workspaces.open(tree, parent=self.base, setup=self.config.setup) as workspace:
            yield workspace


@contextmanager
def scratch_clone(case: Case, settings: Settings) -> Iterator[ScratchClone]:
    """Yield a temporary copy of the case's base."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        repo = copy_history(case.repo, case.base, folder / "repository")
        with Workspaces(repo, open_sandbox(settings), folder / "cache", threading.Event()) as workspaces:
            yield ScratchClone(repo, case.base, case.config, workspaces)


def take_turn(settings: Settings, workspace: Workspace, phase: str, prompt: str, result: type[BaseModel]) -> TurnResult:
    """Give the engine one turn, with a whole run's budget."""
    allowance = Allowance(settings.run_budget, settings.run_tokens, settings.turn_minutes * 60)
    turn = Turn(
        phase=phase,
        number=1,
        slice=None,
        attempt=1,
        prompt=prompt,
        result=result,
        workspace=workspace,
        allowance=allowance,
    )
    return choose(settings.engine).take(turn)


def describe_checks(case: Case) -> str:
    """List the project's checks, as commands that can be typed."""
    return "\n".join(
        ["The project's checks:", *(f"- {each.name}: {_command_line(each)}" for each in case.config.checks)]
    )


def _command_line(check: Check) -> str:
    command = check.command if isinstance(check.command, str) else shlex.join(check.command)
    exports = [f"export {name}={shlex.quote(value)}" for name, value in check.env]
    change_folder = [f"cd {shlex.quote(check.cwd)}"] if check.cwd != "." else []
    return " && ".join([*change_folder, *exports, command])


def describe_issue(case: Case, answers: Sequence[str]) -> str:
    """Return the part of a prompt that gives the issue, and any answers about it."""
    parts = [f"<issue>\n{case.issue.strip()}\n</issue>"]
    if answers:
        parts += ["The maintainer has answered these questions about it.", *answers]
    return "\n\n".join(parts)
