"""Read a repository's files as text or data, whether they are in a git tree or on disk."""

import json
import os
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from jobs.config.document import read_yaml
from jobs.config.problems import ConfigError
from jobs.config.run_config import CONFIG_PATH
from jobs.git.objects import SYMLINK
from jobs.git.repo import GitError, Repo, git
from jobs.object_ids import CommitId, TreeId


@dataclass(frozen=True)
class Files:
    """A read-only view of a repository's files, by their paths from its root."""

    paths: Collection[str]
    read: Callable[[str], str | None]
    is_link: Callable[[str], bool] = lambda path: False

    @classmethod
    def of_tree(cls, repo: Repo, tree: TreeId | CommitId) -> "Files":
        """View a git tree."""
        entries = repo.files(tree)
        return cls(entries, cache(lambda path: repo.text(tree, path)), lambda path: entries[path].mode == SYMLINK)

    @classmethod
    def on_disk(cls, root: Path) -> "Files":
        """View the files of a folder that git does not ignore; outside a repository, all of them."""
        try:
            listed = os.fsdecode(git("ls-files", "-zco", "--exclude-standard", cwd=root)).split("\0")
        except GitError:
            listed = [path.relative_to(root).as_posix() for path in root.rglob("*")]
        paths = dict.fromkeys(path for path in sorted([*listed, CONFIG_PATH]) if (root / path).is_file())

        @cache
        def read(path: str) -> str:
            # As in a git tree, where a run will read it, a link holds only the name of its target.
            return str((root / path).readlink()) if (root / path).is_symlink() else read_text(root / path)

        return cls(paths, read, lambda path: (root / path).is_symlink())

    def __contains__(self, path: str) -> bool:
        return path in self.paths

    def under(self, folder: str) -> "Files":
        """View one folder as if it were the root."""
        if folder == ".":
            return self
        prefix = f"{folder}/"
        inside = dict.fromkeys(path.removeprefix(prefix) for path in self.paths if path.startswith(prefix))
        return Files(inside, lambda path: self.read(prefix + path), lambda path: self.is_link(prefix + path))

    def text(self, path: str) -> str:
        """Read a file. A missing one reads as empty."""
        return (self.read(path) or "") if path in self.paths else ""

    def data(self, path: str) -> dict[str, Any]:
        """Parse another tool's JSON, TOML or YAML file. A broken one reads as empty: that tool will complain of it."""
        return _parse(path.rpartition(".")[2], self.text(path))

    def toml(self, path: str) -> dict[str, Any]:
        """Parse a TOML file whose name does not say so, such as `uv.lock`."""
        return _parse("toml", self.text(path))


@lru_cache(maxsize=128)
def _parse(extension: str, text: str) -> dict[str, Any]:
    try:
        if extension == "json":
            return table(json.loads(text))
        if extension == "toml":
            return tomllib.loads(text)
        return table(read_yaml(text).data)
    except (ValueError, RecursionError, ConfigError):
        return {}


def read_text(path: Path) -> str:
    """Read a file on disk as a run would read it from git."""
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def table(data: Any, *keys: str) -> dict[str, Any]:
    """Follow keys through data of unknown shape to a mapping, or return an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def tables(data: Any) -> list[dict[str, Any]]:
    """Return the mappings in what should be a list."""
    return [item for item in data if isinstance(item, dict)] if isinstance(data, list) else []


def strings(data: Any) -> list[str]:
    """Return the strings in what should be a list."""
    return [item for item in data if isinstance(item, str)] if isinstance(data, list) else []
