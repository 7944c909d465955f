"""Check runs and commit statuses."""

from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from bot.playground.standin import pushes
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.commits import describe
from bot.playground.standin.rest.fields import CheckText, Filled
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import accounts, checks
from bot.playground.standin.state import App, CheckRun, Status, User
from bot.playground.standin.wire import Json, Refusal, found, invalid
from bot.playground.standin.world import World

Conclusion = Literal["action_required", "cancelled", "failure", "neutral", "success", "skipped", "timed_out"]
Sha = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]


class Annotation(Body):
    path: Filled
    start_line: int
    end_line: int
    start_column: int | None = None
    end_column: int | None = None
    annotation_level: Literal["notice", "warning", "failure"]
    message: CheckText
    title: Annotated[str, Field(max_length=255)] | None = None
    raw_details: CheckText | None = None

    @model_validator(mode="after")
    def in_order(self) -> Self:
        if self.end_line < self.start_line:
            raise ValueError("end_line must not be before start_line")
        if (self.start_column or self.end_column) and self.start_line != self.end_line:
            raise ValueError("columns are allowed only within one line")
        return self


class Output(Body):
    title: str
    summary: CheckText
    text: CheckText | None = None
    annotations: Annotated[tuple[Annotation, ...], Field(max_length=50)] = ()


class Button(Body):
    label: Annotated[str, Field(max_length=20)]
    identifier: Annotated[str, Field(max_length=20)]
    description: Annotated[str, Field(max_length=40)]


class CheckRunChange(Body):
    name: Filled | None = None
    status: Literal["queued", "in_progress", "completed"] | None = None
    conclusion: Conclusion | None = None
    external_id: str | None = None
    details_url: str | None = None
    started_at: AwareDatetime | None = None
    completed_at: AwareDatetime | None = None
    output: Output | None = None
    actions: Annotated[list[Button], Field(max_length=3)] | None = None


class NewCheckRun(CheckRunChange):
    name: Filled
    head_sha: Sha


class NewStatus(Body):
    state: Literal["error", "failure", "pending", "success"]
    context: str = "default"
    description: Annotated[str, Field(max_length=140)] | None = None
    target_url: str | None = None


def press(world: World, run: CheckRun, user: User, identifier: str | None) -> None:
    """Presses one of a check run's buttons, or with no identifier its Re-run link. Only its own App hears of it."""
    repo = run.suite.repo
    if not repo.allows(user, "write") and user is not run.suite.app.bot:
        raise Refusal(403, f"Must have write access to {repo.full_name}.")
    if run.status != "completed":
        raise Refusal(422, "A check run shows its buttons only once it is completed")
    if identifier and all(button["identifier"] != identifier for button in run.actions):
        raise Refusal(422, f"The check run has no button {identifier!r}")
    fields = {"requested_action": {"identifier": identifier}} if identifier else {}
    action = "requested_action" if identifier else "rerequested"
    world.emit("check_run", action, repo, user, run.suite.app, check_run=checks.run(run), **fields)


def _app(call: Call) -> App:
    if call.caller.app is None:
        raise Refusal(403, "You must authenticate via a GitHub App.")
    return call.caller.app


def _run(call: Call) -> CheckRun:
    return found(call.repo.check_runs.get(call.id))


def _own_run(call: Call) -> CheckRun:
    if _run(call).suite.app is not _app(call):
        raise Refusal(403, "Invalid app_id: the check run belongs to another App")
    return _run(call)


def _apply(call: Call, run: CheckRun, change: CheckRunChange) -> Json:
    if (change.status == "completed" or change.completed_at) and not (change.conclusion or run.conclusion):
        raise invalid("CheckRun", "conclusion", "conclusion is required when a check run is completed", "missing_field")
    if run.conclusion and change.status not in (None, "completed"):
        raise invalid("CheckRun", "status", "a completed check run cannot be reopened; create a new one")
    for name, value in change.model_dump(exclude={"output", "head_sha"}).items():
        if value is not None:
            setattr(run, name, value)
    if output := change.output:
        run.title, run.summary, run.text = output.title, output.summary, output.text
        run.annotations += [annotation.model_dump() for annotation in output.annotations]
    if change.conclusion:
        run.status, run.completed_at = "completed", change.completed_at or call.now

    world, repo, is_new = call.world, call.repo, run.id not in call.repo.check_runs
    repo.check_runs[run.id] = run
    shape = checks.run(run)
    if is_new:
        world.emit("check_run", "created", repo, call.user, check_run=shape)
    if change.conclusion:
        world.emit("check_run", "completed", repo, call.user, check_run=shape)
        if shape["check_suite"]["status"] == "completed":
            world.emit("check_suite", "completed", repo, call.user, check_suite=shape["check_suite"])
        pushes.merge_what_is_ready(world, repo)
    return shape


