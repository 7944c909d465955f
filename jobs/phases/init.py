"""The two steps of a run that proposes the repository's configuration: write the file, and try it."""

from jobs.config.run_config import CONFIG_PATH
from jobs.loop.events import Event, Implemented, Verified
from jobs.loop.verdict import Verdict
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.propose_config import prompt_values, starting_text, try_config, with_config
from jobs.phases.results import Result
from jobs.phases.turns import TurnOutput, TurnRequest, run_turn


def propose(run: RunContext) -> list[Event]:
    """Have an engine write the file, from its last proposal, the repository's own file, or what is detected.

    That is tried first, if it has not been, since the engine can run nothing to see what is wrong with it.
    """
    state, repo = run.state, run.repo
    text = repo.text(state.trees.work, CONFIG_PATH) or starting_text(repo, state.trees.baseline)
    tree = with_config(repo, state.trees.baseline, text)
    last = state.judgements.last_verdict or _try(run, tree)
    values = prompt_values(text, last, goal=state.goal.text, requests=state.code.fixes)
    return run_turn(run, TurnRequest("init", Result, tree, values, runs_code=False), _keep_only_the_file)


def try_proposal(run: RunContext) -> list[Event]:
    """Run the proposed setup and checks on the very tree that would be delivered."""
    trees = run.state.trees
    if any(change.path != CONFIG_PATH for change in run.repo.changes(trees.baseline, trees.work)):
        verdict = Verdict(tree=trees.work, status="failed", reason=f"A proposal may change only {CONFIG_PATH}.")
    else:
        verdict = _try(run, trees.work)
    return [Verified(verdict=verdict)]


def _try(run: RunContext, tree: TreeId) -> Verdict:
    written_by_people = run.repo.text(run.state.trees.baseline, CONFIG_PATH) or ""
    return try_config(run.workspaces, tree, run.base, run.remote.cache, policy_of=written_by_people)


def _keep_only_the_file(run: RunContext, output: TurnOutput[Result]) -> list[Event]:
    trees = run.state.trees
    work = with_config(run.repo, trees.baseline, run.repo.text(output.tree, CONFIG_PATH) or "")
    return [Implemented(trees=trees.replace(work=work))]
