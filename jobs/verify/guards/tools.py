"""Tables of what is known about the programs that checks run. Any other program gets the usual conventions."""

import re


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Files that hold settings for many programs, of which only the part that a check reads is guarded.
MANIFESTS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")
PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
PACKAGE_MANAGER_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml")

RUNNERS = _names(
    "pytest unittest nose2 tox nox coverage jest vitest mocha ava tape tap jasmine playwright cypress c8 nyc"
)
LINTERS = _names(
    """ruff flake8 pylint pycodestyle pyflakes pydocstyle bandit black isort yapf mypy pyright basedpyright ty pyrefly
    eslint oxlint biome prettier dprint stylelint standard xo tsc golangci-lint staticcheck gofmt gosec revive clippy
    rustfmt shellcheck rubocop semgrep codespell markdownlint yamllint"""
)
KNOWN = RUNNERS | LINTERS
# These look for settings beside each file that they check. The others read only those where they run.
READ_NEAREST_SETTINGS = (LINTERS | _names("babel swc xo")) - _names("tsc mypy pyright basedpyright flake8 pycodestyle")
WRAPPED = _names("pytest jest vitest vite mocha ava")  # what an unknown test command may be running

INTERPRETER = re.compile(r"(?:ba|da|z)?sh|\.|source|python[\d.]*|node|tsx|ts-node|deno|bun|ruby|perl|php")
# Built-ins and utilities that have no settings in a repository.
SHELL_UTILITIES = _names(
    """true false : echo printf test [ [[ cd exit set export sleep cat cp mv rm mkdir touch ls wc grep sed awk find diff
    cmp sort head tail tr cut tee git fi done for case esac command which"""
)
PACKAGE_MANAGERS = frozenset({"npm", "pnpm", "yarn", "bun"})
# What a check may be running, so that nothing else may take these names.
CHECK_PROGRAMS = KNOWN | PACKAGE_MANAGERS | _names("node tsx sh bash make python python3")
RUNNER_MODULES = _names("_pytest pluggy iniconfig py xdist pytest_cov pip")

# Programs that run others, or that go by another name in their configuration.
IMPLIED = {
    "py.test": "pytest",
    "basedpyright": "pyright",
    "vue-tsc": "tsc",
    "tsgo": "tsc",
    "xo": "eslint",
    "standard": "eslint",
    "next": "eslint tsc",
    "react-scripts": "jest eslint",
    "ts-scripts": "vitest vite tsc prettier",
    "gotestsum": "go",
    "golangci-lint": "golangci staticcheck",
    "flake8": "pycodestyle",
    "c8": "nyc",
    "jest": "babel swc",
    "vitest": "vite",
}

# A program's settings beyond the conventions (NAME.toml, .NAMErc, NAME.config.js, .NAMEignore and so on).
SETTINGS_FILES = {
    "tsc": r"[tj]sconfig.*\.json",
    "eslint": r"eslint-suppressions\.json",
    "prettier": r"\.editorconfig",
    "pre-commit": r"\.pre-commit-config\.ya?ml",
    "nox": r"noxfile\.py",
    "invoke": r"tasks\.py",
    "task": r"[Tt]askfile(?:\.dist)?\.ya?ml",
    "rake": r"Rakefile",
    "cargo": r"(?:.*/)?\.cargo/config(?:\.toml)?|rust-toolchain(?:\.toml)?",
    "go": r"go\.work",
    "yarn": r"\.pnp\.cjs|(?:.*/)?\.yarn/(?:releases|plugins)/.*",
    "bun": r"bunfig\.toml",
    "pnpm": r"\.pnpmfile\.cjs",
}

