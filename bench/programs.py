"""Checks that a program's cost follows its work: fusion, big-table updates and planning."""

import json
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.service import Json, Service
from bench.timing import Action, medians

MIB = 2**20
WIDTH = 256
ROW_BYTES = WIDTH * 4
TABLE_ROWS = {"small": 10 * MIB // ROW_BYTES, "large": 1024 * MIB // ROW_BYTES}
ROWS_CHANGED = 100
# Enough for 100 MiB of appends, to expose a table that is copied as it grows.
CALLS = 1000

# Takes the number of repeats, and returns what it found.
Measurement = Callable[[Service, int], str]


def expect(what: str, actual: float, expected: float, tolerance: float = 0) -> None:
    if not abs(actual - expected) <= tolerance * abs(expected):
        raise AssertionError(f"{what} is {actual}, not {expected}")


def fused_squared_error(service: Service, repeats: int) -> str:
    count = 1024 * MIB // 4
    for seed, name in enumerate(["x", "y"]):
        service.post("ops/rand", {"shape": [count], "dtype": "float32", "seed": seed, "out": name})
    steps = [
        {"op": "sub", "input": "x", "other": "y", "as": "error"},
        {"op": "square", "input": "error", "as": "squares"},
        {"op": "sum", "input": "squares", "out": "total"},
    ]
    service.reset_peak_memory()
    before = service.peak_memory()
    took = medians({"sum": partial(service.post, "run", {"steps": steps})}, repeats)["sum"]
    extra = (service.peak_memory() - before) / MIB
    # Two uniform variables are, on average, 1/6 apart when squared.
    expect("the sum", float(service.get("total")), count / 6, tolerance=1e-3)
    return f"{took:.0f} ms, with {extra:.1f} MiB more at the peak"


def table_update(name: str, in_program: bool, service: Service, repeats: int) -> str:
    """Each call adds ROWS_CHANGED rows of ones, to rows of the table or at its end."""
    random = np.random.default_rng(0)
    service.put("ones", np.ones((ROWS_CHANGED, WIDTH), np.float32))

    def request(table: str) -> bytes:
        params: Json = {"input": table, "other": "ones"}
        if name == "index_add_":
            index = random.integers(0, TABLE_ROWS[table], ROWS_CHANGED).tolist()
            params = {"input": table, "dim": 0, "index": index, "source": "ones"}
        # A later step that may fail forces the update to keep undo data.
        read_back = {"op": "index_select", "input": table, "dim": 0, "index": [-1], "out": "last"}
        program = {"steps": [{"op": name} | params, read_back]}
        return json.dumps(program if in_program else params).encode()

    def send(bodies: list[bytes]) -> None:
        for body in bodies:
            service.post("run" if in_program else f"ops/{name}", body)

    sides = {table: partial(send, [request(table) for _ in range(CALLS)]) for table in TABLE_ROWS}
    rounds = []
    for _ in range(repeats):
        for table, rows in TABLE_ROWS.items():
            service.post("ops/ones", {"shape": [rows, WIDTH], "dtype": "float32", "out": table})
        rounds.append(medians(sides, 1))
    for table, rows in TABLE_ROWS.items():
        total = json.loads(service.post("ops/sumall", {"input": table}))["data"]
        expect(f"the {table} table's sum", total, (rows + CALLS * ROWS_CHANGED) * WIDTH)
    small, large = (np.median([r[table] for r in rounds]) * 1000 / CALLS for table in TABLE_ROWS)
    return f"{small:.0f} µs a call on 10 MiB, {large:.0f} µs on 1 GiB: {large / small:.2f} times"


def planning(
    step_at: Callable[[int], Json],
    total_after: Callable[[int], int],
    service: Service,
    repeats: int,
) -> str:
    """Times decoding, lowering and planning, with steps that work on three numbers."""

    def program(length: int) -> Action:
        steps = [step_at(number) for number in range(length)]
        total = {"op": "sum", "input": steps[-1].get("as", "t0"), "as": "total"}
        body = {"steps": [*steps, total], "return": ["total"]}
        (result,) = json.loads(service.post("run", body))["results"].values()
        expect("the last step's total", result["data"], total_after(length))
        return service.prepare("run", body)

    service.post("ops/ones", {"shape": [3], "out": "t0"})
    short, long = medians({str(n): program(n) for n in (1000, 10_000)}, 3 * repeats).values()
    return f"{short:.1f} ms for 1,000 steps, {long:.1f} ms for 10,000: {long / short:.1f} times"


MEASUREMENTS: dict[str, Measurement] = {
    "fused sum((x - y)^2) of two 1 GiB tensors": fused_squared_error,
    "index_add_ of 100 rows": partial(table_update, "index_add_", False),
    "index_add_ of 100 rows, in a program": partial(table_update, "index_add_", True),
    "append_ of 100 rows, over 1,000 calls": partial(table_update, "append_", False),
    "append_ of 100 rows, over 1,000 calls, in a program": partial(table_update, "append_", True),
    "planning a chain": partial(
        planning,
        lambda n: {"op": "add", "input": f"t{n}", "other": 1, "as": f"t{n + 1}"},
        lambda length: 3 * (length + 1),
    ),
    "planning updates": partial(
        planning,
        lambda n: {"op": "put_", "input": "t0", "index": [n % 3], "source": n},
        lambda length: 3 * (length - 2),
    ),
    "planning shapes that depend on data": partial(
        planning, lambda n: {"op": "nonzero", "input": "t0", "as": f"at{n}"}, lambda _: 0 + 1 + 2
    ),
}
