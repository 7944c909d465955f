"""Which `>>>` examples the `test-edit` guard covers: those that a check runs, or may run."""

import pytest

from tests.verify.project import Link, swap
from tests.verify.stacks import CONFIG

EXAMPLE = ">>> 1 + 1\n2\n"
CODE, GUIDE, README = "src/lib.py", "docs/guide.rst", "README.md"
ALL = {CODE, GUIDE, README}
FILES = {CODE: f'"""\n{EXAMPLE}"""\n', GUIDE: EXAMPLE, README: EXAMPLE, "tests/test_a.py": "def test_a():\n    pass\n"}
TOX = {"tox.ini": "[testenv]\ncommands = pytest --doctest-modules --doctest-glob=README.md\n"}
ADDOPTS = "[pytest]\naddopts =\n    --doctest-glob='*.rst'\n    --doctest-modules\n    --doctest-report ndiff\n"
NARROW = {".pytest.ini": f"{ADDOPTS}testpaths = tests docs\n"}
TOML = '[tool.pytest.ini_options]\naddopts = ["--doctest-modules"]\ntestpaths = ["src", "tests"]\n'

CASES = {
    "options that only tox uses": ("python -m pytest -q tests", TOX, set()),
    "tox itself": ("tox", TOX, ALL),
    "flags for doctests that are not on": ("pytest", {"pytest.ini": "[pytest]\ndoctest_optionflags = NUMBER\n"}, set()),
    "modules": ("pytest --doctest-modules", {}, {CODE}),
    "modules of another folder": ("pytest --doctest-modules tests", {}, set()),
    "a glob": ("pytest --doctest-glob README.md", {}, {README}),
    "a text file by name": (f"pytest tests {GUIDE}", {}, {GUIDE}),
    "text files by a pattern": ("pytest tests docs/*.rst", {}, {GUIDE}),
    "a text file in testpaths": ("pytest", {"pytest.ini": f"[pytest]\ntestpaths = tests {GUIDE}\n"}, {GUIDE}),
    "text files from a pipe": ("ls docs/*.rst | xargs pytest", {}, {GUIDE}),
    "options overridden": ("pytest -o addopts=--doctest-modules", {}, ALL),
    "under coverage": ("coverage run -m pytest", NARROW, {GUIDE}),
    "under uv": ("uv run --extra test pytest", NARROW, {GUIDE}),
    "an option's value is no path": ("pytest --doctest-modules --ignore docs", {}, {CODE}),
    "a path after an unknown option": ("pytest --doctest-modules tests --fast src", {}, {CODE}),
    "testpaths": ("pytest -q --no-cov", NARROW, {GUIDE}),
    "a path in place of testpaths": ("pytest src", NARROW, {CODE}),
    "testpaths overridden": ("pytest -o testpaths=src", NARROW, {CODE, GUIDE}),
    "testpaths that are not there": ("pytest", {"pytest.ini": f"{ADDOPTS}testpaths = gone\n"}, {CODE, GUIDE}),
    "testpaths in a file that loses": (
        "pytest",
        {"pytest.ini": ADDOPTS, "tox.ini": "[pytest]\ntestpaths = tests\n"},
        {CODE, GUIDE},
    ),
    "settings in TOML": ("pytest", {"pyproject.toml": TOML}, {CODE}),
    "settings by name": ("pytest -c ci/own.ini", {"ci/own.ini": ADDOPTS}, {CODE, GUIDE}),
    "a link": ("pytest", NARROW | {"tests/lib.py": Link("../src/lib.py")}, {CODE, GUIDE}),
    "a link to a folder": ("pytest", NARROW | {"tests/src": Link("../src")}, {CODE, GUIDE}),
    "paths from a pipe": ("ls src/*.py | xargs pytest", NARROW, {CODE, GUIDE}),
    "paths from a variable": ("pytest tests $MORE", NARROW, {CODE, GUIDE}),
    "a recipe": ("make test", {"Makefile": "test:\n\tpytest --doctest-modules src\n"}, {CODE}),
    "options in the environment": ("{run: pytest tests, env: {PYTEST_ADDOPTS: --doctest-modules src}}", {}, ALL),
    "an unknown wrapper": ("run-the-tests", NARROW, ALL),
    "a plugin": ("pytest --xdoctest tests", {}, ALL),
    "the standard module": ("python -m doctest -v README.md", {}, {README}),
    "the standard module, after a flag": (f"python -m doctest README.md -f {GUIDE}", {}, {README, GUIDE}),
    "Sphinx": ("sphinx-build -b doctest docs out", {}, ALL),
    "a test that runs them": ("python -m unittest", {"tests/test_docs.py": "import doctest\n"}, ALL),
}


@pytest.mark.parametrize(("command", "files", "guarded"), CASES.values(), ids=CASES)
def test_an_example_is_guarded_where_a_check_may_run_it(project, command, files, guarded):
    project.begin(FILES | files | {CONFIG: f"checks:\n  tests: {command}\n"})

    violations = project.guard(dict.fromkeys(ALL, swap("\n2\n", "\n3\n")))

    assert {each.path for each in violations if each.guard == "test-edit"} == guarded


def test_an_example_may_not_move_to_where_it_does_not_run(project):
    project.begin(FILES | NARROW | {CONFIG: "checks:\n  tests: pytest\n"})

    assert [each.path for each in project.guard({GUIDE: "", "notes/guide.rst": EXAMPLE})] == [GUIDE]
    assert project.guard({GUIDE: "", "docs/more.rst": EXAMPLE}) == ()
