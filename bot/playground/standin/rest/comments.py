"""Comments in a conversation, and reactions."""

from typing import Any

from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.fields import CommentBody
from bot.playground.standin.rest.issues import EITHER
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import issues
from bot.playground.standin.state import Comment, Post, Reaction
from bot.playground.standin.wire import Json, Refusal, found, invalid

MOST_COMMENTS = 2500


class IssueComment(Body):
    body: CommentBody


class NewReaction(Body):
    content: str


def _comment(call: Call) -> Comment:
    return found(call.repo.comments.get(call.id))


def _changeable(call: Call) -> Comment:
    comment = _comment(call)
    call.require_on(comment.issue, "write", "read" if comment.user is call.user else "write")
    return comment


def _announce(call: Call, comment: Comment, action: str, **fields: Any) -> Json:
    comment.issue.updated_at = call.now
    shape, issue = issues.comment(comment), issues.issue(comment.issue)
    call.world.emit("issue_comment", action, call.repo, call.user, issue=issue, comment=shape, **fields)
    return shape


@route("GET ~/issues/comments", EITHER)
def list_repository_comments(call: Call) -> Reply:
    comments = call.since(call.repo.comments.values())
    return call.page(call.sorted(comments, "desc") if "sort" in call.query else comments, issues.comment)


@route("GET ~/issues/{number}/comments", EITHER)
def list_comments(call: Call) -> Reply:
    return call.page(call.since(call.issue.comments), issues.comment)


@route("POST ~/issues/{number}/comments", EITHER, role="read", status=201)
def create_comment(call: Call) -> Json:
    issue = call.issue
    call.require_on(issue, "write", "read")
    if len(issue.comments) >= MOST_COMMENTS:
        raise Refusal(403, f"Commenting is disabled on issues with more than {MOST_COMMENTS} comments")
    comment = Comment(issue=issue, body=call.parse(IssueComment).body, **call.authorship())
    issue.comments.append(comment)
    call.repo.comments[comment.id] = comment
    return _announce(call, comment, "created")


@route("GET ~/issues/comments/{id}", EITHER)
def get_comment(call: Call) -> Json:
    return issues.comment(_comment(call))


@route("PATCH ~/issues/comments/{id}", EITHER, role="read")
def update_comment(call: Call) -> Json:
    comment = _changeable(call)
    changes = {"body": {"from": comment.body}}
    comment.rewrite(call.parse(IssueComment).body, call.user, call.now)
    return _announce(call, comment, "edited", changes=changes)


@route("DELETE ~/issues/comments/{id}", EITHER, role="read")
def delete_comment(call: Call) -> None:
    comment = _changeable(call)
    comment.issue.comments.remove(call.repo.comments.pop(comment.id))
    _announce(call, comment, "deleted")


def _subject(call: Call) -> Post:
    if "number" in call.params:
        return call.issue
    if "/pulls/comments/" in call.path:
        return call.find(comment for pull in call.repo.pulls for comment in pull.review_comments)
    return _comment(call)


@route("GET ~/issues/{number}/reactions", "issues")
@route("GET ~/issues/comments/{id}/reactions", "issues")
@route("GET ~/pulls/comments/{id}/reactions", "pull_requests")
def list_reactions(call: Call) -> Reply:
    content = call.query.get("content")
    return call.page([each for each in _subject(call).reactions if content in (None, each.content)], issues.reaction)


@route("POST ~/issues/{number}/reactions", "issues", role="read")
@route("POST ~/issues/comments/{id}/reactions", "issues", role="read")
@route("POST ~/pulls/comments/{id}/reactions", "pull_requests", role="read")
def react(call: Call) -> Reply:
    reactions, content = _subject(call).reactions, call.parse(NewReaction).content
    if content not in issues.REACTIONS:
        raise invalid("Reaction", "content", f"content must be one of: {', '.join(issues.REACTIONS)}", "invalid")
    if given := next((each for each in reactions if (each.user, each.content) == (call.user, content)), None):
        return call.reply(issues.reaction(given))
    reactions.append(Reaction(call.user, content, created_at=call.now))
    return call.reply(issues.reaction(reactions[-1]), 201)


@route("DELETE ~/issues/{number}/reactions/{reaction}", "issues", role="read")
@route("DELETE ~/issues/comments/{id}/reactions/{reaction}", "issues", role="read")
def remove_reaction(call: Call) -> None:
    reactions = _subject(call).reactions
    own = {str(each.id): each for each in reactions if each.user is call.user}
    reactions.remove(found(own.get(call.params["reaction"])))
