"""Lists the dependencies that a change adds or moves to another version, for the pull request."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from posixpath import basename

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from jobs.config.files import Files, strings, table
from jobs.environment.detect.python_scripts import parse_script
from jobs.environment.detect.tox import parse_ini
from jobs.environment.locks import LOCK_FILES, REQUIREMENTS_FILE, UnreadableLock, read_lock, read_requirements
from jobs.git.repo import Repo
from jobs.loop.verdict import DependencyChange
from jobs.object_ids import TreeId

_MANIFEST = re.compile(r"(^|/)(package\.json|pyproject\.toml|Cargo\.toml|go\.mod|setup\.(py|cfg))$")
_NAMES_REQUIREMENTS = re.compile(r"(?i)require|depend|deps|extras")
_ANY_VERSION = "any version"


def dependency_changes(repo: Repo, before: TreeId, after: TreeId) -> tuple[DependencyChange, ...]:
    """List what the manifests newly ask for, and then what else the lock files gained."""
    paths = [change.path for change in repo.changes(before, after) if change.new]
    paths = [path for path in paths if _lists_packages(path)]
    if not paths:
        return ()
    old_files, new_files = Files.of_tree(repo, before), Files.of_tree(repo, after)
    found: list[DependencyChange] = []
    asked_for = set()
    for path in sorted(paths, key=lambda path: basename(path) in LOCK_FILES):
        is_lock = basename(path) in LOCK_FILES
        old, new = _versions(old_files, path), _versions(new_files, path)
        for name in sorted(new):
            if new[name] <= old[name] or (is_lock and canonicalize_name(name) in asked_for):
                continue
            was = ", ".join(sorted(old[name])) or None
            now = ", ".join(sorted(new[name]))
            found.append(DependencyChange(name=name, before=was, after=now, path=path, only_locked=is_lock))
            if not is_lock:
                asked_for.add(canonicalize_name(name))
    return tuple(found)


def _lists_packages(path: str) -> bool:
    return bool(_MANIFEST.search(path) or REQUIREMENTS_FILE.search(path)) or basename(path) in LOCK_FILES


def _versions(files: Files, path: str) -> dict[str, set[str]]:
    versions = defaultdict(set)
    with suppress(UnreadableLock):  # the guard objects to it
        for name, version in _entries(files, path):
            versions[name].add(version or _ANY_VERSION)
    return versions


def _entries(files: Files, path: str) -> Iterator[tuple[str, str]]:
    name = basename(path)
    if name in LOCK_FILES:
        yield from ((package.name, package.version) for package in read_lock(name, files.text(path)))
    elif name == "go.mod":
        yield from re.findall(r"(?m)^(?:require |\t)(\S+) (v\S+)", files.text(path))
    elif name == "setup.py":
        yield from _python_requirements(_in_setup_py(files.text(path)))
    elif name == "setup.cfg":
        yield from _python_requirements(_in_setup_cfg(files.text(path)))
    elif name.endswith((".txt", ".in")):
        yield from ((package.name, package.version) for package in read_requirements(files.text(path)))
    else:
        yield from _in_tables(files.data(path))


def _in_setup_py(text: str) -> list[str]:
    """List the strings in lists that are given a name such as `install_requires` or `REQUIREMENTS`."""
    module = parse_script(text)
    nodes = list(ast.walk(module)) if module else []
    named = [(str(node.arg), node.value) for node in nodes if isinstance(node, ast.keyword)]
    named += [(ast.unparse(node.targets[0]), node.value) for node in nodes if isinstance(node, ast.Assign)]
    inside = (node for name, value in named if _NAMES_REQUIREMENTS.search(name) for node in ast.walk(value))
    items = (item for node in inside if isinstance(node, ast.List | ast.Tuple) for item in node.elts)
    return [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]


def _in_setup_cfg(text: str) -> list[str]:
    sections = parse_ini(text)
    lists = [
        sections.get("options", {}).get("install_requires", ""),
        *sections.get("options.extras_require", {}).values(),
    ]
    return "\n".join(lists).splitlines()


def _in_tables(data: dict[str, object], lists_packages: bool = False) -> Iterator[tuple[str, str]]:
    """Find requirements at any depth, whether they are a list of Python's or a table of versions by name."""
    for key, value in data.items():
        holds_packages = key.lower().endswith(("dependencies", "dependency-groups"))
        if isinstance(value, list):
            yield from _python_requirements(strings(value) if holds_packages or lists_packages else [])
        elif lists_packages:
            yield key, value if isinstance(value, str) else str(table(value).get("version", ""))
        else:
            yield from _in_tables(table(value), holds_packages)


def _python_requirements(lines: list[str]) -> Iterator[tuple[str, str]]:
    for line in lines:
        with suppress(InvalidRequirement):
            requirement = Requirement(line)
            yield requirement.name, requirement.url or str(requirement.specifier)
