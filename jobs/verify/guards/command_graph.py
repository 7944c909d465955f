"""All that the checks' commands lead to: the programs, and the scripts, recipes and settings on the way."""

import posixpath
import re
from collections import defaultdict
from functools import cached_property

from jobs.config.files import Files
from jobs.config.run_config import Check, RunConfig
from jobs.verify.guards import tools
from jobs.verify.guards.command_tracer import PRODUCT_PATH, CommandTrace, CommandTracer, join
from jobs.verify.guards.doctests import Doctests

_RUNS_TESTS = tools.RUNNERS | {"go", "cargo", "node", "bun"}
_ONLY_LAUNCHES = tools.PACKAGE_MANAGERS | {"make", "just", "golangci", "sh", "bash"}
_ONLY_LINTS = tools.LINTERS | {"go vet", "pre-commit", "coverage"}
_RUFF_SETTINGS = ("pyproject.toml", "ruff.toml", ".ruff.toml")
_EXAMPLES = re.compile(r"(?:examples?|samples?|demos?|docs?|templates?|playground|website|bench\w*)(?=/)")
_JS_SETTINGS_SUFFIXES = ("js", "cjs", "mjs", "ts", "mts", "json")
_SETUP_FILE = re.compile("setup|teardown", re.I)
_RUNNER_EXTENSION = re.compile("setup|teardown|report|env|sequence|transform|config|rule", re.I)


class CommandGraph:
    """What a tree's checks and its setup run and read. Only that is guarded as configuration."""

    def __init__(self, files: Files, config: RunConfig) -> None:
        self.files = files
        self.tools: dict[str, set[str]] = defaultdict(set)  # each program, with the folders where it runs
        self.by_check: dict[str, set[str]] = defaultdict(set)  # each check's programs
        self.inputs: dict[str, set[str]] = defaultdict(set)  # the files and folders that each program is given
        self.scripts: set[str] = set()  # files that are run or read as a whole
        self.package_scripts: dict[str, set[str]] = defaultdict(set)  # the scripts that run, by package.json
        self.install_scripts: set[str] = set()  # those that setup would run for a package that is new
        self.targets: dict[str, set[str]] = defaultdict(set)  # the targets that are made, by Makefile, present or not
        self.reserved_paths: set[str] = set()  # a new file here would stand in for a recipe, or be sourced
        self.doctests = Doctests(files, config.is_test)
        self._texts: list[str] = []

        derived = (check for stage in config.stages if stage.derive for check in stage.derive.checks(["item"]))
        for check in (*config.checks, *derived):
            self._add_check(check, CommandTracer(files, config, is_setup=False).trace(check.command, check.cwd))
        for command in config.setup.commands if config.setup else ():
            self._add(CommandTracer(files, config, is_setup=True).trace(command, "."))

        commands = "\n".join(self._texts)
        options = "\n".join([commands, *self._pytest_settings()])
        self.runs_formatter = bool(re.search(r"(?<!output-)format|fmt", commands))
        self._add_tools_from_options(options)
        self._add_files_from_settings()

    def uses(self, tool: str, path: str) -> bool:
        """Say whether a tool runs in a folder above a path, or in one below the path's own folder."""
        folder = f"{posixpath.dirname(path)}/".lstrip("/")
        return any(
            place == "." or path.startswith(f"{place}/") or f"{place}/".startswith(folder)
            for place in self.tools.get(tool, ())
        )

    def reads_settings(self, tool: str, path: str) -> bool:
        """Say whether a tool would read settings at a path. Those of an example count only if a check leads there."""
        examples = _EXAMPLES.match(path)
        if not examples or not self.uses(tool, path):
            return self.uses(tool, path)
        folder = examples[0]
        if any(place.partition("/")[0] == folder for place in (*self.tools[tool], *self.inputs[tool])):
            return True
        if tool in tools.READ_NEAREST_SETTINGS:
            return not self.inputs[tool] or "." in self.inputs[tool]
        listed = rf"(?i:references|projects|workspaces?|packages|extends|members)\W[^\]]{{0,2000}}\b{folder}\b"
        return any(re.search(listed, text) for text in self._root_settings)

    @cached_property
    def _root_settings(self) -> list[str]:
        paths = (path for path in self.files.paths if "/" not in path and "lock" not in path)
        return [self.files.text(path) for path in paths if path.endswith((*_JS_SETTINGS_SUFFIXES, "toml", "yaml"))]

    def only_lints(self, check: Check) -> bool:
        """Say whether a check is known to run linters and nothing else."""
        programs = self.by_check[check.name] - _ONLY_LAUNCHES
        return bool(programs) and programs <= _ONLY_LINTS and not check.runs_tests

    def _add_check(self, check: Check, trace: CommandTrace) -> None:
        self._add(trace)
        self.by_check[check.name] |= trace.programs
        if check.runs_tests and self.by_check[check.name].isdisjoint(_RUNS_TESTS):
            trace.mentioned |= tools.WRAPPED
            for runner in tools.WRAPPED:
                self.tools[runner].add(posixpath.normpath(check.cwd))
        self.doctests.add(check, trace)

    def _add(self, trace: CommandTrace) -> None:
        merges = (
            (self.tools, trace.tools),
            (self.inputs, trace.inputs),
            (self.package_scripts, trace.package_scripts),
            (self.targets, trace.targets),
        )
        for ours, theirs in merges:
            for key, values in theirs.items():
                ours[key] |= values
        self.scripts |= trace.scripts
        self.install_scripts |= trace.install_scripts
        self.reserved_paths |= trace.reserved_paths
        self._texts += trace.texts

    def _pytest_settings(self) -> list[str]:
        if "pytest" not in self.tools:
            return []
        folders = self.tools["pytest"] | {"."}
        return [self.files.text(join(folder, name)) for folder in folders for name in tools.PYTEST_SETTINGS]

    def _add_tools_from_options(self, options: str) -> None:
        """Add the tools that an option turns on inside another."""
        if "--cov" in options:
            self.tools["coverage"].add(".")
        if "cargo" in self.tools and re.search(r"-D ?warnings|--deny[ =]warnings", options):
            self.tools["clippy"] |= self.tools["cargo"]

    def _add_files_from_settings(self) -> None:
        """Add the files that a tool's own settings tell it to load."""
        for folder in self.tools.get("ruff", ()):
            settings = "\n".join(self.files.text(join(folder, name)) for name in _RUFF_SETTINGS)
            self.scripts.update(join(folder, name) for name in re.findall(r'^extend *= *"(.*)"', settings, re.M))
        for runner in ("jest", "vitest", "mocha", "eslint"):
            for folder in self.tools.get(runner, ()):
                self.scripts.update(self._runner_extensions(runner, folder))

    def _runner_extensions(self, runner: str, folder: str) -> list[str]:
        """Return the set-up files, reporters and environments that a JavaScript tool's settings name."""
        names = [f"{stem}.config.{suffix}" for stem in (runner, "vite") for suffix in _JS_SETTINGS_SUFFIXES]
        texts = [self.files.text(join(folder, name)) for name in (*names, ".mocharc.json", ".mocharc.yml")]
        texts.append(str(self.files.data(join(folder, "package.json")).get(runner, "")))
        paths = []
        for word in re.findall(r"[\w./-]+", "\n".join(texts).replace("<rootDir>/", "")):
            if (_SETUP_FILE if PRODUCT_PATH.search(word) else _RUNNER_EXTENSION).search(word):
                paths += [join(folder, word + suffix) for suffix in ("", ".js", ".ts")]
        return [path for path in paths if path in self.files]
