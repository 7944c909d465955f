"""Tell which service a container of a workflow or a compose file is, and how it is set up."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from jobs.config.model import ServiceSection
from jobs.config.services import USUAL_PORTS, ServiceName

_IMAGES: dict[ServiceName, str] = {
    "postgres": r"postgres(ql)?|postgis|pgvector|pgautoupgrade",
    "mysql": r"mysql(-server)?|mariadb",
    "redis": r"redis(-stack(-server)?)?|valkey",
}
# The majors that conda-forge has. For any other, and for a fork's image, its newest stands in.
_VERSION_TAGS: dict[ServiceName, str] = {
    "postgres": r"(?:postgres(?:ql)?:|postgis:|pgvector:.*pg)(1\d)(?!\d)",
    "mysql": r"mysql(?:-server)?:(8\.[04]|[89])(?!\d)",
    "redis": r"redis:([6-8])(?!\d)",
}
_USUAL_MYSQL = "8.4"
_ALLOWS_NO_PASSWORD = re.compile(r"(MYSQL_|MARIADB_)?ALLOW_EMPTY_(ROOT_)?PASSWORD")


class Container(NamedTuple):
    """A container, with the variables in its description filled in."""

    host: str  # the name by which other containers reach it
    image: str
    env: Mapping[str, str]
    ports: list[str]

    @property
    def program(self) -> str:
        """The image's name, without its registry or tag."""
        return re.split(r"[:@]", self.image.rpartition("/")[2])[0]

    @property
    def service_name(self) -> ServiceName | None:
        """The service that can stand in for it."""
        return next((name for name, pattern in _IMAGES.items() if re.fullmatch(pattern, self.program)), None)


def service_section(container: Container) -> dict[str, Any] | None:
    """Describe a container as an item of `services`, unless it is of another kind."""
    name = container.service_name
    if name is None:
        return None
    version = re.search(_VERSION_TAGS[name], container.image)
    section = {
        "name": name,
        "version": version[1] if version else {"mysql": _USUAL_MYSQL}.get(name),
        **_login(name, container.env),
        "port": _published_port(container.ports, USUAL_PORTS[name]),
        "extensions": [container.program] if container.program in ("pgvector", "postgis") else None,
    }
    return {key: value for key, value in section.items() if value is not None and _is_valid({"name": name, key: value})}


def _login(name: ServiceName, env: Mapping[str, str]) -> dict[str, str | None]:
    def variable(*keys: str) -> str | None:
        prefixes = ("POSTGRES", "POSTGRESQL") if name == "postgres" else ("MYSQL", "MARIADB")
        return next(filter(None, (env.get(f"{prefix}_{key}") for key in keys for prefix in prefixes)), None)

    if name == "redis":
        return {"password": env.get("REDIS_PASSWORD") or None}
    user = variable("USER", "USERNAME")
    login = {"user": user, "password": variable("PASSWORD"), "database": variable("DB", "DATABASE")}
    if name == "postgres":
        return login
    may_be_empty = any(value and _ALLOWS_NO_PASSWORD.fullmatch(key) for key, value in env.items())
    roots = variable("ROOT_PASSWORD") or ("" if may_be_empty else None)
    if user is None:
        return login | {"password": roots or None}
    if user == "root":
        return login | {"password": roots or login["password"]}
    return login | {"root_password": roots}


def _published_port(mappings: list[str], usual: int) -> int | None:
    """Find the port of the machine that leads to the server, if it is not the usual one."""
    published = (re.search(rf"(\d+):{usual}(/tcp)?$", mapping) for mapping in mappings)
    return next((int(port[1]) for port in published if port and int(port[1]) != usual), None)


def _is_valid(section: dict[str, Any]) -> bool:
    try:
        ServiceSection.model_validate(section)
    except ValidationError:
        return False
    return True
