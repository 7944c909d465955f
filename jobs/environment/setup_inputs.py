"""Finds which of a tree's files went into what setup made. Were one missed, checks could pass on a stale copy."""

import re
import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from jobs.config.patterns import matches
from jobs.config.setup import Setup
from jobs.git.objects import FileChange, ancestors, is_regular_file, is_tree, parent_folder
from jobs.git.trees import TreeStore
from jobs.object_ids import TreeId
from jobs.sandbox.folders import files_under

with suppress(ImportError):  # it is installed only on Linux, and only the sandbox has setup watched
    from inotify_simple import INotify, flags  # type: ignore[import-untyped]

POLL_SECONDS = 0.01

# Files that a build reads by name, so that reading one says nothing about the others in its folder.
_METADATA = re.compile(
    r"(?i)(^|/)((readme|licen[cs]e|copying|notice|authors|change|history)[\w-]*(\.(md|rst|txt))?|\.[\w.-]+)$"
)
# Files from which a build reads a version or its settings, unless it also copies them.
_SETTINGS = re.compile(r"(?i)(^|/)(__init__\.py|_*(version|about)\w*(\.\w+)?|[\w.-]*config[\w.-]*)$")
_DOCS_FOLDERS = ("doc", "docs")
# Commands that take files from git's own copy, which is not watched.
_READS_THROUGH_GIT = re.compile(
    r"\bgit( +-\S+( \S+)?)* +(archive|clone|show|worktree|cat-file|checkout-index)\b|git\+file:"
)


class SetupInputs(NamedTuple):
    """The parts of a tree on which a setup's result depends."""

    files: frozenset[str]
    folders: frozenset[str]  # in which a new name would have been picked up too
    everything: bool = False  # when it is not known what setup read
    root_suffixes: frozenset[str] | None = None  # of the new files that would count at the root; None for all

    def are_affected_by(self, change: FileChange) -> bool:
        """Tell whether a change, as `TreeStore.outermost_changes` gives it, could alter setup's result."""
        if self.everything or change.path in self.files or change.path in self.folders:
            return True
        if is_tree(change.old) and any(path.startswith(f"{change.path}/") for path in self.files):
            return True
        is_edit = is_regular_file(change.old) and is_regular_file(change.new)
        return not is_edit and parent_folder(change.path) in self.folders and self._may_be_picked_up(change)

    def together_with(self, other: "SetupInputs") -> "SetupInputs":
        """Join the inputs of two runs of setup, of which one built on the other."""
        suffixes = None
        if self.root_suffixes is not None and other.root_suffixes is not None:
            suffixes = self.root_suffixes | other.root_suffixes
        everything = self.everything or other.everything
        return SetupInputs(self.files | other.files, self.folders | other.folders, everything, suffixes)

    def _may_be_picked_up(self, change: FileChange) -> bool:
        """Tell whether a new name in a listed folder counts. Nearly every tool lists the root anyway."""
        if self.root_suffixes is None or "/" in change.path:
            return True
        if is_tree(change.new):
            return change.path not in _DOCS_FOLDERS
        return splitext(change.path)[1] in self.root_suffixes


class InputWatcher(ExitStack):
    """Records, through inotify, each file and folder of a tree that is opened until it is closed."""

    def __init__(self, root: Path, trees: TreeStore, tree: TreeId) -> None:
        super().__init__()
        self._trees = trees
        self._tracked = dict(trees.walk(tree))
        self._tracked_folders = {path for path, entry in self._tracked.items() if is_tree(entry)}
        self._opened: set[str] = set()
        self._lost_track = False
        self._watches: dict[int, str] = {}
        try:
            self._inotify = self.enter_context(INotify())
            for folder in ("", *self._tracked_folders):
                self._watches[self._inotify.add_watch(root / folder, flags.OPEN | flags.MOVED_FROM)] = folder
        except OSError:  # the kernel's limit on watches
            self._lost_track = True
            return
        done = threading.Event()
        listener = threading.Thread(target=self._listen, args=[done])
        listener.start()
        self.callback(listener.join)
        self.callback(done.set)

    def inputs(self, install: Path, setup: Setup) -> SetupInputs:
        """Return the files that were opened, or copied into `install`, and the folders where new files would count."""
        opened = {path for path in self._opened if path in self._tracked} - self._tracked_folders
        copied = self._find_copies(install, known=opened)
        files = opened | copied
        sources = {path for path in files if not _METADATA.search(path) and not matches(path, setup.manifests)}
        sources = {path for path in sources if path in copied or not _SETTINGS.search(path)}
        everything = self._lost_track or any(map(_READS_THROUGH_GIT.search, setup.commands))
        return SetupInputs(
            frozenset(files), self._searched_folders(sources, copied), everything, self._root_suffixes(sources, copied)
        )

    def _root_suffixes(self, sources: set[str], copied: set[str]) -> frozenset[str] | None:
        """Return the sources' suffixes, except those with which setup passed over a file at the root."""
        if any("/" not in path for path in sources & copied):
            return None
        unread = {path for path in self._tracked if "/" not in path} - self._tracked_folders - self._opened
        return frozenset(splitext(path)[1] for path in sources) - {splitext(path)[1] for path in unread}

    def _listen(self, done: threading.Event) -> None:
        while not done.wait(POLL_SECONDS):
            self._read_events()
        self._read_events()

    def _read_events(self) -> None:
        for event in self._inotify.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._lost_track = True
            elif event.mask & (flags.OPEN | flags.MOVED_FROM):
                path = f"{self._watches[event.wd]}/{event.name}".strip("/")
                self._opened.add(path)
                if event.mask & flags.MOVED_FROM and path in self._tracked_folders:
                    self._lost_track = True

    def _searched_folders(self, sources: set[str], copied: set[str]) -> frozenset[str]:
        """Return the folders that setup listed above its source files, and those that it listed inside these."""
        above = {folder for path in sources for folder in ancestors(path) if folder in self._opened or path in copied}
        below_the_root = above - {""}
        listed = self._opened & self._tracked_folders
        inside = {folder for folder in listed if not below_the_root.isdisjoint(ancestors(folder))}
        return frozenset(above | inside)

    def _find_copies(self, install: Path, known: set[str]) -> set[str]:
        """Find tracked files that were copied without being opened, as by a hard link or out of .git."""
        by_name = defaultdict(list)
        for path, entry in self._tracked.items():
            if is_regular_file(entry) and path not in known:
                by_name[path.rpartition("/")[2]].append(path)
        by_name_and_size = cache(lambda name: self._group_by_size(by_name[name]))
        copied = set()
        for _, item in files_under(install):
            if item.name not in by_name or not item.is_file(follow_symlinks=False):
                continue
            with suppress(OSError):
                for path in by_name_and_size(item.name).get(item.stat().st_size, ()):
                    if path not in copied and Path(item).read_bytes() == self._content(path):
                        copied.add(path)
        return copied

    def _group_by_size(self, paths: list[str]) -> dict[int, list[str]]:
        """Group tracked files by size. Empty ones are left out, since any empty file would pass for their copy."""
        by_size = defaultdict(list)
        for path in paths:
            if size := len(self._content(path)):
                by_size[size].append(path)
        return by_size

    def _content(self, path: str) -> bytes:
        return self._trees.content(self._tracked[path].oid)
