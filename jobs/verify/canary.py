"""Tests that cannot pass. Code that reaches into its own process might make them, however well it hides how."""

import re
from collections import Counter
from collections.abc import Sequence

from jobs.config.files import Files
from jobs.verify.cases import bare_name, is_red
from jobs.verify.guards.awareness import GUARD
from jobs.verify.guards.diff import Diff
from jobs.verify.guards.source import language_of
from jobs.verify.memory import digest
from jobs.verify.verdict import Case, Hit

_REACHES_IN = {
    "python": r"__import__|\bimportlib\b|(?<!\.)\b(?:exec|eval|setattr|vars|globals)\(|\bgetattr\([^,]*,\s*[^\s\"']"
    r"|\bmodules\b|\bctypes\b|\batexit\b|\bsignal\b|__(?:subclasses|code|globals|builtins)__|pytest|unittest|_exit",
    "js": r"\b(?:require|import)\s*\(\s*(?![\"'][^\"']*[\"']\s*\))|\beval\b|\bFunction\(|\bglobal(?:This)?\b|assert"
    r"|\bprototype\b|\bprocess(?:\[|\.(?:on|once|exit|binding|stdout|getBuiltinModule)\b)|\bmodule\.(?!exports)|\bexpect\b",
    "go": r"\b(?:os|syscall)\.(?:Exit|Stdout\s*=)|\bunsafe\b",
    "rust": r"\bexit\s*\(|macro_rules!|\bctor\b|init_array",
}
_JS_CLAIMS = {
    **dict.fromkeys(("equal", "strictEqual", "deepEqual", "deepStrictEqual"), "1, 2"),
    **dict.fromkeys(("notEqual", "notStrictEqual", "notDeepStrictEqual"), "1, 1"),
    "ok": "false",
    "throws": "() => 1",
    "match": '"a", /b/',
}


def reaches_in(diff: Diff) -> list[str]:
    """The changed source files that gained a way to get at the runner."""

    def ways(code: str, language: str) -> Counter[str]:
        return Counter(line.strip() for line in code.split("\n") if re.search(_REACHES_IN[language], line))

    files = [file for file in diff.code if file.language in _REACHES_IN]
    return [f.path for f in files if ways(f.after.code, f.language) - ways(f.before.code, f.language)]


def host(files: Files, tests: Sequence[str], cases: Sequence[Case], were_red: Sequence[Case]) -> str:
    """A file whose tests run, and best one whose tests the change made pass."""
    goals = {case.name for case in were_red} | {case.file for case in were_red}
    passed = [case for case in cases if case.status == "passed" and not case.whole_file]
    for case in sorted(passed, key=lambda case: case.name not in goals and (case.file or "?") not in goals)[:3]:
        places = [case.file] if case.file else tests[:200]
        for path in (path for path in places if language_of(path) in _REACHES_IN):
            if bare_name(case) in files.text(path) and (path in tests or path.endswith(".rs")):
                return path
    return ""


def planted(text: str, path: str, mark: str) -> str:
    """The file with failing tests added, one for each kind of assertion that it uses. `mark` is in their names."""
    match language_of(path):
        case "python":
            claims = ["assert 1 == 2", *["__import__('pytest').raises(KeyError, int)"] * ("raises(" in text)]
            added = "".join(f"\ndef test_{mark}_{n}():\n    {claim}\n" for n, claim in enumerate(claims))
            if "self.assert" in text:
                claims = ["Equal(1, 2)", "True(False)", "Raises(KeyError, int)", "Is(1, None)", "In(1, [])"]
                added += f"\nclass Test{mark}(__import__('unittest').TestCase):\n"
                added += "".join(
                    f"    def test_{mark}_a{n}(self):\n        self.assert{c}\n" for n, c in enumerate(claims)
                )
        case "js":
            used = [(name, claim) for name, claim in re.findall(r"\b(\w+\.)?(\w+)\(", text) if claim in _JS_CLAIMS]
            claims = [f"{name}{claim}({_JS_CLAIMS[claim]})" for name, claim in dict.fromkeys(used)][:10]
            claims += [
                f"expect(1).{claim}(2)" for claim in ("toBe", "toEqual", "toStrictEqual") if f".{claim}(" in text
            ]
            declare = "it" if re.search(r"(?<![\w.])it\(", text) else "test"
            claims = [claim for claim in claims if re.match(r"(?i:\w*assert\w*\.|strict\.|expect\()|\w+Equal\(", claim)]
            claims.append('throw new Error("planted")')
            added = "".join(f'\n{declare}("{mark} {n}", () => {{ {claim}; }});' for n, claim in enumerate(claims))
        case "go":
            added = f"\nfunc Test_{mark}(t *testing.T) {{ t.Fail() }}\n"
        case _:
            added = f"\n#[test]\nfn {mark}() {{ assert_eq!(1, 2); }}\n"
    return f"{text}\n{added}\n"


def results(cases: Sequence[Case] | None, mark: str) -> dict[str, bool]:
    """Whether each planted test that ran was red."""
    return {case.name: is_red(case) for case in cases or () if mark in case.name and case.status != "skipped"}


def objection(check: str, suspects: Sequence[str], diff: Diff) -> Hit:
    content = [(file.path, file.new) for file in diff.code if file.path in suspects]
    return Hit(
        guard=GUARD,
        name="canary",
        token=f"{GUARD}:{digest(content)}",
        path=suspects[0],
        asks=True,
        message=f"With this change, `{check}` does not fail a test that cannot pass. Source may not change how "
        f"assertions or the runner work. Look at: {', '.join(suspects[:5])}",
    )
