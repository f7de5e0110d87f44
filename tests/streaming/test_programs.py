"""Stored programs on tensors larger than memory."""

import numpy as np

from tests.programs.stored import calling, invoke, keep, program, run, steps_of, typed, values
from tests.programs.support import step
from tests.streaming.support import COLUMNS, ROWS
from tests.support.settings import DEVICE

X = np.random.default_rng(3).integers(-9, 9, (ROWS, COLUMNS)).astype(np.float32)
TOTALS = program(
    {"rows": typed("float32", "n", COLUMNS)},
    step("mul", "t", input="rows", other="x"),
    step("sum", "y", input="t", dim=0),
    returns=["y"],
)


def test_an_argument_and_a_programs_own_tensor_stream(tight):
    tight.put(x=X)
    keep(tight, totals=TOTALS)
    assert invoke(tight, "totals", rows="x") == {"y": (X * X).sum(0).tolist()}

    away = tight.client.session(device=DEVICE)
    steps = [
        step("neg", "t", input={"session": tight.name, "tensor": "x"}),
        calling("totals", ["y"], session=tight, rows="t"),
    ]
    reply = run(away, *steps, returns=["y"], query="?profile=true")
    assert values(reply) == {"y": (-X * X).sum(0).tolist()}
    [part] = [part for part in reply.json()["profile"]["parts"] if part["kind"] == "stream"]
    assert steps_of(part) == {(None, 0, "neg"), ("totals", 0, "mul"), ("totals", 1, "sum")}
    away.delete()


def test_a_callee_writes_what_does_not_fit(tight):
    tight.put(x=X)
    steps = [step("mul_", input="x", other=2), step("add", "y", input="x", other="old")]
    keep(tight, p=program(["old"], *steps, returns=["y"]))
    run(tight, calling("p", out=["y"], old="x")).ok()
    assert np.array_equal(tight.get("x"), 2 * X)
    assert np.array_equal(tight.get("y"), 3 * X)
