from decimal import Decimal

import pytest

from jobs.loop.quantities import unsupported
from jobs.loop.questions import option_chosen, spell_out
from jobs.loop.records import Answer, Question
from jobs.loop.sources import CitableText, chosen_numbers, citable_answer, is_yes, numbers_in, stated_numbers

QUESTION = Question(number=1, text="30 or 60 minutes?", options=("30 minutes", "60 minutes"))


def values(quantities):
    return {quantity.value for quantity in quantities}


@pytest.mark.parametrize(
    ("source", "quote"),
    [
        ("FEE = 4995", "FEE = 499"),
        ("FEE = 4.99", "FEE = 499"),
        ("FEE = 4.99", "FEE = 4"),
        ("FEE = .5", "FEE = 5"),
        ("FEE = 1,000", "FEE = 1"),
        ("FEE = -5", "FEE = 5"),
        ("SIZES = [1, 2]", "SIZES = [12]"),
        ("LATE_FEE = 499", "FEE = 499"),
        ("age <= 5", "= 5"),
        ("it is unsafe", "safe"),
        ("it is non-refundable", "refundable"),
        ("members can't renew", "members can"),
    ],
)
def test_part_of_a_token_is_no_quotation(source, quote):
    assert CitableText(source).line_of(source) == 1
    assert CitableText(source).line_of(quote) is None


@pytest.mark.parametrize("prefix", ["", "f", "b", "rb", "Fr"])
def test_a_string_literal_can_be_quoted_without_its_prefix(prefix):
    assert CitableText(f"fail(\n    {prefix}'Could not read it')").line_of("Could not read it") == 2


def test_a_script_without_spaces_can_be_quoted_in_part():
    assert CitableText("標題\n令牌在30分鐘後過期").line_of("30分鐘後") == 2


@pytest.mark.parametrize(
    ("source", "spec", "is_supported"),
    [
        ("after 30 minutes", "30.minutes", True),
        ("after 30 minutes", "30.seconds", False),
        ("after 30 minutes, for 30 users", "30.seconds", False),
        ("after 30 minutes", "wait_seconds: Integer = 30", False),
        ("a 30-minute window", "30.days", False),
        ("after thirty minutes", "30.hours", False),
        ("after **30** min", "30.seconds", False),
        ("after 30s", "30.minutes", False),
        ("WAIT_MINUTES = 30", "30.seconds", False),
        ("timedelta(minutes=30)", "30.seconds", False),
        ("WAIT_SECONDS = 30 * 60", "30.minutes", True),
        ("30", "30.minutes", True),
        ("after an hour", "60.minutes", True),
        ("three per day", "1.day", True),
        ("three per day", "1.hour", False),
        ("at most 5 MB", "5 GB", False),
        ("costs $5", "fee_cents: Integer = 5", False),
        ("costs $5", "fee_cents: Integer = 500", True),
        ("down to -5", "floor = 5", False),
        ("3-5 tries", "most = 5", True),
    ],
)
def test_a_number_is_supported_only_in_its_own_unit(source, spec, is_supported):
    assert (not unsupported(stated_numbers(spec), numbers_in(source))) == is_supported


def test_a_files_numbers_and_units_are_read_from_the_file():
    file = CitableText("Retry 3 times.\nWait for 30 minutes.", context=None)

    assert set(map(str, file.numbers("Wait for 30"))) == {"30 minutes"}


@pytest.mark.parametrize("words", ["Yes.", "OK, thanks", "Sounds good to me", "go with your recommendation"])
def test_plain_agreement_is_a_yes(words):
    assert is_yes(words)


@pytest.mark.parametrize("words", ["Surely not.", "Right?", "Yes, but shorter", "Okay, no", "Yesterday's", "thanks"])
def test_anything_else_is_not(words):
    assert not is_yes(words)


@pytest.mark.parametrize(("option", "line"), [("It is right", None), ("It is wrong, for the reason given", 3)])
def test_the_reason_for_a_dispute_is_a_source_once_a_person_agrees_with_it(option, line):
    question = Question(number=1, kind="dispute", text="Is it wrong?", detail="Gifts ship free.")

    witness = citable_answer(question, Answer(words="That one", understood=option, option=option))

    assert witness.line_of("Gifts ship free") == line


def test_a_refused_assumption_is_a_source_for_nothing():
    question = Question(number=1, kind="assumption", text="Is it so?", detail="fee = 499", options=("Yes", "No"))

    witness = citable_answer(question, Answer(words="Surely not.", understood="Yes"))

    assert (witness.line_of("Surely not"), witness.numbers("Surely not")) == (None, set())


@pytest.mark.parametrize(
    ("quote", "line"),
    [
        ("tokens expire after the window", 2),
        ("TOKENS  `expire`", 2),
        ("“café’s”", 3),
        ("age <= 5", 4),
        ("age >= 5", None),
        ("tokens never expire", None),
        ("", None),
        ("...", None),
    ],
)
def test_a_quotation_is_found_whatever_its_spacing_case_and_markup(quote, line):
    assert (
        CitableText("Title\r\n**Tokens** expire\r\nafter the window of the cafe\u0301's\r\nage <= 5").line_of(quote)
        == line
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1,000 rows", "1000"),
        ("twenty-five", "25"),
        ("half an hour", "30"),
        ("20%", "0.2"),
        ("[1,2,3]", "2"),
        ("1.50", "1.5"),
    ],
)
def test_numbers_are_read_as_people_write_them(text, value):
    assert Decimal(value) in values(numbers_in(text))


def test_only_numbers_that_someone_had_to_choose_need_a_source():
    prose = "@invariant A\n    -- At most 3, from 0.\n    -- Example: f(7) is\n    -- 14.\n\n@invariant B\n    -- 9."

    assert values(chosen_numbers("contract", prose, ["3", "0", "7", "14", "9"])) == {3, 9}
    assert values(chosen_numbers("config", "tries: Integer = 1", ["1"])) == {1}
    assert values(chosen_numbers("rule", "ensures: due = now + 1.day", ["1"])) == {1}


@pytest.mark.parametrize(
    ("words", "supported"), [("b", {60}), ("45 minutes", {45}), ("yes", {30, 60}), ("fairly short", set())]
)
def test_an_answer_does_not_vouch_for_the_options_that_it_turned_down(words, supported):
    witness = citable_answer(
        QUESTION, Answer(words=words, option=option_chosen(QUESTION, words), understood="90 minutes")
    )

    assert values(witness.numbers(words)) == supported


@pytest.mark.parametrize(
    ("words", "meaning"),
    [
        ("B", "60 minutes"),
        ("option a.", "30 minutes"),
        ("b) please", "b) please"),
        ("a day", "a day"),
        ("z", "z"),
    ],
)
def test_an_options_letter_is_spelled_out(words, meaning):
    assert spell_out(QUESTION, words) == meaning
