"""Commands under bubblewrap: listed read-only mounts, and namespaces of their own for everything else."""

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

from jobs.sandbox.command import Command, Limits, NotStarted, execute
from jobs.sandbox.disk import Disk
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.toolchains import SYSTEM
from jobs.sandbox.workspace import Completed, Mount

TOP, TMP = Path("/sandbox"), Path("/tmp")

_ISOLATION = "--unshare-all --unshare-user --uid 1000 --gid 1000 --hostname sandbox --cap-drop ALL --die-with-parent"
_ETC = {
    "passwd": f"sandbox:x:1000:1000::{TOP}/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "sandbox:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


@dataclass(frozen=True)
class Bubblewrap(Sandbox):
    isolated: bool = True
    program: str = "bwrap"
    forbids_namespaces: bool = True

    def places(self, disk: Disk) -> tuple[Path, Path]:
        return TOP, TMP

    def run(self, disk: Disk, command: Command) -> Completed:
        # Some kernels refuse an overlay while the last command's is still being taken down.
        patience = time.monotonic() + 30
        while True:
            try:
                return self._run(disk, command)
            except NotStarted as failure:
                if "resource busy" not in str(failure) or time.monotonic() > patience:
                    raise
                command.cancel.wait(0.05)

    def _run(self, disk: Disk, command: Command) -> Completed:
        with ExitStack() as stack:
            keeper = _Namespace(self.limits, stack)
            options = [
                *_ISOLATION.split(),
                "--new-session",
                "--info-fd",
                str(keeper.info),
                *self._mounts(disk, command),
            ]
            options += ["--disable-userns"] * self.forbids_namespaces
            descriptors = [keeper.info]
            for name, text in _ETC.items():
                descriptors.append(_in_memory(text, stack))
                options += ["--file", str(descriptors[-1]), f"/etc/{name}"]
            options += ["--remount-ro", "/dev", "--remount-ro", "/"]
            # The repository chooses some variables. They must not reach bubblewrap itself, as LD_PRELOAD would.
            options += [word for name, value in command.env.items() for word in ("--setenv", name, value)]
            if any("\0" in option for option in options):
                raise NotStarted("The command could not be started: its environment holds a null character.")
            descriptors.append(_in_memory("".join(f"{option}\0" for option in options), stack))
            argv = [self.program, "--args", str(descriptors[-1]), *command.limited(self.limits, count_processes=True)]
            return execute(argv, {}, command, keeper, descriptors)

    def _mounts(self, disk: Disk, command: Command) -> list[str]:
        (shared_memory := disk.folder / "shm").mkdir(exist_ok=True)
        words: list[str | Path] = ["--proc", "/proc", "--dev", "/dev", "--bind", shared_memory, "/dev/shm"]
        words += ["--bind", disk.tmp, TMP]
        if disk.beneath:
            words += [word for layer in reversed(disk.beneath) for word in ("--overlay-src", layer)]
            words += ["--overlay", disk.top, tempfile.mkdtemp(dir=disk.folder), TOP]
        else:
            words += ["--bind", disk.top, TOP]
        for path in (*self.toolchains.shown, *(mount.path for mount in command.mounts)):
            _clear_the_way(disk, path)
        return list(map(str, (*words, *self._host(command.mounts))))

    def _host(self, mounts: Sequence[Mount]) -> list[str | Path]:
        """Outer paths first, so that a toolchain shows inside a hidden folder, and its secrets are hidden in turn."""
        steps: dict[Path, list[str | Path]] = {}
        for path in self.toolchains.shown:
            is_alias = path in SYSTEM and path.is_symlink()  # such as /bin
            steps[path] = ["--symlink", path.readlink(), path] if is_alias else ["--ro-bind-try", path, path]
        for mount in mounts:
            steps[mount.path] = ["--bind" if mount.writable else "--ro-bind", mount.path, mount.path]
        hidden = {*self.toolchains.hidden, *self.toolchains.hidden_within(mount.path for mount in mounts)}
        for path in hidden:
            steps[path] = ["--tmpfs", path] if path.is_dir() else ["--dev-bind", os.devnull, path]
        seals = [word for path in hidden if path.is_dir() for word in ("--remount-ro", path)]
        return [*(word for path in sorted(steps) for word in steps[path]), *seals]


def _clear_the_way(disk: Disk, mount_point: Path) -> None:
    """Bubblewrap would follow a link that an earlier command left on the way to a mount point."""
    if mount_point.is_relative_to(TMP):
        step = disk.tmp
        for name in mount_point.relative_to(TMP).parts:
            if step.is_dir():
                step.chmod(0o700)
            if (step := step / name).is_symlink():
                step.unlink()


def _in_memory(text: str, until: ExitStack) -> int:
    until.callback(os.close, descriptor := os.memfd_create("trueloop"))
    os.pwrite(descriptor, os.fsencode(text), 0)
    return descriptor


class _Namespace:
    """The kernel ends every process of a PID namespace along with its first."""

    def __init__(self, limits: Limits, until: ExitStack) -> None:
        self._limits, self._until = limits, until
        self.info = _in_memory("", until)
        self._first: tuple[int, int] | None = None

    def _find_first(self) -> tuple[int, int] | None:
        """Its id, and a handle that cannot come to mean another process."""
        if not self._first:
            with suppress(ValueError, OSError):
                info = json.loads(os.pread(self.info, 4096, 0))
                self._until.callback(os.close, handle := os.pidfd_open(pid := info["child-pid"]))
                inode = Path(f"/proc/{pid}/ns/pid").stat().st_ino
                if inode == info.get("pid-namespace", inode):
                    self._first = pid, handle
        return self._first

    def excess(self) -> str | None:
        if not (first := self._find_first()):
            return None
        processes: list[Path] = []
        with suppress(OSError):
            if (proc := Path(f"/proc/{first[0]}/root/proc")).stat().st_dev != Path("/proc").stat().st_dev:
                processes = [entry for entry in proc.iterdir() if entry.name.isdigit()]
        if len(processes) > self._limits.processes:
            return f"it ran more than {self._limits.processes} processes (TRUELOOP_SANDBOX_PROCESSES)"
        if sum(map(_own_memory, processes)) > self._limits.memory_mb * 2**20:
            return f"it used more than {self._limits.memory_mb} MB of memory (TRUELOOP_SANDBOX_MEMORY_MB)"
        return None

    def end(self, process: "subprocess.Popen[bytes]") -> None:
        if process.returncode is None:  # it may still be setting the namespace up
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if not (first := self._find_first()):
            return
        pid, handle = first
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        # Taking an overlay down syncs its whole file system. With no process left, there is no need to wait for that.
        with suppress(OSError):
            if not Path(f"/proc/{pid}/task/{pid}/children").read_text():
                return
        gone = select.poll()
        gone.register(handle)
        gone.poll(30_000)


def _own_memory(process: Path) -> int:
    with suppress(OSError, ValueError):
        _, resident, shared, *_ = map(int, (process / "statm").read_text().split())
        return (resident - shared) * os.sysconf("SC_PAGE_SIZE")
    return 0
