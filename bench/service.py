"""Starts a server for a benchmark, and gives a minimal client for it."""

import http.client
import io
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.pages import untuned_environment
from tests.support.launcher import ServerProcess, memory_of

Json = dict[str, Any]
Array = NDArray[Any]

SESSION = "/v1/sessions/bench"


class Service:
    """One scratch session over one kept-alive connection; http.client sets TCP_NODELAY."""

    def __init__(self, pid: int, connection: http.client.HTTPConnection) -> None:
        self.pid = pid
        self._process = Path(f"/proc/{pid}")
        self._connection = connection

    def request(
        self, method: str, path: str, body: bytes | memoryview | None = None, media_type: str = ""
    ) -> bytes:
        self._connection.request(
            method, path, body, {"Content-Type": media_type} if media_type else {}
        )
        response = self._connection.getresponse()
        reply = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return reply

    def read_into(self, path: str, buffer: memoryview) -> None:
        """Downloads into `buffer`, since a large allocation would cost more than the transfer."""
        self._connection.request("GET", path)
        response = self._connection.getresponse()
        response.readinto(buffer.cast("B"))
        if response.status != 200 or response.read():
            raise RuntimeError(f"GET {path} gave {response.status}, or more than was expected")

    @contextmanager
    def session(
        self, arrays: Mapping[str, Array] | None = None, path: str = SESSION
    ) -> Iterator[None]:
        self.request("PUT", path, b'{"durable": false}')
        for name, array in (arrays or {}).items():
            self.put(name, array, path)
        yield
        self.request("DELETE", path)

    def post(self, route: str, body: Json | bytes) -> bytes:
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request("POST", f"{SESSION}/{route}", encoded)

    def prepare(self, route: str, body: Json | bytes, session: str = SESSION) -> Callable[[], Any]:
        """Prepares a POST on the raw socket, since http.client costs more than a small op."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = (
            f"POST {session}/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}"
        )
        request = f"{head}\r\n\r\n".encode() + content

        def call() -> Any:
            self._connection.sock.sendall(request)
            reply = b""
            while not reply.endswith(b"}"):  # it is one short JSON object, sent in one piece
                reply += self._connection.sock.recv(1 << 16) or b"}"
            if not reply.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"POST {route}: {reply.decode()}")
            return json.loads(reply.partition(b"\r\n\r\n")[2])

        return call

    def put(self, name: str, array: Array, session: str = SESSION) -> None:
        query = f"dtype={array.dtype}&shape={','.join(map(str, array.shape))}"
        path = f"{session}/tensors/{name}?{query}"
        self.request("PUT", path, array.data.cast("B"), "application/octet-stream")

    def get(self, name: str) -> Array:
        reply = self.request("GET", f"{SESSION}/tensors/{name}?format=npy")
        return np.asarray(np.load(io.BytesIO(reply)))

    def reset_peak_memory(self) -> None:
        (self._process / "clear_refs").write_text("5")

    def peak_memory(self) -> int:
        """The peak resident memory since the last reset, in bytes."""
        return memory_of(self.pid, "VmHWM")

    def description(self) -> str:
        info = json.loads(self.request("GET", "/v1/info"))
        return f"tensord {info['version']} ({info['cpu_level']})"

    @property
    def address(self) -> tuple[str, int]:
        return self._connection.host, self._connection.port


@contextmanager
def connected(server: ServerProcess) -> Iterator[Service]:
    with closing(http.client.HTTPConnection(server.host, server.port)) as connection:
        yield Service(server.process.pid, connection)


@contextmanager
def serving(*command: object) -> Iterator[Service]:
    """Starts a server in a folder of its own; it must log the URL that it listens on."""
    with tempfile.TemporaryDirectory() as folder:
        server = ServerProcess(
            command, Path(folder) / "log", cwd=Path(folder), env=untuned_environment()
        )
        try:
            with connected(server) as service:
                yield service
        except BaseException:
            server.kill()  # A stuck server would ignore SIGTERM.
            raise
        server.stop()


def running(binary: Path) -> AbstractContextManager[Service]:
    """Starts tensord with its default settings."""
    return serving(binary, "--port", 0)
