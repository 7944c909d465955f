"""Reading and editing a file's `open question` lines."""

import re
import unicodedata
from collections.abc import Iterable

from jobs.allium.parser import Source, parse
from jobs.allium.tokens import STRING, quote, unquote
from jobs.allium.tree import Node, statements

_CONTROL = re.compile("[\0-\x1f\x7f\ud800-\udfff]")


def open_questions(source: Source) -> list[Node]:
    nested = (item for node in source.declarations for part in (node, *node.parts) for item in statements(part))
    return [node for node in nested if node.kind == "open question"]


def with_open_questions(text: str, add: Iterable[str], remove: Iterable[str]) -> str:
    """Append some questions and take others out. The rest of the text, its line endings too, stays as it is."""
    adding = dict.fromkeys(filter(None, map(_one_line, add)))
    removing = set(map(_one_line, remove)) - adding.keys()
    present = open_questions(parse("", text))
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
    for node in reversed(present):
        adding.pop(_one_line(node.text), None)
        if _one_line(node.text) in removing:
            first, last = node.first.line - 1, node.last.line
            rest = _without(node.text, "".join(lines[first:last]))
            lines[first:last] = [rest if rest.strip() else "", *[""] * (last - first - 1)]
    kept = "".join(lines)
    if kept == text and not adding:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    kept = (kept.rstrip() or "-- allium: 3") + newline
    if adding and not kept.splitlines()[-1].startswith("open question"):
        kept += newline
    return kept + "".join(f"open question {quote(question)}{newline}" for question in adding)


def _without(question: str, text: str) -> str:
    declaration = re.compile(rf"open\s+question\s*({STRING}),?")
    return declaration.sub(lambda match: "" if _one_line(unquote(match[1])) == _one_line(question) else match[0], text)


def _one_line(question: str) -> str:
    return " ".join(_CONTROL.sub(" ", unicodedata.normalize("NFC", question)).split())
