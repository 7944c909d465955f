"""Project, which every stack's detector returns, and helpers for finding the folders that may hold one."""

import re
import shlex
from dataclasses import dataclass, field
from posixpath import basename, dirname, relpath

from jobs.config.files import Files
from jobs.config.patterns import is_test

ROOT = "."

# Manifests in such folders belong to samples, to tools or to other people.
_IGNORED_FOLDER = re.compile(
    r"(^|/)(\.[^/]+|_[^/]*|node_modules|vendor(ed)?|third[-_]?party|(examples?|samples?|demos?|docs?|website|templates?)"
    r"|fixtures|bench(es|marks?)?|fuzz|playgrounds?|site-packages|[^/]*[^\w@+. /-][^/]*)/"
)
_MAX_DEPTH = 4
_MAX_PATH_CHARS = 200


@dataclass(frozen=True)
class DetectedCheck:
    """A check of one project. The names that it needs are those of the same project's other checks."""

    run: str
    needs: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    subfolder: str = ROOT  # where it runs, from the project's folder


@dataclass(frozen=True)
class Project:
    """One stack's code in one folder, with the commands that install and check it."""

    folder: str
    stack: str
    tools: tuple[str, ...]  # named to people
    setup: tuple[str, ...]  # run in the project's folder
    checks: dict[str, DetectedCheck]
    has_tests: bool
    name: str | None = None  # what other projects would call it
    manifest: str = ""  # text in which it would name the projects that it uses
    libraries: tuple[str, ...] = ()  # conda-forge packages that its setup compiles against
    workspace: "Project | None" = None  # the project that installs and builds for it


def folders_with(files: Files, *manifests: str) -> list[str]:
    """List the folders that hold one of these files and may be projects, outermost first."""
    found = {
        dirname(path) or ROOT
        for path in files.paths
        if basename(path) in manifests
        and path.count("/") <= _MAX_DEPTH
        and len(path) <= _MAX_PATH_CHARS
        and not is_ignored(path)
        and not is_test(path)
    }
    return sorted(found, key=lambda folder: (folder != ROOT, folder))


def is_ignored(path: str) -> bool:
    """Say whether a file is in a folder that detection passes over, such as `examples` or `vendor`."""
    return bool(_IGNORED_FOLDER.search(path))


def contains(outer: str, inner: str) -> bool:
    """Say whether one folder lies strictly inside another."""
    return outer != inner and (outer == ROOT or inner.startswith(f"{outer}/"))


def relative(outer: str, inner: str) -> str:
    """Return the path of a folder from one that contains it."""
    return inner if outer == ROOT else inner.removeprefix(f"{outer}/")


def run_in(folder: str, command: str, *, started_in: str) -> str:
    """Write a plain command so that it runs in one folder, though its check starts in another."""
    way = relpath(folder, started_in)
    return command if way == ROOT else f"env -C {shlex.quote(way)} {command}"


def name_in(section: dict[str, object]) -> str | None:
    """Return the `name` in a section of a manifest, if it has one."""
    name = section.get("name")
    return name if isinstance(name, str) else None
