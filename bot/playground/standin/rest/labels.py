"""A repository's labels, and those on an issue."""

from typing import Annotated

from pydantic import Field

from bot.playground.standin import threads
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.fields import LabelName
from bot.playground.standin.rest.issues import EITHER, NamedLabel, label_names
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import issues
from bot.playground.standin.state import Label
from bot.playground.standin.wire import Json, found, invalid


class NewLabel(NamedLabel):
    color: Annotated[str, Field(pattern="^[0-9a-fA-F]{6}$")] = "ededed"
    description: Annotated[str, Field(max_length=100)] | None = None


class Labels(Body):
    labels: list[LabelName | NamedLabel]


def _named(call: Call) -> Label:
    return found(call.repo.label(call.params["name"]), "Label does not exist")


def _asked(call: Call) -> list[str]:
    if call.body.lstrip().startswith(b"["):  # GitHub takes the bare list too
        call.body = b'{"labels":%b}' % call.body
    return label_names(call.parse(Labels).labels)


def _relabel(call: Call, names: list[str]) -> list[Json]:
    call.require_on(call.issue, "write", "triage")
    threads.set_labels(call.world, call.issue, call.user, names)
    return [issues.label(call.repo, label) for label in call.issue.labels]


@route("GET ~/labels", EITHER)
def list_labels(call: Call) -> Reply:
    return call.page(call.repo.labels, lambda label: issues.label(call.repo, label))


@route("POST ~/labels", EITHER, status=201)
def create_label(call: Call) -> Json:
    asked = call.parse(NewLabel)
    if call.repo.label(asked.name):
        raise invalid("Label", "name", "name already exists", "already_exists")
    call.repo.labels.append(Label(asked.name, asked.color, asked.description, created_at=call.now))
    return issues.label(call.repo, call.repo.labels[-1])


@route("GET ~/labels/{name}", EITHER)
def get_label(call: Call) -> Json:
    return issues.label(call.repo, _named(call))


@route("GET ~/issues/{number}/labels", EITHER)
def list_issue_labels(call: Call) -> Reply:
    return call.page(call.issue.labels, lambda label: issues.label(call.repo, label))


@route("POST ~/issues/{number}/labels", EITHER, role="triage")
def add_labels(call: Call) -> list[Json]:
    return _relabel(call, [label.name for label in call.issue.labels] + _asked(call))


@route("PUT ~/issues/{number}/labels", EITHER, role="triage")
def set_labels(call: Call) -> list[Json]:
    return _relabel(call, _asked(call))


@route("DELETE ~/issues/{number}/labels/{name}", EITHER, role="triage")
def remove_label(call: Call) -> list[Json]:
    label = _named(call)
    found(label if label in call.issue.labels else None, "Label does not exist")
    return _relabel(call, [other.name for other in call.issue.labels if other is not label])
