"""All that the examples need of a client: the standard library, NumPy and safetensors."""

import json
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

Json = dict[str, Any]
Array = NDArray[Any]

DEFAULT_URL = "http://127.0.0.1:8080"


def send(method: str, url: str, body: bytes | memoryview | None = None) -> bytes:
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, method=method)) as reply:
            return bytes(reply.read())
    except urllib.error.HTTPError as error:
        raise RuntimeError(error.read().decode()) from error


class Session:
    def __init__(self, url: str) -> None:
        self.url = url

    def put(self, name: str, array: Array) -> None:
        """Sends the array's own memory, with no copy."""
        query = f"dtype={array.dtype}&shape={','.join(map(str, array.shape))}"
        send("PUT", f"{self.url}/tensors/{name}?{query}", array.data.cast("B"))

    def put_file(self, path: Path) -> None:
        """Stores every tensor of a safetensors file."""
        send("POST", f"{self.url}/tensors", path.read_bytes())

    def run(self, steps: list[Json], returns: list[str], **inputs: Array) -> dict[str, Array]:
        request = json.dumps({"steps": steps, "return": returns})
        body = safetensors.numpy.save(inputs, metadata={"request": request})
        return safetensors.numpy.load(send("POST", f"{self.url}/run?format=safetensors", body))


@contextmanager
def scratch_session(url: str) -> Iterator[Session]:
    name = json.loads(send("POST", f"{url}/v1/sessions", b'{"durable": false}'))["name"]
    session = Session(f"{url}/v1/sessions/{name}")
    try:
        yield session
    finally:
        send("DELETE", session.url)
