"""Which parts of the host a command may read: the system, and the toolchains on the worker's PATH."""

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
_ETC = """alternatives ld.so.cache localtime os-release mime.types protocols services fonts java-* java python3*
    maven/m2.conf maven/logging ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/ca-trust/extracted
    ca-certificates/extracted crypto-policies"""

# A file that marks the folder above `bin` as a toolchain, and what else the toolchain needs from that folder.
_COMMON = "bin lib lib64 libexec include share"
_KINDS = {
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
_SECRETS = """.env .netrc .npmrc npmrc .pypirc pip.conf uv.toml .condarc credentials credentials.toml
    etc/npmrc etc/pip.conf lib/node_modules/npm/npmrc"""
_INHERITED = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "JAVA_HOME", "GOROOT")
_PROGRAMS = ("python", "python3", "pytest", "ruff", "node", "npm", "go", "cargo", "java", "cc")


@dataclass(frozen=True)
class Toolchains:
    environ: Mapping[str, str]  # the worker's
    private: Sequence[Path]  # folders that are never shown, though a toolchain inside one is
    extra: Sequence[Path] = ()  # the operator's additions

    @cached_property
    def path(self) -> list[Path]:
        folders = map(Path, self.environ.get("PATH", os.defpath).split(os.pathsep))
        return list(dict.fromkeys(folder for folder in folders if folder.is_absolute() and os.access(folder, os.X_OK)))

    @cached_property
    def env(self) -> dict[str, str]:
        """What toolchains need in order to find themselves when HOME is another."""
        env = {name: self.environ[name] for name in _INHERITED if name in self.environ}
        for prefix in (folder.parent for folder in self.path if folder.parent.name == ".local"):
            env.setdefault("PYTHONUSERBASE", str(prefix))
        if any((folder / "rustup").exists() for folder in self.path):
            homes = (self.environ.get("RUSTUP_HOME"), *(folder.parent.parent / ".rustup" for folder in self.path))
            for home in filter(None, (*homes, Path(self.environ.get("HOME", "/"), ".rustup"))):
                if os.access(home, os.R_OK):
                    return env | {"RUSTUP_HOME": str(home), "RUSTUP_AUTO_INSTALL": "0"}
        return env

    @cached_property
    def shown(self) -> list[Path]:
        wanted = {*SYSTEM, *_matching(Path("/etc"), _ETC), *self.extra}
        wanted.update(self._of_program(Path(PYTHON[0])))
        for folder in self.path:
            wanted.update(self._of_folder(folder))
        for name in ("JAVA_HOME", "GOROOT"):
            if name in self.env:
                wanted.update(self._of_prefix(Path(self.env[name])))
        if "RUSTUP_HOME" in self.env:
            wanted.update(_matching(Path(self.env["RUSTUP_HOME"]), "toolchains settings.toml update-hashes"))
        present = {path for path in wanted if os.access(path, os.R_OK)}
        return sorted(path for path in present if present.isdisjoint(path.parents))

    @cached_property
    def hidden(self) -> list[Path]:
        return self.hidden_within(folder for folder in self.shown if folder not in SYSTEM[1:])

    def hidden_within(self, folders: Iterable[Path]) -> list[Path]:
        """What lies within these folders, but must not be seen."""
        real = {folder: folder.resolve() for folder in folders if folder.is_dir()}
        places = {
            folder / path.relative_to(source)
            for path in self._secrets
            for folder, source in real.items()
            if str(path).startswith(f"{source}/")
        }
        return sorted(path for path in places if places.isdisjoint(path.parents))

    @cached_property
    def _secrets(self) -> list[Path]:
        prefixes = {Path("/usr"), Path("/usr/local"), *self.path, *(folder.parent for folder in self.shown)}
        prefixes.update(version for folder in self.path for version in folder.parent.glob("versions/*"))
        files = [path for prefix in prefixes for path in _matching(prefix, _SECRETS) if path.is_file()]
        private = [path for path in self.private if os.access(path, os.F_OK) and not self._is_needed(path)]
        return [path.resolve() for path in (*files, *private)]

    @cached_property
    def fingerprint(self) -> str:
        """Changes when a toolchain is replaced, or a package is installed into one."""
        watched = [folder / name for folder in self.path for name in (".", *_PROGRAMS) if folder.name != "shims"]
        for prefix in dict.fromkeys(folder.parent for folder in self.path):
            watched += _matching(prefix, "version lib/python3*/*-packages versions/*/lib/python3*/site-packages")
        if "RUSTUP_HOME" in self.env:
            watched += _matching(Path(self.env["RUSTUP_HOME"]), "settings.toml toolchains/*/bin")
        stamps = [(str(path), path.stat().st_mtime_ns) for path in watched if path.exists()]
        return hashlib.sha256(repr((self.env, list(map(str, self.path)), stamps)).encode()).hexdigest()

    def _is_needed(self, path: Path) -> bool:
        """The home of a system account can be a folder such as /usr/sbin."""
        return path in (*SYSTEM, *self.path) or path == Path("/usr/local")

    def _holds_private(self, folder: Path) -> bool:
        real = folder.resolve()
        return real == Path("/tmp") or any(path.is_relative_to(real) for path in self.private)

    def _of_folder(self, folder: Path) -> Iterator[Path]:
        """A folder on PATH, the toolchain that it belongs to, and those that its links lead to."""
        if folder.resolve() in (Path("/usr/bin"), Path("/usr/sbin"), Path("/bin"), Path("/sbin")):
            return
        entries: list[os.DirEntry[str]] = []
        with suppress(OSError):
            entries = list(os.scandir(folder))
        if self._holds_private(folder) or (folder / ".git").exists():
            yield from (Path(entry) for entry in entries if entry.is_file() and os.access(entry, os.X_OK))
        else:
            yield folder
        yield from self._of_prefix(folder.parent)
        if "plugins" in folder.parts:  # of pyenv
            return
        for link in (Path(entry) for entry in entries if entry.is_symlink() and entry.is_file()):
            for hop in _hops(link):
                if hop.parent != folder:
                    yield from self._of_program(hop)

    def _of_program(self, program: Path) -> Iterator[Path]:
        if not any(map(program.is_relative_to, SYSTEM)):
            yield program
            yield from self._of_prefix(program.parent.parent)
            if "node_modules" in program.parts:
                yield Path(*program.parts[: program.parts.index("node_modules") + 1])

    def _of_prefix(self, prefix: Path) -> list[Path]:
        if prefix not in self._prefixes:
            self._prefixes[prefix] = []
            self._prefixes[prefix] = list(self._parts(prefix))
        return self._prefixes[prefix]

    def _parts(self, prefix: Path) -> Iterator[Path]:
        if prefix == prefix.parent or any(map(prefix.is_relative_to, SYSTEM)):
            return
        parts = " ".join(parts for mark, parts in _KINDS.items() if any(_matching(prefix, mark)))
        # ~/.local/share is where other programs keep their data.
        personal = prefix.name == ".local" or self._holds_private(prefix)
        yield from (part for part in _matching(prefix, parts) if not (personal and part.name == "share"))
        with suppress(OSError):
            if base := re.search(r"^home *= *(/.*)", (prefix / "pyvenv.cfg").read_text(errors="replace"), re.M):
                yield from self._of_prefix(Path(base[1].strip()).parent)
                yield from (part for hop in _hops(prefix / "bin/python") for part in self._of_program(hop))
        if (real := prefix.resolve()) != prefix:
            yield from self._of_prefix(real)

    @cached_property
    def _prefixes(self) -> dict[Path, list[Path]]:
        return {}


def _matching(folder: Path, patterns: str) -> Iterable[Path]:
    for pattern in patterns.split():
        if "*" in pattern:
            yield from folder.glob(pattern)
        elif os.access(f"{folder}/{pattern}", os.F_OK):
            yield folder / pattern


def _hops(link: Path) -> Iterator[Path]:
    """Each path on the way from a link to its file."""
    while link.is_symlink() and link.exists():
        yield (link := Path(os.path.normpath(link.parent.resolve() / link.readlink())))
