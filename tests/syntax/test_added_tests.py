"""Taking the tests that a file gained out of it, and leaving those that it had."""

import pytest

from jobs.syntax.added_tests import without_added_tests
from jobs.syntax.source import SourceFile

PYTHON = "class TestSum:\n    def test_old(self):\n        assert total() == {}\n"
SCRIPT = 'describe("sum", () => {{\n  it("old", () => {{ expect(total()).toBe({}); }});\n{}}});\n'
NEW_CASE = '  it.each([1, 2])("new %i", (n) => { expect(n).toBe(n); });\n'


def own_tests(path, before, after):
    return without_added_tests(SourceFile(path, before), SourceFile(path, after)).split()


@pytest.mark.parametrize(
    "added",
    [
        "    def test_new(self):\n        assert True\n",
        "@pytest.mark.parametrize('n', [1])\ndef test_old(n):\n    assert n\n",
        "class Shipping(TestCase):\n    fee = 499\n\n    def test_old(self):\n        assert True\n",
    ],
    ids=["a method", "a decorated function", "a class"],
)
def test_an_added_test_goes_and_an_updated_one_stays(added):
    assert own_tests("test_a.py", PYTHON.format(1), PYTHON.format(2) + added) == PYTHON.format(2).split()


@pytest.mark.parametrize("added", [NEW_CASE, f'describe("more", () => {{\n{NEW_CASE}}});\n'], ids=["a test", "a suite"])
def test_the_same_holds_in_a_suite(added):
    assert own_tests("a.test.ts", SCRIPT.format(1, ""), SCRIPT.format(2, added)) == SCRIPT.format(2, "").split()


@pytest.mark.parametrize(
    "after",
    [PYTHON.format(2).replace("test_old", "test_renamed"), PYTHON.format(2) + "def total():\n    return 2\n"],
    ids=["a renamed test", "a helper that an updated test may need"],
)
def test_what_may_belong_to_the_old_tests_stays(after):
    assert own_tests("test_a.py", PYTHON.format(1), after) == after.split()


def test_a_renamed_test_stays_with_its_suite_and_the_one_added_beside_it_goes():
    def renamed(text):
        return text.replace('"old"', '"renamed"').replace('"sum"', '"total"')

    after = renamed(SCRIPT.format(2, NEW_CASE))

    assert own_tests("a.test.ts", SCRIPT.format(1, ""), after) == renamed(SCRIPT.format(2, "")).split()
