"""Caches what setup installs, for as long as nothing that went into it has changed."""

import hashlib
import os
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jobs.config.files import Files
from jobs.config.patterns import matches
from jobs.config.setup import Setup
from jobs.environment.additions import only_adds_dependencies
from jobs.environment.install import Install, is_real_folder, move_products, without_empty_folders
from jobs.environment.network import DOWNLOADS
from jobs.environment.provider import ToolProvider
from jobs.environment.setup import SetupFailed, SetupTimedOut, run_setup
from jobs.environment.setup_inputs import InputWatcher
from jobs.errors import UserError
from jobs.git.attributes import ATTRIBUTES_FILE
from jobs.git.checkout import write_entries
from jobs.git.objects import SUBMODULE, SYMLINK, FileChange, ancestors, is_regular_file, is_tree
from jobs.git.repo import GitError, Repo, git
from jobs.git.snapshot import restore_access
from jobs.git.trees import TreeStore
from jobs.object_ids import CommitId, TreeId
from jobs.sandbox.checkouts import HOME, Checkouts
from jobs.sandbox.disk import Disk, make_unstamped_copy
from jobs.sandbox.folders import FolderCache, Scratch, boot_id, copy_into, files_under, remove
from jobs.sandbox.progress import reporting
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.workspace import Workspace

WEEK = 7 * 24 * 3600  # dependencies that are not pinned move on, so installs are made afresh this often
KEPT_INSTALLS = 4


class _Failure(NamedTuple):
    when: float
    error: SetupFailed


