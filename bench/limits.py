"""Measures how soon long work is cancelled, and how fairly tenants share the CPUs."""

import http.client
import json
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from bench.case import PAIR, op
from bench.report import Report, machine
from bench.service import SESSION, Json, Service, running, serving
from bench.timing import milliseconds_of

COUNT = 2**27
SIDE = 8192
PATIENCE = 0.15  # each op's deadline in seconds; all need several times as long

LONG_OPS: dict[str, Json] = {
    "pow": op("pow", input="x", other="x"),
    "sort": op("sort", input="x", out=PAIR),
    "unique": op("unique", input="x"),
    "randperm": op("randperm", n=COUNT),
    "take": op("take", input="x", index="places"),
    "index_add": op("index_add", input="x", dim=0, index="places", source="x"),
    "matmul": op("matmul", input="square", other="square"),
    "cdist": op("cdist", input="square", other="square"),
}
TOKENS = {"one": "token-of-the-quiet-one", "many": "token-of-the-greedy-one"}


def past_deadline_ms(service: Service, program: Json) -> float:
    def call() -> None:
        try:
            service.post(f"run?timeout={PATIENCE}", program)
        except RuntimeError as error:
            if "deadline_exceeded" in str(error):
                return
            raise
        raise AssertionError(f"{program} ended before its deadline")

    return milliseconds_of(call) - PATIENCE * 1000


def past_hang_up_ms(service: Service, program: Json) -> float:
    def await_stop() -> None:
        while json.loads(service.request("GET", "/v1/info"))["requests"]["running"]:
            time.sleep(0.002)

    with closing(http.client.HTTPConnection(*service.address)) as leaver:
        leaver.request("POST", f"{SESSION}/run", json.dumps(program))
        time.sleep(PATIENCE)
    return milliseconds_of(await_stop)


def stopping(report: Report, service: Service, names: list[str], repeats: int) -> None:
    service.post("ops/rand", {"shape": [COUNT], "out": "x"})
    service.post("ops/rand", {"shape": [SIDE, SIDE], "out": "square"})
    service.post("ops/randint", {"low": 0, "high": COUNT, "shape": [COUNT], "out": "places"})
    report.table(f"the longest of {repeats}, in ms", "after a deadline", "after a hang-up")
    for name in names:
        program = {"steps": [LONG_OPS[name]]}
        delays = (
            max(delay(service, program) for _ in range(repeats))
            for delay in (past_deadline_ms, past_hang_up_ms)
        )
        report.row(name, *(f"{ms:.0f}" for ms in delays))
    if b'"result"' in service.request("GET", f"{SESSION}/tensors"):
        raise AssertionError("work that was stopped stored its result")


def products_done(address: tuple[str, int], tenant: str, until: float) -> int:
    steps = [
        {"op": "rand", "shape": [1536, 1536], "as": "m"},
        {"op": "matmul", "input": "m", "other": "m", "as": "m"},
        {"op": "sum", "input": "m", "as": "total"},
    ]
    body = json.dumps({"steps": steps, "return": ["total"]})
    done = 0
    with closing(http.client.HTTPConnection(*address)) as connection:
        while time.monotonic() < until:
            connection.request(
                "POST", "/v1/run", body, {"Authorization": f"Bearer {TOKENS[tenant]}"}
            )
            reply = json.load(connection.getresponse())
            done += "results" in reply and time.monotonic() < until
    return done


def fairness(report: Report, binary: Path) -> None:
    tenants = ["one", *["many"] * 16]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*(f"{token} {name} write" for name, token in TOKENS.items()), sep="\n", file=file)
        file.flush()
        with (
            serving(binary, "--port", 0, "--tokens-file", file.name) as service,
            ThreadPoolExecutor(len(tenants)) as pool,
        ):
            until = time.monotonic() + 10
            quiet, *others = pool.map(lambda t: products_done(service.address, t, until), tenants)
    report.text(
        f"Beside a tenant with {len(others)} clients that multiply matrices, a tenant with one "
        f"gets {quiet / (quiet + sum(others)):.0%} of the {quiet + sum(others)} products done."
    )


def run(report: Report, binary: Path, only: str, repeats: int) -> None:
    report.text(f"On {machine()}, with {COUNT:,} float32, or {SIDE:,} by {SIDE:,}.")
    if names := [name for name in LONG_OPS if re.search(only, name)]:
        with running(binary) as service, service.session():
            stopping(report, service, names, repeats)
    if re.search(only, "fairness"):
        fairness(report, binary)
