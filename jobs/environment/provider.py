"""Provides the toolchains, tools and services that a tree asks for: the worker's if they fit, or else conda-forge's."""

import os
import re
import shutil
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from jobs.config import versions
from jobs.config.files import Files
from jobs.config.problems import quoted
from jobs.config.run_config import CONFIG_PATH
from jobs.config.services import Service
from jobs.config.setup import Setup, Tool
from jobs.config.tools import LANGUAGES, describe
from jobs.environment.choose_version import ranges_to_try
from jobs.environment.conda import Conda, CondaEnvironment, NotAvailable, OpenEmpty
from jobs.environment.detect.pins import find_pins
from jobs.environment.detect.version_files import OTHER_LANGUAGES, other_pins
from jobs.environment.detect.workflows import WORKFLOWS
from jobs.environment.servers import Servers
from jobs.environment.setup import SetupFailed
from jobs.environment.tool_store import ToolStore
from jobs.git.objects import is_regular_file
from jobs.git.trees import TreeStore
from jobs.object_ids import TreeId
from jobs.sandbox.provision import Provision
from jobs.sandbox.sandbox import Sandbox

VERSION_SECONDS = 60

_NEED_A_C_COMPILER = ("go", "rust")  # for cgo, and as the linker
_C_COMPILER = Tool("c-compiler")


class Provided(NamedTuple):
    """What commands get, and what a person should know of it."""

    provision: Provision
    notes: tuple[str, ...] = ()


class _Toolchain(NamedTuple):
    version: str
    environment: CondaEnvironment | None  # None for the worker's own


class ToolProvider:
    """Provides tools for one run, from any thread. What could not be installed is not tried again."""

    def __init__(self, sandbox: Sandbox, trees: TreeStore, store: ToolStore, open_empty: OpenEmpty) -> None:
        self._sandbox = sandbox
        self._trees = trees
        self._open_empty = open_empty
        self._conda = Conda(sandbox, store, open_empty)
        self._servers = Servers(sandbox, store, self._conda, open_empty)
        self._lock = threading.Lock()
        self._outcomes: dict[tuple[tuple[Tool, ...], tuple[Service, ...]], Provided | SetupFailed] = {}
        self._own_version = cache(self._ask_version)
        self.tools = cache(self._read_tools)

    def provide(self, tree: TreeId, setup: Setup | None) -> Provided:
        """Return what a tree's commands get, installing what the machine lacks. Raises SetupFailed."""
        if setup is None:
            return Provided(Provision())
        needs = (self.tools(tree, setup), setup.services)
        with self._lock:
            if needs not in self._outcomes:
                try:
                    self._outcomes[needs] = self._provide(*needs)
                except SetupFailed as failure:
                    self._outcomes[needs] = failure
        outcome = self._outcomes[needs]
        if isinstance(outcome, SetupFailed):
            raise outcome
        return outcome

    def notes(self, tree: TreeId, setup: Setup | None) -> list[str]:
        """Say which versions run, where they are not the worker's or not those asked for. Raises SetupFailed."""
        folders = setup.folders if setup else (".",)
        files = _files_in(self._trees, tree, ())
        written = {tool.package for tool in setup.tools} if setup else set()
        passed_over = [
            f"{quoted(path)} asks for {language} {quoted(version)}, but checks get the worker's, if it has one. "
            f"`tools: [{OTHER_LANGUAGES[language]}=VERSION]` installs it."
            for folder in folders
            for path, language, version in other_pins(files, folder)
            if OTHER_LANGUAGES[language] not in written
        ]
        return [*self.provide(tree, setup).notes, *passed_over]

    def _read_tools(self, tree: TreeId, setup: Setup) -> tuple[Tool, ...]:
        """List the file's tools, and the tree's own pins: a change that moves a pin is tested on the new version."""
        written = {tool.package for tool in setup.tools}
        unwritten = [package for package in setup.languages if package not in written]
        if not unwritten:
            return setup.tools
        files = _files_in(self._trees, tree, (*setup.folders, WORKFLOWS))
        pins = (find_pins(files, package, setup.folders) or [Tool(package)] for package in unwritten)
        return (*setup.tools, *(pin for of_one_language in pins for pin in of_one_language))

    def _provide(self, tools: Sequence[Tool], services: Sequence[Service]) -> Provided:
        provision = Provision()
        notes: list[str] = []
        others = [tool for tool in tools if tool.package not in LANGUAGES]
        for package in LANGUAGES:
            pins = [tool for tool in tools if tool.package == package]
            toolchain = self._toolchain(pins[0]) if pins else None
            if toolchain:
                notes += _notes(toolchain, pins)
                provision += _language_provision(package, toolchain.environment)
                if toolchain.environment and package in _NEED_A_C_COMPILER and not self._worker_has("cc"):
                    others.append(_C_COMPILER)
        if others:
            provision += self._libraries(others)
        for service in services:
            provision += self._servers.provide(service)
        return Provided(provision, tuple(notes))

    def _libraries(self, tools: Sequence[Tool]) -> Provision:
        try:
            return _library_provision(self._conda.environment(tools))
        except NotAvailable as why:
            who = "`tools` asks for" if any(tool.source for tool in tools) else "The toolchain needs"
            raise SetupFailed(f"{who} {', '.join(map(describe, tools))}. {why}", why.output) from None

    def _toolchain(self, pin: Tool) -> _Toolchain | None:
        """Find or install a language. Return None if the project names no version, and there is nothing to do."""
        if pin.source is None:
            if not self._worker_has(LANGUAGES[pin.package].version_command[0]):
                with suppress(NotAvailable):  # a check that does need it will say so
                    return self._find_or_install(pin.package, pin.versions)
            return None
        try:
            return self._find_or_install(pin.package, pin.versions)
        except NotAvailable as why:
            if pin.tolerated:
                with suppress(NotAvailable):
                    return self._find_or_install(pin.package, pin.tolerated)
            own = self._own_version(pin.package) or "none"
            message = f"{quoted(pin.source)} asks for {describe(pin)}, and the worker has {own}. {why}"
            instead = f"To test on another version, put `tools: [{pin.package}=VERSION]` in {CONFIG_PATH}."
            raise SetupFailed(f"{message} {instead}", why.output) from None

    def _find_or_install(self, package: str, wanted: str) -> _Toolchain:
        own = self._own_version(package)
        if own and versions.fits(own, wanted):
            return _Toolchain(own, None)
        *preferred, whole_range = ranges_to_try(package, wanted, own)
        for narrowed in preferred:
            with suppress(NotAvailable):
                environment = self._conda.environment([Tool(package, narrowed)])
                if versions.fits(environment.version(package), wanted):
                    return _Toolchain(environment.version(package), environment)
        environment = self._conda.environment([Tool(package, whole_range)])
        return _Toolchain(environment.version(package), environment)

    def _worker_has(self, program: str) -> bool:
        return bool(shutil.which(program, path=os.pathsep.join(map(str, self._sandbox.toolchains.path))))

    def _ask_version(self, package: str) -> str | None:
        """Ask the worker's toolchain for its version, as a command would find it."""
        with self._open_empty() as workspace:
            done = workspace.run(LANGUAGES[package].version_command, timeout=VERSION_SECONDS)
        version = re.search(r"\d+\.\d+(\.\d+)?", done.output)
        return version[0] if version and not done.exit_code else None


