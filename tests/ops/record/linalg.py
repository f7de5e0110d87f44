"""Linear algebra, on matrices that are far from singular and have distinct singular values."""

import itertools

import numpy as np

from tests.ops.data import BF16, F16, F32, F64, I32, I64, tame
from tests.ops.record.operands import NAN, case, tensor

DTYPES = [F16, BF16, F32, F64, I32]
SQUARE = ["inv", "det", "slogdet", "eig", "eigvals"]
SYMMETRIC = ["cholesky", "eigh", "eigvalsh"]
RECTANGULAR = ["qr", "svd", "svdvals", "pinv", "matrix_rank"]


def matrices(rng, shape, dtype=F64, symmetric=False):
    """Small integers, with a large and rising diagonal."""
    entries = rng.integers(-2, 3, shape)
    entries = entries + entries.swapaxes(-1, -2) if symmetric else entries
    diagonal = np.eye(*shape[-2:]) * 7 * np.arange(2, shape[-1] + 2)
    return ((entries + diagonal) / (1 if dtype == I32 else 16)).astype(dtype)


def of_one_operand(rng):
    for op in SQUARE + SYMMETRIC + RECTANGULAR:
        symmetric = op in SYMMETRIC
        for dtype in DTYPES:
            yield case(op, input=matrices(rng, (3, 3), dtype, symmetric))
        for shape in [(1, 1), (2, 1, 2, 2), (0, 0), (0, 2, 2), (2, 0, 0)]:
            yield case(op, input=matrices(rng, shape, F64, symmetric))
        # The last column of a full basis has an open sign, which the tests of properties cover.
        reduced = {"full_matrices": False} if op == "svd" else {}
        for shape in [(3, 2), (2, 2, 3), (0, 2), (2, 0)]:
            yield case(op, input=matrices(rng, shape), **reduced)
        yield case(op, input=tensor([1, 2]))


def options(rng):
    lopsided = matrices(rng, (2, 3, 3))
    yield case("cholesky", input=lopsided)
    yield case("cholesky", input=lopsided, upper=True)
    for op, triangle in itertools.product(("eigh", "eigvalsh"), "LU"):
        yield case(op, input=lopsided, UPLO=triangle)
    for mode, shape in itertools.product(("complete", "r"), [(2, 3), (0, 2), (2, 0)]):
        yield case("qr", input=matrices(rng, shape), mode=mode)
    for shape in [(0, 2), (2, 0)]:
        yield case("svdvals", input=matrices(rng, shape))
    graded = tensor(np.diag([4, 1, 0.01]), F64)
    for op, tolerances in itertools.product(
        ("pinv", "matrix_rank"), [{"rtol": 0.1}, {"atol": 2}, {"atol": 0.1, "rtol": 0.5}]
    ):
        yield case(op, input=graded, **tolerances)
    for n, dtype in itertools.product((0, 1, 2, 5, -1, -3), (F32, F64)):
        yield case("matrix_power", input=matrices(rng, (2, 2, 2), dtype), n=n)
    for shape in [(2, 2), (0, 0), (2, 3), (2,)]:
        yield case("matrix_power", input=tame(rng, shape, I64), n=3)
    yield case("eig", input=tensor([[1, -2, 0], [2, 1, 1], [0, 0, 3]], F64))


def singular_and_not_finite(rng):
    for rows in ([[1, 2], [2, 4]], [[0, 0], [0, 0]]):
        for op in ("inv", "det", "slogdet", "cholesky", "pinv", "matrix_rank", "svdvals"):
            yield case(op, input=tensor(rows, F64))
        yield case("solve", input=tensor(rows, F64), other=tensor([1, 2], F64))
        yield case("lstsq", input=tensor(rows, F64), other=tensor([[1], [3]], F64), driver="gelsd")
    yield case("cholesky", input=tensor([[[1, 0], [0, 1]], [[1, 2], [2, 1]]]))
    for op in ("det", "svd", "pinv", "cholesky", "eig"):
        yield case(op, input=tensor([[NAN, 1], [1, 2]]))
    yield case("solve", input=tensor([[2, 1], [1, 2]]), other=tensor([[NAN, 3], [1, 3]]))


def systems(rng):
    pairs = [
        *([(3, 3), (3, 2)], [(3, 3), (3,)], [(2, 2, 2), (2, 2)], [(2, 2), (3, 2, 1)]),
        *([(2, 1, 2, 2), (3, 2, 1)], [(3, 2, 2), (2,)], [(2, 2), (2, 0)], [(0, 0), (0, 2)]),
        *([(2, 2), (3, 1)], [(2, 3), (2, 1)], [(2, 2, 2), (3, 2, 1)]),
    ]
    for op, args in [("solve", {}), ("solve_triangular", {"upper": True}), ("lstsq", {})]:
        for dtype in DTYPES:
            operands = {"input": matrices(rng, (3, 3), dtype), "other": tame(rng, (3, 2), dtype)}
            yield case(op, **operands, **args)
    for a, b in pairs:
        yield case("solve", input=matrices(rng, a), other=tame(rng, b, F64))
    for upper, left, unit in itertools.product((False, True), repeat=3):
        operands = {"input": matrices(rng, (2, 3, 3)), "other": tame(rng, (1, 3, 3), F64)}
        yield case("solve_triangular", **operands, upper=upper, left=left, unitriangular=unit)
    yield case("solve", input=matrices(rng, (2, 2)), other=tame(rng, (3, 2), F64), left=False)
    for (a, b), driver in itertools.product(
        [
            ((4, 2), (4, 2)),
            ((4, 2), (4,)),
            ((2, 3), (2, 1)),
            ((2, 3, 2), (2, 3, 1)),
            ((3, 2), (2, 1)),
        ],
        ("gelsy", "gelsd"),
    ):
        yield case("lstsq", input=matrices(rng, a), other=tame(rng, b, F64), driver=driver)
    yield case("lstsq", input=tensor([[4, 0], [0, 0.25]]), other=tensor([[1], [1]]), rcond=0.1)


GENERATORS = [of_one_operand, options, singular_and_not_finite, systems]
