"""Installs each service's server, and prepares a data folder once, so that a fresh copy starts within moments."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from jobs.config import versions
from jobs.config.services import HOST, Service
from jobs.config.setup import Tool
from jobs.environment.conda import Conda, CondaEnvironment, NotAvailable, OpenEmpty
from jobs.environment.setup import SetupFailed
from jobs.environment.tool_store import ToolStore
from jobs.sandbox.command import Mount
from jobs.sandbox.progress import reporting
from jobs.sandbox.provision import Provision, Server
from jobs.sandbox.sandbox import Sandbox

PREPARE_SECONDS = 300

_PACKAGES = {"postgres": ("postgresql",), "mysql": ("mysql-server", "mysql-client"), "redis": ("redis-server",)}
_COMPANIONS = {"postgres": ("tzdata",)}  # older builds need it, and do not say so

# Nothing is synced to disk. What is committed still outlasts a killed server, as a turn's next command needs.
_POSTGRES_OPTIONS = ("--fsync=off", "--full-page-writes=off", "--dynamic-shared-memory-type=mmap", "--timezone=UTC")
_MYSQL_OPTIONS = (
    *("--skip-log-bin", "--loose-mysqlx=OFF", "--performance-schema=OFF", "--innodb-doublewrite=OFF"),
    *("--innodb-flush-log-at-trx-commit=2", "--innodb-flush-method=nosync", "--innodb-use-native-aio=OFF"),
    "--loose-innodb-redo-log-capacity=8M",
)
_REDIS_OPTIONS = ("--save", "", "--appendonly", "yes", "--appendfsync", "no")


class Servers:
    """Provides services."""

    def __init__(self, sandbox: Sandbox, store: ToolStore, conda: Conda, open_empty: OpenEmpty) -> None:
        self._sandbox = sandbox
        self._store = store
        self._conda = conda
        self._open_empty = open_empty

    def provide(self, service: Service) -> Provision:
        """Return the service's server, client and variables. Raises SetupFailed."""
        variables = Provision(env=tuple(service.variables.items()))
        if own := self._workers_own_redis(service):
            return variables + _redis(service, own)
        environment = self._install(service)
        installed = variables + Provision(folders=(environment.folder,), path=(environment.programs,))
        if service.name == "redis":
            return installed + _redis(service, environment.prefix / "bin")
        folder = self._store.folder(environment.folder, service)
        prepare, start = (_prepare_postgres, _postgres) if service.name == "postgres" else (_prepare_mysql, _mysql)

        def make(_: Path) -> None:
            for argv, stdin in prepare(service, environment.prefix / "bin", folder):
                self._run(service, argv, stdin, [Mount(environment.folder), Mount(folder, writable=True)])

        self._store.hold(folder, make)
        return installed + Provision(folders=(folder,)) + start(service, environment.prefix / "bin", folder)

    def _workers_own_redis(self, service: Service) -> Path | None:
        """Find the worker's Redis programs, if any version of Redis will do."""
        if service.name != "redis" or service.version:
            return None
        for folder in self._sandbox.toolchains.path:
            if all(shutil.which(program, path=folder) for program in ("redis-server", "redis-cli")):
                return folder
        return None

    def _install(self, service: Service) -> CondaEnvironment:
        if not self._sandbox.isolated and os.geteuid() == 0 and service.name != "redis":
            raise SetupFailed(f"The service `{service.name}` does not run as root. Use the sandbox, or another user.")
        wanted = versions.starting_with(service.version) if service.version else versions.ANY
        tools = [Tool(package, wanted) for package in _PACKAGES[service.name]]
        tools += map(Tool, [*_COMPANIONS.get(service.name, ()), *service.extensions])
        try:
            return self._conda.environment(tools)
        except NotAvailable as why:
            name = f"{service.name}={service.version}" if service.version else service.name
            advice = "`services` in .github/trueloop.yml names others, or with `[]` none."
            raise SetupFailed(f"The checks need the service `{name}`. {why} {advice}", why.output) from None

    def _run(self, service: Service, argv: Sequence[str], stdin: str, mounts: Sequence[Mount]) -> None:
        title = f"Preparing the service `{service.name}`"
        with self._open_empty() as workspace, reporting(title, self._sandbox.on_progress):
            done = workspace.run(argv, stdin=stdin.encode(), mounts=mounts, timeout=PREPARE_SECONDS)
        if done.exit_code:
            raise SetupFailed(f"The data folder of the service `{service.name}` could not be prepared.", done.output)


