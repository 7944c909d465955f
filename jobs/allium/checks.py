"""Diagnostics of a file that parses. The codes are the reference checker's, so that `-- allium-ignore` carries over."""

import re
from collections.abc import Iterator
from itertools import chain

from jobs.allium.behaviour import Behaviour
from jobs.allium.lifecycles import check_lifecycles
from jobs.allium.model import Diagnostic
from jobs.allium.modules import Module, Record, alternatives
from jobs.allium.names import Names
from jobs.allium.spelling import Speller, listing
from jobs.allium.tree import (
    COMPARISONS,
    LOGIC,
    MEMBERS,
    RECORDS,
    REFERENCES,
    STATE_CHANGES,
    Node,
    clauses,
    created_type,
    descendants,
    entries,
    operands,
    statements,
)

_BUILT_IN_TYPES = ["String", "Integer", "Decimal", "Boolean", "Timestamp", "Duration", "Any", "Void"]
_BUILT_IN_TYPES += ["List", "Set", "Map", "Sequence"]
_USUAL_SLIPS = {"Int": "Integer", "Float": "Decimal", "Number": "Decimal", "Bool": "Boolean", "Text": "String"}
_USUAL_SLIPS |= {"Date": "Timestamp", "DateTime": "Timestamp", "Array": "List"}
_IGNORE = re.compile(r"\s*--\s*allium-ignore\s+([\w.,\-\s]+)$")


def check(modules: list[Module], names: Names, behaviour: Behaviour) -> list[Diagnostic]:
    """A file that does not parse gets only its syntax errors: the rest would be their echoes."""
    speller = Speller()
    sound = {module.path: module for module in modules if module.source.parses}
    found = list(names.diagnostics)
    for module in sound.values():
        found += Checker(module, speller, behaviour).file()
        found += check_lifecycles(module, names, behaviour)
    kept = {each for each in found if each.path in sound and not _is_ignored(each, sound[each.path])}
    return sorted(kept.union(*(module.source.diagnostics for module in modules)))


def _is_ignored(diagnostic: Diagnostic, module: Module) -> bool:
    directive = _IGNORE.match(module.source.lines[diagnostic.line - 2]) if diagnostic.line > 1 else None
    return bool(directive and {"all", diagnostic.code} & set(directive[1].replace(",", " ").split()))


