"""Follow one command through shell scripts, package scripts, recipes and task files, to the programs that it runs."""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

from jobs.config.files import Files, table
from jobs.config.run_config import RunConfig
from jobs.syntax import shell
from jobs.syntax.languages import language_of
from jobs.syntax.make import DEFAULT_TARGET, recipes
from jobs.verify.guards import tools

# What is probably the program under test, which a check may well run and which is there to be changed.
PRODUCT_PATH = re.compile(r"(?:^|/)(?:src|lib|app|cmd|pkg|internal)/|^(?:main|app|cli|index|server|manage)\.(?!sh)\w+$")
_TOOLING_PATH = re.compile(
    r"(?:^|[/_.-])(?:scripts?|tools?|hack|ci|check|lint|test|verify|validate|bench|measure)(?:s|\b|_)"
)
_SETTINGS_OPTION = re.compile(
    r"-[cf]|--(?:[\w-]*config[\w-]*|rcfile|project|require|import|(?:experimental-)?loader|\w+-path)"
)
_OWN_SETTINGS_OPTIONS = (("pytest", "-p"), ("tsc", "-p"), ("node", "-r"))
_OWN_FOLDER = re.compile(r"""\$\(dirname [^)]*\)|\$\{0%/\*\}|\$\{?(?:\w*DIR|\w*ROOT|HERE|PWD|here|dir|root)\b\}?""")
_IMPORT = re.compile(r"""^\s*(?:from|import) (?P<module>[\w.]+)|["'](?P<relative>\.\.?/[\w./-]+)["']""", re.M)
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_EVERY_PACKAGE = frozenset({"-r", "--recursive", "--workspaces", "-ws", "workspaces", "workspace", "-w", "--workspace"})
_MONOREPO_RUNNERS = frozenset({"turbo", "lerna", "nx"})
_SCRIPT_RUNNERS = _MONOREPO_RUNNERS | {"run-s", "run-p", "npm-run-all", "concurrently"}
_LAUNCHERS_WITH_SETTINGS = frozenset({"coverage", "c8", "nyc", "hatch", "pdm"})
_SUBCOMMAND_TOOLS: dict[tuple[str, ...], str] = {
    ("cargo", "clippy"): "clippy",
    ("cargo", "fmt"): "rustfmt",
    ("go", "vet"): "go vet",
}
_MAX_VISITS = 500  # scripts and tools followed from one command


class Call(NamedTuple):
    """One start of a program."""

    program: str
    arguments: list[str]
    cwd: str


@dataclass
class CommandTrace:
    """What one command leads to. CommandGraph explains the fields that it shares."""

    tools: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    inputs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    programs: set[str] = field(default_factory=set)  # the tools, and the scripts that are not shell
    scripts: set[str] = field(default_factory=set)
    package_scripts: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    install_scripts: set[str] = field(default_factory=set)
    targets: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    reserved_paths: set[str] = field(default_factory=set)
    texts: list[str] = field(default_factory=list)  # every command and script on the way
    calls: list[Call] = field(default_factory=list)
    mentioned: set[str] = field(default_factory=set)  # the tools that may be started with arguments that are not known


def join(folder: str, path: str) -> str:
    """Resolve a path against a folder of the repository."""
    return posixpath.normpath(posixpath.join(folder, path))


