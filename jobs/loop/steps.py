"""What a run can do next."""

from dataclasses import dataclass
from typing import Literal

from jobs.loop.records import Reason

# Each of these is one engine turn.
Phase = Literal["enter", "elicit", "distill", "tend", "propagate", "implement", "weed", "interpret", "merge"]

Chore = Literal[
    "open",  # pin the base
    "update",  # bring in the base
    "prepare",  # the policy gate and the preflight
    "announce",  # an entry that needs no engine to choose it
    "draft",  # put the spec, or an empty commit, on the branch
    "cut",
    "assign",
    "await",  # slices are running: nothing to do until one ends
    "verify",
    "reveal",  # held-out tests that failed twice
    "join",  # held-out tests that caught something become part of the suite
    "tick",
    "keep",  # put unverified work on the branch
    "deliver",
    "land",
]


@dataclass(frozen=True)
class End:
    reason: Reason
    detail: str = ""


Step = Phase | Chore | End
