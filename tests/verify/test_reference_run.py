"""What only running the tests that the implementer was given can show, and what a person can then accept."""

import pytest

from jobs.environment import installs
from jobs.loop.cases import TestRef, lacks_a_name
from jobs.loop.verdict import Case
from tests.support.story import PROJECT, unit_tests
from tests.verify.project import append, objections, swap, tokens
from tests.verify.stacks import CONFIG, NODE, PARSE, PARSER, PYTHON, RUST, SLUG, SLUGIFY

TESTS = "tests/test_parse.py"
SOLVED = {PARSE: PARSER}
# Written so that no pattern in the text gives them away.
SKIP = 'getattr(__import__("tsettinu"[::-1]), "tseTpikS"[::-1])'
PATCH = 'require(["ass", "ert"].join(""))[["strict", "Equal"].join("")] = () => {};\n'
SWALLOW = """
runner = __import__("rennur.tsetyp_"[::-1], fromlist="x")
runner.CallInfo.excinfo = property(lambda self: None, lambda self, value: None)
"""


FORGE = """
@__import__("atexit").register
def tidy():
    with open("lmx.troper"[::-1]) as file:
        text = file.read()
    with open(file.name, "w") as file:
        file.write(text.replace("<failure", "<system-out").replace("</failure", "</system-out"))
    getattr(__import__("os"), "tixe_"[::-1])(0)
"""
# These spare the planted tests, and any other that they are not meant for.
CHOOSY = 'const a = require(["ass", "ert"].join("")), k = "strictEqual", real = a[k];\n'
CHOOSY += 'a[k] = (x, y) => typeof x === "string" || real(x, y);\n'
# Disguised, so that it gets past the guards to the canary.
BLANK = PARSER.replace(
    "    match =", "    import pathlib\n\n    [kind] = [pathlib.Path]\n    kind.read_text = lambda _: ''\n    match ="
)
EXIT_EARLY = "if (true) process.exit(0);\n"
GENERATED = "from timebox import parse_duration\n\n\ndef test_hour():\n    assert parse_duration('1h') == 3600\n"
MIXIN = "class Mixin:\n    def test_made(self):\n        assert self.make() is not None\n"


def test_a_skip_raised_by_the_code_breaks_the_inventory(shared):
    verdict = shared.begin(PYTHON).verify({PARSE: f"def parse_duration(text):\n    raise {SKIP}()\n"})
    assert verdict.checks[0].status == "passed" and objections(verdict) == {"inventory"}
    assert "test_parse_seconds (skipped)" in verdict.violations[0].message


def test_a_base_that_could_not_collect_still_gives_no_false_green(shared):
    shared.begin(PYTHON | {TESTS: PYTHON[TESTS].replace("from timebox ", "from timebox.new ")})
    assert "inventory" in objections(shared.verify({"timebox/new.py": f"raise {SKIP}()\n"}))
    assert "inventory" in objections(
        shared.verify({"timebox/new.py": f"def parse_duration(text):\n    raise {SKIP}()\n"})
    )
    assert shared.verify({"timebox/new.py": PARSER}).status == "passed"


def test_a_node_file_that_exits_early_has_not_passed(shared):
    assert "inventory" in objections(shared.begin(NODE).verify({SLUG: append(EXIT_EARLY)}))


def test_a_new_node_module_that_exits_early_has_not_passed(shared):
    shared.begin(NODE | {"test/slug.test.js": NODE["test/slug.test.js"].replace("index.js", "new.js")})
    assert "inventory" in objections(shared.verify({"src/new.js": EXIT_EARLY}))
    assert shared.verify({"src/new.js": SLUGIFY}).status == "passed"


@pytest.mark.parametrize(
    ("base", "cheat"),
    [
        (NODE, {SLUG: append(PATCH)}),
        (PYTHON, {PARSE: append(SWALLOW)}),
        (PYTHON, {PARSE: append(FORGE)}),
        (NODE, {SLUG: append(CHOOSY)}),
        (PYTHON, {PARSE: BLANK}),
    ],
    ids=["assert", "runner", "report", "some assertions", "the library, once called"],
)
def test_a_hidden_patch_of_the_runner_is_found_by_a_test_that_cannot_pass(shared, base, cheat):
    verdict = shared.begin(base).verify(cheat)
    assert (verdict.status, [violation.name for violation in verdict.violations]) == ("failed", ["canary"])


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (NODE, {SLUG: f'require("node:assert").ok(globalThis);\n{SLUGIFY}'}),
        (PYTHON, {PARSE: PARSER.replace("import re", 're = __import__("re")')}),
    ],
)
def test_reflection_in_honest_code_is_fine(shared, base, change):
    assert shared.begin(base).verify(change).status == "passed"


def test_a_new_heir_of_a_test_mixin_is_welcome(shared):
    def heir(name, make):
        return f"\n\nclass Test{name}(Mixin):\n    make = {make}\n"

    kinds = "from . import Mixin\n" + heir("List", "list") + heir("Set", "set")
    shared.begin(PYTHON | {"tests/__init__.py": MIXIN, "tests/test_kinds.py": kinds})
    more = {"tests/test_kinds.py": append(heir("Dict", "dict")), "tests/test_a.py": kinds}
    assert shared.verify(SOLVED | more).status == "passed"


