"""The files that an engine changed, read once for all the guards."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import basename, dirname, splitext
from typing import NamedTuple

from jobs.config.run_config import RunConfig
from jobs.git.repo import SUBMODULE, SYMLINK, Repo, TreeEntry
from jobs.loop.verdict import Violation
from jobs.object_ids import TreeId
from jobs.redact import MARK, redact, redact_name
from jobs.syntax.languages import Language
from jobs.syntax.source import SourceFile
from jobs.syntax.tree import SyntaxNode
from jobs.verify.digest import digest
from jobs.verify.guards.support_files import SupportFinder
from jobs.verify.output import strip_control

MAX_FILE_BYTES = 8 * 2**20
MAX_DIFF_BYTES = 256 * 2**20
_MAX_REMOVED_FILES = 200  # past this many, only exact renames are looked for
_MAX_ADDED_FILES = 1000  # that a removed file is compared with
_MAX_NAME_LENGTH = 60
_MAX_QUOTED_LINE = 200


class CannotCompute(Exception):
    """A guard has no answer, so the verdict is inconclusive."""


@dataclass
class ChangedFile:
    """One path in a diff. `before` and `after` are empty where there is no file, or it is too large to read."""

    path: str
    old: TreeEntry | None
    new: TreeEntry | None
    is_test: bool
    before: SourceFile
    after: SourceFile
    too_large: bool = False
    changed_helpers: dict[str, SyntaxNode] = field(default_factory=dict)  # as they were, by name; see support_files.py

    @property
    def name(self) -> str:
        """The last part of the path."""
        return basename(self.path)

    @property
    def folder(self) -> str:
        """The folder that it is in, which is "." at the root."""
        return dirname(self.path) or "."

    @property
    def language(self) -> Language | None:
        """Its language, or None if it is not code."""
        return self.after.language

    @property
    def is_link(self) -> bool:
        """Whether it is now a symbolic link, whose target is `after.text`."""
        return self.new is not None and self.new.mode == SYMLINK

    def violation(self, guard: str, message: str, *, line: int | None = None, asks: bool = False) -> Violation:
        """Make an objection to this file, which a person can accept for its present content."""
        return Violation(
            guard=guard,
            name=typeable(self.path),
            token=f"{guard}:{digest(self.path, self.new)}",
            message=strip_control(message),
            path=strip_control(self.path),
            line=line,
            asks=asks,
        )


class FlaggedLine(NamedTuple):
    """A line of a changed file that a guard objects to."""

    file: ChangedFile
    line: int
    message: str


def line_violations(guard: str, flagged: Iterable[FlaggedLine]) -> list[Violation]:
    """Make objections to single lines, each of which a person can accept whatever else changes in its file."""
    occurrences: Counter[tuple[str, str]] = Counter()
    violations = []
    for file, line, message in flagged:
        text = file.after.lines[line - 1].strip()
        content = (file.path, text)
        occurrences[content] += 1
        quoted = f"{file.path}:{line}: {message}\n    {text[:_MAX_QUOTED_LINE]}"
        identity = {
            "name": f"{typeable(file.path)}:{line}",
            "token": f"{guard}:{digest(content, occurrences[content])}",
        }
        violations.append(file.violation(guard, quoted, line=line, asks=True).model_copy(update=identity))
    return violations


def typeable(text: str) -> str:
    """Turn any text into one short word that survives a comment and a shell, for a person to type after `allow`."""
    word = re.sub(r"[^\w./:@+-]+", "-", text, flags=re.A).strip("-")
    if redact(text) != text or redact(word) != word:  # a ledger would change the word, and it could not be typed
        shown = re.sub(r"[^\w.]+", "-", redact(text), flags=re.A).strip("-")
        return f"{redact(shown).replace(MARK, 'redacted')[-52:]}-{digest(redact_name(text))[:6]}".lstrip("-")
    if 0 < len(word) <= _MAX_NAME_LENGTH and text.isascii():
        return word
    return f"{word[-52:]}-{digest(text)[:6]}".lstrip("-")


class Diff:
    """The difference between two trees, with both versions of each file. Raises CannotCompute if it is too large."""

    def __init__(self, repo: Repo, config: RunConfig, before: TreeId, after: TreeId) -> None:
        self.repo = repo
        self.before = before
        self.after = after
        changes = repo.changes(before, after)
        blobs = {entry.oid for _, *pair in changes for entry in pair if entry and entry.mode != SUBMODULE}
        texts = _read_small_blobs(repo, blobs)
        too_large = blobs - texts.keys()
        self.support = support = SupportFinder(repo, config, before)

        def source(path: str, entry: TreeEntry | None) -> SourceFile:
            return SourceFile(path, texts.get(entry.oid, "") if entry else "")

        self.files = [
            ChangedFile(
                path=path,
                old=old,
                new=new,
                is_test=config.is_test(path) or (support.is_support(path) if old else support.is_shadowed_by(path)),
                before=source(path, old),
                after=source(path, new),
                too_large=any(entry and entry.oid in too_large for entry in (old, new)),
            )
            for path, old, new in changes
        ]
        for file in self.code:
            file.changed_helpers = dict(support.changed_helpers(file.before, file.after))

    @cached_property
    def code(self) -> list[ChangedFile]:
        """The changed source files that are not tests."""
        return [file for file in self.files if file.language and not file.is_test]

    @cached_property
    def renames(self) -> dict[str, ChangedFile]:
        """For a removed file's path, the added file that has most of its lines."""
        removed = [file for file in self.files if not file.new]
        added = [file for file in self.files if not file.old]
        by_entry = {file.new: file for file in added}
        renames = {file.path: by_entry[file.old] for file in removed if file.old in by_entry}
        if len(removed) > _MAX_REMOVED_FILES:
            return renames
        candidates = [(file, set(file.after.lines)) for file in added[:_MAX_ADDED_FILES]]
        for file in removed:
            if file.path not in renames and (similar := _most_similar(file, candidates)):
                renames[file.path] = similar
        return renames


def _read_small_blobs(repo: Repo, blobs: Collection[str]) -> dict[str, str]:
    if not blobs:
        return {}
    asked = "".join(f"{oid}\n" for oid in blobs).encode()
    rows = repo.git_text("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=asked)
    sizes = {oid: int(size) for oid, size in map(str.split, rows.splitlines())}
    small = sorted(oid for oid in blobs if sizes[oid] <= MAX_FILE_BYTES)
    if sum(sizes[oid] for oid in small) > MAX_DIFF_BYTES:
        raise CannotCompute(f"it is larger than {MAX_DIFF_BYTES // 2**20} MB")
    contents = zip(small, repo.blobs(small), strict=True)
    return {oid: (content or b"").decode("utf-8-sig", errors="surrogateescape") for oid, content in contents}


def _most_similar(removed: ChangedFile, candidates: Iterable[tuple[ChangedFile, set[str]]]) -> ChangedFile | None:
    """Find the file of the same type that has most of a removed file's lines, if any has more than half."""
    lines = {line for line in removed.before.lines if line.strip()}
    suffix = splitext(removed.path)[1]
    shares = [(len(lines & theirs), file) for file, theirs in candidates if file.path.endswith(suffix)]
    shared, best = max(shares, key=lambda pair: pair[0], default=(0, None))
    return best if shared * 2 > len(lines) else None
