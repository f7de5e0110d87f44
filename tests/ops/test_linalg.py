"""Linear algebra by its properties: reconstruction, orthogonality and residuals."""

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import F32, F64, epsilon
from tests.ops.fleet import big
from tests.ops.refusal import refused
from tests.support.settings import SMALL

each_dtype = pytest.mark.parametrize("dtype", [F32, F64], ids=str)
# Batches; the sizes at which factorisations are blocked; and enough for threads.
SQUARES = [
    (1, 1),
    (300, 3, 3),
    (2, 19, 8, 8),
    (9, 17, 17),
    (8, 32, 32),
    (33, 33),
    (101, 101),
    (230, 230),
]
SQUARES += [] if SMALL else [(3, 150, 150), (531, 531)]
OBLONGS = [
    (1, 6),
    (50, 6, 2),
    (3, 40, 9),
    (11, 40, 9),
    (20, 4, 7),
    (70, 131),
    (150, 140),
    (900, 20),
]
SPECTRA = ["plain", "ill-conditioned", "rank-deficient"]


def orthonormal(rng, *shape):
    return np.linalg.qr(rng.standard_normal(shape))[0]


def spectrum_of(kind, count, dtype):
    if kind == "ill-conditioned":
        return np.geomspace(1, 1000 * epsilon(dtype), count)
    return np.linspace(2, 1, count) * (kind == "plain" or np.arange(count) < (count + 1) // 2)


def matrices(rng, shape, dtype, kind="plain", symmetric=False):
    *batch, rows, columns = shape
    count = min(rows, columns)
    left = orthonormal(rng, *batch, rows, count)
    right = left if symmetric else orthonormal(rng, *batch, columns, count)
    made = (left * spectrum_of(kind, count, dtype)) @ right.mT
    return ((made + made.mT) / 2 if symmetric else made).astype(dtype)


def assert_small(errors, like, scale=1):
    """Within what a backward stable method loses on matrices `like` these, of norm near 1."""
    __tracebackhide__ = True
    bound = 12 * epsilon(like.dtype) * np.sqrt(max(like.shape[-2:]) + 4) * scale
    assert abs(errors).max(initial=0) <= bound


def assert_orthonormal(columns):
    __tracebackhide__ = True
    wide = columns.astype(F64)
    assert_small(wide.mT @ wide - np.eye(columns.shape[-1]), columns)


def assert_leading_elements_positive(rows):
    sizes = abs(rows)
    near_the_largest = sizes >= 0.998 * sizes.max(-1, keepdims=True)
    assert (near_the_largest & (rows > 0)).any(-1).all()


def cases(shapes, kinds=SPECTRA):
    """Every kind on small shapes, and the kinds in turn on large ones."""
    for number, shape in enumerate(shapes):
        for kind in kinds if max(shape[-2:]) < 50 else [kinds[number % len(kinds)]]:
            yield shape, kind


@each_dtype
def test_solutions_leave_small_residuals(fleet, rng, dtype):
    for shape, kind in cases(SQUARES, SPECTRA[:2]):
        a = matrices(rng, shape, dtype, kind)
        for count in (1, 70 if len(shape) == 2 else 3):
            b = rng.standard_normal((*shape[:-1], count)).astype(dtype)
            x = fleet.agree("solve", input=a, other=b).astype(F64)
            assert_small(a @ x - b, a, abs(x).max())
        inverse = fleet.agree("inv", input=a).astype(F64)
        assert_small(a @ inverse - np.eye(shape[-1]), a, abs(inverse).max())


@each_dtype
def test_triangular_solutions_read_one_triangle(fleet, rng, dtype):
    for shape in SQUARES:
        a = matrices(rng, shape, dtype) / 4 + np.eye(shape[-1], dtype=dtype)
        b = rng.standard_normal((*shape[:-1], 40)).astype(dtype)
        upper = bool(rng.integers(2))
        triangle = (np.triu if upper else np.tril)(a)
        given = np.where(triangle == 0, np.nan, a).astype(dtype)
        x = fleet.agree("solve_triangular", input=given, other=b, upper=upper).astype(F64)
        assert_small(triangle @ x - b, a, abs(x).max())


@each_dtype
def test_determinants(fleet, rng, dtype):
    for shape in SQUARES:
        a = matrices(rng, shape, dtype) / dtype.type(1.47)
        sign, logarithm = np.linalg.slogdet(a.astype(F64))
        got = fleet.agree("slogdet", input=a)
        assert_same(got["sign"], sign.astype(dtype))
        assert_small(got["logabsdet"] - logarithm, a, shape[-1])
        assert_small(fleet.agree("det", input=a) / (sign * np.exp(logarithm)) - 1, a, shape[-1])


@each_dtype
def test_cholesky(fleet, rng, dtype):
    for shape, kind in cases(SQUARES, SPECTRA[:2]):
        a = matrices(rng, shape, dtype, kind, symmetric=True)
        factor = fleet.agree("cholesky", input=a).astype(F64)
        assert not np.triu(factor, 1).any()
        assert_small(factor @ factor.mT - a, a)


@each_dtype
def test_qr(fleet, rng, dtype):
    for shape, kind in cases(SQUARES + OBLONGS):
        a = matrices(rng, shape, dtype, kind)
        mode = "complete" if shape[-2] < 200 and rng.integers(2) else "reduced"
        got = fleet.agree("qr", input=a, mode=mode)
        assert_orthonormal(got["Q"])
        assert not np.tril(got["R"], -1).any()
        assert (np.diagonal(got["R"], 0, -2, -1) >= 0).all()
        assert_small(got["Q"].astype(F64) @ got["R"] - a, a)


@each_dtype
def test_svd(fleet, rng, dtype):
    for shape, kind in cases(SQUARES + OBLONGS):
        a, count = matrices(rng, shape, dtype, kind), min(shape[-2:])
        got = fleet.agree("svd", input=a, full_matrices=shape[-2] < 200 and bool(rng.integers(2)))
        u, s, vh = got["U"], got["S"], got["Vh"]
        assert_orthonormal(u)
        assert_orthonormal(vh.mT)
        assert_leading_elements_positive(vh)
        assert (np.diff(s) <= 0).all()
        assert_small((u[..., :count] * s[..., None, :].astype(F64)) @ vh[..., :count, :] - a, a, 2)
        assert_small(fleet.agree("svdvals", input=a) - spectrum_of(kind, count, dtype), a, 2)


@each_dtype
def test_eigh(fleet, rng, dtype):
    for shape, kind in cases(SQUARES):
        a = matrices(rng, shape, dtype, kind, symmetric=True)
        a *= dtype.type(rng.choice([-1, 1]))
        got = fleet.agree("eigh", input=a)
        values, vectors = got["eigenvalues"].astype(F64), got["eigenvectors"]
        assert_orthonormal(vectors)
        assert_leading_elements_positive(vectors.mT)
        assert (np.diff(values) >= 0).all()
        assert_small((vectors * values[..., None, :]) @ vectors.mT - a, a, 2)
        assert_small(fleet.agree("eigvalsh", input=a) - values, a, 2)


@each_dtype
def test_eig(fleet, rng, dtype):
    for shape, kind in cases(SQUARES[:8]):
        a = matrices(rng, shape, dtype, kind)
        got = fleet.agree("eig", input=a)
        values, vectors = (got[name] @ [1, 1j] for name in ("eigenvalues", "eigenvectors"))
        assert_small(a @ vectors - vectors * values[..., None, :], a, 2)
        assert_small(np.linalg.norm(vectors, axis=-2) - 1, a)
        traces = np.trace(a.astype(F64), 0, -2, -1)
        assert_small(fleet.agree("eigvals", input=a).sum(-2, F64) @ [1, 1j] - traces, a, shape[-1])


@each_dtype
def test_rank_pseudoinverse_and_least_squares(fleet, rng, dtype):
    shapes = SQUARES[:7] + OBLONGS + ([] if SMALL else [(30_000, 12), (20_001, 30)])
    for shape, kind in cases(shapes, ["plain", "rank-deficient"]):
        a = matrices(rng, shape, dtype, kind)
        rank = np.full(shape[:-2], np.count_nonzero(spectrum_of(kind, min(shape[-2:]), dtype)))
        inverse = np.linalg.pinv(a.astype(F64), 0.01)
        assert_same(fleet.agree("matrix_rank", input=a), rank)
        assert_small(fleet.agree("pinv", input=a) - inverse, a, 2)
        b = rng.standard_normal((*shape[:-1], 2)).astype(dtype)
        got = fleet.agree("lstsq", input=a, other=b)
        assert_same(got["rank"], rank)
        assert_small(got["solution"] - inverse @ b, a, 8)


@big
def test_many_rows_neither_hide_a_column_nor_invent_one(session, rng):
    rows = 600_001
    a = np.column_stack([np.ones(rows), rng.normal(10, 1, rows)]).astype(F32)
    got = session.compute("lstsq", input=a, other=a @ np.array([3, 2], F32))
    np.testing.assert_allclose(got["solution"], [3, 2], rtol=1e-3)
    indicators = np.column_stack([a, np.eye(3, dtype=F32)[rng.integers(0, 3, rows)]])
    assert session.compute("matrix_rank", input=indicators) == 4
    assert session.compute("lstsq", input=indicators, other=a)["rank"] == 4


# Longley's series of employment, prices and population in the United States, 1947 to 1962.
LONGLEY = np.array([
    [60323, 83.0, 234289, 2356, 1590, 107608, 1947],
    [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
    [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
    [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
    [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
    [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
    [64989, 99.0, 365385, 1870, 3547, 115094, 1953],
    [63761, 100.0, 363112, 3578, 3350, 116219, 1954],
    [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
    [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
    [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
    [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
    [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
    [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
    [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
    [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
])  # fmt: skip
CERTIFIED_BY_NIST = [
    *(-3482258.63459582, 15.0618722713733, -0.358191792925910e-01, -2.02022980381683),
    *(-1.03322686717359, -0.511041056535807e-01, 1829.15146461355),
]


def test_lstsq_gives_nists_certified_longley_result(session):
    design = np.column_stack([np.ones(16), LONGLEY[:, 1:]])
    got = session.compute("lstsq", input=design, other=LONGLEY[:, 0].copy(), driver="gelsd")
    assert got["rank"] == 7
    np.testing.assert_allclose(got["solution"], CERTIFIED_BY_NIST, rtol=1e-10)
    np.testing.assert_allclose(got["residuals"], 836424.055505915, rtol=1e-9)


@each_dtype
def test_a_failure_names_its_place_in_the_batch(session, rng, dtype):
    for size in (3, 12, 110):
        a = matrices(rng, (3, 3, size, size), dtype, symmetric=True)
        a[1, 2, 1] = a[1, 2, :, 1] = 0
        b = np.ones(size, dtype)
        for op, params, reason in [
            ("solve", {"other": b}, "singular"),
            ("solve_triangular", {"other": b, "upper": False}, "singular"),
            ("inv", {}, "singular"),
            ("matrix_power", {"n": -2}, "singular"),
            ("cholesky", {}, "not positive definite"),
        ]:
            detail = refused(session, op, input=a, **params)["detail"]
            assert "input[1][2]" in detail
            assert reason in detail


@each_dtype
def test_singularity_is_not_hidden_by_rounding_or_made_by_units(session, rng, dtype):
    refused(session, "inv", input=np.arange(1, 10, dtype=dtype).reshape(3, 3))
    refused(session, "inv", input=np.array([[1, 5, 7], [3, 6, 5], [1, 5, 7]], dtype))
    for size in [4] * 8 + [30] * 4 + [100] * 2:
        singular = rng.integers(-3, 4, (size, size - 1)) @ rng.integers(-3, 4, (size - 1, size))
        refused(session, "inv", input=singular.astype(dtype))
    units = np.array([1e-12, 1, 1e12])
    a = np.array([[2, 1, 0], [1, 3, 1], [0, 1, 2]])
    for scaled in (a * units, a * units[:, None]):
        got = session.compute("inv", input=scaled.astype(dtype))
        np.testing.assert_allclose(got, np.linalg.inv(scaled), rtol=20 * epsilon(dtype))


@each_dtype
@pytest.mark.parametrize("count", [1, 40])
def test_units_of_rows_or_columns_cost_no_accuracy(session, rng, dtype, count):
    a, b = matrices(rng, (count, 4, 4), dtype), rng.standard_normal((count, 4, 1)).astype(dtype)
    a[:, 0, 0] = 1e-4
    x = np.linalg.solve(a.astype(F64), b)
    bound = 4 * abs(x).max((1, 2), keepdims=True) * np.linalg.cond(a)[:, None, None]
    for spread in (4, 14):
        units = (2.0 ** rng.integers(-spread, spread, (count, 4, 1))).astype(dtype)
        units[:, 0] = 2.0**spread
        assert_small((session.compute("solve", input=a * units, other=b * units) - x) / bound, a)
        assert_small((session.compute("solve", input=a * units.mT, other=b) * units - x) / bound, a)


def test_subnormal_pivots(session):
    a = np.array([[2e-39, 1e-39], [1e-39, 2e-39]], F32)
    got = session.compute("slogdet", input=a)
    np.testing.assert_allclose(
        [got["sign"], got["logabsdet"]], np.linalg.slogdet(a.astype(F64)), 1e-6
    )
    a[1, 1] = 1e30
    np.testing.assert_allclose(session.compute("det", input=a), 2e-9, 1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("size", [3, 40])
def test_non_finite_input_is_refused_or_shows_in_the_result(session, rng, bad, size):
    a = matrices(rng, (size, size), F64, symmetric=True)
    a[1, 0] = a[0, 1] = bad
    for op in ("svd", "svdvals", "eigh", "eigvalsh", "eig", "eigvals", "pinv", "matrix_rank"):
        assert "finite" in refused(session, op, input=a)["detail"]
    refused(session, "lstsq", input=a, other=np.ones(size))
    refused(session, "lstsq", input=np.eye(size), other=a)
    refused(session, "cholesky", input=a)
    assert not np.isfinite(session.compute("det", input=a))
    assert not np.isfinite(session.compute("qr", input=a)["R"]).all()
    assert not np.isfinite(session.compute("solve", input=np.eye(size), other=a)).all()


@each_dtype
def test_odd_matrices_in_a_batch_give_what_they_give_alone(session, rng, dtype):
    """A batch of small matrices is not LAPACK's work, but for those like these."""
    a = matrices(rng, (21, 4, 4), dtype, symmetric=True)
    a[3], a[4], a[17] = 0, np.eye(4), np.diag([1, 1e-30, 0, -5])
    a[5], a[20] = a[5] * 1e-30, a[20] * 1e30
    b = rng.standard_normal((21, 4, 2)).astype(dtype)
    for op in ("det", "qr", "svd", "eigh", "lstsq", "pinv"):
        other = {"other": b} if op == "lstsq" else {}
        together = session.compute(op, input=a, **other)
        for i in (0, 3, 4, 5, 17, 20):
            alone = session.compute(op, input=a[i], **{name: b[i] for name in other})
            pairs = (
                [(together[k], alone[k]) for k in alone]
                if type(alone) is dict
                else [(together, alone)]
            )
            for got, want in ((got, want) for got, want in pairs if want.size):
                np.testing.assert_allclose(
                    got[i], want, 0, 300 * epsilon(dtype) * np.nan_to_num(abs(want)).max()
                )


def test_views_give_the_bits_of_copies(session, rng):
    a = rng.standard_normal((3, 20, 40))
    steps = [
        {"op": "slice", "input": "a", "slice": "::-1,:,::2", "as": "part"},
        {"op": "transpose", "input": "part", "dim0": 1, "dim1": 2, "as": "view"},
    ]
    copy = a[::-1, :, ::2].mT.copy()
    for op in ("inv", "det", "svdvals", "eigvalsh", "eigvals"):
        got = session.run([*steps, {"op": op, "input": "view", "as": "y"}], ["y"], a=a)["y"]
        assert_same(got, session.compute(op, input=copy))