class _Paths(Collection[str]):
    """A tree's files. Any can be looked up, but only those directly in some folders are listed: a tree can be huge."""

    def __init__(self, trees: TreeStore, tree: TreeId, folders: Sequence[str]) -> None:
        self._entry_at = partial(trees.entry_at, tree)
        prefixes = ("" if folder == "." else f"{folder}/" for folder in folders)
        paths = (prefix + name for prefix in prefixes for name in trees.children(self._entry_at(prefix)))
        self._listed = list(filter(self.__contains__, paths))

    def __contains__(self, path: object) -> bool:
        return is_regular_file(self._entry_at(str(path)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def _files_in(trees: TreeStore, tree: TreeId, folders: Sequence[str]) -> Files:
    def read(path: str) -> str | None:
        entry = trees.entry_at(tree, path)
        return trees.content(entry.oid).decode("utf-8-sig", errors="replace") if entry else None

    return Files(_Paths(trees, tree, folders), read)


def _notes(toolchain: _Toolchain, pins: Sequence[Tool]) -> Iterator[str]:
    """Say which version runs, if it is not the worker's, or not what some file asks for."""
    origin = "from conda-forge" if toolchain.environment else "from the worker"
    running = f"Checks run on {LANGUAGES[pins[0].package].title} {toolchain.version} {origin}"
    named = [pin for pin in pins if pin.written]
    unmet = [pin for pin in named if pin.versions == versions.ANY or not versions.fits(toolchain.version, pin.versions)]
    for pin in unmet:
        yield f"{running}, though {quoted(pin.source)} asks for {describe(pin)}."
    if toolchain.environment and not unmet:
        yield f"{running}, as {quoted(pins[0].source)} asks." if pins[0].source else f"{running}."


def _language_provision(package: str, environment: CondaEnvironment | None) -> Provision:
    if environment is None:
        return Provision()
    provision = Provision(folders=(environment.folder,), path=(environment.prefix / "bin",))
    if package == "go":  # or else it gets the worker's GOROOT, and looks for the compilers that conda built it with
        return replace(provision, env=(("GOROOT", str(environment.prefix / "go")), ("CC", "cc"), ("CXX", "c++")))
    if package == "nodejs":  # node-gyp would download the headers, and not from a registry
        return replace(provision, env=(("npm_config_nodedir", str(environment.prefix)),))
    return provision


def _library_provision(environment: CondaEnvironment) -> Provision:
    """Offer an environment's programs, and its headers and libraries to compilers and to the loader."""
    prefix = environment.prefix
    env = {
        "CPATH": str(prefix / "include"),
        "LIBRARY_PATH": str(prefix / "lib"),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
    }
    return Provision(folders=(environment.folder,), path=(environment.programs,), env=tuple(env.items()))
