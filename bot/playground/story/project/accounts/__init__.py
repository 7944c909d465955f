from accounts.resets import InvalidToken, PasswordResets
from accounts.users import Users

__all__ = ["InvalidToken", "PasswordResets", "Users"]
