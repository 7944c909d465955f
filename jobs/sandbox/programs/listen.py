"""usage: listen.py SOCKET PORT COMMAND...

Opens a port on the sandbox's own loopback, hands it to the worker over the inherited SOCKET, and becomes the command.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    with (
        socket.socket(fileno=int(sys.argv[1])) as worker,
        socket.create_server(("127.0.0.1", int(sys.argv[2]))) as port,
    ):
        socket.send_fds(worker, [b"."], [port.fileno()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(sys.argv[3], sys.argv[3:])
