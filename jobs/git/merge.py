"""Three-way merges of trees, with no working tree."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from jobs.git.repo import EXECUTABLE, FILE, Entry, Repo

# What to do where both sides changed the same lines: leave conflict markers, take one side, or keep both.
Tactic = Literal["mark", "ours", "theirs", "union"]


class Merged(NamedTuple):
    tree: str
    conflicts: tuple[str, ...]


def merge(repo: Repo, ancestor: str, ours: str, theirs: str, tactic: Callable[[str], Tactic]) -> Merged:
    if repo.tree(ours) == repo.tree(ancestor):
        return Merged(repo.tree(theirs), ())
    our_changes = {change.path: change.new for change in repo.changes(ancestor, ours)}
    edits: dict[str, Entry | None] = {}
    conflicts = []
    for path, old, their in repo.changes(ancestor, theirs):
        our = our_changes.get(path, old)
        if our in (old, their):
            edits[path] = their
            continue
        edits[path], clean = _merge_file(repo, old, our, their, tactic(path))
        if not clean:
            conflicts.append(path)
    return Merged(repo.edit(ours, edits), tuple(conflicts))


def _merge_file(
    repo: Repo, old: Entry | None, our: Entry | None, their: Entry | None, tactic: Tactic
) -> tuple[Entry | None, bool]:
    if our and their and {our.mode, their.mode} <= {FILE, EXECUTABLE}:
        contents = repo.blobs([our.oid, old.oid if old else repo.empty_tree, their.oid])
        with tempfile.TemporaryDirectory() as folder:
            for name, content in zip(("ours", "ancestor", "theirs"), contents, strict=True):
                Path(folder, name).write_bytes(content or b"")
            # Without --diff3, lines that both additions happen to share would be kept only once.
            options = ["--diff3"] if tactic == "mark" else ["--diff3", f"--{tactic}"]
            command = ["git", "merge-file", "-p", *options, "ours", "ancestor", "theirs"]
            done = subprocess.run(command, cwd=folder, capture_output=True)
        if 0 <= done.returncode < 128:  # the number of conflicts; anything else means binary files
            mode = their.mode if old and our.mode == old.mode else our.mode
            return repo.store(done.stdout, mode), done.returncode == 0
    if tactic in ("ours", "theirs"):
        return our if tactic == "ours" else their, True
    return their or our, False
