"""Gathers and scatters."""

import itertools

from tests.ops.data import ALL, BOOL, F32, FLOATS, I16, I32, I64, tame
from tests.ops.record.operands import INF, NAN, case, tensor


def _along_a_dim(rng, dtype, shape, dim, index):
    """The four ops that take whole slices of one dim."""
    args = {"input": tame(rng, shape, dtype), "dim": dim, "index": index}
    count = len(index) if isinstance(index, list) else index.size
    sliced = [count if axis == dim % len(shape) else size for axis, size in enumerate(shape)]
    source = tame(rng, sliced, dtype)
    yield case("index_select", **args)
    yield case("index_fill", **args, value=1)
    yield case("index_copy", **args, source=source)
    yield case("index_add", **args, source=source)


def slices(rng):
    for dtype in ALL:
        yield from _along_a_dim(rng, dtype, (3, 2), 0, [2, 0])
    for dim in (0, 1, 2, -1, -3, 3, -4):
        yield from _along_a_dim(rng, I16, (2, 3, 2), dim, tensor([1, 0, 1], I64))
    for shape, index in [((3, 2), []), ((3, 0), [1]), ((0, 2), []), ((), [0])]:
        yield from _along_a_dim(rng, F32, shape, 0, tensor(index, I64))
    for index in ([3], [0, -4], tensor(1, I64), tensor([0.5]), tensor([1, 0], BOOL)):
        yield from _along_a_dim(rng, F32, (3, 2), 0, index)


def slice_options(rng):
    args = {"input": tame(rng, (3, 2), F32), "dim": 0, "index": [2, 2]}
    yield case("index_select", **args | {"index": tensor([2, 1], I32)})
    yield case("index_select", **args | {"index": [[0], [1]]})
    yield case("index_select", input=tame(rng, (0, 2), F32), dim=0, index=[0])
    yield case("index_fill", **args | {"index": [-1]}, value=NAN)
    yield case("index_fill", **args, value=tensor(-0.0))
    for op in ("index_copy", "index_add"):
        yield case(op, **args, source=[[0.5, 1], [INF, 3]])
        yield case(op, **args, source=tame(rng, (3, 2), F32))
        yield case(op, **args, source=tame(rng, (2, 3), F32))
        yield case(op, **args | {"input": tame(rng, (3, 2), I32)}, source=tame(rng, (2, 2), F32))
    for dtype, alpha in [(F32, 0.5), (F32, -2), (I32, 3)]:
        operands = {"input": tame(rng, (3, 2), dtype), "source": tame(rng, (2, 2), dtype)}
        yield case("index_add", **args | operands, alpha=alpha)


def flat(rng):
    cases = [(dtype, (2, 3), [[5, 0], [-2, 0]]) for dtype in ALL]
    cases += [(F32, (2, 3), index) for index in ([], 4, [6], [-7])]
    cases += [(F32, (), [0, -1]), (F32, (0,), []), (F32, (0,), [0])]
    for dtype, shape, positions in cases:
        args = {"input": tame(rng, shape, dtype), "index": tensor(positions, I64)}
        source = tame(rng, args["index"].shape, dtype)
        yield case("take", **args)
        yield case("put", **args, source=source)
        yield case("put", **args, source=source, accumulate=True)
    yield case("put", input=tensor([1, 2, 3]), index=[0, 1], source=[4, 5, 6])
    yield case("put", input=tensor([1, 2, 3, 4]), index=[[0, 1], [2, 3]], source=[5, 6, 7, 8])


def _multi_axis(rng, dtype, shape, indices, picked):
    args = {"input": tame(rng, shape, dtype), "indices": indices}
    yield case("index", **args)
    yield case("index_put", **args, values=tame(rng, picked, dtype))
    yield case("index_put", **args, values=tame(rng, picked, dtype), accumulate=True)


