"""The op table: every row has cases, and every example runs."""

import numpy as np

from tests.ops import test_construction, test_random, test_stored
from tests.ops.test_recorded import ALIASES, CASES

# The ops that PyTorch cannot judge, and the tests that do.
OWN_TESTS = {
    "rand": test_random.test_rand_is_uniform_and_below_one,
    "randn": test_random.test_randn_is_normal,
    "randint": test_random.test_randint_covers_its_range_evenly,
    "randperm": test_random.test_randperm_is_a_permutation,
    "multinomial": test_random.test_multinomial_draws_in_proportion,
    "append_": test_stored.test_append_grows_dim_0,
    "rename": test_stored.test_rename_replaces_its_target,
    "delete": test_stored.test_delete_removes_one_tensor,
    "slice_put": test_construction.test_slice_put,
}

# Classic Torch and PyTorch both have these in place; the table may offer more.
IN_PLACE = {
    *("add", "sub", "mul", "div", "fmod", "remainder", "pow", "clamp", "masked_fill"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_left_shift", "bitwise_right_shift"),
    *("index_copy", "index_add", "index_fill", "put", "index_put", "scatter", "scatter_add"),
    *("fill", "zero", "tril", "triu", "renorm", "abs", "neg", "sqrt", "exp", "relu"),
}


def test_every_op_has_an_oracle_and_every_oracle_an_op(table):
    judged = {op for op, cases in CASES.items() if any(case["want"] != 422 for _, case in cases)}
    assert set(table) == judged | set(OWN_TESTS)


def test_every_alias_is_replayed(table):
    assert {alias: op for op, row in table.items() for alias in row["aliases"]} == ALIASES


def test_ops_that_update_have_an_in_place_form(table):
    assert {op for op in IN_PLACE if not table[op]["in_place"]} == set()


def test_every_example_runs(session, table):
    failures = {}
    for op, row in table.items():
        example = row["example"]
        if isinstance(example.get("input"), str):
            # Rows like those that the example adds, if it adds any.
            session.put(**{example["input"]: np.array(example.get("other", [1.0, 2.0]))})
        reply = session.client.request("POST", f"{session.path}/ops/{op}", example)
        if reply.status != 200:
            failures[op] = reply.json()
    assert failures == {}
