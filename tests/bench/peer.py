"""Trueloop and ALC, turn about, on one repository with one scripted engine. Each process is timed whole."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.bench.measure import TRUELOOP, Figure, expect, timed
from tests.bench.projects import TAKE_A_TURN, after_turns, configured, modules, program, repository

PEER = "alc-runtime==0.53.1"
REAL = "more-itertools==10.8.0"

# ALC has no engine for a program of one's own, so the script stands where it looks for an agent, and answers as one.
ENGINE = """[ "$1" = --version ] && exit
cat > /dev/null
%s
echo '{"type": "result", "subtype": "success", "result": "Done."}'"""
MANIFEST = {
    "version": 1,
    "default_engine": "claude-code",
    "engines": {"claude-code": {"type": "claude-code"}},
    "compute_tiers": {"standard": {"claude-code": "scripted"}},
}


def slow_checks(bench):
    """Four checks that sleep 1 s, green on the fourth turn"""
    return _race(bench, modules(20), _sleepers(), TAKE_A_TURN, turns=4, faster=3)


def stuck(bench):
    """The same, with an engine that changes nothing after its first turn"""
    turn = f"[ -s turns.txt ] || {TAKE_A_TURN}"
    return _race(bench, modules(20), _sleepers(), turn, turns=4, green=False, faster=5)


def large(bench):
    """20,000 files, four turns"""
    return _race(bench, modules(20_000), {"turns": after_turns(4)}, TAKE_A_TURN, turns=4, warm=True, faster=2)


def real(bench):
    """A real project's suite, a wrong turn and then the right one"""
    tools = _environment(bench.downloads / "pytest", "pytest==8.4.2")
    path, files = "more_itertools/recipes.py", _source(bench, tools)
    right, wrong = "return sum(map(pred, iterable))", "return sum(map(pred, iterable)) + 1"
    expect(files[path].count(right.encode()) == 1, f"{REAL} is not as it was")
    files |= {path: files[path].replace(right.encode(), wrong.encode()), "turns.txt": ""}
    turn = f"{TAKE_A_TURN}\nif {after_turns(2)}; then sed -i 's/{wrong}/{right}/' {path}; fi"
    suite = "python -m pytest -q tests"
    figures = _race(bench, files, {"tests": suite}, turn, turns=2, warm=True, faster=1.7, tools=[tools])
    floor = timed("sh", "-c", suite, cwd=bench.folder / "repo", env=bench.environment(tools))
    return [*figures, Figure("the suite alone, once", floor.seconds, "s")]


def tiny(bench):
    """20 files, one turn, one trivial check"""
    return _race(bench, modules(20), {"turns": after_turns(1)}, TAKE_A_TURN, turns=1, faster=0.5, more=3)


def _sleepers():
    return dict.fromkeys(("lint", "types", "build"), "sleep 1") | {"turns": f"sleep 1; {after_turns(4)}"}


def _race(bench, files, checks, turn, *, turns, faster, green=True, warm=False, tools=(), more=1):
    """A first run has an empty data folder. If `warm`, only the second is held to the target."""
    alc = _environment(bench.downloads / "alc", PEER) / "alc"
    engine = program(bench.folder / "engine/claude", ENGINE % turn)
    repo = repository(bench.folder / "repo", files | configured(checks) | _alc_files(checks))
    env = bench.environment(engine.parent, *tools)

    def ours(number):
        data = {"TRUELOOP_DATA_DIR": str(bench.folder / f"data-{number}")}
        argv = [TRUELOOP, "run", "--blueprint", "fix", "--engine", f"command:{engine}", "--json", "Make it pass"]
        done = timed(*argv, cwd=repo, env=env | data)
        ended = done.json["reason"], done.json["turns"]
        expect(ended == ("agreed" if green else "red_base", turns), done.errors + done.output)
        return done.seconds

    def theirs():
        done = timed(alc, "run", "bug", "Make it pass", "--isolate", "--json", cwd=repo, env=env)
        expect((done.json["success"], len(done.json["attempts"])) == (green, turns), done.errors + done.output)
        return done.seconds

    for name in (TRUELOOP, alc):  # so that neither is timed while it compiles
        timed(name, "run", "--help", cwd=repo, env=env)
    rounds = [(ours(number), ours(number), theirs()) for number in range(bench.repeats * more)]
    names = ("Trueloop, first run", "Trueloop, second run", "ALC")
    first, second, peer = (Figure.of(name, samples) for name, *samples in zip(names, *rounds, strict=True))
    return [
        *(first, second, peer),
        Figure("ALC's time over the first run's", peer.value / first.value, "x", at_least=None if warm else faster),
        Figure("ALC's time over the second run's", peer.value / second.value, "x", at_least=faster),
    ]


def _alc_files(checks):
    listed = [{"name": name, "command": ["sh", "-c", command]} for name, command in checks.items()]
    blueprint = {"name": "bug", "purpose": "Fix it.", "compute_tier": "standard", "checks": listed}
    return {
        ".alc/manifest.yaml": json.dumps(MANIFEST),
        ".alc/blueprints/bug.md": f"---\n{json.dumps(blueprint)}\n---\nMake the checks pass.\n",
        ".alc/.gitignore": "runs/\n",
        ".gitignore": "__pycache__/\n",
    }


def _environment(folder, requirement):
    """The `bin` of a virtual environment that holds it."""
    if not (installed := folder / requirement).exists():
        subprocess.run([_newer_python(), "-m", "venv", "--clear", folder], check=True)
        _pip(folder / "bin", "install", requirement)
        installed.touch()
    return folder / "bin"


def _newer_python():
    if sys.version_info >= (3, 12):
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [*sorted(pyenv.glob("versions/3.1[2-9]*/bin/python")), *map(shutil.which, ("python3.12", "python3.13"))]
    expect(any(found), "ALC needs Python 3.12 or later, on PATH or in pyenv.")
    return next(filter(None, found))


def _pip(tools, *arguments):
    subprocess.run([tools / "python", "-m", "pip", "-qq", *arguments], check=True, stdout=sys.stderr)


def _source(bench, tools):
    if not any((folder := bench.downloads / REAL).glob("*.tar.gz")):
        _pip(tools, "download", "--no-deps", "--no-binary", REAL.partition("=")[0], "--dest", folder, REAL)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        return {item.name.partition("/")[2]: archive.extractfile(item).read() for item in archive if item.isfile()}
