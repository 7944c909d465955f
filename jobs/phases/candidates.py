"""Try two implementations against the guards and the run's own tests, before weed or the whole suite sees either."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from jobs.loop.cases import TestRef
from jobs.loop.dispositions import failing
from jobs.loop.events import CandidateChosen, CandidatesTied, Event
from jobs.loop.records import Candidate
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.text import first_few
from jobs.verify.request import Observation

MAX_NAMED = 3  # of the guards, checks or tests that one implementation fails


class _Screened(NamedTuple):
    """An implementation, as its formatters leave it if it passes."""

    tree: TreeId
    fails: str = ""  # what it fails, if anything


def screen(run: RunContext) -> list[Event]:
    """Hand both implementations to weed if the first passes. Otherwise choose the second, if that one does."""
    trees, rival = run.state.trees, run.state.code.rival
    assert rival
    _ = run.verifier  # made here, so that the threads share it
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(partial(_screened, run), (trees.work, rival.tree))
    if first.fails and second.fails:
        why = f"Neither passes yet. The first fails {first.fails}. The second fails {second.fails}."
        return [CandidateChosen(rival=None, why=why)]
    rival = rival.model_copy(update={"tree": second.tree, "fails": second.fails})
    if first.fails:
        return [choose_rival(run, rival, f"The other fails {first.fails}.")]
    if first.tree == second.tree:
        return [CandidateChosen(rival=None, why="They are the same.")]
    return [CandidatesTied(rival=rival, trees=trees.replace(work=first.tree))]


def choose_rival(run: RunContext, rival: Candidate, why: str) -> CandidateChosen:
    """Make the second implementation the work."""
    return CandidateChosen(rival=rival, why=why, trees=run.state.trees.replace(work=rival.tree))


def _screened(run: RunContext, tree: TreeId) -> _Screened:
    """Try a tree against the guards, and then against the linters and the run's own tests."""
    if refusals := first_few(_refusals(run, tree), MAX_NAMED):
        return _Screened(tree, refusals)
    tests = [test for disposition in run.state.tests.dispositions for test in disposition.all_tests]
    with_held_out = run.with_held_out(run.public(tree))
    seen = run.observe(with_held_out, tests)
    if failures := first_few(_failures(seen, tests, run.held_out_files()), MAX_NAMED):
        return _Screened(tree, failures)
    return _Screened(
        run.apply_changes(tree, old=with_held_out, new=seen.tree, only=lambda path: not run.is_spec_or_test(path))
    )


def _refusals(run: RunContext, tree: TreeId) -> Iterator[str]:
    for violation in run.verifier.guard(run.reference_tree(), run.public(tree)):
        if violation.blocks and violation.token not in run.state.dialogue.allowed:
            yield f"the guard `{violation.guard}`" + (f" in `{violation.path}`" if violation.path else "")


def _failures(seen: Observation, tests: Sequence[TestRef], hidden: Collection[str]) -> Iterator[str]:
    """Name the checks and tests that failed. A held-out test's name could give its input away."""
    for check in seen.checks:
        if check.blocks and not (check.runs_tests and seen.cases):
            yield f"the check `{check.name}`"
    for test in failing(tests, seen.cases) if seen.cases else ():
        yield "a held-out test" if test.file in hidden else f"`{test}`"
