"""What each name refers to. One walk over a file finds what every construct reads, and the names that nothing declares.

Trigger parameters have no written types. One takes the type that a surface passes under its name, or else that of the
entity that it is named after. Where a type stays unknown, nothing is reported.
"""

import re
from collections import ChainMap, defaultdict
from dataclasses import dataclass, field

from jobs.allium.model import Diagnostic, Severity
from jobs.allium.modules import Field, Module, Record
from jobs.allium.spelling import Speller, listing
from jobs.allium.tree import (
    ARITHMETIC,
    COMPARISONS,
    LOGIC,
    MEMBERS,
    REFERENCES,
    STATE_CHANGES,
    Node,
    created_type,
    operands,
)

_KEEP_TYPE = {"first", "last", "unique"}
_BUILT_IN = _KEEP_TYPE | {"count", "any", "all", "add", "remove", "created"}
_MENTION = re.compile(r"\b(?:(\w+)/config\.)?(\w+)")
_TESTS = STATE_CHANGES | {"=", "!=", "in", "not in"}
# The reference reports an unbound name only under these. Elsewhere we warn, so that what it accepts stays valid.
_STRICT = COMPARISONS | LOGIC | ARITHMETIC | {"not", "exists", "not exists", "in", "not in", "call", "named", "=>"}
_STRICT |= {"block", "let", "if", "branch", "else", "for"}


@dataclass
class Names:
    """An owner is a declaration, a config parameter or a field."""

    reads: dict[Node, set[Node]] = field(default_factory=lambda: defaultdict(set))  # owner: other owners
    untyped: dict[Node, set[str]] = field(default_factory=lambda: defaultdict(set))  # owner: fields of unknown records
    fields: dict[Node, Field] = field(default_factory=dict)  # an expression: the field that it names
    variables: set[Node] = field(default_factory=set)  # names that are bound, and so are not enum values
    diagnostics: list[Diagnostic] = field(default_factory=list)


@dataclass(slots=True)
class Scope:
    bound: ChainMap[str, Record | None]
    subjects: tuple[Record | None, ...] = ()  # whose fields go by their bare names, innermost first

    def inner(self, bound: dict[str, Record | None]) -> "Scope":
        return Scope(self.bound.new_child(bound), self.subjects)

    def about(self, subject: Record | None) -> "Scope":
        return Scope(self.bound, (subject, *self.subjects))


def resolve(modules: list[Module]) -> Names:
    names, speller = Names(), Speller()
    for module in modules:
        Resolver(module, names, speller).file()
    return names


