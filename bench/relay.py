"""A relay on loopback that stands in for a network, by making every answer late."""

import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue


def start_relay(target: int, delay_s: float) -> int:
    """Returns its port."""
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            client, server = listener.accept()[0], socket.create_connection(("127.0.0.1", target))
            pass_on(client, server, 0)
            pass_on(server, client, delay_s)

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def pass_on(source: socket.socket, sink: socket.socket, delay_s: float) -> None:
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    on_the_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while data := source.recv(1 << 18):
                on_the_way.put((time.monotonic() + delay_s, data))
        on_the_way.put((0, b""))

    def deliver() -> None:
        with suppress(OSError):
            for due, data in iter(on_the_way.get, (0, b"")):
                if (wait := due - time.monotonic()) > 0:
                    time.sleep(wait)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    for work in (receive, deliver):
        threading.Thread(target=work, daemon=True).start()
