"""What a person can do on the page. Forms go through the REST API's handlers, so the same rules hold."""

import json
from typing import Any
from urllib.parse import quote

from starlette.responses import JSONResponse, Response

from bot.playground.page.visit import ACTOR_COOKIE, Visit
from bot.playground.standin import rest
from bot.playground.standin.auth import Caller, identify
from bot.playground.standin.calls import Call
from bot.playground.standin.rest.checks import press
from bot.playground.standin.wire import Refusal, encode, found


def _api(visit: Visit, method: str, path: str, **body: Any) -> Any:
    path = f"/repositories/{visit.repo.id}{path}"
    return json.loads(
        rest.dispatch(Call(visit.world, method, path, body=encode(body), caller=Caller(visit.user))).content
    )


def _back(visit: Visit) -> Response:
    referrer = visit.request.headers.get("referer", "")
    return visit.go(referrer if referrer.startswith(str(visit.request.base_url)) else "/")


def switch_person(visit: Visit) -> Response:
    response = _back(visit)
    response.set_cookie(ACTOR_COOKIE, visit.form["login"], httponly=True, samesite="strict")
    return response


def open_issue(visit: Visit) -> Response:
    form = visit.form
    labels = [name for field, name in form.items() if field.startswith("label-")]
    return visit.go(_api(visit, "POST", "/issues", title=form["title"], body=form["body"], labels=labels)["html_url"])


def act_on_thread(visit: Visit) -> Response:
    form, issue, pull = visit.form, f"/issues/{visit['number']}", f"/pulls/{visit['number']}"
    match form["do"]:
        case "comment":
            _api(visit, "POST", f"{issue}/comments", body=form["body"])
        case "closed" | "open" as state:
            _api(visit, "PATCH", issue, state=state)
            if form["body"].strip():
                _api(visit, "POST", f"{issue}/comments", body=form["body"])
        case "label":
            _api(visit, "POST", f"{issue}/labels", labels=[form["label"].strip()])
        case "unlabel":
            _api(visit, "DELETE", f"{issue}/labels/{quote(form['label'], safe='')}")
        case "COMMENT" | "APPROVE" | "REQUEST_CHANGES" as event:
            _api(visit, "POST", f"{pull}/reviews", event=event, body=form["body"])
            return visit.go(visit.issue.html_url)
        case "reply":
            _api(visit, "POST", f"{pull}/comments/{quote(form['to'], safe='')}/replies", body=form["body"])
        case "merge" | "squash" as method:
            _api(visit, "PUT", f"{pull}/merge", merge_method=method, sha=form["sha"])
        case other:
            raise Refusal(422, f"There is no action {other!r}.")
    return _back(visit)


def press_button(visit: Visit) -> Response:
    press(visit.world, found(visit.repo.check_runs.get(visit["id"])), visit.user, visit.form["identifier"] or None)
    return _back(visit)


def attach_image(visit: Visit) -> Response:
    """For scripts, since GitHub has no public API for this: POST an image's bytes with a person's token."""
    headers = visit.request.headers
    if identify(visit.world, headers.get("authorization")).user is None:
        raise Refusal(401, "Requires authentication")
    if not headers.get("content-type", "").startswith("image/"):
        raise Refusal(415, "Only images can be attached: send an image/* Content-Type.")
    return JSONResponse({"url": visit.world.upload(visit.body, headers["content-type"])}, 201)