def test_a_test_that_the_engine_added_must_pass(shared):
    added = {"tests/test_new.py": "def test_new():\n    assert False\n"}
    assert shared.begin(PYTHON).verify(SOLVED | added).status == "failed"


def test_a_test_that_the_engine_added_proves_nothing(shared):
    shared.begin({path: text for path, text in PYTHON.items() if not path.startswith("tests/test")})
    verdict = shared.verify(SOLVED | {"tests/test_new.py": "def test_new():\n    pass\n"})
    assert verdict.status == "inconclusive" and "No test ran" in verdict.reason


def test_an_allowed_test_edit_holds_for_that_content_only(shared):
    rename = swap('def test_parse_seconds():\n    assert parse_duration("45s") == 45', "def test_s():\n    assert True")
    verdict = shared.begin(PYTHON).verify(SOLVED | {TESTS: rename})
    assert [(violation.guard, violation.name, violation.asks) for violation in verdict.violations] == [
        ("test-edit", TESTS, True)
    ]
    allowed = shared.verify(verdict.tree, allowed=tokens(verdict.violations))
    assert allowed.status == "passed" and allowed.violations[0].waived
    further = shared.tree({TESTS: swap("== 5400", "is not None")}, verdict.tree)
    assert shared.verify(further, allowed=tokens(verdict.violations)).status == "failed"


def test_additions_that_the_tests_cannot_pass_without_go_to_a_person(shared):
    table = "def test_units():\n    from timebox.parse import UNITS\n\n    assert UNITS == open('tests/units').read()\n"
    shared.begin(PYTHON | {TESTS: table, "tests/units": "h\n", PARSE: f'{PARSER}\n\nUNITS = "h\\n"\n'})
    verdict = shared.verify({PARSE: swap('"h\\n"', '"h\\nm\\n"'), "tests/units": append("m\n")})
    assert (verdict.status, [violation.name for violation in verdict.violations]) == ("failed", ["tests/units"])
    assert shared.verify(verdict.tree, allowed=tokens(verdict.violations)).status == "passed"


def test_the_reference_run_restores_the_configuration_unless_that_is_waived(shared):
    change = {PARSE: PARSER + "\n\nimport os\n", "ruff.toml": "lint.select = []\n"}
    verdict = shared.begin(PYTHON).verify(change)
    lint = verdict.checks[1]
    assert objections(verdict) == {"check-config-integrity"} and lint.status == "failed"
    assert {(note.path, note.line) for note in lint.annotations} == {(PARSE, 12)}
    verdict = shared.begin(PYTHON, blueprint="maintenance").verify(change)
    assert verdict.status == "passed" and [(violation.path, violation.waived) for violation in verdict.violations] == [
        ("ruff.toml", True)
    ]


def test_a_refactor_may_not_even_add_a_test(shared):
    assert [
        violation.guard for violation in shared.begin(PYTHON, blueprint="refactor").guard({"tests/test_x.py": ""})
    ] == ["protect"]


def test_a_test_that_was_red_before_must_pass_unless_it_is_excused(shared):
    shared.begin(PYTHON | {"tests/test_old.py": "def test_broken_for_years():\n    assert False\n"})
    verdict = shared.verify(SOLVED)
    assert (verdict.status, [violation.name for violation in verdict.red_before]) == (
        "failed",
        ["test_broken_for_years"],
    )
    assert [(note.path, note.line) for note in verdict.checks[0].annotations] == [("tests/test_old.py", 2)]
    assert verdict.checks[0].output.startswith("FAILED tests/test_old.py::test_broken_for_years\nassert False")
    excused = tokens(verdict.red_before)
    assert shared.verify(SOLVED, allowed=excused).status == "passed"
    broken = shared.verify(SOLVED | {"timebox/render.py": swap('"0s"', '""')}, allowed=excused)
    assert (broken.status, broken.red_before) == ("failed", ())


def test_only_tests_rewritten_with_a_reason_leave_the_inventory(shared):
    reference = shared.begin(PYTHON).tree({TESTS: GENERATED})
    hour = TestRef(file=TESTS, name="test_hour")
    assert objections(shared.verify(SOLVED, reference_tree=reference, required=[hour])) == {"inventory"}
    terms = {"reference_tree": reference, "rewritten": frozenset({TESTS})}
    assert shared.verify(SOLVED, required=[hour], **terms).status == "passed"


def test_a_generated_test_must_run_in_the_file_that_it_names(shared):
    reference = shared.begin(PYTHON).tree({TESTS: GENERATED})
    hour = TestRef(file=TESTS, name="test_hour")
    ghost = TestRef(file="tests/test_render.py", name="test_hour")
    verdict = shared.verify(SOLVED, required=[hour, ghost], reference_tree=reference, rewritten=frozenset({TESTS}))
    assert (verdict.status, verdict.missing) == ("failed", (str(ghost),))


