"""Which new files stay out of a snapshot."""

import fnmatch
import os
import re
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from jobs.git.repo import Repo
from jobs.git.trees import Batch

# What running tests leaves behind, whether or not the project has a .gitignore.
LITTER = (
    "__pycache__",
    "*.py[co]",
    "*.egg-info",
    ".eggs",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".tox",
    ".nox",
    ".coverage",
    ".coverage.*",
    "node_modules",
    ".nyc_output",
    ".eslintcache",
    "*.tsbuildinfo",
    ".DS_Store",
)
_LITTER = re.compile("|".join(map(fnmatch.translate, LITTER)))
_MARKS_OF_LITTER = ("CACHEDIR.TAG", "pyvenv.cfg")  # such as Cargo's target folder, and a virtual environment


def is_litter(path: Path, is_folder: bool) -> bool:
    if _LITTER.match(path.name):
        return True
    return is_folder and any(os.path.lexists(path / mark) for mark in _MARKS_OF_LITTER)


class Ignores(ExitStack):
    """Git's own reading of .gitignore files. It looks at a folder of ours that holds copies of them and no more."""

    def __init__(self, repo: Repo) -> None:
        super().__init__()
        self._repo = repo
        self._unwritten: dict[str, bytes] = {}
        self._any = False

    def add(self, folder: str, rules: bytes) -> None:
        self._unwritten[folder] = rules
        self._any = True

    def cover(self, path: str, is_folder: bool) -> bool:
        """Ask only after adding the rules of every folder above the path."""
        if not self._any:
            return False
        while self._unwritten:
            folder, rules = self._unwritten.popitem()
            (self._shadow / folder).mkdir(parents=True, exist_ok=True)
            (self._shadow / folder / ".gitignore").write_bytes(rules)
        if is_folder:
            (self._shadow / path).mkdir(parents=True, exist_ok=True)
        self._git.ask(os.fsencode(f"./{path}\0"))
        answer = b""
        while answer.count(b"\0") < 4:
            answer += self._git.answers.read1()  # type: ignore[attr-defined]
        source, _, pattern, *_ = answer.split(b"\0")
        return source.endswith(b".gitignore") and not pattern.startswith(b"!")

    @cached_property
    def _shadow(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="trueloop-")))

    @cached_property
    def _git(self) -> Batch:
        options = ("--no-literal-pathspecs", "--work-tree=.", "-c", "core.ignoreCase=false")
        batch = Batch(self._repo, *options, "check-ignore", "--no-index", "--stdin", "-znv", cwd=self._shadow)
        self.callback(batch.close)
        return batch
