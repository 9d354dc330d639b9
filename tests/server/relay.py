"""A loopback port in front of a server, which fails as a machine or a network would."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, address):
        self.down = False
        self.deadly = None  # bytes on the sight of which the connection dies
        self.deaths = 0
        self._port = int(address.rpartition(":")[2])
        self._sockets, self._silenced = [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.deaths += 1
        _end(*self._sockets)

    def silence(self):
        """The present connections stay open, and carry nothing more."""
        self._silenced.update(self._sockets)

    def close(self):
        _end(self._listener, *self._sockets)
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.down:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._port))
                self._sockets += [near, far]
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                if self.deadly and self.deadly in data:
                    self.deaths += 1
                    break
                if source not in self._silenced:
                    sink.sendall(data)
        _end(source, sink)


def _end(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