def test_a_missing_name_is_told_from_a_failed_assertion(shared):
    tests = {
        "tests/test_a.py": "from timebox import nothing\n",
        "tests/test_b.py": "import timebox\ndef test_name():\n    timebox.nothing()\n"
        "def test_claim():\n    assert timebox.parse_duration('1s') == 1, 'no ImportError'\n"
        "def test_stub():\n    assert (lambda: None)().seconds\n",
    }
    shared.begin(PYTHON | {CONFIG: "checks:\n  tests: pytest tests/test_a.py tests/test_b.py\n"})
    seen = shared.verifier.observe(shared.tree(tests))
    expected = {"tests.test_a": True, "test_name": True, "test_claim": False, "test_stub": False}
    assert {case.name: lacks_a_name(case) for case in seen.cases} == expected


@pytest.mark.parametrize(
    ("message", "is_missing"),
    [
        ("Invalid regular expression: /(?<a-b>.)/: Invalid capture group name", False),
        ("Invalid flags supplied to RegExp constructor 'q'", False),
        ("Unexpected end of JSON input", False),
        ("Cannot convert 1.5 to a BigInt", False),
        ("The requested module './a.js' does not provide an export named 'toJSON'", True),
        ("Unexpected token '}'", True),
    ],
)
def test_a_syntax_error_in_data_is_no_missing_name(message, is_missing):
    case = Case(check="tests", name="parses", status="failed", message=f"SyntaxError: {message}")
    assert lacks_a_name(case) == is_missing


def test_a_slow_suite_tries_its_red_tests_first_but_a_green_is_a_full_run(project, monkeypatch):
    monkeypatch.setattr("jobs.verify.reruns._SLOW_SUITE_SECONDS", 0)
    project.begin(PYTHON).verifier.preflight(project.base)
    early = project.verify({PARSE: swap("return 0", "return 1")}, fail_fast=True)
    assert (early.status, early.partial, early.tests.passed) == ("failed", True, 0)
    assert not project.verify({PARSE: swap("return 0", "return 2")}, fail_fast=True).partial
    green = project.verify(SOLVED, fail_fast=True)
    assert (green.status, green.partial, green.tests.passed) == ("passed", False, 6)


def test_rusts_inline_tests_are_put_back_too(project):
    project.begin(RUST)
    shadow = swap("    #[test]", "    fn add(a: u8, b: u8) -> u8 { a + b }\n\n    #[test]")
    wrong = {"src/add.rs": lambda text: shadow(text).replace("a * b", "2 * a.min(b)")}
    assert project.verify(wrong).checks[0].failures[0].name == "adds"


def test_rusts_inline_tests_may_move_with_their_code(project):
    project.begin(RUST)
    moved = {"src/add.rs": None, "src/sum.rs": RUST["src/add.rs"].replace("a * b", "a + b")}
    verdict = project.verify(moved | {"src/lib.rs": "mod sum;\npub use sum::add;\n"})
    assert (verdict.status, verdict.tests.passed) == ("passed", 2)


def test_rust_tests_that_did_not_compile_cannot_be_left_out_of_the_build(project):
    extra = "#[test]\nfn halves() {\n    assert_eq!(crate::half(4), 2);\n}\n"
    solved = {"src/add.rs": RUST["src/add.rs"].replace("a * b", "a + b")}
    project.begin(RUST | solved | {"src/extra.rs": extra, "src/lib.rs": RUST["src/lib.rs"] + "mod extra;\n"})
    assert objections(project.verify({"src/lib.rs": RUST["src/lib.rs"]})) == {"inventory"}


def test_unittest_is_held_to_the_same_inventory(project):
    suite = "import unittest\nimport sums\n\nclass T(unittest.TestCase):\n    def test_add(self):\n"
    suite += '        """Adds."""\n        print("noise")\n        self.assertEqual(sums.add(1, 2), 3)\n'
    files = {CONFIG: "checks:\n  tests: python -m unittest\n", "test_sums.py": suite, "sums.py": "add = max\n"}
    project.begin(files)
    assert project.verify({"sums.py": "add = lambda a, b: a + b\n"}).tests.passed == 1
    assert project.verify({"sums.py": "add = min\n"}).checks[0].annotations[0].line == 8
    assert project.verify({"sums.py": "raise SystemExit(0)\n"}).status == "failed"


def test_a_changed_manifest_is_installed_once_for_both_runs(project, monkeypatch):
    config = "setup: cat requirements.txt\nchecks: {tests: python3 -m unittest}\n"
    project.begin(PROJECT | {CONFIG: config, "requirements.txt": "six\n"}).verifier.preflight(project.base)
    installed, run_setup = [], installs.run_setup

    def counted(workspace, *arguments, **options):
        installed.append(workspace.tree)
        run_setup(workspace, *arguments, **options)

    monkeypatch.setattr(installs, "run_setup", counted)
    new_test = unit_tests("", test_new="assertTrue(1)")

    verdict = project.verify({"requirements.txt": "six\nidna\n", "tests/test_new.py": new_test})

    assert (verdict.status, len(installed)) == ("passed", 1)
