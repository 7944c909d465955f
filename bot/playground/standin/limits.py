"""GitHub's primary and secondary rate limits, on the stand-in's clock."""

from collections import defaultdict
from dataclasses import dataclass

from bot.playground.standin.wire import Clock, Refusal

MINUTE, HOUR = 60, 3600


def secondary_limit(retry_after: int) -> Refusal:
    message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
    return Refusal(403, message, headers={"retry-after": str(retry_after)})


@dataclass
class Window:
    reset: int
    used: int = 0


class Limits:
    def __init__(self, clock: Clock) -> None:
        self.per_hour = 5000
        self.writes_per_minute = 80
        self.writes_per_hour = 500
        self._clock = clock
        self._windows: dict[tuple[str, str], Window] = {}
        self._writes: dict[str, list[int]] = defaultdict(list)

    def window(self, payer: str, resource: str) -> Window:
        window, now = self._windows.get((payer, resource)), self._now()
        if window is None or window.reset <= now:
            window = self._windows[payer, resource] = Window(now + HOUR)
        return window

    def standing(self, payer: str, resource: str) -> dict[str, int]:
        window = self.window(payer, resource)
        remaining = max(self.per_hour - window.used, 0)
        return {"limit": self.per_hour, "remaining": remaining, "used": window.used, "reset": window.reset}

    def charge(self, payer: str, resource: str) -> None:
        window = self.window(payer, resource)
        if window.used >= self.per_hour:
            raise Refusal(403, f"API rate limit exceeded for {payer}.")
        window.used += 1

    def charge_write(self, payer: str) -> None:
        now = self._now()
        writes = self._writes[payer] = [at for at in self._writes[payer] if at > now - HOUR]
        for span, most in ((HOUR, self.writes_per_hour), (MINUTE, self.writes_per_minute)):
            recent = [at for at in writes if at > now - span]
            if len(recent) >= most:
                raise secondary_limit(min(recent, default=now) + span - now)
        writes.append(now)

    def _now(self) -> int:
        return int(self._clock.now().timestamp())
