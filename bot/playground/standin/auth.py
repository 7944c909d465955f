"""Who is calling, and what they may do."""

import base64
import time
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.playground.standin.state import App, Grant, Repository, User
from bot.playground.standin.wire import Refusal
from bot.playground.standin.world import World

LEVELS = (None, "read", "write", "admin")
LONGEST_JWT = 600


def new_private_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return key.private_bytes(*pem).decode()


@cache
def _public_key(private_key: str) -> bytes:
    key = serialization.load_pem_private_key(private_key.encode(), None, unsafe_skip_rsa_key_validation=True)
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def covers(permissions: dict[str, str], name: str, level: str) -> bool:
    return LEVELS.index(permissions.get(name)) >= LEVELS.index(level)


@dataclass(frozen=True)
class Caller:
    """A person (user), an App by its JWT (user and app), an installation (all three), or nobody."""

    user: User | None = None
    app: App | None = None
    grant: Grant | None = None

    @property
    def login(self) -> str:
        return self.user.login if self.user else "anonymous"

    @property
    def payer(self) -> str:
        """Whose rate limit a call counts against."""
        return f"installation ID {self.grant.installation.id}" if self.grant else self.login

    def sees(self, repo: Repository) -> bool:
        return repo in self.grant.reach or not repo.private if self.grant else repo.allows(self.user, "read")

    def may(self, repo: Repository, permission: str, level: str, role: str) -> bool:
        """An installation needs the permission at that level; a person needs the role."""
        if level == "read" and role == "read" and not repo.private:
            return True
        if self.grant:
            granted = any(covers(self.grant.permissions, name, level) for name in permission.split("|"))
            return granted and repo in self.grant.reach
        return self.user is not None and repo.allows(self.user, role)

    def require(self, repo: Repository, permission: str, level: str, role: str) -> None:
        if self.may(repo, permission, level, role):
            return
        if self.grant:
            accepted = {"x-accepted-github-permissions": "; ".join(f"{name}={level}" for name in permission.split("|"))}
            raise Refusal(403, "Resource not accessible by integration", headers=accepted)
        if self.user is None:
            raise Refusal(401, "Requires authentication")
        raise Refusal(403, f"Must have {role} access to {repo.full_name}.")


def identify(world: World, authorization: str | None) -> Caller:
    if not authorization:
        return Caller()
    scheme, _, secret = authorization.partition(" ")
    scheme, secret = scheme.lower(), secret.strip()
    if scheme == "basic":
        secret = _basic_secret(secret)
    if scheme in ("basic", "bearer", "token"):
        if (grant := world.grants.get(secret)) and world.clock.now() < grant.expires_at:
            return _installation(world, grant)
        if user := next((user for user in world.users.values() if user.token == secret), None):
            return Caller(user)
    if scheme == "bearer" and secret.startswith("ey"):
        return _app(world, secret)
    raise Refusal(401, "Bad credentials")


def _basic_secret(encoded: str) -> str:
    try:
        name, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return ""
    return name if password in ("", "x-oauth-basic") else password


def _installation(world: World, grant: Grant) -> Caller:
    if grant.installation not in world.installations:
        raise Refusal(401, "Bad credentials")
    return Caller(grant.installation.app.bot, grant.installation.app, grant)


def _app(world: World, token: str) -> Caller:
    """JWTs are judged by real time: the App that signs them cannot know that the stand-in's clock has moved."""
    try:
        issuer = str(jwt.decode(token, options={"verify_signature": False}).get("iss"))
        app = next((app for app in world.apps if issuer in (str(app.id), app.client_id)), None)
        if app is None:
            raise Refusal(401, "'Issuer' claim ('iss') must be the ID or the client ID of a GitHub App")
        claims = jwt.decode(token, _public_key(app.private_key), ["RS256"], options={"require": ["exp", "iat"]})
    except jwt.InvalidTokenError as error:
        raise Refusal(401, f"A JSON web token could not be decoded: {error}") from error
    if int(claims["exp"]) > time.time() + LONGEST_JWT:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return Caller(app.bot, app)


def require_active(caller: Caller) -> None:
    if caller.grant and caller.grant.installation.suspended_at:
        raise Refusal(403, "This installation has been suspended")
