"""Submodules, filled in as plain files at their pinned commits."""

import os
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from jobs.errors import Trouble
from jobs.git.repo import SUBMODULE, Entry
from jobs.git.trees import TREE, Trees


class Submodule(NamedTuple):
    name: str
    path: str  # from the root of the outermost repository
    url: str  # as .gitmodules has it, so perhaps relative
    commit: str
    within: "Submodule | None" = None


# Brings the pinned commit into the controller's repository, or raises Trouble.
FetchSubmodule = Callable[[Submodule], None]


def submodules(trees: Trees, tree: str, within: Submodule | None = None) -> list[Submodule]:
    if not (file := trees.at(tree, ".gitmodules")):
        return []
    try:
        rows = os.fsdecode(trees.repo.git("config", "-z", "--no-includes", "--list", "--blob", file.oid))
    except Trouble:
        return []  # git itself would check out none of them
    sections: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows.split("\0"):
        key, _, value = row.partition("\n")
        section, _, field = key.rpartition(".")
        sections[section.removeprefix("submodule.")][field] = value
    return [
        Submodule(name, f"{within.path}/{path}" if within else path, fields.get("url", ""), pin.oid, within)
        for name, fields in sections.items()
        if (pin := trees.at(tree, path := fields.get("path", "").strip("/"))) and pin.mode == SUBMODULE
        if fields.get("update") != "none"
    ]


def filled_in(trees: Trees, tree: str, fetch: FetchSubmodule | None, within: Submodule | None = None) -> str:
    """The tree with each submodule's files where its pin was."""
    contents: dict[str, Entry | None] = {}
    for submodule in submodules(trees, tree, within):
        inner = trees.tree_of(submodule.commit) or _fetched(trees, submodule, fetch)
        path = submodule.path.removeprefix(f"{within.path}/" if within else "")
        contents[path] = Entry(TREE, filled_in(trees, inner, fetch, submodule))
    return trees.edit(tree, contents)


def _fetched(trees: Trees, submodule: Submodule, fetch: FetchSubmodule | None) -> str:
    cause = ""
    try:
        if fetch:
            fetch(submodule)
    except Trouble as trouble:
        cause = f" {trouble}"
    if tree := trees.tree_of(submodule.commit):
        return tree
    raise Trouble(
        f"The submodule {submodule.path} is pinned to commit {submodule.commit[:12]} of {submodule.url}, "
        f"which could not be fetched. Push that commit, or give Trueloop access to that repository.{cause}"
    )
