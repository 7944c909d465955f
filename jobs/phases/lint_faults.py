"""Pick out what linters and compilers say about a run's own work."""

from collections.abc import Collection, Sequence

from jobs.loop.verdict import CheckResult

MAX_FAULTS = 25


def complaints_about(files: Collection[str], checks: Sequence[CheckResult]) -> list[str]:
    """Return what the failing linters and compilers say about these files."""
    return [
        f"{check.name}: {note.path}:{note.line}: {note.message}"
        for check in checks
        if check.blocks and not check.runs_tests
        for note in check.annotations
        if note.path in files
    ]


def faults_only_in(files: Collection[str], checks: Sequence[CheckResult]) -> list[str]:
    """Return the complaints of those checks that complain of no other file."""
    confined = [check for check in checks if all(note.path in files for note in check.annotations)]
    return complaints_about(files, confined)[:MAX_FAULTS]


def without_old_complaints(check: CheckResult, on_base: Sequence[CheckResult]) -> CheckResult:
    """Drop what a linter said of the base too. If that is all that it says, it blocks nothing."""
    before = next((each for each in on_base if each.name == check.name), None)
    if check.runs_tests or before is None or not check.status == before.status == "failed":
        return check
    gained = check.complaints - before.complaints
    fresh = tuple(note for note in check.annotations if (note.path, note.message) in gained)
    return check.model_copy(update={"annotations": fresh, "quarantined": check.quarantined or not fresh})
