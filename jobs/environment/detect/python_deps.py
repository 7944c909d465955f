"""Work out how to install a Python project's dependencies, and those of its tests, with uv, Poetry or pip."""

import posixpath
import re
import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from packaging.version import InvalidVersion, Version

from jobs.config.files import Files, strings, table, tables
from jobs.environment.detect.hints import ProjectHints
from jobs.environment.detect.project import name_in
from jobs.environment.detect.python_scripts import calls_setup, setup_extras
from jobs.environment.detect.tox import parse_ini

# Names of extras, groups and requirements files.
_FOR_TESTS = ("test", "tests", "testing")
_FOR_DEVELOPERS = ("dev", "develop", "development")

# Pytest's plugins and helpers, which many projects name only where CI installs them.
_TEST_HELPER = re.compile(r"(?<![\w/.-])(pytest-[a-z-]+|hypothesis|freezegun|mock)(?![\w/.-])")
# Database drivers that have no wheel for Linux, and the conda-forge packages that build each.
_COMPILED_DRIVERS = {"mysqlclient": ("mysql-devel", "pkg-config"), "psycopg2": ("libpq",)}
_POETRY_1_LOCKS = ("1.0", "1.1", "2.0")
_MAX_HINTED_FILES = 2
_BUILD_SETTINGS = (("setuptools",), ("hatch", "build"), ("flit",), ("pdm", "build"), ("maturin",), ("scikit-build",))


@dataclass(frozen=True)
class Dependencies:
    """How a project's dependencies are installed, and what is known to be among them."""

    manager: str
    commands: tuple[str, ...]
    requirements: list[str]  # as the project wrote them; an item may be a whole file's lines
    add_command: str  # installs one more package
    locked: dict[str, str] = field(default_factory=dict)  # versions, by package

    @property
    def libraries(self) -> tuple[str, ...]:
        """The tools without which these cannot be installed, whether or not the tests use that database."""
        return tuple(tool for driver, tools in _COMPILED_DRIVERS.items() if self.has(driver) for tool in tools)

    def has(self, package: str) -> bool:
        """Say whether the project itself asks for a package."""
        return bool(re.search(rf"(?im)^[^\w#]*{package}(?![\w-])", "\n".join(self.requirements)))

    def pinned_version(self, package: str) -> str | None:
        """Return the version that the lock file or an exact requirement gives a package."""
        if package in self.locked:
            return self.locked[package]
        exact = re.search(rf"(?im)^[^\w#]*{package} *== *(\d+(\.\d+)+)", "\n".join(self.requirements))
        return exact[1] if exact else None


def find_dependencies(hints: ProjectHints) -> Dependencies:
    """Choose a project's package manager, and what to have it install."""
    files = hints.files
    pyproject = files.data("pyproject.toml")
    if "uv.lock" in files or ("project" in pyproject and table(pyproject, "tool", "uv")):
        return _with_uv(hints, pyproject)
    if "poetry.lock" in files or table(pyproject, "tool", "poetry"):
        return _with_poetry(hints, pyproject)
    return _with_pip(hints, pyproject)


def _with_uv(hints: ProjectHints, pyproject: dict[str, Any]) -> Dependencies:
    files = hints.files
    project = table(pyproject, "project")
    uv = table(pyproject, "tool", "uv")
    extras, groups = _choose_extras_and_groups(table(project, "optional-dependencies"), pyproject, hints)
    default_groups = strings(uv.get("default-groups", ["dev"]))

    argv = ["uv", "sync"]
    if "uv.lock" in files and not _lock_missed_a_release(files):
        argv.append("--locked")  # `--frozen` would test the old versions after a bump
    if "workspace" in uv:
        argv.append("--all-packages")
    argv += [f"--extra={name}" for name in extras]
    argv += [f"--group={name}" for name in groups if name not in default_groups]
    if ".python-version" in files:  # uv would fetch that very version, and not from a registry
        argv.append(f"--python={project.get('requires-python', '3')}")

    requirements = _requirements(pyproject, extras, groups + default_groups) + strings(uv.get("dev-dependencies"))
    return Dependencies("uv", (shlex.join(argv),), requirements, "uv pip install", _locked_versions(files, "uv.lock"))


def _lock_missed_a_release(files: Files) -> bool:
    """Say whether uv.lock has an old version of one of the repository's own packages, which `--locked` would refuse.

    It is common after a release, since `uv run` mends it in passing. The `stale-lock` guard still holds a change.
    """
    for package in tables(files.toml("uv.lock").get("package")):
        source = table(package, "source")
        for folder in strings([source.get("editable"), source.get("virtual")]):
            project = table(files.data(posixpath.normpath(f"{folder}/pyproject.toml")), "project")
            with suppress(InvalidVersion):
                if Version(str(project.get("version"))) != Version(str(package.get("version"))):
                    return True
    return False


