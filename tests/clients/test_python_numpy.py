"""NumPy's functions on expressions, against the same calls on arrays."""

import ast
import itertools
import re
import warnings

import numpy as np
import pytest

import tensord
from tensord._numpy.operands import FUNCTIONS
from tensord._numpy.ufuncs import _FORMULAS

DTYPES = ["bool", "int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "float64"]
SPECIAL = [0, -0.0, 1, -1, 2, 0.5, -2.5, 7, 100, np.inf, -np.inf, np.nan]
REFUSALS = (TypeError, ValueError, OverflowError, IndexError, ZeroDivisionError)
TOLERANCES = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-11}


def leaves(results):
    if isinstance(results, tuple | list):
        return [leaf for each in results for leaf in leaves(each)]
    return [results]


def compare(remote, call, *arrays):
    """The call gives NumPy's dtypes, shapes and values, and fails where NumPy refuses it."""
    given = [remote.literal(a) if isinstance(a, np.ndarray) else a for a in arrays]
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = leaves(call(*arrays))
    except REFUSALS:
        with pytest.raises((*REFUSALS, tensord.TensordError)):
            remote.run(*leaves(call(*given)))
        return False
    with warnings.catch_warnings(action="ignore"):
        lazy = leaves(call(*given))
    assert all(isinstance(each, tensord.Expression) for each in lazy)
    case = [getattr(a, "dtype", a) for a in arrays]
    for expression, got, wanted in zip(lazy, remote.run(*lazy), expected, strict=True):
        wanted = np.asarray(wanted)  # noqa: PLW2901
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), case
        assert (expression.dtype, expression.shape) == (wanted.dtype, wanted.shape), case
        if tolerance := TOLERANCES.get(wanted.dtype.name):
            np.testing.assert_allclose(got, wanted, tolerance, tolerance, err_msg=str(case))
        else:
            np.testing.assert_array_equal(got, wanted, str(case))
    return True


def edges(dtype):
    if dtype.startswith("float"):
        return np.array(SPECIAL, dtype)
    if dtype == "bool":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return np.array([0, 1, 2, 7, 100, limits.max, limits.min, *[-1, -3] * (limits.min < 0)], dtype)


@pytest.mark.parametrize("ufunc", [*_FORMULAS, np.divmod], ids=lambda ufunc: ufunc.__name__)
def test_a_ufunc_on_every_dtype(remote, ufunc):
    if ufunc.nin == 1:
        cases = [(edges(dtype),) for dtype in DTYPES]
        if ufunc is np.reciprocal:  # NumPy's result for the integer 0 depends on the processor.
            cases = [(x if x.dtype.kind == "f" else x[1:],) for (x,) in cases]
    elif ufunc.signature:
        squares = [np.arange(9).reshape(3, 3).astype(dtype) for dtype in DTYPES]
        cases = list(itertools.product(squares, repeat=2))
    else:
        pairs = itertools.product(map(edges, DTYPES), repeat=2)
        cases = [(x[:, None], y[None]) for x, y in pairs]
        scalars = [2, -1, 300, 0.1, True, np.float64(0.1), np.int8(3), [2]]
        for x, scalar in itertools.product(map(edges, DTYPES[1::2]), scalars):
            cases += [(x, scalar), (scalar, x)]
    assert any([compare(remote, ufunc, *case) for case in cases])


AXES = [None, 0, -1, (0, 2), ()]
REDUCTIONS = """
sum prod mean min max amin amax any all var std count_nonzero ptp median argmin argmax average
nansum nanprod nanmean nanmin nanmax nanvar nanstd nanmedian nanargmin nanargmax
"""


def block(rng, dtype, shape=(3, 4, 2), has_nan=False):
    x = (rng.random(shape) * 4 - 2 * (dtype[0] in "if")).astype(dtype)
    if has_nan and x.dtype.kind == "f":
        x[rng.random(shape) < 0.3] = np.nan
    return x > 0.5 if dtype == "bool" else x


