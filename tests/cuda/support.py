"""What the CUDA tests share."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.support.server import BINARY, Server
from tests.support.settings import DEVICE

SELF_TESTS = [
    *("transfer", "map", "reduce", "scan", "scatter"),
    *("argsort", "nonzero", "product", "distance", "bags", "groups"),
]

EMULATED = BINARY.parent.name == "emulated"
emulated = pytest.mark.skipif(not EMULATED, reason="only the emulator can be steered like this")

# The emulator has an NVRTC only with this in its environment, since it takes a second a kernel.
WITH_NVRTC = {"EMULATOR_KERNELS": str(BINARY.parent / "kernels")}


@contextmanager
def serving(*flags, **env):
    with Server(*flags, env=env) as server, closing(server.client()) as client:
        yield client


def whole(rng, shape, dtype=np.float32, bound=9):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(-bound, bound, shape).astype(dtype)


def count(events, kind):
    return sum(event[0] == kind for event in events)


def info(client):
    return client.request("GET", "/v1/info").json()


@contextmanager
def traced(folder, **env):
    """A session, and a function that lists what the emulator is asked to do during an action."""
    trace = folder / "trace"

    def events_of(action):
        trace.write_text("")
        action()
        return [line.split() for line in trace.read_text().splitlines()]

    with serving("--gpu-self-test", "none", EMULATOR_TRACE=str(trace), **env) as client:
        yield client.session(device=DEVICE), events_of
