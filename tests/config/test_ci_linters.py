"""The linters that CI runs are run, or named as not run."""

import pytest

from jobs.environment.detect.stacks import detect
from tests.config.projects import files


def detected(contents, *steps):
    steps = [step if isinstance(step, dict) else {"run": step} for step in steps]
    return detect(files(contents | {".github/workflows/ci.yml": {"jobs": {"ci": {"steps": steps}}}}))


def test_a_node_linter_that_only_ci_calls_becomes_a_check():
    scripts = {"test": "node --test", "check": "biome check --write ."}
    manifest = {"scripts": scripts, "devDependencies": {"@biomejs/biome": "2", "prettier": "3"}}
    found = detected({"package.json": manifest}, "npm run check", "npx prettier --check .", "npx knip")
    assert found.settings["checks"] == {
        "tests": "npm test",
        "biome": "biome check .",
        "prettier": "npx prettier --check .",
    }
    assert found.sentences[-1] == "CI also runs `knip`, which no check here does."


def test_mypy_in_a_script_is_run_and_the_rest_is_named():
    project = {
        "requirements.txt": "mypy\npytest",
        "tests/test_a.py": "",
        "scripts/lint.sh": "#!/bin/sh\nset -e\nmypy app\npyright\n",
        "Makefile": "audit:\n\t@bandit -r app\n",
    }
    optional = {"run": "pylint app", "continue-on-error": "true"}
    found = detected(project, "bash scripts/lint.sh", "make audit", {"uses": "pre-commit/action@v3"}, optional)
    assert found.settings["checks"]["mypy"] == "mypy app"
    assert found.sentences[-1] == "CI also runs `bandit`, `pre-commit`, `pyright`, which no check here does."


HOOKED = {
    "tests/test_a.py": "",
    ".pre-commit-config.yaml": "repos: [{repo: x, rev: v0.9.1, hooks: [{id: ruff}, {id: ruff-format}]}]",
}
SCRIPTED = {"package.json": {"scripts": {"test": "node --test", "lint": "eslint .", "all": "npm run lint"}}}


@pytest.mark.parametrize(
    ("project", "steps", "unenforced"),
    [
        (HOOKED, ["pytest", "ruff check ."], ("ruff-format",)),
        (HOOKED, ["pytest", "pre-commit run --all-files"], ()),
        (HOOKED, ["./deploy"], ()),
        (SCRIPTED, ["npm test"], ("lint",)),
        (SCRIPTED, ["npm test", "npm run all"], ()),
        (SCRIPTED, ["npm test", "pnpm -r lint"], ()),
    ],
)
def test_a_linter_is_unenforced_only_if_ci_runs_the_tests_and_plainly_not_it(project, steps, unenforced):
    assert detected(project, *steps).unenforced == unenforced


def test_a_further_suite_that_ci_runs_is_named():
    scripts = {"test": "jest", "test:cov": "jest --coverage", "test:e2e": "jest --config e2e.json"}
    found = detected({"package.json": {"scripts": scripts}}, "npm run test:cov", "sleep 5 && npm run test:e2e")
    assert found.sentences[-1] == "CI also runs `npm run test:e2e`, which no check here does."


def test_a_further_suite_behind_make_is_named():
    found = detected({"go.mod": "module a", "a_test.go": ""}, "make test", "make integration-test")
    assert found.sentences[-1] == "CI also runs `make integration-test`, which no check here does."


@pytest.mark.parametrize(("command", "unenforced"), [("npm run lint", ("lib/lint",)), ("pnpm -r lint", ())])
def test_a_job_in_one_projects_folder_enforces_no_linter_of_another(command, unenforced):
    def job(folder, *commands):
        steps = [{"run": "npm ci"}, *({"run": run, "working-directory": folder} for run in commands)]
        return {"steps": steps}

    package = {"scripts": {"test": "jest", "lint": "eslint ."}}
    jobs = {"lib": job("lib", "npm test"), "web": job("web", "npm test", command)}
    project = {"lib/package.json": package, "web/package.json": package, ".github/workflows/ci.yml": {"jobs": jobs}}
    assert detect(files(project)).unenforced == unenforced


