"""Decides which parts of the host a command may read: the system, and the toolchains on the worker's PATH."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

PYTHON = (os.path.realpath(sys.executable), "-I", "-S")  # for our own small programs

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")))
_SYSTEM_BIN = tuple(map(Path, ("/usr/bin", "/usr/sbin", "/bin", "/sbin")))

# The lists of files from here on are glob patterns, separated by spaces.
_ETC_FILES = """alternatives ld.so.cache localtime os-release mime.types protocols services fonts java-* java python3*
    maven/m2.conf maven/logging ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust/extracted
    ca-certificates/extracted crypto-policies"""
_CPU_FOLDER = Path("/sys/devices/system/cpu")
_CPU_FILES = "possible present online"  # TCMalloc, and so MongoDB, aborts if it cannot count the processors

# A file that marks the folder above `bin` as a toolchain, and what else the toolchain needs from that folder.
_COMMON = "bin lib lib64 libexec include share"
_TOOLCHAIN_PARTS = {
    "pyvenv.cfg": "bin lib lib64 include share pyvenv.cfg",
    "conda-meta": f"{_COMMON} condabin conda-meta ssl go *-conda-linux-*",
    "libexec/*env": "bin libexec shims versions version plugins *env.d",  # pyenv, rbenv, nodenv
    "lib/python3*/os.py": _COMMON,
    "lib/python3*/site-packages": "lib/python3*",  # of `pip install --user`
    "lib/pypy3*": _COMMON,
    "lib/node_modules": _COMMON,
    "lib/ruby": _COMMON,
    "lib/rustlib": _COMMON,
    "pkg/tool": "bin lib pkg src api misc go.env VERSION",
    "lib/jvm.cfg": "bin lib conf include jmods release",
    "bin/m2.conf": "bin boot lib conf/logging",
    "lib/gradle-*": "bin lib",
    "Cellar": f"{_COMMON} opt Cellar",
}
_SECRET_FILES = """.env .netrc .npmrc npmrc .pypirc pip.conf uv.toml .condarc credentials credentials.toml
    etc/npmrc etc/pip.conf lib/node_modules/npm/npmrc"""
_INHERITED_VARIABLES = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT")
_WATCHED_PROGRAMS = ("python", "python3", "pytest", "ruff", "node", "npm", "go", "cargo", "java", "cc")


@dataclass(frozen=True)
class Toolchains:
    """The compilers, interpreters and tools of the worker's machine, as a sandbox shows them."""

    environ: Mapping[str, str]  # the worker's
    private: Sequence[Path]  # folders that are never shown, though a toolchain inside one is
    extra: Sequence[Path] = ()  # the operator's additions

    @cached_property
    def path(self) -> list[Path]:
        """The usable folders of the worker's PATH, in order."""
        folders = map(Path, self.environ.get("PATH", os.defpath).split(os.pathsep))
        return list(dict.fromkeys(folder for folder in folders if folder.is_absolute() and os.access(folder, os.X_OK)))

    @cached_property
    def env(self) -> dict[str, str]:
        """The variables by which toolchains find themselves when HOME is not the worker's."""
        env = {name: self.environ[name] for name in _INHERITED_VARIABLES if name in self.environ}
        user_bases = [folder.parent for folder in self.path if folder.parent.name == ".local"]
        if user_bases:
            env["PYTHONUSERBASE"] = str(user_bases[0])
        rustup_home = self._find_rustup_home()
        if rustup_home:
            env |= {"RUSTUP_HOME": rustup_home, "RUSTUP_AUTO_INSTALL": "0"}
        return env

    @cached_property
    def shown(self) -> list[Path]:
        """The outermost files and folders that a command may read."""
        finder = _ToolchainFinder(self.private)
        wanted = {*SYSTEM, *_matching(Path("/etc"), _ETC_FILES), *_matching(_CPU_FOLDER, _CPU_FILES), *self.extra}
        wanted.update(finder.for_program(Path(PYTHON[0])))
        for folder in self.path:
            wanted.update(finder.for_path_folder(folder))
        for name in ("JAVA_HOME", "GOROOT"):
            if name in self.env:
                wanted.update(finder.for_prefix(Path(self.env[name])))
        if "RUSTUP_HOME" in self.env:
            wanted.update(_matching(Path(self.env["RUSTUP_HOME"]), "toolchains settings.toml update-hashes"))
        return _outermost({path for path in wanted if os.access(path, os.R_OK)})

    @cached_property
    def hidden(self) -> list[Path]:
        """The secrets that lie within what is shown, and must be covered."""
        return self.hidden_within(folder for folder in self.shown if folder == Path("/usr") or folder not in SYSTEM)

    def hidden_within(self, folders: Iterable[Path]) -> list[Path]:
        """List the secrets that lie within these folders, by the paths at which a command would find them."""
        places = set()
        for folder in filter(Path.is_dir, folders):
            real = folder.resolve()
            inside = (secret for secret in self._secrets if str(secret).startswith(f"{real}/"))
            places.update({folder / secret.relative_to(real) for secret in inside})
        return _outermost(places)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes when a toolchain is replaced, or a package is installed into one."""
        folders = [folder for folder in self.path if folder.name != "shims"]
        watched = [folder / name for folder in folders for name in (".", *_WATCHED_PROGRAMS)]
        for prefix in dict.fromkeys(folder.parent for folder in self.path):
            watched += _matching(prefix, "version lib/python3*/*-packages versions/*/lib/python3*/site-packages")
        if "RUSTUP_HOME" in self.env:
            watched += _matching(Path(self.env["RUSTUP_HOME"]), "settings.toml toolchains/*/bin")
        stamps = [(str(path), path.stat().st_mtime_ns) for path in watched if path.exists()]
        return hashlib.sha256(repr((self.env, list(map(str, self.path)), stamps)).encode()).hexdigest()

    @cached_property
    def _secrets(self) -> list[Path]:
        """The real paths of the private folders, and of the files beside toolchains that hold credentials."""
        prefixes = {Path("/usr"), Path("/usr/local"), *self.path, *(folder.parent for folder in self.shown)}
        prefixes.update(version for folder in self.path for version in folder.parent.glob("versions/*"))
        files = [path for prefix in prefixes for path in _matching(prefix, _SECRET_FILES) if path.is_file()]
        needed = {*SYSTEM, *self.path, Path("/usr/local")}  # a system account's home can be a folder like /usr/sbin
        private = [path for path in self.private if os.access(path, os.F_OK) and path not in needed]
        return [path.resolve() for path in (*files, *private)]

    def _find_rustup_home(self) -> str | None:
        if not any((folder / "rustup").exists() for folder in self.path):
            return None
        candidates = [
            self.environ.get("RUSTUP_HOME"),
            *(folder.parent.parent / ".rustup" for folder in self.path),
            Path(self.environ.get("HOME", "/"), ".rustup"),
        ]
        return next((str(home) for home in candidates if home and os.access(home, os.R_OK)), None)


class _ToolchainFinder:
    """Finds the files and folders that programs need in order to run. A prefix is the folder above a `bin`."""

    def __init__(self, private: Sequence[Path]) -> None:
        self._private = private
        self._visited: set[Path] = set()

    def for_path_folder(self, folder: Path) -> Iterator[Path]:
        """Yield a folder on PATH, the toolchain that it belongs to, and those that its links lead to."""
        if folder.resolve() in _SYSTEM_BIN:
            return
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError):
            entries = list(os.scandir(folder))
        if self._holds_private(folder) or (folder / ".git").exists():  # then only its programs are shown
            yield from (Path(entry) for entry in entries if entry.is_file() and os.access(entry, os.X_OK))
        else:
            yield folder
        yield from self.for_prefix(folder.parent)
        if "plugins" not in folder.parts:  # of pyenv
            yield from self._for_links(folder, entries)

    def for_program(self, program: Path) -> Iterator[Path]:
        """Yield a program that is not part of the system, with its toolchain."""
        if _is_in_system(program):
            return
        yield program
        yield from self.for_prefix(program.parent.parent)
        if "node_modules" in program.parts:
            yield Path(*program.parts[: program.parts.index("node_modules") + 1])

    def for_prefix(self, prefix: Path) -> Iterator[Path]:
        """Yield the parts of a prefix that its toolchain needs, unless they were yielded before."""
        if prefix in self._visited or prefix == prefix.parent or _is_in_system(prefix):
            return
        self._visited.add(prefix)
        is_personal = prefix.name == ".local" or self._holds_private(prefix)
        for mark, parts in _TOOLCHAIN_PARTS.items():
            if any(_matching(prefix, mark)):
                # ~/.local/share is where other programs keep their data.
                yield from (part for part in _matching(prefix, parts) if not (is_personal and part.name == "share"))
        yield from self._for_base_python(prefix)
        yield from self.for_prefix(prefix.resolve())

    def _for_links(self, folder: Path, entries: Iterable[os.DirEntry[str]]) -> Iterator[Path]:
        for entry in entries:
            if entry.is_symlink() and entry.is_file():
                for target in _link_chain(Path(entry)):
                    if target.parent != folder:
                        yield from self.for_program(target)

    def _for_base_python(self, prefix: Path) -> Iterator[Path]:
        """If the prefix is a virtual environment, yield the Python from which it was made."""
        with suppress(OSError):
            home = re.search(r"^home *= *(/.*)", (prefix / "pyvenv.cfg").read_text(errors="replace"), re.M)
            if home:
                yield from self.for_prefix(Path(home[1].strip()).parent)
                for target in _link_chain(prefix / "bin/python"):
                    yield from self.for_program(target)

    def _holds_private(self, folder: Path) -> bool:
        real = folder.resolve()
        return real == Path("/tmp") or any(path.is_relative_to(real) for path in self._private)


def _is_in_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)


def _outermost(paths: set[Path]) -> list[Path]:
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def _matching(folder: Path, patterns: str) -> Iterator[Path]:
    """Yield what exists in a folder, of glob patterns that are separated by spaces."""
    for pattern in patterns.split():
        if "*" in pattern:
            yield from folder.glob(pattern)
        elif os.access(f"{folder}/{pattern}", os.F_OK):
            yield folder / pattern


def _link_chain(link: Path) -> Iterator[Path]:
    """Yield each path on the way from a link to its file."""
    while link.is_symlink() and link.exists():
        link = Path(os.path.normpath(link.parent.resolve() / link.readlink()))
        yield link
