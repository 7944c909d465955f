"""Lays a workspace's files out on the host: as an overlay that holds only what commands wrote, or as a plain copy."""

import os
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Self

from jobs.git.objects import ancestors
from jobs.git.snapshot import restore_access
from jobs.sandbox.checkouts import HOME, REPO, Checkout
from jobs.sandbox.folders import copy_into, files_under, remove

Stamp = tuple[int, int, int]  # a file's inode number and times; any write changes it


class Overlay(NamedTuple):
    """A shared folder that commands can change for themselves alone."""

    lower: Path
    upper: Path  # holds what they wrote


@dataclass(frozen=True)
class Disk:
    """The folders of one workspace, as the worker sees them."""

    folder: Path
    lower_layers: tuple[Path, ...] = ()  # an overlay's read-only layers, uppermost first
    stamps: Mapping[str, Stamp] = field(default_factory=dict)  # of a copy's files, as they were handed over
    overlays: Mapping[Path, Overlay] = field(default_factory=dict)  # over single folders of a copy's `top` or `tmp`

    @property
    def top(self) -> Path:
        """Where writes to the tree and to HOME land."""
        return self.folder / "top"

    @property
    def root(self) -> Path:
        """The tree's root within `top`."""
        return self.top / REPO

    @property
    def tmp(self) -> Path:
        """The commands' temporary folder."""
        return self.folder / "tmp"

    def with_overlay(self, path: Path, shared: Path) -> Self:
        """Show a shared folder at a path of the disk, without copying it. No command may have run yet."""
        path.mkdir(exist_ok=True)
        overlay = Overlay(shared, Path(tempfile.mkdtemp(dir=self.folder)))
        return replace(self, overlays={**self.overlays, path: overlay})

    def move_out(self, path: Path, destination: Path) -> None:
        """Move what commands saw at a path off the disk. It may share files with an overlay's folder: never edit it."""
        if overlay := self.overlays.get(path):
            _link_unchanged_files(overlay.lower, overlay.upper)
            path = overlay.upper
        path.rename(destination)

    def is_complete(self, folder: Path) -> bool:
        """Tell whether a folder in `top` holds everything, with nothing showing through from a lower layer."""
        return not self.lower_layers or _is_opaque(folder)

    def is_untouched(self, path: str, status: os.stat_result) -> bool:
        """Tell whether a copy's file has not been written to since it was handed over."""
        return self.stamps.get(path) == _stamp(status)

    def read(self, path: str, limit: int) -> bytes | None:
        """Read at most `limit` bytes of a regular file of the tree, as a command would see it, following no link."""
        parts = PurePosixPath(path).parts
        if ".." in parts or "/" in parts:
            return None
        with suppress(OSError, ValueError):
            found: Sequence[Path] = (self.top, *self.lower_layers)
            for name in (REPO, *parts):
                folders = [each for each in found if stat.S_ISDIR(each.lstat().st_mode)]
                found = list(_look_up(name, folders))
            if found and stat.S_ISREG(found[0].lstat().st_mode):
                with found[0].open("rb") as file:
                    return file.read(limit)
        return None


def make_empty(folder: Path) -> Disk:
    """Make a disk with an empty tree, HOME and temporary folder."""
    disk = Disk(folder)
    for part in (disk.root, disk.top / HOME, disk.tmp):
        part.mkdir(parents=True)
    return disk


def make_overlay(folder: Path, checkout: Checkout, install: Path | None = None, products: Sequence[str] = ()) -> Disk:
    """Make a disk that is an overlay. What setup installed goes lowest, so that it can never hide a tracked file."""
    disk = make_empty(folder)
    layers = [checkout.difference, checkout.pristine]
    deleted = [change.path for change in checkout.changes if not change.new]
    if deleted:
        layers.insert(0, folder / "deletions")
        for path in deleted:
            mark_deleted(layers[0] / REPO / path)
    if install:
        layers.append(install)
        replaced = {change.path for change in checkout.changes if change.old}
        covered = [path for path in products if not replaced.isdisjoint((path, *ancestors(path)))]
        _copy_products(install, covered, disk)  # the layers above would hide these
    return Disk(folder, lower_layers=tuple(layers))


def make_copy(folder: Path, checkout: Checkout, install: Path | None = None, products: Sequence[str] = ()) -> Disk:
    """Make a disk that is a full copy. Its files are stamped, so that a snapshot reads only those that were touched."""
    disk = _copy_unchanged_files(folder, checkout)
    stamps = {path: _stamp(item.stat(follow_symlinks=False)) for path, item in files_under(disk.root)}
    copy_into(disk.top, checkout.difference / REPO)
    if install:
        copy_into(disk.top, install / HOME)
        _copy_products(install, products, disk)
    return Disk(folder, stamps=stamps)


def make_unstamped_copy(folder: Path, checkout: Checkout) -> Disk:
    """Make a full copy for work of which no snapshot is taken."""
    disk = _copy_unchanged_files(folder, checkout)
    copy_into(disk.top, checkout.difference / REPO)
    return disk


def mark_deleted(path: Path) -> None:
    """Create the device file by which an overlay's layer hides a path of the layers below."""
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mknod(path, stat.S_IFCHR, 0)


def _copy_unchanged_files(folder: Path, checkout: Checkout) -> Disk:
    disk = make_empty(folder)
    copy_into(disk.top, checkout.pristine / REPO)
    outdated = [disk.root / change.path for change in checkout.changes if change.old]
    if outdated:
        remove(*outdated)
    return disk


def _copy_products(install: Path, products: Sequence[str], disk: Disk) -> None:
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for path in products:
        by_folder[(disk.root / path).parent].append(install / REPO / path)
    for folder, sources in by_folder.items():
        folder.mkdir(parents=True, exist_ok=True)
        copy_into(folder, *sources)


def _link_unchanged_files(lower: Path, upper: Path) -> None:
    """Make an overlay's upper folder hold all that the overlay showed, and no marks of deletion."""
    restore_access(upper)
    if _is_opaque(upper):
        return
    below = {path.name for path in lower.iterdir()}
    above = {path.name for path in upper.iterdir()}
    if unchanged := below - above:
        copy_into(upper, *(lower / name for name in unchanged), as_hard_links=True)
    for name in below & above:
        mode = (upper / name).lstat().st_mode
        if stat.S_ISCHR(mode):
            (upper / name).unlink()
        elif stat.S_ISDIR(mode) and stat.S_ISDIR((lower / name).lstat().st_mode):
            _link_unchanged_files(lower / name, upper / name)


def _look_up(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """Yield what an overlay of these folders shows under a name: one file, or the folders that it merges."""
    for folder in folders:
        path = folder / name
        if os.path.lexists(path):
            status = path.lstat()
            restore_access(path, status)
            yield path
            if not stat.S_ISDIR(status.st_mode) or (len(folders) > 1 and _is_opaque(path)):
                return


def _is_opaque(folder: Path) -> bool:
    """Tell whether an overlay has marked a folder as deleted and made again."""
    with suppress(OSError):
        return os.getxattr(folder, "user.overlay.opaque") == b"y"
    return False


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns
