"""Detecting a project's services, and the variables that its tests read."""

import pytest

from jobs.config.run_config import CONFIG_PATH
from jobs.environment.detect.job_variables import DUMMY_SECRET
from jobs.environment.detect.stacks import detect
from jobs.environment.detect.starter import starter
from jobs.environment.load_config import config_from_files
from tests.config.projects import files, problems

APP = {"requirements.txt": "psycopg\npytest", "app.py": "", "tests/test_a.py": "def test_a(): ..."}
WORKFLOW = """
    env: {FORCE_COLOR: 1, DB_NAME: shop_test}
    jobs:
      deploy:
        env: {DEPLOY_KEY: "${{ secrets.DEPLOY }}"}
        steps: [{run: ./deploy}]
      test:
        strategy: {matrix: {postgres: [16, 17]}}
        services:
          db:
            image: postgres:${{ matrix.postgres }}-alpine
            env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: "${{ secrets.DB }}", POSTGRES_DB: "${{ env.DB_NAME }}"}
            ports: ["5433:5432"]
          cache: {image: redis}
          search: {image: "elasticsearch:8"}
        steps:
          - run: cp .env.ci .env
          - run: alembic upgrade head
          - run: pytest
            env:
              DATABASE_URL: postgresql+psycopg://shop:${{ secrets.DB }}@db:5432/db
              REDIS_URL: ${{ secrets.REDIS_URL }}
              CACHE_PORT: ${{ job.services.cache.ports[6379] }}
              SECRET_KEY: ${{ secrets.SECRET_KEY }}
              COMMIT: ${{ github.sha }}
"""
WITH_CI = APP | {".github/workflows/ci.yml": WORKFLOW, ".env.ci": ""}
WITH_COMPOSE = APP | {
    "compose.yml": """
        services:
          db:
            image: pgvector/pgvector:pg17
            environment: ["POSTGRES_DB=${NAME:-shop}", "POSTGRES_PASSWORD=${PASSWORD}"]
          queue: {image: "redis:7"}
          web: {build: ., environment: {DB_HOST: db, DB_PORT: 5432, OWNER: $LOGNAME}}
    """,
    "compose.override.yml": "services: {db: {ports: ['15432:5432']}}",
    ".env.example": "PASSWORD='open sesame'\n",
}


def configured(contents):
    return config_from_files(files(contents), "fix")


def test_the_job_that_runs_the_tests_gives_the_services_variables_and_migrations():
    config = configured(WITH_CI)
    postgres, redis = config.setup.services
    assert (postgres.version, postgres.url) == ("16", f"postgresql://shop:{DUMMY_SECRET}@127.0.0.1:5433/shop_test")
    assert redis.url == "redis://127.0.0.1:6379/0"
    assert dict(config.setup.env) == {
        "DB_NAME": "shop_test",
        "DATABASE_URL": f"postgresql+psycopg://shop:{DUMMY_SECRET}@127.0.0.1:5433/db",
        "CACHE_PORT": "6379",
        "SECRET_KEY": DUMMY_SECRET,
    }
    assert [tool.package for tool in config.setup.tools] == ["libpq"]
    assert config.setup.commands[0] == "cp .env.ci .env"
    assert config.checks[0].command.startswith("alembic upgrade head; python3 -m pytest") and config.checks[0].report
    said = " ".join(config.detected)
    assert "a dummy stands in `DATABASE_URL`, `SECRET_KEY`" in said
    assert "`elasticsearch:8` in `.github/workflows/ci.yml` is not started" in said


def test_compose_gives_the_services_that_have_a_driver_and_nothing_of_the_workers(monkeypatch):
    monkeypatch.setenv("LOGNAME", "operator")
    setup = configured(WITH_COMPOSE).setup
    (postgres,) = setup.services
    assert (postgres.version, postgres.extensions) == ("17", ("pgvector",))
    assert postgres.url == "postgresql://postgres:open%20sesame@127.0.0.1:15432/shop"
    assert dict(setup.env) == {"PASSWORD": "open sesame", "DB_HOST": "127.0.0.1", "DB_PORT": "15432"}


