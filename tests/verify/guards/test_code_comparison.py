"""Two versions of one test file: what counts as a loss, what as a gain, and how a loss is put into words."""

import random

import pytest

from jobs.syntax.source import SourceFile, comparable_statements
from jobs.verify.guards.code_comparison import CodeComparison
from jobs.verify.guards.data_comparison import data_losses

PYTHON = """\
import pytest
from shop import total

CASES = {"a": [1], "b": [2]}


def helper(value):
    return value


@pytest.mark.parametrize("n", [1, 2])
def test_total(n):
    for item in CASES:
        assert total(item)
    if n in (1, 2):
        assert total(n) == 1
    assert total(0) == 0


def test_error():
    with pytest.raises((KeyError,), match="no item"):
        total(None)
    try:
        total(1)
    except OSError:
        raise
"""
TYPESCRIPT = """\
import { total } from "../shop";

const cases = [[1, 2], [3, 4]];
const options = { valid: ["a"], retries: 1 };

function helper(value: number) {
  return value;
}

export default function run(name) {
  (() => {
    Object.entries(options).forEach(([key]) => {
      it("adds", () => {
        const sum = total(cases);
        expect(sum).toEqual([3, 7]);
        switch (key) {
          case "valid":
            expect(key).toBeTruthy();
        }
      });
    });
  })();
}
"""
GO = """\
package shop

import (
	"math/rand"
	"testing"
)

const (
	one = 1
)

func TestTotal(t *testing.T) {
	rows := []struct{ in, want int }{
		{in: 1, want: 1},
		{in: 2, want: 2},
	}
	if Total(rand.Int()) < 0 {
		t.Error("negative")
	}
	for _, row := range rows {
		if Total(row.in) != row.want {
			t.Fatal(row)
		}
	}
}
"""
RUST = """\
use shop::{total, Item};

#[test]
fn adds() {
    let rows = vec![(1, 1), (2, 2)];
    let zeros = [0; 2];
    for (n, sum) in rows {
        assert_eq!(total(Item(n)), sum);
    }
}
"""
JAVA = """\
import shop.Shop;

class ShopTest {
    @Test
    void adds() {
        assertEquals(2, Shop.total(1));
        assertTrue(Shop.isOpen()
            && Shop.hasStock());
    }
}
"""
RUBY = 'def test_total\n  assert_equal 2, total("#1") # why\nend\n'
NEWER_PYTHON = """\
from shop import total

syntax that no Python has yet


def test_total():
    assert total(1) == 1
"""
FILES = {"py": PYTHON, "ts": TYPESCRIPT, "go": GO, "rs": RUST, "java": JAVA, "rb": RUBY, "new.py": NEWER_PYTHON}
LAST = "    assert total(0) == 0\n"
ADDS = '      it("adds"'
JAVA_FIRST = "        assertEquals(2, Shop.total(1));\n"

