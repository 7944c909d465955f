"""Tries the checks on the baseline, before any money is spent."""

from concurrent.futures import ThreadPoolExecutor

from jobs.environment.setup import SetupFailed
from jobs.loop.verdict import Preflight
from jobs.object_ids import TreeId
from jobs.verify.checker import Checker
from jobs.verify.modified_files import fail_if_modified, rewriting_checks
from jobs.verify.preflight import summarise_baseline
from jobs.verify.runner import Reuse
from jobs.verify.source_probe import SourceProbe


def run_preflight(checker: Checker, baseline: TreeId, *, fresh: bool = False) -> Preflight:
    """Run the checks on the baseline, and beside them on a copy whose source is broken."""
    try:  # first, or each of those copies would find a failure out for itself
        read_by_setup = checker.runner.install(baseline) if checker.config.checks else frozenset()
    except SetupFailed as failure:
        return summarise_baseline(checker.config, checker.runner.setup_failure(baseline, failure), ())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(checker.runner.run, baseline, checker.config.checks, Reuse.NONE if fresh else Reuse.ALL)
        graph = checker.graph(baseline)
        probe = SourceProbe(checker.repo, checker.runner, checker.config, graph, baseline)
        with_broken_source = probe.run(read_by_setup, fresh=fresh)
        outcomes = fail_if_modified(running.result(), except_formatters_in=graph)
    if checker.drop_harmful_options(baseline, outcomes):
        return run_preflight(checker, baseline)
    checker.last_full_run = outcomes
    blind = probe.blind_checks(with_broken_source, outcomes)
    found = summarise_baseline(checker.config, outcomes, blind, rewriting_checks(outcomes, graph))
    return found.model_copy(update={"as_written": tuple(checker.as_written)})
