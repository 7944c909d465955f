import re

import pytest

from bot.playground.playground import Playground
from tests.conversation.stage import ENGINE, Story
from tests.support.openapi import problems


def shape(call):
    """Validation is slow, so of the reads that differ only in their numbers and text, one is enough."""
    path = re.sub(r"^/repos/[^/]+/[^/]+|[0-9a-f]{40}|\d+", "*", call.path)
    fields = frozenset(re.findall(rb'"\w+": ?(?:null|[\["{])?', call.reply))
    return call.method, path, call.status, fields, tuple(call.query), call.body


@pytest.fixture(scope="session")
def stories(tmp_path_factory):
    """One App for all the stories, each in a repository of its own."""
    folder = tmp_path_factory.mktemp("stories")
    engine = folder / "engine"
    engine.write_text(ENGINE)
    engine.chmod(0o755)
    with Playground(f"command:{engine}", sandbox=False, settings={"sweep_seconds": 3600}) as playground:
        yield playground, folder
        calls = {shape(call): call for call in playground.github.log if call.who == playground.app.bot.login}
        assert problems(list(calls.values())) == []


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
