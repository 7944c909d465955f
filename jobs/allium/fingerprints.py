"""Fingerprints of meaning. They are taken from the tree, so layout and ordinary comments play no part."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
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
                    needs[owner] |= names.reads[reader] & definitions
                    guesses = ((home, name) for name in names.untyped[reader] for home in [module, *module.imported])
                    needs[owner] |= {guess for guess in guesses if guess in needs}

    deep: dict[Hashable, str] = {}
    for cycle in _components(needs):
        beyond = {deep[need] for each in cycle for need in needs[each] if need in deep}
        shared = digest(*sorted(texts.get(each, "") for each in cycle), *sorted(beyond))
        deep |= dict.fromkeys(cycle, shared)
    return deep


def _components(needs: dict[Hashable, set[Hashable]]) -> Iterator[list[Hashable]]:
    """Groups that need each other, each after all that it needs. Gabow's algorithm, without recursion."""
    place: dict[Hashable, int] = {}  # on the stack; -1 once its group is out
    stack: list[Hashable] = []
    starts: list[int] = []
    path: list[tuple[int, Iterator[Hashable]]] = [(-1, iter(needs))]
    while path:
        at, onward = path[-1]
        for each in onward:
            if each not in place:
                place[each] = len(stack)
                starts.append(len(stack))
                path.append((len(stack), iter(needs[each])))
                stack.append(each)
                break
            while starts and 0 <= place[each] < starts[-1]:
                starts.pop()
        else:
            path.pop()
            if starts and starts[-1] == at:
                group, stack[at:] = stack[starts.pop() :], []
                place.update(dict.fromkeys(group, -1))
                yield group
