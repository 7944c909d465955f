"""What `cargo test` prints."""

import re
from collections.abc import Iterable

from jobs.verify.reports.row import ENDED_EARLY, Row, Status

_TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+)|Doc-tests )")
_RUNNING = re.compile(r"running \d+ tests?$")
_RESULT = re.compile(r"test (.+?)(?: - should panic)? \.\.\. (.*)")
_OUTCOME = re.compile(r"(ok|FAILED)$|(ignored)\b")
_OUTPUT = re.compile(r"---- (.+) stdout ----")
_DOCTEST = re.compile(r"(\S+) - (?:\S*::)?(.*)")
_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def parse(lines: Iterable[str]) -> list[Row]:
    rows: list[Row] = []
    by_name: dict[str, Row] = {}
    target = ""
    unfinished: Row | None = None  # stands for a test binary until that prints its summary
    pending: Row | None = None  # a test whose own output came before its outcome
    explained: Row | None = None
    compiler = Row("the test build", "error", whole_file=True)
    for line in lines:
        if found := _TARGET.match(line):
            target, by_name, explained = found[1] or "", {}, None
        elif _RUNNING.match(line):
            rows += [unfinished] if unfinished else []
            unfinished = Row(target or "doctests", "error", place=target, message=ENDED_EARLY, whole_file=True)
        elif line.startswith("test result: "):
            unfinished = explained = pending = None
        elif found := _OUTPUT.match(line):
            explained = by_name.get(found[1])
        elif line in ("failures:", "successes:"):
            explained = None
        elif explained:
            explained.say(f"{line}\n")
        elif unfinished:
            if found := _RESULT.match(line):
                pending = by_name[found[1]] = _row(found[1], target)
                rows.append(pending)
            if pending and (outcome := _OUTCOME.match(found[2] if found else line)):
                pending.status, pending = _STATUSES[outcome[1] or outcome[2]], None
        elif compiler.message or line.startswith("error"):
            compiler.say(f"{line}\n")
    if "could not compile" in compiler.message:
        rows.append(compiler)
    return [*rows, unfinished] if unfinished else rows


def _row(name: str, target: str) -> Row:
    if doctest := _DOCTEST.match(name):
        return Row(doctest[2] if doctest[2][:1] != "(" else f"doc {doctest[2]}", "error", doctest[1], doctest[1])
    module, _, function = name.rpartition("::")
    # Which file holds a module is the compiler's secret, unless the target is a file of tests with no modules.
    return Row(function, "error", module or target, "" if module else target)