def _with_poetry(hints: ProjectHints, pyproject: dict[str, Any]) -> Dependencies:
    poetry = table(pyproject, "tool", "poetry")
    offered = table(pyproject, "project", "optional-dependencies") | table(poetry, "extras")
    extras, _ = _choose_extras_and_groups(offered, pyproject, hints)
    groups = table(poetry, "group")
    optional = [name for name in groups if table(groups, name).get("optional")]
    hinted = re.findall(r"[\w-]+", " ".join(re.findall(r"--with[ =](\S+)", _hinted_installs(hints))))
    added = _choose(optional, hinted, or_dev=True)
    argv = ["poetry", "install", *(f"--extras={name}" for name in extras), *(f"--with={name}" for name in added)]
    own_name = name_in(poetry | table(pyproject, "project"))
    if own_name and "packages" not in poetry and not _has_code_named(own_name, hints.files):
        argv.append("--no-root")  # Poetry 1 passed over a project with nothing to install, and Poetry 2 fails

    requirements = [*table(poetry, "dependencies"), *table(poetry, "dev-dependencies")]
    standard_groups = [name for name in table(pyproject, "dependency-groups") if name not in optional]
    requirements += _requirements(pyproject, extras, standard_groups)
    for name in groups:
        if name in added or name not in optional:
            requirements += table(groups, name, "dependencies")
    locked = _locked_versions(hints.files, "poetry.lock")
    commands = (shlex.join(argv), *_seed_commands(hints.files))
    return Dependencies("Poetry", commands, requirements, ".venv/bin/python -m pip install", locked)


def _seed_commands(files: Files) -> list[str]:
    """Give a project that Poetry 1 locked the setuptools that its virtual environments had, up to Python 3.11.

    Packages of that time import `pkg_resources` without asking for it. `ensurepip` adds what that very Python bundles.
    """
    metadata = table(files.toml("poetry.lock"), "metadata")
    return [".venv/bin/python -m ensurepip"] if metadata.get("lock-version") in _POETRY_1_LOCKS else []


def _with_pip(hints: ProjectHints, pyproject: dict[str, Any]) -> Dependencies:
    files = hints.files
    legacy_extras = _legacy_extras(files)
    if _lives_by_its_requirements(files):
        pyproject = {key: value for key, value in pyproject.items() if key != "project"}
    offered = table(pyproject, "project", "optional-dependencies") | legacy_extras
    extras, groups = _choose_extras_and_groups(offered, pyproject, hints)
    requirement_files = _requirement_files(hints, or_dev=not (extras or groups or hints.tox.deps))
    packages = [dep for dep in hints.tox.deps if re.match(r"[A-Za-z]", dep) and "://" not in dep]
    packages += _TEST_HELPER.findall(_hinted_installs(hints))

    requirements = [*_requirements(pyproject, extras, groups), *map(files.text, requirement_files), *packages]
    for name in extras:
        requirements += legacy_extras.get(name, [])
    commands = _pip_commands(files, pyproject, extras, groups, requirement_files, packages)
    return Dependencies("pip", commands, requirements, "pip install")


def _pip_commands(
    files: Files,
    pyproject: dict[str, Any],
    extras: list[str],
    groups: list[str],
    requirement_files: list[str],
    packages: list[str],
) -> tuple[str, ...]:
    target = shlex.quote(f".[{','.join(extras)}]" if extras else ".")
    is_package = _is_package(files)
    is_application = not is_package and _has_metadata(files) and bool(_requirements(pyproject, extras, []))

    commands = []
    if groups or is_application:  # `--group` and `--only-deps` are recent
        commands.append("pip install --upgrade pip")
    commands += [f"pip install -r {shlex.quote(path)}" for path in requirement_files]
    if is_application:
        commands.append(f"pip install --only-deps {target}")
    arguments = [f"-e {target}"] if is_package else []
    arguments += [shlex.quote(f"--group={name}") for name in groups]
    arguments += map(shlex.quote, packages)
    if arguments:
        commands.append(f"pip install {' '.join(dict.fromkeys(arguments))}")
    return tuple(commands)


def _has_metadata(files: Files) -> bool:
    return "project" in files.data("pyproject.toml") or "metadata" in parse_ini(files.text("setup.cfg"))


def _is_package(files: Files) -> bool:
    """Say whether the project is meant to be installed itself, unlike an application that only lists dependencies."""
    builds = "build-system" in files.data("pyproject.toml") or any(path.startswith("src/") for path in files.paths)
    return calls_setup(files.text("setup.py")) or (
        builds and _has_metadata(files) and not _lives_by_its_requirements(files)
    )


