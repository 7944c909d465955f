"""Small helpers for text that people and models read: plurals, clipping and spelling suggestions."""

from collections.abc import Iterable, Sized
from difflib import get_close_matches

MAX_COMPARED_CHARACTERS = 80  # comparing is quadratic, and the word may be anything that a person typed
_GAP = "\n[…]\n"


def plural(count: int | Sized, noun: str, nouns: str | None = None) -> str:
    """Put a number, or a collection's length, before its noun: "1 test", "1,200 tests", "2 entities"."""
    number = count if isinstance(count, int) else len(count)
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {nouns or noun + 's'}"


def first_few(items: Iterable[str], limit: int) -> str:
    """List the first few distinct items, and count the rest: "a, b and 3 more"."""
    distinct = list(dict.fromkeys(items))
    more = f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + more


def clip(text: str, limit: int) -> str:
    """Keep the first `limit` characters, followed by a note of how many were cut."""
    if len(text) <= limit:
        return text
    return f"{text[:limit].rstrip()}… ({len(text) - limit:,} more characters cut)"


def clip_middle(text: str, limit: int) -> str:
    """Keep the start and the end, in `limit` characters altogether. A program's output matters most at its ends."""
    if len(text) <= limit:
        return text
    half = (limit - len(_GAP)) // 2
    if half <= 0:
        return text[:limit]
    return text[:half] + _GAP + text[-half:]


def closest_name(word: str, names: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """Find the name that `word` is most likely a misspelling of. `cutoff` is the least similarity, from 0 to 1."""
    matches = get_close_matches(word[:MAX_COMPARED_CHARACTERS], list(names), n=1, cutoff=cutoff)
    return matches[0] if matches else None


def did_you_mean(word: str, names: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """Suggest the closest name in a sentence, or return None if none is close."""
    name = closest_name(word, names, cutoff=cutoff)
    return None if name is None else f"Did you mean `{name}`?"
