"""A model that is replaced under its callers is always whole: the old one or the new."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.http.helpers import wait_until
from tests.programs.stored import ask, calling, describe, forwarding, invoke_binary, keep
from tests.programs.support import versions
from tests.support.client import Session
from tests.support.server import Server
from tests.support.settings import DEVICE

REPLACEMENTS, WIDTH = 24, 2048
X = np.full((1, WIDTH), 3, np.float32)

# An op, the name of its weight, and the weight. Each op with another's weight gives another result.
VARIANTS = [("Add", "w", 10), ("Mul", "w", 100), ("Sub", "v", 1000)]
RESULTS = {13, 300, -997}


def model(op, name, value):
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["n", WIDTH]) for n in "xy")
    weight = numpy_helper.from_array(np.full(WIDTH, value, np.float32), name)
    graph = helper.make_graph([helper.make_node(op, ["x", name], ["y"])], "g", [x], [y], [weight])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def replace(session, number):
    body = model(*VARIANTS[number % len(VARIANTS)]).SerializeToString()
    ask(session, "PUT", "m", body, {"Content-Type": "application/x-onnx"}).ok()


def callers(home, away):
    """Each is a session, and a way to call the model from it."""

    def twice(own):
        steps = [calling("m", [name], session=home, x="x") for name in "ab"]
        return np.stack(list(own.run(steps, ["a", "b"], x=X).values()))

    def and_write(own):
        return own.run([calling("m", session=home, out=["y"], x="x")], ["y"], x=X)["y"]

    return [
        (home, lambda own: invoke_binary(own, "m", x=X)["y"]),
        (away, lambda own: invoke_binary(own, "p", x=X)["y"]),
        *((session, call) for session in (home, away) for call in (twice, and_write)),
    ]


def replace_under_callers(writer, server):
    """`writer` and `server` are the same, or two replicas."""
    with closing(writer.client()) as client:
        home, away = client.session(device=DEVICE), client.session(device=DEVICE)
        replace(home, 0)
        keep(away, p=forwarding("m", home))
        finished, seen = threading.Event(), []

        def keep_calling(session, call):
            with closing(server.client()) as own:
                while not finished.is_set():
                    [value] = np.unique(call(Session(own, session.name)))
                    assert value in RESULTS
                    seen.append(value)

        work = callers(home, away)
        with ThreadPoolExecutor(len(work)) as pool:
            tasks = [pool.submit(keep_calling, *each) for each in work]
            try:
                for number in range(1, REPLACEMENTS + 1):
                    replace(home, number)
                    wanted = len(seen) + len(work) + 1  # so one of them began after the change
                    wait_until(lambda n=wanted: len(seen) >= n or any(t.done() for t in tasks))
            finally:
                finished.set()
        for task in tasks:
            task.result()
        assert set(seen) == RESULTS
        assert set(versions(home)) == {*describe(home, "m")["weights"], "y"}


@pytest.mark.parametrize("store", ["memory", "./folder"], ids=["memory", "sqlite"])
def test_callers_never_see_a_mixture_or_an_error(store):
    with Server("--threads", 3, store=store) as server:
        replace_under_callers(server, server)
