"""Convolution, pooling, padding and resizing."""

import itertools

from tests.ops.data import ALL, F16, F32, F64, FLOATS, I32, I64, U8, tame
from tests.ops.record.operands import INF, NAN, case, tensor

# The shapes of the input and the weight, and options. An op's first entry is run in every dtype.
CONVOLUTIONS = {
    "conv1d": [
        ((2, 2, 5), (3, 2, 2), {}),
        ((2, 7), (2, 2, 3), {"stride": 2, "padding": 2, "dilation": 2}),
        ((1, 4, 4), (2, 2, 2), {"groups": 2, "padding": "same"}),
        ((1, 1, 3), (1, 1, 3), {"padding": "valid"}),
        ((1, 1, 2), (1, 1, 1), {"padding": 3, "stride": 2}),
        ((0, 2, 3), (2, 2, 2), {}),
        ((1, 1, 2), (1, 1, 3), {}),
        ((1, 2, 3), (1, 3, 1), {}),
        ((1, 4, 3), (3, 2, 1), {"groups": 2}),
        ((1, 1, 4), (1, 1, 2), {"stride": 0}),
        ((1, 1, 4), (1, 1, 2), {"padding": -1}),
        ((1, 1, 4), (1, 1, 2), {"padding": "same", "stride": 2}),
        ((4,), (1, 1, 2), {}),
    ],
    "conv2d": [
        ((1, 2, 3, 4), (2, 2, 2, 3), {}),
        ((2, 5, 4), (1, 2, 3, 2), {"stride": [2, 1], "padding": [1, 0], "dilation": [1, 2]}),
        ((2, 2, 3, 3), (4, 1, 2, 2), {"groups": 2, "padding": "same", "dilation": [2, 1]}),
        ((1, 3, 3, 3), (2, 3, 1, 1), {"stride": 2}),
        ((1, 1, 3, 3), (1, 1, 2, 2), {"stride": [1, 1, 1]}),
        ((1, 1, 0, 3), (1, 1, 1, 1), {}),
    ],
    "conv3d": [
        ((1, 1, 2, 3, 3), (2, 1, 2, 2, 2), {}),
        ((2, 3, 2, 3), (1, 2, 2, 1, 2), {"stride": [2, 1, 1], "padding": 1, "dilation": [1, 1, 2]}),
    ],
    "conv_transpose1d": [
        ((2, 2, 3), (2, 3, 2), {}),
        ((2, 3), (2, 1, 3), {"stride": 2, "padding": 1, "output_padding": 1}),
        ((1, 4, 3), (4, 1, 3), {"stride": 3, "dilation": 2, "groups": 2}),
        ((1, 1, 3), (1, 1, 3), {"stride": 4, "dilation": 2, "padding": 3}),
        ((1, 1, 2), (1, 1, 2), {"dilation": 3, "output_padding": 2}),
        ((0, 1, 2), (1, 2, 2), {"stride": 2}),
        ((1, 1, 2), (1, 1, 2), {"output_padding": 1}),
        ((1, 1, 2), (1, 1, 2), {"padding": 2}),
        ((1, 2, 2), (1, 2, 2), {}),
    ],
    "conv_transpose2d": [
        ((1, 2, 2, 2), (2, 1, 2, 3), {"stride": 2}),
        ((2, 2, 3), (2, 1, 3, 2), {"stride": [2, 3], "padding": [1, 0], "output_padding": [1, 2]}),
        ((1, 2, 2, 2), (2, 1, 2, 2), {"groups": 2, "dilation": [2, 1]}),
    ],
}
POOLS = [
    {"kernel_size": 2},
    {"kernel_size": 3, "stride": 2, "padding": 1},
    {"kernel_size": 2, "stride": 3, "padding": 1, "ceil_mode": True},
    {"kernel_size": 3, "ceil_mode": True},
    {"kernel_size": 11, "stride": 2, "padding": 5},
    {"kernel_size": 6},
    {"kernel_size": 2, "padding": 2},
    {"kernel_size": 0},
]


def convolutions(rng):
    for op, entries in CONVOLUTIONS.items():
        chosen = [(entries[0], dtype) for dtype in (*FLOATS, I64)]
        for (images, kernels, args), dtype in chosen + [(entry, F32) for entry in entries]:
            operands = {"input": tame(rng, images, dtype), "weight": tame(rng, kernels, dtype)}
            filters = kernels[1] * args.get("groups", 1) if "transpose" in op else kernels[0]
            bias = {"bias": tame(rng, filters, dtype)} if args or dtype != F32 else {}
            yield case(op, **operands, **bias, **args)
    row = tensor([[1, NAN, 2, 3, INF, 4, 5]])
    yield case("conv1d", input=row, weight=tensor([[[1, 0]]]), padding=1)
    yield case("conv1d", input=row, weight=tensor([[[1, 0]]]), bias=tensor([1, 2]))
    yield case("conv_transpose1d", input=row, weight=tensor([[[1, 0]]]), stride=3)


