"""Read which versions of its languages a project asks for: in version files, its workflows and its manifests."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from jobs.config import versions
from jobs.config.files import Files, strings, table, tables
from jobs.config.setup import Tool
from jobs.config.tools import LANGUAGES
from jobs.environment.detect.python_scripts import setup_python_requires
from jobs.environment.detect.tox import parse_ini
from jobs.environment.detect.version_files import NO_PREFERENCE, pinned_in, read_version
from jobs.environment.detect.workflow_versions import tested_versions
from jobs.git.objects import ancestors
from jobs.syntax import shell

_RUNS_A_SCRIPT = re.compile(r"make|just|task|mise|(ba|z)?sh|.*\.sh|(\./)?(scripts?|bin)/.*|\./[\w-]+")
_FOLDER_OPTIONS = ("--prefix", "--dir", "--cwd", "--directory", "--project", "-C")


def languages_used(files: Files, folders: Sequence[str], commands: Sequence[str]) -> tuple[str, ...]:
    """Name the languages whose programs the commands start, or whose manifests are where they run.

    A script may start any language, so with one among the commands, every language that is pinned counts.
    """
    calls = (words for command in commands for words in shell.simple_commands(command))
    has_a_script = any(_RUNS_A_SCRIPT.fullmatch(word) for words in calls for word in words)
    return tuple(
        package
        for package, language in LANGUAGES.items()
        if any(re.search(rf"(?<![\w./-])({language.programs})(?![\w./-])", command) for command in commands)
        or any(_path(folder, name) in files for folder in folders for name in language.manifests)
        or (has_a_script and find_pins(files, package, folders))
    )


def working_folders(command: str, start: str) -> list[str]:
    """List the folders of the tree in which a command works, each before those above it, as version managers look."""
    current = start
    found = []
    for words in shell.simple_commands(command):
        if words[:1] in (["cd"], ["pushd"]) and len(words) == 2:
            current = _path(current, words[1])
            found += [current, _path(start, words[1])]  # the one before may have been in a subshell
        elif elsewhere := shell.option(words, *_FOLDER_OPTIONS):
            found.append(_path(current, elsewhere))
    inside = (folder for folder in (*found, start) if not re.search(r"^\.\.|[~$]", folder))
    return list(dict.fromkeys(each or "." for folder in inside for each in (folder, *ancestors(folder))))


def find_pins(files: Files, package: str, folders: Sequence[str]) -> list[Tool]:
    """List all that the project says of one language's version. The first decides; the others ought to agree."""
    exact = [_pin(package, written, path) for folder in folders for path, written in pinned_in(files, package, folder)]
    ranges = [pin for folder in folders for pin in _from_manifests(files, package, folder)]
    ranges.sort(key=_names_no_version)
    if not all(map(_names_no_version, exact)):
        return sorted(exact, key=_names_no_version) + ranges
    tested = _from_workflows(files, package)
    if tested and _names_no_version(tested):
        return [*ranges, *exact, tested]
    if tested:  # CI's choice is only a preference among the versions that the manifest allows
        return [replace(tested, tolerated=ranges[0].versions if ranges else versions.ANY), *ranges, *exact]
    return ranges + exact


def _names_no_version(pin: Tool) -> bool:
    return pin.versions == versions.ANY


def _path(folder: str, name: str) -> str:
    return posixpath.normpath(f"{folder}/{name}")


def _pin(package: str, written: str, source: str) -> Tool:
    """Make a pin. One that names no version, such as `nightly`, admits any, and is reported."""
    wanted = read_version(written)
    if not wanted:
        return Tool(package, versions.ANY, source, written)
    bounds = versions.lower_bounds(wanted)
    # Another release of the same series may stand in, since conda-forge lacks some.
    near = versions.starting_with(versions.series(bounds[0], LANGUAGES[package].series_length)) if bounds else None
    return Tool(package, wanted, source, written, tolerated=near)


def _from_manifests(files: Files, package: str, folder: str) -> Iterator[Tool]:
    for name, written, read in _manifest_entries(files.under(folder), package):
        if isinstance(written, str) and written.strip() not in ("", *NO_PREFERENCE):
            yield Tool(package, read(written) or versions.ANY, _path(folder, name), written)


def _manifest_entries(files: Files, package: str) -> Iterator[tuple[str, Any, Callable[[str], str | None]]]:
    """Yield each manifest's name, the range that it gives if any, and the function that reads such a range."""
    if package == "python":
        pyproject, pipfile = files.data("pyproject.toml"), table(files.toml("Pipfile"), "requires")
        options = parse_ini(files.text("setup.cfg")).get("options", {})
        yield "pyproject.toml", table(pyproject, "project").get("requires-python"), versions.from_python
        yield "pyproject.toml", table(pyproject, "tool", "poetry", "dependencies").get("python"), versions.from_semver
        yield "setup.cfg", options.get("python_requires"), versions.from_python
        yield "setup.py", setup_python_requires(files.text("setup.py")), versions.from_python
        yield "Pipfile", pipfile.get("python_version") or _series(pipfile.get("python_full_version")), read_version
    elif package == "nodejs":
        manifest = files.data("package.json")
        runtimes = table(manifest, "devEngines").get("runtime")
        for runtime in tables([runtimes]) + tables(runtimes):
            yield "package.json", runtime.get("name") == "node" and runtime.get("version"), versions.from_semver
        yield "package.json", table(manifest, "engines").get("node"), versions.from_semver
    elif package == "go":
        for pattern in (r"(?m)^\s*toolchain\s+go(\d[\d.]*)", r"(?m)^\s*go\s+(\d[\d.]*)"):
            for minimum in re.findall(pattern, files.text("go.mod")):
                yield "go.mod", f">={minimum}", versions.from_semver
    else:
        manifest = files.data("Cargo.toml")
        section = table(manifest, "package") | table(manifest, "workspace", "package")
        for minimum in strings([section.get("rust-version")]):
            yield "Cargo.toml", f">={minimum}", versions.from_semver


def _series(python_version: object) -> str | None:
    return (
        versions.series(python_version, LANGUAGES["python"].series_length) if isinstance(python_version, str) else None
    )


def _from_workflows(files: Files, package: str) -> Tool | None:
    """Collect the versions on which CI runs tests. If one of them is such as `stable`, CI has no preference."""
    sources = tested_versions(files, package)
    if not sources or not sources.keys().isdisjoint(NO_PREFERENCE):
        return None
    wanted = {written: read for written in sources if (read := read_version(written))}
    named = list(wanted or sources)
    return Tool(package, "|".join(wanted.values()) or versions.ANY, sources[named[0]], ", ".join(named))