def multi_axis(rng):
    for dtype in ALL:
        yield from _multi_axis(rng, dtype, (2, 3), [[1, 0, 1], [2, -3, 2]], (3,))
    mask = [[True, False, True], [False, False, True]]
    for indices, picked in [
        ([[1]], (1, 3, 2)),
        ([None, [2, 0]], (2, 2, 2)),
        ([None, None, [-1]], (2, 3, 1)),
        ([[0, 1], None, [1]], (2, 3)),
        ([None, [[0], [2]], [1, 0]], (2, 2, 2)),
        ([[[0], [1]], [0, 2]], (2,)),
        ([tensor(1, I64), tensor([0, 2], I32)], ()),
        ([[True, False]], (1, 3, 2)),
        ([mask], (3, 2)),
        ([mask, [0, 1, 1]], (3,)),
        ([None, [True, False, True], [1]], (2, 2)),
        ([tensor([], I64)], (0, 3, 2)),
        ([[False, False]], ()),
        ([[2]], ()),
        ([None, [-4]], ()),
        ([[0, 1], [0, 1, 2]], ()),
        ([[0], [0], [0], [0]], ()),
        ([[True, False, True]], ()),
        ([tensor([0.5])], ()),
        ([[0, 1]], (5,)),
    ]:
        yield from _multi_axis(rng, I16, (2, 3, 2), indices, picked)
    yield from _multi_axis(rng, I16, (2, 2, 2, 2), [None, [0, 1, 1], None, [1]], (3, 2, 2))
    yield case("index_put", input=tensor([1, 2, 3]), indices=[[0, 2]], values=0.1)


def elementwise(rng):
    cases = [(dtype, (2, 3), 1, [[2, 0], [1, 1]]) for dtype in ALL]
    cases += [(F32, (3, 2), dim, [[1, 0], [1, 1]]) for dim in (0, -1, -2, 2)]
    cases += [(F32, (2, 3), 0, index) for index in ([[1]], [[1, 0]] * 3, [[2]], [1], [[0] * 4])]
    cases += [(F32, (2, 3), 1, [[], []]), (F32, (), 0, 0), (F32, (2, 2, 2), 1, [[[1, 0]]] * 2)]
    for dtype, shape, dim, positions in cases:
        args = {"input": tame(rng, shape, dtype), "dim": dim, "index": tensor(positions, I64)}
        source = tame(rng, args["index"].shape, dtype)
        yield case("gather", **args)
        yield case("scatter", **args, source=source)
        yield case("scatter_add", **args, source=source)
    args = {"input": tame(rng, (2, 3), F32), "dim": 1, "index": [[2, 0]]}
    yield case("scatter", **args, source=1.5)
    yield case("scatter", **args, source=tame(rng, (2, 3), F32))
    yield case("scatter_add", **args, source=tame(rng, (2, 3), F32))


def masked_select(rng):
    for dtype in ALL:
        yield case("masked_select", input=tame(rng, (2, 3), dtype), mask=tame(rng, (2, 3), BOOL))
    for shape, mask in [((2, 3), (3,)), ((3,), (2, 1)), ((), ()), ((0, 2), (2,)), ((2,), (3,))]:
        yield case("masked_select", input=tame(rng, shape, F32), mask=tame(rng, mask, BOOL))
    yield case("masked_select", input=tensor([1, 2]), mask=tensor([1, 0]))


def embedding_bag(rng):
    for dtype, mode in itertools.product(FLOATS, ("sum", "mean", "max")):
        args = {"input": tame(rng, (4, 2), dtype), "mode": mode}
        yield case("embedding_bag", **args, index=[3, 0, 3, 1, 2], offsets=[0, 3, 3, 5])
        yield case("embedding_bag", **args, index=[[3, 0], [1, 1]])
    table = tame(rng, (4, 2), F32)
    yield case("embedding_bag", input=table, index=[1, 2, 3], offsets=[0, 1])
    yield case("embedding_bag", input=table, index=[1], offsets=[0], mode="median")
    for index, offsets in [([4], [0]), ([1, 2], [1]), ([1, 2], [0, 3]), (tensor([], I64), [0])]:
        yield case("embedding_bag", input=table, index=index, offsets=offsets, mode="sum")


GENERATORS = [slices, slice_options, flat, multi_axis, elementwise, masked_select, embedding_bag]