@route("POST ~/check-runs", "checks", status=201)
def create_run(call: Call) -> Json:
    app, asked = _app(call), call.parse(NewCheckRun)
    suite = pushes.suite_for(call.world, call.repo, app, call.commit(asked.head_sha, 422))
    return _apply(call, CheckRun(suite, asked.name, started_at=call.now, created_at=call.now), asked)


@route("PATCH ~/check-runs/{id}", "checks")
def update_run(call: Call) -> Json:
    return _apply(call, _own_run(call), call.parse(CheckRunChange))


@route("GET ~/check-runs/{id}", "checks")
def get_run(call: Call) -> Json:
    return checks.run(_run(call))


@route("GET ~/check-runs/{id}/annotations", "checks")
def list_annotations(call: Call) -> Reply:
    run = _run(call)
    files = f"{call.repo.html_url}/blob/{run.suite.head_sha}"
    return call.page(run.annotations, lambda annotation: {**annotation, "blob_href": f"{files}/{annotation['path']}"})


@route("POST ~/check-runs/{id}/rerequest", "checks", status=201)
def rerequest_run(call: Call) -> Json:
    press(call.world, _own_run(call) if call.caller.app else _run(call), call.user, None)
    return {}


@route("POST ~/check-suites/{id}/rerequest", "checks", status=201)
def rerequest_suite(call: Call) -> Json:
    suite = call.find(call.repo.suites.values())
    if call.caller.app not in (None, suite.app):
        raise Refusal(403, "Invalid app_id: the check suite belongs to another App")
    suite.updated_at = call.now
    call.world.emit("check_suite", "rerequested", call.repo, call.user, suite.app, check_suite=checks.suite(suite))
    return {}


@route("GET ~/actions/jobs/{id}/logs", "actions")
def get_job_log(call: Call) -> Reply:
    """As on GitHub, the log itself is at an address that needs no token."""
    return Reply(302, headers={"location": call.world.upload(found(_run(call).log).encode(), "text/plain")})


@route("GET ~/commits/{ref}/check-runs", "checks")
def list_runs(call: Call) -> Reply:
    latest, query = call.choice("filter", "latest", "all") == "latest", call.query
    runs = [
        run
        for run in call.repo.runs_on(call.commit(call.params["ref"], 422), latest)
        if query.get("check_name") in (None, run.name)
        and query.get("status") in (None, run.status)
        and query.get("app_id") in (None, str(run.suite.app.id))
    ]
    return call.page(sorted(runs, key=lambda run: -run.id), checks.run, under="check_runs")


@route("GET ~/commits/{ref}/check-suites", "checks")
def list_suites(call: Call) -> Reply:
    sha, repository = call.commit(call.params["ref"], 422), accounts.repository(call.repo)
    suites = [suite for suite in call.repo.suites.values() if suite.head_sha == sha]
    return call.page(suites, lambda suite: {**checks.suite(suite), "repository": repository}, under="check_suites")


@route("POST ~/statuses/{sha}", "statuses", status=201)
def create_status(call: Call) -> Json:
    repo, sha = call.repo, call.commit(call.params["sha"], 422)
    repo.statuses.append(Status(sha, call.user, **call.parse(NewStatus).model_dump(), created_at=call.now))
    shape, commit = checks.status(repo, repo.statuses[-1]), describe(call, repo.store.commit(sha))
    branches = [
        {"name": name, "commit": {"sha": sha, "url": commit["url"]}, "protected": bool(repo.rules_for(name))}
        for name, tip in repo.store.branches().items()
        if tip == sha
    ]
    call.world.emit(
        "status", None, repo, call.user, **shape, sha=sha, name=repo.full_name, commit=commit, branches=branches
    )
    pushes.merge_what_is_ready(call.world, repo)
    return shape


@route("GET ~/commits/{ref}/statuses", "statuses")
def list_statuses(call: Call) -> Reply:
    sha = call.commit(call.params["ref"])
    statuses = [status for status in reversed(call.repo.statuses) if status.sha == sha]
    return call.page(statuses, lambda status: checks.status(call.repo, status))


@route("GET ~/commits/{ref}/status", "statuses")
def get_combined_status(call: Call) -> Json:
    repo, sha = call.repo, call.commit(call.params["ref"])
    statuses = repo.statuses_on(sha)
    states = {status.state for status in statuses}
    return {
        "state": "failure" if states & {"error", "failure"} else "success" if states == {"success"} else "pending",
        "sha": sha,
        "total_count": len(statuses),
        "statuses": [checks.status(repo, status) for status in statuses],
        "repository": accounts.repository(repo),
        "commit_url": f"{repo.url}/commits/{sha}",
        "url": f"{repo.url}/commits/{sha}/status",
    }
