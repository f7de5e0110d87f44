"""A small HTTP client that speaks NumPy."""

import http.client
import json
import struct
from dataclasses import dataclass
from urllib.parse import quote

import ml_dtypes
import numpy as np

SAFETENSORS = "application/x-safetensors"
DTYPES = {
    "BOOL": np.dtype(np.bool_),
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    "F16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "F32": np.dtype(np.float32),
    "F64": np.dtype(np.float64),
}
_TAGS = {dtype: tag for tag, dtype in DTYPES.items()}


def pack(arrays, request=None):
    """Safetensors bytes; the library's own NumPy reader has no bfloat16."""
    header = {} if request is None else {"__metadata__": {"request": json.dumps(request)}}
    chunks, end = [], 0
    for name, array in arrays.items():
        chunks.append(array.tobytes())
        start, end = end, end + len(chunks[-1])
        entry = {"dtype": _TAGS[array.dtype], "shape": array.shape, "data_offsets": [start, end]}
        header[name] = entry
    text = json.dumps(header).encode()
    return b"".join([struct.pack("<Q", len(text)), text, *chunks])


def unpack(body):
    (length,) = struct.unpack_from("<Q", body)
    header = json.loads(body[8 : 8 + length])
    header.pop("__metadata__", None)
    data = memoryview(body)[8 + length :]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in header.items()
    }


class Refused(Exception):
    """An error reply. `problem` is its body."""

    def __init__(self, status, problem):
        super().__init__(f"{status}: {problem}")
        self.status = status
        self.problem = problem


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    def ok(self):
        if self.status >= 400:
            raise Refused(self.status, self.json())
        return self


class Client:
    """One kept-alive connection."""

    def __init__(self, port, token=None):
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def request(self, method, path, body=None, headers=None):
        """A dict or a list is sent as JSON."""
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        self.connection.request(method, path, body, self.headers | (headers or {}))
        response = self.connection.getresponse()
        return Reply(response.status, response.headers, response.read())

    def session(self, **settings):
        name = self.request("POST", "/v1/sessions", settings).ok().json()["name"]
        return Session(self, name)

    def close(self):
        self.connection.close()


class Session:
    """Its methods raise Refused on an error reply."""

    def __init__(self, client, name):
        self.client = client
        self.name = name
        self.path = f"/v1/sessions/{quote(name, safe='')}"

    def tensor_path(self, name):
        return f"{self.path}/tensors/{quote(name, safe='')}"

    def put(self, **arrays):
        headers = {"Content-Type": SAFETENSORS}
        self.client.request("POST", f"{self.path}/tensors", pack(arrays), headers).ok()

    def get(self, name):
        reply = self.client.request("GET", f"{self.tensor_path(name)}?format=safetensors")
        (array,) = unpack(reply.ok().body).values()
        return array

    def snapshot(self):
        """Every tensor, by name."""
        reply = self.client.request("GET", f"{self.path}/tensors?format=safetensors")
        return unpack(reply.ok().body)

    def call(self, op, /, **params):
        """The JSON reply of one op."""
        return self.client.request("POST", f"{self.path}/ops/{op}", params).ok().json()

    def compute(self, op, /, **params):
        """One op's result as an array, or its results as a dict. Arrays go as binary operands."""
        results = self._binary(f"ops/{op}", params)
        return results.get("result", results)

    def store(self, op, /, **params):
        """The descriptors from an op that stores its results. Arrays go as binary operands."""
        return self._post(f"ops/{op}", params).json()

    def run(self, steps, returns=(), **inputs):
        """A program's results, by name. Arrays among `inputs` go as binary operands."""
        arrays = {k: v for k, v in inputs.items() if isinstance(v, np.ndarray | np.generic)}
        rest = {k: v for k, v in inputs.items() if k not in arrays}
        return self._binary("run", {"inputs": rest, "steps": steps, "return": returns}, arrays)

    def delete(self):
        self.client.request("DELETE", self.path).ok()

    def _binary(self, route, request, arrays=None):
        return unpack(self._post(f"{route}?format=safetensors", request, arrays).body)

    def _post(self, route, request, arrays=None):
        arrays = dict(arrays or {})

        def lift(value):
            if isinstance(value, np.ndarray | np.generic):
                name = f"operand{len(arrays)}"
                arrays[name] = value
                return name
            if isinstance(value, dict):
                return {key: lift(item) for key, item in value.items()}
            return [lift(item) for item in value] if isinstance(value, list | tuple) else value

        request = lift(request)
        headers = {"Content-Type": SAFETENSORS}
        body = pack(arrays, request)
        return self.client.request("POST", f"{self.path}/{route}", body, headers).ok()
