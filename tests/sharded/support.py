"""Watches what a client sends and receives."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from tensord._connections import Connections
from tensord._safetensors import unpack


@dataclass
class Exchange:
    method: str
    path: str
    bytes: int
    ops: list[str]
    replica: str | None


@contextmanager
def watching():
    """Lists the exchanges of every client in this process."""
    seen, exchange = [], Connections.exchange

    def watched(self, request):
        reply = exchange(self, request)
        path, body = request.path.split("?")[0], b"".join(request.body)
        steps = json.loads(unpack(body)[1]["request"])["steps"] if path.endswith("/run") else []
        ops = [step["op"] for step in steps]
        replica = reply.headers["Tensord-Replica"]
        seen.append(Exchange(request.method, path, len(body) + len(reply.body), ops, replica))
        return reply

    with mock.patch.object(Connections, "exchange", watched):
        yield seen


def runs(seen):
    return [each for each in seen if each.path.endswith("/run")]
