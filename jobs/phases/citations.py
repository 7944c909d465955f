"""Look up the sources that a spec's writer cites for each construct."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from jobs.allium import Spec
from jobs.ledger.decisions import Decision
from jobs.loop.quantities import Quantity, unsupported
from jobs.loop.records import ChangedConstruct, Citation, Obligation, SpecChange, construct_of
from jobs.loop.sources import CitableText, chosen_numbers, citable_answer, stated_numbers
from jobs.phases.context import RunContext
from jobs.phases.results import Result, SpecName
from jobs.redact import redact

MAX_QUOTE_CHARS = 1000


class ClaimedSource(Result):
    """Where one construct, or one invariant, comes from."""

    name: SpecName = Field(description="Such as `Renew`, `config.loan_period` or `Slugs.CutsAtAWord`.")
    kind: Literal["goal", "answer", "request", "precedent", "file", "assumption"]
    ref: str = Field("", description="The question's number, the request's or decision's id, or the file's path.")
    quote: str = Field("", description="A short, exact, unbroken quotation.")


@dataclass
class Trace:
    """What came of looking up the sources of a whole change."""

    sources: dict[str, tuple[Citation, ...]] = field(default_factory=dict)
    assumed: dict[str, str] = field(default_factory=dict)  # by construct: what a person is to confirm
    unsourced_numbers: list[str] = field(default_factory=list)  # constructs with a number that their sources lack
    problems: list[str] = field(default_factory=list)


@dataclass
class _Support:
    """What one construct's claimed sources turned out to hold."""

    citations: list[Citation] = field(default_factory=list)
    numbers: dict[str | None, set[Quantity]] = field(default_factory=lambda: defaultdict(set))  # by invariant
    problems: list[str] = field(default_factory=list)
    is_assumed: bool = False


def trace_sources(
    run: RunContext,
    claimed: Sequence[ClaimedSource],
    change: SpecChange,
    spec: Spec,
    precedents: Sequence[Decision],
    asked_about: Collection[str],
) -> Trace:
    """Find each edited construct's sources. One that waits on a question needs none yet."""
    earlier = run.state.spec
    before = earlier.change.fingerprints
    trace = Trace()
    for construct in change.edited:
        key = construct.key
        if before.get(key) == construct.fingerprint and key in earlier.sources:
            trace.sources[key] = earlier.sources[key]
            continue
        own = [each for each in claimed if key in (each.name, construct_of(each.name), f"config.{each.name}")]
        support = _look_up(run, key, own, precedents)
        edited = _edited_invariants(run, key, change)
        gaps = _gaps(key, support, edited, _new_numbers(run, construct, spec))
        trace.problems += support.problems
        if not gaps and not support.is_assumed:
            trace.sources[key] = (*_still_standing(run, key, change, edited, support), *support.citations)
        elif key not in asked_about:
            unasked = {name: numbers for name, numbers in gaps.items() if name not in asked_about}
            _explain_gaps(run, trace, construct, spec, support, unasked)
    return trace


def _edited_invariants(run: RunContext, key: str, change: SpecChange) -> dict[str, Obligation]:
    """Find the construct's invariants that are new or different since it last had its sources."""
    earlier = run.state.spec
    sourced = earlier.change.obligations if key in earlier.sources else ()
    unchanged = {(each.id, each.description) for each in sourced}
    unchanged |= {(each.id, each.description) for each in run.spec(run.state.trees.origin).obligations}
    return {
        each.invariant: each
        for each in change.obligations
        if each.owner == key and each.invariant
        if unchanged.isdisjoint([(each.id, each.description), (each.id, redact(each.description))])
    }


def _gaps(key: str, support: _Support, edited: dict[str, Obligation], new: set[Quantity]) -> dict[str, set[Quantity]]:
    """Find what lacks a source, with the numbers that it lacks if that is all. Citing a construct covers all of it."""
    cited = {citation.invariant for citation in support.citations}
    if not cited:
        return {name: set() for name in edited or [key]}
    gaps: dict[str, set[Quantity]] = {}
    elsewhere = set(new)
    for name, invariant in edited.items():
        own = new & stated_numbers(invariant.description)
        elsewhere -= own
        if not cited & {None, name}:
            gaps[name] = set()
        elif lacking := unsupported(own, support.numbers[None] | support.numbers[name]):
            gaps[name] = lacking
    if lacking := unsupported(elsewhere, set().union(*support.numbers.values())):
        gaps[key] = lacking
    return gaps


