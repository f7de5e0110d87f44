from contextlib import ExitStack, closing, suppress

import pytest

from tests.ops.compare import assert_same
from tests.support.server import Server
from tests.support.settings import ON_CPU


@pytest.fixture(autouse=True, scope="module")
def needs_a_gpu():
    """With this scope, it runs before any fixture that a module shares."""
    if ON_CPU:
        pytest.skip("needs TEST_DEVICE=cuda, on a GPU or the emulator")


def is_ready(server):
    with suppress(OSError), closing(server.client()) as client:
        return client.request("GET", "/readyz").status == 200
    return False


@pytest.fixture(scope="session")
def ready_server():
    """A function that replaces a server whose GPU is lost, so that one fault fails one test."""
    with ExitStack() as stack:
        started = []

        def get():
            if not started or not is_ready(started[-1]):
                started.append(stack.enter_context(Server()))
            return started[-1]

        yield get


@pytest.fixture
def server(ready_server):
    return ready_server()


@pytest.fixture
def agree(sessions):
    """Checks that an op gives the same bits in the two `sessions` that a module defines."""
    return lambda op, **params: assert_same(*(each.compute(op, **params) for each in sessions))


@pytest.fixture
def agree_on_program(sessions):
    return lambda steps, **inputs: assert_same(
        *(each.run(steps, ["y"], **inputs) for each in sessions)
    )
