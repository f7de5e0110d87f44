"""Casts, and ops that only move elements."""

import itertools

from tests.ops.data import ALL, BOOL, F16, F32, FLOATS, I8, I64, INTEGERS, specials, tame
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


REPEATS_AND_PARTS = {
    "roll": [
        *({"shifts": 1, "dims": 1}, {"shifts": -4}, {"shifts": [3, -1, 1], "dims": [0, -1, 0]}),
        *({"shifts": [1, 1]}, {"shifts": 1, "dims": 2}),
    ],
    "tile": [{"dims": [2]}, {"dims": [2, 1, 2]}, {"dims": [0, 1]}, {"dims": [-1]}],
    "repeat": [{"repeats": [1, 2]}, {"repeats": [2, 1, 1]}, {"repeats": [2]}],
    "repeat_interleave": [
        *({"repeats": 2, "dim": 1}, {"repeats": 2}, {"repeats": [2, 0, 1], "dim": -1}),
        *({"repeats": [2], "dim": 0}, {"repeats": 0}, {"repeats": [1, -1], "dim": 0}),
        {"repeats": [1, 2], "dim": 1},
    ],
    "take_along_dim": [
        *({"index": [[2], [0]], "dim": 1}, {"index": [[1, 0, 2, 2]], "dim": -1}),
        *({"index": [[5], [0]]}, {"index": [1], "dim": 0}, {"index": [6]}),
    ],
    "narrow": [
        *({"dim": 1, "start": 1, "length": 2}, {"dim": -2, "start": -1, "length": 1}),
        *({"dim": 1, "start": 3, "length": 0}, {"dim": 1, "start": 2, "length": 2}),
    ],
    "diagonal": [
        *({}, {"offset": 1}, {"offset": -1}, {"offset": 5}, {"offset": 1, "dim1": -1, "dim2": 0}),
        {"dim2": 0},
    ],
    "unfold": [
        *({"dim": 1, "size": 2, "step": 1}, {"dim": 0, "size": 1, "step": 3}),
        *({"dim": 1, "size": 0, "step": 2}, {"dim": 1, "size": 4, "step": 1}),
        {"dim": 1, "size": 1, "step": 0},
    ],
}


def repeats_and_parts(rng):
    for op, choices in REPEATS_AND_PARTS.items():
        for args in choices:
            yield case(op, input=tame(rng, (2, 3), F32), **args)
        for shape, dtype in [
            ((2, 3), BOOL),
            ((2, 3), F16),
            ((2, 3), I64),
            ((2, 0), F32),
            ((), F32),
        ]:
            yield case(op, input=tame(rng, shape, dtype), **choices[0])
    yield case("diagonal", input=tame(rng, (2, 2, 3), F32), dim1=2, dim2=0)


GENERATORS = [repeats_and_parts, matrix_transposes, movement, casts]
