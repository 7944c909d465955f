"""Real servers in the sandbox. Postgres and MySQL come from conda-forge, and are skipped without micromamba."""

import shutil
import socket

import pytest

from jobs.config.services import Service
from jobs.config.setup import Setup
from tests.sandbox.project import only, sh

needs_conda_forge = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")


def service(name, **options):
    return Setup((), (), services=(Service.with_defaults(name, **options),))


@only("overlay", "unsandboxed")
def test_each_check_gets_an_empty_server_and_a_turn_keeps_its_data(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.commit({"a": ""})
    count = 'redis-cli -u "$REDIS_URL" incr visits 2>/dev/null'
    with project.open(setup=service("redis", port=port, password="p@ss")) as workspace:
        assert [sh(workspace, count), sh(workspace, count)] == ["1\n", "1\n"]
        workspace.keeps_service_data = True
        assert [sh(workspace, count), sh(workspace, count)] == ["2\n", "3\n"]


@only("unsandboxed")
def test_with_no_sandbox_a_check_is_never_led_to_a_server_of_the_machines(project):
    project.commit({"a": ""})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        setup = service("redis", port=taken.getsockname()[1])
        with project.open(setup=setup) as workspace:
            done = workspace.run(["echo", "reached"], timeout=60)
    assert done.exit_code == 126 and "is in use" in done.output and "reached" not in done.output


@needs_conda_forge
@only("overlay")
@pytest.mark.parametrize(
    ("name", "version", "client"),
    [
        ("postgres", "17", 'psql "$DATABASE_URL" -Atqc'),
        ("postgres", "11", "psql -Atqc"),
        ("mysql", "8.4", "mysql --ssl-mode=DISABLED shop -Ne"),
    ],
)
def test_a_database_has_its_user_and_port_and_outlasts_a_turns_command(project, name, version, client):
    project.commit({"a": ""})
    setup = service(name, version=version, user="clerk", password="it's", database="shop", port=4000)
    with project.open(setup=setup) as workspace:
        workspace.keeps_service_data = True
        sh(workspace, f"{client} 'create table t as select current_user as who, version() as what'")
        row = sh(workspace, f"{client} 'select * from t'")
        assert row.startswith("clerk") and f"{version}." in row
        workspace.keeps_service_data = False
        sh(workspace, f"{client} 'create table t (again int)'")


@needs_conda_forge
@only("overlay")
@pytest.mark.parametrize("root_password", ["top", ""])
def test_mysqls_root_logs_in_with_a_password_of_its_own(project, root_password):
    project.commit({"a": ""})
    setup = service("mysql", version="8.4", user="clerk", password="own", root_password=root_password)
    ask = "mysql --ssl-mode=DISABLED -Ne 'select current_user'"
    with project.open(setup=setup) as workspace:
        assert sh(workspace, f"MYSQL_PWD={root_password} {ask} -uroot") == "root@localhost\n"
        assert sh(workspace, ask) == "clerk@localhost\n"
