"""Detecting a repository's setup and checks."""

import random

import pytest

from jobs.config.patterns import matches
from jobs.config.run_config import CONFIG_PATH
from jobs.environment.detect.stacks import detect
from jobs.environment.detect.starter import starter
from jobs.environment.load_config import config_from_files
from tests.config.projects import files

PACKAGE = '[build-system]\n[project]\nname = "tally"\n'
POETRY = '[tool.poetry]\ndependencies = {pytest = "*"}'
PLAIN = {"tally/__init__.py": "", "tests/test_a.py": "def test_a(): ..."}
UNITTEST = "import unittest\nclass A(unittest.TestCase): ..."
PYTEST = "python3 -m pytest"
RUFF_HOOK = "repos:\n- {repo: x, rev: v0.9.1, hooks: [{id: ruff, args: [--fix]}, {id: ruff-format}]}"


def workflow(*commands):
    return {".github/workflows/ci.yml": {"jobs": {"ci": {"steps": [{"run": command} for command in commands]}}}}


def package(scripts, **more):
    return {"package.json": {"scripts": scripts, "devDependencies": {"a": "1"}, **more}}


NPM = "npm install --no-package-lock"

# name: (files, setup, checks)
PROJECTS = {
    "loose Python files": (PLAIN, "pip install pytest", {"tests": PYTEST}),
    "unittest needs nothing installed": (
        {"a.py": "", "tests/test_a.py": UNITTEST},
        None,
        {"tests": "python3 -m unittest discover -s tests"},
    ),
    "pytest finds what unittest would pass over": (
        {"tests/__init__.py": "", "tests/test_a.py": UNITTEST, "tests/deep/test_b.py": UNITTEST},
        "pip install pytest",
        {"tests": PYTEST},
    ),
    "the tests' extra, not the developers'": (
        PLAIN | {"pyproject.toml": PACKAGE + 'optional-dependencies = {test = ["pytest"], dev = ["ipython"]}'},
        "pip install -e '.[test]'",
        {"tests": PYTEST},
    ),
    "a dependency group": (
        PLAIN | {"pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["pytest"]\ndocs = ["sphinx"]'},
        ["pip install --upgrade pip", "pip install -e . --group=dev"],
        {"tests": PYTEST},
    ),
    "an application is not installed itself": (
        PLAIN | {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["pytest"]'},
        ["pip install --upgrade pip", "pip install --only-deps ."],
        {"tests": PYTEST},
    ),
    "nor is one whose build backend would find nothing to build": (
        PLAIN
        | {
            "pyproject.toml": '[build-system]\n[project]\nname = "a"\noptional-dependencies = {dev = ["pytest"]}',
            "requirements.txt": "flask",
            "requirements-dev.txt": "pytest",
        },
        ["pip install -r requirements.txt", "pip install -r requirements-dev.txt"],
        {"tests": PYTEST},
    ),
    "a library with a requirements file is": (
        PLAIN | {"pyproject.toml": PACKAGE, "requirements.txt": "pytest"},
        ["pip install -r requirements.txt", "pip install -e ."],
        {"tests": PYTEST},
    ),
    "a module called setup.py makes no project": (
        PLAIN | {"requirements.txt": "pytest", "settings/logs/setup.py": "def configure(): ..."},
        "pip install -r requirements.txt",
        {"tests": PYTEST},
    ),
    "Django's static files are collected if CI collects them": (
        {"manage.py": "", "requirements.txt": "django", "shop/tests.py": UNITTEST}
        | workflow("python manage.py collectstatic --no-input\npython manage.py test"),
        "pip install -r requirements.txt",
        {"tests": "python manage.py collectstatic --no-input; python3 manage.py test"},
    ),
    "Django's tests run beside a manage.py that is in a folder": (
        {"site/manage.py": "", "requirements.txt": "django", "site/shop/tests.py": UNITTEST}
        | workflow("python site/manage.py collectstatic --no-input\npython site/manage.py test shop"),
        "pip install -r requirements.txt",
        {
            "tests": {
                "run": "env -C .. python site/manage.py collectstatic --no-input; python3 manage.py test",
                "cwd": "site",
            }
        },
    ),
    "a manage.py that would miss some tests does not run them": (
        PLAIN | {"site/manage.py": "", "requirements.txt": "django", "site/shop/tests.py": UNITTEST},
        ["pip install -r requirements.txt", "pip install pytest"],
        {"tests": PYTEST},
    ),
    "requirements files": (
        PLAIN | {"requirements.txt": "flask", "requirements-dev.txt": "pytest==8", "docs/requirements.txt": "sphinx"},
        ["pip install -r requirements.txt", "pip install -r requirements-dev.txt"],
        {"tests": PYTEST},
    ),
    "setup.py": (
        PLAIN | {"setup.py": "setup(extras_require={'testing': ['mock', 'pytest']})"},
        "pip install -e '.[testing]'",
        {"tests": PYTEST},
    ),
    "setup.py with its extras in a variable": (
        PLAIN | {"setup.py": "extras_require = {'test': BASE + ['pytest']}\nsetup(extras_require=extras_require)"},
        "pip install -e '.[test]'",
        {"tests": PYTEST},
    ),
    "a command of setup.py is not an extra": (
        PLAIN | {"setup.py": "setup(extras_require={'yaml': ['pyyaml']}, cmdclass={'test': PyTest})"},
        ["pip install -e .", "pip install pytest"],
        {"tests": PYTEST},
    ),
    "nox names an extra and a linter": (
        PLAIN
        | {
            "pyproject.toml": PACKAGE + 'optional-dependencies = {ci = ["pytest", "flake8"]}',
            "noxfile.py": """
                @nox.session
                def tests(session):
                    session.install("-e", ".[ci]")
                    # session.run("ruff", "check")
                    session.run("flake8", f"--max-line-length={WIDTH}")
                    session.run("flake8", "tally", *session.posargs, env={"A": "b"})
                    session.run("pytest", *["tests"])
            """,
        },
        "pip install -e '.[ci]'",
        {"tests": f"{PYTEST} tests", "flake8": "flake8 tally"},
    ),
    "a lock file pins a formatter": (
        PLAIN
        | {
            "uv.lock": "[[package]]\nversion = '24.1.0'\nname = 'black'",
            "pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["pytest", "black"]',
            "justfile": "format:\n    uv run black tally\n",
        },
        "uv sync --locked",
        {"tests": PYTEST, "black": "black --check tally"},
    ),
    "tox names dependencies, variables, a build step and doctests": (
        PLAIN
        | {
            "pyproject.toml": PACKAGE,
            "scripts/compile-messages.sh": "",
            "tox.ini": """
                [testenv]
                deps =
                    pytest>=8
                    py27: mock
                setenv = SLOW = 1
                commands_pre = sh scripts/compile-messages.sh
                commands = {envpython} -m pytest --cov tally \\
                    --doctest-modules {posargs:tests}
            """,
        },
        "pip install -e . 'pytest>=8'",
        {"tests": {"run": f"sh scripts/compile-messages.sh; {PYTEST} --doctest-modules tests", "env": {"SLOW": "1"}}},
    ),
    "CI names a build step that needs bash": (
        PLAIN
        | {"generate.sh": "msgfmt -o a{.mo,.po}", "deploy.sh": ""}
        | workflow("./deploy.sh", "./generate.sh", "tox"),
        "pip install pytest",
        {"tests": f"bash ./generate.sh; {PYTEST}"},
    ),
    "pre-commit pins linters, which then rewrite nothing": (
        PLAIN | {".pre-commit-config.yaml": RUFF_HOOK},
        "pip install pytest ruff==0.9.1",
        {"tests": PYTEST, "ruff": "ruff check --no-fix .", "ruff-format": "ruff format --check ."},
    ),
    "a linter runs on what the Makefile gives it, and an unpinned formatter not at all": (
        PLAIN | {"Makefile": "lint:\n\t@ruff check --fix tally\n\tblack .\n\tflake8 --exit-zero\n"},
        "pip install pytest ruff",
        {"tests": PYTEST, "ruff": "ruff check --no-fix tally"},
    ),
    "settings alone do not show that a linter is used": (
        PLAIN | {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n[tool.black]"},
        "pip install pytest",
        {"tests": PYTEST},
    ),
    "uv": (
        PLAIN
        | workflow("uv run mypy tally")
        | {"uv.lock": "", "pyproject.toml": PACKAGE + '[dependency-groups]\ndev = ["mypy"]\ntest = ["pytest"]'},
        "uv sync --locked --group=test",
        {"tests": PYTEST, "mypy": "mypy tally"},
    ),
    "what is built for a browser is not for the other tests": (
        PLAIN | {"Makefile": "test:\n\tpytest\ne2e:\n\tplaywright install\n\t./manage.py collectstatic\n\tpytest e2e"},
        "pip install pytest",
        {"tests": PYTEST},
    ),
    "Poetry": (
        PLAIN | {"pyproject.toml": '[tool.poetry.group.test]\noptional = true\ndependencies = {pytest = "*"}'},
        "poetry install --with=test",
        {"tests": PYTEST},
    ),
    "Poetry 1's environments had setuptools": (
        PLAIN | {"pyproject.toml": POETRY, "poetry.lock": '[metadata]\nlock-version = "1.1"'},
        ["poetry install", ".venv/bin/python -m ensurepip"],
        {"tests": PYTEST},
    ),
    "Poetry 2's have none": (
        PLAIN | {"pyproject.toml": POETRY, "poetry.lock": '[metadata]\nlock-version = "2.1"'},
        "poetry install",
        {"tests": PYTEST},
    ),
    "what fills the database stays with each runner": (
        package({"test": "tsc && npm run fill && jest unit && mocha && tsd", "fill": "knex migrate:latest"}),
        NPM,
        {"build": "tsc"}
        | {
            name: {"run": run, "needs": ["build"]}
            for name, run in [
                ("tests", "npm run fill && jest unit"),
                ("mocha", "npm run fill && mocha"),
                ("tsd", "tsd"),
            ]
        },
    ),
    "node:test needs nothing installed": (
        {"package.json": {"scripts": {"test": "node --test"}}},
        None,
        {"tests": "npm test"},
    ),
    "a test script is taken apart so that its runner can report": (
        package({"test": "xo && tsc && jest && tsd", "lint": "xo"}) | {"package-lock.json": "{}"},
        "npm ci",
        {"build": "tsc"}
        | {name: {"run": run, "needs": ["build"]} for name, run in [("xo", "xo"), ("tests", "jest"), ("tsd", "tsd")]},
    ),
    "Bun runs a script": (
        package({"test": "vitest run"}) | {"bun.lock": "{}"},
        "bun install --frozen-lockfile",
        {"tests": "bun run test"},
    ),
    "Bun has a runner of its own": (
        package({"dev": "bun index.ts"}) | {"a.test.ts": "import 'bun:test'"},
        "bun install --no-save",
        {"tests": "bun test"},
    ),
    "a known wrapper is opened so that its runner can report": (
        package({"test": "ts-scripts test"}),
        NPM,
        {"build": "ts-scripts build --no-clean && ts-scripts check"}
        | {"tests": {"run": "vitest run --coverage", "needs": ["build"]}},
    ),
    "scripts neither watch nor rewrite": (
        package({"test": "jest --watch", "lint": "eslint --fix . && prettier --write ."}) | {"yarn.lock": "# v1"},
        "yarn install --frozen-lockfile",
        {"tests": "jest", "lint": "eslint . && prettier --check ."},
    ),
    "TypeScript is checked, and built only for tests that import the build": (
        package({"test": "vitest", "build": "tsc"}) | {"pnpm-lock.yaml": "", "a.test.ts": "import './a'"},
        "pnpm install --frozen-lockfile",
        {"tests": "pnpm test", "types": "tsc --noEmit"},
    ),
    "tests of the build": (
        package({"test": "vitest", "build": "tsup"}) | {"test/a.ts": "import '../dist/a.js'"},
        NPM,
        {"build": "npm run build", "tests": {"run": "npm test", "needs": ["build"]}},
    ),
    "a package.json that is only tooling": (
        PLAIN | package({"test": 'echo "Error: no test specified" && exit 1'}),
        "pip install pytest",
        {"tests": PYTEST},
    ),
    "Go": (
        {"go.mod": "module a", "a_test.go": "", "vendor/modules.txt": "", "vendor/b/go.mod": ""}
        | workflow("go vet ./..."),
        "go build testing net/http encoding/json regexp",
        {"tests": "go test ./...", "vet": "go vet ./..."},
    ),
    "a Rust workspace": (
        {"Cargo.toml": "[workspace]", "a/Cargo.toml": "[package]"} | workflow("cargo fmt -- --check"),
        "cargo fetch",
        {"tests": "cargo test --workspace --no-fail-fast", "rustfmt": "cargo fmt --all --check"},
    ),
    "another stack with a Makefile": ({"a.c": "", "Makefile": "test: a\n\t./a"}, None, {"tests": "make test"}),
    "samples are not projects": ({"README.md": "", "examples/a/go.mod": "", "examples/a/a.go": ""}, None, None),
}

MONOREPO = {
    "package.json": {"workspaces": ["packages/*"], "scripts": {"test": "turbo test"}},
    "packages/core/package.json": {"name": "@a/core", "main": "dist/i.js", "scripts": {"test": "jest", "build": "x"}},
    "packages/web/package.json": {"dependencies": {"@a/core": "*"}, "scripts": {"test": "vitest"}},
    "apps/api/pyproject.toml": PACKAGE,
    "apps/api/tests/test_a.py": "def test_a(): ...",
}
EVERY = {name: contents for name, (contents, _, _) in PROJECTS.items()} | {"monorepo": MONOREPO}


@pytest.mark.parametrize("name", PROJECTS)
def test_a_project_gets_its_setup_and_checks(name):
    contents, setup, checks = PROJECTS[name]
    if "pip install" in str(setup):
        setup = ["python3 -m venv ~/.venv", *([setup] if isinstance(setup, str) else setup)]
    found = detect(files(contents)).settings
    assert (found.get("setup"), found.get("checks")) == (setup, checks)


def test_a_project_of_a_monorepo_is_checked_when_it_or_what_it_uses_changes():
    config = config_from_files(files(MONOREPO))
    tests = [check for check in config.checks if check.runs_tests]

    def touched_by(path):
        return {check.cwd for check in tests if matches(path, check.paths)}

    assert touched_by("apps/api/a.py") == {"apps/api"}
    assert touched_by("packages/web/src/a.js") == {"packages/web"}
    assert touched_by("packages/core/a.js") == {"packages/core", "packages/web"}
    assert touched_by("shared/schema.json") == {"apps/api", "packages/core", "packages/web"}


def test_a_workspaces_packages_are_tested_after_its_build():
    tests = [check for check in config_from_files(files(MONOREPO)).checks if check.runs_tests]
    assert [(check.report.format, check.needs) for check in tests] == [
        ("junit", ()),
        ("jest-json", ("build",)),
        ("junit", ("build",)),
    ]


def test_a_workspace_is_installed_once():
    commands = config_from_files(files(MONOREPO)).setup.commands
    assert [command for command in commands if "npm install" in command] == [NPM]


def test_a_project_is_described_with_its_folder():
    assert detect(files(MONOREPO)).sentences[0] == "Detected Python in `apps/api` (pip, pytest)."


def test_the_file_for_a_large_monorepo_stays_within_the_limits():
    many = {f"packages/p{n}/package.json": {"name": f"p{n}", "scripts": {"test": "jest"}} for n in range(200)}
    many["packages/p1/package.json"]["dependencies"] = {"p2": "*"}
    many |= {"package.json": {"workspaces": ["packages/*"]}, "packages/shared/a.js": ""}

    config = config_from_files(files(many | {CONFIG_PATH: starter(detect(files(many)))}))

    [paths] = [check.paths for check in config.checks if check.cwd == "packages/p1"]
    changes = {"p1/a.js": True, "p2/src/a.js": True, "shared/a.js": True, "README.md": True, "p3/a.js": False}
    assert {path: matches(f"packages/{path}", paths) for path in changes} == changes


def test_parts_that_no_check_covers_are_named():
    found = detect(files(PLAIN | {"server/pom.xml": "", "agent/go.mod": "", "agent/main.go": ""}))
    assert found.sentences[-1] == "No checks were detected for `agent`, `server/pom.xml`."


def test_a_file_that_lists_checks_gets_nothing_detected():
    config = config_from_files(files(PLAIN | {CONFIG_PATH: "checks: {a: make}"}))
    assert (config.setup, config.detected, len(config.checks)) == (None, (), 1)


def test_a_file_without_checks_adjusts_what_is_detected():
    config = config_from_files(files(PLAIN | {CONFIG_PATH: "setup: {env: {TZ: UTC}}\nquarantined_checks: [tests]"}))
    assert (config.setup.commands[-1], config.setup.env) == ("pip install pytest", (("TZ", "UTC"),))
    assert config.checks[0].quarantined


@pytest.mark.parametrize("name", EVERY)
def test_what_init_writes_is_the_configuration_that_was_detected(name):
    before = config_from_files(files(EVERY[name]))
    after = config_from_files(files(EVERY[name] | {CONFIG_PATH: starter(detect(files(EVERY[name])))}))
    assert vars(after) | {"detected": ()} == vars(before) | {"detected": ()}


def test_any_mix_of_broken_manifests_still_gives_a_configuration():
    chance = random.Random(7)
    odd = ["", "[", "[]", '{"scripts": [1], "workspaces": 3}', "project = 1\ntool = []", "jobs: [a]\nrepos: a"]
    odd += ['{"scripts": {"test": "\'"}}', '{"scripts": {"test": " ", "lint": "# x"}}', "[testenv]\ncommands = '"]
    for _ in range(150):
        contents = {}
        for project in chance.sample(list(EVERY.values()), 3):
            folder = chance.choice(["", "", "a/", "a/b/", "é @x/", "@s/"])
            contents |= {folder + path: text for path, text in project.items()}
        contents |= {path: chance.choice(odd) for path in chance.sample(list(contents), 2)}
        assert config_from_files(files(contents)).detected


def test_nx_is_kept_from_reading_every_file_at_install_unless_the_projects_own_script_needs_it():
    def setup(**scripts):
        return config_from_files(files(package({"test": "nx test", **scripts}, devDependencies={"nx": "17"}))).setup

    assert setup().commands == (f"NX_WORKSPACE_ROOT_PATH=$TMPDIR {NPM}",)
    assert "node_modules/.bin" in setup().path
    assert setup(postinstall="nx build").commands == (NPM,)


def test_a_pnpm_workspace_builds_only_the_members_that_others_import():
    scripts = {"test": "vitest run", "build": "vite build"}
    workspace = {
        "package.json": {"packageManager": "pnpm@9.1.0", "scripts": {"build": "pnpm -r build"}},
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "packages/lib/package.json": {"name": "@shop/lib", "main": "dist/index.js", "scripts": scripts},
        "packages/web/package.json": {"name": "web", "dependencies": {"@shop/lib": "workspace:*"}, "scripts": scripts},
    }
    assert detect(files(workspace)).settings["checks"]["build"] == "pnpm --filter=@shop/lib... run build"


@pytest.mark.parametrize(("name", "command"), [("Tally", "poetry install"), ("my-app", "poetry install --no-root")])
def test_poetry_installs_the_project_itself_only_if_it_would_find_its_code(name, command):
    pyproject = f'[tool.poetry]\nname = "{name}"\ndependencies = {{pytest = "*"}}'
    assert detect(files(PLAIN | {"pyproject.toml": pyproject})).settings["setup"] == command


def test_a_django_site_inside_a_project_of_a_monorepo_finds_the_projects_environment():
    project = {
        "pyproject.toml": '[project]\nname = "shop"',
        "uv.lock": "",
        "src/manage.py": "",
        "src/tests.py": UNITTEST,
    }
    tests = detect(files({f"api/{path}": text for path, text in project.items()})).settings["checks"]["api/tests"]
    assert (tests["cwd"], tests["run"]) == ("api/src", ". ../.venv/bin/activate && python3 manage.py test")


@pytest.mark.parametrize(
    ("requirements", "tools"),
    [
        ("django\nmysqlclient==2.2.8", ["mysql-devel", "pkg-config"]),
        ("psycopg2>=2.9", ["libpq"]),
        ("psycopg2-binary\npymysql\n# mysqlclient==2.2.8", None),
    ],
)
def test_a_driver_that_must_be_compiled_gets_its_library_though_no_server_is_started(requirements, tools):
    assert detect(files(PLAIN | {"requirements.txt": requirements})).settings.get("tools") == tools


@pytest.mark.parametrize(
    ("version", "setup"),
    [
        ('version = "1.1"', "uv sync"),
        ('version = "1.0-alpha"', "uv sync --locked"),
        ('dynamic = ["version"]', "uv sync --locked"),
    ],
)
def test_uv_may_mend_a_lock_only_if_it_has_missed_the_projects_own_release(version, setup):
    project = {
        "pyproject.toml": f'{PACKAGE}{version}\ndependencies = ["pytest"]',
        "uv.lock": '[[package]]\nname = "tally"\nversion = "1.0a0"\nsource = {editable = "."}',
    }
    assert detect(files(PLAIN | project)).settings["setup"] == setup
