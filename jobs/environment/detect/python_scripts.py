"""Read what setup.py and noxfile.py declare, with `ast` and without running them."""

import ast
import shlex
import warnings
from collections.abc import Collection, Iterator

_EXTRAS = "extras_require"
_FILE_NAME = "<script>"

warnings.filterwarnings("ignore", module=_FILE_NAME)  # an odd escape in a project's script is not ours to report


def calls_setup(setup_py: str) -> bool:
    """Say whether a setup.py builds a package. One that does not parse is taken to, so that pip says what is wrong."""
    module = parse_script(setup_py)
    if module is None:
        return "setup(" in setup_py
    return any(isinstance(node, ast.Call) and _last_name(node.func).endswith("setup") for node in ast.walk(module))


def setup_extras(setup_py: str) -> dict[str, list[str]]:
    """Read the extras that a setup.py writes out, each with those of its requirements that are written out too."""
    extras: dict[str, list[str]] = {}
    for value in _values_named(_EXTRAS, parse_script(setup_py)):
        for mapping in ast.walk(value):
            if isinstance(mapping, ast.Dict):
                for key, requirements in zip(mapping.keys, mapping.values, strict=True):
                    extras |= {name: _strings(requirements) for name in _strings(key)}
    return extras


def setup_python_requires(setup_py: str) -> str | None:
    """Read the range of Python's versions that a setup.py writes out."""
    values = _values_named("python_requires", parse_script(setup_py))
    return next(
        (value.value for value in values if isinstance(value, ast.Constant) and isinstance(value.value, str)), None
    )


def nox_sessions(noxfile: str) -> Iterator[list[str]]:
    """Yield the commands of each function of a noxfile, with `session.install` written as `pip install`."""
    module = parse_script(noxfile)
    for function in module.body if module else []:
        if isinstance(function, ast.FunctionDef):
            yield _commands_of(function)


def nox_commands(noxfile: str, names: Collection[str]) -> Iterator[str]:
    """Yield the commands of some sessions; with none named, of those that a bare `nox` runs."""
    module = parse_script(noxfile)
    wanted = set(names) or {name for value in _values_named("sessions", module) for name in _strings(value)}
    for function in module.body if module else []:
        if isinstance(function, ast.FunctionDef):
            given = (value for decorator in function.decorator_list for value in _values_named("name", decorator))
            if not wanted or wanted & {function.name, *(name for value in given for name in _strings(value))}:
                yield from _commands_of(function)


def _commands_of(function: ast.FunctionDef) -> list[str]:
    calls = [node for node in ast.walk(function) if isinstance(node, ast.Call)]
    calls.sort(key=lambda call: (call.lineno, call.col_offset))
    return [shlex.join(argv) for argv in map(_session_command, calls) if argv]


def _session_command(call: ast.Call) -> list[str] | None:
    arguments = [word for argument in call.args for word in _strings(argument)]
    match call.func:
        case ast.Attribute(value=ast.Name(id="session"), attr="run"):
            return arguments
        case ast.Attribute(value=ast.Name(id="session"), attr="install"):
            return ["pip", "install", *arguments]
    return None


def parse_script(source: str) -> ast.Module | None:
    """Parse a Python script, or return None if it is not well formed."""
    try:
        return ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _values_named(name: str, module: ast.AST | None) -> Iterator[ast.expr]:
    """Find the values given to a name: as a keyword argument, by assignment, or as a dictionary's item."""
    for node in ast.walk(module) if module else []:
        match node:
            case ast.keyword(arg=keyword, value=value) if keyword == name:
                yield value
            case ast.Assign(targets=[target, *_], value=value) if _last_name(target) == name:
                yield value
            case ast.AnnAssign(target=target, value=ast.expr() as value) if _last_name(target) == name:
                yield value
            case ast.Dict(keys=keys, values=values):
                yield from (value for key, value in zip(keys, values, strict=True) if _strings(key) == [name])


def _last_name(node: ast.expr) -> str:
    """Return `c` for each of `c`, `a.b.c` and `a["c"]`, and the empty string for anything else."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str() as name)):
            return name
    return ""


def _strings(root: ast.expr | None) -> list[str]:
    """List the strings that an expression writes out, in order. An f-string's fields are left as `{}`."""
    found = []
    waiting = [root]
    while waiting:
        match waiting.pop():
            case ast.Constant(value=str() as text):
                found.append(text)
            case ast.JoinedStr(values=parts):
                found.append("".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                waiting += reversed(items)
            case ast.Starred(value=value):
                waiting.append(value)
            case ast.BinOp(left=left, right=right):
                waiting += [right, left]
    return found
