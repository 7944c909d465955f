"""Taking the examples from a later version of a file, and nothing else."""

import pytest

from jobs.syntax.inline_tests import with_doctests_from

OLD = 'def f():\n    """\n    >>> f()\n    1\n    >>> f() + 1\n    2"""\n    return 1\n'
STUB = '\n\ndef g():\n    """Nothing yet."""\n'


@pytest.mark.parametrize(
    "expected",
    [
        OLD,
        OLD.replace("    1\n", "    5\n"),
        OLD.replace("    1\n", "    5\n").replace("2", "6"),
        OLD.replace("    >>> f()\n    1\n", "    >>> x = f()\n    >>> x\n    5\n"),
    ],
    ids=["none", "one", "both", "one becomes two"],
)
def test_changed_examples_are_taken_without_the_stubs(expected):
    assert with_doctests_from(OLD, expected.replace("return 1", "pass") + STUB) == expected


def test_a_removed_example_goes():
    assert with_doctests_from(OLD, OLD.replace("    >>> f()\n    1\n", "")) == OLD.replace("    >>> f()\n    1", "")
