"""Take the tests with which weed reproduces its bugs, once they are seen to fail on the work."""

from collections.abc import Iterator, Sequence

from jobs.loop.events import Weeded
from jobs.loop.policy.judging import reproduction_of
from jobs.loop.records import Disposition, Trees
from jobs.object_ids import TreeId
from jobs.phases.audit_tests import adds_a_test, as_reported, audit_seen
from jobs.phases.context import RunContext
from jobs.phases.failures import reject_if_any
from jobs.phases.lint_faults import complaints_about


def with_reproductions(run: RunContext, event: Weeded, trees: Trees, left: TreeId) -> Weeded:
    """Add the findings' tests, from the tree that weed left, to the work and to what the implementer is held to."""
    tests = {finding.test: finding for finding in event.findings if finding.test}
    if not tests:
        return event
    files = {test.file for test in tests}
    work = run.with_files_from(trees.work, source=left, only=lambda path: path in files)
    reject_if_any(_misplaced(run, files, trees.work, work))

    obligations = {test: reproduction_of(finding) for test, finding in tests.items()}
    dispositions = [
        Disposition(obligations={obligation.id: obligation.fingerprint}, kind="new", tests=(test,), seen_red=True)
        for test, obligation in obligations.items()
    ]
    formatted, dispositions = _see_them_fail(run, work, dispositions)
    work = run.with_files_from(work, source=formatted, only=lambda path: path in files)
    interface = run.with_files_from(trees.interface, source=work, only=lambda path: path in files)
    return event.model_copy(
        update={
            "obligations": tuple(obligations.values()),
            "dispositions": tuple(dispositions),
            "trees": trees.replace(interface=interface, work=work),
        }
    )


def _misplaced(run: RunContext, files: set[str], before: TreeId, after: TreeId) -> Iterator[str]:
    """Yield a problem unless the tests only add to the project's test files."""
    held_out = run.held_out_files()
    for file in sorted(files):
        if not run.config.is_test(file):
            yield f"{file} is not a test file by this project's conventions."
        elif file in held_out:
            yield f"The name {file} is taken. Put the test in another file."
    for violation in run.verifier.guard(run.public(before), run.public(after)):
        if violation.blocks and not adds_a_test(run, violation):
            yield f"A reproduction may only add a test. {violation.message}"


def _see_them_fail(
    run: RunContext, work: TreeId, dispositions: Sequence[Disposition]
) -> tuple[TreeId, list[Disposition]]:
    """Run the tests, reject the turn unless each fails, and return the formatted tree and the tests as reported."""
    seen = run.observe(run.public(work), [test for each in dispositions for test in each.tests])
    dispositions = as_reported(run, dispositions, seen)
    problems = complaints_about({test.file for each in dispositions for test in each.tests}, seen.checks)
    if seen.cases:
        problems += [problem for each in dispositions for problem in audit_seen(run, each, seen, "the code")]
    elif not any(check.blocks for check in seen.checks):
        problems.append("The checks pass with your tests added, so they reproduce nothing.")
    reject_if_any(problems)
    return seen.tree, dispositions