# Where a task runner keeps the commands that it runs.
TASK_FILES = {
    "tox": ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"),
    "nox": ("noxfile.py",),
    "invoke": ("tasks.py",),
    "pre-commit": (".pre-commit-config.yaml",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "hatch": ("hatch.toml", "pyproject.toml"),
    "pdm": ("pyproject.toml",),
    "poe": ("pyproject.toml",),
}
MAKEFILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile", ".justfile")}

# The comments that silence a tool, by the tools that read them.
SUPPRESSING_COMMENTS = {
    "ruff flake8 pycodestyle pydocstyle": r"\bnoqa\b|\bruff:\s*(?:disable|ignore|file-ignore)",
    "ruff black yapf isort": r"\b(?:fmt|yapf|isort):\s*(?:off|skip|disable)",
    "pylint": r"\bpylint:\s*(?:disable|skip-file)",
    "bandit gosec": r"\bnosec\b",
    "mypy pyright ty pyrefly": r"\btype:\s*ignore",
    **{tool: rf"\b{tool}:\s*\w" for tool in ("mypy", "pyright", "ty", "pyrefly")},
    "coverage": r"\bpragma[:\s]?\s*no\s*(?:cover|branch)",
    "eslint oxlint": r"\b(?:es|ox)lint-disable|^/\*\s*(?:eslint|globals?)\s",
    "biome": r"\bbiome-ignore",
    "prettier dprint stylelint": r"\b(?:prettier|dprint)-ignore|\bstylelint-disable",
    "tsc": r"@ts-(?:ignore|nocheck|expect-error)",
    "nyc jest vitest node": r"\b(?:istanbul|c8|v8) ignore|\bnode:coverage (?:ignore|disable)",
    "golangci-lint staticcheck revive": r"\bnolint\b|\blint:(?:file-)?ignore|\brevive:disable",
    "golangci-lint": r"^// Code generated .* DO NOT EDIT",
    "shellcheck": r"\bshellcheck\s+disable",
    "rubocop": r"\brubocop:\s*(?:disable|todo)",
    "semgrep": r"\bnosemgrep\b",
}
# Those in files that are not code.
SUPPRESSING_TEXT = {
    "stylelint": r"(?:/\*|//)\s*stylelint-disable",
    "markdownlint markdownlint-cli2": r"<!--\s*markdownlint-(?:disable|configure-file)",
    "yamllint": r"#\s*yamllint disable",
    "prettier dprint biome": r"(?:<!--|/\*|#)\s*(?:prettier|dprint|biome)-ignore",
    "eslint": r"(?:<!--|/[/*]|#)\s*eslint-disable",
}
# And the code that does.
SUPPRESSING_CODE = {
    "clippy": r"#!?\[\s*(?:cfg_attr\(.{0,200}?)?(?:allow|expect)\s*\([^)]*|\bcfg!?\(\s*not\(\s*clippy",
    "rustfmt": r"\brustfmt::skip",
    "mypy pyright": r"@(?:typing\.)?no_type_check|\bif not (?:\w+\.)?TYPE_CHECKING\b",
    "pytest unittest nose2 tox nox python python3": (
        r"\b(?:filterwarnings|simplefilter)\((?!\s*(?:action=)?.(?:error|always)\b).*|\bcatch_warnings\(.*"
        r"|\b(?:filterwarnings|simplefilter|catch_warnings) as\b|\bwarnings\.filters\b"
        r"|\bresetwarnings\(|\bseterr\(.*ignore.*|\b(?:warnings\.\w+|unraisablehook|threading\.excepthook) *=(?!=)"
    ),
    "node jest vitest mocha ava bun": (
        r"\bprocess\.(?:(?:no|throw)Deprecation|emitWarning) *=(?!=)|\bprocess\.removeAllListeners\(.*"
        r"|\bprocess\.(?:on|once|addListener)\(\s*.(?:unhandledRejection|uncaughtException)\b"
    ),
    "make cmake ctest meson gcc g++ cc clang": r"#\s*pragma\s+(?:\w+\s+diagnostic\s+ignored|warning\s*\(\s*disable).*",
    "dotnet": r"#\s*pragma\s+warning\s+disable.*",
    "mvn mvnw gradle gradlew javac": r"@Suppress(?:Warnings)?\(.*",
}
