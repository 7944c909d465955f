"""Reads lock files: which packages they hold, at which versions, and from where. Pure."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml
from packaging.requirements import InvalidRequirement, Requirement

from jobs.config.files import strings, table, tables

REQUIREMENTS_FILE = re.compile(r"(requirements|constraints).*\.(txt|in)$")

_YAML_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_REMOTE = re.compile(r"(?i)(?:[a-z][a-z+]*://|git@|(?:github|gitlab|bitbucket|gist):)\S+")
_BARE_ADDRESS = re.compile(r"(?:(?P<option>-\w|--[\w-]+)[ =]*)?(?P<address>(?:[\w+]+://|git\+git@)\S+)")
_YARN_1_ENTRY = re.compile(r'(?m)^"?(@?[^\s@#"]+)@.*:\r?\n((?:[ \t].*\n?)+)')
_TRAILING_COMMA = re.compile(r",(?=\s*[}\]])")


class UnreadableLock(ValueError):
    """A lock file is not in its format."""


class LockedPackage(NamedTuple):
    """One entry of a lock file."""

    name: str
    version: str
    addresses: tuple[str, ...]  # none if it comes from the configured registry, or from the repository


def read_lock(name: str, text: str) -> set[LockedPackage]:
    """Read a lock file that has one of the names in LOCK_FILES. Raises UnreadableLock."""
    try:
        return set(LOCK_FILES[name](text)) if text.strip() else set()
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise UnreadableLock(name) from error


def _package(name: object, version: object, *origins: object) -> LockedPackage:
    addresses = (found[0] for origin in strings(list(origins)) if (found := _REMOTE.search(origin)))
    return LockedPackage(str(name), str(version or ""), tuple(addresses))


def _split_at_version(descriptor: str) -> tuple[str, str]:
    """Split `@scope/name@version`."""
    name, _, version = descriptor[1:].partition("@")
    return descriptor[:1] + name, version


def _npm(text: str) -> Iterator[LockedPackage]:
    lock = table(json.loads(text))
    for path, entry in table(lock, "packages").items():
        if "node_modules/" in path:
            details = table(entry)
            name = details.get("name") or path.rpartition("node_modules/")[2]
            yield _package(name, details.get("version"), details.get("resolved"), details.get("version"))
    yield from _npm_format_1(lock)


def _npm_format_1(owner: dict[str, Any]) -> Iterator[LockedPackage]:
    for name, entry in table(owner, "dependencies").items():
        details = table(entry)
        yield _package(name, details.get("version"), details.get("resolved"), details.get("version"))
        yield from _npm_format_1(details)


def _pnpm(text: str) -> Iterator[LockedPackage]:
    for document in yaml.load_all(text, Loader=_YAML_LOADER):
        for key, entry in table(document, "packages").items():
            plain = re.sub(r"^/((?:@[^/]+/)?[^/@]+)[/@]", r"\1@", key).partition("(")[0]  # as format 9 writes it
            name, version = _split_at_version(plain)
            resolution = table(entry, "resolution")
            yield _package(name, version, version, resolution.get("tarball"), resolution.get("repo"))


def _yarn(text: str) -> Iterator[LockedPackage]:
    if not re.search(r"(?m)^__metadata:", text):
        for name, body in _YARN_1_ENTRY.findall(text):
            fields = dict(re.findall(r'(?m)^\s+"?(version|resolved)"?:? +"?([^"\s]+)', body))
            yield _package(name, fields.get("version"), fields.get("resolved"))
        return
    for entry in table(yaml.load(text, Loader=_YAML_LOADER)).values():
        for resolution in strings([table(entry).get("resolution")]):
            origin = resolution.replace("%3A", ":").replace("%2F", "/")  # an `__archiveUrl` is percent-encoded
            yield _package(_split_at_version(resolution)[0], entry.get("version"), origin)


def _bun(text: str) -> Iterator[LockedPackage]:
    for entry in table(json.loads(_TRAILING_COMMA.sub("", text)), "packages").values():
        if fields := strings(entry):
            yield _package(*_split_at_version(fields[0]), *fields)


def _toml(text: str) -> Iterator[LockedPackage]:
    """Read the lock of uv, Poetry, PDM or Cargo."""
    for entry in tables(tomllib.loads(text).get("package")):
        source = entry.get("source")
        files = [table(entry, "sdist"), *tables(entry.get("wheels")), *tables(entry.get("files"))]
        origins = [
            source,
            entry.get("git"),
            entry.get("url"),
            *table(source).values(),
            *(file.get("url") for file in files),
        ]
        yield _package(entry.get("name"), entry.get("version"), *origins)


def _pipenv(text: str) -> Iterator[LockedPackage]:
    lock = table(json.loads(text))
    indexes = {str(source.get("name")): source.get("url") for source in tables(table(lock, "_meta").get("sources"))}
    for group in lock.keys() - {"_meta"}:
        for name, entry in table(lock, group).items():
            details = table(entry)
            origins = (indexes.get(str(details.get("index"))), details.get("git"), details.get("file"))
            yield _package(name, str(details.get("version", "")).removeprefix("=="), *origins)


def read_requirements(text: str) -> set[LockedPackage]:
    """Read a file of pip's, which often serves as a lock. An option's address stands under the option's name."""
    lines = re.sub(r"(?m)(^|\s)#.*", "", re.sub(r"\\\r?\n", " ", text)).splitlines()
    packages = set()
    for line in filter(None, map(str.strip, lines)):
        try:
            requirement = Requirement(line.partition(" --")[0])
            remote = None if str(requirement.url).startswith("file:") else requirement.url
            packages.add(_package(requirement.name, requirement.url or str(requirement.specifier), remote))
        except InvalidRequirement:
            if (found := _BARE_ADDRESS.match(line)) and not found["address"].startswith("file:"):
                packages.add(_package(found["option"] or "a package", found["address"], found["address"]))
    return packages


LOCK_FILES: dict[str, Callable[[str], Iterator[LockedPackage]]] = {
    "package-lock.json": _npm,
    "npm-shrinkwrap.json": _npm,
    "pnpm-lock.yaml": _pnpm,
    "yarn.lock": _yarn,
    "bun.lock": _bun,
    "uv.lock": _toml,
    "poetry.lock": _toml,
    "pdm.lock": _toml,
    "Pipfile.lock": _pipenv,
    "Cargo.lock": _toml,
}
