"""What the program tests share."""

import os

import numpy as np
import pytest

from tests.support.client import Refused

SMALL = bool(os.environ.get("TEST_SMALL"))
not_small = pytest.mark.skipif(SMALL, reason="TEST_SMALL leaves out tensors of this size")


def step(op, /, to=None, **params):
    """`to` stands for `as`, which is a keyword in Python."""
    return {"op": op} | params | ({} if to is None else {"as": to})


def rename(old, new):
    return {"op": "rename", "input": old, "to": new}


def post(session, steps, **fields):
    """The JSON reply of a program; `returns` and `conditions` stand for `return` and `if`."""
    keys = {"returns": "return", "conditions": "if"}
    body = {"steps": steps} | {keys.get(key, key): value for key, value in fields.items()}
    return session.client.request("POST", f"{session.path}/run", body).ok().json()


def refusal(session, steps, **fields):
    """The problem that a program is refused with. It must leave the session as it was."""
    before = state(session)
    with pytest.raises(Refused) as refused:
        post(session, steps, **fields)
    assert state(session) == before
    return refused.value.problem


def versions(session):
    listing = session.client.request("GET", f"{session.path}/tensors").ok().json()
    return {descriptor["name"]: descriptor["version"] for descriptor in listing["tensors"]}


def bits(array):
    """Equal only for identical tensors."""
    return array.dtype.name, array.shape, array.tobytes()


def state(session):
    return {name: bits(array) for name, array in session.snapshot().items()}, versions(session)


def as_lists(arrays):
    return {name: array.tolist() for name, array in arrays.items()}


def floats(*values):
    return np.array(values, np.float32)
