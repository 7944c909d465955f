"""Names and texts that look like secrets still match, once a ledger has redacted them."""

import pytest

from jobs.loop.cases import TestRef, find
from jobs.loop.verdict import Case
from jobs.redact import remember
from tests.loop.terminal import CONVERGED, ended
from tests.support.story import (
    AGREES,
    ASKS,
    FLAT,
    FREE,
    GOAL,
    HIDDEN,
    IDLE,
    RIGHT,
    SIGNATURE,
    SPECIFY,
    TESTS,
    VISIBLE,
    Turn,
    cite,
    claim,
    shipping_code,
)

URL, TWIN = "http://user:hunter2@a.invalid/foo", "http://user:swordfish@a.invalid/foo"
JWT = "eyJ" + "a" * 20 + ".eyJ" + "b" * 20 + "." + "c" * 40
TABLE = f"""import pytest

from shop import shipping

ROWS = {{"{URL}": (1000, 499), "{TWIN}": (9000, 0)}}


@pytest.mark.parametrize("url", [url for url in ROWS if url[12] not in getattr(shipping, "DROPS", "")])
def test_fee(url):
    assert shipping.shipping(ROWS[url][0]) == ROWS[url][1]
"""
ROWS = TESTS.but(
    {VISIBLE: TABLE},
    {
        "dispositions": [
            claim([SIGNATURE, FLAT], "new", [f"{VISIBLE}::test_fee[{URL}]"], [f"{HIDDEN}::test_just_below"]),
            claim([FREE], "new", [f"{VISIBLE}::test_fee[{TWIN}]"], [f"{HIDDEN}::test_at_the_threshold"]),
        ]
    },
)
DOUBTS = Turn("implement", {"disputes": [{"test": f"{VISIBLE}::test_fee[{TWIN}]", "reason": "It looks odd."}]})


def ledger_of(terminal):
    return terminal.git("grep", "-h", "", f"refs/trueloop/runs/{terminal.id}")


def javascript(tests, fee=1):
    lines = "".join(f'it("{title}", () => {{ assert.ok({holds}); }});\n' for title, holds in tests.items())
    imports = 'const assert = require("node:assert");\nconst { it } = require("node:test");\n'
    return {
        ".github/trueloop.yml": "checks:\n  tests: node --test\n",
        "fee.js": f"exports.fee = {fee};\n",
        "test/fee.test.js": f'{imports}const {{ fee }} = require("../fee.js");\n\n{lines}',
    }


def test_each_generated_test_is_required_by_its_own_name_after_a_pause(terminal):
    terminal.commit({".github/trueloop.yml": "checks:\n  tests: python3 -m pytest\n"})
    terminal.runs(SPECIFY, ROWS, DOUBTS)
    assert terminal.state.dialogue.questions[1].constructs == ("Shipping.FreeForLargeOrders",)
    drops_the_twin = RIGHT.but(shipping_code('return 0 if total == 5000 else 499\n\n\nDROPS = "s"'))

    report = terminal.goes_on("answer", "1", "a", turns=[Turn("tend", SPECIFY.result), drops_the_twin, RIGHT, AGREES])

    verdicts = [event.verdict for event in terminal.events if event.type == "verified"]
    assert [(each.status, len(each.missing)) for each in verdicts[-2:]] == [("failed", 1), ("passed", 0)]
    assert ended(report) == CONVERGED
    assert "hunter2" not in ledger_of(terminal) and "swordfish" not in ledger_of(terminal)


def test_a_goal_with_such_a_url_can_be_quoted_after_a_pause(terminal):
    words = f"Orders come from {URL} as cents."
    terminal.runs(ASKS, goal=f"{GOAL} {words}")
    quotes = SPECIFY.but(result={"sources": [cite("Shipping", words)]})

    report = terminal.goes_on("answer", "1", "a", turns=[quotes, TESTS, RIGHT, AGREES])

    assert (ended(report), terminal.problems) == (CONVERGED, "")


@pytest.mark.parametrize(("edited", "converges"), [(URL, True), (TWIN, False)], ids=["that test", "its twin"])
def test_calling_such_a_test_wrong_is_consent_to_change_it_alone(terminal, edited, converges):
    tests = {URL: "fee > 0", TWIN: "fee > 0"}
    terminal.commit(javascript(tests))
    dispute = {"test": f"test/fee.test.js: {URL}", "reason": "It is 2 now."}
    terminal.runs(Turn("implement", {"disputes": [dispute]}), blueprint="maintenance")
    edit = Turn("implement", files=javascript({**tests, edited: "fee === 2"}, fee=2))

    report = terminal.goes_on("answer", "1", "b", turns=[edit, IDLE])

    assert ended(report) == (CONVERGED if converges else ("waiting", "guard"))


def test_such_tests_that_are_red_on_the_base_are_allowed_one_by_one(terminal):
    terminal.commit(javascript({"works": "fee", URL: "!fee", TWIN: "!fee"}))
    readme = Turn("implement", files={"README.md": "# Shop\n"})
    first, second = terminal.runs(readme, IDLE, goal="Shorten the README", blueprint="maintenance")["allowable"]

    assert ended(terminal.goes_on("allow", first, turns=[IDLE])) != CONVERGED
    assert ended(terminal.goes_on("allow", second)) == CONVERGED


@pytest.mark.parametrize(("named", "excused"), [("Fee::reads", False), ("Tax::reads", True)], ids=["it", "another"])
def test_a_goal_that_names_such_a_red_test_takes_its_excuse_away(terminal, named, excused):
    terminal.commit(javascript({"works": "fee", f"Fee::reads {URL}": "!fee"}))
    readme = Turn("implement", files={"README.md": "# Shop\n"})
    (name,) = terminal.runs(readme, IDLE, goal="Shorten the README", blueprint="maintenance")["allowable"]
    terminal.goes_on("allow", name)
    terminal.script.forget()

    report = terminal.runs(readme, IDLE, IDLE, IDLE, goal=f"Mend {named} {URL}", blueprint="maintenance")

    assert (ended(report) == CONVERGED) == excused


@pytest.mark.parametrize(
    ("name", "titles", "found"),
    [
        pytest.param(JWT, [JWT, JWT + "d", "other"], [0], id="a token"),
        pytest.param("http://user:[redacted]@a.invalid/foo", [URL, TWIN, "other"], [0, 1], id="an earlier ledger"),
        pytest.param("[redacted]", [JWT, "other"], [0], id="a mark is no wildcard"),
        pytest.param("http://%s:%s@a.invalid/foo", [URL, TWIN, "other"], [0, 1], id="placeholders"),
    ],
)
def test_a_stored_name_finds_its_tests_and_no_others(name, titles, found):
    cases = [Case(check="tests", name=title, file="a.js", status="passed") for title in titles]
    stored = TestRef.model_validate_json(TestRef(file="a.js", name=name).model_dump_json())

    assert find(stored, cases) == [cases[index] for index in found]


def test_not_even_a_hash_of_a_known_secret_is_stored():
    remember("known-to-the-worker")
    title = "http://user:known-to-the-worker@a.invalid"
    test = TestRef(file="a.js", name=title)

    assert test.name == "http://user:[redacted]@a.invalid"
    assert find(test, [Case(check="tests", name=title, file="a.js", status="passed")])
