import dataclasses
import threading

import pytest

from jobs.sandbox.open import open_sandbox
from jobs.sandbox.workshop import Workshop
from jobs.settings import Settings
from tests.sandbox.project import Project


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    best = open_sandbox(Settings(data_dir=data, sandbox=True))
    return {
        "overlay": best,  # a second run on copies, where bubblewrap is older than 0.11
        "copy": dataclasses.replace(best, overlays=False),
        "unsandboxed": open_sandbox(Settings(data_dir=data, sandbox=False)),
    }


@pytest.fixture(params=["overlay", "copy", "unsandboxed"])
def sandbox(request, sandboxes):
    return sandboxes[request.param]


@pytest.fixture
def project(tmp_path, sandbox):
    project = Project(tmp_path, sandbox)
    with Workshop(project.repo, sandbox, project.cache, threading.Event()) as project.workshop:
        yield project
