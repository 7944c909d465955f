"""How a command starts and ends, and the limits on it."""

import dataclasses
import fcntl
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from jobs.config.setup import Setup
from jobs.environment.workspaces import remove_abandoned_workspaces
from jobs.errors import Cancelled
from jobs.sandbox import command
from jobs.sandbox.command import Mount, ResourceLimits
from tests.sandbox.project import PYTHON, only, sh

# A child that leaves its session and keeps the output pipe. For as long as it lives, it holds a lock.
DAEMON = "(setsid flock {0} sh -c 'touch {0}.taken; exec sleep 600' &); until [ -e {0}.taken ]; do sleep .01; done; "


@pytest.fixture
def workspace(project):
    project.commit({"sub/a": ""})
    with project.open() as workspace:
        yield workspace


@pytest.fixture
def lock(tmp_path):
    (tmp_path / "shared").mkdir()
    return tmp_path / "shared/lock"


def is_free(lock, within=0.0):
    deadline = time.monotonic() + within
    with lock.open() as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)


def test_a_program_can_start_a_command_line_through_the_shell_that_the_environment_names(workspace):
    program = "import os; os.execl(os.environ['SHELL'], 'shell', '-c', 'printf started')"
    assert sh(workspace, f'{PYTHON} -c "{program}"') == "started"


def test_a_command_can_count_the_processors_as_mongodb_does(workspace):
    possible = Path("/sys/devices/system/cpu/possible")
    if not possible.exists():
        pytest.skip("this machine does not list its processors")
    assert sh(workspace, f"cat {possible}").strip() == possible.read_text().strip()


def test_a_command_gets_its_input_folder_and_variables(workspace):
    heard = []
    argv = ["sh", "-c", 'cat; echo " $GREETING ${PWD##*/}"; echo oops >&2; exit 3']
    options = {"cwd": "sub", "env": {"GREETING": "héllo"}, "stdin": b"\0in", "on_output": heard.append}
    done = workspace.run(argv, timeout=60, merge_stderr=False, **options)
    assert (done.exit_code, done.output, done.errors) == (3, "\0in héllo sub\n", "oops\n")
    assert b"".join(heard).decode() == done.output


def test_the_temporary_folder_is_short_enough_for_a_socket(workspace):
    bind = "socket.socket(socket.AF_UNIX).bind(tempfile.mkdtemp() + '/a-listener-with-a-long-name')"
    assert (
        sh(workspace, f'{PYTHON} -c "import socket, tempfile; {bind}"; ls $TMPDIR/*/a-* | xargs basename')
        == "a-listener-with-a-long-name\n"
    )


@pytest.mark.parametrize(("argv", "code"), [(["no-such-program"], 127), (["sh", "-c", "kill -TERM $$"], 143)])
def test_a_failure_has_the_exit_code_that_a_shell_gives(workspace, argv, code):
    assert workspace.run(argv, timeout=60).exit_code == code


def test_a_command_need_not_read_its_input(workspace):
    assert workspace.run(["true"], stdin=b"unread" * 100_000, timeout=60).exit_code == 0


def test_a_missing_working_folder_is_named(workspace):
    done = workspace.run(["true"], cwd="nowhere", timeout=60)
    assert done.exit_code != 0
    assert "nowhere" in done.output


def test_a_closed_pipe_ends_its_writer_quietly(workspace):
    assert sh(workspace, "yes | head -1") == "y\n"


@only("overlay")
def test_a_flood_of_binary_output_keeps_its_start_and_its_end(workspace, monkeypatch):
    monkeypatch.setattr(command, "KEPT_OUTPUT", 1000)
    output = sh(workspace, r"printf 'start\377'; head -c 50000000 /dev/zero; printf end")
    assert output.startswith("start\ufffd") and output.endswith("end")
    assert "49,998,009 bytes left out" in output and len(output) < 2100


def test_a_commands_own_exit_decides_and_ends_all_that_it_started(workspace, lock):
    assert sh(workspace, DAEMON.format(lock) + "echo done", mounts=[Mount(lock.parent, writable=True)]) == "done\n"
    assert is_free(lock)


def test_a_command_that_outstays_its_time_is_ended(workspace):
    done = workspace.run(["sh", "-c", "trap '' TERM; sleep 600"], timeout=0.1)
    assert (done.timed_out, done.exit_code) == (True, 137)


