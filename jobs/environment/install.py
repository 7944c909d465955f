"""An install: the folder with what one run of setup made, and how it passes to and from setup's own disk."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jobs.environment.network import DOWNLOADS
from jobs.environment.setup_inputs import SetupInputs
from jobs.git.objects import is_tree, parent_folder
from jobs.git.snapshot import restore_access
from jobs.git.trees import TreeStore
from jobs.object_ids import TreeId
from jobs.sandbox.checkouts import HOME, REPO
from jobs.sandbox.disk import Disk
from jobs.sandbox.folders import copy_into

_RECORD = "record.json"
_MAX_METADATA_CHARS = 2**20


@dataclass(frozen=True)
class Install:
    """A folder with what one run of setup made: its HOME, and its products within the tree."""

    folder: Path
    made_from: TreeId
    products: Sequence[str]  # the outermost files and folders that the tree did not have
    inputs: SetupInputs

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the record that `save` left in a folder."""
        tree, products, (files, folders, everything, suffixes) = json.loads((folder / _RECORD).read_text())
        root_suffixes = None if suffixes is None else frozenset(suffixes)
        inputs = SetupInputs(frozenset(files), frozenset(folders), everything, root_suffixes)
        return cls(folder, TreeId(tree), products, inputs)

    def save(self) -> None:
        """Write the install's record into its folder."""
        (self.folder / _RECORD).write_text(json.dumps([self.made_from, self.products, self.inputs], default=sorted))

    def left_out_of_snapshots(self) -> frozenset[str]:
        """Return the products that a snapshot must not take for someone's work."""
        return without_empty_folders(self.folder / REPO, self.products)

    def products_for(self, trees: TreeStore, tree: TreeId) -> list[str]:
        """Return the products whose folders a tree still has."""
        return [path for path in self.products if is_tree(trees.entry_at(tree, parent_folder(path)))]

    def lend_to(self, disk: Disk, products: Sequence[str]) -> Disk:
        """Put HOME and some products on a disk. The folders of packages are overlays, and the rest is copied."""
        disk = disk.with_overlay(disk.top / HOME, self.folder / HOME)
        for path in products:
            source = self.folder / REPO / path
            if is_real_folder(source) and (source.name == "node_modules" or os.path.lexists(source / "pyvenv.cfg")):
                disk = disk.with_overlay(disk.root / path, source)
            else:
                copy_into((disk.root / path).parent, source)
        return disk

    def python_packages(self) -> Iterator[str]:
        """Describe each package: one from an index by its version, and any other by each thing that it requires."""
        for folder, inner, _ in os.walk(self.folder):
            if Path(folder).name == "site-packages":
                for metadata in (Path(folder, name) for name in inner if name.endswith(".dist-info")):
                    place = metadata.relative_to(self.folder)
                    if os.path.lexists(metadata / "direct_url.json"):
                        name = place.with_name(place.name.partition("-")[0])  # its version may come from git
                        yield from (f"{name} {line}" for line in _requirements(metadata / "METADATA"))
                    else:
                        yield str(place)
            if Path(folder).name in ("site-packages", "node_modules", DOWNLOADS):
                inner.clear()


def _requirements(metadata: Path) -> list[str]:
    """Read what a package requires. Setup wrote the file, so it may be a link, a pipe or of any size."""
    if metadata.parent.is_symlink() or metadata.is_symlink() or not metadata.is_file():
        return []
    with metadata.open(encoding="utf-8", errors="replace") as file:
        return re.findall(r"(?m)^Requires-Dist:.*", file.read(_MAX_METADATA_CHARS))


def move_products(disk: Disk, products: Sequence[str], destination: Path) -> None:
    """Move HOME and the products off the disk on which setup has ended."""
    (destination / REPO).mkdir()
    for path in (HOME, *(f"{REPO}/{product}" for product in products)):
        (destination / path).parent.mkdir(parents=True, exist_ok=True)
        restore_access(disk.top / path)
        disk.move_out(disk.top / path, destination / path)


def is_real_folder(path: Path) -> bool:
    """Tell whether a path is a folder, and not a link to one."""
    return not path.is_symlink() and path.is_dir()


def without_empty_folders(root: Path, products: Sequence[str]) -> frozenset[str]:
    """Drop the folders that setup left empty, since whatever is put there later is someone's work."""

    def is_empty_folder(path: Path) -> bool:
        return is_real_folder(path) and os.access(path, os.R_OK) and not any(path.iterdir())

    return frozenset(path for path in products if not is_empty_folder(root / path))
