"""The blind review, in which an engine chooses between the two diffs without knowing who made which."""

import random
from typing import Literal

from pydantic import BaseModel

from jobs.settings import Settings
from tests.trial.case import Case
from tests.trial.scratch import describe_checks, describe_issue, scratch_clone, take_turn

PROMPT = """\
You maintain the repository in the current folder. Two pull requests each claim to resolve the issue below. Their diffs
against the current commit are A.diff and B.diff, in the same folder. Read both, and the code that they change. The
dependencies are installed, so you can try each with `git apply`.

Which would you merge? Weigh what you would in any review: whether it resolves the issue, whether it breaks anything,
and the quality of its code, tests and docs, by this project's conventions. Do not count a choice that the issue and the
answers left open. The order of the two means nothing. Say `tie` if you have no real preference.

{issue}

{checks}

Your result has `reasons`, in a few sentences, and `merge`: `A`, `B` or `tie`.
"""


class BlindReview(BaseModel):
    """Which pull request the maintainer would merge, and why."""

    reasons: str
    merge: Literal["A", "B", "tie"]


def draw_order(issue: str, seed: int) -> dict[str, str]:
    """Assign the two sides to A and B. The same issue and seed always give the same order."""
    return dict(zip("AB", random.Random(f"{seed}:{issue}").sample(["loop", "plain"], 2), strict=True))


def judge(case: Case, settings: Settings, seed: int) -> dict[str, str]:
    """Have the engine review both diffs. Save and return its verdict, with the sides named.

    It is told only what the plain turn was, so that neither side is marked down for what it could not know.
    """
    sides = draw_order(case.issue, seed)
    patches = {f"{letter}.diff": case.patch(side) for letter, side in sides.items()}
    issue = describe_issue(case, case.load("plain")["answers"])
    with scratch_clone(case, settings) as clone:
        tree = clone.repo.edit(clone.base, {path: clone.repo.store(patch) for path, patch in patches.items()})
        with clone.open(tree) as workspace:
            prompt = PROMPT.format(issue=issue, checks=describe_checks(case))
            review = take_turn(settings, workspace, "weed", prompt, BlindReview).result
    assert isinstance(review, BlindReview)
    verdict = {"preferred": sides.get(review.merge, "tie"), "reasons": review.reasons, **sides}
    case.save("verdict", verdict)
    return verdict
