"""A closed-loop load generator, with a process for each client."""

import http.client
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import cycle
from typing import Any, NamedTuple

from bench.service import Json, Service
from bench.workers import Worker

SECONDS_TO_SPARE = 30  # for a client to start, and for its last request


class Load(NamedTuple):
    rate: float  # replies a second
    replies: list[dict[int, Any]]  # for each client, the last reply to each of its bodies


class Tally(NamedTuple):
    requests: int
    began: float
    ended: float
    replies: dict[int, Any]


def send(
    pid: int, address: tuple[str, int], route: str, bodies: list[Json], seconds: float
) -> Tally:
    with closing(http.client.HTTPConnection(*address)) as connection:
        connection.connect()
        service = Service(pid, connection)
        calls = cycle(enumerate([service.prepare(route, body) for body in bodies]))
        replies, requests, began = {}, 0, time.monotonic()
        while requests == 0 or time.monotonic() < began + seconds:
            number, call = next(calls)
            replies[number] = call()
            requests += 1
        return Tally(requests, began, time.monotonic(), replies)


def apply_load(
    service: Service,
    clients: Sequence[Worker],
    route: str,
    bodies: Sequence[list[Json]],
    seconds: float,
) -> Load:
    """Runs a client for each list of bodies, after a shorter warm-up run."""
    for duration in (seconds / 4, seconds):
        for client, own in zip(clients, bodies, strict=True):
            client.submit(send, service.pid, service.address, route, own, duration)
        tallies: list[Tally] = [client.result(duration + SECONDS_TO_SPARE) for client in clients]
    elapsed = max(each.ended for each in tallies) - min(each.began for each in tallies)
    return Load(
        sum(each.requests for each in tallies) / elapsed, [each.replies for each in tallies]
    )
