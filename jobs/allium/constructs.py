"""The constructs of a spec, their keys, and which depends on which."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jobs.allium.behaviour import Behaviour, Rule
from jobs.allium.model import Construct
from jobs.allium.modules import Module
from jobs.allium.names import Names
from jobs.allium.tree import Node, descendants, entries

_NUMBER = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+(?!\d)|\d[\d_]*)(?:\.\d+)?")
_DEFAULT = re.compile(r"[\w/<>?,|`\s]+?=\s*(.*)")


@dataclass(frozen=True, slots=True)
class Entry:
    module: Module
    node: Node
    kind: str
    name: str
    key: str  # before clashes are settled


def catalogue(modules: list[Module]) -> Iterator[Entry]:
    for module in modules:
        for node in module.source.declarations:
            if node.kind == "config":
                alias = node.text and f"{node.text}/"
                for item in node.all("field"):
                    yield Entry(module, item, "config", alias + item.text, f"{alias}config.{item.text}")
            elif node.kind not in ("use", "open question"):
                yield Entry(module, node, node.kind, node.text or node.kind, node.text or node.kind)


def unique_keys(listed: list[Entry]) -> dict[Node, str]:
    """`Name`; on a clash `rule:Name`, failing that `path:Name`, failing that `path:rule:Name` and a number."""
    forms: list[Callable[[Entry], str]] = [
        lambda each: each.key,
        lambda each: f"{each.kind}:{each.key}",
        lambda each: f"{each.module.path}:{each.key}",
    ]
    keys: dict[Node, str] = {}
    for form in forms:
        counts = Counter(map(form, listed))
        keys |= {each.node: form(each) for each in listed if each.node not in keys and counts[form(each)] == 1}
    repeats = Counter[str]()
    for each in (each for each in listed if each.node not in keys):
        key = f"{each.module.path}:{each.kind}:{each.key}"
        repeats[key] += 1
        keys[each.node] = key if repeats[key] == 1 else f"{key}#{repeats[key]}"
    return keys


def config_value(module: Module, parameter: Node) -> str:
    """The default of `name: Type = default`, the value of `name: value`, and empty if there is only a type."""
    text, value = module.quote(parameter.value), parameter.value
    if default := _DEFAULT.match(text):
        return default[1]
    return "" if value.is_capitalised or value.kind in ("generic", "optional", "|") else text


def describe(
    listed: list[Entry], keys: dict[Node, str], fingerprints: dict[Node, str], names: Names, behaviour: Behaviour
) -> dict[str, Construct]:
    owners = keys | {item: keys[each.node] for each in listed if each.kind != "config" for item in each.node.parts}
    rules = {rule.node: rule for rules in behaviour.rules.values() for rule in rules}
    offered = defaultdict(list)  # a surface depends on the rules that answer what it provides
    for rule in rules.values():
        for sender in (each for event in rule.triggers for each in behaviour.sources(rule.module, event)):
            if sender.kind == "surface":
                offered[sender].append(rule.node)
    constructs = {}
    for each in listed:
        node, key = each.node, keys[each.node]
        used = {read for reader in (node, *node.parts) for read in names.reads.get(reader, ())}
        used.update(_producers(rules[node], behaviour) if node in rules else offered[node])
        constructs[key] = Construct(
            key=key,
            kind=each.kind,
            name=each.name,
            path=each.module.path,
            line=node.line,
            text=textwrap.dedent(" " * (node.first.column - 1) + each.module.text(node)),
            fingerprint=fingerprints[node],
            uses=frozenset(owners[other] for other in used if other in owners) - {key},
            numbers=_numbers(node),
        )
    return constructs


def _producers(rule: Rule, behaviour: Behaviour) -> Iterator[Node]:
    """The rules that must have run before this one can."""
    for event in rule.triggers:
        yield from (sender for sender in behaviour.sources(rule.module, event) if sender.kind == "rule")
    for fact in rule.awaits + rule.requires:
        if fact.value:
            writers = behaviour.writers[fact.field]
            yield from (writer.node for value in (fact.value, None) for writer in writers.get(value, ()))
    for trigger in entries(rule.node, "when"):
        match trigger:
            case Node("named", _, (Node(".", "created", (written,)),)) if record := rule.module.record(written.text):
                yield from (creator.node for creator in behaviour.creators[record.node])


def _numbers(node: Node) -> tuple[str, ...]:
    literals = [each for each in descendants(node) if each.kind in ("number", "duration", "prose", "string")]
    literals.sort(key=lambda each: (each.line, each.first.column))
    found = (re.sub("[_,]", "", number) for each in literals for number in _NUMBER.findall(each.text))
    return tuple(dict.fromkeys(found))
