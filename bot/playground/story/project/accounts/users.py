import hashlib
import hmac
import secrets


class Users:
    def __init__(self):
        self._passwords = {}

    def __contains__(self, email):
        return email in self._passwords

    def set_password(self, email, password):
        salt = secrets.token_bytes(16)
        self._passwords[email] = salt, _digest(password, salt)

    def can_sign_in(self, email, password):
        if email not in self:
            return False
        salt, digest = self._passwords[email]
        return hmac.compare_digest(digest, _digest(password, salt))


def _digest(password, salt):
    return hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 100)
