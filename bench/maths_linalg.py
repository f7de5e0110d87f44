"""Decompositions of one matrix, and of batches of small ones."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from bench.case import Case, op
from bench.operands import Recipe, normal
from bench.service import Array

Cases = Iterator[tuple[Case, Mapping[str, Recipe]]]


def _well_posed(shape: tuple[int, ...], dtype: str) -> Recipe:
    def make(random: np.random.Generator) -> Array:
        noise = random.standard_normal(shape) / np.sqrt(shape[-2])
        return np.asarray((noise + 3 * np.eye(shape[-2], shape[-1])).astype(dtype))

    return make


def _lstsq_in_numpy(d: Any) -> Any:
    return np.linalg.lstsq(d.a, d.b)[0]


def _case(name: str, shape: tuple[int, ...], dtype: str) -> tuple[Case, Mapping[str, Recipe]]:
    """Vectors have open signs, so they are compared by the matrix that they rebuild."""
    title = f"{name}, {' x '.join(f'{size:,}' for size in shape)} {dtype}"
    system = {"input": "a", "other": "b"}
    case = {
        "solve": Case(
            title,
            op("solve", **system),
            lambda d: np.linalg.solve(d.a, d.b),
            lambda d: torch.linalg.solve(d.a, d.b),
            tolerance=1e-3,
        ),
        "svd": Case(
            title,
            op("svd", input="a", full_matrices=False, out=["U", "S", "Vh"]),
            lambda d: tuple(np.linalg.svd(d.a, full_matrices=False)),
            lambda d: tuple(torch.linalg.svd(d.a, full_matrices=False)),
            tolerance=1e-3,
            comparable=lambda parts: [parts[1], (parts[0] * parts[1][..., None, :]) @ parts[2]],
        ),
        "eigh": Case(
            title,
            op("eigh", input="a", out=["values", "vectors"]),
            lambda d: tuple(np.linalg.eigh(d.a)),
            lambda d: tuple(torch.linalg.eigh(d.a)),
            tolerance=1e-3,
            comparable=lambda parts: [parts[0], (parts[1] * parts[0][..., None, :]) @ parts[1].mT],
        ),
        "lstsq": Case(
            title,
            op("lstsq", **system, out=["x", "residuals", "rank", "values"]),
            _lstsq_in_numpy if len(shape) == 2 else None,
            lambda d: torch.linalg.lstsq(d.a, d.b).solution,
            tolerance=1e-3,
            comparable=lambda results: results[:1],
        ),
    }[name]
    return case, {"a": _well_posed(shape, dtype), "b": normal(*shape[:-1], 1, dtype=dtype)}


def single() -> Cases:
    for name in ("solve", "svd", "eigh", "lstsq"):
        tall = {"svd": [(20_011, 61)], "lstsq": [(1009, 13), (200_003, 37)]}.get(name, [])
        for shape in [(101, 101), (317, 317), (1201, 1201), *tall]:
            yield _case(name, shape, "float64")
        yield _case(name, (701, 701), "float32")


def batched() -> Cases:
    for name in ("solve", "svd", "eigh", "lstsq"):
        for count, size, dtype in [
            (30_011, 3, "float32"),
            (5003, 8, "float64"),
            (401, 29, "float32"),
        ]:
            yield _case(name, (count, size * (4 if name == "lstsq" else 1), size), dtype)
