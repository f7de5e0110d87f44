"""What the tests of stored programs share."""

from urllib.parse import quote

import numpy as np

from tests.programs.support import state, step
from tests.support.client import SAFETENSORS, pack, unpack

KEY_PREFIX = "\tprogram/"
W = np.array([[1, 0, 2], [0, 1, -1]], np.float32)


def program(parameters, *steps, returns=(), **members):
    """`parameters` may be a list of names, which then take any tensor."""
    if not isinstance(parameters, dict):
        parameters = {name: {} for name in parameters}
    return {"parameters": parameters, "steps": list(steps), "return": list(returns)} | members


def typed(dtype, *shape):
    return {"dtype": dtype, "shape": list(shape)}


def scaling(factor):
    return program(["x"], step("mul", "y", input="x", other=factor), returns=["y"])


def calling(name, to=None, /, session=None, out=None, **inputs):
    """A step that calls a stored program."""
    members = {"session": session and session.name, "out": out}
    given = {key: value for key, value in members.items() if value is not None}
    return step("call", to, program=name, inputs=inputs, **given)


def forwarding(name, session=None):
    """A program that passes `x` to another, and returns its `y`."""
    return program(["x"], calling(name, ["y"], session=session, x="x"), returns=["y"])


SCORE = program(
    {"x": typed("float32", "batch", 3)}, step("linear", "y", input="x", weight="w"), returns=["y"]
)
BUMP = program(["by"], step("add_", input="count", other="by"), returns=["count"])


def path_of(session, name):
    return f"{session.path}/programs/{quote(name, safe='')}"


def ask(session, method, name, body=None, headers=None, query=""):
    """The reply, whatever its status."""
    return session.client.request(method, path_of(session, name) + query, body, headers)


def keep(session, **programs):
    """Stores them in order, and gives the description of the last."""
    return [ask(session, "PUT", name, body).ok().json() for name, body in programs.items()][-1]


def describe(session, name):
    return ask(session, "GET", name).ok().json()


def listing(session, query=""):
    return session.client.request("GET", f"{session.path}/programs{query}").ok().json()


def names(session):
    return [description["name"] for description in listing(session)["programs"]]


def attempt(session, name, /, **inputs):
    """The reply to a call with JSON arguments, whatever its status."""
    return ask(session, "POST", name, {"inputs": inputs})


def values(reply):
    return {name: tensor["data"] for name, tensor in reply.ok().json()["results"].items()}


def invoke(session, name, /, **inputs):
    """The results as lists."""
    return values(attempt(session, name, **inputs))


def invoke_binary(session, name, /, request=None, **arrays):
    """The results as arrays."""
    body, headers = pack(arrays, request), {"Content-Type": SAFETENSORS}
    return unpack(ask(session, "POST", name, body, headers, "?format=safetensors").ok().body)


def run(session, *steps, returns=(), query="", **members):
    """The reply to an inline program, whatever its status."""
    body = {"steps": list(steps), "return": list(returns)} | members
    return session.client.request("POST", f"{session.path}/run{query}", body)


def whole_state(session):
    return state(session), listing(session)


def steps_of(part):
    """Of a part of a profile, as (program, step, op)."""
    return {(each.get("program"), each["step"], each["op"]) for each in part["steps"]}
