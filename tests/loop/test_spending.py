"""Whatever dies, what was spent is counted, and no paid turn is played again unasked."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from jobs.git.remote import FetchRefused, LocalRemote, Mirror, PushRefused, RemoteUnreachable
from jobs.git.submodules import fill_in_submodules
from jobs.git.trees import TreeStore
from jobs.loop.inputs import Goal, Reply, Restart, Start
from jobs.loop.policy.limits import MAX_CLAIMS
from jobs.loop.steps import Step
from jobs.loop.usage import Usage
from jobs.phases import perform
from jobs.phases.drive import drive
from jobs.phases.host import Host
from jobs.runs.local_budget import LocalBudget
from jobs.sandbox.workspace import Workspace
from jobs.settings import Settings
from tests.engines.turns import script
from tests.loop import test_slices as sliced
from tests.loop.terminal import ended
from tests.support.story import ASKS, Turn

FULL_DISK = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def writes(dollars):
    return Turn("implement", {"summary": "A note."}, {"notes.txt": "A note.\n"}, dollars=dollars)


def chore(terminal, *turns):
    return terminal.runs(*turns, goal="Add a note", blueprint="maintenance")


def fail_pushes(monkeypatch, error, when):
    push = LocalRemote.push

    def failing(self, updates, *more):
        if any(when(self.repo, commit) for commit in updates.values()):
            raise error
        push(self, updates, *more)

    monkeypatch.setattr(LocalRemote, "push", failing)


def holds_the_note(repo, commit):
    return "notes.txt" in repo.git_text("rev-list", "--objects", commit)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP], ids=["killed", "closed terminal"])
def test_a_turn_that_is_cut_off_counts_against_the_run(ending, terminal, tmp_path):
    offered = tmp_path / "offered"
    spends = f"""echo '{{"dollars": 9}}' > "$TRUELOOP_USAGE"; echo $TRUELOOP_DOLLARS_LEFT >> {offered}"""
    options = ["--no-sandbox", "--engine", f"command:{script(tmp_path / 'agent', f'{spends}; sleep 100')}"]
    program = "from signal import *; signal(SIGHUP, SIG_DFL); from bot.cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", program, "run", "--blueprint", "maintenance", "Go", *options]) as cli:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and LocalBudget(Settings.load(), "another", "run").left()[0] == 50:
            time.sleep(0.05)
        cli.send_signal(ending)
    script(tmp_path / "agent", f"echo $TRUELOOP_DOLLARS_LEFT >> {offered}; echo note > notes.txt")
    [run] = json.loads(terminal.types("runs", "list", "--json", "--no-fetch").stdout)["runs"]

    report = terminal.says("resume", run["run"], *options)

    assert offered.read_text().split()[-1] == "1.00"
    assert report["usage"]["dollars"] == 9


def test_a_refused_push_ends_the_run_with_the_cost_and_the_hosts_words(terminal, monkeypatch):
    fail_pushes(monkeypatch, PushRefused("GH013: Push cannot contain secrets"), when=holds_the_note)

    report = chore(terminal, writes(4))

    assert ended(report) == ("failed", "trouble")
    assert "GH013" in report["detail"]
    assert (report["turns"], report["usage"]["dollars"]) == (1, 4)
    assert terminal.state.spending.usage.dollars == 4


def test_a_turn_whose_push_failed_counts_when_the_run_goes_on(terminal, monkeypatch):
    with monkeypatch.context() as outage:
        fail_pushes(outage, RemoteUnreachable("502"), when=holds_the_note)
        terminal.script.then(writes(4))
        assert terminal.types("run", "--blueprint", "maintenance", "Add a note").exit_code
    [run] = json.loads(terminal.types("runs", "list", "--json", "--no-fetch").stdout)["runs"]

    assert terminal.says("resume", run["run"])["usage"]["dollars"] == 8


def test_a_push_waits_for_room_on_the_disk_rather_than_lose_a_turn(terminal, monkeypatch):
    failures = iter([True, True])
    fail_pushes(monkeypatch, FULL_DISK, when=lambda *push: holds_the_note(*push) and next(failures, False))

    report = chore(terminal, writes(4))

    assert (report["outcome"], report["turns"], report["usage"]["dollars"]) == ("converged", 1, 4)


def test_a_turn_whose_work_finds_no_room_is_counted_and_not_played_again(terminal, monkeypatch):
    snapshot = Workspace.snapshot

    def no_room(self):
        if self.read("notes.txt"):
            raise FULL_DISK
        return snapshot(self)

    monkeypatch.setattr(Workspace, "snapshot", no_room)

    report = chore(terminal, writes(4))

    assert "disk is full" in report["detail"]
    assert (report["turns"], report["usage"]["dollars"]) == (1, 4)


def test_a_turn_that_fills_the_disk_still_has_its_work_stored(terminal, tmp_path):
    fills = "echo note > notes.txt; cat /dev/zero > $TMPDIR/junk; true"
    terminal.script.then(Turn("implement", sh=fills, dollars=4))
    on_a_small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "20000000", "--tmpfs", tmp_path / "disk"]
    run = f'cp -r . ../disk/repo && cd ../disk/repo && TRUELOOP_DATA_DIR={tmp_path}/disk/data exec "$@"'
    cli = [sys.executable, "-c", "from bot.cli.main import main; main()", "run", "--no-sandbox", "--json"]

    printed = subprocess.check_output([*on_a_small_disk, "sh", "-c", run, "sh", *cli, "--blueprint=maintenance", "Go"])

    report = json.loads(printed)
    assert (report["outcome"], report["turns"], report["usage"]["dollars"]) == ("converged", 1, 4)


def test_a_step_that_keeps_failing_ends_the_run_with_its_real_cause(terminal, monkeypatch):
    def no_room(run):
        raise FULL_DISK

    monkeypatch.setitem(perform.STEPS, Step.OPEN, no_room)
    start = Start(id="start", goal=Goal(title="Go", text="Go"), base_branch="main")
    inbox = SimpleNamespace(inbox=lambda run: [start])
    host = Host(LocalRemote(terminal.data, terminal.repo), Settings.load(), inbox, lambda *_: None)
    for _ in range(MAX_CLAIMS):
        with pytest.raises(OSError):
            drive("issue-1", host)
    host.last_failure = "The worker's disk is full."

    assert "disk is full" in drive("issue-1", host).ending.detail


def test_a_submodule_that_cannot_be_reached_is_an_outage_and_no_fault_of_the_step(terminal, tmp_path):
    terminal.commit({".gitmodules": '[submodule "lib"]\npath = lib\nurl = ../lib\n'})
    terminal.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    tree = terminal.git("write-tree")
    with socket.socket() as closed, TreeStore(LocalRemote(terminal.data, terminal.repo).repo) as trees:
        closed.bind(("127.0.0.1", 0))
        mirror = Mirror(tmp_path / "mirror", f"http://127.0.0.1:{closed.getsockname()[1]}/shop", lambda: "dummy")
        with pytest.raises(RemoteUnreachable):
            fill_in_submodules(trees, tree, mirror.fetch_submodule)


def test_the_days_cap_spans_the_command_lines_runs(terminal, monkeypatch):
    monkeypatch.setenv("TRUELOOP_DAILY_BUDGET", "15")
    terminal.script.then(writes(8))

    endings = [chore(terminal)["reason"] for _ in range(3)]

    assert endings == ["agreed", "agreed", "daily_money"]


def test_what_a_slice_had_spent_outlasts_a_restart(terminal, monkeypatch):
    """The process dies while the slices are at work, so none of them is ever merged."""
    budgets = []

    def die(self, updates, *more, push=LocalRemote.push):
        for ref in updates:
            if ref.endswith("_1-fee") and not budgets:  # a slice spends nothing until it has pushed its ledger
                terminal.id, _, _ = ref.rpartition("/")[2].partition("_")
                budgets.append(LocalBudget(Settings.load(), self.cache.name, f"{terminal.id}_1-fee"))
            elif "_" in ref:
                raise RemoteUnreachable("gone")
        push(self, updates, *more)

    with monkeypatch.context() as outage:
        outage.setattr(LocalRemote, "push", die)
        terminal.script.then(sliced.specify())
        terminal.types("run", sliced.GOAL)
    budgets[0].spend(Usage(dollars=3))

    state = terminal.sends(Restart(id="again", goal=Goal(title="Again", text="Again")))

    assert state.spending.usage.dollars == 3


def test_a_merged_slice_is_counted_once(terminal):
    turns = [turn.but(dollars=0.25) for turn in sliced.BOTH]
    report = terminal.runs(sliced.specify(), *turns, sliced.SEAMS, Turn("weed", {"findings": []}), goal=sliced.GOAL)
    assert (report["outcome"], report["usage"]["dollars"]) == ("converged", 1)


@pytest.mark.parametrize("error", [RemoteUnreachable("502"), FetchRefused("403")], ids=str)
@pytest.mark.parametrize("refs", ["refs/tags/", "refs/heads/"])
def test_a_passing_outage_does_not_use_up_a_reply(error, refs, terminal, monkeypatch):
    terminal.runs(ASKS)
    reply = Reply(id="comment:1", by="maintainer", text="Before tax, please.")
    fetch = LocalRemote.fetch

    def failing(self, *patterns):
        if any(pattern.startswith(refs) for pattern in patterns):
            raise error
        return fetch(self, *patterns)

    with monkeypatch.context() as outage, pytest.raises(type(error)):
        outage.setattr(LocalRemote, "fetch", failing)
        terminal.sends(reply)
    reading = {"answers": [{"number": 1, "quote": "Before tax", "option": "a", "meaning": "Before tax."}]}

    assert 1 in terminal.sends(reply, turns=[Turn("interpret", reading)]).dialogue.answers
