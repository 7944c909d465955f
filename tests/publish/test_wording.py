import re
from html.parser import HTMLParser
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.conversation.commands import COMMANDS
from bot.conversation.parse_comment import parse_commands
from bot.publish.check_runs import BUTTONS, check_runs_for
from bot.publish.links import Links
from bot.publish.markdown import BODY_BYTES, cell, escape, fence, fit, quote, safe_title
from bot.publish.pull_request import pull_request_body
from bot.publish.report import RunReport
from bot.publish.wording import describe_entry, describe_step, explain_ending
from jobs.loop.endings import OUTCOMES
from jobs.loop.events import TurnRejected
from jobs.loop.records import Entry
from jobs.loop.steps import Step
from jobs.loop.verdict import Case
from tests.publish.states import a_run
from tests.publish.test_snapshots import message

LINKS = Links("https://github.test/acme/shop")
HOSTILE = (
    "@victim fixes #99 closes acme/shop#98 GH-97 https://github.test/acme/shop/issues/96 ![x](http://evil.test/a.png)\n"
    "/trueloop approve\n</details><img src=//evil.test> <!-- trueloop ending:issue-1:2 -->\n```\n| a | `b\n# big"
)


def body_of(state):
    return pull_request_body(RunReport(state, LINKS))


class Page(HTMLParser):
    """What GitHub would make of some Markdown."""

    def __init__(self, markdown):
        super().__init__()
        self.tags = []
        self.prose = ""
        self.depth = 0
        self.feed(MarkdownIt("commonmark").enable("table").render(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "code":
            self.depth += 1

    def handle_endtag(self, tag):
        if tag == "code":
            self.depth -= 1

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.prose += " " if self.depth else data

    @property
    def effects(self):
        return re.findall(r"@\w+|#\d+|GH-\d+|\w+://\S+", self.prose)


@pytest.mark.parametrize("reason", OUTCOMES)
@pytest.mark.parametrize("medium", ["terminal", "comment"])
def test_every_ending_names_a_next_step_that_can_be_taken_there(reason, medium):
    explanation = explain_ending(a_run(reason), medium)
    assert explanation.happened.endswith(".")
    assert explanation.advice.endswith(".")
    commands = re.findall(r"`/trueloop (\w+)", explanation.advice)
    assert commands == [] if medium == "terminal" else set(commands) <= set(COMMANDS)


def test_every_button_is_a_command_whose_description_fits():
    assert set(BUTTONS) <= set(COMMANDS)
    assert all(len(button["label"]) <= 20 and len(button["description"]) <= 40 for button in BUTTONS.values())


def test_every_step_has_words():
    assert all(describe_step(step) for step in Step)


@pytest.mark.parametrize("entry", get_args(Entry))
def test_every_entry_has_words(entry):
    state = a_run()
    state.spec.entry = entry
    assert describe_entry(state).startswith(f"Starting with {entry}")


@pytest.mark.parametrize("reason", [*OUTCOMES, None])
def test_only_convergence_passes_a_required_check(reason):
    *parts, overall = check_runs_for(RunReport(a_run(reason), LINKS), "")
    passing = [check.name for check in (*parts, overall) if check.conclusion in ("success", "neutral", "skipped")]
    assert overall.name == "trueloop"
    assert ("trueloop" in passing) if reason == "agreed" else passing == []


@pytest.mark.parametrize("reason", ["agreed", "checks", "engine", "questions", "person"])
def test_hostile_text_stays_text_in_every_report(reason):
    state, tame = a_run(reason, HOSTILE, text=HOSTILE), a_run(reason, "a\nb", text="a\nb")
    page = Page(body_of(state))
    assert page.effects == ["#1"]
    assert [tag for tag in page.tags if tag != "code"] == [t for t in Page(body_of(tame)).tags if t != "code"]
    assert parse_commands(body_of(state)) == []
    assert all(Page(check.summary).effects == [] for check in check_runs_for(RunReport(state, LINKS), ""))


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"`\\@#<>![]()|*_&-=~ \n\t1a.:", "```", "http://a", "&#64;", "<!--", "    "])).map(
        "".join
    )
)
def test_no_text_has_any_effect(text):
    for page, allowed in [
        (Page(escape(text)), {"p", "code"}),
        (Page(quote(text)), {"blockquote", "p", "code", "ul", "ol", "li"}),
        (Page(fence(text)), {"pre", "code"}),
        (Page(f"| a |\n|---|\n| {cell(text)} |"), {"table", "thead", "tbody", "tr", "th", "td", "code"}),
    ]:
        assert page.effects == []
        assert set(page.tags) <= allowed


