"""Carry over the `>>>` examples that propagate updated, which share their files with stubs and prose."""

import ast
import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator

from jobs.git.repo import Repo
from jobs.loop.verdict import Case
from jobs.object_ids import TreeId
from jobs.syntax.inline_tests import doc_examples, with_doctests_from
from jobs.syntax.languages import language_of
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


def changed_doctests(repo: Repo, before: TreeId, after: TreeId, path: str, cases: Iterable[Case]) -> dict[Case, bool]:
    """Find the results of the doctests in a file that had an example changed or removed. Say which have any left."""
    old, new = (_examples_by_docstring(repo, tree, path) for tree in (before, after))
    return {
        case: bool(new.get(name))
        for case in cases
        if case.file == path and not case.whole_file
        for name, examples in old.items()
        if examples - new.get(name, Counter()) and _is_doctest_of(case, path, name)
    }


def _is_doctest_of(case: Case, path: str, name: str) -> bool:
    """A module has a doctest for each docstring, named after its owner. Any other file is one doctest."""
    if not path.endswith(".py"):
        return True
    module = posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))
    return f".{case.suite}.{case.name}".endswith(f".{module}{name}")


def _examples_by_docstring(repo: Repo, tree: TreeId, path: str) -> dict[str, Counter[str]]:
    """Group a file's examples by their owner, such as `.Cart.add`. The file's own have an empty name."""
    if not path.endswith(".py"):
        return {"": _examples(repo, tree, path)} if language_of(path) is None else {}
    try:
        module = ast.parse(repo.read(tree, path) or b"")
    except (SyntaxError, ValueError, RecursionError):
        return {}
    found: dict[str, Counter[str]] = {}
    for name, docstring in _docstrings(module, ""):
        found.setdefault(name, Counter()).update(doc_examples(SourceFile("docstring.txt", docstring)))
    return found


def _docstrings(node: ast.AST, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        name = f"{name}.{node.name}"
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        yield name, ast.get_docstring(node) or ""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _docstrings(child, name)


def _examples(repo: Repo, tree: TreeId, path: str) -> Counter[str]:
    return Counter(doc_examples(SourceFile(path, _text(repo, tree, path))))


def _text(repo: Repo, tree: TreeId, path: str) -> str:
    return (repo.read(tree, path) or b"").decode(errors="surrogateescape")