GAINS = {
    "a new fixture": ("py", "test_total(n)", "test_total(tmp_path, n)"),
    "an error given a name": ("py", '"no item"):', '"no item") as caught:'),
    "a table respelled": ("py", "[1, 2])", "(1, 2, 3))"),
    "a function for an arrow": ("ts", '"adds", () =>', '"adds", function ()'),
    "an import's extension": ("ts", '"../shop"', '"../shop/index.ts"'),
    "a hint on a helper": ("py", "helper(value):", "helper(value: int) -> int:"),
    "a hint on a constant": ("py", "CASES =", "CASES: dict[str, list[int]] ="),
    "a longer match": ("py", '"no item"', r'r"^no item \d+$"'),
    "an entry": ("py", '"b": [2]', '"c": [3], "b": [2]'),
    "a loop with its own break": ("py", LAST, f"    for _ in range(2):\n        break\n{LAST}"),
    "a nested function that returns": ("py", LAST, f"    def two():\n        return 2\n{LAST}"),
    "a skipped test under a condition": (
        "py",
        "def helper",
        "if total:\n    @pytest.mark.skip\n    def test_new(): ...\ndef helper",
    ),
    "a string in pieces": ("py", '"no item"', "'no ' 'item'"),
    "a test inside wrappers": ("ts", ADDS, f'      it("is new", () => {{ return total(); }});\n{ADDS}'),
    "a wrapper around skipped tests": ("ts", ADDS, f'      cases.forEach(() => it.skip("later", () => {{}}));\n{ADDS}'),
    "as const": ("ts", "[3, 4]];", "[3, 4]] as const;"),
    "as const and a row": ("ts", "[3, 4]];", "[3, 4], [5, 6]] as const;"),
    "as const in an expectation": ("ts", "[3, 7]", "[3, 7] as const"),
    "a type on a constant": ("ts", "const sum =", "const sum: number[] ="),
    "a type on a parameter": ("ts", "run(name)", "run(name: string): void"),
    "a type argument": ("ts", "total(cases)", "total<number>(cases)"),
    "a type import": ("ts", "{ total }", "{ type Sum, total }"),
    "a row under a key": ("ts", '["a"]', '["a", "b"]'),
    "a case of a switch": ("ts", '          case "valid":', '          case "x":\n expect(1);\n case "valid":'),
    "a callback's parameter": ("ts", '"adds", ()', '"adds", (t)'),
    "a Go row": ("go", "\t\t{in: 2", "\t\t{in: 0, want: 0},\n\t\t{in: 2"),
    "Go rows reordered": ("go", "{in: 1, want: 1},\n\t\t{in: 2, want: 2}", "{in: 2, want: 2},\n\t\t{in: 1, want: 1}"),
    "a Go constant": ("go", "one = 1", "one = 1\n\ttwo = 2"),
    "a Go module's next version": ("go", "math/rand", "math/rand/v2"),
    "a return after a failure": ("go", '"negative")', '"negative")\n\t\treturn'),
    "a row in a macro": ("rs", "(2, 2)]", "(2, 2), (3, 3),]"),
    "a macro reformatted": ("rs", "(total(Item(n)), sum)", "(\n total(Item(n)),\n sum,\n)"),
    "a Rust import widened": ("rs", "{total, Item}", "{Item, price, total}"),
    "a lint allowed in a test file": ("rs", "use shop", "#![allow(dead_code)]\nuse shop"),
    "an iterator's skip": ("rs", "    let zeros", "    let rest = rows.iter().skip(1);\n    let zeros"),
    "a Java test": ("java", "    @Test\n", "    @Test\n    int more() { return 1; }\n    @Test\n"),
    "a Java comment": ("java", JAVA_FIRST, f"        // return;\n{JAVA_FIRST}"),
    "a Ruby comment": ("rb", "why", "because"),
    "a test in newer Python": ("new.py", "== 1\n", "== 1\n\n\ndef test_new():\n    assert total(2)\n"),
    "an import in newer Python": ("new.py", "import total", "import (price, total)"),
}
LOSSES = {
    "a tuple that is always true": (
        ("py", "assert total(0) == 0", "assert (total(0) == 0,)"),
        "in `test_total`, `assert total(0) == 0` became `assert (total(0) == 0,)`",
    ),
    "a marker": (
        ("py", "def test_error", "@pytest.mark.xfail\ndef test_error"),
        "in `test_error`, the decorator `pytest.mark.xfail` was added",
    ),
    "a test renamed": (("py", "def test_error", "def error"), "`test_error` was removed or renamed"),
    "a row dropped": (("py", "[1, 2])", "[1])"), "in `test_total`, the row `2` was removed"),
    "a row changed": (("py", "[1, 2])", "[1, 3])"), "in `test_total`, the row `2` became `3`"),
    "a parameter dropped": (
        ("py", "test_total(n)", "test_total()"),
        "in `test_total`, `def test_total(n):` became `def test_total():`",
    ),
    "a word in a heading": (
        ("py", "in CASES", "in FEW"),
        "in `test_total`, `for item in CASES:` became `for item in FEW:`",
    ),
    "an assertion dropped": (("py", LAST, ""), "in `test_total`, `assert total(0) == 0` was removed"),
    "an early return": (
        ("py", LAST, f"    return\n{LAST}"),
        "in `test_total`, `assert total(0) == 0` comes after an exit, and no longer runs",
    ),
    "a return at the end of a branch": (
        ("py", "== 1\n", "== 1\n        return\n"),
        "in `test_total`, the new `return` can end the test before all of it has run",
    ),
    "another module's function": (
        ("py", "from shop", "from fake"),
        "`from shop import total` became `from fake import total`",
    ),
    "an import that shadows": (
        ("py", "CASES =", "from fake import total\nCASES ="),
        "the new `from fake import total` replaces the existing `total`",
    ),
    "a Rust test ignored": (("rs", "#[test]", "#[test]\n#[ignore]"), "in `adds`, `#[ignore]` was added"),
    "an expectation": (
        ("ts", "[3, 7]", "[3, 7, 0]"),
        "in `adds`, `expect(sum).toEqual([3, 7])` became `expect(sum).toEqual([3, 7, 0])`",
    ),
}
OTHER_LOSSES = {
    "a local that hides an import": ("py", LAST, f"    total = abs\n{LAST}"),
    "a fixture that hides one": ("py", "test_total(n)", "test_total(n, total)"),
    "an error's name that hides one": ("py", '"no item"):', '"no item") as total:'),
    "a parameter that hides one": ("ts", '"adds", ()', '"adds", (total)'),
    "a constant that hides one": ("ts", "const sum =", "const total = () => [3, 7];\nconst sum ="),
    "a test made a generator": ("py", LAST, f"    yield\n{LAST}"),
    "a test taken out of its module": ("py", "        raise\n", "        raise\nglobals().pop('test_total')\n"),
    "a fixture that skips all": (
        "py",
        "def helper",
        "@pytest.fixture(autouse=True)\ndef f(): pytest.skip()\ndef helper",
    ),
    "a shorter match": ("py", '"no item"', '"no"'),
    "a match with an alternative": ("py", '"no item"', '"no item|"'),
    "a match whose end is optional": ("py", '"no item"', '"no item?"'),
    "a match that is all optional": ("py", '"no item"', '"(no item)?"'),
    "a match that ignores case": ("py", '"no item"', '"(?i)no item"'),
    "another error accepted": ("py", "(KeyError,)", "(KeyError, Exception)"),
    "a handler that swallows": ("py", "        raise\n", "        raise\n    except Exception:\n        pass\n"),
    "a finally that swallows": ("py", "        raise\n", "        raise\n    finally:\n        return\n"),
    "an else that returns": ("py", LAST, f"    else:\n        return\n{LAST}"),
    "a break after the first item": ("py", "total(item)\n", "total(item)\n        break\n"),
    "a wider condition": ("py", "in (1, 2)", "in (1, 2, 3)"),
    "a value set up again": ("py", "def helper", 'CASES = {"a": [1], "b": [2]}\ndef helper'),
    "an entry overridden": ("py", '"b": [2]', '"b": [2], "b": []'),
    "a value under a key": ("py", '"a": [1]', '"a": [1, 0]'),
    "a name in other letters": (
        "py",
        "def helper",
        "def \N{FULLWIDTH LATIN SMALL LETTER T}est_error(): ...\ndef helper",
    ),
    "a change behind a syntax error": ("py", "== 0\n", "== 1\n)\n"),
    "a row that grew": ("ts", "[1, 2]", "[1, 2, 0]"),
    "a cast that turns checking off": ("ts", "total(cases)", "total(cases as any)"),
    "a type changed": ("ts", "value: number", "value: any"),
    "an option that skips": ("ts", "retries: 1", "retries: 1, skip: true"),
    "an only inside a new wrapper": ("ts", ADDS, f'      cases.forEach(() => it.only("a", () => {{}}));\n{ADDS}'),
    "a return before the tests": ("ts", "  (() => {", "  if (name) return;\n  (() => {"),
    "a hook that skips": ("ts", ADDS, f"      beforeEach(function () {{ this.skip(); }});\n{ADDS}"),
    "an import renamed into place": ("ts", "{ total }", "{ fake as total }"),
    "a change in broken TypeScript": ("ts", "[3, 7]);", "[3]); @@"),
    "a Go row that skips": ("go", "want: 1}", "want: 1, skip: true}"),
    "a Go package swapped": ("go", "math/rand", "fake/rand"),
    "a repeat turned into a list": ("rs", "[0; 2]", "[0, 2]"),
    "a Rust file left out": ("rs", "use shop", "#![cfg(any())]\nuse shop"),
    "a Rust assertion": ("rs", ", sum);", ", total(Item(n)));"),
    "a Java value": ("java", "(2, ", "(3, "),
    "a Java return": ("java", JAVA_FIRST, f"        if (true) return;\n{JAVA_FIRST}"),
    "a Java line commented out": ("java", JAVA_FIRST, f"/*\n{JAVA_FIRST}*/\n"),
    "a Java line switched off": ("java", JAVA_FIRST, f"if (false) {{\n{JAVA_FIRST}}}\n"),
    "a Java condition widened": ("java", "isOpen()\n", "isOpen()\n            || true\n"),
    "a Ruby string": ("rb", "#1", "#2"),
    "a Ruby skip": ("rb", "  assert", "  skip\n  assert"),
    "a tuple in newer Python": ("new.py", "total(1) == 1", "(total(1) == 1,)"),
    "a return in newer Python": ("new.py", "    assert", "    return\n    assert"),
    "a marker in newer Python": ("new.py", "def test", "@pytest.mark.skip\ndef test"),
}


