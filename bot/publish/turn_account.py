"""Give a short account of each turn, for the check run.

Only counts and the names of checks are taken from whatever has seen the held-out tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.publish.narration import failing_names
from bot.publish.render import dollars
from jobs.loop import events as e
from jobs.loop.usage import Usage
from jobs.loop.verdict import Verdict
from jobs.text import plural


@dataclass(frozen=True)
class TurnRow:
    """One turn, or one slice with all of its turns."""

    phase: str
    result: str
    usage: Usage
    seconds: float | None
    checks: str | None = None  # what the checks and guards then said

    @property
    def time(self) -> str | None:
        """How long it took, as `m:ss`."""
        return None if self.seconds is None else "{}:{:02}".format(*divmod(round(self.seconds), 60))

    @property
    def cost(self) -> str:
        """What it cost: in dollars, or in tokens where the model has no price."""
        usage = self.usage
        return plural(usage.unpriced_tokens, "token") if usage.unpriced_tokens else dollars(usage.dollars)


def turn_rows(events: Sequence[e.Event]) -> list[TurnRow]:
    """List a run's turns in order."""
    rows: list[TurnRow] = []
    for event in events:
        if event.turn:
            rows.append(TurnRow(event.turn.phase, _result(event), event.turn.usage, event.seconds or None))
        elif isinstance(event, e.SliceMerged):
            result = f"{event.outcome.capitalize()} after {plural(event.turns, 'turn')}"
            rows.append(TurnRow(f"slice {event.name}", result, event.usage, None))
        elif isinstance(event, e.Verified) and rows and not rows[-1].checks:
            rows[-1] = replace(rows[-1], checks=_checks_said(event.verdict))
    return rows


def _checks_said(verdict: Verdict) -> str:
    if verdict.lacks_only_consent:
        return f"{verdict.if_allowed}, but needed consent"
    failing = ", ".join(failing_names(verdict))
    return f"failed: {failing}" if failing else verdict.status


def _result(event: e.Event) -> str:
    asked = f" Asked {plural(event.questions, 'question')}." if event.questions else ""
    return _work_done(event) + asked


def _work_done(event: e.Event) -> str:
    match event:
        case e.Specified():
            return "Changed the spec." if event.edited else "Left the spec as it was."
        case e.Propagated():
            tests = {test for disposition in event.dispositions for test in disposition.tests}
            return f"Tied {plural(tests, 'visible test')} to the spec."
        case e.Implemented():
            return f"Wrote code: {event.subject.rstrip('.')}." if event.subject else "Worked on the code."
        case e.RivalImplemented():
            return "Wrote a second version." if event.candidate else "Tried a second version, with nothing new."
        case e.Weeded() if event.revision and event.revision.kept:
            return f"Revised the code: {plural(event.findings, 'finding')} left."
        case e.Weeded():
            return f"Reviewed the change: {plural(event.findings, 'finding')}."
        case e.TurnRejected():
            return f"Was sent back with {plural(event.problems, 'problem')}."
    return _FIXED_RESULTS.get(type(event), "Finished.")


_FIXED_RESULTS: dict[type[e.BaseEvent], str] = {
    e.Entered: "Chose where to start.",
    e.Interpreted: "Read a comment.",
    e.ReviewClassified: "Read a review.",
    e.CandidateChosen: "Chose between two versions.",
    e.Resolved: "Resolved the conflicts.",
    e.Interrupted: "Was cut short.",
}