def test_compose_is_passed_over_when_ci_tests_without_it():
    workflow = {".github/workflows/ci.yml": {"jobs": {"test": {"steps": [{"run": "pytest"}]}}}}
    assert configured(WITH_COMPOSE | workflow).setup.services == ()


@pytest.mark.parametrize(
    ("step", "is_started"),
    [
        ("docker compose up -d", True),
        ("./scripts/up.sh", True),
        ("bash scripts/up.sh --wait", True),
        ("make up", True),
        ("npm run up", True),
        ("make docs", False),
        ("npm run docs", False),
        ("cat scripts/up.sh", False),
    ],
)
def test_compose_counts_when_ci_starts_it_through_a_script(step, is_started):
    scripts = {
        "scripts/up.sh": "docker compose up -d",
        "Makefile": "up:\n\tdocker-compose up -d\ndocs:\n\tmkdocs build\n",
        "package.json": {"scripts": {"up": "docker compose up -d", "docs": "typedoc"}},
        ".github/workflows/ci.yml": {"jobs": {"test": {"steps": [{"run": step}, {"run": "pytest"}]}}},
    }
    assert bool(configured(WITH_COMPOSE | scripts).setup.services) == is_started


def test_postgres_gives_its_address_under_the_names_that_go_with_its_image():
    (postgres,) = configured(WITH_COMPOSE).setup.services
    assert (postgres.variables["POSTGRES_HOST"], postgres.variables["POSTGRES_PORT"]) == ("127.0.0.1", "15432")


def test_the_files_own_services_replace_those_of_ci_and_their_addresses():
    setup = configured(WITH_CI | {CONFIG_PATH: "services: [mysql]"}).setup
    assert [service.name for service in setup.services] == ["mysql"] and setup.env == ()


def test_what_init_writes_means_the_same():
    written = starter(detect(files(WITH_CI)))
    assert configured(WITH_CI | {CONFIG_PATH: written}).setup == configured(WITH_CI).setup


def test_what_earlier_steps_leave_for_the_tests_is_there_too():
    workflow = """
        jobs:
          test:
            steps:
              - run: |
                  echo "COOKIE_SECRET=$(openssl rand -hex 32)" >> $GITHUB_ENV
                  echo REGION=north >> "$GITHUB_ENV"
                  echo "TODAY=$(date)" >> $GITHUB_ENV
                  touch .env
              - run: pytest
    """
    setup = configured(APP | {".github/workflows/ci.yml": workflow}).setup
    assert dict(setup.env) == {"COOKIE_SECRET": DUMMY_SECRET, "REGION": "north"}
    assert setup.commands[0] == "touch .env"


def test_setup_makes_the_files_that_each_job_makes_before_it_tests_or_lints():
    workflow = """
        jobs:
          browser:
            steps: [{run: "mv .env.browser .env && playwright test"}]
          lint:
            steps: [{run: "touch local_settings.py && mypy ."}]
          release:
            steps: [{run: mkdir dist}]
          test:
            steps:
              - run: mkdir data tests && mv .env.ci .env && cp .env.ci app.py && cp .env.ci tests && cp missing a
              - run: mkdir ~/a && mkdir ../b && mkdir $C && touch nowhere/d && cd tests && touch e
              - run: pytest
          web:
            defaults: {run: {working-directory: ./web}}
            steps: [{run: cp -f .env.example .env}, {run: npm test}]
    """
    templates = dict.fromkeys([".env.ci", ".env.browser", "web/.env.example"], "")
    commands = configured(APP | templates | {".github/workflows/ci.yml": workflow}).setup.commands
    assert commands[: commands.index("python3 -m venv ~/.venv")] == (
        "mkdir -p data",
        "cp .env.ci .env",
        "cp web/.env.example web/.env",
        "touch local_settings.py",
    )


def with_job(**job):
    return APP | {".github/workflows/ci.yml": {"jobs": {"test": {"steps": [{"run": "pytest"}]} | job}}}


CLERK = {"MYSQL_USER": "clerk", "MYSQL_PASSWORD": "own"}


