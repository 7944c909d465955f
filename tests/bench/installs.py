"""Rows about setup. They need the package registries."""

import os
import shutil
import threading
import time
from dataclasses import replace
from operator import truediv

from jobs.environment.load_config import load_config
from jobs.environment.network import connect_turn
from jobs.environment.workspaces import Workspaces
from jobs.sandbox.factory import open_sandbox
from jobs.settings import Settings
from tests.bench.measure import Figure, expect, timed
from tests.sandbox.project import Project, sh

_PYPROJECT = """\
[project]
name = "app"
version = "1"
dependencies = ["django", "pandas", "pytest"]

[tool.uv]
package = false
"""
_PACKAGE = '{"scripts": {"test": "jest"}, "dependencies": {"express": "4", "jest": "29", "typescript": "5"}}'
_COUNT_FILES = r"""find . -path ./.git -prune -o ! -type d -print | sort |
    sed -E 's,((site-packages|node_modules)/[^/]+).*,\1,' | uniq -c"""
# manager: the files, the command that locks them, the command that adds a dependency
_PROJECTS = {
    "uv": ({"pyproject.toml": _PYPROJECT, "app.py": ""}, "uv lock", "uv add --no-sync idna"),
    "npm": ({"package.json": _PACKAGE}, "npm install --package-lock-only", "npm install --package-lock-only is-odd"),
}


def added_dependency(bench):
    """Setup after one added dependency, against setup with no cache, and against the package manager alone"""
    sandbox = open_sandbox(Settings(data_dir=bench.folder / "data"))
    for manager, (files, lock, add) in _PROJECTS.items():
        project = Project(bench.folder / manager, sandbox)
        project.commit(files)
        with Workspaces(project.repo, sandbox, project.cache, threading.Event()) as project.workspaces:
            project.base = project.repo.commit(_after(project, lock), [project.base], "Lock")
            added = _after(project, add)
        rounds = [_round(project, manager, added, project.folder / str(number)) for number in range(bench.repeats)]
        cold, on_top, whole, bare_cold, bare_warm = zip(*rounds, strict=True)
        yield Figure.of(f"{manager}: cold", cold)
        yield Figure.of(f"{manager}: one more dependency, as a share", map(truediv, on_top, cold), "", at_most=0.33)
        yield Figure.of(f"{manager}: the same installed whole, as a share", map(truediv, whole, cold), "")
        yield Figure.of(f"{manager}: the tool alone, cold", bare_cold)
        yield Figure.of(f"{manager}: the tool alone with one more, as a share", map(truediv, bare_warm, bare_cold), "")


def _round(project, manager, added, folder):
    """Take one sample of each figure, one after the other, so that a change of load bears on all alike."""
    setup = load_config(project.repo, project.base).setup
    with Workspaces(project.repo, project.sandbox, folder / "cache", threading.Event()) as project.workspaces:
        cold, _ = _set_up(project, project.base, setup)
        on_top, files = _set_up(project, added, setup)
        whole, files_of_whole = _set_up(project, added, replace(setup, for_additions=()))
    expect(files == files_of_whole, f"Installing on top gave other files: {sorted(files ^ files_of_whole)}")
    bare = [_seconds_for_the_tool_alone(project, manager, tree, folder) for tree in (project.base, added)]
    return cold, on_top, whole, *bare


def _after(project, command):
    with project.open(setup=load_config(project.repo, project.base).setup) as workspace:
        connect_turn(workspace)
        workspace.products = set(workspace.products) - {"uv.lock"}  # which setup has made already
        sh(workspace, f"{command}; touch *lock*")
        return workspace.snapshot()


def _set_up(project, tree, setup):
    """Return the seconds until a workspace is ready, and how many files each package has."""
    began = time.perf_counter()
    with project.open(tree, setup) as workspace:
        seconds = time.perf_counter() - began
        return seconds, set(sh(workspace, _COUNT_FILES).splitlines())


def _seconds_for_the_tool_alone(project, manager, tree, parent):
    """Run the install in a new folder, with no sandbox, and with the download cache that the last call left."""
    folder = parent / f"bare-{tree}"
    folder.mkdir()
    for path in project.repo.files(tree):
        (folder / path).write_bytes(project.repo.read(tree, path))
    program = shutil.which(manager) or next(project.cache.glob(f"installs/*/home/.local/bin/{manager}"))
    arguments = load_config(project.repo, tree).setup.commands[-1].split()[1:]
    cache = str(parent / "bare-downloads")
    env = {"UV_CACHE_DIR": cache, "UV_LINK_MODE": "copy", "npm_config_cache": cache, "npm_config_audit": "false"}
    done = timed(program, *arguments, cwd=folder, env=os.environ | project.sandbox.registries.env | env)
    expect(done.code == 0, done.errors)
    return done.seconds
