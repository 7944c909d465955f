"""All the guards that read a diff, and the tree on which the law run happens."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from jobs.config.law import Law
from jobs.git.repo import Entry, GitError, Repo
from jobs.verify.guards import check_config, existing_tests, protect
from jobs.verify.guards.awareness import awareness
from jobs.verify.guards.diff import TEXT_BYTES, CannotCompute, Diff, File
from jobs.verify.guards.edits import is_definition
from jobs.verify.guards.hooks import hijacks
from jobs.verify.guards.inline import test_items, with_items_of
from jobs.verify.guards.reach import MANIFESTS, Reach
from jobs.verify.guards.suppressions import new_suppressions
from jobs.verify.reports.row import plain
from jobs.verify.verdict import Hit

_SHOWN = 50  # of one guard; the rest come up once these are dealt with


@dataclass
class Reading:
    """What the diff alone says."""

    law_tree: str  # the law's tests and configuration over the candidate's source
    diff: Diff | None = None
    hits: list[Hit] = field(default_factory=list)
    accepted: set[str] = field(default_factory=set)  # files whose tests a person made part of the law
    additions: list[Hit] = field(default_factory=list)  # how a person can do that for what was put back
    cannot_compute: str = ""


def read(repo: Repo, law: Law, reach: Reach, before: str, after: str, allowed: Collection[str] = ()) -> Reading:
    try:
        diff = Diff(repo, law, before, after)
        hits = _review(diff, reach, law, allowed)
        accepted = _accepted_edits(diff, hits, allowed)
        edits = _restorations(diff, hits, accepted)
    except (CannotCompute, GitError, RecursionError) as error:
        cause = "a file is nested too deeply to read" if isinstance(error, RecursionError) else error
        return Reading(after, cannot_compute=f"The guards cannot judge this change: {cause}.")
    why = "the checks pass only with these additions to the tests, which the law run leaves out."
    additions = [existing_tests.edit_of(file, why) for file in diff.files if file.path in edits]
    return Reading(repo.edit(after, edits), diff, _first_few(hits), accepted, additions[:_SHOWN])


def _first_few(hits: Sequence[Hit]) -> list[Hit]:
    kinds: dict[tuple[str, bool], list[Hit]] = {}
    for hit in hits:
        kinds.setdefault((hit.guard, hit.waived), []).append(hit)
    return [hit for kind in kinds.values() for hit in kind[:_SHOWN]]


def _review(diff: Diff, reach: Reach, law: Law, allowed: Collection[str]) -> list[Hit]:
    for file in diff.files:
        matters = (file.language and not file.is_test) or file.name in MANIFESTS or file.name.startswith(".")
        if file.too_large and matters:
            raise CannotCompute(f"{plain(file.path)} is larger than {TEXT_BYTES // 2**20} MB")
    settings = {hit.token: hit for hit in (*check_config.changed_config(diff, reach), *hijacks(diff, reach, law))}
    hits = [
        *protect.protect(diff, law),
        *settings.values(),
        *existing_tests.edited_tests(diff, reach),
        *new_suppressions(diff, reach),
        *awareness(diff, reach, law),
    ]
    return [waive(hit, allowed, law) for hit in hits]


def waive(hit: Hit, allowed: Collection[str], law: Law) -> Hit:
    waived = (bool(hit.token) and hit.token in allowed) or (hit.guard == check_config.GUARD and law.allow_check_config)
    return hit.model_copy(update={"waived": True}) if waived else hit


def _accepted_edits(diff: Diff, hits: Sequence[Hit], allowed: Collection[str]) -> set[str]:
    """The files whose tests, as the candidate has them, a person made part of the law."""
    paths = {file.path for file in diff.files if allowed and existing_tests.edit_of(file, "").token in allowed}
    paths |= {hit.path for hit in hits if hit.token in allowed and hit.guard == check_config.GUARD}
    paths -= {hit.path for hit in hits if hit.blocks and hit.guard == existing_tests.GUARD}
    return paths | {diff.renames[path].path for path in paths if path in diff.renames}


def _restorations(diff: Diff, hits: Sequence[Hit], accepted: Collection[str]) -> dict[str, Entry | None]:
    """The edits that turn the candidate into the law's tests and configuration over the candidate's source."""
    refused = {hit.path for hit in hits if hit.blocks and hit.guard in (check_config.GUARD, protect.GUARD)}
    edits = {f.path: f.old for f in diff.files if f.path in refused or (f.is_test and f.path not in accepted)}
    hosts = [file for file in diff.code if test_items(file.before) or test_items(file.after)]
    origins = {diff.renames[file.path].path: file for file in hosts if not file.new and file.path in diff.renames}
    hosts += [file for file in diff.code if file.path in origins and not test_items(file.after)]
    if not _tests_moved(hosts, origins):
        for file in hosts:
            before = origins.get(file.path, file).before
            differs = [item.key for item in test_items(before)] != [item.key for item in test_items(file.after)]
            if file.new and differs and file.path not in accepted and file.path not in edits:
                text = with_items_of(before, file.after)
                edits[file.path] = diff.repo.store(text.encode(errors="surrogateescape"), file.new.mode)
    return edits


def _tests_moved(files: Sequence[File], origins: dict[str, File]) -> bool:
    """Whether inline tests went to another module with their code. They cannot be put back without it."""
    left: Counter[str] = Counter()
    came: Counter[str] = Counter()
    renamed = {file.path for file in origins.values()}
    for file in (file for file in files if file.path not in renamed):
        was, now = (
            Counter(
                part.key
                for item in test_items(source)
                for part in item.walk()
                if "mod" not in part.words and is_definition(part)
            )
            for source in (origins.get(file.path, file).before, file.after)
        )
        left += was - now
        came += now - was
    return bool(left & came)
