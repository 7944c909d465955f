"""Registering an App from a manifest, and installing it."""

import secrets
from typing import Literal

from pydantic import BaseModel, HttpUrl, ValidationError
from starlette.datastructures import URL
from starlette.responses import Response

from bot.playground.loopback import is_loopback
from bot.playground.page.visit import Visit
from bot.playground.standin.auth import new_private_key
from bot.playground.standin.state import App
from bot.playground.standin.wire import Refusal, found
from bot.playground.standin.world import EVENT_PERMISSIONS


class Hook(BaseModel, extra="forbid"):
    url: HttpUrl
    active: bool = True


class Manifest(BaseModel, extra="forbid"):
    url: HttpUrl
    name: str = "Unnamed App"
    description: str = ""
    public: bool = False
    hook_attributes: Hook | None = None
    redirect_url: HttpUrl | None = None
    callback_urls: list[HttpUrl] = []
    setup_url: HttpUrl | None = None
    setup_on_update: bool = False
    request_oauth_on_install: bool = False
    default_events: list[str] = []
    default_permissions: dict[str, Literal["read", "write", "admin"]] = {}


def _read(text: str) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(text)
    except ValidationError as failure:
        reasons = "; ".join(f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in failure.errors())
        raise Refusal(422, f"Invalid GitHub App configuration. {reasons}") from failure
    for event in manifest.default_events:
        if event.startswith("installation"):
            raise Refusal(422, f"Default events unsupported: {event}")
        if EVENT_PERMISSIONS.get(event, "metadata") not in ("metadata", *manifest.default_permissions):
            raise Refusal(422, f"Default events are not supported by permissions: {event}")
    return manifest


def register(visit: Visit) -> Response:
    """The one form that comes from another site by design. That site has to be on this machine."""
    world = visit.world
    if not is_loopback(visit.request.headers.get("origin", world.url)):
        raise Refusal(403, "Only a page on this machine may register an App here.")
    manifest = _read(visit.form["manifest"])
    owner = world.account(visit["organization"], "Organization") if visit["organization"] else visit.user
    hook = manifest.hook_attributes
    hook_url = str(hook.url) if hook and hook.active else None
    permissions = dict[str, str](manifest.default_permissions)
    app = world.register(manifest.name, owner, permissions, manifest.default_events, hook_url, new_private_key())
    code = secrets.token_hex(20)
    world.manifest_codes[code] = app
    if manifest.redirect_url is None:
        return visit.go(f"/apps/{app.slug}")
    state = {name: value for name, value in visit.request.query_params.items() if name == "state"}
    return visit.go(str(URL(str(manifest.redirect_url)).include_query_params(code=code, **state)), 302)


def _app(visit: Visit) -> App:
    return found(next((app for app in visit.world.apps if app.slug == visit["slug"]), None))


def show_app(visit: Visit) -> Response:
    app = _app(visit)
    installed = [repo for it in visit.world.installations if it.app is app for repo in it.repositories]
    return visit.show("app.html", app=app, installed=installed)


def install(visit: Visit) -> Response:
    repo = found(visit.world.repositories.get(visit.form["repository"].lower()))
    if not repo.allows(visit.user, "write"):
        raise Refusal(403, f"Must have write access to {repo.full_name}.")
    visit.world.install(_app(visit), repo, visit.user)
    return visit.go(repo.html_url)
