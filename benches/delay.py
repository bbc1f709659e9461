"""A relay of connections to a port of this machine, which holds each request back for a moment."""

import contextlib
import os
import socket
import threading
import time

BLOCK_BYTES = 1 << 16


def pass_requests(client: socket.socket, server: socket.socket, seconds: float) -> None:
    """A request with no body comes in one piece."""
    with contextlib.suppress(OSError):
        while request := client.recv(BLOCK_BYTES):
            time.sleep(seconds)
            server.sendall(request)
        server.shutdown(socket.SHUT_RDWR)


def pass_answers(server: socket.socket, client: socket.socket) -> None:
    """The kernel moves the bytes, so that the relay takes little from the engine's cores."""
    exit_end, entry_end = os.pipe()
    with contextlib.suppress(OSError), server, client:
        while left := os.splice(server.fileno(), entry_end, BLOCK_BYTES):
            while left:
                left -= os.splice(exit_end, client.fileno(), left)
    os.close(exit_end)
    os.close(entry_end)


def start(port: int, seconds: float) -> int:
    """Gives the port that it listens on."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=512)

    def accept() -> None:
        while True:
            client, _ = listener.accept()
            server = socket.create_connection(("127.0.0.1", port))
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(
                target=pass_requests, args=(client, server, seconds), daemon=True
            ).start()
            threading.Thread(target=pass_answers, args=(server, client), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])
