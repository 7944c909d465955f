"""Find a quotation, and the numbers that it vouches for, in a person's words."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from jobs.loop.quantities import DIGITS, Quantity, in_digits, readings
from jobs.loop.records import Answer, Question
from jobs.redact import redacted_like

REASON_GIVEN = "for the reason given"  # ends the option that agrees with an implementer's dispute

_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces between their words
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(
    rf"""[{_UNSPACED}]
    | (?: (?<![^\s=(\[:<>,]) - )? (?: (?<![\w.]) \. )? {DIGITS} (?: \.[0-9]+ )* {_LETTER}*
    | (?i: [bfrtu] | [bft]r | r[bft] ) (?=')  # the prefix of a string literal, as in f'Not found'
    | {_LETTER}+ (?: (?: _+ | ['\u2019-](?![0-9]) ) {_LETTER}+ )*
    | [<>!=]=+ | [<>=+%] | !(?=\w)""",
    re.VERBOSE,
)
_AGREES = "yes|yep|yeah|y|ok|okay|sure|right|correct|confirm|confirmed|agree|agreed|fine|good|lgtm|go|keep"
_COURTESIES = "i|it|is|its|that|thats|this|all|sounds|looks|ahead|with|your|the|recommendation|to|by|me|please|thanks"
_DECLINES = "no|nope|not|never|dont|do|surely|certainly|definitely|absolutely|way"
_EXAMPLE = re.compile(r"(?i)\bexamples?:.*(\n[ \t]*--.*)*")  # to the end of its comment


@dataclass(frozen=True)
class CitableText:
    """A text that a construct can name as its source."""

    text: str  # a quotation must be found here
    context: str | None = ""  # numbers may also come from here; None if only from the quoted passage
    url: str = ""

    def line_of(self, quote: str) -> int | None:
        """Find the line where the quotation begins, whatever its spacing, case and markup."""
        passage = self._find(quote)
        return self._normal.count("\n", 0, passage.start) + 1 if passage else None

    def numbers(self, quote: str) -> set[Quantity]:
        """Return the numbers that citing this text supports, as the text has them and not as the quotation does."""
        if self.context is not None:
            return numbers_in(f"{self._normal}\n{self.context}")
        passage = self._find(quote) or range(0)
        return {quantity for start, quantity in readings(self._normal) if start in passage}

    @cached_property
    def _normal(self) -> str:
        return unicodedata.normalize("NFKC", self.text)

    def _find(self, quote: str) -> range | None:
        """Find the quotation as it is, or else without the secrets that a ledger took from the text."""
        return self._find_tokens(_tokens(quote)) or self._find_tokens(_tokens(redacted_like(self.text)(quote)))

    def _find_tokens(self, wanted: list[str]) -> range | None:
        """Find the first passage that has these tokens, each of them whole."""
        found = list(_TOKEN.finditer(self._normal))
        spelled = f" {' '.join(map(_spelling, found))} "
        offset = spelled.find(f" {' '.join(wanted)} ")
        if not wanted or offset < 0:
            return None
        first = spelled.count(" ", 0, offset)
        return range(found[first].start(), found[first + len(wanted) - 1].end())


def citable_answer(question: Question, answer: Answer) -> CitableText:
    """Return a person's own words, and the option that they chose. Only a "yes" vouches for the question's proposal."""
    words = answer.words
    option = answer.option or ""
    if question.kind == "assumption":
        confirmed = option == question.options[0] if option else is_yes(words)
        # "Leave it out" and "surely not" are sources for nothing, though "no, make it 45" is.
        says_more = any(in_digits(words)) or not (option or _has_only(words, _AGREES, _COURTESIES, _DECLINES))
        said = f"{words}\n{option}" if confirmed or says_more else ""
        return CitableText(said, question.detail if confirmed else "", answer.url)
    if question.kind == "dispute" and option.endswith(REASON_GIVEN):  # the person has made that reason their own
        return CitableText(f"{words}\n{option}\n{question.detail}", url=answer.url)
    proposed = f"{question.text}\n{question.recommendation}" if not option and is_yes(words) else ""
    return CitableText(f"{words}\n{option}", proposed, answer.url)


def is_yes(words: str) -> bool:
    """Say whether a reply agrees and says nothing else. "Yes, but" and "right?" do not."""
    agrees = any(re.fullmatch(_AGREES, token) for token in _tokens(words))
    return agrees and "?" not in words and _has_only(words, _AGREES, _COURTESIES)


def numbers_in(text: str) -> set[Quantity]:
    """Return every number that a text can be read to hold, in digits or in words."""
    return {quantity for _, quantity in readings(text)}


def stated_numbers(text: str) -> set[Quantity]:
    """Return the numbers that a piece of spec writes in digits, outside its worked examples."""
    return {quantity for _, quantity in in_digits(_EXAMPLE.sub("", text))}


def chosen_numbers(kind: str, text: str, written: Iterable[str]) -> set[Quantity]:
    """Return a construct's numbers that someone had to choose: not the 0 and 1 of counting, nor an example's."""
    literals = {abs(quantity.value) for literal in written for _, quantity in in_digits(literal)}
    chosen = {quantity for quantity in stated_numbers(text) if abs(quantity.value) in literals}
    return chosen if kind == "config" else {quantity for quantity in chosen if not _only_counts(quantity)}


def _only_counts(quantity: Quantity) -> bool:
    is_a_period = quantity.unit is not None and quantity.unit.dimension in ("time", "calendar")
    return quantity.value == 0 or (abs(quantity.value) == 1 and not is_a_period)


def _has_only(words: str, *vocabularies: str) -> bool:
    return all(re.fullmatch("|".join(vocabularies), token) for token in _tokens(words))


def _tokens(text: str) -> list[str]:
    return [_spelling(token) for token in _TOKEN.finditer(unicodedata.normalize("NFKC", text))]


def _spelling(token: re.Match[str]) -> str:
    return re.sub("[,_'\u2019]", "", token[0].casefold())
