"""Follow a shell script through the repository's scripts, make targets and task runners, to the programs it starts."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from jobs.config.files import Files, strings, table, tables
from jobs.config.runners import called_script
from jobs.environment.detect.hints import has_placeholder
from jobs.environment.detect.python_scripts import nox_commands
from jobs.environment.detect.tox import Tox
from jobs.syntax import shell
from jobs.syntax.make import DEFAULT_TARGET, recipes

_MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}
_PYPROJECT_TASKS = {"poe": ("poe", "tasks"), "pdm": ("pdm", "scripts")}
_SHELLS = ("sh", "bash", "dash", "zsh", "source", ".")
_SHELL_SHEBANG = re.compile(r"#!.*\b(ba|da|z)?sh\b")
# These start a tool by its package's name, and may fetch it first.
_TOOL_LAUNCHER = re.compile(
    r"(?:uvx|uv tool run|pipx run|(?:pnpm|yarn)(?: dlx| run)?)"
    r"(?: (?:--(?:from|with|with-requirements|spec|python|package)|-p) \S+| -\S+)* "
)
_FOLDER_IN_A_VARIABLE = re.compile(r"^\$\{\w+\}")  # as in `${PREFIX}mypy`
_VERSION = re.compile(r"(?<=\w)(@|==)[\w.^~*-]+$")
_OWN_FOLDER = re.compile(r"\$\(dirname [^)]*\)|\$\{0%/\*\}")
_MAX_SCRIPTS = 500

_Script = tuple[str, str]  # its text, and the folder in which it runs


def reached_commands(script: str, files: Files, folder: str) -> Iterator[list[str]]:
    """Yield each program, with its arguments, that a script starts in a folder, itself or through others."""
    scripts = [(script, folder)]
    for text, cwd in scripts:
        for words in shell.simple_commands(text):
            call = _call(words)
            if call[:1] == ["cd"] and call[1:] and not has_placeholder(call[1]):
                cwd = _join(cwd, call[1])
            elif call:
                yield call
                if len(scripts) < _MAX_SCRIPTS:
                    scripts += [called for called in _called(words, call, files, cwd) if called not in scripts]


def _call(words: list[str]) -> list[str]:
    """Return a command's program and arguments, without launchers or a version."""
    call = shell.strip_launchers([_VERSION.sub("", word) for word in words])
    if launcher := _TOOL_LAUNCHER.match(" ".join(word.replace(" ", "_") for word in call)):
        call = shell.strip_launchers(call[launcher[0].count(" ") :])
    return [_FOLDER_IN_A_VARIABLE.sub("", call[0]), *call[1:]] if call else []


def _called(words: list[str], call: list[str], files: Files, cwd: str) -> Iterator[_Script]:
    program, *arguments = call
    if (make := program.lower()) in _MAKEFILES:  # `$(MAKE)` reads as `MAKE`
        yield _make(make, arguments, files, cwd)
    yield from ((text, cwd) for text in _shell_scripts(words, call, files, cwd))
    yield from ((text, cwd) for text in _tasks(words, call, files.under(cwd)))


def _make(program: str, arguments: list[str], files: Files, cwd: str) -> _Script:
    folder = shell.option(arguments, "-C", "--directory")
    chosen = shell.option(arguments, "-f", "--file")
    cwd = _join(cwd, folder or ".")
    targets = {word for word in arguments if re.fullmatch(r"[^\d=-][^=]*", word)}.difference([folder, chosen])
    text = "\n".join(files.text(_join(cwd, name)) for name in ([chosen] if chosen else _MAKEFILES[program]))
    text = "\n".join([text, *(files.text(_join(cwd, name)) for name in recipes(text, ()).includes)])
    # Each line has a shell of its own, so a `cd` ends with it.
    commands = recipes(text, targets or {DEFAULT_TARGET}).commands
    return "".join(f"cd {shlex.quote(f'/{cwd}')}\n{command}\n" for command in commands), cwd


def _shell_scripts(words: list[str], call: list[str], files: Files, cwd: str) -> Iterator[str]:
    """Yield the shell code that a command runs. Shell files are told by their suffix, first line or interpreter."""
    program, *arguments = call
    is_a_shell = program in _SHELLS
    if is_a_shell and (code := shell.option(arguments, "-c", "-ec", "-lc")):
        yield code
    executed = words[-len(call)]
    for word in words:
        path = _join(cwd, word)
        text = files.text(path) if is_a_shell or word == executed or word.endswith(".sh") else ""
        if text and (_SHELL_SHEBANG.match(text) or not text.startswith("#!")):
            yield f"/{posixpath.dirname(path)}".join(_OWN_FOLDER.split(text))


def _tasks(words: list[str], call: list[str], files: Files) -> Iterator[str]:
    """Yield the commands of the package scripts, environments, sessions and tasks that a command names."""
    program, *arguments = call
    if script := called_script(shlex.join(words), table(files.data("package.json"), "scripts")):
        yield script.text
    elif program == "tox":
        yield from Tox(files).commands_of(_chosen(arguments, "-e", "-f") or _tox_variable(words))
    elif program == "nox":
        yield from nox_commands(files.text("noxfile.py"), _chosen(arguments, "-s", "-e", "--session", "--sessions"))
    elif program == "task":
        for task in (table(files.data("Taskfile.yml"), "tasks", name) for name in arguments or ["default"]):
            yield from strings(task.get("cmds"))
            needed = strings(task.get("deps")) + strings([each.get("task") for each in tables(task.get("cmds"))])
            yield from (f"task {name}" for name in needed)
    for runner in {"poe", "pdm", "hatch"}.intersection(words):
        yield from _pyproject_task(runner, words[words.index(runner) + 1 :], files)


def _pyproject_task(runner: str, arguments: list[str], files: Files) -> Iterator[str]:
    name = next((word for word in arguments if word != "run" and not word.startswith(("-", "+"))), "")
    environment, _, script = name.rpartition(":") if runner == "hatch" else ("", "", name)
    keys = _PYPROJECT_TASKS.get(runner, ("hatch", "envs", environment or "default", "scripts"))
    task = table(files.data("pyproject.toml"), "tool", *keys).get(script)
    parts = [table(task).get(key) for key in ("cmd", "shell", "sequence", "composite")]
    for command in (command for part in [task, *parts] for command in strings(part) or strings([part])):
        yield command
        yield f"{runner} run {environment and f'{environment}:'}{command}"  # it may be another task's name


def _chosen(arguments: list[str], *options: str) -> list[str]:
    """List the names that follow some options: as in `-e a,b`, `-ea`, `-s a b` and `--session=a`."""
    values = re.findall(rf" (?:{'|'.join(options)})[ =]?((?:(?! -).)+)", " " + " ".join(arguments))
    return " ".join(values).replace(",", " ").split()


def _tox_variable(words: list[str]) -> list[str]:
    return [name for word in words if word.startswith("TOXENV=") for name in word.partition("=")[2].split(",")]


def _join(folder: str, path: str) -> str:
    """Resolve a path against a folder. A leading slash stands for the repository's root."""
    return posixpath.normpath(posixpath.join(folder, path).lstrip("/"))
