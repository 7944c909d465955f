"""Reading shell commands: their steps, their words and the programs that they run."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.syntax import shell


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("make gen && pytest; mypy\nruff check", ["make gen", "pytest", "mypy", "ruff check"]),
        ("pytest -k 'a && b' \"c; d\"", ["pytest -k 'a && b' \"c; d\""]),
        ("pytest | tee log || true", ["pytest | tee log || true"]),
        ("pytest # all; of them\nmypy", ["pytest", "mypy"]),
        ("pytest \\\n-q", ["pytest  -q"]),
        ("echo $(a && b)", ["echo $(a && b)"]),
        ("a | b | c\nd > e", ["a | b | c", "d > e"]),
        ("pytest ${{ matrix.flags }} -q && mypy", ["pytest ${{ matrix.flags }} -q", "mypy"]),
        (("pytest", "a && b"), ["pytest 'a && b'"]),
    ],
)
def test_a_command_is_split_into_its_steps(command, expected):
    assert shell.steps(command) == expected


@pytest.mark.parametrize(
    ("script", "program"),
    [
        ("a | pytest", "pytest"),
        ("a || pytest &", "pytest"),
        ("if ! pytest; then a; fi", "pytest"),
        ("for f in a b; do pytest; done", "pytest"),
        ("f() {\n  pytest\n}", "pytest"),
        ("(cd api && pytest)", "pytest"),
        ('echo "it said $(a "$(pytest)")"', "pytest"),
        ("echo `a` `pytest`", "pytest"),
        ("diff <(pytest) expected", "pytest"),
        ("sh <<END\npytest\nEND\n", "pytest"),
        ("a\n\\pytest", "pytest"),
        ("{envpython} -m x\nmypy", "mypy"),
    ],
)
def test_a_command_is_found_wherever_it_stands(script, program):
    assert [program] in shell.simple_commands(script)


def test_a_command_is_found_after_valid_shell_that_the_grammar_cannot_parse():
    pattern = "case $v in\nless' '45[1-9]* | less' '4[6-9][0-9]* | less' '[5-9]*)\n  a='|';;\n*) a='';;\nesac\n"
    assert ["pytest", "-q"] in shell.simple_commands(f"{pattern}{pattern}true && \"pytest\" -q\necho 'done'\n")


def test_a_stray_quote_hides_no_command():
    assert ["pytest"] in shell.simple_commands('echo "unclosed; pytest')


def test_quoted_text_is_no_command():
    assert shell.simple_commands("echo 'a | $(b)' # c") == [["echo", "a | $(b)"]]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("CI=1 uv run --with x python -W error -m pytest -q", ["pytest", "-q"]),
        ("npx node_modules/.bin/jest --ci", ["jest", "--ci"]),
        ('{envpython} -m pytest -k "a b" c\\ d', ["pytest", "-k", "a b", "c d"]),
        ("env -u CI --unset TZ LANG=C vitest run", ["vitest", "run"]),
        ("CI=1", []),
    ],
)
def test_the_program_is_found_behind_its_launchers(step, expected):
    assert shell.program(step) == expected


@pytest.mark.parametrize("step", ["a | b", "a > b", "a 2>&1", "a &", "(a)", "a $(b)", "a `b`", "a # b"])
def test_a_step_with_an_operator_is_not_plain(step):
    assert not shell.is_plain(step)


@pytest.mark.parametrize(
    ("command", "expected"), [("true", True), ("echo todo; exit 0", True), ("echo a | grep b", False), ("a", False)]
)
def test_a_placeholder_is_a_command_that_cannot_fail(command, expected):
    assert shell.is_placeholder(command) is expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab -=$'\"\\;&|#(){}`é", max_size=6), max_size=4))
def test_quoted_arguments_come_back_as_they_were(arguments):
    step = shlex.join(["run", *arguments])
    assert (shell.steps(step), shell.words(step), shell.is_plain(step)) == ([step], ["run", *arguments], True)


def test_deep_nesting_does_not_exhaust_the_stack():
    assert ["pytest"] in shell.simple_commands("pytest; " + "$(" * 2000 + "a" + ")" * 2000)
