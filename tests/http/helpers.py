"""What the contract tests share: checks on error replies, raw sockets, and ways to wait."""

import http.client
import io
import json
import socket
import time

import numpy as np

from tests.support.client import Reply

MIB = 1 << 20
PATIENCE = 60  # seconds; only a failing test waits this long

# A program that writes, and would run for minutes. Tests end it, and never wait for it.
ENDLESS = {
    "steps": [
        {"op": "eye", "n": 1024, "dtype": "float64", "as": "m"},
        *[{"op": "matmul", "input": "m", "other": "m", "as": "m"}] * 5000,
        {"op": "sum", "input": "m", "out": "endless"},
    ]
}


def problem(reply, status, code, *mentions, **fields):
    """Checks an error reply, whose detail must hold each of `mentions`."""
    assert reply.status == status, reply.body
    assert reply.headers["Content-Type"] == "application/problem+json"
    body = reply.json()
    assert (body["status"], body["code"]) == (status, code), body
    assert body["title"]
    for mention in mentions:
        assert mention in body["detail"]
    assert {key: body.get(key) for key in fields} == fields


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def info(client):
    return client.request("GET", "/v1/info").ok().json()


def await_requests(client, **expected):
    """Waits until /v1/info shows so many requests `running`, `queued` or `in_flight`."""
    wait_until(lambda: expected.items() <= info(client)["requests"].items())


class _SharedFile:
    """Lends one buffered file to reply after reply, each of which would close it."""

    def __init__(self, file):
        self._file = file

    def makefile(self, _mode):
        return self

    def close(self):
        pass

    def flush(self):
        pass  # a reply may outlive the file

    def __getattr__(self, name):
        return getattr(self._file, name)


class Wire:
    """A connection on which the test decides every byte, and when to send and read it."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
        self.file = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(data)
        return self

    def head(self, method, path, *headers, version="HTTP/1.1"):
        lines = [f"{method} {path} {version}", "Host: localhost", *headers, "", ""]
        return self.send("\r\n".join(lines).encode("latin-1"))

    def request(self, method, path, body=b"", *headers):
        """Sends a whole request, and does not wait for the reply."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        return self.head(method, path, f"Content-Length: {len(body)}", *headers).send(body)

    def response(self, method="GET"):
        """The next reply, with its body still unread."""
        response = http.client.HTTPResponse(_SharedFile(self.file), method=method)
        response.begin()
        return response

    def reply(self, method="GET"):
        response = self.response(method)
        return Reply(response.status, response.headers, response.read())

    def is_closed(self):
        """Waits for the server to close the connection, or else to send more."""
        try:
            return self.file.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.file.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


def is_busy(session):
    """Whether a write, which would change nothing, has to wait for its turn."""

    def times_out():
        path = f"{session.tensor_path('never stored')}?timeout=0.05"
        return session.client.request("DELETE", path).status == 504

    return times_out() and times_out()  # one could be a stalled machine


def occupy(server, session):
    """Holds up the session's writes until the returned connection is closed."""
    wire = Wire(server).request("POST", f"{session.path}/run", ENDLESS)
    wait_until(lambda: is_busy(session))
    return wire
