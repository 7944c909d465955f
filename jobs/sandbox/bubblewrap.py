"""Isolates commands with bubblewrap: they see only listed mounts, and have their own namespaces for everything else."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jobs.sandbox import linux
from jobs.sandbox.command import Command, Completed, Mount, NotStarted, ResourceLimits, execute
from jobs.sandbox.disk import Disk
from jobs.sandbox.disk_space import DiskLimited
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.toolchains import SYSTEM

TOP = Path("/sandbox")
TMP = Path("/tmp")
TEARDOWN_SECONDS = 30  # how long the kernel may take to take a namespace and its overlay down
BUSY_PAUSE_SECONDS = 0.05

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session"),
)
_ETC_FILES = {
    "passwd": f"sandbox:x:1000:1000::{TOP}/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "sandbox:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "resolv.conf": "nameserver 127.0.0.1\n",  # nothing answers there, but dnspython will not start without a server
}

Options = list[str | Path]


@dataclass(frozen=True)
class Bubblewrap(Sandbox):
    """Runs each command in a new bubblewrap sandbox."""

    isolated: bool = True
    program: str = "bwrap"
    forbids_namespaces: bool = True  # whether a command is kept from making user namespaces of its own

    def top_path(self, disk: Disk) -> Path:
        """Return the same path for every disk, so that what setup made in one works in another."""
        return TOP

    def tmp_path(self, disk: Disk) -> Path:
        """Return /tmp, which is the disk's own."""
        return TMP

    def run(self, disk: Disk, command: Command) -> Completed:
        """Run the command, retrying while the kernel refuses an overlay because the last one is still mounted."""
        deadline = time.monotonic() + TEARDOWN_SECONDS
        while True:
            try:
                return self._run_once(disk, command)
            except NotStarted as failure:
                if "resource busy" not in str(failure) or time.monotonic() > deadline:
                    raise
                command.cancel.wait(BUSY_PAUSE_SECONDS)

    def _run_once(self, disk: Disk, command: Command) -> Completed:
        with ExitStack() as stack:
            namespace = _PidNamespace(self.limits, stack)
            etc_files = {name: _memory_file(text, stack) for name, text in _ETC_FILES.items()}
            options: Options = [*_ISOLATION, "--info-fd", str(namespace.info_file)]
            if self.forbids_namespaces:
                options.append("--disable-userns")
            options += _disk_options(disk)
            for path in (*self.toolchains.shown, *(mount.path for mount in command.mounts)):
                if path.is_relative_to(TMP):
                    _remove_links_on_the_way(disk.tmp, path.relative_to(TMP))
            options += self._host_options(command.mounts)
            for name, descriptor in etc_files.items():
                options += ["--file", str(descriptor), f"/etc/{name}"]
            options += ["--remount-ro", "/dev", "--remount-ro", "/"]
            # The repository chooses some variables. They must not reach bubblewrap itself, as LD_PRELOAD would.
            for name, value in command.env.items():
                options += ["--setenv", name, value]
            options_file = _memory_file(_null_terminated(options), stack)
            argv = [self.program, "--args", str(options_file)]
            argv += command.argv_with_limits(self.limits, count_processes=True)
            processes = DiskLimited(namespace, disk, command, self.limits)
            return execute(argv, {}, command, processes, [namespace.info_file, *etc_files.values(), options_file])

    def _host_options(self, mounts: Sequence[Mount]) -> Options:
        """Show the toolchains and the command's own mounts, and cover the secrets within them."""
        by_path: dict[Path, Options] = {}
        for path in self.toolchains.shown:
            is_alias = path in SYSTEM and path.is_symlink()  # such as /bin
            by_path[path] = ["--symlink", path.readlink(), path] if is_alias else ["--ro-bind-try", path, path]
        for mount in mounts:
            by_path[mount.path] = ["--bind" if mount.writable else "--ro-bind", mount.path, mount.path]
        sealing: Options = []
        for path in {*self.toolchains.hidden, *self.toolchains.hidden_within(mount.path for mount in mounts)}:
            if path.is_dir():
                by_path[path] = ["--tmpfs", path]
                sealing += ["--remount-ro", path]
            else:
                by_path[path] = ["--dev-bind", os.devnull, path]
        # Outer paths first, so that a toolchain shows inside a hidden folder, and its secrets are hidden in turn.
        return [option for path in sorted(by_path) for option in by_path[path]] + sealing