def classic_convolutions(rng):
    shapes = [((3, 4), (2, 2)), ((2, 3, 3), (2, 1, 2)), ((2, 2, 3), (3, 2, 2, 2)), ((2, 2), (3, 1))]
    for op, (images, kernels), mode in itertools.product(
        ("conv2", "xcorr2"), shapes, ("valid", "full")
    ):
        yield case(op, input=tame(rng, images, F32), other=tame(rng, kernels, F32), mode=mode)
    for dtype in (F16, F64, I64):
        yield case("conv2", input=tame(rng, (2, 3), dtype), other=tame(rng, (2, 2), dtype))


def pools(rng):
    for kind, rank in itertools.product(("max", "avg"), (1, 2)):
        op, plane = f"{kind}_pool{rank}d", (4, 5)[-rank:]
        for dtype in [*FLOATS, *([U8, I32] if op == "max_pool2d" else [])]:
            yield case(op, input=tame(rng, (2, 1, *plane), dtype), kernel_size=3, padding=1)
        for args in POOLS:
            yield case(op, input=tame(rng, (1, *plane), F32), **args)
        for shape in [(0, 1, *plane), (1, 1, *plane[:-1], 0), plane]:
            yield case(op, input=tame(rng, shape, F32), kernel_size=2)
    image = tame(rng, (1, 4, 5), F64)
    yield case("max_pool2d", input=image, kernel_size=[2, 3], stride=[1, 2], dilation=[2, 1])
    yield case("avg_pool2d", input=image, kernel_size=[2, 3], divisor_override=4)
    for args in POOLS[1:5]:
        yield case("avg_pool2d", input=image, **args, count_include_pad=False)
    for op in ("max_pool1d", "avg_pool1d"):
        yield case(op, input=tensor([[1, NAN, -INF, -INF, INF, 2]]), kernel_size=2)
    for size in (1, 2, [3, 2], [4, 7], [0, 2], -1):
        yield case("adaptive_avg_pool2d", input=image, output_size=size)
    for dtype in FLOATS:
        yield case("adaptive_avg_pool2d", input=tame(rng, (2, 1, 3, 4), dtype), output_size=2)


def pad(rng):
    for dtype in ALL:
        yield case("pad", input=tame(rng, (2, 2), dtype), pad=[1, 0, 0, 1], value=1)
    for mode, sizes in itertools.product(
        ("constant", "reflect", "replicate", "circular"),
        ([2, 1], [0, 0], [-1, 2], [1, 0, 1, 1], [3, 0], [4, 0], [1]),
    ):
        yield case("pad", input=tame(rng, (1, 2, 3), F32), pad=sizes, mode=mode)
    for shape, sizes in [((0, 2), [1, 1]), ((2, 0), [1, 0]), ((2,), [-2, -1]), ((2,), [1] * 4)]:
        yield case("pad", input=tame(rng, shape, F32), pad=sizes)
    yield case("pad", input=tensor([1]), pad=[1, 0], value=NAN)
    yield case("pad", input=tensor([[1, 2]]), pad=[1, 0], mode="reflect", value=1)


def interpolate(rng):
    planes = {"linear": (5,), "bilinear": (2, 3), "trilinear": (2, 2, 2)}
    targets = [{"size": 1}, {"size": 4}, {"scale_factor": 1.7}, {"scale_factor": 0.5}]
    for (mode, plane), target in itertools.product(planes.items(), targets):
        input = tame(rng, (1, 1, *plane), F64)
        yield case("interpolate", input=input, **target)
        for align_corners in (False, True):
            yield case("interpolate", input=input, **target, mode=mode, align_corners=align_corners)
    for dtype in FLOATS:
        input = tame(rng, (2, 1, 2, 3), dtype)
        yield case("interpolate", input=input, size=[3, 2], mode="bilinear")
        yield case("interpolate", input=input, scale_factor=[1, 2])
    yield case("interpolate", input=tame(rng, (1, 1, 3), U8), size=7)
    yield case("interpolate", input=tame(rng, (0, 1, 3), F32), size=2)
    row = tame(rng, (1, 1, 3), F32)
    for args in ({}, {"size": 2, "scale_factor": 2}, {"size": 0}, {"size": [2, 2]}):
        yield case("interpolate", input=row, **args)
    yield case("interpolate", input=row, size=2, mode="bilinear")
    yield case("interpolate", input=row, size=2, align_corners=True)


GENERATORS = [convolutions, classic_convolutions, pools, pad, interpolate]
