"""Ops that make tensors or move their elements, against NumPy."""

import itertools
import math

import numpy as np
import pytest

from tests.ops.compare import Near
from tests.ops.data import (
    ALL,
    BIG_SHAPES,
    EMPTY_SHAPES,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    LENGTHS,
    SHAPES,
    U8,
    U64,
    affordable,
    boundary_cases,
    computing_dtype,
    dim_choices,
    epsilon,
    plain,
    wild,
)
from tests.ops.fleet import big

MATRICES = affordable(
    [
        (1, 1),
        (0, 3),
        (7, 9),
        (17, 15),
        (33, 31),
        (63, 65),
        (129, 127),
        (3, 1025),
        (1025, 3),
        (16, 16),
        (64, 128),
        (257, 255),
        (513, 511),
    ]
)
SOLIDS = affordable([(2, 3, 4), (3, 1, 9, 2), (2, 0, 4), (17, 5, 33), (65, 33, 17), (5, 4, 3, 2)])


def test_constants(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES + EMPTY_SHAPES + LENGTHS):
        x, value = wild(rng, shape, dtype), plain(rng, (), dtype)
        made = {"shape": x.shape, "dtype": dtype.name}
        for op, fill in [("zeros", 0), ("ones", 1), ("full", value)]:
            args = {"value": value.item()} if op == "full" else {}
            fleet.check(op, np.full_like(x, fill), **made, **args)
            fleet.check(f"{op}_like", np.full_like(x, fill), input=x, **args)
        fleet.check("fill", np.full_like(x, value), input=x, value=value.item())
        fleet.check("zero", np.zeros_like(x), input=x)
        fleet.check("numel", np.int64(x.size), input=x)


def test_arange_and_range(fleet, rng):
    for length, dtype in boundary_cases(rng, [I32, I64, F32, F64]):
        start, step = int(rng.integers(-99, 99)), rng.choice([1, 3, -2]).item()
        step = step / 4 if dtype in FLOATS else step
        want = (start + step * np.arange(length + 1)).astype(dtype)
        args = {"start": start, "end": want[-1].item(), "step": step, "dtype": dtype.name}
        fleet.check("arange", want[:-1], **args)
        fleet.check("range", want, **args)


def test_arange_is_exact_in_every_dtype_up_to_its_limit(fleet):
    for dtype in ALL[1:]:
        last = 255 if dtype in FLOATS else int(np.iinfo(dtype).max) - (dtype in (I64, U64))
        want = np.array(range(last - 69, last + 1), dtype)
        fleet.check("arange", want, start=last - 69, end=last + 1, dtype=dtype.name)


def test_float_sequences_do_not_drift(fleet, rng):
    for length, dtype in boundary_cases(rng, FLOATS):
        steps = np.arange(length, dtype=np.longdouble)
        exact = 0.3 + steps * 0.1
        want = Near(exact, dtype, slack=epsilon(F64) * exact)
        end = 0.3 + (length - 0.5) * 0.1
        fleet.check("arange", want, start=0.3, end=end, step=0.1, dtype=dtype.name)
        slack = 8 * epsilon(computing_dtype(dtype))
        want = Near(steps * 8 / (length - 1) - 3, dtype, slack=slack)
        got = fleet.check("linspace", want, start=-3, end=5, steps=length, dtype=dtype.name)
        assert got[[0, -1]].tolist() == [-3, 5]


def test_triangles_and_diagonals(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, MATRICES * 2):
        x = wild(rng, shape, dtype)
        diagonal = int(rng.integers(-shape[0] - 1, shape[1] + 2))
        for op in ("tril", "triu", "diag"):
            fleet.check(op, getattr(np, op)(x, diagonal), input=x, diagonal=diagonal)
        fleet.check("eye", np.eye(*shape, dtype=dtype), n=shape[0], m=shape[1], dtype=dtype.name)
        vector = wild(rng, min(shape), dtype)
        fleet.check("diag1d", np.diag(vector), input=vector)
        fleet.check("diag", np.diag(vector, -2), input=vector, diagonal=-2)
    for shape, dtype in boundary_cases(rng, ALL, SOLIDS):
        x = wild(rng, shape, dtype)
        fleet.check("tril", np.tril(x, 1), input=x, diagonal=1)
        fleet.check("triu", np.triu(x, -1), input=x, diagonal=-1)


@pytest.mark.parametrize("diagonal", [2**63 - 1, -(2**63)])
def test_a_far_diagonal_does_not_overflow(fleet, diagonal):
    x = np.ones((3, 4), I32)
    fleet.check("tril", x * (diagonal > 0), input=x, diagonal=diagonal)
    fleet.check("triu", x * (diagonal < 0), input=x, diagonal=diagonal)