class Checker:
    def __init__(self, module: Module, speller: Speller, behaviour: Behaviour) -> None:
        self.module = module
        self.speller = speller
        self.behaviour = behaviour
        local = (node.text for kind in (*sorted(RECORDS), "enum", "actor") for node in module.all(kind))
        self.types = dict.fromkeys(chain(_BUILT_IN_TYPES, local, module.aliases))

    def file(self) -> Iterator[Diagnostic]:
        module = self.module
        yield from self.declarations()
        for record in module.records.values():
            yield from self.record(record)
        for rule in module.all("rule"):
            yield from chain(self.triggers(rule), self.rule_types(rule), self.lets(rule))
        for surface in module.all("surface"):
            yield from self.surface(surface)
        for default in module.all("default"):
            yield from self.literal(module.record_of(default.parts[0]), default.value)
        for node in chain.from_iterable(map(descendants, module.source.declarations)):
            if node.kind == "list":
                yield from self.elements(node)
            elif node.kind == "qualified":
                yield from self.imported(node, *node.text.split("/"))
            elif node.kind in MEMBERS and node.text[0].isupper() and node.value.kind == "name":
                yield from self.imported(node.value, node.value.text, node.text)

    def declarations(self) -> Iterator[Diagnostic]:
        module = self.module
        for use in (use for use, target in module.imports.items() if not target):
            message = f'"{use.text}" is not among the files being read, so names from it are not checked.'
            yield module.warning(use, "use.unresolvedPath", message)
        for node in module.all("deferred"):
            if not re.search(r'"|https?://|-- see:', module.source.lines[node.line - 1]):
                message = f"Say where `{node.text}` is specified, with `-- see: path` on the same line."
                yield module.warning(node, "deferred.missingLocationHint", message)
        parameters = [item for block in module.all("config") if not block.text for item in block.all("field")]
        for siblings in (chain(*module.declared.values()), parameters, *(each.all("field") for each in module.records)):
            seen: dict[tuple[str, str], Node] = {}
            for node in siblings:
                if (first := seen.setdefault((node.kind, node.text), node)) is not node:
                    message = f"`{node.text}` is already declared on line {first.line}."
                    yield module.warning(node, "definition.duplicate", message)

    def record(self, record: Record) -> Iterator[Diagnostic]:
        for field in record.fields.values():
            if field.node.kind == "function":
                continue
            for name in operands(field.value, {"generic", "|", "optional"}):
                yield from self.type(name, "type.undefinedReference", strict=record.node.kind != "variant")
            if field.value.kind == "with":
                yield from self.type(field.value.parts[0], "type.undefinedReference", strict=False)
            if record.node.kind == "entity" and not field.presence:
                yield from self.discriminator(record, field.value)

    def type(self, name: Node, code: str, strict: bool) -> Iterator[Diagnostic]:
        if name.kind != "name" or not name.is_capitalised or name.text in self.types:
            return
        aliases = [alias for alias, home in self.module.aliases.items() if home and name.text in home.declared]
        if aliases and not strict:
            return
        if meant := f"{aliases[0]}/{name.text}" if aliases else _USUAL_SLIPS.get(name.text):
            hint = f"Did you mean `{meant}`?"
        else:
            advice = f"If it exists elsewhere, add `external entity {name.text} {{}}`."
            hint = self.speller.hint(name.text, self.types, advice)
        message = f"The type `{name.text}` is not declared. {hint}"
        yield self.module.diagnostic(name, "error" if strict else "warning", code, message)

    def discriminator(self, record: Record, value: Node) -> Iterator[Diagnostic]:
        names = alternatives(value)
        capitalised = [name for name in names if name.is_capitalised]
        if len(names) < 2 or not capitalised:
            return
        variants = {variant.name for variant in record.variants}
        if len(capitalised) < len(names):
            message = "Use capitalised names for variants or lower-case names for enum values, not both."
            yield self.module.error(value, "sum.invalidDiscriminator", message)
        elif not variants:
            message = f"Capitalised values name variants, and `{record.name}` has none. Write an enum in lower case."
            yield self.module.error(value, "sum.v1InlineEnum", message)
        else:
            for name in (name for name in names if name.text not in variants):
                message = f"Declare `variant {name.text} : {record.name}`, or take `{name.text}` off this list."
                yield self.module.error(name, "sum.discriminatorUnknownVariant", message)

    def triggers(self, rule: Node) -> Iterator[Diagnostic]:
        for clause in clauses(rule, "when"):
            triggers = operands(clause.value, {"or"})
            typed = [each for trigger in triggers if trigger.kind == "call" for each in trigger.all("named")]
            if not all(map(_is_trigger, triggers)):
                message = (
                    "A trigger is an event, as in `OrderPlaced(order)`, or a binding, as in `order: Order.created`"
                )
                message += ", `order: Order.status becomes paid` or `order: Order.due_at <= now`."
                yield self.module.error(clause, "rule.invalidTrigger", message)
            elif typed:
                message = f"A trigger's parameters are bare names. Write `{typed[0].text}` without what follows it."
                yield self.module.error(typed[0], "rule.invalidTrigger", message)
            if clause.value.kind == "named" and clause.value.value.kind == "name":
                yield from self.never_bound(rule, clause.value.text)
        for keyword in ("when", "ensures"):
            if not clauses(rule, keyword):
                yield self.module.warning(rule, "rule.missingClause", f"Rule `{rule.text}` has no `{keyword}:`.")

    def never_bound(self, rule: Node, name: str) -> Iterator[Diagnostic]:
        for clause in clauses(rule, "requires") + clauses(rule, "ensures"):
            if any(each.kind == "name" and each.text == name for each in descendants(clause)):
                message = f"`{name}` is not bound, as the trigger does not say what happens to it."
                yield self.module.error(clause, "rule.undefinedBinding", message)
                return

    def rule_types(self, rule: Node) -> Iterator[Diagnostic]:
        """An undeclared type is an error at the head of a statement, and a warning further in."""
        for clause in chain(*(clauses(rule, keyword) for keyword in ("when", "requires", "ensures"))):
            heads = operands(clause.value, LOGIC | {"block", "named"})
            heads = [head.parts[0] if head.kind == "call" or head.kind in STATE_CHANGES else head for head in heads]
            strict = {head.value for head in heads if head.kind == "." and not self.is_deferred(head)}
            others = {written for each in descendants(clause) if (written := created_type(each))}
            if clause.text == "when":
                others |= {each.value for each in descendants(clause) if each.kind == "."}
            for name in sorted(strict | others, key=lambda name: (name.line, name.first.column)):
                yield from self.type(name, "rule.undefinedTypeReference", name in strict)

    def is_deferred(self, member: Node) -> bool:
        return bool(self.module.find(f"{member.value.text}.{member.text}", "deferred"))

    def lets(self, rule: Node) -> Iterator[Diagnostic]:
        seen: dict[str, Node] = {}
        items = (item for part in rule.parts for item in statements(part))
        for node in chain.from_iterable(statements(item.value) if item.kind == "clause" else [item] for item in items):
            if node.kind == "let" and node.text != "_" and (first := seen.setdefault(node.text, node)) is not node:
                message = f"`{node.text}` is already bound on line {first.line}. Give this one another name."
                yield self.module.error(node, "let.duplicateBinding", message)

    def surface(self, surface: Node) -> Iterator[Diagnostic]:
        module = self.module
        for entry in entries(surface, "related"):
            name = entry.parts[0] if entry.kind == "call" else entry
            if name.kind == "name" and not module.find(name.text, "surface"):
                hint = self.speller.hint(name.text, (each.text for each in module.all("surface")), "Declare it.")
                yield module.error(name, "surface.relatedUndefined", f"There is no surface `{name.text}`. {hint}")
        for name in (entry.value for entry in entries(surface, "contracts")):
            if name.kind == "name" and not module.find(name.text, "contract"):
                hint = self.speller.hint(name.text, (each.text for each in module.all("contract")), "Declare it.")
                yield module.warning(name, "reference.unknownName", f"There is no contract `{name.text}`. {hint}")

    def literal(self, record: Record | None, value: Node) -> Iterator[Diagnostic]:
        if not record or value.kind != "object":
            return
        for entry in value.parts:
            if not (field := record.members.get(entry.text)):
                hint = self.speller.hint(entry.text, record.members, "Declare it, or leave it out.")
                message = f"`{record.name}` declares no field `{entry.text}`. {hint}"
                yield self.module.error(entry, "default.unknownField", message)
            elif entry.value.kind == "list" and not entry.value.parts and not _is_list(field.type):
                message = f"`[]` is an empty list, and `{field}` is not a `List`. An empty set is `{{}}`."
                yield self.module.error(entry.value, "list.emptyListNoElementType", message)
            else:
                yield from self.literal(field.record.module.record_of(field.type), entry.value)

    def elements(self, node: Node) -> Iterator[Diagnostic]:
        kinds = {"boolean" if each.text in ("true", "false") else each.kind for each in node.parts}
        if len(mixed := kinds & {"boolean", "string", "number", "duration", "quoted"}) > 1:
            message = f"The elements of a list share one type, and this one mixes {listing(sorted(mixed))} values."
            yield self.module.error(node, "list.mixedElementTypes", message)

    def imported(self, node: Node, alias: str, name: str) -> Iterator[Diagnostic]:
        module = self.module
        if alias not in module.aliases:
            hint = self.speller.hint(alias, module.aliases, f'Add `use "./{alias}.allium" as {alias}`.')
            message = f"`{name}` is taken from `{alias}`, which is not the alias of any import. {hint}"
            yield module.error(node, "reference.undefinedImportedAlias", message)
        elif (home := module.aliases[alias]) and name[0].isupper() and not self.offers(home, name):
            hint = self.speller.hint(name, home.declared)
            yield module.warning(node, "reference.unknownName", f"{home.path} has no `{name}`. {hint}".rstrip())

    def offers(self, home: Module, name: str) -> bool:
        declares = name in home.declared or home.record_called(name) is not None
        return declares or name in self.behaviour.events[home] or not home.source.parses


def _is_trigger(node: Node) -> bool:
    if node.kind == "call":
        return node.parts[0].kind in REFERENCES | {"."}
    if node.kind == "named":
        return node.value.kind in STATE_CHANGES | COMPARISONS | {"."}
    if node.kind in STATE_CHANGES:  # another file's entity may be watched without a binding
        return node.parts[0].kind == "." and node.parts[0].value.kind == "qualified"
    return node.kind in COMPARISONS and node.parts[0].kind == "."


def _is_list(written: Node) -> bool:
    return written.kind == "generic" and written.parts[0].text == "List"
