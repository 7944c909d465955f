"""A stand-in with one repository, an App installed on it, and a receiver for that App's webhooks."""

import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from starlette.requests import Request
from starlette.responses import Response

from bot.playground.loopback import loopback_client

CART = "".join(f"line {number}\n" for number in range(1, 21))


@cache
def _key(pem):
    return load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)


def app_jwt(app, lifetime=540, key=None):
    now = int(time.time())
    return jwt.encode(
        {"iss": app.client_id, "iat": now - 60, "exp": now + lifetime}, _key(key or app.private_key), "RS256"
    )


def client(github, token=None, under=""):
    return loopback_client(
        base_url=github.api_url + under, headers={"Authorization": f"Bearer {token}"} if token else {}
    )


class Scene:
    def __init__(self, github):
        self.github = github
        self.received = []
        self.receiver_status = 202
        self.repo = github.add_repository(
            "acme/shop", files={"cart.py": CART, "docs/é.md": "é\n"}, default_branch="trunk"
        )
        self.app = github.add_app()
        self.installation = github.install(self.app, self.repo)
        self.maintainer = github.person("maintainer", self.repo)
        self.outsider = github.person("outsider", self.repo)
        self.token = github.token(self.app, self.repo)
        self.bot = self.client(self.token)
        self.as_app = client(github, app_jwt(self.app))

    def client(self, token):
        return client(self.github, token, "/repos/acme/shop")

    def narrowed(self, **narrowing):
        return self.as_app.post(f"/app/installations/{self.installation.id}/access_tokens", json=narrowing)

    def pull(self, files=None, branch="topic", **options):
        self.maintainer.commit(branch, files or {"cart.py": CART.replace("line 3\n", "line three\n")}, "Spell it out")
        return self.maintainer.open_pull(branch, "Spell out three", **options)

    def heard(self):
        """The webhooks received since the last time this was asked."""
        self.github.wait_for_deliveries()
        received, self.received = self.received, []
        return [
            ".".join(filter(None, [headers["x-github-event"], payload.get("action")]))
            for headers, _, payload in received
        ]

    async def receive(self, scope, receive, send):
        request = Request(scope, receive)
        self.received.append((request.headers, await request.body(), await request.json()))
        await Response(status_code=self.receiver_status)(scope, receive, send)