def _still_standing(
    run: RunContext, key: str, change: SpecChange, edited: Collection[str], support: _Support
) -> list[Citation]:
    """Keep the earlier citations of the invariants that this turn left as they were."""
    untouched = {each.invariant for each in change.obligations if each.owner == key and each.invariant} - set(edited)
    earlier = run.state.spec.sources.get(key, ())
    standing: set[str | None] = {None, *untouched} if untouched else set()
    standing -= {citation.invariant for citation in support.citations}
    return [citation for citation in earlier if citation.invariant in standing]


def _explain_gaps(
    run: RunContext,
    trace: Trace,
    construct: ChangedConstruct,
    spec: Spec,
    support: _Support,
    gaps: dict[str, set[Quantity]],
) -> None:
    """Ask a person about an admitted assumption, or a number that the writer was told of. Send back the rest."""
    key = construct.key
    lacks_numbers = any(gaps.values())
    was_told = any(key in rejection.unsourced_numbers for rejection in run.state.retries.rejections)
    if support.is_assumed or (lacks_numbers and was_told):
        trace.assumed[key] = spec.constructs[key].text if key in spec.constructs else f"{key} is removed."
        return
    if lacks_numbers:
        trace.unsourced_numbers.append(key)
    for name, lacking in gaps.items():
        if lacking:
            numbers = ", ".join(sorted(map(str, lacking)))
            trace.problems.append(f"`{name}` has no source for {numbers}. Cite one, take the number out, or ask.")
        elif not support.problems:
            trace.problems.append(f"`{name}` is {construct.change} with no entry in `sources`.")


def _new_numbers(run: RunContext, construct: ChangedConstruct, spec: Spec) -> set[Quantity]:
    """Find the numbers that are new in this version of the construct."""
    state = run.state
    earlier = [run.spec(state.trees.origin)]
    if construct.key in state.spec.sources:
        earlier.append(run.spec(state.trees.interface))

    def numbers(version: Spec) -> set[Quantity]:
        found = version.constructs.get(construct.key)
        return chosen_numbers(found.kind, found.text, found.numbers) if found else set()

    return numbers(spec).difference(*map(numbers, earlier))


def _look_up(run: RunContext, key: str, sources: Sequence[ClaimedSource], precedents: Sequence[Decision]) -> _Support:
    support = _Support()
    for source in sources:
        if source.kind == "assumption":
            support.is_assumed = True
            continue
        ref = _normal_ref(source)
        where = f"{source.kind} {ref}".strip()
        text = _citable_text(run, source, ref, precedents)
        line = text.line_of(source.quote) if text else None
        if text is None:
            support.problems.append(f"`{source.name}` cites {where}, which does not exist, or did not before this run.")
        elif line is None:
            support.problems.append(f"`{source.name}` quotes {source.quote!r}, which is not in the {where}.")
        else:
            invariant = source.name if source.name.startswith(f"{key}.") else None
            support.numbers[invariant] |= text.numbers(source.quote)
            quote = source.quote[:MAX_QUOTE_CHARS]
            place = line if source.kind == "file" else None
            citation = Citation(kind=source.kind, ref=ref, quote=quote, line=place, url=text.url, invariant=invariant)
            support.citations.append(citation)
    return support


def _normal_ref(source: ClaimedSource) -> str:
    """Tidy a reference as models write it: `Q2` for 2, or `./a.py:12` for a.py."""
    ref = source.ref.strip()
    match source.kind:
        case "goal":
            return ""
        case "answer":
            return ref.lstrip("Qq")
        case "file":
            return posixpath.normpath(ref).partition(":")[0]
    return ref


def _citable_text(
    run: RunContext, source: ClaimedSource, ref: str, precedents: Sequence[Decision]
) -> CitableText | None:
    state, dialogue = run.state, run.state.dialogue
    match source.kind:
        case "goal":
            issue = CitableText(state.goal.text, url=state.start.url)
            parts = [CitableText(part.text, url=part.url) for part in state.goal.parts]
            return next((text for text in (issue, *parts) if text.line_of(source.quote)), issue)
        case "answer" if ref.isdecimal() and int(ref) in dialogue.answers:
            return citable_answer(dialogue.questions[int(ref)], dialogue.answers[int(ref)])
        case "request" if ref in dialogue.requests:
            return CitableText(dialogue.requests[ref].text, url=dialogue.requests[ref].url)
        case "precedent":
            return next((_citable_decision(decision) for decision in precedents if decision.id == ref), None)
        # Files are read as people left them: an engine cannot cite its own work.
        case "file" if ref in run.repo.files(state.trees.origin):
            return CitableText(run.repo.text(state.trees.origin, ref) or "", context=None)
    return None


def _citable_decision(decision: Decision) -> CitableText:
    text = f"{decision.question}\n{decision.answer}"
    return CitableText(text, url=decision.where) if decision.where.startswith("http") else CitableText(text)
