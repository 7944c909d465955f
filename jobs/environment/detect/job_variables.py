"""Work out the variables that a CI job gives its tests, with a dummy for each secret."""

import re
from collections.abc import Mapping
from typing import Any

from jobs.config.files import table
from jobs.environment.detect.workflows import EXPRESSION, WorkflowJob

DUMMY_SECRET = "dummy-value-in-place-of-a-secret-0123456789"  # long, since frameworks refuse a short key

Variables = dict[str, str | None]  # None for a value that only a run on GitHub could tell

_EXPORTS = re.compile(r"""echo +(["']?)(?P<name>\w+)=(?P<value>.*)\1 *>> *"?\$\{?GITHUB_ENV\}?"?""")
_ASSIGNS_AN_EXPRESSION = re.compile(r"""(?<!\S)(?P<name>[A-Z_][A-Z_\d]*)=(["']?)(?P<value>\$\{\{[^}]*\}\})\2(?!\S)""")
_NAMES_A_SECRET = re.compile("SECRET|KEY|TOKEN|PASSWORD|SALT")
_INDEX = re.compile(r"""\[\s*['"]?([\w-]+)['"]?\s*\]""")
_HAS_A_DEFAULT = re.compile(r"(?:(?:secrets|vars)\.\w+\s*\|\|\s*)+'([^']*)'", re.I)
_SERVICE_PORT = re.compile(r"job\.services\.[\w-]+\.ports\.(\d+)")
_SECRET = re.compile(r"(?<![\w.-])(secrets|github\.token)(?![\w-])", re.I)
# A string, or a comparison: a secret that these mention is not the expression's value.
_HOLDS_NO_SECRET = re.compile(r"'[^']*'|(?<![\w.])[\w.]+\s*[!=]=|(?:[!=]=|!)\s*[\w.]+")


def variables_of_tests(job: WorkflowJob) -> Variables:
    """Work out what the job's test steps are given: by the workflow, the job, earlier steps and themselves."""
    written = _shared(job)
    for step in job.test_steps:
        written |= table(step, "env")
        written |= {found["name"]: found["value"] for found in _ASSIGNS_AN_EXPRESSION.finditer(str(step["run"]))}
    return fill_in_all(job, written)


def fill_in_all(job: WorkflowJob, written: Mapping[str, Any]) -> Variables:
    """Work out each of some variables."""
    return {name: fill_in(job, value) for name, value in written.items()}


def known(variables: Mapping[str, str | None]) -> dict[str, str]:
    """Keep the variables that have a value."""
    return {name: value for name, value in variables.items() if value is not None}


def fill_in(job: WorkflowJob, text: object, follow_variables: bool = True) -> str | None:
    """Work out some text's expressions for the job's first run. Return None if one of them needs GitHub."""
    if not isinstance(text, str):
        return None
    for expression in EXPRESSION.finditer(text):
        value = _evaluate(job, expression[1], follow_variables)
        if value is None:
            return None
        text = text.replace(expression[0], value)
    return None if "${{" in text else text


def _evaluate(job: WorkflowJob, expression: str, follow_variables: bool) -> str | None:
    if default := _HAS_A_DEFAULT.fullmatch(expression):
        return default[1]
    expression = _INDEX.sub(r".\1", expression)  # `a['b']` is `a.b`
    if port := _SERVICE_PORT.fullmatch(expression):
        return port[1]
    if _SECRET.search(_HOLDS_NO_SECRET.sub("", expression)):
        return DUMMY_SECRET
    context, _, name = expression.partition(".")
    if context == "matrix":
        return job.first_combination.get(name)
    if context == "env" and follow_variables:
        return fill_in(job, job.env.get(name) or _shared(job).get(name), follow_variables=False)
    return None


def _shared(job: WorkflowJob) -> dict[str, Any]:
    """Return the job's variables, and those that steps write to GITHUB_ENV.

    One that depends on a condition has no value. Nor has one that a shell works out, unless it is a secret.
    """
    written = job.env
    for step, line in job.lines:
        if not (export := _EXPORTS.fullmatch(line)):
            continue
        name = export["name"]
        if "if" in step:
            written.setdefault(name, None)
        elif re.search("[$`]", EXPRESSION.sub("", export["value"])):
            written[name] = DUMMY_SECRET if _NAMES_A_SECRET.search(name) else None
        else:
            written[name] = export["value"].strip()
    return written
