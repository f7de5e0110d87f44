"""Integer parameters near 2^24, 2^53 and 2^63, and integers with no dtype, against Python's."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from tests.ops.compare import assert_same, round_to
from tests.ops.data import F16, F32, F64, FLOATS, I32, I64, INTEGERS, U64
from tests.ops.refusal import refused
from tests.support.client import Refused

SIZES = [2**bits + step for bits in (24, 53, 63) for step in (-1, 0, 1)]
EDGES = [*SIZES, *(-size for size in SIZES)]


def fits(numbers, dtype):
    return all(np.iinfo(dtype).min <= number <= np.iinfo(dtype).max for number in numbers)


def outcome(session, op, statuses=(422,), /, **params):
    """The result as Python's numbers, or None if it is refused."""
    try:
        got = session.compute(op, **params)
    except Refused as refusal:
        assert refusal.status in statuses, (op, params, refusal)
        return None
    return {k: v.tolist() for k, v in got.items()} if isinstance(got, dict) else got.tolist()


def rounded(numbers, dtype):
    return round_to(np.array(numbers, object).astype(np.longdouble), dtype)


def ends(rng):
    """Close pairs and distant ones."""
    for start in EDGES:
        yield start, start + int(rng.integers(-99, 99))
        yield start, EDGES[rng.integers(len(EDGES))]


@pytest.mark.parametrize("dtype", [I32, I64, U64], ids=str)
def test_linspace(session, rng, dtype):
    for start, end in [*ends(rng), (2**60 + 1, 2**60 + 9), (-7, 9), (0, 2**64 - 1)]:
        for steps in (1, 2, 3, int(rng.integers(4, 300))):
            step = Fraction(end - start, max(steps - 1, 1))
            exact = [math.trunc(start + i * step) for i in range(steps)]
            got = outcome(session, "linspace", start=start, end=end, steps=steps, dtype=dtype.name)
            assert got == (exact if fits([start, end], dtype) else None), (start, end, steps)


@pytest.mark.parametrize("dtype", [I32, I64, U64, F32, F64], ids=str)
@pytest.mark.parametrize("op", ["arange", "range"])
def test_arange_and_range(session, rng, op, dtype):
    for start, end in ends(rng):
        step = (end - start) // int(rng.integers(1, 9)) or 1
        exact = list(range(start, end + (op == "range") * (1 if step > 0 else -1), step))
        if dtype in INTEGERS:
            got = outcome(session, op, start=start, end=end, step=step, dtype=dtype.name)
            if got is None and not (fits([start, end, step], I64) and fits(exact, dtype)):
                continue
            assert got == exact, (start, end, step)
        elif fits([start, end, step], I64):
            got = session.compute(op, start=start, end=end, step=step, dtype=dtype.name)
            assert_same(got, rounded(exact, dtype))


@pytest.mark.parametrize("dtype", [I32, I64, U64], ids=str)
def test_randint_keeps_to_its_bounds(session, dtype):
    for low in EDGES:
        got = outcome(session, "randint", low=low, high=low + 2, shape=[64], dtype=dtype.name)
        assert (got and set(got)) == ({low, low + 1} if fits([low, low + 1], dtype) else None)


def test_neighbouring_seeds_differ(session):
    seeds = [seed for seed in EDGES if seed > -(2**63) + 1]
    assert len({session.compute("rand", shape=[], seed=seed).item() for seed in seeds}) == len(
        seeds
    )
    refused(session, "rand", shape=[], seed=-(2**63) - 1)


