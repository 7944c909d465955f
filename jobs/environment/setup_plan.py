"""Complete a repository's setup commands: add the package managers, variables and PATH folders that they need."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from jobs.config.files import Files
from jobs.config.model import SetupSection
from jobs.config.setup import Setup
from jobs.environment.additions import commands_for_additions
from jobs.environment.network import DOWNLOADS
from jobs.syntax import shell

_TOOLS_HOME = "~/.local"

# The sandbox sees which files setup opens. These are listed because one of them may be added later.
_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in", "**/requirements/**"),
    *("constraints*.txt", "uv.lock", "uv.toml", "poetry.lock", "poetry.toml", "Pipfile", "Pipfile.lock", "pdm.lock"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("yarn.lock", ".yarnrc", ".yarnrc.yml", "go.mod", "go.sum", "go.work", "Cargo.toml", "Cargo.lock"),
    *("bun.lock", "bun.lockb", "bunfig.toml"),
    *("Gemfile", "Gemfile.lock", "pom.xml", "*.gradle", "*.gradle.kts", "composer.json", "composer.lock"),
)

_FROM_PYPI = ("uv", "poetry")
_FROM_NPM = ("pnpm", "yarn", "bun")
_PNPM_FOR_LOCK_VERSION = {"5": "7", "6": "8"}
_DEFAULT_PNPM = "10"

# Which programs install others into the tree. One that is in none of these, such as `make deps`, may fill any folder.
_FILLS_VENV = {"uv", "poetry", "pdm"}
_FILLS_NODE_MODULES = {"npm", "pnpm", "yarn", "bun"}
_FILLS_NEITHER = {"cd", ".", "source", "export", "echo", "mkdir", "venv", "virtualenv", "pip", "pip3", "go", "cargo"}


def plan_setup(section: SetupSection, files: Files) -> Setup | None:
    """Turn the file's `setup` into what the sandbox runs, or None if it asks for nothing."""
    if not (section.run or section.path or section.env):
        return None
    calls = _calls(section.run)
    programs = {call[0] for call in calls}
    installs = [_install_from_pypi(tool) for tool in _FROM_PYPI if tool in programs]
    installs += [_install_from_npm(tool, files) for tool in _FROM_NPM if tool in programs]
    return Setup(
        commands=(*installs, *section.run),
        manifests=(*_MANIFESTS, *section.manifests),
        path=tuple(dict.fromkeys([*section.path, *_program_folders(section.run)])),
        env=tuple((_variables(calls) | section.env).items()),
        timeout=section.timeout,
        for_additions=commands_for_additions(section.run, files),
    )


def _calls(commands: Iterable[str]) -> list[list[str]]:
    """List each program that some commands start, with its arguments."""
    calls = (shell.program(step) for command in commands for step in shell.steps(command))
    return [call for call in calls if call]


def _variables(calls: list[list[str]]) -> dict[str, str]:
    """Choose the environment variables that make these programs work in the sandbox."""
    programs = {call[0] for call in calls}
    variables: dict[str, str] = {}
    if any(call[:2] == ["uv", "sync"] for call in calls):
        variables |= {"UV_NO_SYNC": "1", "UV_LINK_MODE": "copy"}  # `uv run` has no network in a check
    if "poetry" in programs:
        variables |= {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_KEYRING_ENABLED": "false"}
    if "go" in programs:
        variables["GOFLAGS"] = "-modcacherw"  # or else the module cache cannot be deleted
    return variables


def _program_folders(commands: Iterable[str]) -> Iterator[str]:
    """List the folders where setup puts programs. In any other on PATH, a change could put a false test runner."""
    calls = _calls(command for command in commands if not command.startswith("cd "))
    for program, *arguments in calls:
        folders = [word for word in arguments if not word.startswith("-")]
        if program in ("venv", "virtualenv") and folders:
            yield posixpath.normpath(f"{folders[-1]}/bin").replace("$HOME/", "~/")
    programs = {call[0] for call in calls}
    unknown = programs - _FILLS_NEITHER - _FILLS_VENV - _FILLS_NODE_MODULES
    if unknown or programs & _FILLS_VENV:
        yield ".venv/bin"
    yield f"{_TOOLS_HOME}/bin"
    if unknown or programs & _FILLS_NODE_MODULES:
        yield "node_modules/.bin"


def _install_from_pypi(tool: str) -> str:
    """Write the command that installs uv or Poetry, unless the worker has it.

    Installing uv takes longer than all that it then does. It needs no Python, so it is kept among the downloads.
    """
    if tool == "uv":
        kept = f'"$TMPDIR"/{DOWNLOADS}/uv-itself'
        install = f"{{ test -x {kept}/bin/uv || python3 -m pip install -q uv --target {kept}; }}"
        put_on_path = f"cp {kept}/bin/uv* {_TOOLS_HOME}/bin"
    else:
        venv = f"{_TOOLS_HOME}/{tool}"
        install = f"python3 -m venv {venv} && {venv}/bin/pip install -q {tool}"
        put_on_path = f"ln -sf {venv}/bin/{tool} {_TOOLS_HOME}/bin"
    return f"{tool} --version 2>/dev/null || {{ {install} && mkdir -p {_TOOLS_HOME}/bin && {put_on_path}; }}"


def _install_from_npm(tool: str, files: Files) -> str:
    """Write the command that installs pnpm, Yarn or Bun.

    A lock file is read only by the major version that wrote it, so the worker's own is never used.
    """
    version = _node_manager_version(tool, files)
    is_modern_yarn = tool == "yarn" and version.partition(".")[0] != "1"
    package = "@yarnpkg/cli-dist" if is_modern_yarn else tool
    return f"npm install --global --prefix {_TOOLS_HOME} --no-audit --no-fund {package}@{version}"


def _node_manager_version(tool: str, files: Files) -> str:
    """Find the version that `packageManager` pins, or else the major version that wrote the outermost lock file."""
    lock_name = "pnpm-lock.yaml" if tool == "pnpm" else f"{tool}.lock"
    locks = (path for path in files.paths if posixpath.basename(path) == lock_name)
    lock = min(locks, key=len, default=lock_name)
    manifest = files.data(posixpath.join(posixpath.dirname(lock), "package.json"))
    if pinned := re.match(rf"{tool}@(\d+\.\d+\.\d+(-[\w.]+)?)", str(manifest.get("packageManager"))):
        return pinned[1]
    if tool == "bun":
        return "1"
    if tool == "yarn":
        return "4" if "__metadata:" in files.text(lock) else "1"
    lock_version = re.match(r"lockfileVersion: '?(\d)", files.text(lock))
    return _PNPM_FOR_LOCK_VERSION.get(lock_version[1], _DEFAULT_PNPM) if lock_version else _DEFAULT_PNPM
