"""Read the files in which version managers, such as pyenv, nvm, asdf, mise and rustup, are told what to use."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from jobs.config import versions
from jobs.config.files import Files, table

NO_PREFERENCE = ("system", "stable", "*")
# Each with its package on conda-forge.
OTHER_LANGUAGES = {"java": "openjdk", **{name: name for name in ("ruby", "php", "elixir", "erlang", "dotnet", "deno")}}

_OWN_FILES = {
    "python": (".python-version", "runtime.txt"),
    "nodejs": (".nvmrc", ".node-version"),
    "go": (".go-version",),
    "rust": ("rust-toolchain.toml", "rust-toolchain"),
}
_MISE_FILES = (
    *("mise.toml", ".mise.toml", "mise/config.toml", ".mise/config.toml"),
    *(".config/mise.toml", ".config/mise/config.toml"),
)
_NAMES = {"python": ("python",), "nodejs": ("node", "nodejs"), "go": ("go", "golang"), "rust": ("rust",)}
_NODE_CODE_NAMES = {"erbium": 12, "fermium": 14, "gallium": 16, "hydrogen": 18, "iron": 20, "jod": 22, "krypton": 24}
_BEFORE_THE_VERSION = re.compile(r"^(c?python[-@]?|go|lts[/-]|prefix:)")
_AFTER_THE_VERSION = re.compile(
    r"(?<=\d)(/envs/.*|-(linux|macos|x86_64|aarch64)-.*)"
)  # pyenv's environment; a platform


def pinned_in(files: Files, package: str, folder: str) -> Iterator[tuple[str, str]]:
    """Yield the path of each version file of a folder that pins a language, with the version as it is written."""
    for name in (*_OWN_FILES[package], ".tool-versions", *_MISE_FILES, "package.json"):
        path = posixpath.normpath(f"{folder}/{name}")
        written = version_in(files, package, path)
        if written and written not in NO_PREFERENCE:
            yield path, written


def other_pins(files: Files, folder: str) -> Iterator[tuple[str, str, str]]:
    """Yield the path, the language and the version of each pin of a language that only `tools` can install."""
    for language in OTHER_LANGUAGES:
        for name in (f".{language}-version", ".tool-versions", *_MISE_FILES):
            path = posixpath.normpath(f"{folder}/{name}")
            written = path in files and version_in(files, language, path)
            if written and written not in NO_PREFERENCE:
                yield path, language, written


def version_in(files: Files, package: str, path: str) -> str | None:
    """Read the version that one file gives. A file of no known kind holds the version alone."""
    names = _NAMES.get(package, (package,))
    text = re.sub(r"#.*", "", files.text(path))
    if path.endswith(".tool-versions"):
        return _first(re.findall(rf"(?m)^[ \t]*(?:{'|'.join(names)})[ \t]+(\S+)", text))
    if path.endswith("package.json"):
        return _first(table(files.data(path), "volta").get("node")) if package == "nodejs" else None
    if package == "rust" and (toolchain := table(files.toml(path), "toolchain")):
        return _first(toolchain.get("channel"))
    if path.endswith(".toml"):
        tools = table(files.toml(path), "tools")
        return _first([tools[key] for key in tools if key.removeprefix("core:") in names])
    return _first(text.split())


def read_version(written: str) -> str | None:
    """Turn what a version manager or a setup action is given into a range, unless it is such as `nightly`."""
    version = _AFTER_THE_VERSION.sub("", _BEFORE_THE_VERSION.sub("", written.strip().lower()))
    return versions.from_semver(str(_NODE_CODE_NAMES.get(version, version)))


def _first(entry: Any) -> str | None:
    """Read a version that may be written alone, first in a list, or as a table's `version`."""
    while isinstance(entry, list | dict):
        entry = entry.get("version") if isinstance(entry, dict) else next(iter(entry), None)
    return str(entry) if isinstance(entry, str | int | float) else None
