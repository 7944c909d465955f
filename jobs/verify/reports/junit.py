"""Parses JUnit XML, as pytest, node:test, Vitest, nextest, Surefire and others write it."""

import re
from dataclasses import replace
from xml.parsers import expat

from jobs.verify.output import strip_control
from jobs.verify.reports.result import ReportedTest, TestStatus, UnreadableReport, check_count

_START = re.compile(r"<testsuites?[\s/>]")
_END = re.compile(r".*(?:</testsuites?>|<testsuites?\b[^<>]*/>)", re.S)
_FORBIDDEN = re.compile(r"&#(?:x0*(?:1?[0-8bcef]|1[9ad])|0*(?:[0-8]|1[124-9]|2\d|3[01]));", re.I)
_SCRIPT = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte)$")
_OUTCOMES: dict[str, TestStatus] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_TODO = "Marked as to do."  # node:test reports such a test as both skipped and failed
_MAX_DEPTH = 100


def parse(text: str) -> list[ReportedTest]:
    """List the tests in the document, whatever was printed enclosing it."""
    # Only the root element is parsed: with no document type, no entity can be declared, fetched or expanded.
    start = _START.search(text)
    end = start and _END.match(text, start.start())
    if not end:
        raise UnreadableReport("it is not a complete JUnit document")
    handler = _JUnitHandler()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = handler.open
    parser.EndElementHandler = handler.close
    parser.CharacterDataHandler = handler.text
    try:
        parser.Parse(f"<all>{_FORBIDDEN.sub('', strip_control(end[0]))}</all>", True)
    except expat.ExpatError as error:
        raise UnreadableReport(f"it is not well-formed XML ({error})") from None
    return handler.tests


class _JUnitHandler:
    """Collects tests from the XML parser's events."""

    def __init__(self) -> None:
        self.tests: list[ReportedTest] = []
        self.suites: list[dict[str, str]] = []
        self.test: ReportedTest | None = None
        self.in_failure_text = False

    def open(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testsuite":
            self.suites.append(attributes)
            if len(self.suites) > _MAX_DEPTH:
                raise UnreadableReport(f"its suites are nested more than {_MAX_DEPTH} deep")
        elif tag == "testcase":
            self.test = self._new_test(attributes)
            self.tests.append(self.test)
            check_count(self.tests)
        elif self.test and tag in _OUTCOMES and self.test.message != _TODO:
            if tag == "failure" and self.test.status == "failed":  # another subtest: one more is a new failure
                self.test = replace(self.test, message="")
                self.tests.append(self.test)
                check_count(self.tests)
            if self.test.status in ("passed", "skipped"):
                self.test.status = _OUTCOMES[tag]
            message = attributes.get("message", "")
            if message in ("collection failure", "collection skipped"):
                self.test.whole_file = True
            self.in_failure_text = attributes.get("type") != "todo"
            self.test.add_message(f"{message}\n" if self.in_failure_text else _TODO)

    def close(self, tag: str) -> None:
        if tag == "testsuite":
            self.suites.pop()
        elif tag == "testcase":
            self.test = None
        elif tag in _OUTCOMES:
            self.in_failure_text = False

    def text(self, text: str) -> None:
        if self.test and self.in_failure_text:
            self.test.add_message(text)

    def _new_test(self, attributes: dict[str, str]) -> ReportedTest:
        name = attributes.get("name", "")
        suite = attributes.get("classname", "")
        enclosing = self.suites[-1] if self.suites else {}
        location = attributes.get("file") or enclosing.get("file") or suite or name
        if suite == "test":  # node:test says this of every test, and escapes quotes twice
            suite = " > ".join(outer.get("name", "") for outer in self.suites)
            name = name.replace("&quot;", '"')
            location = attributes.get("file", "")
        elif suite and name.startswith(f"{suite}."):  # a doctest, which keeps its name when its module is renamed
            name = name.removeprefix(f"{suite}.")
        elif " > " in name and _SCRIPT.search(suite):  # Vitest, whose class is the file
            suite, _, name = name.rpartition(" > ")
        elif suite == name and " " in name:  # jest-junit
            suite = ""
        skipped = attributes.get("status") in ("skipped", "notrun", "disabled")
        return ReportedTest(name, "skipped" if skipped else "passed", suite, location)
