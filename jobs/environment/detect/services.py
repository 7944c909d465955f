"""Detect the services that a project's tests use, and the variables that they read, from workflows and compose."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from jobs.config.files import Files, strings, table
from jobs.config.model import ServiceSection
from jobs.config.problems import quoted
from jobs.config.runners import called_script
from jobs.config.services import HOST, USUAL_PORTS, Service, ServiceName
from jobs.environment.detect.compose import read_compose
from jobs.environment.detect.containers import Container, service_section
from jobs.environment.detect.job_variables import (
    DUMMY_SECRET,
    Variables,
    fill_in,
    fill_in_all,
    known,
    variables_of_tests,
)
from jobs.environment.detect.workflows import WorkflowJob, workflow_jobs
from jobs.syntax import shell
from jobs.syntax.make import parse_makefile

_DRIVERS: dict[ServiceName, str] = {
    "postgres": r'psycopg|asyncpg|pg8000|postgres|"pg"|pg-promise|pg-native|slonik|prisma|jackc/pgx|lib/pq',
    "mysql": r"mysql|mariadb|asyncmy|prisma",
    "redis": r'redis|valkey|"bull(mq)?"|\b[ar]?rq\b',
}
_MANIFEST = re.compile(r"(package\.json|pyproject\.toml|Pipfile|setup\.py|go\.mod|Cargo\.toml|requirements.*txt)$")
_STARTED_BY_A_STEP = re.compile(r"(?:setup-|action-|(?:systemctl start|service) |/)(postgres|mysql|mariadb|redis)")
_STARTS_CONTAINERS = re.compile(r"docker[ -]compose|compose-action|docker run")
# These are for CI's own tools, or would change how setup installs or how a runner reports.
_NOT_FOR_TESTS = re.compile(
    r"(?i)(UV|PIP|PIPENV|POETRY|PDM|HATCH|TOX|NOX|NPM|PNPM|YARN|COREPACK|CARGO|RUST|CGO|TURBO|NX|CODECOV|COVERALLS"
    r"|COVERAGE|SONAR|ACTIONS|RUNNER|DOCKER|COMPOSE|LD|PYTEST|PYTHON|NODE|HUSKY|JEST)(_\w*)?"
    r"|(RUST|TOX|PYTHON)\w+|GO(FLAGS|PATH|PROXY|ROOT|OS|ARCH|TOOLCHAIN)|\w*(COLORS?|_PROXY)|PATH|HOME|TMPDIR|CI|CC|CXX"
)
_MAX_VARIABLES = 200


@dataclass(frozen=True)
class Surroundings:
    """What a project's tests find around them in its own CI, or in its containers."""

    services: list[dict[str, Any]] = field(default_factory=list)  # as the file's `services`
    env: dict[str, str] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)

    def client_libraries(self, files: Files) -> list[str]:
        """List the tools that the project's driver needs, if it does not bring its own."""
        has_postgres = any(service["name"] == "postgres" for service in self.services)
        manifests = _manifests(files) if has_postgres else ""
        return ["libpq"] if "psycopg" in manifests and not re.search(r"psycopg.*binary", manifests) else []


def find_surroundings(files: Files) -> Surroundings:
    """Follow the CI job that runs the tests. Compose files count if there is none, or if it uses them."""
    jobs = [job for job in workflow_jobs(files) if job.test_steps]
    # The job that says most comes first. One that drives a browser is not among our checks.
    jobs.sort(key=lambda job: (job.drives_a_browser, not _containers_of(job), not _uses_compose(job, files)))
    if not jobs:
        return _from_compose(files, {})
    job = jobs[0]
    env = {name: value for name, value in variables_of_tests(job).items() if _is_for_tests(name)}
    if _uses_compose(job, files) and not _containers_of(job):
        found = _from_compose(files, known(env))
    else:
        found = _describe(job.path, _containers_of(job), known(env))
    if missing := [*_missing(env, found), *_unknown_settings(job)]:
        names = ", ".join(map(quoted, missing))
        found.sentences.append(f"CI sets {names}, which could not be worked out, so tests may fail for want of it.")
    return found


def _missing(env: Variables, found: Surroundings) -> list[str]:
    """Name those of CI's variables that the tests do not get, even from a service."""
    services = (ServiceSection.model_validate(section).service for section in found.services)
    given = set(found.env).union(*(service.variables for service in services))
    return [name for name in env if name not in given]


def _unknown_settings(job: WorkflowJob) -> Iterator[str]:
    """Name the images and variables of a job's containers that only GitHub could tell."""
    for host, section in table(job.job, "services").items():
        if fill_in(job, table(section).get("image", section)) is None:
            yield f"services.{host}.image"
        env = fill_in_all(job, table(section, "env"))
        yield from (f"services.{host}.env.{name}" for name, value in env.items() if value is None)


