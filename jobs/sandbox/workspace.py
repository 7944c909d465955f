"""A throw-away copy of a tree, in which checks and engines run their commands."""

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from jobs.config.setup import Setup
from jobs.git.snapshot import snapshot
from jobs.git.trees import TreeStore
from jobs.object_ids import TreeId
from jobs.sandbox.bridge import Bridge
from jobs.sandbox.checkouts import HOME, REPO
from jobs.sandbox.command import Command, Completed, Mount
from jobs.sandbox.disk import Disk
from jobs.sandbox.provision import Provision
from jobs.sandbox.sandbox import Sandbox

READ_LIMIT = 64 * 2**20
OWN_PYTHON = "~/.python"  # where a plain `pip install` goes

# Every terminal and CI runner sets SHELL, and some programs cannot start a command line without it.
_LOGIN_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


class RegistryAccess(NamedTuple):
    """What commands need in order to reach package registries."""

    env: Mapping[str, str]
    bridge: Bridge | None
    refusals: Mapping[str, str]  # the proxy's reasons so far, by host


@dataclass
class Workspace:
    """A copy of a tree, with a HOME of its own. Commands run one at a time, and their changes last until it closes."""

    sandbox: Sandbox
    trees: TreeStore
    tree: TreeId
    disk: Disk
    setup: Setup | None
    cancel: threading.Event
    products: Collection[str] = ()  # paths that setup made, which snapshots leave out
    provision: Provision = field(default_factory=Provision)
    keeps_service_data: bool = False  # from one command to the next, as a turn needs
    registry_access: RegistryAccess | None = None  # for every command
    # While a command runs it could swap a folder for a link, so nothing else may touch the disk.
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def isolated(self) -> bool:
        """Whether commands are kept from the rest of the machine."""
        return self.sandbox.isolated

    @property
    def root(self) -> Path:
        """The tree's path, as commands see it."""
        return self.sandbox.top_path(self.disk) / REPO

    @property
    def home(self) -> Path:
        """HOME, as commands see it."""
        return self.root.with_name(HOME)

    @property
    def tmp(self) -> Path:
        """The temporary folder, as commands see it."""
        return self.sandbox.tmp_path(self.disk)

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str = ".",
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
        timeout: float,
        mounts: Sequence[Mount] = (),
        on_output: Callable[[bytes], None] | None = None,
        merge_stderr: bool = True,
        bridge: Bridge | None = None,
        services: bool = True,
    ) -> Completed:
        """Run one command to its end; whatever it started ends with it. Raises Cancelled."""
        if services:
            argv = self.provision.with_servers(argv, self.tmp / "services", keep_data=self.keeps_service_data)
        bridges = (bridge, self.registry_access.bridge if self.registry_access else None)
        command = Command(
            argv=argv,
            cwd=self.root / cwd,
            env={**self._environment(), **env},
            timeout=timeout,
            cancel=self.cancel,
            stdin=stdin,
            mounts=[*map(Mount, self.provision.folders), *mounts],
            on_output=on_output,
            merge_stderr=merge_stderr,
        )
        with self._lock, ExitStack() as stack:
            for each in filter(None, bridges):
                command = stack.enter_context(each.serving(command))
            return self.sandbox.run(self.disk, command)

    def read(self, path: str, limit: int = READ_LIMIT) -> bytes | None:
        """Read at most `limit` bytes of a regular file in the tree. It never follows a link."""
        with self._lock:
            return self.disk.read(path, limit)

    def snapshot(self) -> TreeId:
        """Store the tree as it now stands, without ignored files and setup's products. Raises SnapshotRefused."""
        with self._lock:
            return snapshot(self.trees, self.tree, self.disk, self.products)

    def expand(self, path: str) -> Path:
        """Turn a path that is relative to the tree's root, or starts with ~/, into the one that commands see."""
        if path.startswith("~/"):
            return self.home / path.removeprefix("~/")
        return self.root / path

    def _environment(self) -> dict[str, str]:
        toolchains = self.sandbox.toolchains
        own_folders = (*self.setup.path, f"{OWN_PYTHON}/bin", "~/.local/bin") if self.setup else ()
        search_path = [*map(self.expand, own_folders), *self.provision.path, *toolchains.path]
        return {
            "PATH": os.pathsep.join(map(str, search_path)),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "SHELL": _LOGIN_SHELL,
            "CI": "true",
            **toolchains.env,
            **dict(self.provision.env),
            **dict(self.setup.env if self.setup else ()),
            **(self.registry_access.env if self.registry_access else {}),
        }
