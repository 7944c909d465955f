"""Keeps secrets out of logs, ledgers and whatever is published."""

import hashlib
import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

MARK = "[redacted]"
MIN_SECRET_LENGTH = 8  # hiding a shorter value would hide ordinary words

_TAGGED_MARK = re.compile(r"\[redacted-[0-9a-f]{12}\]")
_ANY_MARK = re.compile(rf"{re.escape(MARK)}|{_TAGGED_MARK.pattern}")
_PLACEHOLDER = re.compile(r"%[a-z#]|\$\{[^}]*\}|\$[\w.]+")  # in the title of a table of tests

_SECRET_NAME = re.compile(r"(?:(?:^|_)(?:KEY|PASS)|APIKEY|TOKEN(?:_BEDROCK)?|SECRET|PASSWORD|PASSWD)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@\"'\\]{0,200}+:)([^\s/@\"\\]{1,2000}+)(?=@)")

_URL_TOKEN = re.compile(r"https?://([^\s/:@\"'\\]{20,2000}+):?@")  # in place of a user's name

# No token's shape takes in a quotation mark or half an escape, so redacted JSON is still JSON.
_SPACE = r"(?:\s|\\[rn])"
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_TOKEN_SHAPES = re.compile(
    "|".join(
        [
            rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY-----(?:{_SPACE}++[A-Za-z0-9+/=]{{16,}}+)*+"
            rf"(?:{_SPACE}*+[A-Za-z0-9+/=]*+{_SPACE}*+-----END [A-Z ]{{0,20}}PRIVATE KEY-----)?",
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
    """Return the text without the secrets that this process knows, nor anything shaped like a token."""
    return redactor()(text)


def redact_name(name: str) -> str:
    """Redact a test's name, with a tag in each mark, so that names which differ only in what is hidden still differ.

    A tag is a hash, against which guesses can be tried. So a secret that this process knows gets none, nor does prose.
    """
    return redactor(tagged=True)(name)


def redacted_like(stored: str) -> Callable[[str], str]:
    """Return a function that spells a live text as the stored one would have it, so that the two can be compared.

    A tagged mark then matches only what it hid. A plain one matches anything that would be hidden in its place.
    """
    if not _ANY_MARK.search(stored):
        return lambda live: live
    hide = redactor(tagged=True)
    return lambda live: _TAGGED_MARK.sub(lambda mark: mark[0] if mark[0] in stored else MARK, hide(live))


def redactor(*, tagged: bool = False) -> Callable[[str], str]:
    """Return a function like `redact` that reads the environment only once, for use on many texts."""
    spellings = _all_spellings(frozenset(_remembered), frozenset(os.environ.items()))

    def mark(hidden: str) -> str:
        if _ANY_MARK.fullmatch(hidden):
            return hidden
        if not tagged or _PLACEHOLDER.fullmatch(hidden) or any(spelling in hidden for spelling in spellings):
            return MARK
        return f"[redacted-{hashlib.sha256(hidden.encode(errors='replace')).hexdigest()[:12]}]"

    def hide(text: str) -> str:
        text = _TOKEN_SHAPES.sub(lambda token: mark(token[0]), text)
        for spelling in spellings:
            text = text.replace(spelling, MARK)
        return _URL_PASSWORD.sub(lambda url: url[1] + mark(url[2]), text)

    return hide


@lru_cache(maxsize=1)
def _all_spellings(remembered: frozenset[str], environment: frozenset[tuple[str, str]]) -> list[str]:
    """List each secret as it may turn up in text. The longest come first, since one may hold another."""
    secrets = set(remembered)
    for name, value in environment:
        secrets.update(_secrets_in_variable(name, value))
    spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
    return sorted(spellings, key=len, reverse=True)


def _secrets_in_variable(name: str, value: str) -> Iterator[str]:
    """Yield the credentials of URLs in a variable, and each value whose name marks it as a secret."""
    for _, password in _URL_PASSWORD.findall(value):
        yield password
    yield from _URL_TOKEN.findall(value)
    for label, text in [(name, value), *_nested_variables(value)]:
        if _SECRET_NAME.search(label):
            yield text


def _nested_variables(value: str) -> list[tuple[str, str]]:
    """List the variables within one that holds JSON, as TRUELOOP_SETUP_ENV does."""
    with suppress(ValueError, AttributeError):
        return [(name, text) for name, text in json.loads(value).items() if isinstance(text, str)]
    return []


def _spellings(secret: str) -> Iterator[str]:
    """Yield each line of a secret as it is, and as encoded for JSON, for a URL and in base64."""
    for line in secret.splitlines():
        text = line.strip()
        is_pem_boundary = line.startswith("-----")
        if len(text) >= MIN_SECRET_LENGTH and not is_pem_boundary:
            raw = os.fsencode(text)
            yield from (text, json.dumps(text)[1:-1], quote(raw, safe=""), b64encode(raw).decode())
