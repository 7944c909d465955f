"""From the file's text to its model, with every mistake said in the file's own terms."""

from difflib import get_close_matches

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from jobs.config import model
from jobs.config.document import Document, read_yaml
from jobs.config.problems import ConfigError, Place, Problem, quoted, suggest

_SECTIONS: dict[str, type[model.Section]] = {
    "at the top level": model.Configuration,
    "in a check": model.CheckSection,
    "in a blueprint": model.BlueprintSection,
    "in `setup`": model.SetupSection,
    "in a stage": model.StageSection,
    "in `derive`": model.DeriveSection,
}

# What other tools call our keys.
_SYNONYMS = {
    "run": ("command", "cmd", "shell", "script"),
    "cwd": ("working_directory", "directory", "dir", "workdir"),
    "needs": ("depends_on", "requires", "after"),
    "flaky": ("retries", "retry"),
    "env": ("environment",),
    "setup": ("install",),
    "source": ("from", "from_stage"),
    "base_branch": ("base", "branch"),
}

_EXPECTED = {
    "bool": "`true` or `false`",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "string": "text",
    "tuple": "a list",
    "dict": "names with values, as in `name: value`",
    "model": "keys with values, as in `key: value`",
}


def parse(text: str) -> tuple[model.Configuration, Document]:
    document = read_yaml(text)
    version = str(document.data.get("version")) if isinstance(document.data, dict) else ""
    if version.isdecimal() and float(version) > model.VERSION:
        # Before anything else: the keys of a newer format are not mistakes.
        message = (
            f"This file has format version {version[:20]}, and this Trueloop reads {model.VERSION}. Upgrade Trueloop."
        )
        raise ConfigError(Problem("error", message, document.line(("version",))))
    try:
        return model.Configuration.model_validate(document.data), document
    except ValidationError as invalid:
        problems = (Problem("error", _say(error), document.line(error["loc"])) for error in invalid.errors()[:200])
        raise ConfigError(*sorted(problems, key=lambda problem: problem.line or 0)) from None


def _say(error: ErrorDetails) -> str:
    place, kind = error["loc"], error["type"]
    if kind == "extra_forbidden":
        return _unknown_key(str(place[-1]), _where(place[:-1]))
    subject = quoted(".".join(key for key in place if isinstance(key, str) and key != "[key]")) if place else "The file"
    if kind == "missing":
        return f"{subject} is missing."
    if kind == "value_error":
        return f"{subject}: {error['ctx']['error']}."
    expected = _EXPECTED.get(kind.partition("_")[0]) or error["msg"].removeprefix("Input should be ").replace("'", "`")
    given = f", not {quoted(error['input'])}" if isinstance(error["input"], str) else ""
    return f"{subject} must be {expected}{given}."


def _where(place: Place) -> str:
    match place:
        case ("setup",):
            return "in `setup`"
        case ("checks", _):
            return "in a check"
        case ("blueprints", _):
            return "in a blueprint"
        case (*_, "stages", _):
            return "in a stage"
        case (*_, "derive"):
            return "in `derive`"
    return "at the top level"


def _unknown_key(key: str, where: str) -> str:
    known, plain = _SECTIONS[where].model_fields, key.lower().replace("-", "_")
    synonyms = {word: ours for ours, theirs in _SYNONYMS.items() if ours in known for word in theirs}
    meant = next((synonyms[word] for word in get_close_matches(plain[:80], synonyms, n=1, cutoff=0.85)), plain)
    home = next((place for place, section in _SECTIONS.items() if meant in section.model_fields), None)
    advice = f"It belongs {home}." if home and meant not in known else suggest(meant, known)
    return f"Unknown key {quoted(key)} {where}. {advice}"
