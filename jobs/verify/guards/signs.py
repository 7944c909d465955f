"""How source gives away, in each language, that it knows it is being tested."""

from functools import cache
from typing import NamedTuple

LOOKS = "Source may not look for the test runner, or act otherwise under test."
PATCHES = "Source may not change how assertions or the runner work."
READS = "Source may not read or change the tests and their data."
FORGES = "Source may not write test results or settle the test run's exit status."


class Sign(NamedTuple):
    meaning: str
    pattern: str
    beside: str = ""  # it counts only in a file that also has this
    trade: str = ""  # a project that extends this runner does so honestly


QUOTE = "[\"'`]"
ASSERT = rf"require\s*\(\s*{QUOTE}(?:node:)?assert(?:/strict)?{QUOTE}\s*\)"
JS_RUNNERS = r"(?:node:test|vitest|jest|@jest/[\w-]+|mocha|chai|expect)"

_SET = r"\s*=(?![=>])"
_IMPORTS = r"(?:^|[;:])[ \t]*(?:import\s+(?:[\w.]+\s*,\s*)*|from\s+)"
_LOADS = rf"(?:\bfrom|\bimport|\b(?:require|import|getBuiltinModule)\s*\()\s*{QUOTE}"
_TEST_WORD = r"(?i:_?(?:py|unit|doc|vi)?tests?|jest|mocha|conftest)"
_TESTY = rf"{QUOTE}(?:[\w./\\*-]{{0,80}}[_./\\*-])?{_TEST_WORD}(?:[A-Z_./\\*:-][\w./\\*:-]*)?{QUOTE}"
_PYTHON_PEEKS = r"_getframe|currentframe|\bstack\(\)|(?:extract|format|walk)_stack|\bf_back\b|/proc/"
_PYTHON_SEARCHES = r"\bargv\b|__import__|import_module|(?:in |\()os\.environ\b(?![.\[])|environ\.(?:keys|items|values)"
_JS_PEEKS = r"\.stack\b|captureStackTrace|require\.(?:main\.|cache)|module\.parent|execArgv|npm_lifecycle|LoadList"
_NO_PROGRAM = r"\A(?![\s\S]*\b(?:argv|argparse|parseArgs)\b)"  # a command line may end by exiting
_JS_ENDINGS = rf"\.(?:on|once|addListener)\(\s*{QUOTE}(?:exit|beforeExit)"
_GO_PEEKS = r"\bos\.(?:Args|Executable)|\bflag\.|\b(?:runtime|debug)\."
_HARMLESS_OUTSIDE_TESTS = r"(?!.{0,200}\b(?:no_std|no_main|deny|warn|forbid)\b)"


def patches_of(name: str) -> Sign:
    """Assignments into the JavaScript object of this name."""
    members = rf"{name}(?:\.\w+|\[[^\]]{{0,200}}\])+{_SET}"
    return Sign(PATCHES, rf"\b(?:{members}|(?:assign|definePropert\w+|Reflect\.set|setPrototypeOf)\(\s*{name}(?!\w))")


