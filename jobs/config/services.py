"""Service: a database server that each check and turn gets, and the variables by which its clients find it."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

ServiceName = Literal["postgres", "mysql", "redis"]

HOST = "127.0.0.1"
USUAL_PORTS: dict[ServiceName, int] = {"postgres": 5432, "mysql": 3306, "redis": 6379}

_ADMINISTRATORS: dict[ServiceName, str] = {"postgres": "postgres", "mysql": "root", "redis": "default"}


@dataclass(frozen=True)
class Service:
    """One server. The fields are the file's keys of the same name, with their defaults filled in."""

    name: ServiceName
    version: str | None
    user: str
    password: str | None
    database: str
    port: int
    extensions: tuple[str, ...] = ()
    root_password: str | None = None  # MySQL's; None means the same as `password`

    @classmethod
    def with_defaults(
        cls,
        name: ServiceName,
        version: str | None = None,
        user: str | None = None,
        password: str | None = None,
        database: str | None = None,
        port: int | None = None,
        extensions: tuple[str, ...] = (),
        root_password: str | None = None,
    ) -> "Service":
        """Fill in what is not given, as the server's usual container does."""
        user = user or _ADMINISTRATORS[name]
        if name == "postgres":
            password = password or "postgres"
        elif user == "root":
            password = password or root_password
        database = database or {"postgres": user, "mysql": "test", "redis": "0"}[name]
        return cls(name, version, user, password, database, port or USUAL_PORTS[name], extensions, root_password)

    @property
    def mysql_passwords(self) -> dict[str, str]:
        """The password of each of MySQL's accounts. An empty one is none."""
        own = self.password or ""
        return {"root": own if self.root_password is None else self.root_password, self.user: own}

    @property
    def url(self) -> str:
        """Its address, with the credentials."""
        scheme = "postgresql" if self.name == "postgres" else self.name
        login = f"{self.user}:{quote(self.password, safe='')}@" if self.password else f"{self.user}@"
        if self.name == "redis" and not self.password:
            login = ""
        return f"{scheme}://{login}{HOST}:{self.port}/{self.database}"

    @property
    def variables(self) -> dict[str, str]:
        """The variables that frameworks and its own client read."""
        port = str(self.port)
        if self.name == "postgres":
            variables = {"DATABASE_URL": self.url, "PGHOST": HOST, "PGPORT": port, "PGUSER": self.user}
            variables |= {"PGDATABASE": self.database, "POSTGRES_HOST": HOST, "POSTGRES_PORT": port}
        elif self.name == "mysql":
            variables = {"DATABASE_URL": self.url, "MYSQL_HOST": HOST, "MYSQL_TCP_PORT": port}
        else:
            variables = {"REDIS_URL": self.url, "REDIS_HOST": HOST, "REDIS_PORT": port}
        if self.password:
            name = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD", "redis": "REDISCLI_AUTH"}[self.name]
            variables[name] = self.password
        return variables
