"""Temporary and cached folders that threads and processes share, and the copying and deleting of them.

A lock marks a folder as in use, and the kernel drops it when its holder dies.
"""

import fcntl
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path

from jobs.errors import Cancelled, UserError

DELETION_WAIT_SECONDS = 1
LOCK_POLL_SECONDS = 0.005
MAX_ERROR_LENGTH = 500


@cache
def boot_id() -> str:
    """Identify this boot of the machine. Caches are not synced to disk, so none is trusted after a restart."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return "unknown"


def remove(*paths: Path) -> None:
    """Delete files and folders, whatever their depth and permissions, following no link."""
    if _run_on_paths(paths, "rm", "-rf", "--").returncode:
        _run_on_paths((path for path in paths if not path.is_symlink()), "chmod", "-R", "u+rwX")
        _run_on_paths(paths, "rm", "-rf", "--")


def copy_into(folder: Path, *sources: Path, as_hard_links: bool = False) -> None:
    """Copy files and folders into a folder, keeping their links, permissions and times."""
    options = "-al" if as_hard_links else "-a"
    done = _run_on_paths(sources, "sh", "-c", f'exec cp {options} -- "$@" "$0"', folder)
    if done.returncode:
        cause = done.stderr.decode(errors="replace")[:MAX_ERROR_LENGTH] or "It was interrupted."
        raise UserError(f"A workspace could not be made: {cause}")


def files_under(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield everything but folders, by relative path. It follows no link, and skips what cannot be listed."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with suppress(OSError), os.scandir(root / prefix) as listing:
            for item in listing:
                if item.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{item.name}/")
                else:
                    yield prefix + item.name, item


class Scratch(ExitStack):
    """One holder's temporary folders. They, and those of holders that died, are deleted in the background."""

    def __init__(self, parent: Path) -> None:
        super().__init__()
        try:
            self.folder = self._make_locked_folder(parent)
        except OSError as error:
            raise UserError(f"Cannot write to {parent}: {error.strerror}. Check TRUELOOP_DATA_DIR.") from error
        self._deletions: list[threading.Thread] = []
        self.callback(self._delete_everything)
        for other in parent.iterdir():
            self.discard_if_unused(other)

    def new(self, until: ExitStack) -> Path:
        """Make an empty folder, which is deleted when `until` closes."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        until.callback(self._delete_in_background, folder)
        return folder

    def discard_if_unused(self, folder: Path) -> None:
        """Delete a folder, unless someone holds its lock."""
        with ExitStack() as stack:
            if _try_lock(folder, fcntl.LOCK_EX, stack):
                folder.rename(self.new(stack) / "discarded")

    def _make_locked_folder(self, parent: Path) -> Path:
        parent.mkdir(0o700, parents=True, exist_ok=True)
        while True:  # before it is locked, another process may take a new folder for a dead holder's
            folder = Path(tempfile.mkdtemp(dir=parent))
            if _try_lock(folder, fcntl.LOCK_EX, self):
                return folder

    def _delete_in_background(self, folder: Path) -> None:
        if folder.exists():
            deletion = threading.Thread(target=remove, args=[folder], daemon=True)
            self._deletions.append(deletion)
            deletion.start()

    def _delete_everything(self) -> None:
        """Delete the holder's folder, but wait only briefly. A huge copy can take minutes, and `rm` finishes alone."""
        self._wait_for_deletions()
        self._delete_in_background(self.folder)
        self._wait_for_deletions()

    def _wait_for_deletions(self) -> None:
        deadline = time.monotonic() + DELETION_WAIT_SECONDS
        for deletion in self._deletions:
            deletion.join(max(0, deadline - time.monotonic()))
        self._deletions.clear()


class FolderCache:
    """Folders that are costly to make and never change. The least recently used make way, unless they are held."""

    def __init__(
        self,
        folder: Path,
        keep: int,
        scratch: Scratch,
        cancel: threading.Event,
        waiting: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder = folder
        self._keep = keep
        self._scratch = scratch
        self._cancel = cancel
        self._waiting = waiting  # entered for as long as another run is making a folder
        self._own_threads = threading.Lock()

    def find(self, suits: Callable[[Path], bool], until: ExitStack) -> Path | None:
        """Return a folder that suits, if there is one, and hold it until `until` closes."""
        for item in self._most_recent_first():
            with ExitStack() as attempt:
                if _try_lock(item, fcntl.LOCK_SH, attempt) and suits(item):
                    os.utime(item)
                    until.push(attempt.pop_all())
                    return item
        return None

    def get(self, suits: Callable[[Path], bool], name: str, make: Callable[[Path], None], until: ExitStack) -> Path:
        """Find and hold a folder that suits. If there is none, one caller makes it while the others wait."""
        if item := self.find(suits, until):
            return item
        with self._exclusive() as stack:
            if item := self.find(suits, until):
                return item
            made = self._scratch.new(stack)
            make(made)
            _try_lock(made, fcntl.LOCK_SH, until)
            for old in self._most_recent_first()[self._keep - 1 :]:
                self._scratch.discard_if_unused(old)
            return made.rename(self.folder / f"{name}.{made.name}")

    def _most_recent_first(self) -> list[Path]:
        last_used = {}
        for item in self.folder.iterdir():
            with suppress(FileNotFoundError):
                last_used[item] = item.stat().st_mtime_ns
        return sorted(last_used, key=lambda item: last_used[item], reverse=True)

    @contextmanager
    def _exclusive(self) -> Iterator[ExitStack]:
        with self._own_threads, ExitStack() as stack:
            with self._waiting():
                while not _try_lock(self.folder, fcntl.LOCK_EX, stack):
                    self.folder.mkdir(0o700, parents=True, exist_ok=True)
                    if self._cancel.wait(LOCK_POLL_SECONDS):
                        raise Cancelled
            yield stack


def _try_lock(folder: Path, kind: int, until: ExitStack) -> bool:
    """Lock a folder until `until` closes. Return False if someone else has it, or it is gone."""
    with ExitStack() as attempt, suppress(FileNotFoundError, BlockingIOError):
        descriptor = os.open(folder, os.O_RDONLY)
        attempt.callback(os.close, descriptor)
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), folder.stat()):
            until.push(attempt.pop_all())
            return True
    return False


def _run_on_paths(paths: Iterable[Path], *program: str | Path) -> subprocess.CompletedProcess[bytes]:
    """Run a program with any number of paths as its last arguments."""
    listed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    env = {"PATH": os.pathsep.join((os.defpath, os.environ.get("PATH", "")))}
    return subprocess.run(["xargs", "-0", *program], input=listed, env=env, capture_output=True, process_group=0)
