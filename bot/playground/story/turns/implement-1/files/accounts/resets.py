import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


class InvalidToken(Exception):
    """The token cannot be used. It does not say why, so that nobody can probe for tokens."""


@dataclass
class ResetToken:
    email: str
    issued_at: datetime
    status: str = "active"


class PasswordResets:
    def __init__(self, users, clock=lambda: datetime.now(UTC), reset_window=timedelta(minutes=30)):
        self._users = users
        self._clock = clock
        self._reset_window = reset_window
        self._tokens = {}

    def request(self, email):
        """A token with which this user can choose a new password, or None for a stranger."""
        if email not in self._users:
            return None
        secret = secrets.token_urlsafe()
        self._tokens[secret] = ResetToken(email, issued_at=self._clock())
        return secret

    def status(self, secret):
        token = self._tokens[secret]
        if token.status == "active" and self._clock() > token.issued_at + self._reset_window:
            token.status = "expired"
        return token.status

    def complete(self, secret, password):
        token = self._tokens.get(secret)
        if token is None or self.status(secret) != "active":
            raise InvalidToken
        self._users.set_password(token.email, password)
        token.status = "used"
