"""Asks the server for a value's dtype and shape."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from tensord._connections import Request
from tensord._errors import InvalidRequestError
from tensord._graph import Parameter, Plan, TensorType
from tensord._safetensors import DTYPES, MEDIA_TYPE, pack
from tensord._transport import Transport, parse_json, segment

_MOST_ANSWERS = 10_000
_FREE_SIZE = 840  # It has many divisors, so most reshapes take it.

# A request that names no stored tensor always has the same answer. These are by its digest.
_answers: dict[bytes, TensorType] = {}


def has_free_sizes(parameter: Parameter) -> bool:
    shape: Any = parameter.declaration.get("shape", ())
    return any(size is None or isinstance(size, str) for size in shape)


def _fixed(parameter: Parameter) -> Mapping[str, object]:
    """The parameter's declaration, with a made-up number for each free size."""
    declared: dict[str, Any] = parameter.declaration
    if "dtype" not in declared or "shape" not in declared:
        raise TypeError(f"the parameter {parameter.name!r} needs a dtype and a shape for this")
    sizes = [
        _FREE_SIZE if size is None or isinstance(size, str) else size for size in declared["shape"]
    ]
    return {"dtype": declared["dtype"], "shape": sizes}


def describe(
    transport: Transport, plan: Plan, session: str | None, may_compute: bool
) -> TensorType | None:
    """The type of the plan's result; or None if it depends on elements that were not computed."""
    try:
        return _ask(transport, plan, session, may_compute)
    except InvalidRequestError as error:
        if not any(map(has_free_sizes, plan.parameters())):
            raise
        error.detail += f" (with {_FREE_SIZE} for each free size of a parameter)"
        raise


def _ask(
    transport: Transport, plan: Plan, session: str | None, may_compute: bool
) -> TensorType | None:
    first = next(plan.reads(), None)
    if not plan.writes:
        session = None if first is None else session or first.session
    program, arrays = plan.spell(session, {})
    if plan.parameters() or not may_compute:
        program["parameters"] = {each.name: _fixed(each) for each in plan.parameters()}
    text = json.dumps(program, default=int)
    digest = None if session or arrays else hashlib.sha256(text.encode()).digest()
    if digest and (answer := _answers.get(digest)):
        return answer

    path = f"/v1/sessions/{segment(session)}/describe" if session else "/v1/describe"
    request = Request("POST", path, {"Content-Type": MEDIA_TYPE}, pack(arrays, {"request": text}))
    (result,) = parse_json(transport.send(request))["results"].values()
    if not result["dtype"]:
        return None
    answer = TensorType(DTYPES[result["dtype"]], tuple(result["shape"]))
    if digest:
        if len(_answers) >= _MOST_ANSWERS:
            _answers.clear()
        _answers[digest] = answer
    return answer
