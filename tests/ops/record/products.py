"""Contractions and other products of two tensors."""

from tests.ops.data import F16, F32, F64, FLOATS, I32, I64, tame
from tests.ops.record.operands import INF, NAN, case, tensor

EQUATIONS = [
    ("ij,jk->ik", (2, 3), (3, 2)),
    ("ij,kj", (2, 3), (1, 3)),
    ("bij, bjk -> kbi", (2, 1, 3), (2, 3, 2)),
    ("...ij,...j->...i", (2, 1, 2, 2), (3, 2)),
    ("i...->...", (2, 1, 3)),
    ("...i->i", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ji", (2, 3, 2)),
    ("ba", (2, 3)),
    ("aB", (2, 3)),
    ("i,j", (2,), (3,)),
    ("i,i->i", (3,), (1,)),
    ("ij,jk->ik", (2, 1), (3, 2)),
    ("ij,k->i", (2, 2), (3,)),
    ("ij,jk,kl,l", (2, 3), (3, 1), (1, 2), (2,)),
    ("bn,anm,bm->ba", (2, 2), (1, 2, 3), (2, 3)),
    (",i", (), (2,)),
    ("ij,jk", (2, 0), (0, 2)),
    ("ij,jk", (0, 2), (2, 2)),
    ("ij,jk", (2, 2), (3, 2)),
    ("ii", (2, 3)),
    ("ij", (2,)),
    ("i,j", (2,)),
    ("i->j", (2,)),
    ("i->ii", (2,)),
    ("i1", (2, 2)),
    ("..i", (2,)),
    ("......i", (2,)),
]
# The shapes of both operands, and options. An op's first entry is run in every dtype.
PAIRS = {
    "mm": [((2, 3), (3, 2), {}), ((2, 0), (0, 1), {}), ((3,), (3, 2), {}), ((2, 3), (2, 3), {})],
    "mv": [((2, 3), (3,), {}), ((0, 3), (3,), {}), ((2, 3), (3, 1), {})],
    "bmm": [((2, 1, 3), (2, 3, 2), {}), ((1, 1, 3), (2, 3, 2), {}), ((1, 3), (3, 2), {})],
    "kron": [((2, 2), (1, 2), {}), ((2,), (2, 1, 2), {}), ((), (2,), {}), ((0, 2), (2, 2), {})],
    "cross": [
        *(((2, 3), (2, 3), {}), ((3, 1), (3, 2), {"dim": 0}), ((0, 3), (1, 3), {})),
        ((2,), (2,), {}),
    ],
    "cosine_similarity": [
        *(((2, 3), (2, 3), {}), ((3, 1), (3, 2), {"dim": 0}), ((2, 1, 2), (3, 2), {"dim": -1})),
        *(
            ((2, 1), (2, 3), {}),
            ((2, 3), (2, 3), {"eps": 5}),
            ((2, 0), (2, 0), {}),
            ((2,), (2,), {}),
        ),
    ],
    "tensordot": [
        *(((2, 2, 3), (2, 3), {}), ((2,), (1, 2), {"dims": 0}), ((2, 3), (3, 2), {"dims": 1})),
        *(((2, 3, 1), (3, 2, 2), {"dims": [[1, 0], [0, -1]]}), ((2, 0), (0, 2), {"dims": 1})),
        *(
            ((2, 3), (2, 2), {"dims": 1}),
            ((2,), (2,), {}),
            ((2, 2), (2, 2), {"dims": [[0, 0], [0, 1]]}),
        ),
    ],
}


def einsum(rng):
    chosen = [(EQUATIONS[0], dtype) for dtype in (F16, F64, I32, I64)]
    for (equation, *shapes), dtype in chosen + [(entry, F32) for entry in EQUATIONS]:
        yield case("einsum", equation=equation, tensors=[tame(rng, s, dtype) for s in shapes])


def pairs(rng):
    for op, entries in PAIRS.items():
        chosen = [(entries[0], dtype) for dtype in (*FLOATS, I32)]
        for (a, b, args), dtype in chosen + [(entry, F32) for entry in entries[1:]]:
            yield case(op, input=tame(rng, a, dtype), other=tame(rng, b, dtype), **args)
    rows = tensor([[NAN, 1, 2], [INF, 1, 2], [0, 0, 0]])
    for op in ("mm", "kron", "cross", "cosine_similarity"):
        yield case(op, input=rows, other=tensor([[1, 0, 2]] * 3))


GENERATORS = [einsum, pairs]
