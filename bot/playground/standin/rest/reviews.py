"""Reviews, and comments on lines of a diff. A review is always submitted at once: there are no pending ones."""

from typing import Literal

from bot.playground.standin import pushes
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.comments import IssueComment
from bot.playground.standin.rest.fields import Description
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import pulls
from bot.playground.standin.state import Review, ReviewComment
from bot.playground.standin.wire import Json, found, invalid

STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class LineComment(IssueComment):
    path: str | None = None
    line: int | None = None
    side: Literal["LEFT", "RIGHT"] = "RIGHT"
    position: int | None = None
    commit_id: str | None = None
    in_reply_to: int | None = None


class PullRequestReview(Body):
    event: Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]
    body: Description | None = None
    commit_id: str | None = None
    comments: tuple[LineComment, ...] = ()


def _place(review: Review, asked: LineComment) -> Json:
    """Where a comment goes: under the one it answers, or on a line that the diff shows."""
    pull = review.pull
    if asked.in_reply_to:
        parent = found(next((each for each in pull.review_comments if each.id == asked.in_reply_to), None))
        place = {name: getattr(parent, name) for name in ("path", "line", "side", "position", "diff_hunk")}
        return {**place, "in_reply_to": parent.in_reply_to or parent}
    changes = pull.repo.store.changes(pull.fork_point, review.commit_id)
    lines = next((change.lines() for change in changes if change.path == asked.path), [])
    for position, (old, new, _) in enumerate(lines):
        side = asked.side if asked.line else "RIGHT" if new else "LEFT"
        line = new if side == "RIGHT" else old
        if line and (line == asked.line if asked.line else position == asked.position):
            start = max(index for index in range(position) if lines[index][2].startswith("@@"))
            hunk = "\n".join(text for _, _, text in lines[start : position + 1])
            return {"path": asked.path, "line": line, "side": side, "position": position, "diff_hunk": hunk}
    raise invalid(
        "PullRequestReviewComment", "line" if lines else "path", "could not be resolved: it is not in the diff"
    )


def _submit(call: Call, asked: PullRequestReview) -> Review:
    pull, world = call.pull, call.world
    sha = call.commit(asked.commit_id, 422) if asked.commit_id else pull.head_sha
    review = Review(pull=pull, state=STATES[asked.event], commit_id=sha, body=asked.body or None, **call.authorship())
    comments = [
        ReviewComment(review=review, body=each.body, **_place(review, each), **call.authorship())
        for each in asked.comments
    ]
    pull.reviews.append(review)
    pull.review_comments += comments
    pull.updated_at = call.now
    summary = pulls.summary(pull)
    announced = {**pulls.review(review), "state": review.state.lower(), "body": review.body}  # webhooks differ in both
    world.emit("pull_request_review", "submitted", call.repo, call.user, review=announced, pull_request=summary)
    for shape in map(pulls.review_comment, comments):
        world.emit("pull_request_review_comment", "created", call.repo, call.user, comment=shape, pull_request=summary)
    pushes.merge_what_is_ready(world, call.repo)
    return review


def _submit_alone(call: Call, comment: LineComment) -> Json:
    """GitHub wraps a lone comment or reply in a review with no body."""
    _submit(call, PullRequestReview(event="COMMENT", commit_id=comment.commit_id, comments=(comment,)))
    return pulls.review_comment(call.pull.review_comments[-1])


def _all_comments(call: Call) -> list[ReviewComment]:
    return [comment for pull in call.repo.pulls for comment in pull.review_comments]


@route("POST ~/pulls/{number}/reviews", "pull_requests", role="read")
def create_review(call: Call) -> Json:
    asked = call.parse(PullRequestReview)
    if asked.event != "COMMENT" and call.pull.user is call.user:
        raise invalid("PullRequestReview", "event", "Can not approve or request changes on your own pull request")
    if asked.event != "APPROVE" and not (asked.body or asked.comments):
        raise invalid("PullRequestReview", "body", "A review needs a body or a comment")
    return pulls.review(_submit(call, asked))


@route("GET ~/pulls/{number}/reviews", "pull_requests")
def list_reviews(call: Call) -> Reply:
    return call.page(call.pull.reviews, pulls.review)


@route("GET ~/pulls/{number}/reviews/{id}", "pull_requests")
def get_review(call: Call) -> Json:
    return pulls.review(call.find(call.pull.reviews))


@route("GET ~/pulls/{number}/reviews/{id}/comments", "pull_requests")
def list_comments_of_review(call: Call) -> Reply:
    review = call.find(call.pull.reviews)
    return call.page([each for each in call.pull.review_comments if each.review is review], pulls.review_comment)


@route("GET ~/pulls/comments", "pull_requests")
@route("GET ~/pulls/{number}/comments", "pull_requests")
def list_comments(call: Call) -> Reply:
    comments = call.pull.review_comments if call.params else _all_comments(call)
    return call.page(call.sorted(call.since(comments), "asc"), pulls.review_comment)


@route("GET ~/pulls/comments/{id}", "pull_requests")
def get_comment(call: Call) -> Json:
    return pulls.review_comment(call.find(_all_comments(call)))


@route("PATCH ~/pulls/comments/{id}", "pull_requests", role="read")
def update_comment(call: Call) -> Json:
    comment = call.find(_all_comments(call))
    call.require_on(comment.review.pull, "write", "read" if comment.user is call.user else "write")
    fields = {"changes": {"body": {"from": comment.body}}, "pull_request": pulls.summary(comment.review.pull)}
    comment.rewrite(call.parse(IssueComment).body, call.user, call.now)
    shape = pulls.review_comment(comment)
    call.world.emit("pull_request_review_comment", "edited", call.repo, call.user, None, comment=shape, **fields)
    return shape


@route("POST ~/pulls/{number}/comments", "pull_requests", role="read", status=201)
def create_comment(call: Call) -> Json:
    return _submit_alone(call, call.parse(LineComment))


@route("POST ~/pulls/{number}/comments/{id}/replies", "pull_requests", role="read", status=201)
def reply(call: Call) -> Json:
    return _submit_alone(call, LineComment(body=call.parse(IssueComment).body, in_reply_to=call.id))
