"""A failure planted at every step leaves each tensor's bits and version as they were."""

import numpy as np
import pytest

from tests.programs.random_programs import grow, reset
from tests.programs.support import as_lists, not_small, rename, state, step
from tests.support.client import Refused

# Each is the steps to plant, of which the last fails, and its code.
FAULTS = {
    "unknown tensor": ([step("neg", input="nowhere", to="fault")], "tensor_not_found"),
    "shape": ([step("reshape", input="guard", shape=[4], to="fault")], "invalid_shape"),
    "computed index": (
        [
            step("mul", input="guard", other=2, to="fault"),
            step("index_fill_", input="guard", dim=0, index="fault", value=9),
        ],
        "index_out_of_range",
    ),
    "computed divisor": (
        [
            step("sub", input="guard", other=2, to="fault"),
            step("remainder_", input="guard", other="fault"),
        ],
        "division_by_zero",
    ),
    "computed shape": (
        [
            step("nonzero", input="guard", to="fault"),
            step("reshape", input="fault", shape=[3], out="never"),
        ],
        "invalid_shape",
    ),
}
GUARD = np.array([0, 1, 2])

EVERY_KIND_OF_WRITE = [
    step("index_add_", input="table", dim=0, index=[1, 1, 0], source=0.5),
    step("append_", input="table", other="table"),
    step("index_fill_", input="table", dim=0, index=[1, -1], value=7),
    step("clone", input="table", out="copy"),
    step("index_put_", input="table", indices=[None, [0]], values=-1),
    step("mul_", input="table", other=2),
    step("put_", input="table", index=[0], source=[3]),
    rename("table", "replaced"),
    step("index_fill_", input="replaced", dim=0, index=[2], value=4),
    step("sum", input="copy", dim=1, out="table"),
    step("delete", input="doomed"),
    step("append_", input="log", other=[5]),
    step("zero_", input="log"),
]


def plant_everywhere(session, steps, fault, **inputs):
    planted, code = FAULTS[fault]
    session.put(guard=GUARD)
    before = state(session)
    for position in range(len(steps) + 1):
        with pytest.raises(Refused) as refused:
            session.run(steps[:position] + planted + steps[position:], **inputs)
        problem = refused.value.problem
        assert (problem["code"], problem["step"]) == (code, position + len(planted) - 1)
        unchanged = state(session) == before
        assert unchanged, f"a failure after {steps[:position]} left a change"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("width", [2, pytest.param(30_000, marks=not_small)])
def test_every_kind_of_write_is_undone(session, width, fault):
    table = np.random.default_rng(0).standard_normal((3, width)).astype(np.float32)
    table[1, 0], table[0, 1] = np.nan, -0.0  # subtracting what was added would not restore these
    session.put(table=table, replaced=np.arange(2), doomed=np.arange(3), log=np.arange(2))
    session.call("append_", input="log", other=[2])  # it now has room to grow in place
    plant_everywhere(session, EVERY_KIND_OF_WRITE, fault)

    results = session.run(EVERY_KIND_OF_WRITE, ["log"])
    assert as_lists(results) == {"log": [0, 0, 0, 0]}
    assert set(session.snapshot()) == {"table", "replaced", "copy", "log", "guard"}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("seed", range(3000, 3006))
def test_random_programs_are_undone(session, seed, fault):
    program = grow(session, seed, (6, 6), 20, chaining=0.2)
    reset(session, program)
    plant_everywhere(session, program.steps, fault, **program.inputs)
