"""Carry over the `>>>` examples that propagate updated, which share their files with stubs and prose."""

from collections import Counter
from collections.abc import Iterable

from jobs.git.repo import Repo
from jobs.object_ids import TreeId
from jobs.syntax.inline_tests import doc_examples, with_doctests_from
from jobs.syntax.source import SourceFile


def with_updated_examples(repo: Repo, tree: TreeId, interface: TreeId, paths: Iterable[str]) -> TreeId:
    """Return the tree with the examples in some files as the interface has them, and without its stubs."""
    files = repo.files(tree)
    edits = {}
    for path in paths:
        if path in files and updates_examples(repo, tree, interface, path):
            text = with_doctests_from(_text(repo, tree, path), _text(repo, interface, path))
            edits[path] = repo.store(text.encode(errors="surrogateescape"), files[path].mode)
    return repo.edit(tree, edits) if edits else tree


def updates_examples(repo: Repo, before: TreeId, after: TreeId, path: str) -> bool:
    """Say whether an example in a file was changed or removed."""
    return bool(_examples(repo, before, path) - _examples(repo, after, path))


def removes_all_examples(repo: Repo, before: TreeId, after: TreeId, path: str) -> bool:
    """Say whether a file had examples, and has none left."""
    return bool(_examples(repo, before, path)) and not _examples(repo, after, path)


def _examples(repo: Repo, tree: TreeId, path: str) -> Counter[str]:
    return Counter(doc_examples(SourceFile(path, _text(repo, tree, path))))


def _text(repo: Repo, tree: TreeId, path: str) -> str:
    return (repo.read(tree, path) or b"").decode(errors="surrogateescape")
