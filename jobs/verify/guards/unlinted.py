"""Ways to keep code where a linter does not look."""

import contextlib
import re
from collections.abc import Iterator
from itertools import islice

from jobs.config.patterns import matches
from jobs.git.repo import SYMLINK
from jobs.verify.guards import tools
from jobs.verify.guards.diff import Diff, File
from jobs.verify.guards.reach import Reach
from jobs.verify.guards.source import Source, language_of

_UNLINTED = re.compile(r"(?:^|/)(?:_build|dist|buck-out|\.(?:tox|nox|eggs|direnv|pyenv|vscode|\w+_cache))/")
_IGNORE_FILES = {".gitignore": tools.LINTERS - {"tsc", "mypy", "clippy", "rustfmt", "gofmt"}, ".ignore": tools.LINTERS}
_DEFINES = re.compile(r"^(?:def \w+\(|class \w+[(:]|\w+ = lambda\b)", re.M)
_RUNS_A_FILE = re.compile(r"\brun_path\b|\bSourceFileLoader\b|(?<![.\w])exec\(")
_BRACES = re.compile(r"\{([^{}]*)\}")
_SPELLINGS = 100


def hidden_by(file: File, diff: Diff, reach: Reach) -> str:
    """What this file keeps from a linter, if anything."""
    is_linted = any(reach.uses(linter, file.path) for linter in tools.LINTERS)
    if is_linted and _is_run_as_python(file, diff):
        return "its code"
    if file.new and file.new.mode == SYMLINK and file.language and language_of(file.after.text) != file.language:
        return "its code" if is_linted else ""
    if not file.old and file.language and reach.uses("ruff", file.path) and (skipped := _UNLINTED.search(file.path)):
        folder = file.path[: skipped.end()]
        return (
            "its code" if file.language == "python" and not any(p.startswith(folder) for p in reach.files.paths) else ""
        )
    if not any(reach.uses(linter, file.path) for linter in _IGNORE_FILES.get(file.name, ())):
        return ""
    prefix = "" if file.folder == "." else f"{file.folder}/"
    now, before = (_patterns(source) for source in (file.after, file.before))
    if set(now) <= set(before) and not any(line.startswith("!") for line in before):
        return ""
    inside = (path.removeprefix(prefix) for path in diff.repo.files(diff.after) if path.startswith(prefix))
    return next((prefix + p for p in inside if language_of(p) and matches(p, now) and not matches(p, before)), "")


def _patterns(source: Source) -> tuple[str, ...]:
    """Git passes over a pattern that it cannot read, and so does this."""
    readable = []
    for line in source.lines:
        spellings = list(islice(_spellings(line.rstrip()), _SPELLINGS + 1))
        for pattern in spellings if len(spellings) <= _SPELLINGS else ["*"]:
            with contextlib.suppress(ValueError, re.error):
                matches("x", (pattern,))
                readable.append(pattern)
    return tuple(readable)


def _spellings(pattern: str) -> Iterator[str]:
    """Linters read `{a,b}` as either name, though git does not."""
    if not (braces := _BRACES.search(pattern)):
        yield pattern
        return
    for choice in braces[1].split(","):
        yield from _spellings(pattern[: braces.start()] + choice + pattern[braces.end() :])


def _is_run_as_python(file: File, diff: Diff) -> bool:
    if file.language or file.is_test or not _DEFINES.search(file.after.text) or _DEFINES.search(file.before.text):
        return False
    return any(_RUNS_A_FILE.search(other.after.code) for other in diff.code if other.language == "python")
