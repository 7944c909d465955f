"""Fingerprints of meaning. They are taken from the tree, so layout and ordinary comments play no part."""

from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from hashlib import blake2b

from jobs.allium.modules import Module
from jobs.allium.names import Names
from jobs.allium.tree import RECORDS, Node

_UNORDERED = RECORDS | {"contract", "given", "transitions"}
_UNSAID = {"open question", "ignored"}


def digest(*texts: str) -> str:
    return blake2b("\n".join(texts).encode(errors="surrogatepass"), digest_size=8).hexdigest()


def canonical(node: Node) -> str:
    text = node.text.replace("_", "") if node.kind in ("number", "duration") else node.text
    if node.kind == "duration":
        text = text.removesuffix("s")
    if not node.parts:
        return f"({node.kind} {text!r})"
    parts = [canonical(part) for part in node.parts if part.kind not in _UNSAID]
    return f"({node.kind} {text!r}{''.join(sorted(parts) if node.kind in _UNORDERED else parts)})"


def own_fingerprint(node: Node) -> str:
    return digest(canonical(node))


def deep_fingerprints(own: dict[Node, str], modules: list[Module], names: Names) -> dict[Hashable, str]:
    """Each construct's fingerprint, joined with those of the definitions that it reads, however indirectly.

    A definition is a name for an expression: a config parameter, a computed field, a default, a given or an actor.
    """
    texts: dict[Hashable, str] = dict(own.items())
    needs: dict[Hashable, set[Hashable]] = defaultdict(set)
    definitions = {node for node in own if node.kind in ("field", "default", "given", "actor", "deferred")}
    for module in modules:
        for record in module.records.values():
            for field in (each for each in record.fields.values() if each.is_computed):
                definitions.add(field.node)
                texts[field.node] = digest(record.name, canonical(field.node))
                needs[module, field.name].add(field.node)  # stands for "any field of that name in this file"

    for module in modules:
        owners = [*module.source.declarations, *(item for block in module.all("config") for item in block.parts)]
        for owner in owners + [item for record in module.records for item in record.parts]:
            if owner in texts:
                for reader in [owner, *owner.parts] if owner in module.records else [owner]:
                    needs[owner] |= names.reads[reader] & definitions - {owner}
                    guesses = ((home, name) for name in names.untyped[reader] for home in [module, *module.imported])
                    needs[owner] |= {guess for guess in guesses if guess in needs}

    deep: dict[Hashable, str] = {}
    order = TopologicalSorter(needs)
    with suppress(CycleError):
        order.prepare()
    while ready := order.get_ready():
        for each in ready:
            deep[each] = digest(texts.get(each, ""), *sorted(deep[need] for need in needs[each]))
        order.done(*ready)
    circular = {each: _reach(each, needs, deep) for each in needs.keys() - deep.keys()}
    return deep | {
        each: digest(texts.get(each, ""), *sorted(deep.get(other) or texts.get(other, "") for other in reached))
        for each, reached in circular.items()
    }


def _reach(start: Hashable, needs: dict[Hashable, set[Hashable]], settled: dict[Hashable, str]) -> set[Hashable]:
    reached, pending = {start}, [start]
    while pending:
        new = needs[pending.pop()] - reached
        reached |= new
        pending += (each for each in new if each not in settled)
    return reached