class Resolver:
    owner: Node

    def __init__(self, module: Module, names: Names, speller: Speller) -> None:
        self.module = module
        self.names = names
        self.speller = speller
        self.instances: dict[str, Node] = {}  # the `given` or `default` that declares each
        self.globals: dict[str, Record | None] = {}
        for block in module.all("given"):
            for item in block.all("field"):
                self.instances[item.text], self.globals[item.text] = block, module.record_of(item.value)
        for default in module.all("default"):
            self.instances[default.text], self.globals[default.text] = default, module.record_of(default.parts[0])

    def file(self) -> None:
        for node in self.module.source.declarations:
            self.owner = node
            scope = Scope(ChainMap({}, self.globals))
            if record := self.module.records.get(node):
                self.record(record, scope.about(record))
            elif node.kind == "config":
                for parameter in node.all("field"):
                    self.parameter(parameter, node.text, scope)
            elif node.kind not in ("use", "enum"):
                self.items(node.parts, scope)

    def record(self, record: Record, scope: Scope) -> None:
        for item in record.node.parts:
            self.owner = item
            self.names.reads[record.node].add(item)
            if item.kind == "function":
                self.visit(item.value, scope.inner({each.text: None for each in item.parts[0].parts}))
            elif item.kind == "transitions":
                self.graph(record, item)
            else:
                self.visit(item, scope)

    def graph(self, record: Record, graph: Node) -> None:
        if status := self.field(record, graph, graph.text):
            for state in operands(graph, {"transitions", "edge"}):
                self.state(status, state)

    def parameter(self, parameter: Node, alias: str, scope: Scope) -> None:
        self.owner = parameter
        self.visit(parameter.value, scope)
        if alias and (overridden := self.config(self.module.aliases.get(alias), parameter)):
            self.names.reads[overridden].add(parameter)

    def items(self, items: tuple[Node, ...], scope: Scope) -> None:
        """The items of a rule or surface see each other's bindings, whatever their order."""
        scope = scope.inner({item.text: None for item in items if item.kind == "let"})
        for item in sorted(items, key=lambda item: item.text not in ("when", "facing", "context")):
            if item.kind == "clause" and item.text == "when":
                self.trigger(item.value, scope)
            elif item.kind == "clause" and item.value.kind == "named":
                scope.bound[item.value.text] = self.module.party(item.value.value)
                self.visit(item.value.value, scope)
            elif item.kind == "let":
                scope.bound[item.text] = self.visit(item.value, scope)
            else:
                self.visit(item, scope)

    def trigger(self, trigger: Node, scope: Scope) -> None:
        for each in operands(trigger, LOGIC):
            if each.kind == "named":
                root = each.value
                while root.parts:
                    root = root.parts[0]
                scope.bound[each.text] = self.module.record_of(root)
                self.visit(each.value, scope.about(scope.bound[each.text]))
            elif each.kind == "call":
                self.visit(each.parts[0], scope)
                for parameter in each.parts[1:]:
                    name = (parameter.value if parameter.kind == "optional" else parameter).text
                    passed = self.module.passed.get((each.parts[0].text, name))
                    scope.bound[name] = passed or self.module.record_called(name)
            else:
                self.visit(each, scope)

    def visit(self, node: Node, scope: Scope, strict: bool = False) -> Record | None:
        """Resolve the names under a node, and return the record that it yields, if that is known."""
        kind, parts = node.kind, node.parts
        if kind in REFERENCES:
            return self.reference(node, scope)
        if kind in MEMBERS:
            return self.member(node, scope, strict and kind == ".")
        if kind in ("prose", "string"):
            self.mentions(node.text)
        if not parts:
            return scope.subjects[-1] if node.text == "this" and scope.subjects else None
        strict = strict and kind in _STRICT
        match kind:
            case "clause":
                self.visit(node.value, scope, node.text in ("requires", "ensures"))
            case "call":
                return self.call(node, scope, strict)
            case "lookup":
                record = self.visit(parts[0], scope)
                self.arguments(record, parts[1:], scope, strict)
                return record
            case "where" | "with":
                record = self.visit(parts[0], scope)
                self.visit(parts[1], scope.about(record))
                return record
            case "->":
                source = self.visit(parts[0], scope)
                return self.visit(parts[1], scope if parts[0].kind == "parameters" else scope.about(source))
            case "for":
                element = self.visit(parts[1], scope, strict)
                variables = parts[0].parts
                inner = scope.inner({each.text: element if len(variables) == 1 else None for each in variables})
                for condition in parts[2:-1]:
                    self.visit(condition, inner.about(element))
                self.visit(node.value, inner, strict)
            case "=>":
                self.visit(node.value, scope.inner({parts[0].text: None}))
            case "block" if any(part.kind == "clause" for part in parts):
                self.items(parts, scope)
            case "block":
                inner = scope.inner({})
                for part in parts:
                    record = self.visit(part, inner, strict)
                    if part.kind == "let":
                        inner.bound[part.text] = record
            case "|" if not any(part.is_capitalised for part in parts):
                pass  # enum values, which may be spelled like fields
            case _:
                records = [self.visit(part, scope, strict) for part in parts]
                if kind in _TESTS and (tested := self.names.fields.get(parts[0])):
                    self.values(tested, parts[1])
                return records[0] if kind in ("let", "optional", "??") else None
        return None

    def reference(self, node: Node, scope: Scope) -> Record | None:
        name = node.text
        if name in scope.bound:
            self.names.variables.add(node)
            if name in self.instances:
                self.read(self.instances[name])
            return scope.bound[name]
        for depth, subject in enumerate(scope.subjects):
            if subject is None:
                self.names.untyped[self.owner].add(name)
            elif (found := subject.members.get(name)) and None in scope.subjects[:depth]:
                self.read(found.node)  # unless the nearer, unknown subject has such a field too
            elif found:
                return self.use(node, found)
        if node.kind == "name" and not node.is_capitalised:
            if name in self.module.config:
                self.read(self.module.config[name])
            return None
        if name not in self.module.declared:
            paths = [home.path for home in self.module.imported if name in home.declared]
            if len(paths) > 1:
                self.report(node, "use.ambiguousReference", f"`{name}` is in {listing(paths)}. Write `alias/{name}`.")
        self.names.reads[self.owner].update(self.module.lookup(name))
        if record := self.module.record(name) or self.module.record_called(name):
            self.read(record.node)
        return record

    def mentions(self, prose: str) -> None:
        """Prose that names a config parameter depends on it."""
        for alias, name in _MENTION.findall(prose):
            home = self.module.aliases.get(alias) if alias else self.module
            if home and name in home.config:
                self.read(home.config[name])

    def member(self, node: Node, scope: Scope, strict: bool, called: bool = False) -> Record | None:
        head = node.value
        if head.kind in REFERENCES and head.text not in scope.bound:
            alias, _, name = head.text.rpartition("/")
            if name == "config" and not any(each and name in each.members for each in scope.subjects):
                if parameter := self.config(self.module.aliases.get(alias) if alias else self.module, node):
                    self.read(parameter)
                return None
            self.names.reads[self.owner].update(self.module.lookup(f"{head.text}.{node.text}"))
            if name in self.module.aliases and (node.text[0].isupper() or node.text == "config"):
                self.names.reads[self.owner].update(self.module.lookup(f"{name}/{node.text}"))
            elif self.owner.kind == "rule" and not (alias or head.is_capitalised or scope.subjects):
                hint = self.speller.hint(name, scope.bound, "Bind it in `when:`, with `let`, or in `given`.")
                message = f"Rule `{self.owner.text}` uses `{name}`, which nothing binds. {hint}"
                self.report(head, "rule.undefinedBinding", message, "error" if strict else "warning")
        record = self.visit(head, scope)
        if record is None:
            self.names.untyped[self.owner].add(node.text)
        elif node.text in record.members or not (called or node.text in _BUILT_IN):
            found = self.field(record, node, node.text)
            return self.use(node, found) if found else None
        return record if node.text in _KEEP_TYPE else None

    def call(self, node: Node, scope: Scope, strict: bool) -> Record | None:
        function, *arguments = node.parts
        if written := created_type(node):
            record = self.visit(written, scope)
            self.arguments(record, tuple(arguments), scope, strict, "created")
            return record
        element = None
        if function.kind == "." and function.text in ("any", "all"):
            element = self.visit(function.value, scope)
        elif function.kind in MEMBERS:
            self.member(function, scope, strict=False, called=True)
        else:
            self.visit(function, scope)
            self.names.reads[self.owner].update(self.module.lookup(function.text))
        if lambdas := {each.parts[0].text: element for each in arguments if each.kind == "=>"}:
            scope = scope.inner(lambdas)
        for argument in arguments:
            self.visit(argument.value if argument.kind == "=>" else argument, scope, strict)
        return None

    def arguments(
        self, record: Record | None, given: tuple[Node, ...], scope: Scope, strict: bool, to: str = ""
    ) -> None:
        for argument in given:
            self.visit(argument, scope, strict)
            if record and argument.kind == "named" and (found := self.field(record, argument, argument.text)):
                self.use(argument, found)
                if (to, found.name) != ("created", "status"):  # which has an error of its own
                    self.values(found, argument.value)

    def use(self, node: Node, found: Field) -> Record | None:
        self.names.fields[node] = found
        self.read(found.node)
        source = found.value.parts[0] if found.value.kind == "where" else found.value
        sibling = found.record.members.get(source.text) if source.kind == "name" else None
        return found.record.module.record_of((sibling or found).value)

    def field(self, record: Record, node: Node, name: str) -> Field | None:
        found = record.members.get(name)
        if not found and record.members and not self.module.lookup(f"{record.name}.{name}"):
            hint = self.speller.hint(name, record.members, f"It has {listing(record.members)}.")
            self.report(node, "field.undefinedReference", f"`{record.name}` declares no field `{name}`. {hint}")
        return found

    def values(self, tested: Field, written: Node) -> None:
        for value in operands(written, ("set", "list", "|")):
            if value.kind in ("name", "quoted") and not (value in self.names.variables or value in self.names.fields):
                self.state(tested, value)

    def state(self, status: Field, value: Node) -> None:
        if status.states and value.text not in status.states:
            hint = self.speller.hint(value.text, status.states, f"It can be {listing(status.states, 'or')}.")
            self.report(value, "status.undefinedValue", f"`{status}` has no value `{value.text}`. {hint}")

    def config(self, home: Module | None, node: Node) -> Node | None:
        if home and node.text not in home.config and home.source.parses:
            hint = self.speller.hint(node.text, home.config, "Declare it in a `config` block.")
            self.report(node, "config.undefinedReference", f"There is no config parameter `{node.text}`. {hint}")
        return home.config.get(node.text) if home else None

    def read(self, node: Node) -> None:
        self.names.reads[self.owner].add(node)

    def report(self, node: Node, code: str, message: str, severity: Severity = "warning") -> None:
        self.names.diagnostics.append(self.module.diagnostic(node, severity, code, message))
