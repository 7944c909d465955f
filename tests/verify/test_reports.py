"""Reading each runner's results, and telling tests apart."""

import json
import random
import subprocess
import sys

import pytest

from jobs.loop.cases import TestRef, find
from jobs.loop.verdict import Case
from jobs.verify.feedback import annotate_output, repair_output
from jobs.verify.reports.paths import PathResolver
from jobs.verify.reports.read import parse_report, to_cases
from jobs.verify.reports.result import UnreadableReport

FILES = {"tests/test_a.py", "web/a.test.ts", "src/a.ts", "pkg/sum/sum_test.go", "tests/api.rs", "src/lib.rs"}
PATHS = PathResolver(lambda: FILES, ".")


def read(form, text):
    return to_cases(parse_report(form, text.encode()), check="c", report_format=form, root="/w", paths=PATHS)


def brief(form, text):
    return [(case.file or case.folder, case.name, case.status) for case in read(form, text)]


def go(*events):
    keys = ("Action", "Test", "Output")
    return "\n".join(json.dumps({"Package": "x.invalid/m/pkg/sum", **dict(zip(keys, e, strict=False))}) for e in events)


def test_junit_from_pytest_vitest_and_node():
    report = """\ufeff<?xml version="1.0"?><testsuites><testsuite name="pytest">
      <testcase classname="tests.test_a.TestX" name="test_é[1]"><system-out>noise</system-out></testcase>
      <testcase classname="web/a.test.ts" name="sums &gt; adds"><failure message="\x1b[31mno&#27;"/></testcase>
      <testcase classname="test" name="soon"><skipped type="todo"/><failure/></testcase>
      </testsuite><testcase classname="test" name="/w/web/a.test.ts"><error/></testcase>
    </testsuites>"""
    assert brief("junit", report) == [
        ("tests/test_a.py", "test_é[1]", "passed"),
        ("web/a.test.ts", "adds", "failed"),
        ("", "soon", "skipped"),
        ("web/a.test.ts", "web/a.test.ts", "error"),
    ]
    assert [case.whole_file for case in read("junit", report)] == [False, False, False, True]


@pytest.mark.parametrize(
    "report",
    [
        '<!DOCTYPE x [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><testsuite><testcase name="&b;"/></testsuite>',
        '<!DOCTYPE x [<!ENTITY a SYSTEM "a.txt">]><testsuite>&a;</testsuite>',
        "<testsuite>" * 1000 + "</testsuite>" * 1000,
        '<testsuite><testcase name="cut',
        "all passed",
    ],
    ids=["expansion", "external", "deep", "cut", "text"],
)
def test_junit_that_is_hostile_or_broken_is_unreadable(report):
    with pytest.raises(UnreadableReport):
        read("junit", report)


def test_ten_thousand_tests_are_all_read():
    cases = "".join(f'<testcase classname="tests.test_a" name="test_x[{n}]"/>' for n in range(10_000))
    assert (
        len(find(TestRef(file="tests/test_a.py", name="test_x"), read("junit", f"<testsuite>{cases}</testsuite>")))
        == 10_000
    )


def test_a_test_that_is_named_after_the_workspace_has_one_name_in_all_of_them():
    report = "ok 1 - relative('/w','/w/dist') is not '/web'\n1..1\n"

    assert [case.name for case in read("tap", report)] == ["relative('.','dist') is not '/web'"]


def test_go_events():
    events = go(("run", "TestA"), ("output", "TestA", "    sum_test.go:9: no\n"), ("fail", "TestA"), ("fail",))
    assert brief("go-json", events) == [("pkg/sum", "TestA", "failed")]
    assert brief("go-json", go(("run", "TestA"), ("pass",))) == [("pkg/sum", "TestA", "error")]
    (unbuilt,) = read("go-json", "sum.go:3: undefined: x\n" + go(("fail",)))
    assert unbuilt.whole_file and "undefined: x" in unbuilt.message


def test_jests_json():
    results = [
        {
            "title": "adds",
            "ancestorTitles": ["sums"],
            "status": "failed",
            "failureMessages": ["at /w/web/a.test.ts:7:3"],
        },
        {"title": "later", "ancestorTitles": [], "status": "todo"},
    ]
    files = [{"name": "/w/web/a.test.ts", "assertionResults": results}]
    files.append({"name": "/w/src/a.ts", "status": "failed", "message": "no module", "assertionResults": []})
    cases = read("jest-json", "> jest\n" + json.dumps({"numFailedTests": 1, "testResults": files}))
    assert [(case.status, case.line, case.whole_file) for case in cases] == [
        ("failed", 7, False),
        ("skipped", None, False),
        ("error", None, True),
    ]


def test_cargos_output():
    printed = """     Running tests/api.rs (target/debug/deps/api-1)
running 4 tests
test a ... ok
test deep::b - should panic ... FAILED
test c ... ignored, slow
test d ... its own output
ok
---- deep::b stdout ----
test e ... ok
test result: FAILED. 2 passed
   Doc-tests sums
running 1 test
"""
    expected = [("a", "passed"), ("b", "failed"), ("c", "skipped"), ("d", "passed"), ("doctests", "error")]
    assert [(name, status) for _, name, status in brief("cargo", printed)] == expected


