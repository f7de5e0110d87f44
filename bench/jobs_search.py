"""Jobs that look for the nearest rows of a table."""

import math
from typing import Any

import numpy as np

from bench import faiss_forms
from bench.dialects import TENSORD
from bench.faiss_forms import K
from bench.gpu_operands import between, integers, reals, widened
from bench.job import Job, Tensors, derived, traced
from bench.timing import Action
from tensord import Session

PRICE_LIMIT = 30
NEIGHBOURS = 5


def filtered_cosine() -> Job:
    """The table holds unit vectors, and about a quarter of its rows pass the filter."""

    def passing(t: Any) -> Any:
        return t["live"] & (t["prices"] < PRICE_LIMIT)

    def ours(t: Session) -> Any:
        return (t["table"] @ t["query"].normalize()).topk(K, mask=passing(t))

    def direction(lib: Any, t: Tensors) -> Any:
        return t["query"] / lib.linalg.norm(t["query"])

    def masked(lib: Any, t: Tensors) -> Any:
        return lib.topk(lib.where(passing(t), t["table"] @ direction(lib, t), -math.inf), K)

    def filtered_first(lib: Any, t: Tensors) -> Any:
        (rows,) = lib.where(passing(t))
        table = t["table"]
        kept = table.take(rows, 0) if isinstance(table, np.ndarray) else table.index_select(0, rows)
        scores, places = lib.topk(kept @ direction(lib, t), K)
        return scores, rows[places]

    def in_faiss(faiss: Any, t: Tensors) -> Action:
        index = faiss_forms.flat_index(faiss, t["table"])

        def search() -> object:
            selector = faiss.IDSelectorBitmap(np.packbits(passing(t), bitorder="little"))
            parameters = faiss.SearchParameters(sel=selector)
            return index.search(direction(np, t)[None], K, params=parameters)

        return search

    rows = 30_011
    operands = {
        "table": reals(rows, 384),
        "query": reals(384),
        "live": integers(10, rows, dtype="bool"),
        "prices": between(1, 100, rows),
    }
    job = Job(
        operands, traced(ours), masked, set_up=derived(table=lambda t: t["table"].normalize())
    )
    return (
        job.also(masked, "jax", "numpy")
        .also(filtered_first, "torch", "numpy")
        .also(in_faiss, "faiss")
    )


def half_table() -> Job:
    """The query is float32. NumPy has no fast float16 product."""

    def in_pytorch(_: Any, t: Tensors) -> Any:
        """Less exact than the others: it cannot mix dtypes, so it rounds the query and scores."""
        return (t["table"] @ t["queries"].half()).topk(K)

    def best(lib: Any, t: Any) -> Any:
        return lib.topk(t["table"] @ t["queries"], K)

    operands = {"table": reals(200_003, 384, dtype="float16"), "queries": reals(384)}
    job = Job(operands, traced(lambda t: best(TENSORD, t)), in_pytorch, 1e-3)
    return job.also(best, "jax").also(_fused_scan, "jax").also(faiss_forms.search, "faiss")


def _fused_scan(jnp: Any, t: Tensors) -> Any:
    """As a sum, which XLA can fuse with the conversion; a product widens the whole table first."""
    return jnp.topk((t["table"] * t["queries"]).sum(1) * t.get("scales", 1), K)


def int8_table() -> Job:
    """Each row has a scale of its own, which no index of FAISS holds."""

    def best(lib: Any, t: Any) -> Any:
        return lib.topk(t["table"] @ t["queries"] * t["scales"], K)

    def in_pytorch(torch: Any, t: Tensors) -> Any:
        return (t["table"].float() @ t["queries"] * t["scales"]).topk(K)

    def with_its_int8_kernel(torch: Any, t: Tensors) -> Any:
        """The kernel is vectorised only for bfloat16, so it rounds the query and the scores."""
        query, scales = t["queries"].bfloat16()[None], t["scales"].bfloat16()
        return torch._weight_int8pack_mm(query, t["table"], scales)[0].float().topk(K)

    def in_numpy(lib: Any, t: Tensors) -> Any:
        return lib.topk(np.einsum("ij,j", t["table"], t["queries"]) * t["scales"], K)

    rows = 300_007
    operands = {
        "table": integers(256, rows, 256, dtype="int8"),
        "scales": between(0.005, 0.015, rows),
        "queries": reals(256),
    }
    job = Job(operands, traced(lambda t: best(TENSORD, t)), in_pytorch, 1e-2)
    job = job.also(best, "jax").also(_fused_scan, "jax")
    return job.also(with_its_int8_kernel, "torch").also(in_numpy, "numpy")


def nearest_neighbours() -> Job:
    def nearest(lib: Any, t: Any) -> Any:
        return lib.cdist(t["queries"], t["table"]).topk(NEIGHBOURS, largest=False)

    def expanded(lib: Any, t: Tensors) -> Any:
        """Ranks by a product, and takes the roots of only the best."""
        table, queries = t["table"], t["queries"]
        closeness, rows = lib.topk(queries @ table.T - (table * table).sum(1) / 2, NEIGHBOURS)
        return lib.sqrt((queries * queries).sum(1)[:, None] - 2 * closeness), rows

    def in_faiss(faiss: Any, t: Tensors) -> Action:
        index = faiss.IndexFlatL2(t["table"].shape[1])
        index.add(t["table"])

        def search() -> object:
            squares, rows = index.search(t["queries"], NEIGHBOURS)
            return np.sqrt(squares), rows

        return search

    operands = {"table": reals(50_021, 96), "queries": reals(301, 96)}
    job = Job(operands, traced(lambda t: nearest(TENSORD, t)), nearest)
    return job.also(expanded, "jax", "torch", "numpy").also(in_faiss, "faiss")


def haversine() -> Job:
    """The least haversine of the angle to a point, and that point's row. Angles are in degrees."""
    radian = math.pi / 180

    def haversines(lib: Any, t: Any) -> Any:
        latitudes, here = t["latitudes"] * radian, t["here"] * radian
        north = lib.sin((latitudes - here[0]) / 2)
        east = lib.sin((t["longitudes"] * radian - here[1]) / 2)
        return north**2 + lib.cos(latitudes) * lib.cos(here[0]) * east**2

    def nearest(lib: Any, t: Tensors) -> Any:
        values = haversines(lib, t)
        row = values.argmin()
        return values[row], row

    count = 100_003
    operands = {
        "latitudes": widened(between(-60, 70, count)),
        "longitudes": widened(between(-180, 180, count)),
        "here": widened(between(-50, 50, 2)),
    }
    program = traced(lambda t: haversines(TENSORD, t).min(0))
    return Job(operands, program, nearest, 1e-9).also(nearest, "jax", "numpy")


JOBS = {
    "filtered cosine top 10 of 30,011 x 384": filtered_cosine,
    "top 10 of 200,003 x 384 float16": half_table,
    "top 10 of 300,007 x 256 int8, with scales": int8_table,
    "5 nearest of 50,021 x 96, 301 queries": nearest_neighbours,
    "haversine nearest of 100,003, float64": haversine,
}
