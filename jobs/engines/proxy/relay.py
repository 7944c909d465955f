"""Runs in the sandbox, for an agent that speaks only TCP: `relay.py SOCKET PROGRAM ARGUMENT...`.

It joins a loopback port to the proxy's socket, and runs the program with `{port}` in its arguments filled in.
"""

import socket
import subprocess
import sys
import threading
from contextlib import suppress


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(65536):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)


def serve(listener: socket.socket, path: str) -> None:
    while True:  # one connection at a time, like the proxy
        with suppress(OSError), listener.accept()[0] as caller, socket.socket(socket.AF_UNIX) as proxy:
            proxy.connect(path)
            threading.Thread(target=pump, args=[caller, proxy], daemon=True).start()
            pump(proxy, caller)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=[listener, sys.argv[1]], daemon=True).start()
    sys.exit(subprocess.call([word.replace("{port}", str(listener.getsockname()[1])) for word in sys.argv[2:]]))
