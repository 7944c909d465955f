"""Turning a tree into commits that a person can read."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jobs.git.repo import Repo

_WORD_JOINER = "\u2060"
# References (which a closing keyword would act on), mentions, and switches that turn CI off.
_ACTIVE = re.compile(
    r"(?i)#(?=\d)|gh-(?=\d)|/(?=issues/\d|pull/\d)|(?<!\w)@(?=\w)|\[(?=skip |no ci|ci skip)|skip-(?=checks)"
)


class Layer(NamedTuple):
    subject: str
    holds: Callable[[str], bool]  # which paths


def inert(text: str) -> str:
    """A subject line on which no host will act."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return _ACTIVE.sub(rf"\g<0>{_WORD_JOINER}", line if len(line) <= 100 else f"{line[:99]}…")


def commit_message(subject: str, trailer: str) -> str:
    return f"{inert(subject)}\n\n{trailer}\n"


def stack(repo: Repo, head: str, tree: str, layers: Sequence[Layer], trailer: str) -> str:
    """Commit the difference between `head` and `tree`, a layer at a time. Paths in no layer are left out."""
    changes = repo.changes(head, tree)
    for layer in layers:
        edits = {change.path: change.new for change in changes if layer.holds(change.path)}
        changes = [change for change in changes if change.path not in edits]
        if edits:
            head = repo.commit(repo.edit(head, edits), [head], commit_message(layer.subject, trailer))
    return head


def bring_in(repo: Repo, head: str, base: str, tree: str, message: str) -> str:
    """Merge `base` into `head`, taking from `tree` each file that the base changed."""
    if repo.is_ancestor(base, head):
        return head
    files = repo.files(tree)
    changed = repo.changes(repo.merge_base(head, base), base)
    return repo.commit(
        repo.edit(head, {change.path: files.get(change.path) for change in changed}), [head, base], message
    )
