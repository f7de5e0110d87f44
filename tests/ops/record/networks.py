"""Attention, normalisations of channels, and one-hot codes."""

import itertools

from tests.ops.data import BOOL, F32, F64, FLOATS, I64, tame
from tests.ops.record.operands import INF, NAN, case, tensor

ATTENTION = "scaled_dot_product_attention"


def _attention(rng, shapes, dtype=F64):
    operands = zip(("input", "key", "value"), shapes, strict=True)
    return {name: (tame(rng, shape, dtype) / 4).astype(dtype) for name, shape in operands}


def attention(rng):
    heads = [(2, 2, 2), (2, 3, 2), (2, 3, 1)]
    for dtype in FLOATS:
        yield case(ATTENTION, **_attention(rng, heads, dtype))
    for args in [
        {"is_causal": True},
        {"scale": 0.3},
        {"attn_mask": tensor([[1, 0, 1], [0, 0, 0]], BOOL)},
        {"attn_mask": tensor([[[0, -INF, 0.5]], [[-INF, -INF, -INF]]], F64)},
        {"attn_mask": tensor([[1, 0, 1]], I64)},
        {"attn_mask": tensor([[1, 0]], BOOL)},
    ]:
        yield case(ATTENTION, **_attention(rng, heads), **args)
    for shapes in [
        [(2, 2), (3, 2), (3, 2)],
        [(2, 1, 1, 2), (3, 2, 2), (2, 1)],
        [(0, 2), (3, 2), (3, 2)],
        [(2, 2), (0, 2), (0, 2)],
        [(2, 2), (3, 1), (3, 2)],
        [(2, 2), (3, 2), (2, 2)],
        [(4, 1, 2), (2, 2, 2), (2, 2, 1)],
    ]:
        yield case(ATTENTION, **_attention(rng, shapes))
    for query_heads in (3, 4):
        shapes = [(1, query_heads, 1, 2), (1, 2, 2, 2), (1, 2, 2, 1)]
        yield case(ATTENTION, **_attention(rng, shapes), enable_gqa=True)
    rows = tensor([[1, 2], [NAN, 0]])
    yield case(ATTENTION, input=rows, key=rows[:1], value=rows[:1])


def normalizations(rng):
    def statistics(dtype, count=2):
        return {
            "running_mean": tame(rng, count, dtype),
            "running_var": tensor([0.5, 4, 1][:count], dtype),
        }

    for dtype, is_affine in itertools.product(FLOATS, (False, True)):
        input = tame(rng, (2, 2, 2), dtype)
        weight = {"weight": tame(rng, 2, dtype) / dtype.type(4)} if is_affine else {}
        affine = weight | ({"bias": tame(rng, 2, dtype)} if is_affine else {})
        yield case("batch_norm", input=input, **statistics(dtype), **affine)
        yield case("group_norm", input=input, num_groups=1, **affine)
        yield case("rms_norm", input=input, **weight, eps=1e-3)
    for shape in [(3, 2), (1, 2, 2, 2), (0, 2), (2, 3), (2,)]:
        input = tame(rng, shape, F64)
        yield case("batch_norm", input=input, **statistics(F64), eps=0.5)
        yield case("rms_norm", input=input)
    for shape, groups in [
        ((2, 4, 2), 2),
        ((1, 2, 2, 2), 2),
        ((2, 4), 2),
        ((0, 2, 2), 1),
        ((2, 3), 2),
    ]:
        yield case("group_norm", input=tame(rng, shape, F64), num_groups=groups, eps=0.5)
    rows = tensor([[1, NAN], [2, 3], [0, 0]])
    yield case("batch_norm", input=rows, **statistics(F32))
    yield case("group_norm", input=rows, num_groups=1)
    yield case("rms_norm", input=rows)


def one_hot(rng):
    for input, classes in itertools.product(([[2, 0], [1, 2]], 1, [], [0, -1]), (-1, 2, 4)):
        yield case("one_hot", input=tensor(input, I64), num_classes=classes)


GENERATORS = [attention, normalizations, one_hot]
