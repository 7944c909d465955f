"""The resolved `setup` of a repository: how its dependencies are installed before anything else runs."""

from dataclasses import dataclass

from jobs.config.services import Service
from jobs.config.versions import ANY


@dataclass(frozen=True)
class Tool:
    """A conda-forge package, and the versions of it that will do."""

    package: str
    versions: str = ANY
    source: str | None = None  # the file or key that asks for it
    written: str | None = None  # the versions, as they stand there
    tolerated: str | None = None  # what may stand in, with a note, when `versions` cannot be had


@dataclass(frozen=True)
class Setup:
    """The commands that install a project's dependencies, and what later commands need in order to find them."""

    commands: tuple[str, ...]  # for the shell, in order, at the tree's root, with registries reachable
    manifests: tuple[str, ...]  # gitignore-style patterns: setup runs again when one of these files changes
    path: tuple[str, ...] = ()  # put before PATH for every command; relative to the root, or starting with ~/
    env: tuple[tuple[str, str], ...] = ()  # for every command
    timeout: float = 1200
    tools: tuple[Tool, ...] = ()  # the file's own
    languages: tuple[str, ...] = ()  # whose versions each tree's own pins decide
    folders: tuple[str, ...] = (".",)  # where those pins are read
    services: tuple[Service, ...] = ()
    for_additions: tuple[str, ...] = ()  # commands that install added dependencies on top of the others' result
