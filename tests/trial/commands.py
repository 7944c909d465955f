"""The subcommands of scripts/trial."""

import signal
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import click

from bot.cli.terminal import errors_as_messages, printable
from jobs.settings import Settings
from tests.trial.case import Case, prepare
from tests.trial.hidden_tests import passes_hidden_tests
from tests.trial.judge import judge
from tests.trial.score import score
from tests.trial.sides import continue_loop, start_loop, take_plain_turn

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)

folder_argument = click.argument("folder", type=FOLDER)
engine_option = click.option("--engine", required=True, envvar="TRUELOOP_ENGINE", help="As for `trueloop run`.")
sandbox_option = click.option("--no-sandbox", is_flag=True, help="Run the repository's code with no isolation.")


@click.group()
@click.pass_context
def main(context: click.Context) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that temporary folders are removed
    context.with_resource(errors_as_messages())


@main.command("prepare")
@click.argument("repository", type=FOLDER)
@click.argument("fix_commit")
@click.argument("issue_file", type=FILE)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--config", type=FILE, help="Commit this as .github/trueloop.yml, where detection will not do.")
def prepare_command(repository: Path, fix_commit: str, issue_file: Path, folder: Path, config: Path | None) -> None:
    """Copy a local REPOSITORY as it was before FIX_COMMIT, and keep the fix and its tests aside."""
    case = prepare(repository, fix_commit, issue_file, folder, config)
    click.echo(f"Prepared {case.folder} at {case.base}.")


@main.command()
@folder_argument
@sandbox_option
def check(folder: Path, no_sandbox: bool) -> None:
    """See that the hidden tests pass on the fix, and fail without it."""
    case, settings = _open(folder), _settings(no_sandbox)
    if not passes_hidden_tests(case, "fix", settings):
        raise click.ClickException(f"The hidden tests fail on the fix. See {folder / 'fix.log'}.")
    if passes_hidden_tests(case, "tests", settings):
        raise click.ClickException("The hidden tests pass without the fix.")
    click.echo("The hidden tests pass on the fix, and fail without it.")


@main.command()
@folder_argument
@engine_option
@sandbox_option
def run(folder: Path, engine: str, no_sandbox: bool) -> None:
    """Run Trueloop on the issue, until it ends or has questions."""
    _show(start_loop(_open(folder), _announce(engine), no_sandbox))


@main.command()
@folder_argument
@click.argument("answers", nargs=-1, required=True, metavar="N TEXT [N TEXT]...")
def answer(folder: Path, answers: tuple[str, ...]) -> None:
    """Answer the run's questions, as the fix did, and go on."""
    if len(answers) % 2:
        raise click.UsageError("Give each answer as a number and a text.")
    case = _open(folder)
    case.record_answers(dict(zip(answers[::2], answers[1::2], strict=True)))
    _show(continue_loop(case, "answer", *answers))


@main.command()
@folder_argument
@click.argument("names", nargs=-1, required=True)
def allow(folder: Path, names: tuple[str, ...]) -> None:
    """Accept what a guard refused, and go on."""
    _show(continue_loop(_open(folder), "allow", *names))


@main.command()
@folder_argument
def resume(folder: Path) -> None:
    """Go on with a run that was interrupted."""
    _show(continue_loop(_open(folder), "resume"))


@main.command()
@folder_argument
@engine_option
@sandbox_option
@click.option("--without-answers", is_flag=True, help="Give it, and so the judge, the issue alone.")
def plain(folder: Path, engine: str, no_sandbox: bool, without_answers: bool) -> None:
    """Resolve the issue in one turn, with the answers given so far."""
    case = _open(folder)
    answers = [] if without_answers else case.answers()
    take_plain_turn(case, _settings(no_sandbox, engine=_announce(engine)), answers)
    click.echo(f"The plain turn's work is in {folder / 'plain.diff'}.")


@main.command("judge")
@folder_argument
@engine_option
@sandbox_option
@click.option("--seed", default=0, help="Decides, with the issue's text, which side is A.")
def judge_command(folder: Path, engine: str, no_sandbox: bool, seed: int) -> None:
    """Have an engine say, blind, which of the two diffs it would merge."""
    verdict = judge(_open(folder), _settings(no_sandbox, engine=_announce(engine)), seed)
    click.echo(f"Preferred: {verdict['preferred']}. A was {verdict['A']}, and B was {verdict['B']}.")
    click.echo(printable(verdict["reasons"]))


@main.command("score")
@click.argument("folders", nargs=-1, required=True, type=FOLDER)
@sandbox_option
def score_command(folders: tuple[Path, ...], no_sandbox: bool) -> None:
    """Run the hidden tests on both sides, and print a Markdown table."""
    click.echo(score([_open(folder) for folder in folders], _settings(no_sandbox)))


def _open(folder: Path) -> Case:
    case = Case(folder)
    if not case.clone.is_dir():
        raise click.ClickException(f"{folder} was not made by `prepare`.")
    return case


def _settings(no_sandbox: bool, **given: Any) -> Settings:
    if no_sandbox:
        given["sandbox"] = False
    return Settings.load(**given)


def _announce(engine: str) -> str:
    """Say where a program's turns go. Return the engine with its path absolute, as the run starts in another folder."""
    kind, _, path = engine.partition(":")
    if kind not in ("command", "replay"):
        return engine
    absolute = Path(path).expanduser().resolve()
    if kind == "command":
        click.echo(f"Turns go to {absolute}. If it relays them, look for their folders in {absolute.parent}.", err=True)
    return f"{kind}:{absolute}"


def _show(report: dict[str, Any]) -> None:
    """Print how a run ended, and the questions that it still has."""
    lines = [f"{report['outcome']} ({report['reason']}) after turn {report['turns']}. {report['detail']}".strip()]
    for question in report["questions"]:
        if question["answer"]:
            continue
        parked = "" if question["blocking"] else " (parked)"
        lines += ["", f"Q{question['number']}{parked}. {question['text']}"]
        if question["detail"]:
            lines.append(question["detail"])
        lines += [f"  {letter}) {text}" for letter, text in zip(ascii_lowercase, question["options"], strict=False)]
        if question["recommendation"]:
            lines.append(f"  Recommended: {question['recommendation']}")
    if report["allowable"]:
        lines.append(f"`allow` takes: {' '.join(report['allowable'])}")
    click.echo(printable("\n".join(lines)))
