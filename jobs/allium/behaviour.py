"""What the rules do, read once for the lifecycle warnings, the findings and the dependency graph."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from jobs.allium.modules import Field, Module
from jobs.allium.names import Names
from jobs.allium.tree import (
    LOGIC,
    MEMBERS,
    STATE_CHANGES,
    Node,
    created_type,
    descendants,
    entries,
    operands,
    path_of,
)

_CONDITIONS = {"and", "or", "block"}


@dataclass(frozen=True, slots=True)
class Fact:
    """That a field of a subject, such as `order`, has a value. The subject is empty for a new instance."""

    subject: str
    field: Field
    value: str | None  # None if it is computed, and so could be anything
    node: Node


@dataclass(frozen=True, slots=True)
class Move:
    rule: "Rule"
    source: str | None  # None if the rule does not say
    target: str | None
    node: Node


@dataclass(eq=False, slots=True)
class Rule:
    module: Module
    node: Node
    triggers: list[Node]  # the names of the events that it listens for
    emits: list[Node]
    awaits: list[Fact]  # the state changes that trigger it
    requires: list[Fact]
    writes: list[Fact]
    creates: list[Node]  # the declarations of what it creates

    @property
    def name(self) -> str:
        return self.node.text


class Behaviour:
    def __init__(self, modules: list[Module], names: Names) -> None:
        self.rules = {module: _Reader(module, names).rules() for module in modules}
        self.writers: dict[Field, dict[str | None, list[Rule]]] = defaultdict(lambda: defaultdict(list))
        self.moves: dict[Field, list[Move]] = defaultdict(list)
        self.initial: dict[Field, list[Move]] = defaultdict(list)
        self.creators: dict[Node, list[Rule]] = defaultdict(list)
        self.senders: dict[tuple[Module, str], list[Node]] = defaultdict(list)  # rules and surfaces, by event
        self.events: dict[Module, set[str]] = defaultdict(set)  # all that a file mentions
        for module, rules in self.rules.items():
            for rule in rules:
                self._index(rule)
                self.events[module].update(each.text for each in rule.triggers)
            for surface in module.all("surface"):
                self._send(module, surface, _events(entries(surface, "provides")))

    def _index(self, rule: Rule) -> None:
        self._send(rule.module, rule.node, rule.emits)
        for record in rule.creates:
            self.creators[record].append(rule)
        known = defaultdict(list)
        for fact in rule.awaits + rule.requires:
            known[fact.subject, fact.field].append(fact.value)
        for write in rule.writes:
            self.writers[write.field][write.value].append(rule)
            if not write.subject:
                self.initial[write.field].append(Move(rule, None, write.value, write.node))
            elif write.field.states:
                for source in dict.fromkeys(known[write.subject, write.field] or [None]):
                    self.moves[write.field].append(Move(rule, source, write.value, write.node))

    def _send(self, module: Module, sender: Node, events: list[Node]) -> None:
        for event in events:
            self.events[module].add(event.text)
            homes, name = module.homes(event.text)
            for home in homes[:1]:
                self.senders[home, name].append(sender)

    def sources(self, module: Module, event: Node) -> list[Node]:
        """The rules that emit an event and the surfaces that provide it."""
        homes, name = module.homes(event.text)
        return [sender for home in homes for sender in self.senders.get((home, name), ())]

    def can_become(self, status: Field, state: str) -> bool:
        return state in self.writers[status] or None in self.writers[status]


def _events(statements: list[Node]) -> list[Node]:
    return [each.parts[0] for each in statements if each.kind == "call" and each.parts[0].is_capitalised]


class _Reader:
    def __init__(self, module: Module, names: Names) -> None:
        self.module = module
        self.names = names
        self.by_state: dict[tuple[str, str], list[Field]] = defaultdict(list)
        for record in (record for home in [module, *module.imported] for record in home.records.values()):
            for status in record.lifecycles:
                for state in status.states:
                    self.by_state[status.name, state].append(status)

    def rules(self) -> list[Rule]:
        return [self.rule(node) for node in self.module.all("rule")]

    def rule(self, node: Node) -> Rule:
        triggers = [each for entry in entries(node, "when") for each in operands(entry, LOGIC)]
        conditions = [each for entry in entries(node, "requires") for each in operands(entry, _CONDITIONS)]
        effects = [each for entry in entries(node, "ensures") for each in operands(entry, {"and"})]
        made = [each for value in effects + node.all("let") for each in descendants(value) if created_type(each)]
        created = (self.module.record(each.parts[0].value.text) for each in made)
        return Rule(
            self.module,
            node,
            triggers=_events(triggers),
            emits=_events(effects),
            awaits=[fact for each in triggers for fact in self.awaited(each)],
            requires=[fact for each in conditions for fact in self.required(each)],
            writes=[fact for each in effects + made for fact in self.written(each)],
            creates=[each.node for record in created if record for each in (record, record.base) if each],
        )

    def awaited(self, trigger: Node) -> Iterator[Fact]:
        if trigger.kind == "named" and trigger.value.kind in STATE_CHANGES:
            member, value = trigger.value.parts
            if found := self.names.fields.get(member):
                yield Fact(trigger.text, found, self.literal(value), trigger.value)

    def required(self, condition: Node) -> Iterator[Fact]:
        if condition.kind not in ("=", "!=", "in", "not in"):
            return
        member, values = condition.parts[0], operands(condition.value, ("set", "list", "|"))
        if values and (found := self.field(member, values[0])):
            allowed = [self.literal(value) for value in values]
            if condition.kind in ("!=", "not in"):
                allowed = [] if None in allowed else [state for state in found.states if state not in allowed]
            yield from (Fact(path_of(member.value), found, value, condition) for value in allowed)

    def written(self, effect: Node) -> Iterator[Fact]:
        if effect.kind == "=" or effect.kind in STATE_CHANGES:
            member, value = effect.parts
            if found := self.field(member, value):
                yield Fact(path_of(member.value) or "?", found, self.literal(value), effect)
        elif created_type(effect):
            for argument in effect.all("named"):
                if found := self.names.fields.get(argument):
                    yield Fact("", found, self.literal(argument.value), argument)

    def field(self, member: Node, value: Node) -> Field | None:
        """A subject of unknown type is recognised by a state that only one entity has."""
        if member.kind not in MEMBERS:
            return None
        candidates = self.by_state.get((member.text, value.text), [])
        return self.names.fields.get(member) or (candidates[0] if len(candidates) == 1 else None)

    def literal(self, value: Node) -> str | None:
        is_literal = value.kind in ("name", "quoted", "constant") and value not in self.names.variables
        return value.text if is_literal else None
