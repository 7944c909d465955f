"""Opens a run's workspaces: each is a checkout of one tree, with what setup installed for it."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from jobs.config.setup import Setup
from jobs.environment.installs import Installs
from jobs.environment.provider import ToolProvider
from jobs.environment.setup import SetupFailed
from jobs.environment.tool_store import ToolStore
from jobs.errors import Cancelled
from jobs.git.repo import GitError, Repo, Treeish
from jobs.git.submodules import FetchSubmodule, list_submodules
from jobs.git.trees import TreeStore
from jobs.object_ids import CommitId, TreeId
from jobs.sandbox.checkouts import Branches, Checkouts
from jobs.sandbox.disk import make_copy, make_empty, make_overlay
from jobs.sandbox.folders import Scratch
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.workspace import Workspace

_SCRATCH = "workspaces"  # in a repository's cache


def remove_abandoned_workspaces(cache: Path) -> None:
    """Delete the workspaces of processes that died. Every new `Workspaces` does this too."""
    Scratch(cache / _SCRATCH).close()


class Workspaces:
    """Opens workspaces for one run, from any thread. On exit it leaves no process, and no folder but what is cached."""

    def __init__(
        self,
        repo: Repo,
        sandbox: Sandbox,
        cache: Path,
        cancel: threading.Event,
        fetch_submodule: FetchSubmodule | None = None,
        branches: Branches | None = None,
    ) -> None:
        self.repo = repo
        self.sandbox = sandbox
        self.cancel = cancel
        cache = cache.resolve()
        with ExitStack() as stack:
            self._scratch = stack.enter_context(Scratch(cache / _SCRATCH))
            self._trees = stack.enter_context(TreeStore(repo))
            self._checkouts = Checkouts(
                repo, self._trees, cache / "checkouts", self._scratch, cancel, fetch_submodule, branches or Branches()
            )
            store = ToolStore(sandbox.channel.folder, cancel, stack.enter_context(ExitStack()), sandbox.on_progress)
            self._provider = ToolProvider(sandbox, self._trees, store, self._open_empty)
            self._installs = Installs(
                sandbox, repo, self._trees, self._checkouts, self._provider, cache / "installs", self._scratch, cancel
            )
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @contextmanager
    def open_for_turn(self, tree: TreeId, *, parent: CommitId, setup: Setup | None) -> Iterator[Workspace]:
        """Yield a workspace even if setup fails: an earlier turn broke a manifest, and this one may mend it.

        It then has the base's install, which holds the package manager, or failing that none.
        """
        with ExitStack() as stack:
            workspace = None
            for source in dict.fromkeys([tree, self.repo.tree(parent)] if self.sandbox.isolated else [tree]):
                if workspace is None and not self._installs.has_failed(source, setup):
                    with suppress(SetupFailed):
                        workspace = stack.enter_context(self.open(tree, parent=parent, setup=setup, install_of=source))
            workspace = workspace or stack.enter_context(self.open(tree, parent=parent, setup=None))
            workspace.keeps_service_data = True
            yield workspace

    @contextmanager
    def open(
        self, tree: Treeish, *, parent: CommitId, setup: Setup | None, install_of: TreeId | None = None
    ) -> Iterator[Workspace]:
        """Yield a throw-away copy of `tree`, with the history of `parent` and what setup made. Raises SetupFailed."""
        if self.cancel.is_set():
            raise Cancelled
        tree = self.repo.remember_tree(self._trees.tree_of(tree) or self.repo.tree(tree))
        provision = self._provider.provide(install_of or tree, setup).provision
        make_disk = make_overlay if self.sandbox.overlays else make_copy
        with ExitStack() as stack:
            checkout = self._checkouts.hold(tree, parent, stack)
            if setup and setup.commands and self.sandbox.isolated:
                install = self._installs.hold(install_of or tree, parent, setup, stack)
                products = install.products_for(self._trees, self._checkouts.with_submodules(tree))
                disk = make_disk(self._scratch.new(stack), checkout, install.folder, products)
                left_out = install.left_out_of_snapshots()
                yield Workspace(self.sandbox, self._trees, tree, disk, setup, self.cancel, left_out, provision)
            else:
                disk = make_disk(self._scratch.new(stack), checkout)
                workspace = Workspace(self.sandbox, self._trees, tree, disk, setup, self.cancel, provision=provision)
                if setup and setup.commands:
                    self._installs.install_in_place(workspace, setup)
                yield workspace

    def install(self, tree: TreeId, *, parent: CommitId, setup: Setup | None) -> frozenset[str]:
        """Make the install that a tree's workspaces will share, and return the files that it read. Raises SetupFailed.

        With no sandbox they share none, and nothing is done.
        """
        if not (setup and setup.commands and self.sandbox.isolated):
            return frozenset()
        with ExitStack() as stack:
            return self._installs.hold(tree, parent, setup, stack).inputs.files

    def environment_key(self, tree: Treeish, setup: Setup | None) -> str:
        """Hash the toolchains and dependencies that a workspace of `tree` would have. It installs nothing."""
        sandbox = self.sandbox
        facts = [sandbox.isolated, sandbox.limits, sandbox.toolchains.fingerprint, setup]
        if setup:  # whose commands may read any file, and whose languages' versions are pinned in the tree
            tree = self._trees.tree_of(tree) or self.repo.tree(tree)
            facts += [self._installs.key(tree, setup), tree] if setup.commands else self._provider.tools(tree, setup)
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def notes(self, tree: Treeish, setup: Setup | None = None) -> Sequence[str]:
        """Describe, in sentences for a person, how a workspace of `tree` differs from their own clone."""
        tree = self.repo.tree(tree)
        notes = list(self.toolchain_notes(tree, setup))
        submodules = ", ".join(submodule.path for submodule in list_submodules(self._trees, tree))
        if submodules:
            notes.append(
                f"Submodules ({submodules}) are checked out at their pinned commits. Changes inside them are not kept."
            )
        if self._uses_lfs(tree):
            notes.append(
                "Git LFS objects are not fetched: commands see the pointer files, so a test that reads one may fail."
            )
        return notes

    def toolchain_notes(self, tree: TreeId, setup: Setup | None) -> Sequence[str]:
        """Say which versions a tree's checks run on, where they are not the worker's or not those that it asks for."""
        with suppress(SetupFailed):  # the checks report that
            return self._provider.notes(tree, setup)
        return ()

    @contextmanager
    def _open_empty(self) -> Iterator[Workspace]:
        """Yield a workspace that holds nothing of the repository, in which to install what others will share."""
        with ExitStack() as stack:
            disk = make_empty(self._scratch.new(stack))
            yield Workspace(self.sandbox, self._trees, self.repo.empty_tree, disk, None, self.cancel)

    def _uses_lfs(self, tree: TreeId) -> bool:
        search = ("-E", r"^[^#]*filter=lfs", tree, "--", ":(glob)**/.gitattributes")
        try:
            return bool(self.repo.git("grep", "-l", *search, env={"GIT_LITERAL_PATHSPECS": "0"}))
        except GitError:  # no match
            return False
