"""Setup's only way out of the sandbox: an HTTP proxy that connects to the allowed registries."""

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Self
from urllib.parse import urlsplit

from jobs.sandbox.registries import Registries

PORT = 3128
MAX_CONNECTIONS = 256
MAX_HEAD = 2**16


class Refusal(Exception):
    status = "403 Forbidden"


class Unreachable(Refusal):
    status = "502 Bad Gateway"


class Proxy:
    """Serves the listening socket that arrives over `channel`, until the `with` block ends."""

    def __init__(self, registries: Registries, channel: socket.socket, refusals: dict[str, str]) -> None:
        self._registries, self._channel = registries, channel
        self._refusals = refusals  # by host, a sentence for a person
        self._slots = threading.Semaphore(MAX_CONNECTIONS)
        self._open: set[socket.socket] = set()
        self._closed = False
        self._guard = threading.Lock()

    def __enter__(self) -> Self:
        _in_background(self._serve)
        return self

    def __exit__(self, *_: object) -> None:
        with self._guard:
            self._closed = True
            for connection in self._open:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _using(self, connection: socket.socket) -> Iterator[socket.socket]:
        with connection:
            with self._guard:
                if self._closed:
                    raise ConnectionAbortedError
                self._open.add(connection)
            try:
                yield connection
            finally:
                with self._guard:
                    self._open.remove(connection)

    def _serve(self) -> None:
        with self._using(self._channel):
            _, descriptors, *_ = socket.recv_fds(self._channel, 1, 1)
        for descriptor in descriptors:
            with self._using(socket.socket(fileno=descriptor)) as listener:
                while self._slots.acquire():
                    _in_background(self._answer, listener.accept()[0])

    def _answer(self, client: socket.socket) -> None:
        try:
            with self._using(client):
                self._relay(client)
        finally:
            self._slots.release()

    def _relay(self, client: socket.socket) -> None:
        received = b""
        while b"\r\n\r\n" not in received:
            if len(received) > MAX_HEAD or not (chunk := client.recv(MAX_HEAD)):
                return
            received += chunk
        head, _, rest = received.partition(b"\r\n\r\n")
        try:
            host, port, opening = parse(head.decode("ascii"))
            upstream = self._connect(host, port)
        except ValueError:
            return client.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
        except Refusal as refusal:
            if len(self._refusals) < 100:
                self._refusals[host] = str(refusal)
            return client.sendall(f"HTTP/1.1 {refusal.status}\r\nConnection: close\r\n\r\n{refusal}\n".encode())
        with self._using(upstream):
            upstream.settimeout(None)
            if not opening:
                client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            upstream.sendall(opening + rest)
            sending = _in_background(_pump, client, upstream)
            with suppress(OSError):
                _pump(upstream, client)
            sending.join()

    def _connect(self, host: str, port: int) -> socket.socket:
        """The name is resolved once, and only if it is allowed, and the address that was judged is the one used."""
        if not self._registries.allows(host, port):
            entry = host if port in (80, 443) else f"{host}:{port}"
            raise Refusal(f"`{entry}` is not an allowed registry: the operator can add it to TRUELOOP_REGISTRIES.")
        try:
            *others, last = self._addresses(host, port)
            for address in others:
                with suppress(OSError):
                    return socket.create_connection((address, port), timeout=10)
            return socket.create_connection((last, port), timeout=30)
        except OSError as error:
            raise Unreachable(f"The worker could not reach `{host}`: {error.strerror or error}.") from error

    def _addresses(self, host: str, port: int) -> list[str]:
        found = [str(info[4][0]) for info in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        if allowed := [address for address in found if self._registries.reaches(host, address)]:
            return allowed
        raise Refusal(
            f"`{host}` has a private address: the operator can add its network to TRUELOOP_REGISTRY_NETWORKS."
        )


def parse(head: str) -> tuple[str, int, bytes]:
    """A request's host and port, and what to send there first: nothing, for a tunnel."""
    first, *headers = head.split("\r\n")
    method, target, version = first.split(" ")
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname or not re.fullmatch(r"[\w.:-]{1,253}", url.hostname) or url.scheme not in ("", "http"):
        raise ValueError(target)
    if method == "CONNECT":
        return url.hostname, url.port or 443, b""
    # The client's next request may be for another host, so it must come on a connection of its own.
    kept = [header for header in headers if not header.lower().startswith(("proxy-", "connection:", "host:"))]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    lines = [f"{method} {path} {version}", f"Host: {url.netloc.rpartition('@')[2]}", *kept, "Connection: close", "", ""]
    return url.hostname, url.port or 80, "\r\n".join(lines).encode()


def _pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(2**16):
            sink.sendall(chunk)
    finally:
        sink.shutdown(socket.SHUT_WR)


def _in_background(work: Callable[..., None], *connections: socket.socket) -> threading.Thread:
    def until_disconnected() -> None:
        with suppress(OSError):
            work(*connections)

    (thread := threading.Thread(target=until_disconnected, daemon=True)).start()
    return thread
