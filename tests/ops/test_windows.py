"""Convolution and pooling on random geometry, against sums and maxima of NumPy's windows."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tests.ops.compare import either_zero
from tests.ops.data import BF16, F32, F64, I32, tame, widen
from tests.support.settings import SMALL

TRIALS = 8 if SMALL else 40
# The shapes of input and weight, with options: each takes another path through the tiles.
LAYERS = [
    ((1, 3, 37, 41), (20, 3, 7, 7), {"stride": 2, "padding": 3}),
    ((2, 40, 7, 7), (33, 40, 3, 3), {"padding": 1}),
    ((3, 17, 9, 10), (9, 17, 1, 1), {}),
    ((2, 12, 20, 33), (12, 1, 3, 3), {"padding": 1, "groups": 12}),
    ((1, 1, 3001), (1, 1, 33), {}),
    ((70, 2, 3), (5, 2, 3), {}),
]
LARGE_LAYERS = [
    ((1, 1, 300_001), (2, 1, 9), {"dilation": 1000}),
    ((1, 1, 5000), (1, 1, 4000), {}),
    ((1, 600, 6, 6), (70, 600, 3, 3), {"padding": 1}),
    ((2, 5, 200, 210), (7, 5, 3, 3), {"padding": 1}),
    ((1, 4, 20, 30, 31), (6, 4, 3, 3, 3), {"padding": 1, "stride": [2, 1, 1]}),
]


def windows(x, kernel, stride, padding, dilation, fill=0):
    """[batch, channels, places…, taps…]"""
    rank = len(kernel)
    stride, padding, dilation = (np.broadcast_to(v, rank) for v in (stride, padding, dilation))
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    spans = (np.array(kernel) - 1) * dilation + 1
    every = sliding_window_view(padded, spans, range(2, 2 + rank))
    return every[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolved(x, weight, stride=1, padding=0, dilation=1, groups=1):
    rank = x.ndim - 2
    taps = windows(widen(x).astype(F64), weight.shape[2:], stride, padding, dilation)
    dims = [1, *range(-rank, 0)]
    parts = [
        np.tensordot(part, filters, (dims, dims))
        for part, filters in zip(
            np.split(taps, groups, 1), np.split(widen(weight).astype(F64), groups), strict=True
        )
    ]
    return np.moveaxis(np.concatenate(parts, -1), -1, 1)


def random_layer(rng, rank):
    def some(low, high):
        return rng.integers(low, high + 1, rank)

    groups, kernel, dilation = int(rng.choice([1, 1, 2, 3])), some(1, 4), some(1, 3)
    sizes = (kernel - 1) * dilation + some(1, [90, 20, 5][rank - 1])
    batch, channels, filters = rng.integers(1, [4, 7, 20]).tolist()
    options = {"stride": some(1, 4), "padding": some(0, 4), "dilation": dilation}
    options = {name: value.tolist() for name, value in options.items()} | {"groups": groups}
    return (batch, channels * groups, *sizes), (filters * groups, channels, *kernel), options


@pytest.mark.parametrize("dtype", [F32, F64, BF16, I32], ids=str)
def test_convolutions_of_quarters_are_exact(fleet, rng, dtype):
    layers = [random_layer(rng, 1 + trial % 3) for trial in range(TRIALS)] + LAYERS
    for images, kernels, options in layers + LARGE_LAYERS * (dtype == F32 and not SMALL):
        x, weight, bias = (tame(rng, shape, dtype) for shape in (images, kernels, kernels[0]))
        exact = convolved(x, weight, **options) + widen(bias)[(..., *[None] * (x.ndim - 2))]
        want = either_zero(exact.astype(dtype))
        fleet.check(f"conv{x.ndim - 2}d", want, input=x, weight=weight, bias=bias, **options)


def test_sums_do_not_depend_on_threads(fleet, rng):
    for images, kernels, options in LAYERS:
        x, weight = (rng.standard_normal(shape, F32) for shape in (images, kernels))
        got = fleet.agree(f"conv{x.ndim - 2}d", input=x, weight=weight, **options)
        np.testing.assert_allclose(got, convolved(x, weight, **options), atol=1e-4)


def test_a_transposed_convolution_is_the_adjoint(fleet, rng):
    """⟨conv(x), y⟩ = ⟨x, conv_transpose(y)⟩, for any x and y."""
    for trial in range(TRIALS):
        images, kernels, options = random_layer(rng, 1 + trial % 2)
        x, weight = rng.integers(-(2**15), 2**15, images).astype(F64), tame(rng, kernels, F64)
        forward = convolved(x, weight, **options)
        y = tame(rng, forward.shape, F64)
        spans = (np.array(kernels[2:]) - 1) * options["dilation"] + 1
        unread = (np.array(images[2:]) + 2 * np.array(options["padding"]) - spans) % options[
            "stride"
        ]
        back = fleet.agree(
            f"conv_transpose{x.ndim - 2}d",
            input=y,
            weight=weight,
            output_padding=unread.tolist(),
            **options,
        )
        assert back.shape == x.shape
        assert (back * x).sum() == (forward * y).sum()


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_pools(fleet, rng, dtype):
    for trial in range(TRIALS):
        rank = 1 + trial % 2
        kernel = rng.integers(1, [4, 14][trial % 3 == 0], rank)
        sizes = kernel + rng.integers(0, [300, 40][rank - 1], rank)
        stride, padding = (
            rng.integers(1, 5, rank).tolist(),
            rng.integers(0, kernel // 2 + 1).tolist(),
        )
        x, taps = tame(rng, (2, 3, *sizes), dtype), tuple(range(-rank, 0))
        options = {"input": x, "kernel_size": kernel.tolist(), "stride": stride, "padding": padding}
        want = windows(x, kernel, stride, padding, 1, -np.inf).max(taps)
        fleet.check(f"max_pool{rank}d", either_zero(want), **options)
        want = windows(x.astype(F64), kernel, stride, padding, 1).mean(taps).astype(dtype)
        fleet.check(f"avg_pool{rank}d", either_zero(want), **options)


def test_padding_and_rolling(fleet, rng):
    modes = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    for trial in range(TRIALS):
        x = tame(rng, (2, *rng.integers(2, 70, 2)), [F32, BF16, I32, F64][trial % 4])
        margins = [rng.integers(0, size, 2).tolist() for size in x.shape[1:]]
        mode = list(modes)[trial // 2 % 4]
        want = np.pad(x, [(0, 0), *margins], modes[mode])
        fleet.check("pad", want, input=x, pad=margins[1] + margins[0], mode=mode)
        shifts = rng.integers(-99, 99, 2).tolist()
        fleet.check("roll", np.roll(x, shifts, (2, 1)), input=x, shifts=shifts, dims=[2, 1])
