"""Suggesting the name that was meant."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

_MOST_SUGGESTIONS = 100  # each compares a name with every candidate, so a file of typos would take quadratic time
_MOST_CANDIDATES = 2000
_LONGEST_NAME = 100


class Speller:
    def __init__(self) -> None:
        self.left = _MOST_SUGGESTIONS

    def hint(self, name: str, candidates: Iterable[str], otherwise: str = "") -> str:
        self.left -= 1
        if self.left < 0 or len(name) > _LONGEST_NAME:
            return otherwise
        nearest = get_close_matches(name, list(islice(candidates, _MOST_CANDIDATES)), n=1, cutoff=0.7)
        return f"Did you mean `{nearest[0]}`?" if nearest else otherwise


def listing(names: Collection[str], joiner: str = "and", most: int = 12) -> str:
    """`a`, `b` and `c`"""
    words = [f"`{name}`" for name in islice(names, most)]
    if len(names) > most:
        words.append(f"{len(names) - most} more")
    return f" {joiner} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
