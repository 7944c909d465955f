"""Results that need not be worked out again, kept on disk for one repository."""

import contextlib
import hashlib
import os
import tempfile
import time
from functools import cache
from pathlib import Path

DAY = 24 * 3600
_ENTRIES, _BYTES = 2000, 256 * 2**20


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@cache
def _release() -> float:
    """Changes with an upgrade, which may name tests differently from the results that are remembered."""
    return max(path.stat().st_mtime for path in Path(__file__).parent.rglob("*.py"))


class Memory:
    """Shared by runs and processes. An entry's modification time is when it expires."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "results"
        self._pruned = False

    def get(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if (path := self._path(key)).stat().st_mtime > time.time():
                return path.read_bytes()
        return None

    def put(self, key: str, content: bytes, seconds: float) -> None:
        with contextlib.suppress(OSError):  # a full disk costs time, not the run
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._pruned:
                self._pruned = True
                self._prune()
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                file.write(content)
            os.utime(file.name, (time.time(), time.time() + seconds))
            Path(file.name).replace(self._path(key))

    def forget(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._folder / digest(_release(), key)

    def _prune(self) -> None:
        entries = sorted(((path.stat(), path) for path in self._folder.iterdir()), key=lambda e: -e[0].st_mtime)
        size = 0
        for count, (status, path) in enumerate(entries):
            size += status.st_size
            if count >= _ENTRIES or size > _BYTES or status.st_mtime < time.time() - DAY:
                path.unlink(missing_ok=True)
