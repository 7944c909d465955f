"""Recognises a check that fails only because of the options that were added to make it report its tests."""

import re
from dataclasses import replace

from jobs.config.run_config import Check
from jobs.git.repo import GitError, Repo
from jobs.verify.checks import command_line
from jobs.verify.outcome import CheckOutcome

_FAILURE_COUNT = re.compile(r"(\d{1,6}) fail(?:ed|ing)\b")
_READS_ARGUMENTS = r"argv|execArgv|NODE_OPTIONS|os\.Args|env::args"


def as_written(check: Check) -> Check:
    """Return the check without the added options, and so with only its exit code to go on."""
    if check.as_written is None:
        return check
    return replace(check, command=check.as_written.command, env=check.as_written.env, report=None, as_written=None)


def may_be_to_blame(check: Check, outcome: CheckOutcome, repo: Repo) -> bool:
    """Tell whether it is worth a run without the options: no test is at fault, or some code could have read them."""
    if check.as_written is None or outcome.result.status != "failed":
        return False
    if not outcome.result.exit_code:  # a wrapper may have swallowed them
        return outcome.cases is None and not outcome.no_tests
    if not outcome.red_cases:
        return not outcome.no_tests
    added = command_line(check).removeprefix(command_line(as_written(check))).split()
    options = [word.partition("=")[0] for word in added if word.startswith("-") and word != "--"]
    if any(option in case.message for case in outcome.red_cases for option in options):
        return True
    try:
        repo.git("grep", "-qIE", _READS_ARGUMENTS, outcome.result.tree)
    except GitError:  # no match
        return False
    return True


def fails_less_as_written(reported: CheckOutcome, plain: CheckOutcome) -> bool:
    """Tell, from the runner's own totals, whether the options make some tests red on a base that has others too."""
    ours, theirs = (_FAILURE_COUNT.findall(outcome.result.output) for outcome in (reported, plain))
    return bool(ours and theirs) and int(theirs[-1]) < int(ours[-1])


def note_on_mixed_blame(check: str) -> str:
    """Say that not all of a check's red tests are the base's fault."""
    return (
        f"Some red tests of `{check}` pass without the options that make it report each test, so Trueloop cannot hold "
        "a change to them. Mend the others, and it is run as it is written; or give it a `junit` report of its own."
    )


def note_on(check: str) -> str:
    """Say why a check gives only an exit code."""
    return f"`{check}` does not take the options that make it report each test, so it is run just as it is written."
