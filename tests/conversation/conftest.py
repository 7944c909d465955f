import os
import sys
from pathlib import Path

import pytest

from bot.playground.playground import Playground
from tests.conversation.stage import ENGINE, Story
from tests.support.openapi import problems


@pytest.fixture(scope="session")
def stories(tmp_path_factory):
    """One App for all the stories, each in a repository of its own."""
    folder = tmp_path_factory.mktemp("stories")
    engine = folder / "engine"
    engine.write_text(ENGINE)
    engine.chmod(0o755)
    # A version manager's `python3` is a shell script, which takes longer than the tests that it runs.
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    settings = {"sweep_seconds": 3600}
    with Playground(f"command:{engine}", sandbox=False, settings=settings, environment=path) as playground:
        yield playground, folder
        assert problems([call for call in playground.github.log if call.who == playground.app.bot.login]) == []


@pytest.fixture
def story(stories):
    """Call it with the turns that the model will play. It fails on any comment that the test did not read."""
    begun = []

    def begin(*turns, **options):
        begun.append(Story(*stories, turns, **options))
        return begun[-1]

    yield begin
    for told in begun:
        told.end()