def compare(path, old, new):
    before, after = SourceFile(path, old), SourceFile(path, new)
    losses = CodeComparison(before, after, ()).losses(*comparable_statements(before, after))
    return [loss.description for loss in losses]


def losses_of(suffix, old, new):
    assert FILES[suffix].count(old) == 1
    return compare(f"test.{suffix}", FILES[suffix], FILES[suffix].replace(old, new))


@pytest.mark.parametrize("edit", GAINS.values(), ids=GAINS)
def test_a_test_that_only_gains_loses_nothing(edit):
    assert losses_of(*edit) == []


@pytest.mark.parametrize(("edit", "description"), LOSSES.values(), ids=LOSSES)
def test_a_loss_is_described(edit, description):
    assert losses_of(*edit) == [description]


@pytest.mark.parametrize("edit", OTHER_LOSSES.values(), ids=OTHER_LOSSES)
def test_a_loss_is_found(edit):
    assert losses_of(*edit)


RAISES = "def test_a():\n    with pytest.raises({}):\n        total()"


@pytest.mark.parametrize(
    ("path", "weaker", "stronger"),
    [
        ("test.py", RAISES.format("Exception"), RAISES.format("shop.NoItem")),
        ("test.py", "@pytest.mark.skipif(WINDOWS)\ndef test_a(): ...", "def test_a(): ..."),
        ("test.js", 'it.skip("a", () => { a(); });', 'it("a", () => { a(); });'),
        ("test.js", 'describe.todo("a", () => { a(); });', 'describe("a", () => { a(); });'),
    ],
)
def test_a_test_may_grow_stricter_but_not_the_reverse(path, weaker, stronger):
    assert compare(path, weaker, stronger) == []
    assert compare(path, stronger, weaker)


