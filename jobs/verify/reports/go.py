"""The events of `go test -json`."""

import json
from collections.abc import Iterable

from jobs.verify.reports.row import ENDED_EARLY, Row, Status

_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


def parse(lines: Iterable[str]) -> list[Row]:
    rows: dict[tuple[str, str], Row] = {}
    ended: set[tuple[str, str]] = set()
    compiler = Row("")
    for line in lines:
        try:
            event = json.loads(line)
            action, output = str(event["Action"]), str(event.get("Output", ""))
        except (ValueError, KeyError, TypeError, RecursionError):
            compiler.say(f"{line}\n")  # before Go 1.24, build errors are plain text
            continue
        if action.startswith("build-"):
            compiler.say(output)
            continue
        key = package, test = str(event.get("Package", "")), str(event.get("Test", ""))
        row = rows.setdefault(key, Row(test or package, "error", package, package, whole_file=not test))
        if action in _STATUSES:
            if key not in ended or row.status != "failed":  # with -count, one failure is enough
                row.status = _STATUSES[action]
            ended.add(key)
        elif not output.startswith(("=== ", "--- ")):
            row.say(output)
    explained = {row.suite for row in rows.values() if not row.whole_file and row.status in ("failed", "error")}
    for key, row in rows.items():
        if key not in ended:
            row.say(ENDED_EARLY)
        elif row.whole_file and row.status == "failed":
            row.status = "error"
            row.say(compiler.message)
    return [
        row for row in rows.values() if not row.whole_file or (row.status == "error" and row.suite not in explained)
    ]