@pytest.mark.parametrize("dtype", [I32, I64, U64], ids=str)
def test_scalars_beside_integers(session, dtype):
    x = [number for number in EDGES if fits([number], dtype)]
    input, ones = np.array(x, dtype), np.ones(len(x), dtype)
    for n in EDGES:
        for op, exact, params in [
            ("add", [a + n for a in x], {"input": input, "other": n}),
            ("sub", [a - n for a in x], {"input": input, "other": ones, "alpha": n}),
            ("mul", [a * n for a in x], {"input": input, "other": n}),
            ("div", [a // n for a in x], {"input": input, "other": n, "rounding_mode": "floor"}),
            ("remainder", [a % n for a in x], {"input": input, "other": n}),
            ("clamp", [max(a, n) for a in x], {"input": input, "min": n}),
            ("full_like", [n] * len(x), {"input": input, "value": n}),
            (
                "index_add",
                [x[0] + n, *x[1:]],
                {"input": input, "dim": 0, "index": [0], "source": 1, "alpha": n},
            ),
            (
                "addmm",
                [[3 * n]],
                {"input": ones[:1], "mat1": [[2]], "mat2": [[1]], "alpha": n, "beta": n},
            ),
        ]:
            wrapped = (np.array(exact, object) % 2**64).astype(U64).astype(dtype).tolist()
            assert outcome(session, op, **params) == (wrapped if fits([n], dtype) else None), (
                op,
                n,
            )
        if 0 < n <= np.iinfo(dtype).max:
            powers = np.array([pow(a, n, 2**64) for a in x], U64).astype(dtype)
            assert_same(session.compute("pow", input=input, other=n), powers)
        if n >= -(2**63):
            assert outcome(session, "lt", input=input, other=n) == [a < n for a in x]
            assert outcome(session, "isin", input=input, other=n) == [a == n for a in x]
            place = outcome(session, "searchsorted", sorted_sequence=np.sort(input), input=n)
            assert place == sum(a < n for a in x)
            assert outcome(session, "bitwise_left_shift", input=input, other=n) == [0] * len(x)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_integer_becomes_a_float_in_one_rounding(session, dtype):
    nan = np.array([np.nan], dtype)
    for n in [*SIZES, 2**60 + 2**36 + 1, 2**60 + 2**52 + 1, 2049] if dtype != F16 else [2049]:
        want = rounded([n], dtype)
        assert_same(session.compute("full", shape=[1], value=n, dtype=dtype.name), want)
        assert_same(session.compute("nan_to_num", input=nan, nan=n), want)
        assert_same(session.compute("linspace", start=n, end=0, steps=1, dtype=dtype.name), want)
    if dtype != F64:
        refused(session, "nan_to_num", input=nan, nan=1e300)


def test_a_huge_position_or_size_is_never_taken_for_a_small_one(session, table):
    """Each gives what any large number of its sign gives, or is refused as that is."""
    sizes = {"n", "m", "steps", "shape", "size", "minlength", "num_classes", "num_samples", "pad"}
    sizes |= {"repeats", "padding", "output_size", "stride", "dilation"}
    neither = {"shifts", "missing", "divisor_override"}
    for op, row in table.items():
        for param in row["params"]:
            name = param["name"]
            if row["needs_session"] or not (param["type"].startswith("int") or name == "index"):
                continue
            if name in neither or op == "matrix_power":
                continue
            makes_a_size = name in sizes or (op, name) in [("diag", "diagonal"), ("tile", "dims")]
            example = row["example"] | ({"input": [1.5]} if op == "round" else {})
            large = [2**40, *SIZES[3:]] if makes_a_size else [999, 2**32 + 1, *SIZES]
            for sign in (1, -1):
                results = []
                for n in (sign * size for size in large):
                    value = np.full(np.shape(example.get(name, 0)), n, object).tolist()
                    results.append(outcome(session, op, (413, 422, 507), **example | {name: value}))
                    assert results[-1] == (results[0] if fits([n], I64) else None), (op, name, n)


def test_huge_shifts(session):
    for n in (n for n in EDGES if fits([n], I64)):
        assert outcome(session, "roll", input=list(range(7)), shifts=n)[n % 7] == 0


def test_slices_with_huge_bounds(session):
    x = np.arange(5)
    for start, stop, step in itertools.product(
        [None, 2**53 + 1, -(2**63) + 1],
        [None, 2**63 - 1, -(2**24) - 1],
        [1, -1, 2**63 - 1, -(2**53) - 1],
    ):
        text = ":".join("" if n is None else str(n) for n in (start, stop, step))
        assert_same(session.compute("slice", input=x, slice=text), x[start:stop:step])


BIG, TOP = 4_000_000_000, 2**63 - 1
OVERFLOWS = [
    ("square", {"input": [BIG]}),
    ("mul", {"input": BIG, "other": [1, -BIG]}),
    ("add", {"input": [TOP], "other": 1}),
    ("add", {"input": [0], "other": BIG, "alpha": BIG}),
    ("sub", {"input": [-TOP], "other": 2}),
    ("sub", {"input": [2**63], "other": 2**63 + 1}),
    ("neg", {"input": [-TOP - 1]}),
    ("abs", {"input": [-TOP - 1]}),
    ("div", {"input": [-TOP - 1], "other": -1, "rounding_mode": "floor"}),
    ("pow", {"input": [10], "other": 19}),
    ("pow", {"input": [2], "other": [2000]}),
    ("bitwise_left_shift", {"input": [1], "other": 63}),
    ("sum", {"input": [2**53] * 2048}),
    ("sum", {"input": [2**64 - 1, 1]}),
    ("sumall", {"input": [TOP, 1]}),
    ("prod", {"input": list(range(1, 22))}),
    ("prodall", {"input": [2**32, 2**32]}),
    ("cumsum", {"input": [TOP, 1, -1], "dim": 0}),
    ("trace", {"input": [[TOP, 0], [0, 1]]}),
    ("dot", {"input": [BIG], "other": [BIG]}),
    ("dot", {"input": [2**62 + 4, -(2**62)], "other": [2**62, 2**62]}),
    ("outer", {"input": [BIG], "other": [BIG]}),
    ("kron", {"input": [BIG], "other": [BIG]}),
    ("cross", {"input": [BIG, 0, 0], "other": [0, BIG, 0]}),
    ("tensordot", {"input": [BIG], "other": [BIG], "dims": 1}),
    ("matrix_power", {"input": [[1, 1], [1, 0]], "n": 100}),
    ("conv1d", {"input": [[BIG]], "weight": [[[BIG]]]}),
    ("cumprod", {"input": [BIG, BIG, 0], "dim": 0}),
    ("diff", {"input": [-TOP, TOP]}),
    ("nansum", {"input": [TOP, 1]}),
    ("scatter_reduce", {"input": [BIG], "dim": 0, "index": [0], "source": [BIG], "reduce": "prod"}),
    ("matmul", {"input": [[BIG, 1]] * 2, "other": [[BIG, 1]] * 2}),
    ("linear", {"input": [1], "weight": [[1]], "bias": [TOP]}),
    ("addmm", {"input": [[BIG]], "mat1": [[1]], "mat2": [[1]], "beta": BIG}),
    ("index_add", {"input": [0], "dim": 0, "index": np.zeros(3, I32), "source": 2**62}),
    ("scatter_add", {"input": [TOP], "dim": 0, "index": [0], "source": [1]}),
    ("put", {"input": [TOP], "index": [0], "source": [1], "accumulate": True}),
    ("index_put", {"input": [TOP], "indices": [[True]], "values": 1, "accumulate": True}),
    ("group_reduce", {"input": [TOP, 1], "index": [0, 0], "size": 1, "reduce": "sum"}),
]


@pytest.mark.parametrize(("op", "params"), OVERFLOWS, ids=[op for op, _ in OVERFLOWS])
def test_overflow_with_no_dtype_is_refused_and_with_one_wraps(session, op, params):
    problem = refused(session, op, **params, out="y")
    assert problem["code"] == "invalid_value"
    assert "state a dtype" in problem["detail"]
    typed = np.array(params["input"])
    assert session.compute(op, **params | {"input": typed}).dtype == typed.dtype


def test_an_einsum_that_overflows_asks_for_a_dtype(session):
    problem = refused(session, "einsum", equation="i,i", tensors=[[BIG], [BIG]])
    assert "state a dtype" in problem["detail"]


def test_results_that_fit_need_no_dtype(session):
    for op, params, exact in [
        ("square", {"input": [3_037_000_499]}, [3_037_000_499**2]),
        ("add", {"input": [TOP - 1, -TOP], "other": [1, -1]}, [TOP, -TOP - 1]),
        ("add", {"input": [2**63], "other": TOP}, [2**64 - 1]),
        ("mul", {"input": [10**19], "other": [1] * 300 + [-1]}, [1e19] * 300 + [-1e19]),
        ("clamp", {"input": [-1, 5], "max": 10**19}, [-1, 5]),
        ("pow", {"input": [0.5, 1.0], "other": 10**20}, [0, 1]),
        ("arange", {"end": 10**20, "step": 6 * 10**19}, [0, 6e19]),
        ("sum", {"input": [TOP, TOP, -TOP]}, TOP),
        ("prod", {"input": list(range(1, 21))}, math.factorial(20)),
        ("prod", {"input": [TOP] * 40 + [0]}, 0),
        ("pow", {"input": [-2, 1, 3], "other": [63, TOP, 39]}, [-(2**63), 1, 3**39]),
        ("bitwise_left_shift", {"input": [-1, 0, 5], "other": [63, 500, -500]}, [-(2**63), 0, 0]),
        ("sum", {"input": [TOP, 1], "dtype": "int64"}, -(2**63)),
    ]:
        assert outcome(session, op, **params) == exact, op


def test_a_program_carries_the_lack_of_a_dtype_from_step_to_step(session):
    def run(first):
        steps = [
            first | {"as": "a"},
            {"op": "cat", "tensors": ["a", "a"], "as": "b"},
            {"op": "mul", "input": "b", "other": "b", "as": "c"},
        ]
        return session.run(steps, ["c"], x=[BIG])["c"][0]

    for first in [
        {"op": "add", "input": "x", "other": 0},
        {"op": "arange", "start": BIG, "end": BIG + 1},
        {"op": "full", "shape": [3], "value": BIG},
        {"op": "stack", "tensors": [BIG, 1]},
        {"op": "where", "condition": np.array([True]), "input": "x", "other": 0},
    ]:
        with pytest.raises(Refused, match="state a dtype") as refusal:
            run(first)
        assert refusal.value.problem["step"] == 2
    assert run({"op": "cast", "input": "x", "dtype": "int64"}) == BIG**2 - 2**64


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("count", [3, 300])
def test_whole_floats_serve_as_indices(session, table, dtype, count):
    x, labels = np.array([5, 6, 7]), np.resize([0, 1, -1], count)
    floats = labels.astype(dtype)
    assert_same(session.compute("gather", input=x, dim=0, index=floats), x[labels])
    assert_same(session.compute("index", input=x, indices=[floats]), x[labels])
    assert_same(session.compute("bincount", input=abs(floats)), np.bincount(abs(labels)))
    for op, row in table.items():
        example = row["example"]
        as_floats = {
            key: np.array(example[key], dtype) for key in example.keys() & {"index", "offsets"}
        }
        if as_floats:
            assert_same(session.compute(op, **example | as_floats), session.compute(op, **example))
    for bad in (0.5, np.nan, np.inf):
        floats[2] = bad
        assert "index[2]" in refused(session, "take", input=x, index=floats)["detail"]
