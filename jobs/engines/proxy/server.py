"""One turn's way to its model: a Unix socket that adds the key, waits out outages, and counts what is spent."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import count
from pathlib import Path
from socketserver import UnixStreamServer
from typing import Any, Self

import httpx

from jobs.engines.meter import Meter
from jobs.engines.protocol import EngineError
from jobs.engines.providers import cause, error_message
from jobs.engines.proxy.rules import ENDPOINTS, Refused, screen
from jobs.engines.proxy.tab import Tab
from jobs.redact import redact

LARGEST_REQUEST = 32 * 2**20


class ModelProxy:
    """It serves one request at a time, so the allowance can be passed by one request at most."""

    def __init__(self, socket: Path, meter: Meter) -> None:
        self.socket = socket
        self.failure: EngineError | None = None  # why the turn cannot go on; the program's own account is vaguer
        self.setback: EngineError | None = None  # the provider's last answer, if bad; the program may get over it
        self._meter = meter
        self._endpoint = ENDPOINTS[meter.provider.name]
        self._model = ""
        self._tab: Tab | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        server = UnixStreamServer(str(self.socket), lambda *connection: _Handler(self, *connection))
        server.timeout = 0.2
        self._client = httpx.Client()
        threading.Thread(target=self._serve, args=[server], name="model-proxy", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self.socket.unlink(missing_ok=True)
        self._settle()

    def _serve(self, server: UnixStreamServer) -> None:
        with server, self._client:
            while not self._closed.is_set():
                server.handle_request()

    def answer(self, caller: "_Handler") -> None:
        try:
            request = self._admit(caller)
            self._forward(request, caller)
        except Refused as refusal:
            caller.refuse(f"Trueloop's proxy refused: {refusal}.")
        except EngineError as error:
            self.failure = error
            caller.refuse(str(error))

    def _admit(self, caller: "_Handler") -> dict[str, Any]:
        length = caller.headers.get("content-length", "")
        if not length.isdecimal() or len(length) > 10 or int(length) > LARGEST_REQUEST:
            raise Refused(f"a request must state its length, of at most {LARGEST_REQUEST:,} bytes")
        body = caller.rfile.read(int(length))
        if caller.path.removesuffix("?beta=true") != self._endpoint.path:
            raise Refused(f"only {self._endpoint.path} is served")
        try:
            request = screen(self._endpoint, json.loads(body))
        except (ValueError, RecursionError):
            raise Refused("the request is not JSON") from None
        # The agent's first request comes before any command can run, so it names the operator's model.
        self._model = self._model or request["model"]
        if request["model"] != self._model:
            raise Refused(f"this turn's model is {self._model}")
        if self.failure:
            raise self.failure
        return request

    def _forward(self, request: dict[str, Any], caller: "_Handler") -> None:
        provider, endpoint, content = self._meter.provider, self._endpoint, json.dumps(request).encode()
        headers = {
            name.lower(): text.strip()
            for name, text in caller.headers.items()
            if endpoint.headers.fullmatch(name.lower()) and text.isascii() and text.isprintable()
        }
        headers |= {"content-type": "application/json", endpoint.key_header: endpoint.key_prefix + provider.key}
        for failures in count(1):
            self._meter.check_budget(self._model)
            with self._lock:
                if self._closed.is_set():
                    return
                self._tab = tab = Tab(len(content))
            timeout = httpx.Timeout(min(600, self._meter.seconds_left + 1), connect=10)
            try:
                with self._client.stream(
                    "POST", provider.url + caller.path, content=content, headers=headers, timeout=timeout
                ) as response:
                    if response.is_success:
                        return self._relay(response, tab, caller)
                    self._tab = None  # an error costs nothing
                    if (pause := self._pause_after(response, failures, caller)) is None:
                        return
            except (httpx.ConnectError, httpx.ConnectTimeout):
                self._tab = None
                pause = self._meter.pause_for_silence(failures, "cannot connect")
            except httpx.HTTPError as error:
                pause = self._meter.pause(failures, cause(None, repr(error)), None)
            finally:
                self._settle()
            self._closed.wait(pause)

    def _relay(self, response: httpx.Response, tab: Tab, caller: "_Handler") -> None:
        """The answer is read to its end even if the caller hangs up, because the bill comes last."""
        caller.begin(response.status_code, response.headers.get("content-type", "application/json"))
        self.setback = EngineError("unavailable", "The model provider's answers kept breaking off.")
        with suppress(httpx.HTTPError):  # the program sees that the answer is incomplete, and asks again
            for chunk in response.iter_bytes():
                if self._closed.is_set():
                    return
                with self._lock:
                    tab.read(chunk)
                if tab.complete:
                    self.setback = None
                caller.write(chunk)
            caller.write(b"")

    def _pause_after(self, response: httpx.Response, failures: int, caller: "_Handler") -> float | None:
        """Seconds until the next try, or None if the caller has been told and may have a remedy."""
        status, text = response.status_code, response.read().decode(errors="replace")
        said = text
        with suppress(ValueError):
            said = error_message(json.loads(text))
        if (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in text:
            return self._meter.pause(failures, cause(status, said), _retry_after(response.headers))
        self.setback = self._meter.provider.refusal(status, said)
        if status not in (400, 413, 422):
            raise self.setback
        caller.whole(status, redact(text))  # an agent shortens a conversation that is too long, for one
        return None

    def _settle(self) -> None:
        with self._lock:
            if tab := self._tab:
                self._tab = None
                tab.settle(self._meter, self._model, self._endpoint.flavour)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 10

    def __init__(self, proxy: ModelProxy, *connection: Any) -> None:
        self._proxy, self._listening = proxy, True
        with suppress(OSError):
            super().__init__(*connection)

    def do_POST(self) -> None:
        self._proxy.answer(self)

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        with suppress(OSError):
            self.end_headers()

    def write(self, chunk: bytes) -> None:
        """An empty chunk ends the answer."""
        try:
            if self._listening:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        except OSError:
            self._listening = False

    def whole(self, status: int, text: str) -> None:
        self.begin(status, "application/json")
        self.write(text.encode() or b"{}")
        self.write(b"")

    def refuse(self, message: str) -> None:
        """Always a 400, since the agents retry anything else, for minutes."""
        self.whole(400, json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}}))

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _retry_after(headers: httpx.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    return None
