"""The Test Anything Protocol, with indented subtests."""

import re
from collections.abc import Iterable

from jobs.verify.reports.row import ENDED_EARLY, Row

_POINT = re.compile(r"( *)(not )?ok\b ?(\d*) ?(?:- )?(.*)")
_DIRECTIVE = re.compile(r"(?<!\\)# *(?:skip|todo)", re.I)
_TIME = re.compile(r" # time=\S+$")
_SUBTEST = re.compile(r"( *)# Subtest: (.*)")
_PLAN = re.compile(r"1\.\.(\d+)")
_ESCAPE = re.compile(r"\\([#\\])")


def parse(lines: Iterable[str]) -> list[Row]:
    rows: list[Row] = []
    blocks: dict[int, str] = {}  # the open subtests' names, by indentation
    planned: int | None = None
    points = depth = 0
    child_failed = False
    diagnosis = ""  # the line that will close the YAML block being read
    row = Row("")
    for line in lines:
        if diagnosis:
            if line == diagnosis:
                diagnosis = ""
            elif line.strip() == "type: 'suite'" and rows and rows[-1] is row and row.status != "failed":
                rows.pop()
            elif row.status == "failed":
                row.say(f"{line[depth:]}\n")
        elif line == f"{' ' * depth}  ---":
            diagnosis = line.replace("---", "...")
        elif found := _SUBTEST.match(line):
            blocks[len(found[1])] = _ESCAPE.sub(r"\1", found[2])
        elif found := _PLAN.match(line):
            planned = (planned or 0) + int(found[1][:9])
        elif line.startswith("Bail out!"):
            rows.append(Row("the test run", "error", message=line, whole_file=True))
        elif found := _POINT.match(line):
            is_parent, depth = len(found[1]) < depth, len(found[1])
            points += not depth
            blocks = {at: name for at, name in blocks.items() if at < depth}
            title, *directive = _DIRECTIVE.split(_TIME.sub("", found[4]), maxsplit=1)
            row = Row(_ESCAPE.sub(r"\1", title.strip()) or f"test {found[3]}", suite=" > ".join(blocks.values()))
            row.status = "skipped" if directive else "failed" if found[2] else "passed"
            # A parent counts only when it fails of itself.
            if not is_parent or (row.status == "failed" and not child_failed):
                rows.append(row)
            child_failed = depth > 0 and (child_failed or row.status == "failed")
        elif row.status == "failed" and line.lstrip().startswith("#"):
            row.say(f"{line}\n")
    if rows and planned != points:
        rows.append(Row("the test plan", "error", message=ENDED_EARLY, whole_file=True))
    return rows
