"""Installs conda-forge's packages with micromamba, which runs in the sandbox and knows of one channel."""

import json
import os
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jobs.config.files import strings, table, tables
from jobs.config.problems import quoted
from jobs.config.setup import Tool
from jobs.config.tools import LANGUAGES
from jobs.environment.network import open_network
from jobs.environment.setup import SetupFailed
from jobs.environment.tool_store import ToolStore
from jobs.sandbox.command import Mount
from jobs.sandbox.progress import reporting
from jobs.sandbox.sandbox import Sandbox
from jobs.sandbox.workspace import Workspace

INSTALL_SECONDS = 1200
MISSING_SECONDS = 86400  # for how long the channel is believed not to have something
HOW_TO_GET_MICROMAMBA = "Put micromamba on the worker's PATH: see docs/self-hosting.md."

_INTERPRETERS = {*LANGUAGES, "pip"}
_LAYOUT = 2  # raise it when what is done to a new environment changes, so that older ones are made again
_PYTHONS_LINKERS = ("compiler_compat/ld", "share/python_compiler_compat/ld")

OpenEmpty = Callable[[], AbstractContextManager[Workspace]]


class NotAvailable(SetupFailed):
    """Some packages cannot be had here: the channel lacks them, or the worker lacks micromamba."""


@dataclass(frozen=True)
class CondaEnvironment:
    """Some packages and all that they need, in a folder of the store."""

    folder: Path

    @property
    def prefix(self) -> Path:
        """Where the packages are: the only part to which their install scripts can write."""
        return self.folder / "prefix"

    @property
    def programs(self) -> Path:
        """Links to the programs, without any interpreter that merely came along and would hide the project's.

        They lie beside `bin`, because scripts such as `pkg-config` find their prefix from the path that started them.
        """
        return self.prefix / "trueloop-bin"

    @cached_property
    def records(self) -> dict[str, dict[str, Any]]:
        """Micromamba's record of each package, by name."""
        records = (table(json.loads(path.read_bytes())) for path in self.prefix.glob("conda-meta/*.json"))
        return {str(record.get("name")): record for record in records}

    def version(self, package: str) -> str:
        """Return the version of an installed package."""
        return str(self.records[package]["version"])


def find_micromamba(path: str | None = None) -> Path | None:
    """Find micromamba on a search path, by default this process's."""
    found = shutil.which("micromamba", path=path)
    return Path(found).resolve() if found else None


class Conda:
    """Gives the environment that holds some packages, installing it if this machine has not yet done so."""

    def __init__(self, sandbox: Sandbox, store: ToolStore, open_empty: OpenEmpty) -> None:
        self._sandbox = sandbox
        self._store = store
        self._open_empty = open_empty

    def environment(self, tools: Sequence[Tool]) -> CondaEnvironment:
        """Return the environment for some packages. Raises NotAvailable, and SetupFailed for any other failure."""
        specs = sorted(set(map(_match_spec, tools)))
        environment = CondaEnvironment(self._store.folder(self._sandbox.channel.url, specs, _LAYOUT))
        missing = environment.folder.with_suffix(".missing")

        def make(_: Path) -> None:
            with suppress(FileNotFoundError):
                if time.time() - missing.stat().st_mtime < MISSING_SECONDS:
                    raise NotAvailable("conda-forge does not have it.", missing.read_text())
            if problem := self._install(specs, environment.prefix):
                missing.write_text(problem)
                raise NotAvailable("conda-forge does not have it.", problem)
            _link_programs(environment, asked_for={tool.package for tool in tools})
            _remove_pythons_linker(environment.prefix)

        self._store.hold(environment.folder, make)
        return environment

    def _install(self, specs: Sequence[str], prefix: Path) -> str | None:
        """Run micromamba. If the channel cannot satisfy the specs, return its account of why."""
        sandbox = self._sandbox
        program = find_micromamba(os.pathsep.join(map(str, sandbox.toolchains.path)))
        if program is None:
            raise NotAvailable(f"It can be installed from conda-forge. {HOW_TO_GET_MICROMAMBA}")
        prefix.mkdir()
        title = f"Installing {', '.join(map(quoted, specs))} from conda-forge"
        with self._open_empty() as workspace, reporting(title, sandbox.on_progress):
            # The downloads go with the workspace: one package's script could otherwise alter another package.
            argv = [str(program), "create", "--yes", "--json", "--no-rc", "--root-prefix", str(workspace.tmp / "root")]
            argv += ["--prefix", str(prefix), "--override-channels", "--channel", sandbox.channel.url, "--always-copy"]
            if not sandbox.isolated:
                argv.append("--skip-run-link-scripts")
            network = open_network(workspace, replace(sandbox.registries, hosts=[sandbox.channel.url], env={}))
            done = workspace.run(
                [*argv, *specs],
                env=network.env,
                timeout=INSTALL_SECONDS,
                mounts=[Mount(program), Mount(prefix, writable=True)],
                bridge=network.bridge,
                merge_stderr=False,
            )
        if not done.exit_code:
            return None
        report = _parse_report(done.output)
        messages = "\n".join(str(entry.get("message")) for entry in tables(report.get("log_history"))) or done.errors
        if report.get("solver_problems") and not network.refusals:
            return messages
        failure = f"micromamba could not install {', '.join(map(quoted, specs))}."
        raise SetupFailed(" ".join([failure, *network.refusals.values()]), messages)


def _match_spec(tool: Tool) -> str:
    """Write a tool as conda does, where `3.13.*` takes no operator."""
    alternatives = (alternative.split(",") for alternative in tool.versions.split("|"))
    written = (",".join(each.removeprefix("==") if "*" in each else each for each in parts) for parts in alternatives)
    return f"{tool.package} {'|'.join(written)}"


def _parse_report(output: str) -> dict[str, Any]:
    try:
        return table(json.loads(output))
    except ValueError:
        return {}


def _remove_pythons_linker(prefix: Path) -> None:
    """Have extensions linked by their compiler's own linker. Python's cannot find what the system's libraries need."""
    for linker in (prefix / path for path in _PYTHONS_LINKERS):
        if linker.parent.resolve().is_relative_to(prefix.resolve()):  # an install script may have left a link
            linker.unlink(missing_ok=True)


def _link_programs(environment: CondaEnvironment, asked_for: Collection[str]) -> None:
    records = environment.records
    unasked = (records[name] for name in _INTERPRETERS.difference(asked_for) if name in records)
    left_out = {path for record in unasked for path in strings(record.get("files"))}
    environment.programs.mkdir()
    for program in environment.prefix.glob("bin/*"):
        if f"bin/{program.name}" not in left_out:
            (environment.programs / program.name).symlink_to(program)
