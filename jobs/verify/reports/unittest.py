"""What `python -m unittest -v` prints."""

import re
from collections.abc import Iterable

from jobs.verify.reports.row import ENDED_EARLY, Row

_NAME = r"([\w.]+) \(([\w.<>]*)\)"
_STARTED = re.compile(rf"(?:^| \.\.\. ){_NAME}(?=$| \.\.\. )")
_OUTCOME = re.compile(r"(?:^| \.\.\. )(ok$|skipped ['\"].*|expected failure$|unexpected success$)")
_REPORTED = re.compile(rf"(FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}")
_RAN = re.compile(r"Ran \d+ tests? in ")
_LOADER = "unittest.loader."


def parse(lines: Iterable[str]) -> list[Row]:
    rows: list[Row] = []
    running: dict[tuple[str, str], Row] = {}
    current: Row | None = None
    explained: Row | None = None
    announced = ""  # a line with a name alone: the test's docstring follows, or it is a test's own output
    for line in lines:
        if _RAN.match(line):
            rows += running.values()
            running, current, explained = {}, None, None
        elif found := _REPORTED.match(line):
            explained = running.setdefault((found[2], found[3]), _row(found[2], found[3]))
            explained.status = "error" if found[1] == "ERROR" else "failed"
        elif explained:
            explained.say("" if line.startswith(("-----", "=====")) else f"{line}\n")
        else:
            if " ... " in line:
                for name, owner in _STARTED.findall(announced) + _STARTED.findall(line):
                    current = running.setdefault((name, owner), _row(name, owner))
            announced = "" if " ... " in line and line.endswith(" ... ") else line
            if current and (outcome := _OUTCOME.search(line)):
                if outcome[1].startswith(("skipped", "expected")) and not line.startswith(" "):
                    current.status, current.message = "skipped", outcome[1]
                current = None
    # Failures are listed at the end, so a run with no end has passed nothing.
    for row in running.values():
        row.status, row.message = "error", row.message or ENDED_EARLY
    return [*rows, *running.values()]


def _row(name: str, owner: str) -> Row:
    if owner.startswith(_LOADER):
        return Row(name, place=name, whole_file=True)
    suite = owner.removesuffix(f".{name}")
    return Row(name, suite=suite, place=suite, whole_file=name in ("setUpClass", "setUpModule"))
