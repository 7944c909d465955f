"""What every call to the API or to git passes through: credentials, faults, rate limits, ETags and the log."""

import asyncio
import hashlib
import re
from contextlib import suppress
from email.utils import format_datetime

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from bot.playground.standin import githttp, rest
from bot.playground.standin.auth import identify, require_active
from bot.playground.standin.calls import Call, Reply
from bot.playground.standin.faults import Fault
from bot.playground.standin.state import API
from bot.playground.standin.wire import Refusal
from bot.playground.standin.world import Exchange, World

GRAPHQL = "/graphql"
VERSIONS = ("2022-11-28", "2026-03-10")
LARGEST_BODY = 100 * 1024 * 1024
MUTATION = re.compile(rb'"query"\s*:\s*"(?:\s|\\[nrt])*mutation\b')


def routes(world: World) -> list[Route]:
    async def endpoint(request: Request) -> Response:
        path = re.sub(f"^(?:{API}(?=/)|/api(?={GRAPHQL}$))", "", request.scope["raw_path"].decode("latin-1"))
        try:
            call = Call(world, request.method, path, dict(request.query_params), request.headers, await read(request))
        except Refusal as refusal:
            return Response(refusal.message, refusal.status)
        reply, fault = await run_in_threadpool(_answer, call, is_git="owner" in request.path_params)
        if fault:
            await asyncio.sleep(fault.delay)
        headers = {"date": format_datetime(world.clock.now(), usegmt=True), "x-content-type-options": "nosniff"}
        return Response(reply.content, reply.status, headers | reply.headers, reply.media_type)

    git = [f"/{{owner}}/{{name}}/{service}" for service in ("info/refs", "git-upload-pack", "git-receive-pack")]
    methods = ["GET", "POST", "PATCH", "PUT", "DELETE"]
    return [Route(path, endpoint, methods=methods) for path in (f"{API}/{{rest:path}}", f"/api{GRAPHQL}", *git)]


async def read(request: Request) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:
                raise Refusal(413, f"A request may hold at most {LARGEST_BODY // 2**20} MB")
    except ClientDisconnect:
        raise Refusal(400, "The request was cut short") from None
    return bytes(body)


def _answer(call: Call, is_git: bool) -> tuple[Reply, Fault | None]:
    world, fault = call.world, None
    serve = githttp.serve if is_git else _serve_api
    try:
        with world.lock:
            call.caller = identify(world, call.headers.get("authorization"))
            require_active(call.caller)
            fault = world.faults.for_call(call.method, call.path) if call.caller.app else None
        if fault:
            if fault.after:
                with suppress(Refusal):
                    serve(call)
            raise fault.refusal()
        reply = serve(call)
    except Refusal as refusal:
        reply = githttp.refuse(refusal) if is_git else call.reply(refusal.body, refusal.status)
        reply.headers |= refusal.headers

    exchange = Exchange(call.caller.login, call.method, call.path, call.query, reply.status, is_git)
    with world.lock:
        if not is_git:
            standing = {**world.limits.standing(call.caller.payer, _resource(call)), "resource": _resource(call)}
            reply.headers |= {f"x-ratelimit-{name}": str(value) for name, value in standing.items()}
            exchange.is_write, exchange.body = _is_write(call), call.body
            exchange.reply, exchange.reply_type = reply.content, reply.media_type
        world.log.append(exchange)
    return reply, fault


def _resource(call: Call) -> str:
    return "graphql" if call.path == GRAPHQL else "core"


def _is_write(call: Call) -> bool:
    if call.path == GRAPHQL:
        return bool(MUTATION.search(call.body))
    return call.method != "GET" and call.path.startswith(("/repos/", "/repositories/"))


def _serve_api(call: Call) -> Reply:
    if not call.headers.get("user-agent"):
        raise Refusal(
            403, "Request forbidden by administrative rules. Please make sure your request has a User-Agent header."
        )
    if (version := call.headers.get("x-github-api-version", VERSIONS[0])) not in VERSIONS:
        raise Refusal(400, f"Unsupported 'X-GitHub-Api-Version' {version}. Supported: {', '.join(VERSIONS)}")
    limits, payer = call.world.limits, call.caller.payer
    with call.world.lock:
        if call.path == "/rate_limit":
            return rest.dispatch(call)
        limits.charge(payer, _resource(call))
        if call.caller.grant and _is_write(call):
            limits.charge_write(payer)
        if (call.method, call.path) == ("POST", GRAPHQL):
            from bot.playground.standin import graph  # slow to import, and many runs never need it

            return graph.serve(call)
        reply = rest.dispatch(call)
        if (call.method, reply.status) == ("GET", 200):
            tag = f'"{hashlib.sha256(reply.content + reply.headers.get("link", "").encode()).hexdigest()}"'
            reply.headers |= {
                "etag": f"W/{tag}",
                "cache-control": "private, max-age=60",
                "vary": "Accept, Authorization",
            }
            if tag in call.headers.get("if-none-match", ""):
                limits.window(payer, "core").used -= 1
                return Reply(304, headers=reply.headers)
        return reply
