"""What the App asks of GitHub, and the public names that it uses there."""

import re

PERMISSIONS = {
    "actions": "read",  # the log of a failed job
    "checks": "write",
    "contents": "write",
    "issues": "write",
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
    "statuses": "read",
}

# `installation` and `installation_repositories` come without being asked for.
EVENTS = (
    "check_run",
    "check_suite",
    "issue_comment",
    "issues",
    "merge_group",
    "pull_request",
    "pull_request_review",
    "push",
    "status",
)

LABEL = "trueloop"
VERDICT = "trueloop"  # the overall check run

_BRANCH = re.compile(r"(?:refs/heads/)?trueloop/issue-(\d{1,10})(?:-\d+)?")


def check_name(what: str) -> str:
    return f"{VERDICT} / {what}"


def blueprint_of(label: str) -> str | None:
    """None for a label that is not ours; empty for the plain one."""
    name, _, blueprint = label.partition(":")
    return blueprint.strip() if name.strip().lower() == LABEL else None


def issue_of(branch: str | None) -> int | None:
    """The issue that one of our branches is for."""
    found = _BRANCH.fullmatch(branch or "")
    return int(found[1]) if found else None
