"""A repository's git data: a bare repository, and the questions that GitHub's API asks of one."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

ZERO = "0" * 40
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
HEADS = "refs/heads/"

CONFIG = """
[gc]
auto = 0
[receive]
autogc = false
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
"""
STATUSES = {"A": "added", "D": "removed", "R": "renamed"}


class GitFailure(Exception):
    def __init__(self, done: subprocess.CompletedProcess[bytes]) -> None:
        super().__init__(done.stderr.decode(errors="replace").strip())
        self.output = done.stdout


class Signature(NamedTuple):
    name: str
    email: str
    date: datetime

    def __str__(self) -> str:
        return f"{self.name} <{self.email}> {self.date.timestamp():.0f} +0000"


class Entry(NamedTuple):
    type: str
    sha: str
    size: int
    path: str


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: list[str]
    author: Signature
    committer: Signature
    message: str


@dataclass(frozen=True)
class Change:
    path: str
    previous_path: str
    status: str
    sha: str
    patch: str

    @property
    def additions(self) -> int:
        return self.patch.count("\n+")

    @property
    def deletions(self) -> int:
        return self.patch.count("\n-")

    def lines(self) -> list[tuple[int | None, int | None, str]]:
        """The patch's lines, each with its number in the old file and in the new."""
        numbered: list[tuple[int | None, int | None, str]] = []
        old = new = 0
        for line in self.patch.split("\n") if self.patch else []:
            if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = int(hunk[1]), int(hunk[2])
            in_old, in_new = line[:1] in " -", line[:1] in " +"
            numbered.append((old if in_old else None, new if in_new else None, line))
            old, new = old + in_old, new + in_new
        return numbered


class Store:
    """Methods take object ids, except `resolve`, so their answers can be remembered."""

    def __init__(self, path: Path, **environment: str) -> None:
        self.path = path
        self.environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "GIT_DIR": str(path),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            **environment,
        }
        self._recall = lru_cache(256)(self.text)

    def create(self) -> None:
        self.run("init", "--bare", "--template=", "--initial-branch=unborn")
        with (self.path / "config").open("a") as config:
            config.write(CONFIG)

    def run(self, *arguments: str, stdin: bytes = b"", **environment: str) -> bytes:
        done = subprocess.run(["git", *arguments], input=stdin, capture_output=True, env=self.environment | environment)
        if done.returncode:
            raise GitFailure(done)
        return done.stdout

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).decode(errors="replace").removesuffix("\n")

    def refs(self) -> dict[str, str]:
        words = self.text("for-each-ref", "--format=%(refname) %(objectname)").split()
        return dict(zip(words[::2], words[1::2], strict=True))

    def branches(self) -> dict[str, str]:
        return {ref.removeprefix(HEADS): sha for ref, sha in self.refs().items() if ref.startswith(HEADS)}

    def resolve(self, name: str) -> str | None:
        try:
            sha = self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        except (GitFailure, ValueError):
            return None
        return sha if sha.isalnum() else None  # git also accepts an exclusion, ^name

    def commits(self, head: str, without: str | None = None, limit: int = 250) -> list[Commit]:
        """Newest first."""
        layout = "--format=" + "%x00".join(["%H", "%T", "%P", "%an", "%ae", "%aI", "%cn", "%ce", "%cI", "%B"])
        span = f"{without}..{head}" if without else head
        fields = self._recall("log", "-z", "--topo-order", layout, f"--max-count={limit}", span, "--").split("\0")
        return [_commit(fields[start : start + 10]) for start in range(0, len(fields) - 1, 10)]

    def commit(self, sha: str) -> Commit:
        return self.commits(sha, limit=1)[0]

    def count(self, head: str, without: str) -> int:
        return int(self._recall("rev-list", "--count", f"{without}..{head}"))

    def merge_base(self, one: str, other: str) -> str | None:
        try:
            return self._recall("merge-base", one, other)
        except GitFailure:
            return None

    def merged_tree(self, base: str, head: str) -> str | None:
        """The tree that a merge would give, or None if it conflicts."""
        if self.merge_base(base, head) == base:
            return self.commit(head).tree
        try:
            return self._recall("merge-tree", "--write-tree", base, head)
        except GitFailure:
            return None

    def diff(self, old: str, new: str) -> str:
        return self._recall("diff", "--find-renames", old, new) + "\n"

    def changes(self, old: str, new: str) -> list[Change]:
        fields = iter(self._recall("diff", "--find-renames", "--raw", "--no-abbrev", "-z", old, new).split("\0")[:-1])
        patches = iter(re.split(r"(?m)^diff --git ", self.diff(old, new))[1:])
        changes = []
        for summary in fields:
            *_, old_sha, new_sha, letter = summary.split()
            previous_path = next(fields)
            path = next(fields) if letter[0] == "R" else previous_path
            if letter == "T":  # a change of type is printed as a removal, then an addition
                next(patches)
            _, marker, hunks = next(patches).partition("\n@@")
            patch = (marker + hunks).strip("\n")
            sha = old_sha if new_sha == ZERO else new_sha
            changes.append(Change(path, previous_path, STATUSES.get(letter[0], "modified"), sha, patch))
        return changes

    def entries(self, sha: str, path: str = "") -> list[Entry]:
        """The entry at a path or, if the path is empty or ends in a slash, those under it."""
        try:
            listing = self._recall("ls-tree", "-z", "--long", sha, "--", path or ".")
        except (GitFailure, ValueError):
            return []
        rows = [(facts.split(), name) for facts, name in (row.split("\t", 1) for row in listing.split("\0")[:-1])]
        return [Entry(kind, oid, int(size.replace("-", "0")), name) for (_, kind, oid, size), name in rows]

    def blob(self, sha: str) -> bytes:
        return self.run("cat-file", "blob", sha)

    def write_commit(self, tree: str, parents: list[str], message: str, author: Signature) -> str:
        headers = [f"tree {tree}", *(f"parent {sha}" for sha in parents), f"author {author}", f"committer {author}"]
        content = "\n".join([*headers, "", message.strip(), ""]).encode()
        return self.run("hash-object", "-w", "-t", "commit", "--stdin", stdin=content).decode().strip()

    def write_files(
        self, parent: str | None, files: Mapping[str, str | bytes | None], message: str, author: Signature
    ) -> str:
        """Makes a commit that no ref points to. None removes a file."""
        script = [b"commit refs/scratch\nmark :1", f"committer {author}".encode(), _data(message)]
        script += [f"from {parent}".encode()] if parent else []
        for path, content in files.items():
            quoted = '"' + "".join(f"\\{byte:03o}" for byte in path.encode()) + '"'
            script += (
                [f"D {quoted}".encode()] if content is None else [f"M 644 inline {quoted}".encode(), _data(content)]
            )
        script += [f"\nget-mark :1\nreset refs/scratch\nfrom {ZERO}\n".encode()]
        return self.run("fast-import", "--quiet", stdin=b"\n".join(script)).decode().strip()


def _data(content: str | bytes) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return b"data %d\n%b" % (len(raw), raw)


def _commit(fields: list[str]) -> Commit:
    author, committer = (
        Signature(name, email, datetime.fromisoformat(at)) for name, email, at in (fields[3:6], fields[6:9])
    )
    return Commit(fields[0], fields[1], fields[2].split(), author, committer, fields[9].rstrip("\n"))
