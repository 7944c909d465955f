"""Start or continue a run on the repository in the current folder, for whoever is at the terminal."""

import getpass
import json
import re
import secrets
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import click

from bot.cli.progress import ProgressPrinter
from bot.cli.run_report import json_report, text_report
from bot.cli.terminal import errors_as_messages
from jobs.config.run_config import CONFIG_PATH
from jobs.engines.choose import choose
from jobs.errors import UserError
from jobs.git.remote import LocalRemote, StalePush
from jobs.ledger.ledger import read_runs
from jobs.loop.fold import fold
from jobs.loop.inputs import Goal, Input, Start
from jobs.loop.state import State
from jobs.object_ids import CommitId
from jobs.runs.local import LocalRunner
from jobs.settings import Settings

MAX_GOAL_CHARACTERS = 100_000
MAX_TITLE_CHARACTERS = 200
EXIT_INTERRUPTED = 130
_MAX_GOAL_BYTES = 4 * MAX_GOAL_CHARACTERS + 1  # enough to see that a goal in UTF-8 is too long
_RUN_ID_WORDS = 4
_RUN_ID_CHARACTERS = 30


def sender() -> dict[str, Any]:
    """Return the fields that identify a new input from the terminal: a fresh id, and the user's name."""
    name = _git("config", "user.name") or getpass.getuser()
    return {"id": f"terminal:{secrets.token_hex(6)}", "by": name}


def new_run(goal_text: str, **choices: Any) -> tuple[str, Start]:
    """Make the id and first input of a run that starts from HEAD. `choices` are further fields of `Start`."""
    goal = _read_goal(goal_text)
    commit, branch = head()
    if _git("--no-optional-locks", "status", "--porcelain", "--", f":/{CONFIG_PATH}"):
        click.echo(f"{CONFIG_PATH} has changes that are not committed. The run uses HEAD's.", err=True)
    start = Start(goal=goal, base=commit, base_branch=branch, **sender(), **choices)
    return _new_run_id(goal.title), start


def load_state(run: str) -> State:
    """Read a run's state from its ledger, or fail with a message if there is no such run."""
    with errors_as_messages():
        ledgers = read_runs(LocalRemote(Settings.load().data_dir, Path.cwd()), run)
    if run not in ledgers:
        raise click.ClickException(f"This repository has no run {run}. `trueloop runs list` shows them.")
    return fold(run, ledgers[run])


def run_and_exit(run: str, *inputs: Input, engine: str | None, no_sandbox: bool, as_json: bool) -> NoReturn:
    """Give a run its inputs, run the loop until it ends, print its report, and exit."""
    overrides: dict[str, Any] = {}
    if engine:
        overrides["engine"] = engine
    if no_sandbox:
        overrides["sandbox"] = False
    treat_termination_as_interrupt()
    with errors_as_messages():
        settings = Settings.load(**overrides)
        only_verifies = any(isinstance(each, Start) and each.entry == "verify" for each in inputs)
        if not only_verifies:
            _check_engines(settings)
        state = _run_with_progress(run, inputs, settings)
    click.echo(json.dumps(json_report(state), indent=2) if as_json else text_report(state))
    sys.exit(0 if _succeeded(state) else 1)


def treat_termination_as_interrupt() -> None:
    """Have SIGTERM and SIGHUP act as Ctrl-C does, so that commands are ended and temporary folders removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _check_engines(settings: Settings) -> None:
    """Raise UserError, before any work is done, if an engine cannot be used."""
    for name in {settings.engine, *settings.engine_for.values()}:
        for warning in choose(name).check_ready():
            click.echo(warning, err=True)


def _run_with_progress(run: str, inputs: tuple[Input, ...], settings: Settings) -> State:
    try:
        with ProgressPrinter(run, {each.id for each in inputs}) as progress:
            state = LocalRunner(Path.cwd(), settings, progress.show, progress.show_command).finish(run, *inputs)
    except KeyboardInterrupt:
        click.echo(f"Interrupted. To go on from the last step: trueloop resume {run}", err=True)
        sys.exit(EXIT_INTERRUPTED)
    except StalePush:
        raise UserError(f"Another process has taken over the run {run}.") from None
    assert state
    return state


def _succeeded(state: State) -> bool:
    """Say whether the run converged, or finished the one phase that was asked for."""
    if state.outcome == "converged":
        return True
    return not state.kind.iterates and state.ending is not None and state.ending.reason == "operator_done"


def _read_goal(argument: str) -> Goal:
    if argument == "-":
        argument = sys.stdin.buffer.read(_MAX_GOAL_BYTES).decode("utf-8-sig", errors="replace")
    valid_text = argument.encode(errors="replace").decode()  # an argument can hold bytes that are not text
    text = "\n".join(valid_text.splitlines()).strip()
    if not text or len(text) > MAX_GOAL_CHARACTERS:
        raise click.UsageError(f"The goal must have between 1 and {MAX_GOAL_CHARACTERS:,} characters.")
    title = text.partition("\n")[0].strip("# ").rstrip(".")
    return Goal(title=title[:MAX_TITLE_CHARACTERS], text=text)


def head() -> tuple[CommitId, str | None]:
    """Return HEAD's commit, and its branch unless it is detached."""
    lines = (_git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD") or "").split("\n")
    if len(lines) != 2:
        raise click.ClickException("A run starts from HEAD, and this is not a git repository with a commit.")
    commit, ref = lines
    return CommitId(commit), None if ref == "HEAD" else ref.removeprefix("refs/heads/")


def _new_run_id(title: str) -> str:
    """Make an id such as `0302-charge-for-shipping-9f3a` from the date, the title's first words and chance."""
    words = re.findall(r"[a-z0-9]+", title.lower())[:_RUN_ID_WORDS]
    slug = "-".join(words)[:_RUN_ID_CHARACTERS].strip("-")
    return "-".join(part for part in (f"{datetime.now():%m%d}", slug, secrets.token_hex(2)) if part)


def _git(*arguments: str) -> str | None:
    """Run the user's own git, with their settings. Return its output, or None if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    return None if done.returncode else done.stdout.strip()