@pytest.mark.parametrize(
    ("env", "passwords"),
    [
        (CLERK | {"MYSQL_ROOT_PASSWORD": "top"}, {"root": "top", "clerk": "own"}),
        (CLERK | {"MARIADB_ROOT_PASSWORD": "top"}, {"root": "top", "clerk": "own"}),
        (CLERK | {"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}, {"root": "", "clerk": "own"}),
        (CLERK | {"MYSQL_RANDOM_ROOT_PASSWORD": "yes"}, {"root": "own", "clerk": "own"}),
        (CLERK | {"MYSQL_USER": "root", "MYSQL_ROOT_PASSWORD": "top"}, {"root": "top"}),
        ({"MYSQL_USER": "clerk", "MYSQL_ROOT_PASSWORD": "top"}, {"root": "top", "clerk": ""}),
        ({"MYSQL_PASSWORD": "own", "MYSQL_ROOT_PASSWORD": "top"}, {"root": "top"}),
    ],
)
def test_mysqls_root_has_the_password_that_its_container_gives_it(env, passwords):
    project = with_job(services={"db": {"image": "mysql:8", "env": env}})
    for written in ({}, {CONFIG_PATH: starter(detect(files(project)))}):
        (mysql,) = configured(project | written).setup.services
        assert mysql.mysql_passwords == passwords


@pytest.mark.parametrize("service", ["name: postgres", "name: mysql, password: own"])
def test_a_root_password_that_could_not_be_used_is_an_error(service):
    ((_, message),) = problems(f"services: [{{{service}, root_password: top}}]")
    assert "`root_password`" in message


def variable_and_report(value):
    steps = [{"run": 'echo "EARLIER=${{ secrets.A }}" >> $GITHUB_ENV'}, {"run": "pytest", "env": {"API": value}}]
    config = configured(with_job(steps=steps))
    return dict(config.setup.env).get("API"), " ".join(config.detected)


@pytest.mark.parametrize(
    "expression",
    [
        "secrets['X']",
        "SECRETS.x",
        "secrets[format('KEY_{0}', matrix.region)]",
        "github.token",
        "github['token']",
        "fromJSON(secrets.X).key",
        "vars.X || secrets.X",
        "github.ref == 'main' && secrets.X || secrets.Y",
        "env['EARLIER']",
    ],
)
def test_a_secret_in_any_spelling_becomes_the_dummy_that_the_report_names(expression):
    value, said = variable_and_report("Bearer ${{ " + expression + " }}")
    assert value == f"Bearer {DUMMY_SECRET}"
    assert "a dummy stands in `EARLIER`, `API`." in said and "could not be worked out" not in said


@pytest.mark.parametrize(
    "expression", ["vars.X", "github.sha", "steps.secrets.outputs.x", "secrets.X != ''", "hashFiles('secrets')"]
)
def test_a_variable_that_cannot_be_worked_out_is_named(expression):
    value, said = variable_and_report("${{ " + expression + " }}")
    assert value is None and "CI sets `API`, which could not be worked out" in said


def test_a_secret_on_the_tests_command_line_becomes_the_dummy_too():
    config = configured(with_job(steps=[{"run": 'API="${{ secrets.X }}" pytest'}]))
    assert dict(config.setup.env) == {"API": DUMMY_SECRET}


def test_what_steps_and_containers_leave_unknown_is_named_unless_a_service_gives_it():
    project = with_job(
        env={"DATABASE_URL": "${{ vars.URL }}", "CODECOV_NAME": "${{ github.sha }}"},
        services={
            "db": {"image": "postgres", "env": {"POSTGRES_DB": "${{ vars.DB }}"}},
            "queue": {"image": "${{ vars.QUEUE }}"},
        },
        steps=[
            {"run": 'echo "TODAY=$(date)" >> $GITHUB_ENV'},
            {"run": "echo SLOW=1 >> $GITHUB_ENV", "if": "github.ref == 'main'"},
            {"run": "pytest"},
        ],
    )
    names = "`TODAY`, `SLOW`, `services.db.env.POSTGRES_DB`, `services.queue.image`"
    assert f"CI sets {names}, which" in " ".join(configured(project).detected)