class CommandTracer:
    """Follows one command of a check, or of setup.

    Throughout, `cwd` is where a command runs, `home` is the folder of the script that holds it, and `direct` says that
    the check's own command names it.
    """

    def __init__(self, files: Files, config: RunConfig, *, is_setup: bool) -> None:
        self._files = files
        self._config = config
        self._is_setup = is_setup
        self._found = CommandTrace()
        self._visited: set[tuple[str, ...]] = set()

    def trace(self, command: shell.Command, cwd: str) -> CommandTrace:
        """Return all that a command leads to."""
        self._shell(command if isinstance(command, str) else shlex.join(command), posixpath.normpath(cwd), direct=True)
        return self._found

    def _is_first_visit(self, *key: str) -> bool:
        is_first = key not in self._visited
        self._visited.add(key)
        return is_first

    def _shell(self, script: str, cwd: str, *, direct: bool = False, home: str | None = None) -> None:
        if len(self._visited) > _MAX_VISITS or not self._is_first_visit("shell", script, cwd):
            return
        self._found.texts.append(script)
        for words in shell.simple_commands(_OWN_FOLDER.sub(".", script)):
            match shell.strip_launchers(words):
                case ["cd", folder, *_]:
                    moved = join(cwd, folder)
                    if not moved.startswith(("..", "/")) and "$" not in moved:
                        cwd = moved
                case [_, *_] as called:
                    self._command(words, called, cwd, home or cwd, direct=direct)

    def _command(self, words: Sequence[str], called: Sequence[str], cwd: str, home: str, *, direct: bool) -> None:
        """Follow a simple command: all its `words`, of which `called` are the program and its arguments."""
        name, *arguments = called
        launchers = [posixpath.basename(word) for word in words[: -len(called)]]
        for launcher in sorted(_LAUNCHERS_WITH_SETTINGS.intersection(launchers)):
            self._tool(launcher, cwd)
        is_module = "-m" in launchers
        as_written = words[len(launchers)]
        if is_module:
            executed = [f"{name.replace('.', '/')}{ending}" for ending in (".py", "/__main__.py")]
        else:
            executed = [as_written] if "/" in as_written else []
        executed += self._interpreted(name, arguments, cwd, home, direct=direct)
        for word in executed:
            if path := self._find(word, cwd, home):
                self._script(path, cwd, direct=direct and not is_module)
        if not self._is_setup:
            self._settings(called, cwd, home)
        if name not in tools.SHELL_UTILITIES:
            self._program(name, arguments, cwd)

    def _interpreted(self, name: str, arguments: list[str], cwd: str, home: str, *, direct: bool) -> list[str]:
        """Follow the code that is given to an interpreter, and return the files that it is told to run."""
        if name == "go" and arguments[:1] == ["run"]:
            return [word for word in arguments if word.endswith(".go")]
        if not tools.INTERPRETER.fullmatch(name):
            return []
        code = shell.option(arguments, "-c", "-ec", "-euc", "-lc", "-e")
        if code and name.endswith("sh"):
            self._shell(code, cwd, direct=direct)
        elif code:
            self._scan(code, cwd)
        if name in (".", "source") and arguments:
            self._found.reserved_paths.add(join(cwd, arguments[0]))
        if "--test" in arguments:
            return []
        return [word for word in arguments if self._find(word, cwd, home)][:1]

    def _settings(self, called: Sequence[str], cwd: str, home: str) -> None:
        for word in _settings_named(called):
            path = self._find(word, cwd, home) or self._find(f"{word.replace('.', '/')}.py", cwd, home)
            if path and posixpath.basename(path) not in (*tools.MANIFESTS, ".gitignore"):
                self._found.scripts.add(path)

    def _program(self, name: str, arguments: list[str], cwd: str) -> None:
        operands = [word for word in arguments if not word.startswith(("-", "+"))]
        self._found.calls.append(Call(name, arguments, cwd))
        subcommand = (name, *operands[:1])
        if subcommand == ("cargo", "nextest"):
            self._tool("nextest", cwd)
        if name == "cargo" and subcommand in _SUBCOMMAND_TOOLS:
            self._found.tools["cargo"].add(cwd)
        self._tool(_SUBCOMMAND_TOOLS.get(subcommand, name), cwd)
        self._found.inputs[name] |= self._paths_among(operands, cwd) or {cwd}
        if name in tools.PACKAGE_MANAGERS or name in _SCRIPT_RUNNERS or (name == "node" and "--run" in arguments):
            self._package(name, arguments, cwd)
        elif name.lower() in tools.MAKEFILES:
            self._make(name.lower(), arguments, cwd)
        elif name in ("timeout", "nice") and len(operands) > 1:
            self._shell(shlex.join(arguments[arguments.index(operands[1]) :]), cwd, direct=True)

    def _paths_among(self, words: Sequence[str], cwd: str) -> set[str]:
        """Return the folders and source files that some words name. A pattern or a variable may mean any."""
        named = {join(cwd, re.split(r"[*{$]", word)[0]) for word in words}
        sources = [path for path in self._files.paths if language_of(path)]
        return {path for path in named if path == "." or any(f"{each}/".startswith(f"{path}/") for each in sources)}

    def _tool(self, name: str, cwd: str) -> None:
        if self._is_setup and name not in tools.PACKAGE_MANAGERS:
            return  # setup's own programs are steered by the manifests, which may change
        for tool in (name, *tools.IMPLIED.get(name, "").split()):
            self._found.tools[tool].add(cwd)
            self._found.programs.add(tool)
        if not self._is_first_visit("tool", name, cwd):
            return
        for task_file in tools.TASK_FILES.get(name, ()):
            path = join(cwd, task_file)
            if task_file == "pyproject.toml":
                self._scan(str(table(self._files.data(path), "tool", name)), cwd)
            else:
                self._scan(self._files.text(path), cwd)

    def _script(self, path: str, cwd: str, *, direct: bool) -> None:
        text = self._files.text(path)
        is_shell = path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*\b(?:ba|da|z)?sh\b", text))
        if not _is_tooling(path, is_shell=is_shell, direct=direct) or not self._is_first_visit("script", path):
            return
        self._found.scripts.add(path)
        folder = posixpath.dirname(path)
        if is_shell:
            self._shell(text, cwd, home=folder or None)
            return
        self._found.programs.add(path)
        self._scan(text, cwd)
        for imported in _imported_paths(text):
            helper = self._find(imported, folder, cwd)
            if helper and ("/" in helper or "check" in helper):
                self._script(helper, cwd, direct=False)

    def _scan(self, text: str, cwd: str) -> None:
        """Follow every tool and script that a text mentions, where its grammar is not known."""
        self._found.texts.append(text)
        for word in sorted(set(re.findall(r"[\w./-]+", text))):
            tool = word.removesuffix("-check").removesuffix("-format")
            if tool in tools.KNOWN:
                self._found.mentioned.add(tool)
                self._tool(tool, cwd)
            elif language_of(word) and (path := self._find(word, cwd)) and not self._config.is_test(path):
                self._script(path, cwd, direct=False)

    def _package(self, manager: str, arguments: list[str], cwd: str) -> None:
        """Follow the package scripts that a package manager or a script runner starts."""
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        cwd = join(cwd, shell.option(own, "--prefix", "-C", "--dir", "--cwd") or ".")
        wanted = _scripts_named(own)
        if manager in tools.PACKAGE_MANAGERS and wanted[:1] in ([], ["ci"], ["i"], ["install"]):
            self._found.install_scripts.update(_INSTALL_SCRIPTS)
            for manifest in self._package_manifests():
                self._package_scripts(manifest, _INSTALL_SCRIPTS)
            return
        manifests = self._package_manifests() if _spans_packages(manager, own) else [join(cwd, "package.json")]
        ran = [self._package_scripts(manifest, self._matching_scripts(manifest, wanted)) for manifest in manifests]
        if not any(ran) and wanted and wanted[0] in tools.KNOWN:  # `yarn jest`
            self._found.mentioned.add(wanted[0])
            self._tool(wanted[0], cwd)
        for word in own if manager == "concurrently" else ():
            if " " in word:
                self._shell(word, cwd)

    def _package_manifests(self) -> list[str]:
        manifests = (path for path in self._files.paths if posixpath.basename(path) == "package.json")
        return [path for path in manifests if not self._config.is_test(path)]

    def _matching_scripts(self, manifest: str, patterns: Sequence[str]) -> list[str]:
        scripts = table(self._files.data(manifest), "scripts")
        return [name for name in scripts if any(fnmatchcase(name, pattern) for pattern in patterns)]

    def _package_scripts(self, manifest: str, names: Sequence[str]) -> bool:
        """Follow some scripts, with their `pre` and `post` scripts, and say whether any of them exists."""
        scripts = table(self._files.data(manifest), "scripts")
        with_hooks = {when + name for name in names for when in ("", "pre", "post")}
        self._found.package_scripts[manifest] |= with_hooks
        present = sorted(with_hooks & scripts.keys())
        for name in present:
            self._shell(str(scripts[name]), posixpath.dirname(manifest) or ".")
        return bool(present)

    def _make(self, program: str, arguments: list[str], cwd: str) -> None:
        folder = shell.option(arguments, "-C", "--directory")
        chosen = shell.option(arguments, "-f", "--file")
        cwd = join(cwd, folder or ".")
        named = {word for word in arguments if re.fullmatch(r"[^\d=-][^=]*", word) and word not in (folder, chosen)}
        for name in [chosen] if chosen else tools.MAKEFILES[program]:
            self._recipes(program, join(cwd, name), named or {DEFAULT_TARGET}, cwd)

    def _recipes(self, program: str, makefile: str, targets: set[str], cwd: str) -> None:
        self._found.targets[makefile] |= targets
        found = recipes(self._files.text(makefile), targets)
        if program == "make":
            self._found.reserved_paths.update(join(cwd, name) for name in found.files if "." not in name)
        for name in found.includes:
            self._found.scripts.add(join(cwd, name))
            self._scan(self._files.text(join(cwd, name)), cwd)
        for command in found.commands:
            self._shell(command, cwd)

    def _find(self, word: str, *folders: str) -> str | None:
        """Return the file that a word names, in the first of these folders that has one."""
        paths = (join(folder, word) for folder in folders)
        return next((path for path in paths if path in self._files), None)


