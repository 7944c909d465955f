"""JUnit XML, as pytest, node:test, Vitest, nextest, Surefire and others write it."""

import re
from xml.parsers import expat

from jobs.verify.reports.row import Row, Status, Unreadable, count, plain

_START = re.compile(r"<testsuites?[\s/>]")
_END = re.compile(r".*(?:</testsuites?>|<testsuites?\b[^<>]*/>)", re.S)
_FORBIDDEN = re.compile(r"&#(?:x0*(?:1?[0-8bcef]|1[9ad])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.I)
_OUTCOMES: dict[str, Status] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_TODO = "Marked as to do."  # node:test reports such a test as both skipped and failed
_DEPTH = 100


def parse(text: str) -> list[Row]:
    # Only the root element is parsed: with no document type, no entity can be declared, fetched or expanded.
    start = _START.search(text)
    end = start and _END.match(text, start.start())
    if not end:
        raise Unreadable("it is not a complete JUnit document")
    reader = _Reader()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.open
    parser.EndElementHandler = reader.close
    parser.CharacterDataHandler = reader.text
    try:
        parser.Parse(f"<all>{_FORBIDDEN.sub('', plain(end[0]))}</all>", True)
    except expat.ExpatError as error:
        raise Unreadable(f"it is not well-formed XML ({error})") from None
    return reader.rows


class _Reader:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.suites: list[dict[str, str]] = []
        self.row: Row | None = None
        self.explaining = False

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testsuite":
            self.suites.append(attributes)
            if len(self.suites) > _DEPTH:
                raise Unreadable(f"its suites are nested more than {_DEPTH} deep")
        elif tag == "testcase":
            self.row = self._row(attributes)
            self.rows.append(self.row)
            count(self.rows)
        elif self.row and tag in _OUTCOMES and self.row.message != _TODO:
            if self.row.status in ("passed", "skipped"):
                self.row.status = _OUTCOMES[tag]
            said = attributes.get("message", "")
            self.row.whole_file |= said in ("collection failure", "collection skipped")
            self.explaining = attributes.get("type") != "todo"
            self.row.say(f"{said}\n" if self.explaining else _TODO)

    def close(self, tag: str) -> None:
        if tag == "testsuite":
            self.suites.pop()
        elif tag == "testcase":
            self.row = None
        elif tag in _OUTCOMES:
            self.explaining = False

    def text(self, text: str) -> None:
        if self.row and self.explaining:
            self.row.say(text)

    def _row(self, attributes: dict[str, str]) -> Row:
        name, suite = attributes.get("name", ""), attributes.get("classname", "")
        around = self.suites[-1] if self.suites else {}
        place = attributes.get("file") or around.get("file") or suite or name
        if suite == "test":  # node:test says this of every test, and escapes quotes twice
            suite = " > ".join(outer.get("name", "") for outer in self.suites)
            name, place = name.replace("&quot;", '"'), attributes.get("file", "")
        elif suite and name.startswith(f"{suite}."):  # a doctest, which keeps its name when its module is renamed
            name = name.removeprefix(f"{suite}.")
        elif " > " in name:  # Vitest
            block, _, name = name.rpartition(" > ")
            suite = block
        elif suite == name and " " in name:  # jest-junit
            suite = ""
        skipped = attributes.get("status") in ("skipped", "notrun", "disabled")
        return Row(name, "skipped" if skipped else "passed", suite, place)
