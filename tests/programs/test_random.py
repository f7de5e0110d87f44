"""A whole program gives the bits of its steps run one at a time, which agree with NumPy."""

import numpy as np
import pytest

from tests.programs import stored
from tests.programs.random_programs import grow, reset
from tests.programs.support import bits, not_small, versions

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


def stored_forms(program, returns, cut):
    """The whole, the steps from `cut` on, steps that end by calling those, and their results."""
    parameters = {
        name: stored.typed(array.dtype.name, *array.shape) for name, array in program.inputs.items()
    }
    before, after = program.steps[:cut], program.steps[cut:]
    passed = {name: name for name in [*program.inputs, *(s["as"] for s in before if "as" in s)]}
    results = [f"result {name}" for name in returns]
    whole = stored.program(parameters, *program.steps, returns=returns)
    rest = stored.program(list(passed), *after, returns=returns)
    return whole, rest, [*before, stored.calling("rest", results, **passed)], results


@pytest.mark.parametrize("seed", range(3000, 3024))
def test_a_program_has_the_same_bits_inline_stored_and_called(session, seed):
    program = grow(session, seed, SHAPES[seed % len(SHAPES)], 30)
    returns = sorted({step["as"] for step in program.steps[-8:] if "as" in step})
    cut = seed % len(program.steps) // 2
    whole, rest, caller, renamed = stored_forms(program, returns, cut)

    def outcome(results, names):
        tensors = [*map(results.get, names), *map(session.get, program.stored)]
        return list(map(comparable, tensors)), sorted(versions(session))

    def restart():
        session.run([{"op": "delete", "input": name} for name in versions(session)])
        session.put(**program.initial)

    reset(session, program)
    stored.keep(session, whole=whole)
    session.run(program.steps[:cut], **program.inputs)  # makes the tensors that the rest reads
    stored.keep(session, rest=rest)
    restart()
    inline = outcome(session.run(program.steps, returns, **program.inputs), returns)
    assert inline[0] == [comparable(program.values[name]) for name in returns + program.stored]
    restart()
    assert outcome(stored.invoke_binary(session, "whole", **program.inputs), returns) == inline
    restart()
    assert outcome(session.run(caller, renamed, **program.inputs), renamed) == inline