def _is_tooling(path: str, *, is_shell: bool, direct: bool) -> bool:
    """Say whether a file that a check runs is part of the check, and not the program under test."""
    if path.endswith("setup.py"):
        return False
    is_named_so = bool(_TOOLING_PATH.search(path))
    if PRODUCT_PATH.search(path):
        return direct and is_named_so
    return direct or is_named_so or is_shell


def _imported_paths(script: str) -> Iterator[str]:
    """Yield the paths that a Python or JavaScript file's imports could mean."""
    for found in _IMPORT.finditer(script):
        if found["module"]:
            yield found["module"].strip(".").replace(".", "/") + ".py"
        else:
            yield from (found["relative"], found["relative"] + ".js")


def _scripts_named(arguments: Sequence[str]) -> list[str]:
    return ["test" if word == "t" else word.removeprefix("npm:") for word in arguments if not word.startswith("-")]


def _spans_packages(manager: str, arguments: Sequence[str]) -> bool:
    is_asked_to = any(word.partition("=")[0] in _EVERY_PACKAGE or word.startswith("--filter") for word in arguments)
    return is_asked_to or manager in _MONOREPO_RUNNERS


def _settings_named(called: Sequence[str]) -> Iterator[str]:
    """Yield the arguments that may name a program's configuration, a plugin, or the output that is expected."""
    name = called[0]
    for previous, word in pairwise(called):
        option, value = word.split("=", 1) if "=" in word else (previous, word)
        if name in ("diff", "cmp"):
            is_setting = bool(re.search(r"expect|golden|snapshot|want", value))
        elif name in tools.SHELL_UTILITIES or name in tools.MAKEFILES:
            is_setting = False
        else:
            is_setting = bool(_SETTINGS_OPTION.fullmatch(option)) or (name, option) in _OWN_SETTINGS_OPTIONS
        if is_setting:
            yield value