def _lives_by_its_requirements(files: Files) -> bool:
    """Say whether an application has a requirements file, and names a build backend that could not tell what to build.

    Nobody notices that, as nobody builds it. Pip would, even to read its dependencies.
    """
    pyproject = files.data("pyproject.toml")
    name = name_in(table(pyproject, "project"))
    if not name or "build-system" not in pyproject or "base" not in _requirement_file_purposes(files).values():
        return False
    has_its_code = _has_code_named(name, files) or any(path.startswith("src/") for path in files.paths)
    is_told = any(table(pyproject, "tool", *keys) for keys in _BUILD_SETTINGS) or "setup.py" in files
    return not (has_its_code or is_told)


def _has_code_named(name: str, files: Files) -> bool:
    """Say whether a package or a module is called after the project, which is where build backends look."""
    module = re.sub(r"[-.]", "_", name.lower())
    return any(path.lower().removeprefix("src/").startswith((f"{module}/", f"{module}.py")) for path in files.paths)


def _legacy_extras(files: Files) -> dict[str, list[str]]:
    """Read the extras of setup.cfg and setup.py, with their requirements."""
    section = parse_ini(files.text("setup.cfg")).get("options.extras_require", {})
    return {name: text.splitlines() for name, text in section.items()} | setup_extras(files.text("setup.py"))


def _requirement_files(hints: ProjectHints, *, or_dev: bool) -> list[str]:
    """Choose the base requirements files, and those for tests; failing those, and if allowed, the developers'."""
    purposes = _requirement_file_purposes(hints.files)
    said = "\n".join([*hints.tox.deps, _hinted_installs(hints)])
    hinted = [path for path in re.findall(r"(?:-r|--requirement)[ =]?(?:\./)?(\S+)", said) if path in hints.files]

    def files_for(*names: str) -> list[str]:
        return [path for path, purpose in purposes.items() if purpose in names]

    chosen = hinted[:_MAX_HINTED_FILES] or files_for(*_FOR_TESTS)
    if or_dev and not chosen:
        chosen = files_for(*_FOR_DEVELOPERS)
    return list(dict.fromkeys(files_for("base") + chosen))


def _requirement_file_purposes(files: Files) -> dict[str, str]:
    """Map each requirements file to the rest of its name: `dev` for `requirements/dev.txt`, and `base` if none."""
    purposes = {}
    for path in files.paths:
        if "requirements" in path and path.endswith(".txt") and path.count("/") <= 1:
            words = re.split(r"[-_/.]", path.removesuffix(".txt"))
            purposes[path] = "-".join(word for word in words if word != "requirements") or "base"
    return purposes


def _choose_extras_and_groups(
    extras: Collection[str], pyproject: dict[str, Any], hints: ProjectHints
) -> tuple[list[str], list[str]]:
    installs = _hinted_installs(hints)
    groups = table(pyproject, "dependency-groups")
    hinted_extras = hints.tox.extras + ",".join(re.findall(r"(?:\.\[|--extras?[ =]|-E )([\w,-]+)", installs)).split(",")
    if "--all-extras" in installs:
        hinted_extras += extras
    hinted_groups = hints.tox.groups + re.findall(r"--group[ =]([\w-]+)", installs)
    or_dev = not any(name.lower() in _FOR_TESTS for name in [*extras, *groups])
    return _choose(extras, hinted_extras, or_dev=or_dev), _choose(groups, hinted_groups, or_dev=or_dev)


def _choose(offered: Collection[str], hinted: list[str], *, or_dev: bool) -> list[str]:
    """Choose the extras or groups that are hinted or named for tests; failing those, and if allowed, developers'."""
    chosen = [name for name in offered if name in hinted or name.lower() in _FOR_TESTS]
    if or_dev and not chosen:
        return [name for name in offered if name.lower() in _FOR_DEVELOPERS]
    return chosen


def _hinted_installs(hints: ProjectHints) -> str:
    """Collect the commands that install things where the project runs its tests, one a line."""
    testing = (recipe for recipe in hints.recipes if re.search(r"py\.?test|unittest", "\n".join(recipe)))
    return "\n".join(step for recipe in testing for step in recipe if re.search(r"\b(install|sync|uv run)\b", step))


def _requirements(pyproject: dict[str, Any], extras: list[str], groups: list[str]) -> list[str]:
    """List the requirements in pyproject.toml: the project's own, and those of some extras and groups."""
    project = table(pyproject, "project")
    requirements = strings(project.get("dependencies"))
    for name in extras:
        requirements += strings(table(project, "optional-dependencies").get(name))
    for name in groups:
        requirements += strings(table(pyproject, "dependency-groups").get(name))
    return requirements


def _locked_versions(files: Files, lock: str) -> dict[str, str]:
    """Read the version of each package in uv's or Poetry's lock file, where it is a plain release."""
    versions = {}
    for package in tables(files.toml(lock).get("package")):
        version = str(package.get("version"))
        if re.fullmatch(r"[\d.]+", version):
            versions[str(package.get("name"))] = version
    return versions
