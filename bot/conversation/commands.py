"""The one table of commands. Parsing, help, buttons and the docs all come from it."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

PREFIX = "/trueloop"
_ORDER = re.compile(rf"\s*{PREFIX}:?(?:\s+(\S+)\s*(.*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Verb:
    name: str
    takes: str  # in brackets if it may be left out
    does: str
    # Besides an issue with a run: `issue` starts one there, `pull` works on someone's own pull request.
    starts: tuple[Literal["issue", "pull"], ...] = ()
    button: str = ""  # what it does, in GitHub's 40 characters

    @property
    def usage(self) -> str:
        return f"{PREFIX} {self.name} {self.takes}".strip()

    @property
    def needs_words(self) -> bool:
        return self.takes[:1].isalpha()


_TABLE = (
    Verb("help", "", "Lists these commands."),
    Verb("status", "", "Says where the run stands."),
    Verb("start", "[BLUEPRINT]", "Starts a run, as the label does.", ("issue",)),
    Verb("stop", "", "Stops the run, and keeps its work."),
    Verb(
        "retry",
        "",
        "Brings in the base, and goes on from where the run ended.",
        ("issue",),
        "Go on, with the latest base",
    ),
    Verb("restart", "[BLUEPRINT]", "Starts over, from the issue as it now reads.", ("issue",)),
    Verb("answer", "N TEXT", "Answers question N, or changes an earlier answer."),
    Verb("adopt", "", "Takes the text that you quote in the same comment as your own answer or request."),
    Verb("approve", "", "Approves the spec, where `ratify` is on.", (), "Approve the spec, and write the tests"),
    Verb("allow", "NAME", "Accepts one thing that a guard objects to, or excuses a test that was already red."),
    Verb(
        "update",
        "",
        "Merges in the base, resolves conflicts and verifies again.",
        (),
        "Merge in the base, and verify again",
    ),
    Verb(
        "keep",
        "",
        "Puts unverified work on the draft. It still does not pass.",
        (),
        "Put the unverified work on the draft",
    ),
    Verb("verify", "", "Runs the checks afresh.", ("issue", "pull")),
    Verb("spike", "[TEXT]", "Tries something out in a run of its own, and links the diff.", ("issue",)),
    Verb("elicit", "[TEXT]", "Writes the intent down as a spec, asking what it must.", ("issue",)),
    Verb("distill", "[TEXT]", "Draws a spec from the existing code.", ("issue",)),
    Verb("tend", "[TEXT]", "Changes the spec as you say.", ("issue",)),
    Verb("propagate", "[RULES]", "Writes tests from the spec again.", ("issue",)),
    Verb("weed", "", "Compares the code with the spec.", ("issue", "pull")),
)
VERBS = {verb.name: verb for verb in _TABLE}


@dataclass(frozen=True)
class Order:
    word: str  # as typed
    rest: str = ""  # of its line
    more: str = ""  # the lines below, up to the next command

    @property
    def verb(self) -> Verb | None:
        return VERBS.get(self.word.lower().strip(".,:;!?`"))

    @property
    def text(self) -> str:
        return f"{self.rest}\n{self.more}".strip()

    @property
    def suggestion(self) -> str:
        word = self.word.lower()[:40]
        synonym = {"cancel": "stop", "abort": "stop", "resume": "retry", "continue": "retry", "run": "start"}.get(word)
        return synonym or next(iter(get_close_matches(word, VERBS, n=1)), "")


def order_in(line: str) -> Order | None:
    found = _ORDER.fullmatch(line.rstrip())
    return Order(found[1] or "help", found[2] or "") if found else None
