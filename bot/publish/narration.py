"""Describe a run's events in plain lines, for the terminal and the demo."""

from jobs.loop import events as e
from jobs.loop.verdict import Preflight, Verdict
from jobs.text import plural

_RED_NAMED = 3


def describe_event(event: e.Event) -> list[str]:
    """Describe an event in a line or a few. Mere bookkeeping gets none."""
    match event:
        case e.Prepared():
            return [*event.rules.detected, *_describe_preflight(event.preflight)]
        case e.Preflighted():
            return _describe_preflight(event.preflight)
        case e.Interpreted():
            understood = [f"Understood Q{number}: {answer.understood}" for number, answer in event.answers.items()]
            return [*understood, event.follow_up] if event.follow_up else understood
        case e.Weeded():
            return _describe_review(event)
    line = _describe_phase(event) or _describe_controller_step(event)
    return [line] if line else []


def _describe_review(review: e.Weeded) -> list[str]:
    lines = ["Weed rewrote the tests, and they were seen red again"] if review.rewritten else []
    if review.revision and review.revision.kept:
        lines.append(f"Weed revised the code. {review.revision.reason}".strip())
    return [*lines, *(f"Weed: {finding.kind}: {finding.summary}" for finding in review.findings)]


def _describe_preflight(preflight: Preflight) -> list[str]:
    lines = []
    if preflight.unverifiable:
        lines.append(f"Assisted: nothing here can prove this run right. {preflight.unverifiable}")
    if preflight.red:
        names = ", ".join(each.name for each in preflight.red[:_RED_NAMED])
        more = ", ..." if len(preflight.red) > _RED_NAMED else ""
        lines.append(f"Preflight: {len(preflight.red)} already red on the base: {names}{more}")
    return lines


def _describe_phase(event: e.Event) -> str | None:
    match event:
        case e.Entered() if event.why:
            return f"Starting with {event.entry}. {event.why}"
        case e.Specified():
            return f"Spec: {event.summary}"
        case e.Propagated():
            red = {test for disposition in event.dispositions if disposition.seen_red for test in disposition.tests}
            obligations = sum(len(disposition.obligations) for disposition in event.dispositions)
            return f"Propagate: {plural(obligations, 'obligation')} accounted for, {plural(red, 'test')} seen red"
        case e.Implemented():
            return f"Implement: {event.subject or 'turn taken'}"
        case e.CandidateChosen():
            return f"Chose the {'second' if event.rival else 'first'} of two implementations. {event.why}".strip()
        case e.TurnRejected():
            return f"Sent back to {event.phase}: {event.problems[0].splitlines()[0]}"
        case e.Resolved():
            return "Resolved the conflicts"
    return None


def _describe_controller_step(event: e.Event) -> str | None:
    match event:
        case e.Sliced() if event.slices:
            return f"Slices: {', '.join(each.name for each in event.slices)}"
        case e.SliceMerged():
            return f"Merged slice {event.name}: {event.outcome}"
        case e.Verified():
            failing = ", ".join(failing_names(event.verdict))
            return f"Verify: {event.verdict.status} ({failing})" if failing else f"Verify: {event.verdict.status}"
        case e.Revealed() if event.files:
            return f"Held-out tests {'revealed' if event.replace else 'join the suite'}: {', '.join(event.files)}"
        case e.CommitsMerged() if event.trees:
            return f"Took in commits from the {'branch' if event.head else 'base'}"
        case e.Ticked():
            return event.tick.line
    return None


def failing_names(verdict: Verdict) -> list[str]:
    """Name the checks that fail, and then the guards that object."""
    checks = [check.name for check in verdict.checks if check.blocks]
    guards = dict.fromkeys(violation.guard for violation in verdict.violations if violation.blocks)
    return [*checks, *guards]
