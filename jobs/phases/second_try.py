"""Give weed one more try at edits that were refused. Its first review is kept, so the second can only add to it."""

from collections.abc import Sequence

from jobs.loop.events import CandidateChosen, Event, Interrupted, TurnRejected, Weeded
from jobs.loop.records import Revision
from jobs.object_ids import TreeId
from jobs.phases.context import RunContext
from jobs.phases.failures import WorkRejected
from jobs.phases.rewritten_tests import Replacement

MAX_REFUSALS = 15


def sent_back(
    review: Weeded,
    choice: CandidateChosen | None,
    draft: TreeId,
    problems: Sequence[str],
    replaced: Sequence[Replacement],
) -> TurnRejected:
    """Send a review back, with what it needs of its own last result: the next try begins in a clean context."""
    told = list(dict.fromkeys(problems))[:MAX_REFUSALS]
    if choice:
        told.append(f"You went on from **{'b' if choice.rival else 'a'}**. That stands, and your tree holds it.")
    if replaced:
        pairs = (f"{each.old} -> {', '.join(map(str, each.new)) or 'none'}" for each in replaced)
        told.append("\n".join(["Give `replaced` in full again, corrected. It was:", *pairs]))
    return TurnRejected(phase="weed", problems=WorkRejected(told).problems, tree=draft, review=review, choice=choice)


def account_of_first_try(run: RunContext, work: TreeId) -> tuple[set[str], Revision | None]:
    """Return the files that a first try edited, and what it said of the code. The second need not repeat them."""
    first = run.state.retries.review_sent_back
    if not (first and first.tree and first.review):
        return set(), None
    return {change.path for change in run.repo.changes(work, first.tree)}, first.review.revision


def with_first_try(second: Weeded, first: Weeded) -> Weeded:
    """Add the first try's findings on files of which the second says nothing, and its call for another review."""
    paths = {finding.path for finding in second.findings}
    findings = (*second.findings, *(finding for finding in first.findings if finding.path not in paths))
    undone = first.revision.model_copy(update={"kept": False}) if first.revision else None
    return second.model_copy(update={"findings": findings, "revision": second.revision or undone})


def or_first_try(first: TurnRejected, events: list[Event]) -> list[Event]:
    """Take the first try's review if the second came to nothing. One that was only stopped is taken again."""
    last = events[-1]
    if not first.review or isinstance(last, Weeded) or (isinstance(last, Interrupted) and not last.reason):
        return events
    notes = (*first.review.notes, "The reviewer's second try at those edits came to nothing.")
    review = first.review.model_copy(update={"turn": last.turn, "notes": notes, "at": last.at})
    return [first.choice, review] if first.choice else [review]
