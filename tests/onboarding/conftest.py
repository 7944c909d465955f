import os

import pytest

from bot.playground.standin import StandIn


@pytest.fixture
def github():
    with StandIn() as github:
        yield github


@pytest.fixture
def data(tmp_path, monkeypatch, github):
    """A new machine's data folder. The machine knows no model provider, and no GitHub but the stand-in."""
    for name in list(os.environ):
        if name.upper().startswith(("TRUELOOP_", "ANTHROPIC_", "OPENAI_")) or name.upper().endswith(
            ("REDIS_URL", "_PROXY")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TRUELOOP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("TRUELOOP_GITHUB_URL", github.url)
    return tmp_path / "data"
