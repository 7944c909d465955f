"""Entities' state machines: where they have gaps, and how they look."""

from collections import defaultdict
from collections.abc import Iterator

from jobs.allium.behaviour import Behaviour
from jobs.allium.model import Diagnostic
from jobs.allium.modules import Field, Module, Record
from jobs.allium.names import Names
from jobs.allium.spelling import listing
from jobs.allium.tree import Node, clauses, created_type, operands, statements

# Without a `terminal:` line, these are taken for endings.
_ENDINGS = {"archived", "canceled", "cancelled", "closed", "completed", "deleted", "done", "expired", "failed"}
_ENDINGS |= {"rejected"}


def governed(module: Module) -> list[Field]:
    """The lifecycles that this file's rules answer for. An external entity's is someone else's."""
    return [status for node in module.all("entity") for status in module.records[node].lifecycles]


def edges(status: Field) -> dict[tuple[str, str], Node]:
    graph = status.record.graphs.get(status.name)
    return {(edge.parts[0].text, edge.parts[1].text): edge for edge in graph.all("edge")} if graph else {}


def terminals(status: Field) -> set[str]:
    graph = status.record.graphs.get(status.name)
    return {each.text for each in graph.all("terminal")} if graph else set()


def check_lifecycles(module: Module, names: Names, behaviour: Behaviour) -> Iterator[Diagnostic]:
    for status in governed(module):
        yield from _gaps(module, status, behaviour)
    for rule in module.all("rule"):
        yield from _creations(module, rule, names)


def _gaps(module: Module, status: Field, behaviour: Behaviour) -> Iterator[Diagnostic]:
    moves, declared, endings = behaviour.moves[status], edges(status), terminals(status) or _ENDINGS
    left = {move.source for move in moves if move.source != move.target}
    from_anywhere = {move.target for move in moves if move.source is None}
    for state, value in status.states.items():
        place = value if status.type.kind == "|" else status.node
        if not behaviour.can_become(status, state):
            yield module.warning(place, "status.unreachableValue", f"No rule sets `{status}` to `{state}`.")
        if state not in endings and state not in left and from_anywhere <= {state}:
            message = f"No rule takes `{status}` out of `{state}`. Add one, or list the state under `terminal:`."
            yield module.warning(place, "status.noExit", message)
    for move in moves if status.name in status.record.graphs else ():
        known = move.source in status.states and move.target in status.states
        if known and move.source != move.target and (move.source, move.target) not in declared:
            message = f"Rule `{move.rule.name}` takes `{status}` from `{move.source}` to `{move.target}`, "
            message += "which is not an edge in its `transitions`."
            yield move.rule.module.warning(move.node, "status.undeclaredTransition", message)


def _creations(module: Module, rule: Node, names: Names) -> Iterator[Diagnostic]:
    for clause in clauses(rule, "ensures"):
        plain = operands(clause.value, {"block", "if", "branch", "else"})
        for statement in statements(clause.value):
            call = statement.value if statement.kind == "let" else statement
            record = module.record(written.text) if (written := created_type(call)) else None
            status = record.fields.get("status") if record else None
            if not status or status not in status.record.lifecycles:
                continue
            given = next((each.value for each in call.all("named") if each.text == "status"), None)
            if not given and "status" in status.record.graphs:
                message = f"Say which `status` a new `{status.record.name}` starts in."
                yield module.warning(call, "created.missingStatus", message)
            elif given and given.kind == "name" and given.text not in status.states and given not in names.variables:
                message = f"`{status}` has no value `{given.text}`. It can be {listing(status.states, 'or')}."
                strict = status.type.kind == "|" and status.record.node.kind == "entity" and call in plain
                yield module.diagnostic(given, "error" if strict else "warning", "created.invalidStatus", message)


def diagram(record: Record, behaviour: Behaviour) -> str:
    """A Mermaid state diagram, its edges labelled with the rules that take them."""
    lines = ["stateDiagram-v2"]
    for number, status in enumerate(record.lifecycles):
        body = _machine(status, behaviour, prefix=f"s{number}_")
        if len(record.lifecycles) > 1:
            body = [f'state "{status.name}" as s{number} {{', *(f"    {line}" for line in body), "}"]
        lines += (f"    {line}" for line in body)
    return "\n".join(lines)


def _machine(status: Field, behaviour: Behaviour, prefix: str) -> list[str]:
    # States get ids of our own, as `default`, `note` or `no-cache` would be syntax to Mermaid.
    ids = {state: f"{prefix}{number}" for number, state in enumerate(status.states)} | {"": "[*]"}
    declared = edges(status)
    arrows: dict[tuple[str | None, str | None], dict[str, None]] = defaultdict(dict)
    for move in behaviour.initial[status]:
        arrows["", move.target][move.rule.name] = None
    arrows.update({edge: {} for edge in declared})
    for move in behaviour.moves[status]:
        if move.source:
            sources = [move.source]
        elif declared:
            sources = [source for source, target in declared if target == move.target]
        else:
            sources = [state for state in status.states if state != move.target]
        for source in sources:
            arrows[source, move.target][move.rule.name] = None
    arrows.update({(state, ""): {} for state in sorted(terminals(status))})
    lines = [f'state "{_label(state)}" as {ids[state]}' for state in status.states]
    for (start, end), rules in arrows.items():
        if start in ids and end in ids:
            lines.append(f"{ids[start]} --> {ids[end]}" + (f": {', '.join(rules)}" if rules else ""))
    return lines


def _label(state: str) -> str:
    return "".join(each if each.isalnum() or each in "_-." else f"#{ord(each)};" for each in state.strip("`"))
