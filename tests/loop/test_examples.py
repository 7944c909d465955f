"""Propagate updates a doctest that asserts the old behaviour, and the implementer is held to the new one."""

import pytest

from tests.loop.terminal import CONVERGED, ended
from tests.support.story import AGREES, IDLE, RIGHT, SPECIFY, TESTS

CODE = "shop/shipping.py"
FEE = "0 if total >= 5000 else 499"


def code(shown, returned):
    return (
        f'def shipping(total):\n    """The fee.\n\n    >>> shipping(100)\n    {shown}\n    """\n    return {returned}\n'
    )


def readme(shown):
    return f"# shop\n\n>>> from shop.shipping import shipping\n>>> shipping(200)\n{shown}\n"


UPDATES = TESTS.but(
    {CODE: code(499, 300), "README.md": readme(499)},
    {"changed_tests": [{"file": file, "because": "Shipping", "how": "It is 499."} for file in (CODE, "README.md")]},
)
IMPLEMENTS = RIGHT.but({CODE: code(499, FEE)})


@pytest.fixture(autouse=True)
def with_examples(terminal):
    check = "python3 -m pytest -p no:cacheprovider --doctest-modules --doctest-glob=README.md"
    config = f"max_repairs: 1\nchecks:\n  tests: {check}\n"
    terminal.commit({".github/trueloop.yml": config, CODE: code(300, 300), "README.md": readme(300)})


@pytest.mark.parametrize("more", [{}, {"tests/fees.txt": "499\n"}], ids=["its own tests run", "the whole suite runs"])
def test_updated_examples_are_delivered_with_no_repair_and_no_question(terminal, more):
    report = terminal.runs(SPECIFY, UPDATES.but(more), IMPLEMENTS, AGREES)

    assert (ended(report), report["turns"]) == (CONVERGED, 4)
    assert (terminal.delivered(CODE), terminal.delivered("README.md")) == (code(499, FEE).strip(), readme(499).strip())


@pytest.mark.parametrize(
    ("files", "guard"),
    [
        ({"README.md": "# shop\n"}, "test-edit"),
        ({CODE: code(499, FEE).replace('    """The fee.', '    _ = """The fee.')}, "inventory"),
    ],
    ids=["removes it", "keeps it from running"],
)
def test_the_implementer_is_held_to_an_updated_example(terminal, files, guard):
    report = terminal.runs(SPECIFY, UPDATES, IMPLEMENTS.but(files), IDLE, IDLE)

    assert ended(report) != CONVERGED
    assert guard in {each.guard for each in terminal.state.judgements.last_verdict.violations if each.blocks}


def test_code_that_fails_only_an_updated_example_is_repaired(terminal):
    misses_it = RIGHT.but({CODE: code(499, f"300 if total == 200 else {FEE}")})

    report = terminal.runs(SPECIFY, UPDATES, misses_it, IMPLEMENTS, AGREES)

    assert (ended(report), report["turns"], terminal.delivered(CODE)) == (CONVERGED, 5, code(499, FEE).strip())


def test_an_example_that_propagate_removes_need_not_run_any_more(terminal):
    report = terminal.runs(SPECIFY, UPDATES.but({"README.md": "# shop\n"}), IMPLEMENTS, AGREES)

    assert (ended(report), report["turns"], terminal.delivered("README.md")) == (CONVERGED, 4, "# shop")


def helper(docstring):
    return f'\n\ndef is_free(total):\n    """{docstring}"""\n    return total >= 5000\n'


EXAMPLE = "Whether it costs nothing.\n\n    >>> is_free(5000)\n    True\n    "


def test_one_docstring_may_lose_its_examples_while_its_module_keeps_others(terminal):
    terminal.commit({CODE: code(300, 300) + helper(EXAMPLE)})
    plain = helper("Whether it costs nothing.")
    removes = UPDATES.but({CODE: code(499, 300) + plain})
    hides_the_other = code(499, FEE).replace('    """The fee.', '    _ = """The fee.')

    report = terminal.runs(
        SPECIFY, removes, RIGHT.but({CODE: hides_the_other + plain}), RIGHT.but({CODE: code(499, FEE) + plain}), AGREES
    )

    assert (ended(report), report["turns"]) == (CONVERGED, 5)


def test_an_updated_example_must_pass_though_it_was_red_before_and_its_neighbour_need_not(terminal):
    broken = helper(EXAMPLE.replace("True", "False"))
    terminal.commit({CODE: code(1, 300) + broken})
    misses_it = RIGHT.but({CODE: code(499, f"300 if total == 100 else {FEE}") + broken})
    right = code(499, FEE) + broken

    report = terminal.runs(
        SPECIFY, UPDATES.but({CODE: code(499, 300) + broken}), misses_it, RIGHT.but({CODE: right}), AGREES
    )

    assert (ended(report), terminal.delivered(CODE)) == (CONVERGED, right.strip())
