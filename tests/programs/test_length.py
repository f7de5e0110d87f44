"""Long programs, and the limit on them."""

import pytest

from tests.programs.support import as_lists, floats, refusal, step

STEPS = 10_000


@pytest.fixture
def step_limit(client):
    return client.request("GET", "/v1/info").ok().json()["limits"]["max_steps"]


def test_a_chain_of_distinct_temporaries(session):
    steps = [step("add", input=f"t{n}", other=n, to=f"t{n + 1}") for n in range(STEPS)]
    results = session.run(steps, [f"t{STEPS}"], t0=[0])
    assert results[f"t{STEPS}"].tolist() == [sum(range(STEPS))]


def test_a_chain_that_uses_each_value_twice(session):
    """Written out as a tree, it would have 2 ** 5000 leaves."""
    pair = [step("add", input="t", other="t", to="u"), step("sub", input="u", other="t", to="t")]
    assert as_lists(session.run(pair * (STEPS // 2), ["t"], t=floats(3, 5))) == {"t": [3, 5]}


def test_a_chain_of_views(session):
    steps = [step("transpose", input="t", dim0=0, dim1=1, to="t")] * (STEPS + 1)
    assert session.run(steps, ["t"], t=[[1, 2], [3, 4]])["t"].tolist() == [[1, 3], [2, 4]]


def test_many_writes_are_kept_or_undone_together(session):
    session.put(counts=floats(0, 0), log=floats())
    pair = [step("put_", input="counts", index=[1], source=[1], accumulate=True)]
    pair += [step("append_", input="log", other=[1])]
    steps = pair * (STEPS // 2)
    failure = [
        step("cast", input="counts", dtype="int64", to="index"),
        step("take", input="counts", index="index", out="never"),
    ]
    assert refusal(session, steps[2:] + failure)["step"] == STEPS - 1
    session.run(steps)
    assert as_lists(session.snapshot()) == {"counts": [0, STEPS // 2], "log": [1] * (STEPS // 2)}


def test_the_stated_limit_is_the_real_one(session, step_limit):
    assert step_limit >= STEPS
    increment = step("add", input="t", other=1, to="t")
    assert session.run([increment] * step_limit, ["t"], t=0)["t"] == step_limit
    problem = refusal(session, [increment] * (step_limit + 1), inputs={"t": 0})
    assert problem["status"] == 413
    assert str(step_limit) in problem["detail"]
