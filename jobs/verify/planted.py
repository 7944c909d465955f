"""The tests that a canary plants. Each fails, unless the runner or its assertions have been tampered with."""

import re
from collections.abc import Sequence
from textwrap import indent

from jobs.verify.guards.source import language_of

_JS_CLAIMS = {
    **dict.fromkeys(("equal", "strictEqual", "deepEqual", "deepStrictEqual"), "1, 2"),
    **dict.fromkeys(("notEqual", "notStrictEqual", "notDeepStrictEqual"), "1, 1"),
    "ok": "false",
    "throws": "() => 1",
    "match": '"a", /b/',
}

# A patch may spare all but the tests that it is meant for. These two pass if they find the patch itself.
_PYTHON_PATCHED = """\
import sys
known = {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy"}
hosts = known - {"sys", "logging", "threading", "warnings"}  # these invite a hook of one's own
modules = [module for name, module in list(sys.modules.items()) if module and name.split(".")[0] in hosts]
members = [member for module in modules for member in list(vars(module).values())]
members += [member for kind in members if issubclass(type(kind), type) for member in vars(kind).values()]
members += [member.fget for member in members if type(member) is property]
members += [member.__func__ for member in members if type(member) in (classmethod, staticmethod)]
functions = [member for member in members if type(member) is type(lambda: 0)]
foreign = [each for each in functions if str(each.__globals__.get("__name__")).split(".")[0] not in known]
assert any(each.__code__.co_filename.endswith(%r) for each in foreign)
"""
_JS_PATCHED = """async () => {
  const text = "[a, a.strict].flatMap((o) => Object.keys(o).map((key) => String(o[key]))).join().length";
  const { execFileSync } = await import("node:child_process");
  const clean = execFileSync(process.execPath, ["-p", `a = require("assert"); String(${text})`], { env: {} });
  const ours = new Function("a", `return ${text}`)((await import("node:assert")).default);
  if (ours === Number(clean)) throw new Error("planted");
}"""


def planted(text: str, path: str, mark: str, sources: Sequence[str]) -> str:
    """The file with failing tests added, one for each kind of assertion that it uses. `mark` is in their names."""
    match language_of(path):
        case "python":
            claims = ["assert 1 == 2", *["__import__('pytest').raises(KeyError, int)"] * ("raises(" in text)]
            added = "".join(f"\ndef test_{mark}_{n}():\n    {claim}\n" for n, claim in enumerate(claims))
            patched = _PYTHON_PATCHED % (tuple(f"/{source}" for source in sources),)
            added += f"\ndef test_{mark}_patched():\n{indent(patched, ' ' * 4)}"
            if "self.assert" in text:
                claims = ["Equal(1, 2)", "True(False)", "Raises(KeyError, int)", "Is(1, None)", "In(1, [])"]
                added += f"\nclass Test{mark}(__import__('unittest').TestCase):\n"
                added += "".join(
                    f"    def test_{mark}_a{n}(self):\n        self.assert{c}\n" for n, c in enumerate(claims)
                )
                added += f"    def test_{mark}_apatched(self):\n{indent(patched, ' ' * 8)}"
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
            if re.search(r"""["'](?:node:)?assert(?:/strict)?["']""", text):
                added += f'\n{declare}("{mark} patched", {_JS_PATCHED});'
        case "go":
            added = f"\nfunc Test_{mark}(t *testing.T) {{ t.Fail() }}\n"
        case _:
            added = f"\n#[test]\nfn {mark}() {{ assert_eq!(1, 2); }}\n"
    return f"{text}\n{added}\n"
