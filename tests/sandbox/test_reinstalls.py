"""What does not make setup run again, and what people are told while it runs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from jobs.config.setup import Setup
from jobs.environment.workspaces import Workspaces
from jobs.errors import Cancelled
from tests.sandbox.project import only

FILES = {"main.py": "", "shop/__init__.py": "VERSION = 1", "shop/a.py": "", "tools/prepare.py": "# prepares"}


@only("overlay")
@pytest.mark.parametrize(
    ("reads", "added"),
    [
        ("shop/__init__.py", {"new.py": "", "shop/b.py": "", "NOTES.md": ""}),
        ("tools/prepare.py", {"new.py": "", "NOTES.md": "", "docs/index.md": ""}),
    ],
)
def test_a_new_source_or_docs_file_does_not_reinstall(project, reads, added):
    project.commit(FILES)
    setup = Setup((f"ls -R; cat {reads}; od -N8 /dev/urandom > ~/stamp",), ())
    assert project.output("cat ~/stamp", setup=setup) == project.output("cat ~/stamp", project.tree(added), setup)


@only("overlay")
def test_a_build_that_takes_every_source_sees_a_new_one_at_the_root(project):
    project.commit({"src/a.c": "a"})
    setup = Setup(("cat $(find . -name '*.c' | sort) > ~/out",), ())
    assert project.output("cat ~/out", project.tree({"z.c": "z"}), setup) == "az"


@only("overlay")
def test_the_downloads_outlast_a_change_of_setup(project):
    project.commit({"a": ""})
    project.output("true", setup=Setup(("mkdir -p $UV_CACHE_DIR; touch $UV_CACHE_DIR/wheel",), ()))
    assert project.output("cat ~/had", setup=Setup(("ls $UV_CACHE_DIR > ~/had",), ())) == "wheel\n"


@only("overlay")
def test_a_long_setup_shows_its_last_line(project, sandbox, monkeypatch):
    monkeypatch.setattr("jobs.sandbox.progress.REPORT_SECONDS", 0.05)
    project.commit({"a": ""})
    reports = []
    with project.another_run(replace(sandbox, on_progress=reports.append)):
        project.output("true", setup=Setup(("echo fetching; sleep 1",), ()))
    assert ("Setup: `echo fetching; sleep 1`", "fetching") in {(each.title, each.last_line) for each in reports}
    assert reports[-1].is_over


@only("overlay")
def test_a_run_that_waits_for_anothers_install_says_so(project, sandbox, monkeypatch):
    monkeypatch.setattr("jobs.sandbox.progress.REPORT_SECONDS", 0.05)
    tree = project.commit({"a": ""})
    cancel, is_installing, is_waiting = threading.Event(), threading.Event(), threading.Event()

    def listen(progress):
        if progress.title.startswith("Setup"):
            is_installing.set()
        elif progress.title.startswith("Waiting for another run's setup") and is_installing.is_set():
            is_waiting.set()

    def run():
        heard = replace(sandbox, on_progress=listen)
        with Workspaces(project.repo, heard, project.cache, cancel) as workspaces, pytest.raises(Cancelled):
            workspaces.install(tree, parent=project.base, setup=Setup(("sleep 100",), ()))

    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run), pool.submit(run)]
        was_told = is_waiting.wait(60)
        cancel.set()
    assert was_told and not any(each.exception() for each in runs)
