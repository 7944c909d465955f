"""All the guards that read a diff, and the tree on which the law run happens."""

from collections import Counter
from collections.abc import Collection, Sequence

from jobs.config.law import Law
from jobs.git.repo import Entry
from jobs.verify.guards import check_config, existing_tests, protect
from jobs.verify.guards.awareness import awareness
from jobs.verify.guards.diff import TEXT_BYTES, CannotCompute, Diff, File
from jobs.verify.guards.hooks import hijacks
from jobs.verify.guards.inline import test_items, with_items_of
from jobs.verify.guards.reach import Reach
from jobs.verify.guards.suppressions import new_suppressions
from jobs.verify.verdict import Hit


def review(diff: Diff, reach: Reach, law: Law, allowed: Collection[str] = ()) -> list[Hit]:
    """Raises CannotCompute."""
    if large := next((file for file in diff.code if file.too_large), None):
        raise CannotCompute(f"{large.path} is source of more than {TEXT_BYTES // 2**20} MB")
    try:
        hits = [
            *protect.protect(diff, law),
            *{
                hit.path: hit for hit in (*hijacks(diff, reach, law), *check_config.changed_config(diff, reach))
            }.values(),
            *existing_tests.edited_tests(diff, reach),
            *new_suppressions(diff, reach),
            *awareness(diff, reach, law),
        ]
    except RecursionError:
        raise CannotCompute("a changed file is nested too deeply to read") from None
    return [waive(hit, allowed, law) for hit in hits]


def waive(hit: Hit, allowed: Collection[str], law: Law) -> Hit:
    waived = (bool(hit.token) and hit.token in allowed) or (hit.guard == check_config.GUARD and law.allow_check_config)
    return hit.model_copy(update={"waived": True}) if waived else hit


def accepted_edits(diff: Diff, hits: Sequence[Hit], allowed: Collection[str]) -> set[str]:
    """The files whose tests, as the candidate has them, a person made part of the law."""
    paths = {file.path for file in diff.files if allowed and existing_tests.edit_of(file, "").token in allowed}
    paths |= {hit.path for hit in hits if hit.waived and hit.guard == check_config.GUARD}
    paths -= {hit.path for hit in hits if hit.blocks and hit.guard == existing_tests.GUARD}
    return paths | {diff.renames[path].path for path in paths if path in diff.renames}


def restorations(diff: Diff, hits: Sequence[Hit], accepted: Collection[str]) -> dict[str, Entry | None]:
    """The edits that turn the candidate into the law's tests and configuration over the candidate's source."""
    refused = {hit.path for hit in hits if hit.blocks and hit.guard in (check_config.GUARD, protect.GUARD)}
    edits = {f.path: f.old for f in diff.files if f.path in refused or (f.is_test and f.path not in accepted)}
    rust = [file for file in diff.code if file.language == "rust"]
    origins = {diff.renames[file.path].path: file for file in rust if not file.new and file.path in diff.renames}
    if not _tests_moved(rust, origins):
        for file in rust:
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
            Counter(part.key for item in test_items(source) for part in item.walk() if "fn" in part.words)
            for source in (origins.get(file.path, file).before, file.after)
        )
        left += was - now
        came += now - was
    return bool(left & came)
