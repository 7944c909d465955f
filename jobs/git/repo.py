"""The controller's own git directory. No engine or check can write to it, and it has no working tree."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jobs.errors import Trouble

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"

# Nobody's configuration, hooks or attributes may change what the controller sees.
PLAIN = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}


class GitError(Trouble):
    pass


class Entry(NamedTuple):
    mode: str
    oid: str


class Change(NamedTuple):
    """One path that differs between two trees. A rename is a removal and an addition."""

    path: str
    old: Entry | None
    new: Entry | None


class Author(NamedTuple):
    name: str = "Trueloop"
    email: str = "trueloop@users.noreply.invalid"


def git(*args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None, cwd: Path | None = None) -> bytes:
    """Run git with none of the machine's settings, and return what it printed."""
    done = subprocess.run(
        ["git", *args],
        input=stdin,
        env={"PATH": os.environ.get("PATH", os.defpath), **PLAIN, **(env or {})},
        cwd=cwd,
        capture_output=True,
    )
    if done.returncode:
        raise GitError(f"git {args[0]} failed: {(done.stderr + done.stdout).decode(errors='replace').strip()[:2000]}")
    return done.stdout


@dataclass(frozen=True)
class Repo:
    """Wherever a method takes a tree, a commit will do. Pass object ids, not names: listings are remembered."""

    git_dir: Path
    author: Author = Author()  # noqa: RUF009

    def git(
        self, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None, cwd: Path | None = None
    ) -> bytes:
        return git(*args, stdin=stdin, env={"GIT_DIR": str(self.git_dir), **(env or {})}, cwd=cwd)

    def line(self, *args: str | Path, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.git(*args, stdin=stdin, env=env)).strip()

    @cached_property
    def empty_tree(self) -> str:
        return self.line("mktree")

    @cached_property
    def _trees(self) -> dict[str, str]:
        return {}

    @cached_property
    def _listings(self) -> dict[str, Mapping[str, Entry]]:
        return {}

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            tree = self.line("rev-parse", "--verify", f"{commit}^{{tree}}")
            self._trees.update({commit: tree, tree: tree})
        return self._trees[commit]

    def files(self, tree: str) -> Mapping[str, Entry]:
        """Every file of a tree, by path."""
        tree = self.tree(tree)
        if (listing := self._listings.get(tree)) is None:
            rows = os.fsdecode(self.git("ls-tree", "-rz", tree)).split("\0")[:-1]
            parts = (row.split("\t", 1) for row in rows)
            listing = {path: Entry(head[:6], head.rpartition(" ")[2]) for head, path in parts}
            if len(self._listings) >= 3:
                self._listings.clear()
            self._listings[tree] = listing
        return listing

    def blobs(self, names: Iterable[str]) -> list[bytes | None]:
        """The contents of objects (`oid` or `tree:path`), in one call. None stands for what is no blob."""
        asked = b"".join(os.fsencode(name) + b"\n" for name in names)
        printed, at = self.git("cat-file", "--batch", stdin=asked) if asked else b"", 0
        found: list[bytes | None] = []
        while at < len(printed):
            end = printed.index(b"\n", at)
            kind, size = printed[at:end].split()[-2:]
            at = end + 1
            if size.isdigit():
                found.append(printed[at : at + int(size)] if kind == b"blob" else None)
                at += int(size) + 1
            else:
                found.append(None)
        return found

    def read(self, tree: str, path: str) -> bytes | None:
        return None if "\n" in path else self.blobs([f"{tree}:{path}"])[0]

    def text(self, tree: str, path: str) -> str | None:
        content = self.read(tree, path)
        return None if content is None else content.decode("utf-8-sig", errors="replace")

    def changes(self, old: str, new: str) -> list[Change]:
        if old == new:
            return []
        fields = os.fsdecode(self.git("diff-tree", "-r", "-z", "--no-renames", self.tree(old), self.tree(new))).split("\0")
        changes = []
        for head, path in zip(fields[:-1:2], fields[1::2], strict=True):
            old_mode, new_mode, old_oid, new_oid, _ = head[1:].split()
            before, after = Entry(old_mode, old_oid), Entry(new_mode, new_oid)
            changes.append(Change(path, before if int(old_mode) else None, after if int(new_mode) else None))
        return changes

    def patch(self, old: str, new: str, paths: Sequence[str] = (), context: int = 3) -> str:
        printed = self.git("diff-tree", "-p", f"-U{context}", self.tree(old), self.tree(new), "--", *paths)
        return printed.decode(errors="replace")

    def store(self, content: bytes, mode: str = FILE) -> Entry:
        return Entry(mode, self.line("hash-object", "-w", "--stdin", "--no-filters", stdin=content))

    def edit(self, tree: str, edits: Mapping[str, Entry | None]) -> str:
        """The tree with some files replaced, added or (for None) removed."""
        tree = self.tree(tree)
        if not edits:
            return tree
        gone = Entry("0", "0" * len(tree))
        ordered = sorted(edits.items(), key=lambda edit: edit[1] is not None)
        rows = b"".join(os.fsencode(f"{' '.join(entry or gone)}\t{path}\0") for path, entry in ordered)
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, env=index)
            self.git("update-index", "--replace", "-z", "--index-info", stdin=rows, env=index)
            edited = self.line("write-tree", env=index)
        self._trees[edited] = edited
        return edited

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        identity = {
            f"GIT_{role}_{field}": value
            for role in ("AUTHOR", "COMMITTER")
            for field, value in (("NAME", self.author.name), ("EMAIL", self.author.email))
        }
        tree = self.tree(tree)
        options = [option for parent in dict.fromkeys(parents) for option in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        commit = self.line("commit-tree", tree, *options, stdin=text, env=identity)
        self._trees[commit] = tree
        return commit

    def is_ancestor(self, old: str, new: str) -> bool:
        return not self.line("rev-list", "-1", old, f"^{new}")

    def refs(self, *patterns: str) -> dict[str, str]:
        """Each ref that matches, with the object that it names. Tags are under `refs/tags/`."""
        rows = self.line("for-each-ref", "--format=%(refname) %(objectname)", *patterns).splitlines()
        return dict(row.split(" ") for row in rows)
