from contextlib import ExitStack

import numpy as np
import pytest

from tests.ops.fleet import Fleet, Member, configurations
from tests.support.server import Server
from tests.support.settings import DEVICE, ON_CPU


def _get(server, path):
    client = server.client()
    try:
        return client.request("GET", path).ok().json()
    finally:
        client.close()


@pytest.fixture(autouse=True)
def quiet_numpy():
    """The references overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(scope="session")
def table(server):
    """The rows of the op table, by name."""
    return {row["name"]: row for row in _get(server, "/v1/ops")["ops"]}


@pytest.fixture(scope="package")
def fleet_servers(server):
    if not ON_CPU:
        yield [(server, DEVICE, 1)]
        return
    with ExitStack() as stack:
        yield [
            (stack.enter_context(Server("--cpu", level, "--threads", threads)), level, threads)
            for level, threads in configurations(_get(server, "/v1/info"))
        ]


@pytest.fixture
def fleet(fleet_servers):
    with ExitStack() as stack:
        members = []
        for server, level, threads in fleet_servers:
            client = server.client()
            stack.callback(client.close)
            session = client.session(device=DEVICE)
            stack.callback(client.request, "DELETE", session.path)
            members.append(Member(session, level, threads))
        yield Fleet(members)