def test_cat_and_stack(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, [*MATRICES, *SOLIDS, *((n,) for n in LENGTHS)]):
        x = wild(rng, shape, dtype)
        for dim in range(-x.ndim, 0):
            parts = np.split(x, np.sort(rng.integers(0, shape[dim] + 1, 3)), dim)
            fleet.check("cat", x, tensors=parts, dim=dim)
        dim, other = int(rng.integers(x.ndim + 1)), wild(rng, shape, dtype)
        fleet.check("stack", np.stack([x, other], dim), tensors=[x, other], dim=dim)


def test_cat_of_many_tensors(fleet, rng):
    parts = [plain(rng, (2, n % 5), F32) for n in range(1000)]
    fleet.check("cat", np.concatenate(parts, 1), tensors=parts, dim=1)


def check_rearrangements(fleet, x, name=None):
    input = name or x
    for dims in itertools.permutations(range(x.ndim)):
        fleet.check("permute", x.transpose(dims), input=input, dims=dims)
    fleet.check("transpose", x.swapaxes(0, -1), input=input, dim0=-1, dim1=0)
    for dims in filter(lambda dims: dims is not None, dim_choices(x.ndim)):
        fleet.check("flip", np.flip(x, dims), input=input, dims=np.ravel(dims).tolist())


def test_rearrangements_in_every_width(fleet, rng):
    for shape, dtype in itertools.product(MATRICES + SOLIDS, (U8, F16, F32, I64)):
        check_rearrangements(fleet, wild(rng, shape, dtype))


def test_flip_and_clone_at_every_length(fleet, rng):
    for length, dtype in boundary_cases(rng, ALL):
        x = wild(rng, length, dtype)
        fleet.check("flip", x[::-1], input=x, dims=[0])
        fleet.check("clone", x, input=x)


def test_changes_of_shape(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, MATRICES + SOLIDS):
        x = wild(rng, shape, dtype)
        fleet.check("reshape", x.reshape(shape[::-1]), input=x, shape=shape[::-1])
        fleet.check("flatten", x.reshape(shape[0], math.prod(shape[1:])), input=x, start_dim=1)
        dim = int(rng.integers(x.ndim + 1))
        padded = np.expand_dims(x, dim)
        fleet.check("unsqueeze", padded, input=x, dim=dim)
        fleet.check("squeeze", x, input=padded, dim=dim)
        fleet.check(
            "expand", padded.repeat(3, dim), input=padded, shape=padded.repeat(3, dim).shape
        )


def random_slice(rng, shape):
    """NumPy's key, and its text."""
    key, words = [], []
    for size in shape[: rng.integers(1, len(shape) + 1)]:
        bounds = [None if rng.integers(2) else int(rng.integers(-size - 2, size + 3)) for _ in "ab"]
        bounds.append([None, 1, 2, 7, -1, -3][rng.integers(6)])
        single = size > 0 and rng.integers(4) == 0
        key.append(int(rng.integers(-size, size)) if single else slice(*bounds))
        words.append(key[-1] if single else ":".join("" if b is None else str(b) for b in bounds))
    return tuple(key), ",".join(map(str, words))


def test_slice(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, MATRICES + SOLIDS):
        x = wild(rng, shape, dtype)
        for key, text in (random_slice(rng, shape) for _ in range(8)):
            fleet.check("slice", x[key], input=x, slice=text)


def test_slice_put(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, MATRICES[2:] + SOLIDS[:2] + SOLIDS[3:]):
        x = wild(rng, shape, dtype)
        for text, key in [
            ("1:", np.s_[1:]),
            ("-1", np.s_[-1]),
            ("::2,::-1", np.s_[::2, ::-1]),
            ("...,1", np.s_[..., 1]),
            ("1:1", np.s_[1:1]),
        ]:
            want = x.copy()
            want[key] = values = plain(rng, x[key].shape[rng.integers(3) :], dtype)
            fleet.check("slice_put", want, input=x, slice=text, values=values)


@big
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [*zip(BIG_SHAPES.values(), (F32, F16, U8), strict=True), ((1451, 1449), F32)],
)
def test_big_tensors(fleet, rng, shape, dtype):
    x = plain(rng, shape, dtype)
    fleet.put(x=x)
    check_rearrangements(fleet, x, "x")
    fleet.check("cat", np.concatenate([x, x], -1), tensors=["x", "x"], dim=-1)
    fleet.check("triu", np.triu(x, 1), input="x", diagonal=1)
    fleet.check("full_like", np.full_like(x, 3), input="x", value=3)
    fleet.check("zeros_like", np.zeros_like(x), input="x")
    fleet.check("slice", x[1:, ::2], input="x", slice="1:,::2")
    fleet.check("arange", np.arange(x.size), end=x.size)