NOXFILE = """
    @nox.session(name="style")
    def check(session):
        session.run("pyright")

    @nox.session
    def other(session):
        session.run("pylint")
"""
TOX = "[tox]\nenvlist = py3{11,12}, style\n[testenv:style]\ncommands = pyright\n[testenv:other]\ncommands = pylint"
LINT = "#!/usr/bin/env bash\npyright\n"


@pytest.mark.parametrize(
    ("step", "project"),
    [
        ("./scripts/lint", {"scripts/lint": LINT}),
        ("sh -e scripts/lint", {"scripts/lint": "${PREFIX}pyright"}),
        ("uv run scripts/all", {"scripts/all": '#!/bin/sh\n"$(dirname "$0")/lint"\n$0', "scripts/lint": LINT}),
        ("cd scripts && ./lint", {"scripts/lint": LINT}),
        ("bash -c 'pyright src'", {}),
        ("tox -e style", {"tox.ini": TOX}),
        ("uvx --with tox-uv tox run -epy,style", {"tox.ini": TOX}),
        ("tox", {"tox.ini": TOX}),
        ({"run": "tox", "env": {"TOXENV": "style"}}, {"tox.ini": TOX.replace(", style", "")}),
        ("tox -e py-style", {"tox.ini": "[testenv]\ncommands =\n  style: pyright\n  other: pylint"}),
        ("tox -e style", {"tox.ini": "[testenv:{style,types}]\ncommands = {envpython} -m pyright {posargs}"}),
        ("tox -e style", {"tox.toml": "env.style.commands = [['pyright']]\nenv.other.commands = [['pylint']]"}),
        ("nox -s tests style", {"noxfile.py": NOXFILE}),
        ("make ci", {"Makefile": "ci: lint\nlint: types\ntypes:\n\t@pyright\nother:\n\tpylint\n"}),
        ("make", {"Makefile": "TOOL = pyright\nall:\n\t$(MAKE) types\ntypes:\n\t$(TOOL)\n"}),
        ("make -C ci a", {"ci/Makefile": "include b.mk\na: b\n", "ci/b.mk": "b:\n\tcd x\n\t./c\n", "ci/c": LINT}),
        ("just ci", {"justfile": "ci: types\ntypes:\n    pyright\n"}),
        ("task ci", {"Taskfile.yml": "tasks: {ci: {deps: [types]}, types: {cmds: [pyright]}}"}),
        ("poetry run poe ci", {"pyproject.toml": "[tool.poe.tasks]\nci = ['types']\ntypes.cmd = 'pyright'"}),
        ("pdm run types", {"pyproject.toml": "[tool.pdm.scripts]\ntypes = 'pyright'"}),
        ("hatch run lint:all", {"pyproject.toml": "[tool.hatch.envs.lint.scripts]\nall = ['a']\na = 'pyright'"}),
        ({"uses": "./ci/lint"}, {"ci/lint/action.yml": "runs: {steps: [{run: pyright}]}"}),
        ("uvx pyright", {}),
        ("uv tool run --from 'pyright>=1' pyright", {}),
        ("pipx run pyright==1.1.400", {}),
        ("npx -y pyright@latest", {}),
        ("pnpm dlx pyright", {}),
    ],
)
def test_a_linter_is_named_however_ci_reaches_it(step, project):
    found = detected({"requirements.txt": "pytest", "tests/test_a.py": ""} | project, step)
    assert found.sentences[-1] == "CI also runs `pyright`, which no check here does."


def test_a_linter_that_the_matrix_chooses_is_named():
    job = {"strategy": {"matrix": {"env": ["py", "other"]}}, "steps": [{"run": "tox -e ${{ matrix.env }}"}]}
    project = {"requirements.txt": "", "a.py": "", "tox.ini": TOX, ".github/workflows/ci.yml": {"jobs": {"ci": job}}}
    assert detect(files(project)).sentences[-1] == "CI also runs `pylint`, which no check here does."


@pytest.mark.parametrize("step", ["cat scripts/lint", "uv tool install pyright", "pnpm add pyright", "tox -e py312"])
def test_a_linter_that_ci_does_not_start_is_not_named(step):
    project = {"requirements.txt": "pytest", "tests/test_a.py": "", "scripts/lint": LINT, "tox.ini": TOX}
    assert "pyright" not in " ".join(detected(project, step).sentences)
