"""Finding and reading the files that `trueloop spec` is pointed at."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from jobs.allium import Spec, load
from jobs.allium.parser import MAX_CHARACTERS

SUFFIX = ".allium"
_NOT_OURS = {".git", ".venv", "node_modules"}
_MOST_BYTES = 4 * (MAX_CHARACTERS + 1)  # enough for the parser to see that a file is too long


def find(paths: Iterable[str]) -> list[str]:
    """Files keep the spelling that they were given in. A file that is named twice counts once."""
    found: dict[Path, str] = {}
    for path in paths:
        for file in _below(path) if Path(path).is_dir() else [path]:
            found.setdefault(Path(file).resolve(), file)
    return list(found.values())


def _below(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - _NOT_OURS)
        yield from (str(Path(parent, name)) for name in sorted(names) if name.endswith(SUFFIX))


def read(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            return _decode(file.read(_MOST_BYTES))
    except OSError as error:
        raise click.UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _decode(content: bytes) -> str:
    return content.decode("utf-8", errors="surrogateescape")  # the parser reports bytes that are not UTF-8


def load_with_imports(paths: Iterable[str]) -> Spec:
    """A file means the same whether or not the files that it imports were named."""
    spec = load({path: read(path) for path in paths})
    seen = {Path(path).resolve() for path in spec.files}
    while more := [each for each in spec.missing_imports if _is_spec(each) and Path(each).resolve() not in seen]:
        seen.update(Path(path).resolve() for path in more)
        spec = load({**spec.files, **{path: read(path) for path in more}})
    return spec


def _is_spec(path: str) -> bool:
    return path.endswith(SUFFIX) and os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on overlong names)


def load_version(version: str) -> Spec:
    """A file, a folder, a git revision, or `REVISION:PATH`. Paths start from the working directory."""
    if os.path.exists(version):  # noqa: PTH110 (Path.exists raises on overlong names)
        return load_with_imports(find([version]))
    from jobs.git.repo import GitError, Repo, git

    revision, _, path = version.partition(":")
    try:
        repo = Repo(Path(os.fsdecode(git("rev-parse", "--absolute-git-dir").rstrip(b"\n"))))
        tree = repo.line("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        listed = os.fsdecode(git("ls-tree", "-rz", tree, "--", path or ".")).split("\0")[:-1]
    except GitError:
        raise click.UsageError(f"{version} is not a file, a folder or a revision of a git repository here.") from None
    rows = (row.split("\t", 1) for row in listed)
    ids = {name: head.split()[-1] for head, name in rows if name.endswith(SUFFIX) and not head.startswith("120")}
    ids = {name: oid for name, oid in ids.items() if _NOT_OURS.isdisjoint(name.split("/"))}
    return load({name: _decode(blob or b"") for name, blob in zip(ids, repo.blobs(ids.values()), strict=True)})
