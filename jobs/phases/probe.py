"""Find the changed places that the run's own tests do not hold."""

import logging

from jobs.errors import Cancelled
from jobs.loop.events import Event, Probed
from jobs.loop.policy.judging import trees_to_probe
from jobs.loop.verdict import Probe
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.syntax.languages import language_of
from jobs.verify.control_tree import changed_tests

log = logging.getLogger(__name__)


def probe(run: RunContext) -> list[Event]:
    """Break the work on purpose or, while two implementations are tied, the first that has not been probed."""
    tree = trees_to_probe(run.state)[0]
    try:
        found = _probe(run, tree)
    except Cancelled:
        raise
    except Exception:  # this only informs, so nothing in it may cost the run
        log.exception("Probing failed")
        found = Probe(stopped="trouble")
    return [Probed(tree=tree, probe=found)]


def _probe(run: RunContext, tree: TreeId) -> Probe:
    state = run.state
    before = run.public(state.trees.origin)
    after = run.public(tree)
    verdict = state.judgements.verdict
    tests = changed_tests(run.repo, run.config, before, after)
    generated = [test for disposition in state.tests.dispositions for test in disposition.all_tests]
    files = {
        *(file for test in generated for file in test.files_to_run),
        *(set(filter(language_of, tests)) - {test.file for test in generated}),
        *(verdict.turned_green_files if verdict else ()),
    }
    prober = run.verifier.prober(before=before, after=run.with_held_out(after))
    return prober.probe(run.is_spec_or_test, files, has_other_proof=bool(tests or (verdict and verdict.turned_green)))
