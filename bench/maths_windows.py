"""Convolutions: layers of networks, and filters of signals and images."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from torch.nn import functional

from bench.case import Case, op
from bench.operands import Recipe, normal

# The op, the shapes of the input and the weight, and options.
LAYERS: list[tuple[str, tuple[int, ...], tuple[int, ...], dict[str, int]]] = [
    ("conv1d", (1, 1, 1_000_003), (1, 1, 101), {}),
    ("conv1d", (4, 80, 1501), (192, 80, 3), {"padding": 1}),
    ("conv2d", (16, 1, 28, 28), (12, 1, 5, 5), {}),
    ("conv2d", (1, 1, 1081, 1921), (1, 1, 5, 5), {"padding": 2}),
    ("conv2d", (1, 3, 224, 224), (64, 3, 7, 7), {"stride": 2, "padding": 3}),
    ("conv2d", (1, 64, 56, 56), (64, 64, 3, 3), {"padding": 1}),
    ("conv2d", (11, 96, 35, 35), (160, 96, 3, 3), {"padding": 1}),
    ("conv2d", (1, 512, 7, 7), (512, 512, 3, 3), {"padding": 1}),
    ("conv2d", (5, 256, 19, 19), (384, 256, 1, 1), {}),
    ("conv2d", (5, 144, 57, 57), (144, 1, 3, 3), {"padding": 1, "groups": 144}),
    ("conv3d", (1, 16, 23, 47, 47), (32, 16, 3, 3, 3), {"padding": 1}),
    ("conv_transpose1d", (2, 128, 1003), (128, 64, 8), {"stride": 4, "padding": 2}),
    ("conv_transpose2d", (3, 128, 29, 29), (128, 64, 4, 4), {"stride": 2, "padding": 1}),
]


def _in_pytorch(name: str, options: dict[str, int], d: Any) -> Any:
    return getattr(functional, name)(d.x, d.w, **options)


def cases() -> Iterator[tuple[Case, Mapping[str, Recipe]]]:
    for name, images, kernels, options in LAYERS:
        details = [f"{list(images)} by {list(kernels)}"]
        details += [f"{key} {value}" for key, value in options.items() if key != "padding"]
        request = op(name, input="x", weight="w", **options)
        case = Case(
            f"{name}, {', '.join(details)}",
            request,
            None,
            partial(_in_pytorch, name, options),
            1e-4,
        )
        yield case, {"x": normal(*images), "w": normal(*kernels)}
