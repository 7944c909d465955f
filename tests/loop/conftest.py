import pytest

from jobs.engines.replay import ReplayEngine
from tests.loop.terminal import Terminal


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    return Terminal(tmp_path, monkeypatch)


@pytest.fixture
def two_implementers(monkeypatch):
    """Have the script's first two implementer's turns played side by side."""
    monkeypatch.setattr(ReplayEngine, "is_recording", False)