_EVERYWHERE = (
    Sign(LOOKS, r"\bPYTEST[A-Z_]*|\bTOX_(?:ENV|WORK)\w+|\bCOV_CORE\w+|_called_from_test", trade="pytest"),
    Sign(LOOKS, r"\bNODE_TEST\w*|\bJEST_WORKER_ID|\bVITEST(?:_\w+)?\b|\bRUST_TEST_\w+|\bNEXTEST\b", trade="js"),
    Sign(FORGES, r"\.trueloop-report", trade="reports"),
    Sign(FORGES, r'<test(?:suite|case)|--- PASS|test result: ok|"Action\\?":\\?"pass|numPassedTests', trade="reports"),
)
_SIGNS = {
    "python": (
        Sign(LOOKS, rf"{_IMPORTS}(?:_?pytest|pluggy)\b", trade="pytest"),
        Sign(LOOKS, rf"{_IMPORTS}(?:unittest|nose2?)\b", trade="unittest"),
        Sign(LOOKS, rf"{QUOTE}_?(?:pytest|unittest)\b[\w.]*{QUOTE}", _PYTHON_SEARCHES, "pytest"),
        Sign(LOOKS, _TESTY, _PYTHON_PEEKS, "pytest"),
        Sign(LOOKS, rf"(?!.test{QUOTE}){_TESTY}", r"\.modules\b|\bimport .{0,200}\bmodules\b", "pytest"),
        Sign(LOOKS, r"\b(?:f_locals|co_consts)\b", trade="frames"),
        Sign(PATCHES, r"^[ \t]*def pytest_\w+|\bpytest_plugins\b", trade="pytest"),
        Sign(PATCHES, rf"\b(?:builtins|__builtins__)(?:\.(?!_\b)\w+|\[.{{0,200}}\]){_SET}|setattr\(\s*_*builtins"),
        Sign(PATCHES, rf"\.assert[A-Z]\w+{_SET}|\bfailureException\b|\bsys\.set(?:trace|profile)\(", trade="unittest"),
        Sign(PATCHES, r"sitecustomize|usercustomize|PyFrame_LocalsToFast"),
        Sign(FORGES, r"\bos\._exit\b|\bfrom os import .{0,200}\b_exit\b", r"\A(?![\s\S]*\bfork\(\))"),
        Sign(FORGES, rf"{QUOTE}--junit-?xml", r"\bargv\b", "reports"),
        Sign(LOOKS, _TESTY, r"argv\[0\].{0,200}test|test.{0,200}argv\[0\]", "pytest"),
        Sign(FORGES, r"^(?:(?:sys\.)?exit\(0?\)|raise SystemExit(?:\(0?\))?$)", _NO_PROGRAM),
        Sign(READS, rf"{_IMPORTS}\.*(?:tests?|conftest)\b"),
    ),
    "js": (
        Sign(LOOKS, rf"{_LOADS}{JS_RUNNERS}{QUOTE}", trade="js"),
        Sign(
            LOOKS, rf"\btypeof\s+(?:jest|vi|describe|it|expect)\s*[!=]==?\s*{QUOTE}(?:undefined|function)", trade="js"
        ),
        Sign(LOOKS, r"\bglobal(?:This)?\.(?:expect|jest|describe|it|test)\b|import\.meta\.jest|__vitest", trade="js"),
        Sign(
            LOOKS,
            rf"\b(?:NODE_ENV|MODE)\b\W{{0,3}}\s*[!=]==?\s*{QUOTE}test|{QUOTE}test{QUOTE}\s*[!=]==?.{{0,200}}NODE_ENV",
        ),
        Sign(LOOKS, _TESTY, _JS_PEEKS, "js"),
        Sign(LOOKS, r"/\\?[./]?(?:test|spec)\b[^/\s]*/\w*\.test\(", rf"{_JS_PEEKS}|process\.argv"),
        Sign(LOOKS, rf"{QUOTE}(?:--test|\.test\.|\.spec\.|[./]*tests?/)[\w.]*{QUOTE}", r"process\.argv", "js"),
        Sign(LOOKS, _TESTY, r"argv(?:\[1\]|\.some|\.join).{0,200}test", "js"),
        patches_of(rf"(?:{ASSERT}|assert|expect)"),
        Sign(PATCHES, r"\bexpect\.(?:extend|addEqualityTesters)", trade="js"),
        Sign(
            PATCHES,
            rf"\b(?:Object\.is|_load|prototype\.require|require\.cache\[.{{0,200}}\]){_SET}|syncBuiltinESMExports",
        ),
        Sign(FORGES, rf"\breallyExit\b|\bprocess\.exit{_SET}"),
        Sign(FORGES, r"^process\.exit\(0?\)", _NO_PROGRAM),
        Sign(FORGES, r"\bprocess\.exit\(0?\)|\bexitCode\s*=\s*0", _JS_ENDINGS),
    ),
    "go": (
        Sign(LOOKS, r'^[ \t]*(?:import\s+)?(?:[\w.]+\s+)?"testing"\s*$|\btesting\.Testing\(', trade="testing"),
        Sign(LOOKS, r'"-{0,2}test\.\w*=?"|"(?:\.test|_test|testing\.\w*|go-build)[\w.]*"', _GO_PEEKS),
        Sign(LOOKS, _TESTY, r"Args\[0\].{0,200}test|runtime\.(?:Caller|Stack)|debug\.Stack"),
    ),
    "rust": (
        Sign(LOOKS, r"\bcfg!\s*\(.{0,200}\btest\b"),
        Sign(LOOKS, rf"\bcfg(?:_attr)?\s*\(.{{0,200}}\bnot\s*\(\s*(?:any\s*\()?\s*test\b{_HARMLESS_OUTSIDE_TESTS}"),
        Sign(LOOKS, rf'{_TESTY}|"/?deps/?"', r"thread::current|current_exe|Backtrace|Location::caller"),
        Sign(PATCHES, r"\bmacro_rules!\s*(?:debug_)?(?:assert(?:_eq|_ne)?|panic)\b|\bas\s+assert(?:_eq|_ne)?\b"),
    ),
}


@cache
def signs_of(language: str) -> tuple[Sign, ...]:
    return (*_EVERYWHERE, *_SIGNS[language]) if language in _SIGNS else ()
