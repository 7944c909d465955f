"""What one proxied request cost, read from the answer as it passes."""

import json
from contextlib import suppress
from typing import Any

from genai_prices.data_snapshot import get_snapshot

from jobs.engines.meter import CHARS_PER_TOKEN, Meter


class Tab:
    def __init__(self, sent: int) -> None:
        self.complete = False
        self._sent = sent
        self._written = 0  # characters of the model's text, for when the figures never come
        self._unread = bytearray()
        self._usage: dict[str, Any] = {}

    def read(self, chunk: bytes) -> None:
        self._unread += chunk
        if b"\n" in chunk and not self._unread.startswith(b"{"):  # a stream of events, rather than one document
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    self._note(line[5:])

    def settle(self, meter: Meter, model: str, flavour: str) -> None:
        self._note(self._unread)
        if self._written:
            self._usage["output_tokens"] = self._written // CHARS_PER_TOKEN
        provider = get_snapshot().find_provider(None, meter.provider.name, None)
        try:
            _, usage = provider.extract_usage({"model": model, "usage": self._usage}, api_flavor=flavour)
        except ValueError:
            usage = None
        if usage and usage.input_tokens:
            meter.count(model, usage)
        else:
            meter.estimate(model, self._sent, self._written)

    def _note(self, document: bytearray) -> None:
        with suppress(ValueError, AttributeError):
            event = json.loads(document)
            self.complete |= event.get("type") in ("message_stop", "response.completed")
            self._written += len(str(event.get("delta", "")))
            if usage := (event.get("message") or event.get("response") or event).get("usage"):
                self._usage |= {name: value for name, value in usage.items() if value is not None}
                self._written = 0
