"""The document that `jest --json` and Vitest's JSON reporter write."""

import json
import re

from jobs.verify.reports.row import Row, Status, Unreadable, plain

_START = re.compile(r'\{\s*"(?:num[A-Z]\w+|testResults|success)"')
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}


def parse(text: str) -> list[Row]:
    start = _START.search(text)
    rows: list[Row] = []
    try:
        document, _ = json.JSONDecoder().raw_decode(text, start.start() if start else 0)
        for file in document["testResults"]:
            path, results = str(file["name"]), file["assertionResults"]
            for result in results:
                status = _STATUSES.get(result["status"], "skipped")
                row = Row(str(result["title"]), status, " > ".join(filter(None, result["ancestorTitles"])), path)
                row.say(plain("\n".join(result.get("failureMessages") or ())))
                rows.append(row)
            if file.get("status") == "failed" and all(result["status"] != "failed" for result in results):
                rows.append(Row(path, "error", place=path, whole_file=True))
                rows[-1].say(plain(file.get("message") or ""))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Unreadable(f"it is not Jest's JSON ({error!r})") from None
    return rows
