"""A relay between a replica and PostgreSQL, which can interrupt at an exact message."""

import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.http.helpers import PATIENCE


def messages(file):
    """(bytes, the SQL that they bind or run or None), for each that a client sends."""
    length = file.read(4)
    yield length + file.read(max(0, int.from_bytes(length, "big") - 4)), None
    prepared, bound = {}, None
    while len(head := file.read(5)) == 5:
        kind, body = head[:1], file.read(int.from_bytes(head[1:], "big") - 4)
        words = body.split(b"\0", 2)
        if kind == b"P":
            prepared[words[0]] = words[1]
        elif kind == b"B":
            bound = prepared[words[1]]
        yield head + body, {b"Q": words[0], b"B": bound, b"E": bound}.get(kind)


class Tap(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), None)
        self._upstream = ("127.0.0.1", urlsplit(url).port)
        relayed = url.replace(f":{self._upstream[1]}/", f":{self.server_address[1]}/")
        self.url = f"{relayed}?sslmode=disable&gssencmode=disable"
        self._trap = None
        self._lock = threading.Lock()
        self._sprung = threading.Event()
        self._released = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def trap(self, action, *statements):
        """Once one connection has sent SQL with each of these in it, does this to the last:

        "hold" it until `release`, "hold halfway" (bound to its values, but not yet run), "drop"
        it with the connection, or "drop its answer".
        """
        self._sprung.clear()
        self._released.clear()
        self._trap = action, [statement.encode() for statement in statements]

    def await_trap(self):
        assert self._sprung.wait(PATIENCE), "the statement was never sent"

    def release(self):
        self._released.set()

    def _action_for(self, message, sql, earlier):
        with self._lock:
            if not (self._trap and sql):
                return None
            action, (*before, last) = self._trap
            is_due = action == "hold" or not message.startswith(b"B")
            if is_due and last in sql and all(part in earlier for part in before):
                self._trap = None
                self._sprung.set()
                return action
        earlier += sql
        return None

    def finish_request(self, request, _address):
        with socket.create_connection(self._upstream) as database, suppress(OSError):
            for end in (request, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            deaf = threading.Event()
            answers = threading.Thread(target=self._answer, args=[database, request, deaf])
            answers.start()
            try:
                self._ask(request, database, deaf)
            finally:
                database.shutdown(socket.SHUT_WR)
                answers.join()

    def _ask(self, replica, database, deaf):
        earlier = bytearray()
        with replica.makefile("rb") as file:
            for message, sql in messages(file):
                action = self._action_for(message, sql, earlier)
                if action == "drop":
                    return
                if action in ("hold", "hold halfway"):
                    self._released.wait()
                if action == "drop its answer":
                    deaf.set()
                database.sendall(message)

    @staticmethod
    def _answer(database, replica, deaf):
        with suppress(OSError):
            while (data := database.recv(1 << 16)) and not deaf.is_set():
                replica.sendall(data)
        with suppress(OSError):
            replica.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *exception):
        self.release()
        self.shutdown()
        self.server_close()
