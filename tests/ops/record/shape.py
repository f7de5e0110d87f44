"""Casts, and ops that only move elements."""

import itertools

from tests.ops.data import ALL, BOOL, F32, FLOATS, I8, I64, INTEGERS, specials, tame
from tests.ops.record.operands import case, distinct

ARGUMENTS = {
    "clone": [{}],
    "transpose": [{"dim0": a, "dim1": b} for a, b in [(0, 2), (-1, 1), (0, 0), (0, -1), (0, 3)]],
    "permute": [
        {"dims": dims} for dims in ([2, 0, 1], [-1, 1, 0], [0, 1], [0, 0, 1], [], [0, 1, 3])
    ],
    "flip": [{"dims": dims} for dims in ([0], [-1, 0], [0, 1, 2], [], [0, -3], [3])],
    "squeeze": [{"dim": 1}, {}, *({"dim": dim} for dim in (0, -2, [0, 1], 3))],
    "unsqueeze": [{"dim": dim} for dim in (0, 3, -1, -4, 4, -5)],
    "flatten": [
        *({}, {"start_dim": 1}, {"end_dim": -2}, {"start_dim": 1, "end_dim": 1}),
        *({"start_dim": 2, "end_dim": 0}, {"end_dim": 3}),
    ],
    "expand": [
        {"shape": shape}
        for shape in (
            [2, 2, 3],
            [-1, 2, -1],
            [2, 2, 1, 3],
            [2, 0, 3],
            [4, 1, 3],
            [3],
            [-1, 2, 1, 3],
        )
    ],
    "slice": [
        {"slice": text}
        for text in (
            "1",
            "-1,0,::2",
            ":,:,1:",
            "...,-1",
            "0:0",
            "-9:9",
            "1,0,2",
            "2",
            "0,0,0,0",
            "::0",
        )
    ],
}


def movement(rng):
    for op, choices in ARGUMENTS.items():
        for dtype in ALL:
            yield case(op, input=tame(rng, (2, 1, 3), dtype), **choices[0])
        for shape, args in itertools.product([(2, 1, 3), (2, 1, 0), ()], choices):
            yield case(op, input=distinct(rng, shape, I8), **args)


def casts(rng):
    for source, target in itertools.product(ALL, ALL):
        input = tame(rng, 3, source)
        saturates = source in FLOATS and target.kind == "u"
        yield case("cast", input=abs(input) if saturates else input, dtype=target.name)
    for source, target in itertools.product(FLOATS, [*FLOATS, BOOL]):
        yield case("cast", input=specials(source), dtype=target.name)
    for target in [*INTEGERS, *FLOATS, BOOL]:
        yield case("cast", input=specials(I64), dtype=target.name)
    for input in (tame(rng, (), F32), tame(rng, (0, 2), F32), [1.5, -2.5]):
        yield case("cast", input=input, dtype="int16")


def matrix_transposes(rng):
    for shape in [(), (3,), (2, 3), (0, 2), (2, 1, 3)]:
        yield case("t", input=tame(rng, shape, F32))


GENERATORS = [matrix_transposes, movement, casts]