@pytest.mark.parametrize("name", REDUCTIONS.split())
def test_a_reduction_along_any_axes(remote, rng, name):
    function, compared = getattr(np, name), 0
    for dtype, axis, keeps in itertools.product(DTYPES, AXES, (False, True)):
        x = block(rng, dtype, has_nan=keeps)
        compared += compare(remote, lambda x: function(x, axis=axis, keepdims=keeps), x)  # noqa: B023
    assert compared > 20


# Each is tried on every dtype, with x of [3, 4, 2], m of [4, 4], and v of [4].
CALLS = """
np.sum(x, 1, np.float32); np.sum(x > 0, dtype=np.int8); np.mean(x, 0, np.float64); np.sum(v[0])
np.sum(x[:0], 0); np.mean(x[:0], 0); np.max(x[:0], 0); np.max(x[:0], 1); np.sum(x, 3)
np.var(x, 0, ddof=1); np.std(x, ddof=30); np.nanstd(x, 1, ddof=1); np.var(x, dtype=np.float64)
np.cumsum(x); np.cumsum(x, 1); np.cumprod(x, -1); np.nancumsum(x, 0); np.nancumprod(x, 0)
np.add.reduce(x); np.maximum.reduce(x, 1); np.add.accumulate(x); np.multiply.outer(v, m)
np.add(x, 1, dtype=np.float64); np.diff(x); np.diff(x, 2, 1); np.average(x, 1, [1, 2, 3, 4])
np.quantile(x, 0.3); np.quantile(x, [0.1, 0.9], (0, 1), keepdims=True); np.percentile(x, 25, 0)
np.nanquantile(x, 0.5, 1); np.nanpercentile(x, [10]); np.quantile(x * 1.0, 0.3, method="nearest")
np.cov(m); np.cov(m, rowvar=False, bias=True); np.cov(v, m[0]); np.cov(v)
np.corrcoef(m * 1.0 + np.eye(4)); np.bincount(v * v); np.bincount(v * v, v, 20)
np.histogram(x * 1, 5); np.histogram(v[:1] * 1)
np.histogram(x * 1, [-1, 0, 1, 3], weights=x * np.float64(1)); np.histogram(x * 1, 4, (0, 2), True)
np.where(x > 0, x, 0.5); np.where(x, 1, 2); np.where(m > 1, v, np.float32(2)); np.where(x > 1)
np.clip(x, 0, 1); np.clip(x, None, 0.5); np.clip(x, -300, 300); np.clip(m, v, 1); np.copy(x)
np.round(x); np.round(x * 1.0, 1); np.around(x * 30, -1); np.nan_to_num(x / 0); np.imag(x)
np.real(x); np.isclose(x, 1, 0.3); np.allclose(m, v); np.array_equal(x, x); np.array_equal(m, v)
np.isposinf(x / 0); np.isneginf(x / 0); np.astype(x, np.int16); np.astype(x, "f4"); np.zeros_like(x)
np.ones_like(x, bool); np.full_like(x, 2.5, shape=3); np.empty_like(x)[:0]; np.sort(x)
np.sort(x, None); np.argsort(x, 0, "stable"); np.partition(v, 1)[1]
np.take(v, np.argpartition(v, 2)[2]); np.searchsorted(np.sort(v), x, "right")
np.searchsorted(np.sort(v), 0.5); np.digitize(x, [0, 1, 2]); np.digitize(x, [2, 1, 0], True)
np.isin(x, [1, 2]); np.isin(x, v, invert=True); np.unique(x)
np.unique(np.trunc(x * 1.0) / np.trunc(x * 0.7), True, True, True); np.unique(x[:0]); np.nonzero(x)
np.argwhere(x); np.flatnonzero(x); np.take(x, [[1, -1]], 1); np.take(x, 5); np.take(v, [9])
np.take_along_axis(x, np.argsort(x, 1)[:, :2], 1); np.reshape(x, (4, -1)); np.ravel(x)
np.transpose(x); np.transpose(x, (1, 0, 2)); np.swapaxes(x, 0, 2); np.moveaxis(x, 0, -1)
np.squeeze(x[:1]); np.squeeze(x[:1], 0); np.squeeze(x, 0); np.expand_dims(x, (0, -1))
np.expand_dims(x, 1); np.broadcast_to(v, (2, 4)); np.diagonal(x, 1); np.flip(x); np.flip(x, 1)
np.flipud(m); np.fliplr(m); np.atleast_1d(v[0]); np.atleast_2d(v); np.split(x, 2, 1); np.split(x, 2)
np.array_split(x, 3, 1); np.array_split(v, [1, 3]); np.concatenate([m, np.ones((1, 4), np.float32)])
np.concatenate([x, v], None); np.concatenate((m, m), axis=-1); np.stack([v, v + 1], 1)
np.vstack([m, v]); np.hstack([v, 1]); np.hstack([m, m]); np.column_stack([m, v])
np.append(m, [1, 2]); np.roll(x, 1); np.roll(x, (1, -1), (0, 1)); np.roll(x, 1, (0, 1))
np.tile(v, (2, 2)); np.tile(x, 2); np.repeat(x, 2); np.repeat(m, [1, 0, 2, 1], 0); np.pad(m, 1)
np.pad(m, ((1, 0), (2, 1)), "reflect"); np.pad(v, (1, 2), "edge"); np.pad(v, 2, "wrap")
np.pad(v, 1, constant_values=1); np.diag(v, 1); np.diag(m); np.tril(m, -1); np.triu(x); np.triu(v)
np.trace(x); np.trace(m, 1); np.dot(m, v); np.dot(v, x); np.dot(m, x); np.dot(v, 2); np.inner(m, v)
np.vdot(m, m); np.outer(m, v); np.matmul(m, x); np.matmul(v, v)
np.matmul(np.ones((2, 4), np.int16), m)
np.tensordot(x, m, (1, 0)); np.tensordot(m, m); np.tensordot(v, v, ((), ())); np.kron(m, v)
np.cross(m[:, :3] * 1, v[:3]); np.einsum("ij,j", m, v); np.einsum("ijk->k", x)
np.einsum("ii->i", m); np.convolve(v, m[0, :2]); np.convolve(v[:2], v, "same")
np.convolve(v, v[:3], "valid"); np.correlate(v, m[0, :2]); np.correlate(v[:2], v, "same")
np.correlate(v, v[:2], "same"); np.correlate(v[:3], v, "full"); np.linalg.norm(x)
np.linalg.norm(v, 1); np.linalg.norm(x, np.inf, 1, True); np.linalg.norm(v, 0)
np.linalg.norm(m, "fro"); np.linalg.norm(m, -1); np.linalg.norm(x, np.inf, (1, 0))
np.linalg.norm(x, 2); np.linalg.norm(m, 2); np.linalg.norm(x, "nuc", (0, 2), True)
np.linalg.multi_dot([m, m, v]); np.linalg.solve(p, v); np.linalg.solve(p, x)
np.linalg.solve(np.stack([p] * 4), m); np.linalg.inv(p); np.linalg.det(p); np.linalg.slogdet(p)
np.linalg.cholesky(p); np.linalg.eigvalsh(p); np.linalg.eigh(p).eigenvalues
np.abs(np.linalg.eigh(p + np.diag([0, 9, 19, 40]))[1]); np.abs(np.linalg.qr(p).Q)
np.abs(np.linalg.qr(p, "r")); np.linalg.svd(x).S; np.linalg.svd(m, compute_uv=False)
np.linalg.pinv(p[:3]); np.linalg.matrix_rank(m); np.linalg.matrix_rank(v)
np.linalg.matrix_power(p, 2); np.linalg.matrix_power(p, -1); np.linalg.lstsq(p[:, :2], v)
np.linalg.lstsq(p[:2], m[:2]); np.linalg.lstsq(p[:, [0, 0]], v)[:3]; x.sum(axis=(0, 1))
x.max(axis=1); x.min(1, keepdims=True); x.std(axis=0); x.var(ddof=1); x.argmax(axis=0)
x.cumsum(axis=1); x.take([0], axis=1); x.repeat(2, axis=0); x[:1].squeeze(axis=0); x.any(axis=-1)
x.astype(np.float32); x.astype(float); x.astype("i2", casting="safe"); x.ravel(); x.swapaxes(0, 1)
x.copy()
np.dstack([m, m]); np.dstack([v, v]); np.compress([1, 0, 1], x, 0); np.extract(m, m); np.fix(x * 1)
np.cumulative_sum(v); np.cumulative_sum(m); np.cumulative_prod(m, axis=1); np.matrix_transpose(x)
np.unique_counts(x); np.sort(np.unique_values(x)); np.lib.stride_tricks.sliding_window_view(m, 2, 1)
np.lib.stride_tricks.sliding_window_view(m, (2, 3)); np.linalg.matmul(m, x); np.linalg.svdvals(x)
np.linalg.matrix_norm(x); np.linalg.matrix_transpose(x); np.linalg.tensordot(m, m, axes=1)
np.linalg.vector_norm(x, axis=(0, 1), ord=1); np.maximum.accumulate(x, 1); np.minimum.accumulate(v)
np.vecdot(m, v); np.matvec(m, v); np.vecmat(v, x); np.multiply.outer(v, 0.1); np.cumsum(v[0], 0)
np.diff(m, prepend=0); np.diff(v, append=v[:2], prepend=1); np.diff(v, 0)
np.quantile(x * 1, [0, 1])
np.digitize(x, np.sort(v)); np.concatenate([m, m], dtype=int); np.histogram(v, 2.5)
np.searchsorted(m, 1); np.average(v, weights=[1, -1, 0, 0]); np.linalg.pinv(p, rtol=0.1)
np.isin(np.astype(v * 1 > 0, "u8") + (2**53), [2**53])
np.isin(v, np.array([255], "u8"), invert=True)
np.convolve([1, 1], v / [1, 0, 1, 1], "valid"); np.convolve([1, 2], v / [1, 0, 1, 1])
"""
SOURCES = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


