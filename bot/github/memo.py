"""What need not be asked of GitHub again. Forgetting any of it costs only some reads."""

from typing import Any

from bot.github.hub import Hub

KEPT_SECONDS = 14 * 86400


class Memo:
    def __init__(self, hub: Hub, *subject: str) -> None:
        self._redis = hub.access.redis
        self._key = ":".join(["trueloop:repository", str(hub.repository.id), "memo", *subject])

    def read(self) -> str:
        value: Any = self._redis.get(self._key)
        return value.decode() if value else ""

    def write(self, value: str = "done") -> None:
        self._redis.set(self._key, value, ex=KEPT_SECONDS)
