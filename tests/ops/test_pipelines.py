"""A program that runs tile by tile has the bits of its steps, on any number of threads."""

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.fleet import big
from tests.ops.jobs import JOBS, Steps, normal
from tests.support.client import Refused

pytestmark = big


def one_by_one(session, steps, names):
    """Stores every result, in a request for each step."""
    for step in steps:
        session.run(
            [{key: value for key, value in step.items() if key != "as"} | {"out": step["as"]}]
        )
    return {name: session.get(name) for name in names}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_has_the_bits_of_its_steps(fleet, rng, job):
    formula = Steps()
    operands, names = JOBS[job](formula, rng)
    fleet.put(**operands)
    wants = {}
    for member in fleet.members:
        # A stored operand is packed on its second use.
        results = [member.session.run(formula.steps, names) for _ in range(2)]
        if member.level not in wants:
            wants[member.level] = one_by_one(member.session, formula.steps, names)
        for got in results:
            assert_same(got, wants[member.level])


def test_a_bad_index_in_the_last_tile_is_named_and_changes_nothing(session, rng):
    groups = rng.integers(0, 50, 200_003)
    groups[[-9, -2]] = [50, 10**12]
    totals = normal(rng, 50)
    session.put(groups=groups, x=normal(rng, len(groups)), totals=totals)
    with pytest.raises(Refused, match=r"index\[199994\] is 50"):
        session.call("index_add_", input="totals", dim=0, index="groups", source="x")
    assert_same(session.get("totals"), totals)


def test_a_small_scatter_adds_in_index_order_and_rounds_once(fleet, rng):
    x, index, start = normal(rng, 30_011, 17), rng.integers(0, 9, 30_011), normal(rng, 9, 17)
    want = start.astype(np.float64)
    np.add.at(want, index, x.astype(np.float64))
    fleet.check("index_add", want.astype(np.float32), input=start, dim=0, index=index, source=x)


# Each relies, in every tile, on all of `bad`, whose last element breaks the rule.
RELYING = {
    "gather": lambda s: [s.index_select(s.cumsum("x", dim=1), dim=1, index="bad")],
    "division": lambda s: [s.remainder(s.cumsum("whole", dim=1), s.sub("bad", 10**12))],
    "scatter": lambda s: [
        s.index_put("small", indices=["rows", "bad"], values=s.cumsum("x", dim=1), accumulate=True)
    ],
    "bags": lambda s: [
        running := s.cumsum("x", dim=1),
        s.embedding_bag("small", index=s.unsqueeze("bad", dim=1)),
        s.cumsum(running, dim=1),
    ],
}


@pytest.mark.parametrize("formula", RELYING)
def test_no_tile_runs_ahead_of_a_check(session, rng, formula):
    bad = np.append(rng.integers(0, 10, 511), 10**12)
    session.put(x=normal(rng, 512, 512), whole=rng.integers(0, 9, (512, 512)), bad=bad)
    session.put(small=normal(rng, 10, 10), rows=rng.integers(0, 10, (512, 1)))
    steps = Steps()
    names = RELYING[formula](steps)
    with pytest.raises(Refused, match=r"\[511\]"):
        session.run(steps.steps, names)
