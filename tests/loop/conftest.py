import pytest

from tests.loop.terminal import Terminal


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    return Terminal(tmp_path, monkeypatch)
