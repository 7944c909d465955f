"""From the commands that install a project's dependencies to all that they need around them."""

import posixpath
import re
from itertools import pairwise

from jobs.config import shell
from jobs.config.files import Files, table
from jobs.config.model import SetupSection
from jobs.config.patterns import is_test
from jobs.sandbox.workspace import Setup

VENV = "~/.venv"
_TOOLS = "~/.local"

_MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "*requirements*.in", "**/requirements/**"),
    *("constraints*.txt", "uv.lock", "uv.toml", "poetry.lock", "poetry.toml", "Pipfile", "Pipfile.lock", "pdm.lock"),
    *("package.json", "package-lock.json", "npm-shrinkwrap.json", ".npmrc", "pnpm-lock.yaml", "pnpm-workspace.yaml"),
    *("yarn.lock", ".yarnrc", ".yarnrc.yml", "go.mod", "go.sum", "go.work", "Cargo.toml", "Cargo.lock"),
    *("Gemfile", "Gemfile.lock", "pom.xml", "*.gradle", "*.gradle.kts", "composer.json", "composer.lock"),
)
_EXTENSIONS = ("*.c", "*.cc", "*.cpp", "*.h", "*.hpp", "*.pyx", "*.pxd", "*.rs")  # compiled by an editable install
_EVERY_FILE = ("*",)

# What only fetches dependencies, or links the tree in place. Anything else may copy or compile the source.
_FETCHES = re.compile(
    r"(cd|\.|source|export|set|true|:|echo|mkdir|venv|virtualenv|corepack|(uv|poetry|pdm|pipenv) (sync|install|venv)"
    r"|(uv )?pip3? install|npm (ci|install|i)|(pnpm|yarn) (install|i)|go (mod download|list)|cargo fetch|bundle install"
    r")( |$)|yarn( -\S+)*$"
)


def resolve_setup(section: SetupSection, files: Files) -> Setup | None:
    if not (section.run or section.path or section.env):
        return None
    steps = [step for command in section.run for step in shell.steps(command)]
    programs = [shell.program(step) or [""] for step in steps]
    names = {name for name, *_ in programs}
    before = [_provide(tool, files) for tool in ("uv", "poetry", "pnpm", "yarn") if tool in names]
    opaque, own_venv = not all(map(_only_fetches, programs)), _makes_own_venv(section.run)
    bare_pip = not own_venv and any(map(_uses_the_workers_pip, section.run))
    by_node = bool(names & {"npm", "pnpm", "yarn"})
    before += [f"python3 -m venv {VENV}"] * bare_pip
    # A folder of the tree that setup does not fill is one in which a change could put a false runner.
    path = {
        f"{VENV}/bin": bare_pip,
        ".venv/bin": own_venv or (opaque and not bare_pip),
        "venv/bin": own_venv and any("venv" in called[1:] for called in programs if called[0] != "uv"),
        f"{_TOOLS}/bin": True,
        "node_modules/.bin": by_node or opaque,
    }
    env: dict[str, str] = {}
    if any(called[:2] == ["uv", "sync"] for called in programs):
        env |= {"UV_NO_SYNC": "1", "UV_LINK_MODE": "copy"}  # `uv run` has no network in a check
    if "go" in names:
        env["GOFLAGS"] = "-modcacherw"  # or else the module cache cannot be deleted
    if "poetry" in names:
        env |= {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_KEYRING_ENABLED": "false"}
    named = [posixpath.normpath(word) for step in steps for word in shell.words(step)]
    manifests = (*_MANIFESTS, *(f"/{name}" for name in named if name in files), *section.manifests)
    if names & {"pip", "pip3", "uv", "poetry"}:
        manifests += _EXTENSIONS
    builds = opaque or (by_node and _builds_on_install(files))
    if builds and not section.manifests:
        manifests = _EVERY_FILE
    return Setup(
        commands=(*before, *section.run),
        manifests=tuple(dict.fromkeys(manifests)),
        path=(*section.path, *(folder for folder, filled in path.items() if filled)),
        env=tuple((env | section.env).items()),
        timeout=section.timeout,
    )


def _only_fetches(called: list[str]) -> bool:
    """If not, what setup made may hold a copy of the source, and checks would pass on the old code."""
    if "install" in called and "pip" in called[0] + called[1 % len(called)]:
        for before, word in pairwise(called):
            if re.match(r"\.|[\w-]+/", word) and before not in ("-e", "--editable", "-r", "--requirement", "-c"):
                return False
    return "--no-editable" not in called and bool(called == [""] or _FETCHES.match(" ".join(called)))


def _builds_on_install(files: Files) -> bool:
    packages = (path for path in files.paths if posixpath.basename(path) == "package.json" and not is_test(path))
    hooks = ("install", "postinstall", "prepare", "prepublish")
    scripts = (table(files.data(path), "scripts").get(hook) for path in packages for hook in hooks)
    return any(script and not re.search("husky|git-hooks|lefthook|patch-package", str(script)) for script in scripts)


def _uses_the_workers_pip(command: str) -> bool:
    return "activate" not in command and any(
        re.match(r"(uv )?pip3? install", " ".join(shell.program(step))) and "/" not in shell.words(step)[0]
        for step in shell.steps(command)
    )


def _makes_own_venv(commands: tuple[str, ...]) -> bool:
    """At the root, that is: one made in a subfolder serves only that folder."""
    makes = re.compile(r"venv|virtualenv|uv (venv|sync)|poetry install")
    at_the_root = (step for command in commands if not command.startswith("cd ") for step in shell.steps(command))
    return any(makes.match(" ".join(shell.program(step))) for step in at_the_root)


def _provide(tool: str, files: Files) -> str:
    """A command that installs a package manager from its registry, where the worker's own will not do."""
    if tool in ("uv", "poetry"):
        home = f"{_TOOLS}/{tool}"
        install = f"python3 -m venv {home} && {home}/bin/pip install -q {tool}"
        return f"{tool} --version || {{ {install} && mkdir -p {_TOOLS}/bin && ln -sf {home}/bin/{tool} {_TOOLS}/bin; }}"
    # A lock file is read only by the major version that wrote it, so the worker's own is never trusted.
    return f"npm install --global --prefix {_TOOLS} --no-audit --no-fund {_node_manager(tool, files)}"


def _node_manager(tool: str, files: Files) -> str:
    lock_name = "pnpm-lock.yaml" if tool == "pnpm" else "yarn.lock"
    locks = (path for path in files.paths if posixpath.basename(path) == lock_name)
    lock = min(locks, key=len, default=lock_name)
    asked = str(files.data(posixpath.join(posixpath.dirname(lock), "package.json")).get("packageManager"))
    if pinned := re.match(rf"{tool}@(\d+\.\d+\.\d+(-[\w.]+)?)", asked):
        version = pinned[1]
    elif tool == "yarn":
        version = "4" if "__metadata:" in files.text(lock) else "1"
    else:
        written = re.match(r"lockfileVersion: '?(\d)", files.text(lock))
        version = {"5": "7", "6": "8"}.get(written[1] if written else "", "10")
    return f"{'@yarnpkg/cli-dist' if tool == 'yarn' and version.split('.')[0] != '1' else tool}@{version}"