def _from_compose(files: Files, env: dict[str, str]) -> Surroundings:
    """Take those of compose's services for which the project has a driver."""
    compose = read_compose(files)
    manifests = _manifests(files) if compose else ""
    used = [
        container
        for container in (compose.containers if compose else ())
        if container.service_name and re.search(_DRIVERS[container.service_name], manifests, re.I)
    ]
    if not (compose and used):
        return _describe("", [], env)
    own = {name: value for name, value in compose.env.items() if _is_for_tests(name)}
    return _describe(compose.path, used, own | env)


def _manifests(files: Files) -> str:
    return "\n".join(files.text(path) for path in files.paths if _MANIFEST.search(path))


def _describe(path: str, containers: Sequence[Container], env: dict[str, str]) -> Surroundings:
    sections: list[dict[str, Any]] = []
    services: list[Service] = []
    left_out = []
    for container in containers:
        section = service_section(container)
        service = ServiceSection.model_validate(section).service if section else None
        if section and service and all(service.name != other.name and service.port != other.port for other in services):
            sections.append(section)
            services.append(service)
            env = _on_loopback(env, container.host, service)
        else:
            left_out.append(container)
    env = {name: value for name, value in list(env.items())[:_MAX_VARIABLES] if "${{" not in value}
    for service in services:
        env = _with_working_addresses(env, service)
    return Surroundings(sections, env, list(_sentences(path, containers, left_out, services, env)))


def _sentences(
    path: str,
    containers: Sequence[Container],
    left_out: Sequence[Container],
    services: Sequence[Service],
    env: Mapping[str, str],
) -> Iterator[str]:
    started = [container for container in containers if container not in left_out]
    for container, service in zip(started, services, strict=True):
        name = f"{service.name}={service.version}" if service.version else service.name
        yield f"Detected the service `{name}`, for {quoted(container.image)} in {quoted(path)}."
    for container in left_out:
        yield f"{quoted(container.image)} in {quoted(path)} is not started, so tests that need it will fail."
    if dummies := [name for name, value in env.items() if DUMMY_SECRET in value]:
        yield f"CI's secrets are not available: a dummy stands in {', '.join(map(quoted, dummies))}."


def _on_loopback(env: Mapping[str, str], host: str, service: Service) -> dict[str, str]:
    """Rewrite the addresses at which other containers reach a service."""
    usual = USUAL_PORTS[service.name]
    in_address = re.compile(rf"(?<=[@/]){re.escape(host)}(:{usual})?(?=[/?]|$)(?![^/]*@)")
    rewritten = dict(env)
    for name, value in env.items():
        if value == host and re.search("HOST|SERVER|ADDR", name):
            rewritten[name] = HOST
            port_name = re.sub("HOST(NAME)?|SERVER|ADDR(ESS)?", "PORT", name)
            if port_name in env:
                rewritten[port_name] = str(service.port)
        elif address := re.fullmatch(r"([\w+]+://(?:.*@)?[^/?]*)(.*)", value):
            rewritten[name] = in_address.sub(f"{HOST}:{service.port}", address[1]) + address[2]
    return rewritten


def _with_working_addresses(env: Mapping[str, str], service: Service) -> dict[str, str]:
    """Drop a dummy that would hide a variable of the service's own, such as a secret DATABASE_URL."""
    return {name: value for name, value in env.items() if value != DUMMY_SECRET or name not in service.variables}


def _is_for_tests(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)) and not _NOT_FOR_TESTS.fullmatch(name)


def _uses_compose(job: WorkflowJob, files: Files) -> bool:
    """Tell whether a job starts containers: in a step, or through a script, a make target or a package's script."""
    started = (text for step, line in job.lines for text in _started_by(line, files.under(job.folder_of(step))))
    return any(map(_STARTS_CONTAINERS.search, chain(map(str, job.steps), started)))


def _started_by(line: str, files: Files) -> Iterator[str]:
    """Yield the text of what a command starts among the repository's own scripts."""
    words = shell.words(line)
    if script := called_script(line, table(files.data("package.json"), "scripts")):
        yield script.text
    elif words[:1] == ["make"]:
        rules = parse_makefile(files.text("Makefile")).rules
        yield from (command for rule in rules if set(rule.targets) & set(words) for command in rule.commands)
    elif words:
        yield files.text(posixpath.normpath(words[1] if words[0] in ("bash", "sh") and words[1:] else words[0]))


def _containers_of(job: WorkflowJob) -> list[Container]:
    """List a job's service containers, and the servers that its steps start whatever the matrix says."""
    containers = []
    for host, section in table(job.job, "services").items():
        image = fill_in(job, table(section).get("image", section))
        ports = [fill_in(job, port) or "" for port in strings(table(section).get("ports"))]
        if image:
            containers.append(Container(host, image, known(fill_in_all(job, table(section, "env"))), ports))
    for step in job.steps:
        starts = re.findall(r"(?:systemctl start|service) \w+", str(step.get("run"))) or [str(step.get("uses"))]
        for started in filter(None, map(_STARTED_BY_A_STEP.search, starts)) if "if" not in step else ():
            containers.append(Container(started[1], started[1], {}, []))
    return containers