def test_a_command_with_no_time_left_times_out(workspace):
    assert workspace.run(["sleep", "600"], timeout=0).timed_out


def test_cancelling_ends_the_command_and_all_that_it_started(workspace, lock):
    options = {"mounts": [Mount(lock.parent, writable=True)], "on_output": lambda _: workspace.cancel.set()}
    with pytest.raises(Cancelled):
        sh(workspace, DAEMON.format(lock) + "echo ready; sleep 600", **options)
    assert is_free(lock)


@only("overlay")
def test_cancelling_ends_setup_and_caches_nothing(project):
    project.commit({"a": ""})
    threading.Timer(0.3, project.workspaces.cancel.set).start()
    with pytest.raises(Cancelled):
        project.output("true", setup=Setup(("sleep 600",), ()))
    assert not list(project.cache.glob("installs/*"))


WORKER = """
import sys, threading
from pathlib import Path
from jobs.git.repo import Repo
from jobs.sandbox.factory import open_sandbox
from jobs.environment.workspaces import Workspaces
from jobs.sandbox.command import Mount
from jobs.settings import Settings

folder, commit, script = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
sandbox = open_sandbox(Settings(data_dir=folder / "data", sandbox=sys.argv[4]))
workspaces = Workspaces(Repo(folder / "repo.git"), sandbox, folder / "cache", threading.Event())
with workspaces.open(commit, parent=commit, setup=None) as workspace:
    mounts = [Mount(folder / "shared", writable=True)]
    workspace.run(["sh", "-c", script], timeout=600, mounts=mounts, on_output=lambda _: print(flush=True))
"""


@only("overlay", "unsandboxed")
def test_a_killed_worker_leaves_nothing_behind(project, lock):
    project.commit({"a": ""})
    living = set(project.cache.glob("workspaces/*"))
    script = DAEMON.format(lock) + "echo ready; sleep 600"
    argv = [sys.executable, "-c", WORKER, project.folder, project.base, script, str(project.sandbox.isolated)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline() and not is_free(lock)
            with project.another_run():
                assert len(set(project.cache.glob("workspaces/*")) - living) == 2
        finally:
            worker.send_signal(signal.SIGKILL)
    assert is_free(lock, within=20)
    remove_abandoned_workspaces(project.cache)
    assert set(project.cache.glob("workspaces/*")) == living


def run_limited(project, script):
    project.commit({"a": ""})
    limited = dataclasses.replace(
        project.sandbox, limits=ResourceLimits(memory_mb=100, processes=20, file_mb=1, disk_mb=5)
    )
    with project.another_run(limited), project.open() as workspace:
        return workspace.run(["sh", "-c", script], timeout=60)


def test_a_file_cannot_grow_past_its_limit(project):
    assert "1048576" in run_limited(project, "head -c 2000000 /dev/zero > big; wc -c < big").output


@pytest.mark.parametrize("folder", [".", "$HOME", "$TMPDIR"])
def test_many_small_files_cannot_pass_the_limit_on_disk(project, folder):
    done = run_limited(project, f"for n in $(seq 20); do head -c 500000 /dev/urandom > {folder}/$n; done; sleep 600")
    assert "TRUELOOP_SANDBOX_DISK_MB" in done.output
    assert not done.timed_out


def test_a_process_cannot_grow_past_its_limit(project):
    assert "MemoryError" in run_limited(project, f"{PYTHON} -c 'bytearray(200_000_000)'").output


@only("overlay")
@pytest.mark.parametrize(
    ("count", "program", "setting"),
    [
        (30, "sleep 600", "TRUELOOP_SANDBOX_PROCESSES"),
        (
            3,
            f"{PYTHON} -c 'import time; a = b\"x\" * 50_000_000; time.sleep(600)'",
            "TRUELOOP_SANDBOX_MEMORY_MB",
        ),
    ],
    ids=["processes", "memory"],
)
def test_processes_that_pass_a_limit_together_are_stopped(project, count, program, setting):
    done = run_limited(project, f"for n in $(seq {count}); do {program} & done; wait")
    assert (done.exit_code, done.timed_out) == (137, False)
    assert setting in done.output
