"""Keeps other people's text as text: it cannot mention, close, command, link, load an image or break the layout."""

import re

from markupsafe import Markup

from jobs.redact import redact

BODY_BYTES = 65_000  # under every one of GitHub's limits on bodies and check output
_CUT = "*Cut to fit GitHub's size limit. `trueloop runs show` has all of it.*"
_GAP = "\u200b"  # invisible, and GitHub reads no mention or reference across it
_CONTROL = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_LITERAL = re.compile(r"(?<!`)`([^`]+)`(?!`)|((?:\w{2,9}://|www\.)[^\s`]*[^\s`.,;:)])")
_SYNTAX = re.compile(r"[\\`*\[\]~$]|(?<![^\W_])_|_(?![^\W_])")
_REFERENCE = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//)|\bwww(?=\.)", re.IGNORECASE)
_BLOCK = re.compile(r"^(\d+(?=[.)](?:\s|$))|(?=[-+=#]))")
_BULLET = re.compile(r"\s*(?:[-*+]|\d{1,3}\.) ")


def inert(value: object, limit: int = 2000) -> Markup:
    """The one filter that everything in a template passes through: a single line, with its `code` kept as code."""
    if isinstance(value, Markup):
        return value
    line, parts, done = one_line(value, limit), [], 0
    for literal in _LITERAL.finditer(line):
        prose = _escape(line[done : literal.start()])
        parts += [prose or (_GAP if done else ""), f"`{literal[1] or literal[2]}`"]
        done = literal.end()
    text = "".join([*parts, _escape(line[done:])])
    text = _GAP + text if text.startswith("/") else _BLOCK.sub(r"\1\\", text)
    return Markup(" " * str(value).startswith(" ") + text + " " * str(value).endswith(" "))


def code(value: object, limit: int = 200) -> Markup:
    text = one_line(value, limit).replace("`", "'")
    return Markup(f"`{text}`" if text else "")


def cell(value: object) -> Markup:
    return Markup(str(inert(value)).replace("|", r"\|"))


def quote(text: str, limit: int = 4000) -> Markup:
    """Several lines of prose, which keep their paragraphs and lists."""
    lines = []
    for line in plain(text, limit).splitlines():
        bullet = _BULLET.match(line)
        lead = bullet[0].lstrip() if bullet else ""
        lines.append(f"> {lead}{inert((line[bullet.end() :] if bullet else line).strip(), limit + 100)}".rstrip())
    return Markup("\n".join(lines))


def fence(text: str, language: str = "text", limit: int = 20_000) -> Markup:
    text = re.sub("`(?=``)", f"`{_GAP}", _clip(_clean(text).strip("\n"), limit))
    return Markup(f"```{language}\n{text}\n```")


def link(text: object, url: str | None) -> Markup:
    if not url or not url.startswith(("http://", "https://")):
        return inert(text)
    address = re.sub(r"[\s()<>`|\\]", lambda found: f"%{ord(found[0]):02X}", url)
    return Markup(f"[{inert(text)}]({address})")


def plain(text: str, limit: int) -> str:
    """For annotations, where Markdown is not rendered."""
    return _clip(_clean(text).strip(), limit)


def one_line(value: object, limit: int) -> str:
    """Plain text for titles and other places where Markdown is not rendered."""
    return _clip(" ".join(_clean(str(value)).split()), limit)


def headline(text: str, limit: int = 200) -> str:
    """A title that, as a squashed commit's subject, mentions nobody and closes nothing."""
    return cut(_REFERENCE.sub(rf"\g<0>{_GAP}", one_line(text, limit)), 250)


def cut(text: str, size: int) -> str:
    return text if len(text.encode()) <= size else text.encode()[: size - 3].decode(errors="ignore") + "…"


def fit(body: str, size: int = BODY_BYTES) -> str:
    """Cut to GitHub's limit in bytes, between lines, with a note."""
    if len(body.encode()) <= size:
        return body
    kept = cut(body, size - 300).rpartition("\n")[0].split("\n")
    fenced, folds = False, 0
    for line in kept:
        fenced ^= line.startswith("```")
        if not fenced:
            folds += line.startswith("<details") - line.startswith("</details")
    return "\n".join([*kept, *["```"] * fenced, *["\n</details>"] * folds, "", _CUT])


def _clean(text: str) -> str:
    return _CONTROL.sub("", redact(text.replace("\r\n", "\n").replace("\r", "\n")))


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit].rstrip()}… ({len(text) - limit:,} more characters cut)"


def _escape(prose: str) -> str:
    prose = _SYNTAX.sub(r"\\\g<0>", _REFERENCE.sub(rf"\g<0>{_GAP}", prose))
    return prose.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
