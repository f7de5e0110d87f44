"""The recorded cases' format: one JSON object a line.

    {"op": "add", "args": {"input": "int8[2]: 1 -2", "other": 0.5}, "want": "float64[2]: 1.5 -1.5"}

A typed tensor is the string `dtype[shape]: elements`. Other arguments are sent as they stand.
`want` is a tensor, an object of tensors, or 422. `rule` names the rule of tensord's that replaced
PyTorch's answer, where one did.
"""

import json
import re
from pathlib import Path

import numpy as np

from tests.ops.data import BY_NAME, FLOATS

FOLDER = Path(__file__).parent / "recorded"
REFUSED = 422
_TENSOR = re.compile(r"(\w+)\[([\d,]*)\]:(.*)")


def _shortest(value, dtype):
    for digits in range(1, 18):
        rounded = float(f"{value:.{digits}g}")
        if np.array(rounded).astype(dtype).item() == value:
            break
    return repr(rounded).removesuffix(".0")


def encode(value):
    if isinstance(value, dict):
        return {name: encode(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if not isinstance(value, np.ndarray | np.generic):
        return value
    dtype = value.dtype
    words = (_shortest(x, dtype) if dtype in FLOATS else int(x) for x in value.ravel().tolist())
    return f"{dtype}[{','.join(map(str, value.shape))}]:{''.join(f' {word}' for word in words)}"


def decode(value):
    if isinstance(value, dict):
        return {name: decode(item) for name, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not (isinstance(value, str) and (found := _TENSOR.fullmatch(value))):
        return value
    dtype, words = BY_NAME[found[1]], found[3].split()
    shape = [int(size) for size in found[2].split(",") if size]
    if dtype in FLOATS:
        return np.array([float(word) for word in words]).astype(dtype).reshape(shape)
    return np.array([int(word) for word in words], dtype).reshape(shape)


def load():
    """Each op's cases, still encoded, as (place, case) pairs."""
    cases = {}
    for path in sorted(FOLDER.glob("*.jsonl")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            case = json.loads(line)
            cases.setdefault(case["op"], []).append((f"{path.name}:{number}", case))
    return cases
