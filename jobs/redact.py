"""Keeps secrets out of logs, ledgers and whatever is published."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

MARK = "[redacted]"
SHORTEST = 8  # hiding a shorter value would hide ordinary words

_SECRET_NAME = re.compile(r"(?:(?:^|_)(?:KEY|PASS)|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"'\\]{0,200}+:)([^\s/@\"\\]{1,2000}+)(?=@)")

_URL_TOKEN = re.compile(r"https?://([^\s/:@\"'\\]{20,2000}+):?@")  # in place of a user's name

# No shape takes in a quotation mark or half an escape, so redacted JSON is still JSON.
_GAP = r"(?:\s|\\[rn])"
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_SHAPES = re.compile(
    "|".join(
        [
            rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----(?:{_GAP}++[A-Za-z0-9+/=]{{16,}}+)*+"
            rf"(?:{_GAP}*+[A-Za-z0-9+/=]*+{_GAP}*+-----END [A-Z ]{{0,20}}PRIVATE KEY-----)?",
            r"gh[pousr]_[A-Za-z0-9_]{30,}+(?:\.[\w-]{10,}+)*+",
            r"github_pat_\w{40,}+",
            r"npm_[A-Za-z0-9]{36}",
            r"pypi-AgE[\w-]{40,}+",
            r"xox[abprs]-[0-9][\w-]{20,}+",
            r"(?:AKIA|ASIA)[A-Z2-7]{16}\b",
            r"AIza[\w-]{35}",
            rf"{_WORD_START}sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{{20,}}+|[A-Za-z0-9]{{32,}}+)",
            rf"{_WORD_START}eyJ[\w-]{{10,}}+\.eyJ[\w-]{{10,}}+\.[\w-]{{10,}}+",
        ]
    ),
    re.ASCII,
)

_remembered: set[str] = set()


def remember(secret: str) -> None:
    """Hide this value from now on, in this process."""
    _remembered.add(secret)


def redact(text: str) -> str:
    """The text without the secrets that this process knows, nor anything shaped like a token."""
    return redactor()(text)


def redactor() -> Callable[[str], str]:
    """For many texts at once: the environment is read only once."""
    spellings = _spellings(frozenset(_remembered), frozenset(os.environ.items()))

    def hide(text: str) -> str:
        text = _SHAPES.sub(MARK, text)
        for spelling in spellings:
            text = text.replace(spelling, MARK)
        return _URL_PASSWORD.sub(rf"\1{MARK}", text)

    return hide


@lru_cache(maxsize=1)
def _spellings(remembered: frozenset[str], environment: frozenset[tuple[str, str]]) -> list[str]:
    """Each secret as it may turn up in text. The longest come first, since one may hold another."""
    secrets = set(remembered)
    for name, value in environment:
        secrets.update(password for _, password in _URL_PASSWORD.findall(value))
        secrets.update(_URL_TOKEN.findall(value))
        secrets.update(text for label, text in [(name, value), *_settings_in(value)] if _SECRET_NAME.search(label))
    lines = {line.strip() for secret in secrets for line in secret.splitlines() if not line.startswith("-----")}
    spellings = {
        spelling
        for line in lines
        if len(line) >= SHORTEST
        for raw in [os.fsencode(line)]
        for spelling in (line, json.dumps(line)[1:-1], quote(raw, safe=""), b64encode(raw).decode())
    }
    return sorted(spellings, key=len, reverse=True)


def _settings_in(value: str) -> list[tuple[str, str]]:
    """The variables within one that holds JSON, as TRUELOOP_SETUP_ENV does."""
    with suppress(ValueError, AttributeError):
        return [(name, text) for name, text in json.loads(value).items() if isinstance(text, str)]
    return []
