"""Runs a repository's setup commands in a workspace, with the package registries in reach."""

import time
from collections.abc import Sequence
from importlib.resources import files

from jobs.config.problems import quoted
from jobs.config.setup import Setup
from jobs.environment.network import open_network
from jobs.errors import UserError
from jobs.sandbox.progress import reporting
from jobs.sandbox.workspace import OWN_PYTHON, Workspace

OWN_PYTHON_SECONDS = 120
MAX_REFUSALS_SHOWN = 5


class SetupFailed(UserError):
    """One of the repository's setup commands failed."""

    def __init__(self, message: str, output: str = "", refused_hosts: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.output = output
        self.refused_hosts = tuple(refused_hosts)


class SetupTimedOut(SetupFailed):
    """Setup did not finish within its time limit."""


def run_setup(workspace: Workspace, setup: Setup, *, is_base: bool, only_additions: bool = False) -> None:
    """Run the commands in order, within the setup's one time limit. Raises SetupFailed.

    Any tree but the base may hold an install script that an engine wrote, so its setup sees no credential.
    """
    network = open_network(workspace, workspace.sandbox.registries, hides_credentials=not is_base)
    deadline = time.monotonic() + setup.timeout
    if not only_additions:
        _make_own_python(workspace)
    output = ""
    for command in setup.for_additions if only_additions else setup.commands:
        argv = ["/bin/sh", "-ec", command]
        timeout = deadline - time.monotonic()
        with reporting(f"Setup: {quoted(command)}", workspace.sandbox.on_progress) as on_output:
            done = workspace.run(
                argv, env=network.env, timeout=timeout, on_output=on_output, bridge=network.bridge, services=False
            )
        output += f"$ {command}\n{done.output}"
        if done.exit_code:
            how = f"did not finish in {setup.timeout:g} seconds" if done.timed_out else f"exited with {done.exit_code}"
            reasons = list(network.refusals.values())[:MAX_REFUSALS_SHOWN]
            failure = SetupTimedOut if done.timed_out else SetupFailed
            raise failure(" ".join([f"Setup failed: `{command}` {how}.", *reasons]), output, list(network.refusals))


def _make_own_python(workspace: Workspace) -> None:
    """Make the virtual environment for a plain `pip install`, from the Python that the tree pins or else the default.

    If there is no Python, whatever needs one will say so.
    """
    argv = ["python3", "-I", "-", str(workspace.expand(OWN_PYTHON))]
    program = files("jobs.sandbox.programs").joinpath("own_python.py").read_bytes()
    if workspace.run(argv, stdin=program, timeout=OWN_PYTHON_SECONDS, services=False).exit_code:
        workspace.run(argv, cwd="/", stdin=program, timeout=OWN_PYTHON_SECONDS, services=False)
