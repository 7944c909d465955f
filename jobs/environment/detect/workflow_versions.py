"""Read which versions of a language a repository's workflows set up for their tests."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from jobs.config.files import Files, table, tables
from jobs.environment.detect.version_files import version_in
from jobs.environment.detect.workflows import EXPRESSION, WorkflowJob, own_action, workflow_jobs

_INPUTS = {"python": "python-version", "nodejs": "node-version", "go": "go-version", "rust": "toolchain"}
_IMAGES = {"python": "python", "nodejs": "node", "go": "golang", "rust": "rust"}
_INSTALLS = {
    "python": re.compile(r"\buv python (?:install|pin) +([\d.]+|\$\{\{.*?\}\})"),
    "rust": re.compile(r"\brustup (?:default|override set) +([\w.-]+|\$\{\{.*?\}\})"),
}
_RUST_ACTION = re.compile(r"/rust-toolchain@(\d+\.[\d.]+|stable|beta|nightly\S*)")
_READ_AS_MANIFESTS = ("package.json", "pyproject.toml", "Pipfile", "go.mod", "go.work")


def tested_versions(files: Files, package: str) -> dict[str, str]:
    """Map each version on which CI runs tests to its workflow. An expression that only GitHub can work out is kept."""
    return {
        version.strip(): job.path
        for job in workflow_jobs(files)
        if job.test_steps
        for value in _set_up_by_steps(files, package, job) or _in_the_image(package, job)
        for version in value.splitlines()
        if version.strip()
    }


def _set_up_by_steps(files: Files, package: str, job: WorkflowJob) -> list[str]:
    return [
        value
        for step, inputs in _steps(files, job)
        for written in _asked_for_by(files, package, step)
        for value in _values(job, _with_inputs(written, inputs))
    ]


def _in_the_image(package: str, job: WorkflowJob) -> list[str]:
    """Read the version from the language's own image, if the job runs in it."""
    container = job.job.get("container")
    images = _values(job, str(table(container).get("image", container)))
    return [tag[1] for image in images if (tag := re.search(rf"(?:^|/){_IMAGES[package]}:(\d[\d.]*)", image))]


def _steps(files: Files, job: WorkflowJob) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield a job's steps and those of the repository's own actions that it uses, each with what `inputs` holds."""
    of_the_workflow = _defaults(table(job.workflow, "on", "workflow_call", "inputs"))
    for step in job.steps:
        if action := own_action(step, files):
            inputs = _defaults(table(action, "inputs")) | table(step, "with")
            yield from ((inner, inputs) for inner in tables(table(action, "runs").get("steps")))
        else:
            yield step, of_the_workflow


def _defaults(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: table(described).get("default") for name, described in inputs.items()}


def _asked_for_by(files: Files, package: str, step: dict[str, Any]) -> list[str]:
    given = table(step, "with")
    version, file = given.get(_INPUTS[package]), given.get(f"{_INPUTS[package]}-file")
    if version and isinstance(version, str):
        return [version]
    if isinstance(file, str) and not file.endswith(_READ_AS_MANIFESTS):
        return [version_in(files, package, posixpath.normpath(file)) or ""]
    if package == "rust" and "uses" in step:
        return _RUST_ACTION.findall(str(step["uses"]))
    return _INSTALLS[package].findall(str(step.get("run"))) if package in _INSTALLS else []


def _with_inputs(text: str, inputs: Mapping[str, Any]) -> str:
    def value_of(expression: re.Match[str]) -> str:
        value = inputs.get(expression[1].removeprefix("inputs."))
        return value if isinstance(value, str) else expression[0]

    return EXPRESSION.sub(value_of, text)


def _values(job: WorkflowJob, text: str) -> list[str]:
    return job.values(text) or [text]
