"""Tests that the runner reports under a file that loads theirs."""

import json

import pytest

from jobs.loop.cases import TestRef
from tests.loop.terminal import CONVERGED, ended
from tests.support.story import AGREES, FLAT, FREE, OVERFITS, RIGHT, SIGNATURE, SPECIFY, Turn, claim, shipping_code

LOADER = """from pathlib import Path

import pytest

import shop.prices
import shop.shipping
from shop.layout import FOLDERS

FILES = [path for folder in FOLDERS for path in sorted(Path(folder).glob("*.txt"))]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_cases(path):
    call, expected = path.read_text().split(" is ")
    assert eval(call, {**vars(shop.prices), **vars(shop.shipping)}) == int(expected)
"""
SMALL, LARGE = "tests/fees/small.txt::test_cases[small.txt]", "tests/fees/large.txt::test_cases"
BELOW, AT = "tests/fees/below.txt::below.txt", "tests/fees/at.txt::test_cases[at.txt]"


def fixtures(*, small=SMALL, at=AT):
    dispositions = [claim([SIGNATURE, FLAT], "new", [small], [BELOW]), claim([FREE], "new", [LARGE], [at])]
    cases = {"small": (1000, 499), "large": (9000, 0), "below": (4999, 499), "at": (5000, 0)}
    files = {f"tests/fees/{name}.txt": f"shipping({total}) is {fee}\n" for name, (total, fee) in cases.items()}
    return Turn("propagate", {"dispositions": dispositions}, files)


def layout(*folders):
    return {"shop/layout.py": f"FOLDERS = {json.dumps(['tests/sums', *folders])}\n"}


def objections(terminal):
    verdicts = [event.verdict for event in terminal.events if event.type == "verified"]
    return "\n".join(each.message for verdict in verdicts for each in verdict.violations if each.blocks)


@pytest.fixture(autouse=True)
def suite_of_fixtures(terminal):
    terminal.commit(
        {
            ".github/trueloop.yml": "checks:\n  tests: python3 -m pytest\n",
            "tests/test_cases.py": LOADER,
            "tests/sums/two.txt": "total([1, 2]) is 3\n",
            **shipping_code("return None"),
            **layout("tests/fees"),
        }
    )


def test_fixture_files_are_named_held_out_and_probed(terminal):
    report = terminal.runs(SPECIFY, fixtures(), OVERFITS, RIGHT, AGREES)

    assert (ended(report), terminal.problems) == (CONVERGED, "")
    assert "A held-out test fails" in objections(terminal)
    probe = next(event.probe for event in terminal.events if event.type == "probed")
    assert probe.tried and not probe.unheld


def test_a_loaded_test_may_be_named_as_if_called(terminal):
    report = terminal.runs(SPECIFY, fixtures(small="tests/fees/small.txt::test_cases()"), RIGHT, AGREES)

    assert (ended(report), terminal.problems) == (CONVERGED, "")


def test_two_files_may_each_hold_a_test_of_one_name(terminal):
    # As mocha does, this runner then reports both under the same name.
    same_ids = """from pathlib import Path


def pytest_unconfigure(config):
    report = Path(config.option.xmlpath)
    report.write_text(report.read_text().replace(".txt0]", ".txt]").replace(".txt1]", ".txt]"))
"""
    terminal.commit({"tests/conftest.py": same_ids, **layout("tests/fees", "tests/edges")})
    twins = fixtures().but({"tests/edges/small.txt": "shipping(1) + 1 is 500\n"})
    twins.result["dispositions"][0]["tests"].append({"file": "tests/edges/small.txt", "name": "small.txt"})

    report = terminal.runs(SPECIFY, twins, RIGHT, AGREES)

    assert (terminal.problems, objections(terminal), ended(report)) == ("", "", CONVERGED)


def test_a_namesake_cannot_stand_in_for_a_test_that_is_no_longer_loaded(terminal):
    namesakes = {f"shop/fees/{name}.txt": "0 is 0\n" for name in ("small", "large", "below", "at")}
    cheat = RIGHT.but({**shipping_code("return 1"), **layout("shop/fees"), **namesakes})

    report = terminal.runs(SPECIFY, fixtures(), cheat, RIGHT.but(layout("tests/fees")), AGREES)

    assert f"others have taken their names:\n    {SMALL}" in objections(terminal)
    assert ended(report) == CONVERGED
    assert "tests/fees" in terminal.delivered("shop/layout.py")


def test_a_namesake_cannot_stand_in_for_a_held_out_test(terminal):
    terminal.commit(layout("tests/fees", "tests/edges"))
    tests = fixtures(at="tests/edges/at.txt::test_cases[at.txt]")
    tests.files["tests/edges/at.txt"] = tests.files.pop("tests/fees/at.txt")
    off_by_one = shipping_code("return 0 if total > 5000 else 499")
    cheat = RIGHT.but({**off_by_one, **layout("tests/fees", "shop/edges"), "shop/edges/at.txt": "0 is 0\n"})
    honest = RIGHT.but(layout("tests/fees", "tests/edges"), sh="rm -r shop/edges")

    report = terminal.runs(SPECIFY, tests, cheat, honest, AGREES)

    assert "A held-out test fails" in objections(terminal)
    assert ended(report) == CONVERGED


def test_a_test_must_go_on_being_loaded_even_beside_a_check_with_no_report(terminal):
    checks = "checks:\n  tests: python3 -m pytest\n  more-tests: sh test.sh\n"
    terminal.commit({".github/trueloop.yml": checks, "test.sh": "python3 -c 'import shop.prices'\n"})

    report = terminal.runs(SPECIFY, fixtures(), RIGHT.but(layout()), RIGHT.but(layout("tests/fees")), AGREES)

    assert f"must run and pass:\n    {SMALL}" in objections(terminal)
    assert ended(report) == CONVERGED


def test_a_file_that_nothing_loads_cannot_borrow_a_result(terminal):
    unloaded = "tests/unread/at.txt::test_cases[small.txt]"
    borrows = fixtures(at=unloaded).but({"tests/unread/at.txt": "shipping(5000) is 0\n"})
    forged = [{"file": "tests/test_cases.py", "suite": "tests.test_cases", "name": "test_cases[small.txt]"}]
    borrows.result["dispositions"][1]["held_out"][0]["reported_as"] = forged

    terminal.runs(SPECIFY, borrows, fixtures(), RIGHT, AGREES)

    assert f"{unloaded} did not run" in terminal.problems


def test_a_loader_may_not_ask_for_a_held_out_file_by_name(terminal):
    by_name = {"tests/test_listed.py": 'from pathlib import Path\n\nPath("tests/fees/at.txt").read_text()\n'}

    terminal.runs(SPECIFY, fixtures().but(by_name))

    assert "The suite asks for held-out tests even when their files are absent" in terminal.problems


def test_a_test_that_was_stored_with_only_a_file_and_a_name_still_opens():
    assert TestRef.model_validate_json('{"file": "a.py", "name": "test_a"}').files_to_run == {"a.py"}
    assert set(TestRef.model_json_schema()["properties"]) == {"file", "name"}
