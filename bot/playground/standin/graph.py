"""The GraphQL API: what REST cannot do. As on GitHub, errors come with status 200."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from typing import Any

from graphql import GraphQLError, GraphQLSchema, build_schema, graphql_sync

from bot.playground.standin import threads
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rules import merge_state
from bot.playground.standin.state import AutoMerge, Comment, Issue, Post, Pull, User
from bot.playground.standin.wire import Json, Refusal, found

ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}


class Document(Body):
    query: str
    variables: Json | None = None
    operationName: str | None = None


@cache
def _schema() -> GraphQLSchema:
    return build_schema(files(__package__).joinpath("schema.graphql").read_text())


def serve(call: Call) -> Reply:
    if call.caller.user is None or (call.caller.app and not call.caller.grant):
        raise Refusal(401, "This endpoint requires you to be authenticated.")
    asked = call.parse(Document)
    root = {
        "node": lambda _, id: _post(call, _node(call, id)),
        "repository": lambda _, owner, name: _repository(call, f"{owner}/{name}"),
        **{name: partial(_mutate, call, change) for name, change in MUTATIONS.items()},
    }
    result = graphql_sync(
        _schema(), asked.query, root, variable_values=asked.variables, operation_name=asked.operationName
    )
    errors = {"errors": [_error(error) for error in result.errors]} if result.errors else {}
    return call.reply({**({"data": result.data} if result.data else {}), **errors})


def _error(error: GraphQLError) -> Json:
    cause = error.original_error
    return {**error.formatted, **({"type": ERROR_TYPES[cause.status]} if isinstance(cause, Refusal) else {})}


def _node(call: Call, node_id: str) -> Post:
    visible = (repo for repo in call.world.repositories.values() if call.caller.sees(repo))
    posts = (post for repo in visible for post in (*repo.issues.values(), *repo.comments.values()))
    missing = f"Could not resolve to a node with the global id of '{node_id}'"
    return found(next((post for post in posts if post.node_id == node_id), None), missing)


def _repository(call: Call, name: str) -> Json:
    known = call.world.repositories.get(name.lower())
    repo = found(
        known if known and call.caller.sees(known) else None,
        f"Could not resolve to a Repository with the name '{name}'.",
    )

    def numbered(kinds: tuple[type, ...], _: object, number: int) -> Json:
        issue = repo.issues.get(number)
        return _post(call, found(issue if type(issue) in kinds else None, f"Could not resolve the number {number}."))

    fields = {"issue": (Issue,), "pullRequest": (Pull,), "issueOrPullRequest": (Issue, Pull)}
    return {"id": repo.node_id, **{field: partial(numbered, kinds) for field, kinds in fields.items()}}


def _actor(user: User) -> Json | None:
    # GraphQL gives a bot's login without the suffix that REST adds.
    return None if user.ghost else {"__typename": user.type, "login": user.login.removesuffix("[bot]")}


def _post(call: Call, post: Post) -> Json:
    thread = post.issue if isinstance(post, Comment) else post
    call.caller.require(post.repo, "pull_requests" if isinstance(thread, Pull) else "issues", "read", "read")
    node: Json = {
        "__typename": "IssueComment",
        "id": post.node_id,
        "body": post.body or "",
        "author": _actor(post.user),
        "createdAt": post.created_at,
        "lastEditedAt": post.edits[-1].created_at if post.edits else None,
        "editor": _actor(post.edits[-1].editor) if post.edits else None,
        "userContentEdits": partial(_edits, post),
    }
    if isinstance(post, Issue):
        node |= {"__typename": "Issue", "number": post.number, "title": post.title}
    if isinstance(post, Pull):
        auto = post.auto_merge
        request = auto and {
            "enabledAt": auto.enabled_at,
            "enabledBy": _actor(auto.user),
            "mergeMethod": auto.method.upper(),
        }
        node |= {
            "__typename": "PullRequest",
            "isDraft": post.draft,
            "headRefOid": post.head_sha,
            "autoMergeRequest": request,
        }
    return node


def _edits(post: Post, _: object, first: int = 0, last: int = 0, after: str | None = None) -> Json:
    """Newest first. Despite its name, `diff` is the whole text after the edit."""
    if not 1 <= (first or last) <= 100:
        raise Refusal(
            422, "You must provide a `first` or `last` value between 1 and 100 to paginate `userContentEdits`."
        )
    total = len(post.edits)
    start = int(after or 0) if first else max(total - last, 0)
    shown = post.edits[::-1][start : start + (first or last)]
    end = start + len(shown)
    return {
        "totalCount": total,
        "pageInfo": {"hasNextPage": end < total, "hasPreviousPage": start > 0, "endCursor": str(end)},
        "nodes": [
            {
                "createdAt": edit.created_at,
                "editedAt": edit.created_at,
                "editor": _actor(edit.editor),
                "diff": edit.body,
            }
            for edit in shown
        ],
    }


def _mutate(call: Call, change: Callable[[Call, Pull, Json], None], _: object, input: Json) -> Json:
    node = _node(call, input["pullRequestId"])
    pull = found(node if isinstance(node, Pull) else None, "Could not resolve to a PullRequest.")
    for permission in ("pull_requests", "contents"):
        call.caller.require(pull.repo, permission, "write", "write")
    if pull.state != "open":
        raise Refusal(422, "Pull request is closed")
    change(call, pull, input)
    return {"pullRequest": _post(call, pull), "clientMutationId": input.get("clientMutationId")}


def _set_draft(draft: bool, call: Call, pull: Pull, _: Json) -> None:
    if draft and not pull.repo.allow_drafts:
        raise Refusal(422, "Draft pull requests are not supported in this repository.")
    threads.set_draft(call.world, pull, call.user, draft)


def _enable_auto_merge(call: Call, pull: Pull, asked: Json) -> None:
    if not pull.repo.allow_auto_merge:
        raise Refusal(422, "Pull request Auto merge is not allowed for this repository")
    if asked.get("expectedHeadOid") not in (None, pull.head_sha):
        raise Refusal(422, "Pull request Head sha didn't match expected head sha")
    if (state := merge_state(pull)) != "blocked":
        raise Refusal(422, f"Pull request Pull request is in {state} status")
    pull.auto_merge = AutoMerge(call.user, (asked["mergeMethod"] or "merge").lower(), call.now)
    _note_auto_merge(call, pull, "auto_merge_enabled")


def _disable_auto_merge(call: Call, pull: Pull, _: Json) -> None:
    if pull.auto_merge:
        pull.auto_merge = None
        _note_auto_merge(call, pull, "auto_merge_disabled", reason="Manually disabled by user")


def _note_auto_merge(call: Call, pull: Pull, action: str, **fields: Any) -> None:
    threads.record(call.world, pull, action, call.user)
    threads.announce(call.world, pull, action, call.user, **fields)


MUTATIONS: dict[str, Callable[[Call, Pull, Json], None]] = {
    "markPullRequestReadyForReview": partial(_set_draft, False),
    "convertPullRequestToDraft": partial(_set_draft, True),
    "enablePullRequestAutoMerge": _enable_auto_merge,
    "disablePullRequestAutoMerge": _disable_auto_merge,
}
