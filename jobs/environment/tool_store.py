"""The machine's store of installed tools. Each entry is made once, at the path where it stays, and never changes."""

import fcntl
import hashlib
import os
import subprocess
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from jobs.errors import Cancelled
from jobs.sandbox.folders import remove
from jobs.sandbox.progress import Progress, reporting

LOCK_POLL_SECONDS = 0.05

_COMPLETE = "complete"


class ToolStore:
    """Entries are locked as repositories' folders are, so that the same housekeeping evicts those not in use."""

    def __init__(
        self, root: Path, cancel: threading.Event, until: ExitStack, on_progress: Callable[[Progress], None] | None
    ) -> None:
        self._on_progress = on_progress
        self._root = root
        self._cancel = cancel
        self._until = until

    def folder(self, *facts: object) -> Path:
        """Return the folder of the entry that these facts determine, whether or not it exists."""
        return self._root / hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def hold(self, folder: Path, make: Callable[[Path], None]) -> None:
        """Keep an entry from eviction while the store is open. If it is missing, one caller makes it; others wait."""
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        self._lock(folder.with_suffix(".lock"), fcntl.LOCK_SH, self._until)
        if (folder / _COMPLETE).exists():
            return
        with ExitStack() as stack:
            with reporting("Waiting for a tool that another run is installing", self._on_progress):
                self._lock(folder.with_suffix(".making"), fcntl.LOCK_EX, stack)
            if (folder / _COMPLETE).exists():
                return
            remove(folder)  # what a process that died has left
            folder.mkdir()
            try:
                make(folder)
            except BaseException:
                remove(folder)
                raise
            # Unlike the other caches, this one is trusted after a restart.
            subprocess.run(["sync", "-f", folder], capture_output=True)
            (folder / _COMPLETE).touch()

    def _lock(self, path: Path, kind: int, until: ExitStack) -> None:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        until.callback(os.close, descriptor)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
                os.utime(descriptor)
                return
            if self._cancel.wait(LOCK_POLL_SECONDS):
                raise Cancelled
