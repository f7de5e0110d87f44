"""Ports for servers that cannot pick their own, or that must come back on the same one."""

import itertools
import os
import random
import socket

# A port looks free until its server binds it, which may take seconds. So each of pytest's workers
# has ports of its own, and goes through them all before it repeats one. They are below the kernel's
# range, so that no client takes one while its server is stopped.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN = range(20_000 + _WORKER, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_TURNS = itertools.cycle(random.SystemRandom().sample(_OWN, len(_OWN)))


def free_port():
    for port in itertools.islice(_TURNS, len(_OWN)):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
    raise RuntimeError(f"every port in {_OWN} is in use")
