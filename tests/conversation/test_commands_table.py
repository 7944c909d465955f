import re
from pathlib import Path

from bot.conversation.commands import VERBS


def test_the_docs_list_every_command_in_the_words_of_the_table():
    rows = re.findall(r"(?m)^\| `(/trueloop .*?)` \| (.*?) \| (.*?) ?\|$", Path("docs/commands.md").read_text("utf-8"))
    places = {"issue": "any issue", "pull": "any pull request"}
    assert rows == [(verb.usage, verb.does, ", ".join(map(places.get, verb.starts))) for verb in VERBS.values()]


def test_buttons_fit_githubs_limit():
    assert max(len(verb.button) for verb in VERBS.values()) <= 40
