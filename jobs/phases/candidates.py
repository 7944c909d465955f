"""Try two implementations against the guards and the run's own tests, before weed or the whole suite sees either."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from jobs.loop.dispositions import failing
from jobs.loop.events import CandidateChosen, CandidatesTied, Event
from jobs.loop.records import Candidate
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext


def screen(run: RunContext) -> list[Event]:
    """Choose the one implementation that passes, or leave the choice to weed if both do."""
    trees, rival = run.state.trees, run.state.code.rival
    assert rival
    _ = run.verifier  # made here, so that the threads share it
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(partial(_passing_form, run), (trees.work, rival.tree))
    if not second:
        why = "Only it passes the tests." if first else "Neither passes the tests yet."
        return [CandidateChosen(rival=None, why=why)]
    rival = rival.model_copy(update={"tree": second})
    if not first:
        return [choose_rival(run, rival, "Only it passes the tests.")]
    if first == second:
        return [CandidateChosen(rival=None, why="They are the same.")]
    return [CandidatesTied(rival=rival, trees=trees.replace(work=first))]


def choose_rival(run: RunContext, rival: Candidate, why: str) -> CandidateChosen:
    """Make the second implementation the work."""
    return CandidateChosen(rival=rival, why=why, trees=run.state.trees.replace(work=rival.tree))


def _passing_form(run: RunContext, tree: TreeId) -> TreeId | None:
    """Return the tree, as its formatters leave it, if the guards, the linters and the run's own tests accept it."""
    state = run.state
    violations = run.verifier.guard(run.reference_tree(), run.public(tree))
    if any(violation.blocks and violation.token not in state.dialogue.allowed for violation in violations):
        return None
    tests = [test for disposition in state.tests.dispositions for test in disposition.all_tests]
    with_held_out = run.with_held_out(run.public(tree))
    seen = run.observe(with_held_out, tests)
    failed_checks = [check for check in seen.checks if check.blocks and not (check.runs_tests and seen.cases)]
    if failed_checks or (seen.cases and failing(tests, seen.cases)):
        return None
    return run.apply_changes(tree, old=with_held_out, new=seen.tree, only=lambda path: not run.is_spec_or_test(path))