def _disk_options(disk: Disk) -> Options:
    """Mount /proc, /dev, and the only folders to which a command can write."""
    shared_memory = disk.folder / "shm"
    shared_memory.mkdir(exist_ok=True)
    options: Options = ["--proc", "/proc", "--dev", "/dev", "--bind", shared_memory, "/dev/shm"]
    options += ["--bind", disk.tmp, TMP]
    if not disk.lower_layers:
        return [*options, "--bind", disk.top, TOP, *_folder_overlay_options(disk)]
    for layer in reversed(disk.lower_layers):
        options += ["--overlay-src", layer]
    return [*options, "--overlay", disk.top, tempfile.mkdtemp(dir=disk.folder), TOP]


def _folder_overlay_options(disk: Disk) -> Options:
    options: Options = []
    for path, overlay in disk.overlays.items():
        folder, shown_at = (disk.tmp, TMP) if path.is_relative_to(disk.tmp) else (disk.top, TOP)
        _remove_links_on_the_way(folder, path.relative_to(folder))
        options += ["--overlay-src", overlay.lower, "--overlay", overlay.upper, tempfile.mkdtemp(dir=disk.folder)]
        options.append(shown_at / path.relative_to(folder))
    return options


def _remove_links_on_the_way(folder: Path, mount_point: Path) -> None:
    """Remove any link that an earlier command left on the way to a mount point, since bubblewrap would follow it."""
    step = folder
    for name in mount_point.parts:
        if step.is_dir():
            step.chmod(0o700)
        step = step / name
        if step.is_symlink():
            step.unlink()


def _null_terminated(options: Options) -> str:
    """Join options as `bwrap --args` reads them. A null character inside one would begin another."""
    if any("\0" in str(option) for option in options):
        raise NotStarted("The command could not be started: its environment holds a null character.")
    return "".join(f"{option}\0" for option in options)


def _memory_file(text: str, until: ExitStack) -> int:
    """Return the descriptor of a file that holds the text, and is on no disk."""
    descriptor = linux.memfd_create("trueloop")
    until.callback(os.close, descriptor)
    os.pwrite(descriptor, os.fsencode(text), 0)
    return descriptor


class _InitProcess(NamedTuple):
    """The first process of a PID namespace."""

    pid: int
    pidfd: int  # unlike the id, it cannot come to mean another process


class _PidNamespace:
    """The processes of one sandbox. The kernel ends all of them along with the first."""

    def __init__(self, limits: ResourceLimits, until: ExitStack) -> None:
        self.info_file = _memory_file("", until)  # where bubblewrap reports on the sandbox
        self._limits = limits
        self._until = until
        self._init: _InitProcess | None = None

    def exceeded_limit(self) -> str | None:
        processes = self._list_processes()
        if len(processes) > self._limits.processes:
            return f"it ran more than {self._limits.processes} processes (TRUELOOP_SANDBOX_PROCESSES)"
        if sum(map(_private_memory, processes)) > self._limits.memory_mb * 2**20:
            return f"it used more than {self._limits.memory_mb} MB of memory (TRUELOOP_SANDBOX_MEMORY_MB)"
        return None

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        if process.returncode is None:  # it may still be setting the namespace up
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        init = self._find_init()
        if init is None:
            return
        with suppress(ProcessLookupError):
            linux.pidfd_send_signal(init.pidfd, signal.SIGKILL)
        # Taking an overlay down syncs its whole file system. With no process left, there is no need to wait for that.
        with suppress(OSError):
            if not Path(f"/proc/{init.pid}/task/{init.pid}/children").read_text():
                return
        gone = select.poll()
        gone.register(init.pidfd)
        gone.poll(TEARDOWN_SECONDS * 1000)

    def _find_init(self) -> _InitProcess | None:
        """Return the first process, once bubblewrap has reported it and unless its id has been reused."""
        if self._init is None:
            with suppress(ValueError, OSError):
                info = json.loads(os.pread(self.info_file, 4096, 0))
                pid = info["child-pid"]
                pidfd = linux.pidfd_open(pid)
                self._until.callback(os.close, pidfd)
                namespace = Path(f"/proc/{pid}/ns/pid").stat().st_ino
                if namespace == info.get("pid-namespace", namespace):
                    self._init = _InitProcess(pid, pidfd)
        return self._init

    def _list_processes(self) -> list[Path]:
        """List the processes' folders in the sandbox's own /proc, once that is mounted."""
        init = self._find_init()
        if init is None:
            return []
        proc = Path(f"/proc/{init.pid}/root/proc")
        with suppress(OSError):
            if proc.stat().st_dev != Path("/proc").stat().st_dev:
                return [entry for entry in proc.iterdir() if entry.name.isdigit()]
        return []


def _private_memory(process: Path) -> int:
    """Return the bytes that a process holds and does not share."""
    with suppress(OSError, ValueError):
        _, resident, shared, *_ = map(int, (process / "statm").read_text().split())
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return 0
