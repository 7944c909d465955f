"""`trueloop init --engine`: have an engine propose the configuration for HEAD, and show what ran."""

import threading
from dataclasses import replace
from pathlib import Path

import click

from bot.cli.local import head, treat_termination_as_interrupt
from bot.cli.progress import ProgressPrinter
from bot.cli.terminal import printable
from jobs.engines.choose import choose
from jobs.engines.protocol import Allowance
from jobs.environment.workspaces import Workspaces
from jobs.git.remote import LocalRemote
from jobs.phases.propose_config import ConfigProposer, Proposal
from jobs.redact import redact
from jobs.sandbox.factory import open_sandbox
from jobs.settings import Settings


def propose(root: Path, engine_name: str) -> Proposal:
    """Return the engine's proposal, proven or not. Raises UserError."""
    treat_termination_as_interrupt()
    settings = Settings.load()
    engine = choose(engine_name)
    for warning in engine.check_ready():
        click.echo(warning, err=True)
    base, _ = head()
    remote = LocalRemote(settings.data_dir, root)
    remote.fetch("refs/tags/*")
    sandbox = replace(open_sandbox(settings), on_progress=ProgressPrinter("init", set()).show_command)
    allowance = Allowance(settings.run_budget, settings.run_tokens, settings.turn_minutes * 60)
    with Workspaces(remote.repo, sandbox, remote.cache, threading.Event(), remote.fetch_submodule) as workspaces:
        return ConfigProposer(engine, workspaces, base, remote.cache, allowance, _show_attempt).propose()


def _show_attempt(number: int, proposal: Proposal) -> None:
    lines = [
        f"Proposal {number} {'will not do' if proposal.problem else 'works'}; ${proposal.usage.dollars:.2f} so far."
    ]
    for check in proposal.verdict.checks:
        passed = f", {check.tests.passed} tests passed" if check.tests else ""
        lines.append(f"  {check.name}: {check.status}{passed}: {check.command}".removesuffix(": "))
    lines += [*proposal.verdict.notes, proposal.problem or ""]
    click.echo(printable(redact("\n".join(lines).rstrip())), err=True)
