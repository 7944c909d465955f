"""`trueloop spec`: the spec language from the command line."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import click

from bot.cli.spec_files import SUFFIX, find, load_version, load_with_imports
from jobs import allium
from jobs.allium import Diagnostic, Spec

_EXCERPT_WIDTH = 120

paths_argument = click.argument("paths", nargs=-1, type=click.Path(exists=True))
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


@click.group()
def spec() -> None:
    """Check, plan, analyse or compare Allium specs.

    PATHS are files, or folders to search for .allium files. The default is the current folder.
    """


@spec.command()
@paths_argument
@json_option
def check(paths: tuple[str, ...], as_json: bool) -> None:
    """Report errors and warnings. Exits 1 if there are errors."""
    report = Report(paths)
    if as_json:
        report.print_json()
    else:
        _print_diagnostics(report.spec, report.diagnostics)
        report.print_summary(_count(len(report.diagnostics) - len(report.errors), "warning"))
    sys.exit(bool(report.errors))


@spec.command()
@paths_argument
@json_option
def plan(paths: tuple[str, ...], as_json: bool) -> None:
    """List what tests must show. Exits 1 if there are errors."""
    report = Report(paths)
    obligations = [each for each in report.spec.obligations if each.path in report.paths]
    if as_json:
        report.print_json(obligations=obligations)
    else:
        for each in obligations:
            _say(f"{each.id}  {each.path}:{each.line}  {each.fingerprint}", bold=True)
            _say(f"    {each.description}")
        _print_diagnostics(report.spec, report.errors)
        report.print_summary(_count(len(obligations), "obligation"))
    sys.exit(bool(report.errors))


@spec.command()
@paths_argument
@json_option
def analyse(paths: tuple[str, ...], as_json: bool) -> None:
    """Look for deadlocks, conflicts and dead ends. Exits 1 if there are findings or errors."""
    report = Report(paths)
    findings = [each for each in report.spec.findings if each.path in report.paths]
    if as_json:
        report.print_json(findings=findings)
    else:
        for each in findings:
            _say(f"{each.path}:{each.line}: {each.type}: {each.message}", fg="yellow")
            _excerpt(report.spec, each.path, each.line)
        _print_diagnostics(report.spec, report.errors)
        report.print_summary(_count(len(findings), "finding"))
    sys.exit(bool(report.errors or findings))


@spec.command()
@click.argument("old", default="HEAD")
@click.argument("new", default=".")
@json_option
def diff(old: str, new: str, as_json: bool) -> None:
    """Say what changed in meaning from OLD (HEAD) to NEW (the current folder). Exits 1 if either has errors.

    Each is a file, a folder, a git revision, or REVISION:PATH.
    """
    before, after = load_version(old), load_version(new)
    if not (before.files or after.files):
        raise click.UsageError(f"There are no {SUFFIX} files in {old} or in {new}.")
    changes = allium.diff(before, after)
    if as_json:
        files = _files(after.files, diagnostics=after.diagnostics, obligations=after.obligations)
        _print_json({**_plain(changes), "files": files, "old_errors": before.errors})
    elif before.errors or after.errors:
        for name, version in ((old, before), (new, after)):
            if version.errors:
                _say(f"Cannot compare, as {name} has {_count(len(version.errors), 'error')}:")
                _print_diagnostics(version, version.errors)
    else:
        for sentence in changes.sentences or ["Nothing changes in meaning."]:
            _say(sentence)
        groups = (changes.obligations_added, changes.obligations_changed, changes.obligations_removed)
        for verb, obligations in zip(("added", "changed", "removed"), groups, strict=True):
            if obligations:
                click.echo(f"\n{_count(len(obligations), 'obligation')} {verb}:")
                for each in obligations:
                    _say(f"    {each.id}")
    sys.exit(bool(before.errors or after.errors))


class Report:
    """A spec, and the files of it that were asked about."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = dict.fromkeys(find(paths or ["."]))
        if not self.paths:
            raise click.UsageError(f"There are no {SUFFIX} files in {', '.join(paths) or 'this folder'}.")
        self.spec = load_with_imports(self.paths)
        # An import that does not parse would silently weaken every answer, so it is reported too.
        self.paths |= {each.path: None for each in self.spec.errors if each.code == "syntax"}
        self.diagnostics = [each for each in self.spec.diagnostics if each.path in self.paths]
        self.errors = [each for each in self.diagnostics if each.severity == "error"]

    def print_json(self, **results: Iterable[Any]) -> None:
        _print_json({"files": _files(self.paths, diagnostics=self.diagnostics, **results)})

    def print_summary(self, result: str) -> None:
        click.echo(f"{_count(len(self.paths), 'file')}: {_count(len(self.errors), 'error')}, {result}.")


def _files(paths: Iterable[str], **results: Iterable[Any]) -> list[Mapping[str, object]]:
    """Every command gives every key; those that it does not work out are empty."""
    grouped = defaultdict(list)
    for name, items in results.items():
        for each in items:
            grouped[each.path, name].append(each)
    keys = ("diagnostics", "obligations", "findings")
    return [{"path": path} | {key: grouped[path, key] for key in keys} for path in paths]


def _print_json(document: Mapping[str, object]) -> None:
    click.echo(json.dumps(document, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value)
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _print_diagnostics(spec: Spec, diagnostics: Iterable[Diagnostic]) -> None:
    for each in diagnostics:
        _say(str(each), fg="red" if each.severity == "error" else "yellow")
        _excerpt(spec, each.path, each.line, each.column)


def _excerpt(spec: Spec, path: str, line: int, column: int = 0) -> None:
    start = max(0, column - _EXCERPT_WIDTH + 20)
    if text := spec.lines[path][line - 1][start : start + _EXCERPT_WIDTH]:
        _say(f"{line:5} | {text}")
        if column:
            click.echo(f"      | {'^':>{column - start}}")


def _say(text: str, fg: str | None = None, bold: bool | None = None) -> None:
    """A spec's text must not be able to steer the terminal."""
    click.secho("".join(each if each.isprintable() else " " for each in text), fg=fg, bold=bold)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
