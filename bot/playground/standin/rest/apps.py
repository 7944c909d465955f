"""An App, its installations, tokens and deliveries; and who the caller is."""

import secrets
from datetime import timedelta
from typing import Literal

from bot.playground.standin.auth import covers
from bot.playground.standin.calls import Body, Call, Reply
from bot.playground.standin.rest.router import route
from bot.playground.standin.shapes import accounts
from bot.playground.standin.state import Grant, Installation, User
from bot.playground.standin.webhooks import Delivery
from bot.playground.standin.wire import Json, Refusal, found

MANIFEST_LIFE = timedelta(hours=1)
DELIVERY_LIFE = timedelta(days=3)


class Narrowing(Body):
    repositories: tuple[str, ...] = ()
    repository_ids: tuple[int, ...] = ()
    permissions: dict[str, Literal["read", "write", "admin"]] | None = None


def _installations(call: Call) -> list[Installation]:
    return [each for each in call.world.installations if each.app is call.caller.app]


def _grant(call: Call) -> Grant:
    if call.caller.grant is None:
        raise Refusal(403, "You must authenticate with an installation access token.")
    return call.caller.grant


@route("GET /app", "jwt")
def get_app(call: Call) -> Json:
    return {**accounts.app(found(call.caller.app)), "installations_count": len(_installations(call))}


@route("POST /app-manifests/{code}/conversions", status=201)
def convert_manifest(call: Call) -> Json:
    app = found(call.world.manifest_codes.pop(call.params["code"], None))
    if call.now > app.created_at + MANIFEST_LIFE:
        raise Refusal(404, "Not Found")
    credentials = {"pem": app.private_key, "webhook_secret": app.webhook_secret, "client_secret": secrets.token_hex(20)}
    return accounts.app(app) | credentials


@route("GET /app/installations", "jwt")
def list_installations(call: Call) -> Reply:
    return call.page(_installations(call), accounts.installation)


@route("GET /app/installations/{id}", "jwt")
def get_installation(call: Call) -> Json:
    return accounts.installation(call.find(_installations(call)))


@route("GET ~/installation", "jwt")
def get_repository_installation(call: Call) -> Json:
    return accounts.installation(found(next((it for it in _installations(call) if call.repo in it.repositories), None)))


@route("POST /app/installations/{id}/access_tokens", "jwt", status=201)
def create_token(call: Call) -> Json:
    installation, asked = call.find(_installations(call)), call.parse(Narrowing)
    if installation.suspended_at:
        raise Refusal(403, "This installation has been suspended")
    known = {key: repo for repo in installation.repositories for key in (repo.id, repo.name.lower())}
    wanted: list[int | str] = [*asked.repository_ids, *map(str.lower, asked.repositories)]
    if any(key not in known for key in wanted):
        raise Refusal(
            422, "There is at least one repository that does not exist or is not accessible to the parent installation."
        )
    permissions = dict(asked.permissions or installation.permissions)
    if not all(covers(installation.permissions, name, level) for name, level in permissions.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    token = call.world.mint(installation, permissions, [known[key] for key in wanted])
    grant = call.world.grants[token]
    return {
        "token": token,
        "expires_at": grant.expires_at,
        "permissions": grant.permissions,
        "repository_selection": "selected",
        **({"repositories": [accounts.repository(repo) for repo in grant.reach]} if wanted else {}),
    }


@route("DELETE /installation/token")
def revoke_token(call: Call) -> None:
    _grant(call).expires_at = call.now


@route("GET /installation/repositories")
def list_repositories(call: Call) -> Reply:
    return call.page(_grant(call).reach, accounts.repository, under="repositories")


@route("GET /app/hook/config", "jwt")
def get_hook(call: Call) -> Json:
    url = found(found(call.caller.app).webhook_url)
    return {"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}


def _deliveries(call: Call) -> list[Delivery]:
    """Newest first."""
    own = [each for each in call.world.courier.log if each.app is call.caller.app]
    return sorted((each for each in own if each.created_at > call.now - DELIVERY_LIFE), key=lambda each: -each.id)


def _delivery(it: Delivery) -> Json:
    payload = it.payload
    return {
        **{name: getattr(it, name) for name in ("id", "guid", "event", "action", "redelivery", "duration")},
        "delivered_at": it.created_at,
        "status": it.status,
        "status_code": it.status_code,
        "installation_id": payload["installation"]["id"],
        "repository_id": payload.get("repository", {}).get("id"),
        "throttled_at": None,
    }


@route("GET /app/hook/deliveries", "jwt")
def list_deliveries(call: Call) -> Reply:
    codes = {"all": range(600), "success": range(200, 400), "failure": range(400, 600)}
    wanted, cursor = codes[call.choice("status", *codes)], call.number("cursor", 2**63)
    rest = [each for each in _deliveries(call) if each.id < cursor and each.status_code in wanted]
    shown = rest[: call.page_size]
    reply = call.reply([_delivery(each) for each in shown])
    if len(rest) > len(shown):
        reply.headers["link"] = call.link("next", cursor=shown[-1].id)
    return reply


@route("GET /app/hook/deliveries/{id}", "jwt")
def get_delivery(call: Call) -> Json:
    it = call.find(_deliveries(call))
    request = {"headers": it.headers, "payload": it.payload}
    return {**_delivery(it), "request": request, "response": {"headers": None, "payload": None}}


@route("POST /app/hook/deliveries/{id}/attempts", "jwt", status=202)
def redeliver(call: Call) -> Json:
    call.world.courier.redeliver(call.find(_deliveries(call)))
    return {}


def _profile(user: User) -> Json:
    return {
        **accounts.user(user),
        **accounts.dated(user),
        **dict.fromkeys(["name", "company", "blog", "location", "email", "hireable", "bio"]),
        **dict.fromkeys(["public_repos", "public_gists", "followers", "following"], 0),
    }


@route("GET /user")
def get_caller(call: Call) -> Json:
    if call.caller.grant:
        raise Refusal(403, "Resource not accessible by integration")
    return _profile(call.user)


@route("GET /users/{login}")
def get_user(call: Call) -> Json:
    return _profile(found(call.world.users.get(call.params["login"].lower())))


@route("GET /rate_limit")
def get_rate_limit(call: Call) -> Json:
    standing = {name: call.world.limits.standing(call.caller.payer, name) for name in ("core", "search", "graphql")}
    return {"resources": standing}
