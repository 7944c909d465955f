"""Finds a call's handler and repository, and checks the caller's permission on the way."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote, urlencode

from bot.playground.standin.calls import Call, Reply
from bot.playground.standin.state import API, Repository
from bot.playground.standin.wire import Json, Refusal, found

Handler = Callable[[Call], Reply | Json | list[Json] | None]

IN_REPOSITORY = re.compile(r"(?:/repos/(?P<name>[^/]+/[^/]+)|/repositories/(?P<id>\d+))(?P<rest>/.*)?")
PARAMETERS = {"number": r"\d{1,18}", "id": r"\d{1,19}", "ref": ".+", "path": ".*"}


@dataclass
class Route:
    method: str
    pattern: re.Pattern[str]
    handler: Handler
    permission: str
    role: str
    status: int


ROUTES: list[Route] = []


def route(
    operation: str, needs: str = "metadata", *, role: str = "write", status: int = 200
) -> Callable[[Handler], Handler]:
    """Registers "METHOD /path", where a leading ~ stands for a repository, by name or by id.

    An installation `needs` a permission (any one of "a|b"): to read for a GET, else to write. A person needs read
    access for a GET, else the `role`. Outside a repository, "jwt" marks the routes on which an App speaks as itself.
    """
    method, path = operation.split()
    pattern = re.compile(re.sub(r"{(\w+)}", lambda name: f"(?P<{name[1]}>{PARAMETERS.get(name[1], '[^/]+')})", path))

    def register(handler: Handler) -> Handler:
        ROUTES.append(Route(method, pattern, handler, needs, "read" if method == "GET" else role, status))
        return handler

    return register


def dispatch(call: Call) -> Reply:
    scope = IN_REPOSITORY.fullmatch(call.path)
    path = f"~{scope['rest'] or ''}" if scope else call.path
    matches = ((each, each.pattern.fullmatch(path)) for each in ROUTES if each.method == call.method)
    chosen, match = found(next(((each, match) for each, match in matches if match), None))
    call.params = {name: unquote(value) for name, value in match.groupdict("").items()}

    as_app = call.caller.app is not None and call.caller.grant is None
    if as_app != (chosen.permission == "jwt"):
        raise Refusal(401, "Bad credentials" if as_app else "A JSON web token could not be decoded")
    if scope:
        repo = _repository(call, scope)
        call.repo = found(repo if repo and (as_app or call.caller.sees(repo)) else None)
        if scope["name"] and scope["name"].lower() != call.repo.full_name.lower():
            return _redirect(call, scope["rest"] or "")
        if not as_app:
            call.caller.require(call.repo, chosen.permission, "read" if call.method == "GET" else "write", chosen.role)

    result = chosen.handler(call)
    if result is None:
        return Reply(204)
    return result if isinstance(result, Reply) else call.reply(result, chosen.status)


def _repository(call: Call, scope: re.Match[str]) -> Repository | None:
    if scope["name"]:
        return call.world.repositories.get(scope["name"].lower())
    return next((repo for repo in call.world.repositories.values() if str(repo.id) == scope["id"]), None)


def _redirect(call: Call, rest: str) -> Reply:
    url = f"{call.world.url}{API}/repositories/{call.repo.id}{rest}" + (
        f"?{urlencode(call.query)}" if call.query else ""
    )
    reply = call.reply({"message": "Moved Permanently", "url": url}, 301 if call.method == "GET" else 307)
    reply.headers["location"] = url
    return reply
