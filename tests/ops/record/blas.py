"""Matrix products and distance tables."""

import itertools

from tests.ops.data import BF16, F16, F32, F64, FLOATS, I8, I32, I64, NUMBERS, U8, tame
from tests.ops.record.operands import INF, NAN, case, tensor

# Each op's operand shapes; the first entry is also run in every dtype.
SHAPES = {
    "matmul": [
        *([(2, 3), (3, 2)], [(3,), (3,)], [(2, 3), (3,)], [(3,), (3, 2)], [(2, 2, 3), (3,)]),
        *(
            [(3,), (2, 3, 2)],
            [(2, 1, 3), (2, 3, 2)],
            [(2, 1, 1, 2), (3, 2, 1)],
            [(1, 2), (2, 2, 2)],
        ),
        *([(0, 3), (3, 2)], [(2, 0), (0, 2)], [(2, 3), (3, 0)], [(0, 2, 2), (2, 2)], [(0,), (0,)]),
        *([(2, 3), (2, 3)], [(), (2,)], [(2,), ()], [(2,), (3,)], [(2, 1, 2), (3, 2, 1)]),
    ],
    "dot": [[(3,), (3,)], [(0,), (0,)], [(2,), (3,)], [(2,), (1,)], [(2, 2), (2, 2)], [(), ()]],
    "outer": [[(2,), (3,)], [(0,), (2,)], [(2, 1), (2,)], [(), (2,)]],
    "addmm": [
        *([(2, 2), (2, 3), (3, 2)], [(2,), (3, 1), (1, 2)], [(), (1, 2), (2, 2)]),
        *([(2, 2), (2, 0), (0, 2)], [(3,), (2, 2), (2, 2)], [(2,), (2, 3), (2, 2)]),
        *([(2,), (2,), (2, 2)], [(3, 2, 2), (2, 2), (2, 2)]),
    ],
    "linear": [
        *([(2, 3), (2, 3), (2,)], [(3,), (2, 3)], [(2, 1, 3), (2, 3), (2,)], [(0, 3), (2, 3)]),
        *([(2, 3), (3, 2)], [(2, 3), (2, 3), (3,)], [(2, 3), (3,)]),
    ],
    "cdist": [
        *([(2, 3), (3, 3)], [(2, 2, 2), (1, 2)], [(2, 1, 2), (2, 3, 2)], [(0, 2), (2, 2)]),
        *([(2, 0), (3, 0)], [(2, 3), (2, 2)], [(3,), (2, 3)]),
    ],
    "match": [[(2, 3), (3, 3)], [(2, 2, 2), (3, 2, 2)], [(2, 2, 2), (1, 4)], [(2, 3), (2, 2)]],
}
NAMES = {"addmm": ("input", "mat1", "mat2"), "linear": ("input", "weight", "bias")}


def _operands(rng, op, shapes, dtype):
    names = NAMES.get(op, ("input", "other"))
    return {name: tame(rng, shape, dtype) for name, shape in zip(names, shapes, strict=False)}


def shapes_and_dtypes(rng):
    for op, choices in SHAPES.items():
        for dtype in FLOATS if op == "match" else NUMBERS:
            yield case(op, **_operands(rng, op, choices[0], dtype))
        for shapes in choices:
            yield case(op, **_operands(rng, op, shapes, F32))
    for shapes in SHAPES["matmul"]:
        yield case("matmul", **_operands(rng, "matmul", shapes, I32))


def mixed_operands(rng):
    for a, b in [(F32, F64), (I64, F32), (F16, F32), (F16, BF16), (U8, I8), (I8, F16)]:
        yield case("matmul", input=tame(rng, (2, 2), a), other=tame(rng, 2, b))
        yield case("outer", input=tame(rng, 2, a), other=tame(rng, 2, b))
    for op, dtype in itertools.product(("matmul", "dot", "outer"), (I32, F32, F64)):
        yield case(op, input=tame(rng, 2, dtype), other=[1, 2])
    yield case("matmul", input=tame(rng, (2, 2), F32), other=[0.5, 1])
    yield case("matmul", input=[[1, 2], [3, 4]], other=[5, 6])


def options(rng):
    for dtype, beta, alpha in [(F32, 0.5, -2), (F64, 0, 1), (F16, 2, 0.25), (I32, 2, -3)]:
        operands = _operands(rng, "addmm", SHAPES["addmm"][0], dtype)
        yield case("addmm", **operands, beta=beta, alpha=alpha)
    yield case("addmm", input=tensor([[NAN]]), mat1=tensor([[2]]), mat2=tensor([[3]]), beta=0)
    for p, dtype in itertools.product((0, 0.5, 1, 3, INF, -1), (F32, F64)):
        yield case("cdist", **_operands(rng, "cdist", SHAPES["cdist"][0], dtype), p=p)
    for gain in (0.5, -2, 0):
        yield case("match", **_operands(rng, "match", SHAPES["match"][0], F64), gain=gain)
    for op in ("matmul", "cdist", "match"):
        yield case(op, input=tensor([[NAN, 1], [INF, 1], [0, 2]]), other=tensor([[0, 1], [2, INF]]))


GENERATORS = [shapes_and_dtypes, mixed_operands, options]