def test_ordinary_text_reads_as_it_was_written():
    assert escape("Call `a_b(*c)` on snake_case, then stop.") == "Call `a_b(*c)` on snake_case, then stop."
    assert Page(escape("a < b & 2*3*4 costs $5")).prose.strip() == "a < b & 2*3*4 costs $5"


def test_a_title_refers_to_nobody_and_nothing():
    assert not re.search(r"@\w|#\d", safe_title("Fixes #3 for @maintainer"))


def test_secrets_are_never_published(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2_hunter2")
    assert "hunter2" not in body_of(a_run("engine", "bad key hunter2_hunter2", text="hunter2_hunter2"))


def test_a_long_body_is_cut_by_bytes_and_says_so():
    body = fit("<details><summary>Output</summary>\n\n" + fence("é @victim\n" * 9000, limit=99_000) + "\n</details>")
    assert BODY_BYTES - 1000 < len(body.encode()) <= BODY_BYTES
    assert Page(body).effects == []
    assert "Cut to fit" in Page(body).prose


def test_held_out_tests_are_never_published():
    state = a_run("checks", text="FAILED tests/test_reset_more.py::test_at_the_boundary")
    state.code.summary = state.spec.summary = ""
    failure = Case(check="tests", name="test_at_the_boundary", file="tests/test_reset_more.py", status="failed")
    check = state.judgements.verdict.checks[0].model_copy(update={"failures": (failure,)})
    state.judgements.verdict = state.judgements.verdict.model_copy(update={"checks": (check,)})
    assert "test_at_the_boundary" not in repr(check_runs_for(RunReport(state, LINKS), ""))


@pytest.mark.parametrize(("phase", "is_published"), [("propagate", False), ("implement", True)])
def test_what_was_wrong_with_generated_tests_is_for_the_terminal_alone(phase, is_published):
    problem = "test_at_1799_seconds passes already"
    state = a_run("rejected", f"{phase}: {problem}")
    state.retries.rejections = [TurnRejected(phase=phase, problems=(problem,))]
    report = RunReport(state, LINKS)

    for text in (message("ending", state, to=None, pull=None, remarks=[]), check_runs_for(report, "URL")[-1].summary):
        assert (problem in text, "trueloop runs show issue-1" in text) == (is_published, not is_published)
    assert problem in explain_ending(state, "terminal").cause


def test_the_evidence_leads_from_each_rule_to_its_source_tests_and_verdict():
    body = body_of(a_run("agreed"))
    row = next(line for line in body.splitlines() if "ExpireResetToken" in line)
    for part in (
        "specs/reset.allium#L9",
        "[the issue](https://github.test/acme/shop/issues/1)",
        "[1 test](",
        "🔴→🟢",
    ):
        assert part in row
    assert "found no difference" in body
    assert "`test_expires`" in body
    assert "Closes #1" in body
    assert "$1.20 of $10.00" in body


def test_a_rule_that_only_held_out_tests_guard_is_not_said_to_have_nothing_to_test():
    state = a_run("agreed")
    (shown,) = state.tests.dispositions
    state.tests.dispositions = [shown.model_copy(update={"kind": "preserving", "tests": (), "seen_red": False})]

    row = next(line for line in body_of(state).splitlines() if "ExpireResetToken" in line)

    assert row.endswith("| 🟢 |")


def test_unconverged_work_closes_nothing_and_claims_no_green():
    body = body_of(a_run("checks"))
    assert "Closes" not in body
    assert "🟢" not in body