_Steps = list[tuple[list[str], str]]  # commands, each with its standard input


def _prepare_postgres(service: Service, programs: Path, folder: Path) -> _Steps:
    """Make a cluster that takes any password, with the service's user as a superuser beside `postgres`."""
    data = str(folder / "data")
    statements = ""
    if service.user != "postgres":
        statements += f'CREATE ROLE "{service.user}" SUPERUSER CREATEDB CREATEROLE LOGIN\n'
    if service.database != "postgres":
        statements += f'CREATE DATABASE "{service.database}" OWNER "{service.user}"\n'
    options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--nosync"]
    single_user = [str(programs / "postgres"), "--single", "-D", data, "--exit-on-error=on", *_POSTGRES_OPTIONS]
    return [([str(programs / "initdb"), *options, data], ""), ([*single_user, "postgres"], statements)]


def _postgres(service: Service, programs: Path, folder: Path) -> Provision:
    port = str(service.port)
    argv = (str(programs / "postgres"), "-D", "{data}", "-k", "{data}", "-p", port, *_POSTGRES_OPTIONS)
    is_ready = (str(programs / "pg_isready"), "-h", HOST, "-p", port, "-U", "postgres")
    return Provision(servers=(Server(service.name, service.port, argv, is_ready, str(folder / "data")),))


def _prepare_mysql(service: Service, programs: Path, folder: Path) -> _Steps:
    """Make a server's data, in which both root and the service's user have every right."""
    statements = [f"CREATE DATABASE IF NOT EXISTS `{service.database}`;"]
    for user, password in service.mysql_passwords.items():
        account = f"'{user}'@'localhost'"
        escaped = password.replace("\\", "\\\\").replace("'", "''")
        statements += [
            f"CREATE USER IF NOT EXISTS {account};",
            f"ALTER USER {account} IDENTIFIED BY '{escaped}';",
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;",
        ]
    (folder / "init.sql").write_text("\n".join(statements) + "\n", encoding="utf-8")
    (folder / "my.cnf").write_text(f"[client]\nuser={service.user}\nprotocol=tcp\n", encoding="utf-8")
    argv = [str(programs / "mysqld"), "--no-defaults", "--initialize-insecure", f"--datadir={folder / 'data'}"]
    return [([*argv, f"--init-file={folder / 'init.sql'}", *_MYSQL_OPTIONS], "")]


def _mysql(service: Service, programs: Path, folder: Path) -> Provision:
    port = f"--port={service.port}"
    places = ("--datadir={data}", "--socket={data}/socket", f"--bind-address={HOST}", port)
    argv = (str(programs / "mysqld"), "--no-defaults", *places, *_MYSQL_OPTIONS)
    # Until a user has once logged in over TLS, the server refuses its password from drivers that connect in the clear.
    ping = [str(programs / "mysqladmin"), "--no-defaults", f"--host={HOST}", port, "ping"]
    logins = ([*ping, f"--user={user}", f"--password={password}"] for user, password in service.mysql_passwords.items())
    is_ready = ("/bin/sh", "-c", " && ".join(sorted(map(shlex.join, logins))))
    server = Server(service.name, service.port, argv, is_ready, str(folder / "data"))
    return Provision(env=(("MYSQL_HOME", str(folder)),), servers=(server,))


def _redis(service: Service, programs: Path) -> Provision:
    port = str(service.port)
    login = ("--requirepass", service.password) if service.password else ()
    argv = (str(programs / "redis-server"), "--port", port, "--bind", HOST, "-::1", *_REDIS_OPTIONS, *login)
    is_ready = (str(programs / "redis-cli"), "-p", port, "ping")
    return Provision(servers=(Server(service.name, service.port, argv, is_ready),))
