"""Whether two rules' conditions rule each other out, as `due_at <= now` and `now < due_at` do."""

from jobs.allium.behaviour import Rule
from jobs.allium.modules import Field
from jobs.allium.names import Names
from jobs.allium.tree import MEMBERS, Node, entries, path_of

# Each comparison in terms of `<` or `=`: that operator, whether the sides swap, and whether it then holds.
_PLAINLY = {
    "<": ("<", False, True),
    ">": ("<", True, True),
    ">=": ("<", False, False),
    "<=": ("<", True, False),
    "=": ("=", False, True),
    "!=": ("=", False, False),
    "in": ("in", False, True),
    "not in": ("in", False, False),
}


class Guard:
    """What is certain whenever a rule fires. Fields go by their entity, so bindings may be named differently."""

    def __init__(self, rule: Rule, names: Names) -> None:
        self.names = names
        # A parameter has no written type, but the state that is required of it tells which entity it is.
        self.subjects = {fact.subject: fact.field.record for fact in rule.requires}
        self.certain: set[tuple[str, bool]] = set()
        self.values: dict[str, str] = {}  # of enum fields
        pending = [(each, True) for each in entries(rule.node, "when") + entries(rule.node, "requires")]
        while pending:
            pending += self.learn(*pending.pop())

    def excludes(self, other: "Guard") -> bool:
        contradicts = any((claim, not holds) in other.certain for claim, holds in self.certain)
        return contradicts or any(other.values.get(field, value) != value for field, value in self.values.items())

    def learn(self, condition: Node, holds: bool) -> list[tuple[Node, bool]]:
        """Note a condition, and return what follows from it."""
        kind, parts = condition.kind, condition.parts
        if kind in ("named", "block", "exists") or (kind, holds) in (("and", True), ("or", False)):
            return [(part, holds) for part in parts]
        if kind in ("not", "not exists"):
            return [(condition.value, not holds)]
        if kind in _PLAINLY:
            operator, swaps, plain = _PLAINLY[kind]
            left, right = reversed(parts) if swaps else parts
            if operator == "=" and right.text in ("true", "false"):
                return [(left, (holds == plain) == (right.text == "true"))]
            self.certain.add((f"{self.wording(left)} {operator} {self.wording(right)}", holds == plain))
            field = self.field(left)
            if operator == "=" and holds == plain and field and right.text in field.states:
                self.values[str(field)] = right.text
            return []
        claim = (self.wording(condition), holds)
        is_new = claim not in self.certain
        self.certain.add(claim)
        field = self.field(condition)
        return [(field.value, holds)] if is_new and field and field.is_computed else []

    def field(self, node: Node) -> Field | None:
        record = self.subjects.get(path_of(node.value)) if node.kind in MEMBERS else None
        return self.names.fields.get(node) or (record.members.get(node.text) if record else None)

    def wording(self, node: Node) -> str:
        if node.kind != "named" and (field := self.field(node)):
            return str(field)
        return f"({node.kind} {node.text} {' '.join(map(self.wording, node.parts))})"