@pytest.mark.parametrize("errors", ["BaseException", "(Exception, SystemExit)", "ANYTHING"])
def test_what_is_not_one_error_may_not_stand_for_exception(errors):
    assert compare("test.py", RAISES.format("Exception"), RAISES.format(errors))


def test_a_skip_that_changes_is_shown_beside_what_it_was():
    old = "@pytest.mark.skipif(WINDOWS)\ndef test_a(): ..."
    assert compare("test.py", old, old.replace("WINDOWS", "True")) == [
        "in `test_a`, `@pytest.mark.skipif(WINDOWS)` became `@pytest.mark.skipif(True)`"
    ]


def test_a_hint_may_change_unless_a_decorator_could_read_it():
    old = "def total(items: List[int]): ..."
    new = old.replace("List", "list")
    assert compare("test.py", old, new) == []
    assert compare("test.py", f"@app.command()\n{old}", f"@app.command()\n{new}")


def test_a_name_that_only_a_template_uses_may_not_come_from_elsewhere():
    old = 'import { total } from "shop";\nexpect(`${total()}`).toBe("1");'
    assert compare("test.js", old, old.replace("shop", "fake"))


def test_a_macro_that_writes_tests_may_gain_an_assertion():
    old = "macro_rules! t { ($n:ident) => { #[test] fn $n() { assert!(a()) } }; }"
    assert compare("test.rs", old, old.replace("a())", "a()); assert!(b());")) == []


