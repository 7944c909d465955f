"""The part of a Makefile or a justfile that some targets depend on."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

_VARIABLE = re.compile(r"(?:override\s+)?([\w.-]+)\s*(?::{1,3}|[?+!])?=\s*(.*)")
_RULE = re.compile(r"@?([^:=#\s][^:#]*?)\s*::?(?!=)([^;]*)(?:;(.*))?")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)|\{\{\s*([\w-]+)")
_EXPANSION = re.compile(r"\$[({]([\w.-]+)[)}]|\{\{\s*([\w-]+)\s*\}\}")
_ALWAYS = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL", ".RECIPEPREFIX", "VPATH", "PATH")
_DIRECTIVE = re.compile(r"(?:-?include|export|unexport|ifn?eq|ifn?def|else|endif|define|set|import|mod|alias)\b")


@dataclass
class Recipes:
    lines: list[str] = field(default_factory=list)  # equal for two files that make these targets alike
    commands: list[str] = field(default_factory=list)
    includes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)  # targets that a file of the same name would satisfy


def recipes(text: str, targets: Collection[str]) -> Recipes:
    """An empty target stands for the default one."""
    rules: dict[str, list[str]] = defaultdict(list)
    needs: dict[str, list[str]] = defaultdict(list)
    variables: dict[str, list[str]] = defaultdict(list)
    found = Recipes()
    current: list[str] = []
    for line in text.replace("\\\n", " ").splitlines():
        bare = line.strip()
        if not bare or bare.startswith("#"):
            continue
        if line[0] in " \t" and current and (line[0] == "\t" or not _DIRECTIVE.match(bare)):
            for name in current:
                rules[name].append(bare)
        elif not _DIRECTIVE.match(bare) and (variable := _VARIABLE.fullmatch(bare)):
            variables[variable[1]].append(variable[2])
            current = []
        elif not _DIRECTIVE.match(bare) and (rule := _RULE.fullmatch(bare)):
            current = rule[1].split()
            for name in current:
                needs[name] += rule[2].partition("#")[0].split()
                rules[name] += [rule[3].strip()] if rule[3] else []
        else:
            found.lines.append(bare)
            found.includes += bare.split()[1:] if bare.lstrip("-").startswith("include") else []

    def expand(text: str) -> str:
        for _ in range(5):
            text = _EXPANSION.sub(lambda m: " ".join(variables.get(m[1] or m[2], [m[1] or ""])), text)[:10_000]
        return text

    default = variables.get(".DEFAULT_GOAL") or [name for name in needs if name[0] != "."][:1]
    implicit = [name for name in needs if name != ".PHONY" and (name[0] == "." or "%" in name or "$" in name)]
    reached = [*(name for target in sorted(targets) for name in ([target] if target else default)), *implicit]
    seen: set[str] = set()
    for name in reached:
        if name not in seen and name in needs:
            seen.add(name)
            reached += expand(" ".join(needs[name])).split()
            # A list of source files grows with the project; only other targets say what is run.
            steps = [need for need in needs[name] if need in needs or "$" in need or "=" in need or name[0] == "."]
            found.lines += [f"{name}: {' '.join(steps)}", *rules[name]]
            found.commands += [expand(command).lstrip("@-+ ").replace("$$", "$") for command in rules[name]]
            found.files += [] if name in needs.get(".PHONY", ()) else [name]
    used = [*_ALWAYS, *(a or b for a, b in _REFERENCE.findall("\n".join(found.lines)))]
    used += [word for line in found.lines if _DIRECTIVE.match(line) for word in line.split()]
    for name in used:
        if values := variables.get(name) and name not in seen and variables[name]:
            seen.add(name)
            used += [a or b for a, b in _REFERENCE.findall(" ".join(values))]
            if not all(
                re.fullmatch(r"[\w./-]+\.(?:c|cc|cpp|h|o|go|rs)", word) for word in " ".join(values).split() or "?"
            ):
                found.lines.append(f"{name} = {values}")
    return found
