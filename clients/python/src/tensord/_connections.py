"""A pool of keep-alive connections, and one HTTP exchange with progress callbacks."""

import contextlib
import http.client
import os
import selectors
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import numpy as np

Progress = Callable[[int, int], object]
"""A callback that takes the bytes transferred so far and the total."""

_PIECE_BYTES = 4 << 20
_SMALL_BYTES = 1 << 16

# For one socket, poll is one system call where epoll is three. Windows has only select.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str] = field(default_factory=dict)
    body: Sequence[memoryview] = ()
    on_upload: Progress | None = None
    on_download: Progress | None = None


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: memoryview


class NotSentError(OSError):
    """No connection could be made, so the server saw nothing."""


class Connections:
    """A connection pool that is safe to share between threads and forked processes."""

    def __init__(self, url: str, silence: float, ssl_context: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"the URL must start with http:// or https://, but is {url!r}")
        if parts.username:
            raise ValueError("the URL cannot hold credentials; pass a token")
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self._authority = parts.netloc
        self._prefix = parts.path.rstrip("/")
        self._tls = ssl_context or ssl.create_default_context() if parts.scheme == "https" else None
        self._silence = silence
        self._idle: deque[tuple[int, http.client.HTTPConnection]] = deque()

    def exchange(self, request: Request) -> Reply:
        """Sends one request. Raises OSError or HTTPException unless a complete reply arrives."""
        connection = self._take_idle() or self._connect()
        try:
            # A server that refuses a body may reply and close before the upload ends.
            with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
                _send(connection, self._prefix, request)
            reply = _receive(connection.getresponse(), request.on_download)
        except BaseException:
            connection.close()
            raise
        if connection.sock:
            self._idle.append((os.getpid(), connection))
        return reply

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def __del__(self) -> None:
        for _, connection in getattr(self, "_idle", ()):
            connection.close()

    def _take_idle(self) -> http.client.HTTPConnection | None:
        while True:
            try:
                owner, connection = self._idle.pop()
            except IndexError:
                return None
            with _Selector() as selector:
                selector.register(connection.sock, selectors.EVENT_READ)
                has_ended = selector.select(0)
            if owner == os.getpid() and not has_ended:
                return connection
            connection.close()

    def _connect(self) -> http.client.HTTPConnection:
        connection = (
            http.client.HTTPSConnection(self._authority, timeout=self._silence, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(self._authority, timeout=self._silence)
        )
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise NotSentError(error) from error
        return connection


def _report(progress: Progress | None, done: int, total: int) -> None:
    try:
        if progress:
            progress(done, total)
    except OSError as error:  # It must not be mistaken for a network error.
        raise RuntimeError("the progress callback failed") from error


def _send(connection: http.client.HTTPConnection, prefix: str, request: Request) -> None:
    total = sum(map(len, request.body))
    connection.putrequest(request.method, prefix + request.path)
    for name, value in (request.headers | {"Content-Length": str(total)}).items():
        connection.putheader(name, value.encode())
    connection.endheaders()

    sent = 0
    # Each send may wake the server, which costs more than copying a small body.
    for part in [memoryview(b"".join(request.body))] if total <= _SMALL_BYTES else request.body:
        for start in range(0, len(part), _PIECE_BYTES):
            piece = part[start : start + _PIECE_BYTES]
            connection.send(piece)
            sent += len(piece)
            _report(request.on_upload, sent, total)


def _receive(response: http.client.HTTPResponse, on_download: Progress | None) -> Reply:
    if not response.length:  # empty, or sent in chunks
        return Reply(response.status, response.headers, memoryview(bytearray(response.read())))

    # NumPy asks for huge pages, and does not zero them first.
    body = np.empty(response.length, np.uint8).data
    received = 0
    while received < len(body):
        if not (count := response.readinto(body[received : received + _PIECE_BYTES])):
            raise ConnectionError("the reply was cut short")
        received += count
        _report(on_download if response.status < 300 else None, received, len(body))
    return Reply(response.status, response.headers, body)
