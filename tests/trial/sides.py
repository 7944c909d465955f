"""The two sides of the trial: a run of Trueloop, and one plain turn."""

import json
import subprocess
from typing import Any

from pydantic import BaseModel

from jobs.config.run_config import is_allium
from jobs.errors import UserError
from jobs.object_ids import TreeId
from jobs.settings import Settings
from jobs.verify.report_files import is_report_of
from tests.trial.case import Case, diff
from tests.trial.scratch import ScratchClone, describe_checks, describe_issue, scratch_clone, take_turn

PLAIN_PROMPT = """\
Resolve the issue below in the repository in the current folder, as a pull request that its maintainer would be glad to
merge. Follow the project's conventions, add tests and update the docs as fits, and run its checks. Its dependencies are
installed. Leave your change in the working tree, without committing it.

{issue}

{checks}
"""


class PlainResult(BaseModel):
    """What the plain turn may say of its change. Only its edits are judged."""

    summary: str = ""


def start_loop(case: Case, engine: str, no_sandbox: bool) -> dict[str, Any]:
    """Run Trueloop's default blueprint on the issue until it ends or waits, and return its report."""
    options = ["--engine", engine, *(["--no-sandbox"] if no_sandbox else [])]
    case.save("options", {"options": options})
    case.save("answers", {})
    (case.folder / "loop.json").unlink(missing_ok=True)
    return _keep_report(case, _trueloop(case, "run", *options, "--json", "-", stdin=case.issue))


def continue_loop(case: Case, command: str, *arguments: str) -> dict[str, Any]:
    """Give the latest run a command such as `answer`, with the engine that it started with, and return its report."""
    runs = _trueloop(case, "runs", "list", "--no-fetch", "--json")["runs"]
    saved = case.load("options")
    if not runs or not saved:
        raise UserError(f"{case.folder} has no run yet.")
    return _keep_report(case, _trueloop(case, command, *saved["options"], "--json", "--", runs[0]["run"], *arguments))


def take_plain_turn(case: Case, settings: Settings, answers: list[str]) -> None:
    """Have the engine resolve the issue in one turn, knowing these answers about it."""
    prompt = PLAIN_PROMPT.format(issue=describe_issue(case, answers), checks=describe_checks(case))
    with scratch_clone(case, settings) as clone, clone.open(clone.base) as workspace:
        turn = take_turn(settings, workspace, "implement", prompt, PlainResult)
        patch = diff(clone.repo, clone.base, _without_reports(clone, workspace.snapshot()))
    case.save_work("plain", patch, {"answers": answers, "usage": turn.usage.model_dump()})


def _without_reports(clone: ScratchClone, tree: TreeId) -> TreeId:
    """Remove the test reports that running the checks leaves behind, as Trueloop does for its own turns."""
    reporting = [check for check in clone.config.checks if check.report and check.report.path]
    added = [change.path for change in clone.repo.changes(clone.base, tree) if not change.old]
    reports = [path for path in added if any(is_report_of(check, path) for check in reporting)]
    return clone.repo.edit(tree, dict.fromkeys(reports))


def _trueloop(case: Case, *arguments: str, stdin: str = "") -> dict[str, Any]:
    """Run the first `trueloop` on PATH. Its progress goes to our standard error."""
    done = subprocess.run(["trueloop", *arguments], cwd=case.clone, input=stdin, stdout=subprocess.PIPE, text=True)
    if not done.stdout:
        raise UserError(f"`trueloop {arguments[0]}` exited with {done.returncode}, and gave no report.")
    return json.loads(done.stdout)


def _keep_report(case: Case, report: dict[str, Any]) -> dict[str, Any]:
    """Save a run's report and its latest work, delivered or not, less the specs and the decisions."""
    repo = case.repo
    work = report["kept"] or report["head"] or case.base
    changes = repo.changes(case.base, work)
    undone = {each.path: each.old for each in changes if is_allium(each.path) or case.config.is_decision(each.path)}
    case.save_work("loop", diff(repo, case.base, repo.edit(work, undone)), report)
    return report
