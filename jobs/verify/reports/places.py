"""Tracing what a runner says of a place to a file of the tree."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property

_MENTION = re.compile(r"""(?<![\w./@+-])([\w./@+-]+\.[a-z]{1,6})(?::(\d+)|\((\d+),\d+\)|", line (\d+))""")


class Places:
    def __init__(self, files: Callable[[], Collection[str]], cwd: str) -> None:
        self._list, self._cwd = files, cwd
        self._modules: dict[str, str] = {}

    @cached_property
    def _files(self) -> Collection[str]:
        return self._list()

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._files:
            index[path.rpartition("/")[2]].append(path)
        return dict(index)

    @cached_property
    def _folders(self) -> set[str]:
        return {posixpath.dirname(path) or "." for path in self._files if path.endswith("_test.go")}

    def file(self, path: str, folder: str = "") -> str:
        """The one file that a path can mean, or nothing. Runners count from the root, their folder or a package."""
        for base in (folder or self._cwd, self._cwd, "."):
            if (exact := posixpath.normpath(posixpath.join(base, path))) in self._files:
                return exact
        namesakes = [file for file in self._by_name.get(posixpath.basename(path), ()) if file.endswith(f"/{path}")]
        inside = [file for file in namesakes if file.startswith(f"{self._cwd}/")] or namesakes
        return inside[0] if len(inside) == 1 and inside[0].isprintable() else ""

    def module(self, dotted: str) -> str:
        """The file of `package.module.Class`."""
        if dotted not in self._modules:
            parts = dotted.split(".")[:20]
            paths = (f"{'/'.join(parts[:count])}.py" for count in range(len(parts), 0, -1))
            self._modules[dotted] = next(filter(None, map(self.file, paths)), "")
        return self._modules[dotted]

    def package(self, import_path: str) -> str:
        """The folder of a Go package."""
        parts = import_path.split("/")[:50]
        folders = (posixpath.normpath(posixpath.join(self._cwd, *parts[skip:])) for skip in range(1, len(parts) + 1))
        return next((folder for folder in folders if folder in self._folders), "")

    def mentioned(self, text: str, folder: str = "") -> list[tuple[str, int]]:
        """The lines of the tree that a traceback or a linter's message points to."""
        spots = ((self.file(path, folder), a or b or c) for path, a, b, c in _MENTION.findall(text))
        return [(file, max(1, int(line[:9]))) for file, line in spots if file]
