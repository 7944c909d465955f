"""Decides when added dependencies may be installed on top of a finished install, and with which commands. Pure.

That must give what a fresh clone would get. So nothing may be removed or bumped, since a package can leave importable
files behind; and setup may run only package managers, since a script may not expect to find its own earlier output.
"""

import json
import re
from collections.abc import Iterator, Sequence
from posixpath import basename

from jobs.config.files import Files, table
from jobs.environment.locks import LOCK_FILES, UnreadableLock, read_lock
from jobs.syntax import shell

_OPTIONS = r"( --?[\w-]+(=\S+)?)*"
# Steps as `shell.program` gives them. Each of the locked installs also removes what its lock file does not ask for.
_REPEATABLE = re.compile(
    r"(cd|export) .*|(\.|source) \S+/bin/activate|cp [^-\s]\S* \S+|(touch|mkdir -p) .*|ensurepip"
    rf"|uv sync(?!.* --inexact)(?=.* --(locked|frozen)\b){_OPTIONS}"
    rf"|(pnpm|yarn) install(?=.* --(frozen-lockfile|immutable)( |$)){_OPTIONS}"
    r"|(uv pip|pip3?) install( (-[recqU]|--(upgrade|quiet|only-deps|group=\S+)|[^-\s]\S*))+"
    rf"|go (mod download|build) ?[\w/ ]*|cargo fetch{_OPTIONS}"
)
_NPM_CI = re.compile(rf"npm ci{_OPTIONS}")
_NPM_KEPT_TO_ITS_LOCK = "git diff --quiet -- ':/*package-lock.json' ':/*npm-shrinkwrap.json'"  # wherever it lies
_POETRY_INSTALL = re.compile(rf"poetry install{_OPTIONS}")
_MAKES_A_VENV = re.compile(r"venv [^-\s]\S*")
_NODE_MANAGER = re.compile(r"\b(npm|pnpm|yarn)\b")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_LEAVES_NOTHING = re.compile(r"(npx )?((husky|lefthook|simple-git-hooks)( install)?|only-allow \w+)")

_DOWNLOAD_LISTS = ("go.mod", "go.sum", "Cargo.toml", "Cargo.lock")  # their compilers ignore what is not listed
_DEPENDENCY_TABLES = {
    *("dependencies", "devDependencies", "optionalDependencies"),
    *("dev-dependencies", "optional-dependencies", "dependency-groups"),
}
_CHECKSUM = re.compile(r"(?:sha\d+[-:]|checksum: )[\w+/=]+")


def commands_for_additions(commands: Sequence[str], files: Files) -> tuple[str, ...]:
    """Rewrite setup's commands to run on top of their own result. Return none if any of them cannot."""
    if any(map(_NODE_MANAGER.search, commands)) and _has_install_scripts(files):
        return ()
    rewritten = []
    for command in commands:
        steps = [_step_for_additions(step) for step in shell.steps(command)]
        if None in steps:
            return ()
        rewritten.append(" && ".join(step for each in steps for step in each or ()))
    return tuple(filter(None, rewritten))


def only_adds_dependencies(path: str, before: Files, after: Files) -> bool:
    """Tell whether a manifest or lock file keeps all that it said, and gains nothing but dependencies."""
    name = basename(path)
    if name in _DOWNLOAD_LISTS:
        return True
    if name in LOCK_FILES:
        return _keeps_every_package(name, before.text(path), after.text(path))
    if name in ("package.json", "pyproject.toml"):
        old, new = set(_entries(before.data(path))), set(_entries(after.data(path)))
        return bool(old) and old <= new and all(_DEPENDENCY_TABLES.intersection(keys) for keys, _ in new - old)
    if name.endswith(".txt"):
        old_lines, new_lines = _requirement_lines(before.text(path)), _requirement_lines(after.text(path))
        return old_lines <= new_lines and all(line[0].isalnum() for line in new_lines - old_lines)
    return False


def _has_install_scripts(files: Files) -> bool:
    """Tell whether installing runs a script of the project's own, other than one that sets up git's hooks."""
    packages = (table(files.data(path), "scripts") for path in files.paths if basename(path) == "package.json")
    scripts = (scripts[name] for scripts in packages for name in _INSTALL_SCRIPTS if name in scripts)
    return not all(_LEAVES_NOTHING.fullmatch(str(script)) for script in scripts)


def _step_for_additions(step: str) -> list[str] | None:
    call = " ".join(shell.program(step))
    if not shell.is_plain(step):
        return None
    if _NPM_CI.fullmatch(call):  # which would empty node_modules
        return [step.replace("npm ci", "npm install --package-lock --save"), _NPM_KEPT_TO_ITS_LOCK]
    if _POETRY_INSTALL.fullmatch(call):
        return [step.replace("poetry install", "poetry sync")]
    if _MAKES_A_VENV.fullmatch(call):
        return []
    return [step] if _REPEATABLE.fullmatch(call) else None


def _keeps_every_package(name: str, before: str, after: str) -> bool:
    try:
        keeps_versions = read_lock(name, before) <= read_lock(name, after)
    except UnreadableLock:
        return False
    return keeps_versions and set(_CHECKSUM.findall(before)) <= set(_CHECKSUM.findall(after))


def _entries(data: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each value of a manifest with the keys that lead to it. In a list of dependencies, each item is a value."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _entries(value, (*keys, key))
    else:
        items = data if isinstance(data, list) and _DEPENDENCY_TABLES.intersection(keys) else [data]
        yield from ((keys, json.dumps(item, default=str)) for item in items)


def _requirement_lines(text: str) -> set[str]:
    without_comments = re.sub(r"(?m)(^|\s)#.*", "", re.sub(r"\\\r?\n", "", text))
    return {line.strip() for line in without_comments.splitlines()} - {""}