class Installs:
    """Finds or makes the install for a tree.

    Only what was made from a run's base is shared between runs. What an engine's tree made serves that run alone.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        repo: Repo,
        trees: TreeStore,
        checkouts: Checkouts,
        provider: ToolProvider,
        folder: Path,
        scratch: Scratch,
        cancel: threading.Event,
    ) -> None:
        self._sandbox = sandbox
        self._repo = repo
        self._trees = trees
        self._checkouts = checkouts
        self._provider = provider
        self._scratch = scratch
        self._cancel = cancel
        waiting = partial(reporting, "Waiting for another run's setup of this repository", sandbox.on_progress)
        self._shared = FolderCache(folder, KEPT_INSTALLS, scratch, cancel, waiting)
        self._own = FolderCache(scratch.folder / "installs", KEPT_INSTALLS, scratch, cancel)
        self._period = f"{boot_id()}-{int(time.time() // WEEK)}-"  # nothing is reused outside it
        self._failures: dict[tuple[TreeId, Setup], _Failure] = {}

    def key(self, tree: TreeId, setup: Setup) -> str:
        """Hash everything on which an install depends, but of the tree only the versions that it pins."""
        sandbox = self._sandbox
        tools = (self._provider.tools(tree, setup), sandbox.channel, sandbox.toolchains.fingerprint)
        facts = (setup, tools, sandbox.registries)
        return self._period + hashlib.sha256(repr(facts).encode()).hexdigest()[:24]

    def hold(self, tree: TreeId, parent: CommitId, setup: Setup, until: ExitStack) -> Install:
        """Return an install that suits `tree`, running setup if need be. It is not evicted before `until` closes."""
        key = self.key(tree, setup)
        asked_at = time.monotonic()
        base = self._repo.tree(parent)

        def suits(folder: Path) -> bool:
            return folder.name.startswith(key) and self._suits(Install.load(folder), tree, setup)

        def make(folder: Path) -> None:
            self._make_unless_just_failed(folder, tree, parent, setup, asked_at)

        if tree == base:
            return Install.load(self._shared.get(suits, key, make, until))
        found = self._shared.find(suits, until) or self._own.find(suits, until)
        if not found and self._base_install_may_suit(base, tree, setup):
            with suppress(SetupFailed), ExitStack() as briefly:  # the tree may mend what fails on the base
                self.hold(base, parent, setup, briefly)
                found = self._shared.find(suits, until)
        return Install.load(found or self._own.get(suits, key, make, until))

    def has_failed(self, tree: TreeId, setup: Setup | None) -> bool:
        """Tell whether this run has seen setup fail on a tree."""
        return (tree, setup) in self._failures

    def install_in_place(self, workspace: Workspace, setup: Setup) -> None:
        """Run setup in the workspace itself. With no sandbox there is no fixed path, so an install cannot be reused."""
        run_setup(workspace, setup, is_base=False)
        root = workspace.disk.root
        products = list(self._untracked(root, self._checkouts.with_submodules(workspace.tree)))
        workspace.products = frozenset(products)
        # The checks must see the tree as it is, even where setup rewrote a lock file.
        changes = self._trees.outermost_changes(workspace.tree, workspace.snapshot())
        originals = {path: old for path, old, _ in changes if old}
        for path in originals:
            remove(root / path)
        write_entries(self._trees, workspace.tree, originals, root)
        workspace.products = without_empty_folders(root, products)

    def _suits(self, install: Install, tree: TreeId, setup: Setup, apart_from: Collection[str] = ()) -> bool:
        """Tell whether setup would make the same for `tree` as for the install's own, had some paths not changed."""
        is_shared = install.folder.parent == self._shared.folder
        products = frozenset(install.products)

        def needs_new_install(change: FileChange) -> bool:
            return (
                matches(change.path, (*setup.manifests, ATTRIBUTES_FILE))
                or any(entry and entry.mode in (SUBMODULE, SYMLINK) for entry in (change.old, change.new))
                # An engine can write the setup that runs beside the held-out tests. It must not get them back.
                or (change.new is None and not is_shared)
                or not products.isdisjoint((change.path, *ancestors(change.path)))
            )

        try:
            changes = self._repo.changes(install.made_from, tree)
            if any(needs_new_install(each) for each in changes if each.path not in apart_from):
                return False
            outermost = self._trees.outermost_changes(install.made_from, tree)
            return not any(install.inputs.are_affected_by(each) for each in outermost if each.path not in apart_from)
        except GitError:  # history may have been rewritten since
            return False

    def _lacks_only_additions(self, install: Install, tree: TreeId, setup: Setup) -> bool:
        """Tell whether an install would suit `tree` if the dependencies that the tree has added were put on top."""
        try:
            changes = self._repo.changes(install.made_from, tree)
        except GitError:
            return False
        edited = [path for path, old, new in changes if is_regular_file(old) and is_regular_file(new)]
        manifests = [path for path in edited if matches(path, setup.manifests)]
        before = Files(manifests, partial(self._repo.text, install.made_from))
        after = Files(manifests, partial(self._repo.text, tree))
        only_adds = all(only_adds_dependencies(path, before, after) for path in manifests)
        return only_adds and not install.inputs.everything and self._suits(install, tree, setup, apart_from=manifests)

    def _base_install_may_suit(self, base: TreeId, tree: TreeId, setup: Setup) -> bool:
        """Tell whether to try the base's install first, which other runs can share."""
        if self.has_failed(base, setup):
            return False
        return not any(matches(change.path, setup.manifests) for change in self._repo.changes(base, tree))

    def _make_unless_just_failed(
        self, folder: Path, tree: TreeId, parent: CommitId, setup: Setup, asked_at: float
    ) -> None:
        """Make an install, unless another thread failed to make the same one while this one waited."""
        failure = self._failures.get((tree, setup))
        if failure and failure.when > asked_at:
            raise failure.error
        try:
            self._make(folder, tree, parent, setup)
        except SetupFailed as error:
            self._failures[tree, setup] = _Failure(time.monotonic(), error)
            raise

    def _make(self, folder: Path, tree: TreeId, parent: CommitId, setup: Setup) -> None:
        if not self._add_to_a_bases_install(folder, tree, parent, setup):
            self._run_setup(folder, tree, parent, setup)

    def _add_to_a_bases_install(self, folder: Path, tree: TreeId, parent: CommitId, setup: Setup) -> bool:
        """Install only what the tree adds, if that gives what a whole install would. Tell whether it did."""
        if not (setup.for_additions and self._sandbox.overlays):
            return False
        key = self.key(tree, setup)

        def can_start_from(other: Path) -> bool:
            return other.name.startswith(key) and self._lacks_only_additions(Install.load(other), tree, setup)

        with ExitStack() as stack:
            found = self._shared.find(can_start_from, stack)
            if found is None:
                return False
            start = Install.load(found)
            try:
                install = self._run_setup(folder, tree, parent, setup, start)
                # Pip has no lock file. It leaves behind what only a replaced package, or a dropped requirement, needed.
                if set(start.python_packages()) <= set(install.python_packages()):
                    return True
            except SetupTimedOut:
                raise
            except (UserError, OSError):  # a tree is blamed only for what the repository's own commands say
                pass
        remove(*folder.iterdir())
        return False

    def _run_setup(
        self, folder: Path, tree: TreeId, parent: CommitId, setup: Setup, start: Install | None = None
    ) -> Install:
        """Run setup in a copy of the tree, on top of `start` if there is one, and move what it made into `folder`."""
        files = self._checkouts.with_submodules(tree)
        is_base = tree == self._repo.tree(parent)
        with ExitStack() as stack:
            disk = make_unstamped_copy(self._scratch.new(stack), self._checkouts.hold(tree, parent, stack))
            _refresh_index(disk.root)
            disk = self._with_downloads(disk, stack)
            if start:
                disk = start.lend_to(disk, start.products_for(self._trees, files))
            provision = self._provider.provide(tree, setup).provision
            workspace = Workspace(self._sandbox, self._trees, tree, disk, setup, self._cancel, provision=provision)
            with InputWatcher(disk.root, self._trees, files) as watcher:
                run_setup(workspace, setup, is_base=is_base, only_additions=start is not None)
            restore_access(disk.top)
            if not (is_real_folder(disk.root) and is_real_folder(disk.top / HOME)):
                raise SetupFailed("Setup removed or replaced the working tree's own folder, or HOME.")
            products = list(self._untracked(disk.root, files))
            move_products(disk, products, folder)
            inputs = watcher.inputs(folder, setup)
            install = Install(folder, tree, products, inputs.together_with(start.inputs) if start else inputs)
            install.save()
            if is_base:
                with suppress(OSError, UserError):
                    disk.move_out(disk.tmp / DOWNLOADS, folder / DOWNLOADS)
            return install

    def _with_downloads(self, disk: Disk, until: ExitStack) -> Disk:
        """Give a disk the repository's download cache: that of the latest install from a base, whatever its setup."""
        shared = self._shared.find(lambda folder: folder.name.startswith(self._period), until)
        if not (shared and is_real_folder(shared / DOWNLOADS)):
            return disk
        if self._sandbox.overlays:
            return disk.with_overlay(disk.tmp / DOWNLOADS, shared / DOWNLOADS)
        with suppress(UserError):
            copy_into(disk.tmp, shared / DOWNLOADS)
        return disk

    def _untracked(self, root: Path, tree: TreeId, prefix: str = "") -> Iterator[str]:
        """Yield the outermost files and folders under `root` that the tree does not have."""
        tracked = self._trees.entries(tree)
        restore_access(root / prefix)
        with os.scandir(root / prefix) as listing:
            items = list(listing)
        for item in items:
            entry = tracked.get(item.name)
            if entry is None:
                if item.name != ".git":
                    yield prefix + item.name
            elif is_tree(entry) and item.is_dir(follow_symlinks=False):
                yield from self._untracked(root, TreeId(entry.oid), f"{prefix}{item.name}/")


def _refresh_index(root: Path) -> None:
    """Bring git's index up to date, so that a build that asks git for a version does not make git read every file.

    They would all count as setup's inputs. Git reads a file unless the index knows it, and is newer by a second.
    """
    earlier = time.time() - 2
    for path, item in files_under(root):
        if not path.startswith(".git/") and item.stat(follow_symlinks=False).st_mtime > earlier:
            os.utime(item, (earlier, earlier), follow_symlinks=False)
    git("update-index", "-q", "--refresh", env={"GIT_DIR": str(root / ".git")}, cwd=root)