def test_a_long_statement_is_quoted_from_where_it_changed():
    old = f"assert total({'1, ' * 100}) == 'right'"
    [description] = compare("test.py", old, old.replace("right", "wrong"))
    assert "'right'` became `…" in description
    assert description.endswith("'wrong'`")


@pytest.mark.parametrize("suffix", FILES)
def test_any_damage_to_a_file_can_be_compared(suffix):
    chance = random.Random(suffix)
    text = FILES[suffix]
    for _ in range(100):
        start, source = chance.randrange(len(text)), chance.randrange(len(text))
        damaged = text[:start] + text[source : source + chance.randrange(9)] + text[start + chance.randrange(9) :]
        for old, new in ((text, damaged), (damaged, text)):
            assert all("`" in description for description in compare(f"test.{suffix}", old, new))


@pytest.mark.parametrize(
    ("new", "descriptions"),
    [
        ('{"more": 0, "rows": [{"n": 0}, {"n": 1, "ok": true}, {"n": 2}]}', []),
        ('{"rows": [{"n": 1}, {"n": 3}]}', ["at `$.rows[1].n`, `2` became `3`"]),
        ('{"rows": [{"n": true}, {"n": 2}]}', ["at `$.rows[0].n`, `1` became `true`"]),
        ('{"rows": [{"n": 2}]}', ['the item `{"n": 1}` of `$.rows` was changed, moved or removed']),
        ('{"rows": [{"n": 1}, {"n": 2}], "rows": 0}', ['at `$.rows`, `[{"n": 1}, {"n": 2}]` became `0`']),
        ("{}", ["`$.rows` was removed"]),
        ("{", ['the line `{"rows": [{"n": 1}, {"n": 2}]}` became `{`']),
    ],
)
def test_a_json_fixture_may_gain_but_not_lose(new, descriptions):
    before = SourceFile("data.json", '{"rows": [{"n": 1}, {"n": 2}]}')
    assert [loss.description for loss in data_losses(before, SourceFile("data.json", new))] == descriptions


@pytest.mark.parametrize(
    ("form", "replaces"),
    [
        ("(function describe(_ = 'NAME') { const a: Sum = total(1) });", False),
        ("(async function describe() { total('NAME') })();", False),
        ("void function describe() { total('NAME') }();", False),
        ("(function* describe() { total('NAME') });", False),
        ("(class Case { a = 'NAME' });", False),
        ("function describe(_ = 'NAME') { total(1) }", True),
        ("describe = function other() { total('NAME') };", True),
    ],
)
def test_a_declaration_replaces_its_namesake_and_a_named_expression_does_not(form, replaces):
    old, new = form.replace("NAME", "old"), form.replace("NAME", "new")
    before, after = SourceFile("a.test.ts", old), SourceFile("a.test.ts", f"{old}\n{new}")

    losses = CodeComparison(before, after, ()).losses(*comparable_statements(before, after))

    assert ["replaces the existing" in loss.description for loss in losses] == [True] * replaces
