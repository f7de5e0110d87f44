"""A tensord process of the benchmark's own, and a client for it."""

import http.client
import io
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Array = NDArray[Any]

SESSION = "/v1/sessions/bench"


class Service:
    """One scratch session over one kept-alive connection; http.client sets TCP_NODELAY."""

    def __init__(self, pid: int, connection: http.client.HTTPConnection) -> None:
        self._process = Path(f"/proc/{pid}")
        self._connection = connection

    def request(self, method: str, path: str, body: bytes | memoryview | None = None) -> bytes:
        self._connection.request(method, path, body)
        response = self._connection.getresponse()
        reply = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return reply

    @contextmanager
    def session(self) -> Iterator[None]:
        self.request("PUT", SESSION, b'{"durable": false}')
        yield
        self.request("DELETE", SESSION)

    def post(self, route: str, body: Json | bytes) -> bytes:
        encoded = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.request("POST", f"{SESSION}/{route}", encoded)

    def put(self, name: str, array: Array) -> None:
        query = f"dtype={array.dtype}&shape={','.join(map(str, array.shape))}"
        self.request("PUT", f"{SESSION}/tensors/{name}?{query}", array.data.cast("B"))

    def get(self, name: str) -> Array:
        reply = self.request("GET", f"{SESSION}/tensors/{name}?format=npy")
        return np.asarray(np.load(io.BytesIO(reply)))

    def reset_peak_memory(self) -> None:
        (self._process / "clear_refs").write_text("5")

    def peak_memory(self) -> int:
        """The most bytes resident since the last reset."""
        status = (self._process / "status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * 1024


@contextmanager
def running(binary: Path) -> Iterator[Service]:
    # A file, since a pipe that nobody drains would stall a server that logs.
    with tempfile.NamedTemporaryFile() as log:
        command = [str(binary), "--port", "0", "--store", "memory"]
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            try:
                host, port = await_address(process, Path(log.name))
                with closing(http.client.HTTPConnection(host, port)) as connection:
                    yield Service(process.pid, connection)
            finally:
                process.terminate()


def await_address(process: subprocess.Popen[bytes], log: Path) -> tuple[str, int]:
    while process.poll() is None:
        if found := re.search(r"listening on http://(\S+):(\d+)\D", log.read_text()):
            return found[1], int(found[2])
        time.sleep(0.01)
    raise RuntimeError(f"tensord did not start:\n{log.read_text()}")
