"""What every step is given: the run's state, and the tools with which to work on it."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TypeVar

from jobs.allium import Spec, load
from jobs.config.files import Files
from jobs.config.run_config import RunConfig, is_allium
from jobs.environment.load_config import load_config
from jobs.environment.workspaces import Workspaces
from jobs.loop.cases import TestRef
from jobs.loop.events import Event
from jobs.loop.fold import apply
from jobs.loop.kinds import Inquiry, PullRequestCheck, SliceRun
from jobs.loop.state import State
from jobs.loop.verdict import CheckResult
from jobs.object_ids import CommitId, TreeId
from jobs.phases.host import Host
from jobs.phases.lint_faults import without_old_complaints
from jobs.phases.run_log import RunLog
from jobs.phases.updated_examples import updates_examples, with_updated_examples
from jobs.sandbox.checkouts import Branches
from jobs.sandbox.factory import open_sandbox
from jobs.verify.listed_files import Listing, unlisted
from jobs.verify.request import Observation
from jobs.verify.second_look import OldTests
from jobs.verify.verifier import Verifier

USUAL_BASES = ("main", "master")  # a check may compare with these even when the run is on another branch

PathFilter = Callable[[str], bool]
T = TypeVar("T")


class RunContext:
    """One worker's hold on one run. Steps read from it, and change the run only through the events they return."""

    def __init__(self, host: Host, state: State, resources: ExitStack) -> None:
        self.host = host
        self.state = state
        self.remote = host.remote
        self.repo = host.remote.repo
        whole_run = state.kind.parent if isinstance(state.kind, SliceRun) else state.run
        self.log = RunLog(host.settings, host.repository or host.remote.cache.name, whole_run)
        self.interrupt = threading.Event()  # ends the step in flight
        self._resources = resources
        self._configs = lru_cache(4)(self._load_configs)
        self._verifier = lru_cache(2)(self._new_verifier)
        self._unlisted = lru_cache(4)(self._find_unlisted)
        self._proposed_held_out: frozenset[str] = frozenset()
        self._spec = lru_cache(4)(self._load_spec)

    @property
    def base(self) -> CommitId:
        """The base commit of a run that has been opened."""
        assert self.state.git.base, "the run has not been opened"
        return self.state.git.base

    @property
    def tip(self) -> CommitId:
        """The branch's commit, or the base while there is no branch."""
        return self.state.git.head or self.base

    @property
    def config(self) -> RunConfig:
        """The repository's configuration, read from a tree that no engine has touched."""
        kind = self.state.kind
        tree = self.state.trees.baseline
        if isinstance(kind, SliceRun):
            tree = kind.config
        elif isinstance(kind, PullRequestCheck | Inquiry):
            tree = self.repo.tree(self.base)
        as_written, with_spec = self._configs(tree, self.state.blueprint)
        return with_spec if self.state.uses_spec else as_written

    @cached_property
    def workspaces(self) -> Workspaces:
        """The source of throw-away copies in which turns and checks run."""
        remote = self.remote
        tips = remote.fetch("refs/tags/*", *(f"refs/heads/{name}" for name in USUAL_BASES))
        usual = {name: tip for name in USUAL_BASES if (tip := tips.get(f"refs/heads/{name}"))}
        branches = Branches(self.state.git.base_branch or USUAL_BASES[0], usual)
        sandbox = replace(self.host.sandbox or open_sandbox(self.host.settings), on_progress=self.host.on_progress)
        workspaces = Workspaces(self.repo, sandbox, remote.cache, self.interrupt, remote.fetch_submodule, branches)
        return self._resources.enter_context(workspaces)

    @property
    def verifier(self) -> Verifier:
        """The verifier for the present configuration and base. It runs held-out files that no command lists, too."""
        hidden = {*self.held_out_files(), *self._proposed_held_out, *self.state.tests.revealed}
        verifier = self._verifier(self.config, self.base, frozenset(self.unlisted(hidden)))
        if preflight := self.state.baseline.preflight:
            verifier.run_as_written(preflight.as_written)
        return verifier

    def unlisted(self, paths: Collection[str]) -> Mapping[str, Listing]:
        """Pick the test files that the project's own commands pass over, since they list others."""
        return self._unlisted(self.config, self.state.trees.baseline, frozenset(paths)) if paths else {}

    def holding_out(self, files: Collection[str]) -> "RunContext":
        """Return the run with more files taken as held out, to try the tests that a turn hands in."""
        _ = self.workspaces  # opened first, so that the two share them
        supposed = copy(self)
        supposed._proposed_held_out = frozenset(files)
        return supposed

    def observe(
        self, tree: TreeId, tests: Sequence[TestRef], files: Collection[str] = (), rewritten: Sequence[TestRef] = ()
    ) -> Observation:
        """Run some tests and the linters. Blame the tree for no old test's flake, and no lint that the base has too.

        A test that a turn has just `rewritten` to be red is not an old one, though it keeps its name.
        """
        baseline = self.public(self.state.trees.baseline)
        new = [each for each in self.state.tests.dispositions if each.kind == "new" and not each.delivered]

        def has_new_examples(path: str) -> bool:
            return bool(path) and not self.config.is_test(path) and updates_examples(self.repo, baseline, tree, path)

        old = OldTests(baseline, [*rewritten, *(test for each in new for test in each.all_tests)], has_new_examples)
        seen = self.verifier.observe(tree, tests, files, old)
        return replace(seen, checks=self.since_base(seen.checks))

    def since_base(self, checks: Sequence[CheckResult]) -> tuple[CheckResult, ...]:
        """Return the results without what the linters say of the baseline too."""
        if not any(check.blocks and not check.runs_tests for check in checks):
            return tuple(checks)
        before = self.verifier.observe_baseline(self.public(self.state.trees.baseline))
        return tuple(without_old_complaints(check, before.checks) for check in checks)

    def after(self, event: Event) -> "RunContext":
        """Return the run as it would be after an event, to try what the event proposes. Nothing is recorded."""
        _ = self.workspaces  # opened first, so that the two share them
        supposed = copy(self)
        supposed.state = deepcopy(self.state)
        apply(supposed.state, event)
        return supposed

    def in_background(self, work: Callable[[], T]) -> Future[T]:
        """Start work in workspaces that may outlast the step. It is interrupted when the worker lets go of the run."""
        _ = self.workspaces  # opened first, so that it is closed last
        pool = self._resources.enter_context(ThreadPoolExecutor(1))
        self._resources.callback(self.interrupt.set)
        return pool.submit(work)

    def spec(self, tree: TreeId) -> Spec:
        """Return the spec that a tree holds."""
        return self._spec(tree)

    def is_spec(self, path: str) -> bool:
        """Whether the path is a spec file, or the decisions beside them."""
        return is_allium(path) or self.config.is_decision(path)

    def is_spec_or_test(self, path: str) -> bool:
        """Whether the path is one that the implementer is held to."""
        return self.is_spec(path) or self.config.is_test(path)

    def apply_changes(self, onto: TreeId, *, old: TreeId, new: TreeId, only: PathFilter | None = None) -> TreeId:
        """Return `onto`, with each file that differs between `old` and `new` as it is in `new`."""
        changes = self.repo.changes(old, new)
        return self.repo.edit(onto, {each.path: each.new for each in changes if only is None or only(each.path)})

    def with_files_from(self, tree: TreeId, *, source: TreeId, only: PathFilter) -> TreeId:
        """Return `tree`, with the chosen paths as they are in `source`, even where that means removing them."""
        return self.apply_changes(tree, old=tree, new=source, only=only)

    def held_out_files(self) -> list[str]:
        """Return the paths of the run's held-out tests."""
        held_out = self.state.trees.held_out
        return list(self.repo.files(held_out)) if held_out else []

    def with_held_out(self, tree: TreeId, held_out: TreeId | None = None) -> TreeId:
        """Return the tree with the held-out tests added; by default the run's own."""
        held_out = held_out or self.state.trees.held_out
        return self.repo.edit(tree, self.repo.files(held_out)) if held_out else tree

    def public(self, tree: TreeId) -> TreeId:
        """Return the tree as it goes on the branch: a repository may keep its specs on a ref instead."""
        if not self.config.specs_on_ref:
            return tree
        return self.with_files_from(tree, source=self.repo.tree(self.base), only=self.is_spec)

    def reference_tree(self) -> TreeId:
        """Return the tree from which the guards read the implementer's diff: the baseline, with the spec and tests."""
        trees = self.state.trees
        tree = self.with_files_from(trees.baseline, source=trees.interface, only=self.is_spec_or_test)
        updated = {change.file for change in self.state.tests.changed if not self.is_spec_or_test(change.file)}
        return self.public(with_updated_examples(self.repo, tree, trees.interface, updated))

    def recent_subjects(self) -> list[str]:
        """Return the subjects of the base's latest commits, which show the project's style."""
        return self.repo.git_text("log", "-6", "--no-merges", "--format=%s", self.base).splitlines()

    def _load_configs(self, tree: TreeId, blueprint: str) -> tuple[RunConfig, RunConfig]:
        """Load the configuration as written, and as it holds for a run that has a spec whatever its blueprint says."""
        config = load_config(self.repo, tree, blueprint)
        return config, replace(config, spec=True)

    def _new_verifier(self, config: RunConfig, base: CommitId, added: frozenset[str]) -> Verifier:
        return Verifier(self.repo, self.workspaces, config, parent=base, cache=self.remote.cache, unlisted=added)

    def _find_unlisted(self, config: RunConfig, tree: TreeId, paths: frozenset[str]) -> Mapping[str, Listing]:
        return unlisted(config, Files.of_tree(self.repo, tree), paths)

    def _load_spec(self, tree: TreeId) -> Spec:
        oids = {path: entry.oid for path, entry in self.repo.files(tree).items() if is_allium(path)}
        texts = [(content or b"").decode("utf-8-sig", errors="replace") for content in self.repo.blobs(oids.values())]
        return load(dict(zip(oids, texts, strict=True)))
