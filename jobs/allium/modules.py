"""What each file declares, and how `use` joins the files."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from jobs.allium.model import Diagnostic, Severity
from jobs.allium.parser import Source, parse
from jobs.allium.tokens import QUOTED, STRING
from jobs.allium.tree import RECORDS, REFERENCES, Node, clauses, entries, operands

_COMMENT = re.compile(rf"({STRING}|{QUOTED})|--.*")
_SPACE = re.compile(rf"({STRING}|{QUOTED})|\s+")


@dataclass(eq=False)
class Field:
    record: "Record"
    node: Node

    @property
    def name(self) -> str:
        return self.node.text

    def __str__(self) -> str:
        return f"{self.record.name}.{self.name}"

    @cached_property
    def presence(self) -> tuple[str, list[str]] | None:
        """The `status` and the states of `Type when status = a | b`."""
        match self.node.value:
            case Node("when", _, (_, Node("=", _, (Node("name", status), states)))) if names := alternatives(states):
                return status, [name.text for name in names]
        return None

    @cached_property
    def value(self) -> Node:
        return self.node.value.parts[0] if self.presence else self.node.value

    @cached_property
    def type(self) -> Node:
        return self.value.value if self.value.kind == "optional" else self.value

    @cached_property
    def is_computed(self) -> bool:
        """Whether it follows from other fields, as a relationship, a projection or a derived value does."""
        return self.node.kind == "function" or not (self.type.is_capitalised or self.type.kind in ("|", "generic"))

    @cached_property
    def states(self) -> dict[str, Node]:
        """Its possible values, if it is an inline or a named enum."""
        if self.type.kind == "|":
            values = [each.value if each.kind == "optional" else each for each in self.type.parts]
        else:
            enum = self.record.module.find(self.type.text, "enum") if self.type.is_capitalised else None
            values = list(enum.parts) if enum else []
        return {value.text: value for value in values if value.kind in ("name", "quoted")}


def alternatives(node: Node) -> list[Node]:
    return [each for each in operands(node, {"|"}) if each.kind == "name"]


class Record:
    """A declaration that has fields: an entity, a value or a variant."""

    def __init__(self, module: "Module", node: Node) -> None:
        self.module = module
        self.node = node
        self.name = node.text
        self.fields = {item.text: Field(self, item) for item in node.parts if item.kind in ("field", "function")}
        self.graphs = {graph.text: graph for graph in node.all("transitions")}
        self.variants: list[Record] = []
        self.base: Record | None = None

    @cached_property
    def members(self) -> dict[str, Field]:
        """The fields that an instance can have: its own, its base's, and behind a type guard its variants'."""
        family = [*self.variants, *filter(None, [self.base]), self]
        return {name: each for record in family for name, each in record.fields.items()}

    @cached_property
    def lifecycles(self) -> list[Field]:
        named = [each for name, each in self.fields.items() if name == "status" or name in self.graphs]
        return [each for each in named if each.states and not any(state[0].isupper() for state in each.states)]


@dataclass(eq=False)
class Module:
    source: Source
    imports: dict[Node, "Module | None"] = field(default_factory=dict)  # None if the file is not among ours

    def __post_init__(self) -> None:
        self.path = self.source.path
        self.declared: dict[str, list[Node]] = defaultdict(list)
        self.by_kind: dict[str, list[Node]] = defaultdict(list)
        for node in self.source.declarations:
            self.by_kind[node.kind].append(node)
            if node.kind not in ("use", "open question", "config", "given"):
                self.declared[node.text].append(node)
        self.records = {node: Record(self, node) for node in self.source.declarations if node.kind in RECORDS}

    def all(self, kind: str) -> list[Node]:
        return self.by_kind.get(kind, [])

    @cached_property
    def aliases(self) -> dict[str, "Module | None"]:
        return {use.value.text: module for use, module in self.imports.items() if use.parts}

    @cached_property
    def imported(self) -> list["Module"]:
        return list(dict.fromkeys(filter(None, self.imports.values())))

    @cached_property
    def config(self) -> dict[str, Node]:
        return {item.text: item for block in self.all("config") if not block.text for item in block.all("field")}

    @cached_property
    def _spellings(self) -> dict[str, Record]:
        """Records by their singular and plural names, without regard to case or underscores."""
        records = [record for module in [*self.imported, self] for record in module.records.values()]
        plurals = {plural: record for record in records for plural in _plurals(record.name.lower())}
        return plurals | {record.name.lower(): record for record in records}

    def homes(self, name: str) -> tuple[list["Module"], str]:
        """The files that may declare a name, nearest first, and what they would call it."""
        alias, _, bare = name.rpartition("/")
        if alias:
            return list(filter(None, [self.aliases.get(alias)])), bare
        return [self, *self.imported], bare

    def lookup(self, name: str) -> list[Node]:
        homes, bare = self.homes(name)
        return next((home.declared[bare] for home in homes if bare in home.declared), [])

    def find(self, name: str, *kinds: str) -> Node | None:
        return next((node for node in self.lookup(name) if node.kind in kinds), None)

    def record(self, name: str) -> Record | None:
        homes, bare = self.homes(name)
        found = (home.records.get(node) for home in homes for node in home.declared.get(bare, ()))
        return next(filter(None, found), None)

    def record_called(self, name: str) -> Record | None:
        """The record that `Orders`, `order` or `order_line` stands for."""
        homes, bare = self.homes(name)
        return homes[0]._spellings.get(bare.replace("_", "").lower()) if homes else None

    def record_of(self, written: Node) -> Record | None:
        """The record of a written type. A collection counts as its element."""
        match written:
            case Node("optional" | "with" | "where", _, (inner, *_)):
                return self.record_of(inner)
            case Node("generic", _, (Node("name", "Set" | "List" | "Sequence"), element)):
                return self.record_of(element)
        return self.record(written.text) if written.kind in REFERENCES else None

    def party(self, written: Node) -> Record | None:
        """The record of a written type, or the one that an actor is identified by."""
        if actor := self.find(written.text, "actor"):
            return next((self.record_of(each.value) for each in clauses(actor, "identified_by")), None)
        return self.record_of(written)

    @cached_property
    def passed(self) -> dict[tuple[str, str], Record]:
        """The record that a surface passes to a trigger, by the trigger's name and the argument's."""
        passed = {}
        for surface in self.all("surface"):
            bindings = entries(surface, "facing") + entries(surface, "context")
            types = {each.text: self.party(each.value) for each in bindings if each.kind == "named"}
            for call in (each for each in entries(surface, "provides") if each.kind == "call"):
                for argument in call.parts[1:]:
                    written = argument.value if argument.kind == "named" else argument
                    if record := self.party(written) or (written.kind == "name" and types.get(written.text)):
                        passed[call.parts[0].text, argument.text] = record
        return passed

    def diagnostic(self, node: Node, severity: Severity, code: str, message: str) -> Diagnostic:
        token = node.last if node.kind in (".", "?.") else node.first
        return Diagnostic(self.path, token.line, token.column, severity, f"allium.{code}", message)

    def error(self, node: Node, code: str, message: str) -> Diagnostic:
        return self.diagnostic(node, "error", code, message)

    def warning(self, node: Node, code: str, message: str) -> Diagnostic:
        return self.diagnostic(node, "warning", code, message)

    def text(self, node: Node) -> str:
        """A node as it was written."""
        lines = self.source.lines[node.first.line - 1 : node.last.line]
        if len(lines) == 1:
            return lines[0][node.first.column - 1 : node.last.end - 1]
        return "\n".join([lines[0][node.first.column - 1 :], *lines[1:-1], lines[-1][: node.last.end - 1]])

    def quote(self, node: Node) -> str:
        """A node on one line, without comments. Braces stand for what indentation showed."""
        match node:
            case Node("block", _, parts):
                return "; ".join(map(self.quote, parts))
            case Node("if", _, branches):
                return " else ".join(map(self.quote, branches))
            case Node("branch", _, (condition, body)):
                return f"if {self.quote(condition)} {{ {self.quote(body)} }}"
            case Node("else", _, (body,)):
                return f"{{ {self.quote(body)} }}"
            case Node("for", _, (variables, *source, body)):
                over = " where ".join(map(self.quote, source))
                return f"for {self.quote(variables)} in {over} {{ {self.quote(body)} }}"
            case Node("clause", keyword, (value,)):
                return f"{keyword}: {self.quote(value)}"
        if node.first.line == node.last.line:
            return self.text(node)
        return _SPACE.sub(lambda match: match[1] or " ", _COMMENT.sub(r"\1", self.text(node)))


def _plurals(name: str) -> list[str]:
    return [name + "s", name + "es", name.removesuffix("y") + "ies", name.replace("person", "people")]


def imported_path(importer: str, use: Node) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(importer), use.text))


def link(files: Mapping[str, str]) -> list[Module]:
    modules = [Module(parse(path, text)) for path, text in sorted(files.items())]
    by_path = {posixpath.normpath(module.path): module for module in modules}
    for module in modules:
        module.imports.update({use: by_path.get(imported_path(module.path, use)) for use in module.all("use")})
    for module in modules:
        for node in module.all("variant"):
            variant = module.records[node]
            if base := module.record(node.parts[0].text):
                variant.base = base
                base.variants.append(variant)
    return modules
