"""A whole program gives the bits of its steps run one at a time, which agree with NumPy."""

import numpy as np
import pytest

from tests.programs.random_programs import grow, reset
from tests.programs.support import bits, not_small

SHAPES = [(1, 1), (4, 4), (7,), (3, 5, 2), (33, 17), (2, 1025)]
LARGE_SHAPES = [(257, 257), (70_001,), (3, 40_000), (40, 9, 300)]


def comparable(array):
    """A NaN's sign and payload are the only bits that may differ."""
    return bits(
        np.where(np.isnan(array), array.dtype.type("nan"), array)
        if array.dtype.kind == "f"
        else array
    )


def check_whole_program(session, program, seed):
    # Few are returned, since a value that is returned cannot be fused away.
    last = [step["as"] for step in program.steps if "as" in step][-3:]
    returns = {*last, *np.random.default_rng(seed).choice(list(program.values), 3).tolist()}
    reset(session, program)
    results = session.run(program.steps, sorted(returns), **program.inputs)
    stored = session.snapshot()
    assert (set(results), set(stored)) == (returns, set(program.stored))
    for name, array in [*results.items(), *stored.items()]:
        same = comparable(array) == comparable(program.values[name])
        assert same, f"{name} differs after {program.steps}"


@pytest.mark.parametrize("seed", range(150))
def test_mixed_steps(session, seed):
    check_whole_program(session, grow(session, seed, SHAPES[seed % len(SHAPES)], 30), seed)


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_long_chains(session, seed):
    program = grow(session, seed, SHAPES[seed % len(SHAPES)], 200, chaining=0.9)
    check_whole_program(session, program, seed)


@not_small
@pytest.mark.parametrize("seed", range(2000, 2024))
def test_tensors_of_many_blocks(session, seed):
    program = grow(session, seed, LARGE_SHAPES[seed % len(LARGE_SHAPES)], 25, chaining=0.7)
    check_whole_program(session, program, seed)
