from pathlib import Path
from textwrap import dedent

from jobs.allium import load

LOCKERS = (Path(__file__).parent / "fixtures" / "lockers.allium").read_text(encoding="utf-8")


def spec(text="", **others):
    """A spec of `main.allium` and any other files, each given its version marker."""
    files = {"main": text, **others}
    return load({f"{name}.allium": "-- allium: 3\n" + dedent(body).lstrip("\n") for name, body in files.items()})


def edited(*pairs):
    text = LOCKERS
    for old, new in pairs:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def lockers(*pairs):
    return load({"lockers.allium": edited(*pairs)})


def codes(diagnostics):
    return [each.code.removeprefix("allium.") for each in diagnostics]


def fingerprints(loaded):
    return {each.id: each.fingerprint for each in loaded.obligations}
