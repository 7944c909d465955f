"""Trace each changed part of the spec to its sources, its tests and weed's findings, for the pull request's table."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from bot.publish.links import Links
from jobs.loop.cases import TestRef
from jobs.loop.records import ChangedConstruct, Citation, Disposition, Finding
from jobs.loop.state import State
from jobs.object_ids import CommitId

Proof = Literal["red-green", "red", "green", "untried", "structural", "none"]
_SOURCE_ORDER = ("request", "answer", "goal", "precedent", "file", "commit")  # a person's latest word first


@dataclass(frozen=True)
class SourceLink:
    """A citation as it is shown: what to call it, where it is, and the words that were quoted."""

    name: str
    url: str | None
    quote: str


@dataclass(frozen=True)
class EvidenceRow:
    """One construct of the spec, with the reasons to believe that it is wanted and met."""

    construct: ChangedConstruct
    url: str | None
    sources: list[SourceLink]
    tests: list[TestRef]
    proof: Proof
    findings: list[Finding]


def evidence_rows(state: State, links: Links) -> list[EvidenceRow]:
    """Build a row for each construct in the change. Rules come first, since they are the behaviour."""
    change = state.spec.change
    owners = {obligation.id: obligation.owner for obligation in change.obligations}
    by_owner: dict[str | None, list[Disposition]] = defaultdict(list)
    for disposition in state.tests.dispositions:
        for owner in {owners.get(obligation) for obligation in disposition.obligations}:
            by_owner[owner].append(disposition)
    constructs = sorted(change.constructs, key=lambda each: (each.change == "affected", each.kind != "rule"))
    return [_row(state, links, construct, by_owner[construct.key]) for construct in constructs]


def _row(state: State, links: Links, construct: ChangedConstruct, dispositions: list[Disposition]) -> EvidenceRow:
    commit = state.git.base if construct.change == "removed" else state.git.head
    citations = sorted(state.spec.sources.get(construct.key, ()), key=lambda each: _SOURCE_ORDER.index(each.kind))
    return EvidenceRow(
        construct=construct,
        url=links.file(commit, construct.path, construct.line),
        sources=[_source_link(state, links, citation) for citation in citations],
        tests=list(dict.fromkeys(test for disposition in dispositions for test in disposition.tests)),
        proof=_proof(state, dispositions),
        findings=[finding for finding in state.judgements.findings or () if finding.owner == construct.key],
    )


def _proof(state: State, dispositions: list[Disposition]) -> Proof:
    verdict = state.judgements.verdict
    passing = state.green is not None or (verdict is not None and "passed" in (verdict.status, verdict.if_allowed))
    if any(disposition.seen_red for disposition in dispositions):
        return "red-green" if passing else "red"
    if any(disposition.all_tests for disposition in dispositions):
        return "green" if passing else "untried"
    return "structural" if dispositions else "none"


def _source_link(state: State, links: Links, citation: Citation) -> SourceLink:
    name, url = _locate(state, links, citation)
    # A precedent's own address comes from a file in the repository, so it may point anywhere.
    return SourceLink(name, links.if_inside(citation.url) or url, citation.quote)


def _locate(state: State, links: Links, citation: Citation) -> tuple[str, str | None]:
    """Return what to call a citation's source, and its address."""
    ref = citation.ref
    match citation.kind:
        case "goal":
            return "the issue" if state.start.thread else "the goal", links.issue(state.start.thread)
        case "answer":
            number = ref.lstrip("Qq")
            answer = state.dialogue.answers.get(int(number)) if number.isdecimal() else None
            return f"answer {ref}", answer.url if answer else None
        case "request":
            request = state.dialogue.requests.get(ref)
            return "a request", request.url if request else None
        case "precedent":
            return f"decision {ref}", None
        case "file":
            return f"`{ref}`", links.file(state.git.base, ref, citation.line)
        case "commit":
            return f"`{ref[:7]}`", links.commit(CommitId(ref))
