"""The Python side of transfers.py. Each line of stdin names an action, and gets its time in ms."""

import sys
import time
from collections.abc import Callable

import numpy as np

import tensord


def main(url: str, name: str, file: str) -> None:
    session = tensord.Client(url).existing_session(name)
    array = np.fromfile(file, np.float32)

    def small() -> None:
        for _ in range(500):
            session.put("small", array[:256])
            session["small"].numpy()

    actions: dict[str, Callable[[], object]] = {
        "put": lambda: session.put("x", array),
        "get": lambda: session.run(session["x"])[0],
        "result": lambda: session["x"].neg().numpy(),
        "operand": lambda: session.literal(array).max().item(),
        "small": small,
    }
    for action in map(str.strip, sys.stdin):
        start = time.perf_counter()
        result = actions[action]()
        elapsed = time.perf_counter() - start
        assert action != "get" or np.array_equal(np.asarray(result), array)
        del result
        print(elapsed * 1000, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
