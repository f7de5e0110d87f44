"""Arrays, and their bytes as other libraries write them."""

import io
import json

import ml_dtypes
import numpy as np
import safetensors.numpy

from tests.support.client import DTYPES

ALL_DTYPES = list(DTYPES.values())
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
GOOD = np.arange(6, dtype=np.float32).reshape(2, 3)


def is_float(dtype):
    return dtype.kind == "f" or dtype == BFLOAT16


def sample(dtype, shape):
    """Random bits, led by the dtype's extremes. JSON keeps no NaN's payload, so NaNs are plain."""
    dtype, count = np.dtype(dtype), int(np.prod(shape))
    random = np.random.default_rng(count)
    if dtype.kind == "b":
        return random.integers(0, 2, shape).astype(bool)
    values = np.frombuffer(random.bytes(count * dtype.itemsize), dtype).copy()
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        extremes = [-0.0, info.max, info.min, info.smallest_subnormal, np.inf, -np.inf, np.nan]
        with np.errstate(invalid="ignore"):
            values[np.isnan(values)] = np.nan
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    values[: len(extremes)] = np.array(extremes[:count], dtype)
    return values.reshape(shape)


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npz(arrays, save=np.savez):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def tensors_file(arrays, request=None):
    metadata = None if request is None else {"request": json.dumps(request)}
    return safetensors.numpy.save(arrays, metadata)


def strict_json(body):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(body, parse_constant=refuse)


def from_json(tensor):
    dtype = np.dtype(tensor["dtype"])
    return np.array(tensor["data"], float if is_float(dtype) else dtype).astype(dtype)


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()