def test_unittests_output():
    printed = """test_a (tests.test_a.T.test_a) ... noise
ok
test_b (tests.test_a.T.test_b)
Its docstring. ... skipped 'why'
test_c (tests.test_a.T.test_c) ... 
  test_c (tests.test_a.T.test_c) (n=1) ... FAIL
test_d (tests.test_a.T) ... ok
FAIL: test_c (tests.test_a.T.test_c) (n=1)
AssertionError
"""  # noqa: W291
    assert [case.status for case in read("unittest", f"{printed}Ran 4 tests in 1s\n")] == [
        "passed",
        "skipped",
        "failed",
        "passed",
    ]
    assert {case.status for case in read("unittest", printed)} == {"error"}


@pytest.mark.parametrize("docstring", ["", '"""Its docstring."""'])
def test_a_skipped_subtest_does_not_make_its_test_a_skipped_one(tmp_path, docstring):
    source = f"""import unittest
class T(unittest.TestCase):
    def test_a(self):
        {docstring}
        for backend in ("ours", "missing", "absent"):
            with self.subTest(backend):
                if backend != "ours":
                    self.skipTest("not installed")
    def test_b(self):
        {docstring}
        self.skipTest("all of it")
    def test_c(self):
        {docstring}
        with self.subTest(n=1):
            self.skipTest("not installed")
        with self.subTest(n=2):
            self.fail()
"""
    (tmp_path / "test_a.py").write_text(source)
    done = subprocess.run([sys.executable, "-m", "unittest", "-v"], cwd=tmp_path, capture_output=True, check=False)

    assert [case.status for case in read("unittest", done.stderr.decode())] == ["passed", "skipped", "failed"]


def test_tap():
    printed = "# Subtest: sums\n    ok 1 - a \\# b\n    not ok 2 - c\n      ---\n      ok: no\n      ...\n"
    printed += "    1..2\nnot ok 1 - sums\nok 2 d # SKIP\n"
    cases = read("tap", f"{printed}1..2\n")
    assert [(case.suite, case.name, case.status) for case in cases] == [
        ("sums", "a # b", "passed"),
        ("sums", "c", "failed"),
        ("", "d", "skipped"),
    ]
    assert read("tap", f"{printed}1..3\n")[-1].status == "error"


@pytest.mark.parametrize(
    ("file", "name", "count"),
    [
        ("tests/test_a.py", "test_x", 2),
        ("./tests/test_a.py", "TestK::test_x", 2),
        ("tests/test_a.py", "TestK.test_x[1]", 1),
        ("tests/test_a.py", "TestOther::test_x", 0),
        ("tests/test_b.py", "test_x", 0),
        ("web/a.test.ts", "sums > adds 1 and 2", 1),
        ("web/a.test.ts", "sums adds 1 and 2", 1),
        ("web/a.test.ts", "adds %i and %i", 1),
        ("web/a.test.ts", "and 2", 0),
        ("web/a.test.ts", "calls sum()", 1),
        ("tests/test_a.py", "test_x()", 2),
        ("pkg/sum/sum_test.go", "TestAdd", 2),
        ("pkg/sum/sum_test.go", "TestAdd/two words", 1),
        ("pkg/other/sum_test.go", "TestAdd", 0),
    ],
)
def test_a_test_is_found_as_a_model_would_name_it(file, name, count):
    known = [
        *({"file": "tests/test_a.py", "suite": "tests.test_a.TestK", "name": f"test_x[{n}]"} for n in (1, 2)),
        {"file": "web/a.test.ts", "suite": "sums", "name": "adds 1 and 2"},
        {"file": "web/a.test.ts", "suite": "sums", "name": "calls sum()"},
        *({"folder": "pkg/sum", "name": name} for name in ("TestAdd", "TestAdd/two_words")),
    ]
    cases = [Case(check="c", status="passed", **fields) for fields in known]
    assert len(find(TestRef(file=file, name=name), cases)) == count


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("src/a.ts:3:1: E1 unused", "E1 unused"),
        ("./src/a.ts:3: error: no", "error: no"),
        ("src/a.ts(3,9): error TS1: no", "error TS1: no"),
        ("error: unused\n  --> src/a.ts:3:5\n   |", "error: unused"),
        ("src/a.ts\n  3:7  error  Unused   no-unused-vars", "error Unused no-unused-vars"),
    ],
)
def test_a_linters_finding_becomes_an_annotation(output, message):
    notes = annotate_output(f"elsewhere.ts:1:1: not ours\n{output}", PATHS)
    assert [(note.path, note.line, note.message) for note in notes] == [("src/a.ts", 3, message)]


def test_the_output_for_repair_always_fits():
    chance = random.Random(1)
    for _ in range(200):
        limit, count = chance.choice([1, 20, 500, 4096]), chance.randrange(40)
        failures = [Case(check="c", name="t", status="failed", message="m" * chance.randrange(5000))] * count
        output = repair_output(failures, "x" * chance.randrange(9000) + "END", limit)
        assert len(output) <= limit and (limit < 500 or output.endswith("END"))


def test_no_text_makes_a_reader_raise_anything_else():
    chance = random.Random(2)
    pieces = [
        *"(){}[]\"'`\\/#*:;,@\n\n\t =",
        "ok 1",
        "not ok",
        "test a ... ",
        "running 1 test",
        "if x",
        "r#",
        "1..",
        '{"Action":',
    ]
    for _ in range(400):
        text = "".join(chance.choices(pieces, k=chance.randrange(60)))
        for form in ("tap", "cargo", "unittest", "go-json"):
            assert all(case.name for case in read(form, text))