class NumPyOperators(ast.NodeTransformer):
    """Spells the operators in a call's arguments as ufuncs, since an expression's are PyTorch's."""

    NAMES = {ast.Mult: "multiply", ast.Div: "divide", ast.Add: "add"}  # noqa: RUF012

    def visit_BinOp(self, node):
        self.generic_visit(node)
        name = self.NAMES.get(type(node.op))
        if not name or isinstance(node.left, ast.List):
            return node
        return ast.Call(ast.parse(f"np.{name}", mode="eval").body, [node.left, node.right], [])


@pytest.mark.parametrize("source", SOURCES)
def test_a_function(remote, rng, source):
    call = eval(f"lambda x, m, v, p: {ast.unparse(NumPyOperators().visit(ast.parse(source)))}")
    for dtype in DTYPES:
        x, m, v = (block(rng, dtype, shape) for shape in [(3, 4, 2), (4, 4), 4])
        positive_definite = (m.astype(int) + m.astype(int).T + 30 * np.eye(4)).clip(0).astype(dtype)
        compare(
            remote, call, x, m, v, np.eye(4, dtype=bool) if dtype == "bool" else positive_definite
        )


def test_every_function_is_tried():
    local = {"shape", "ndim", "size", "result_type", "iscomplexobj", "isrealobj", "put"}
    tried = {*re.findall(r"np\.[\w.]*?(\w+)\(", CALLS), *REDUCTIONS.split(), *local}
    assert {function.__name__ for function in FUNCTIONS} <= tried
