"""Measures exact top-10 searches per second of a float16 table, from one client and from many.

Each query starts on the host, as float32, and its indices and scores end there.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.gpu_operands import FULL_SIDE, operands
from bench.harness import (
    Peer,
    add_side_options,
    open_session,
    prepare_to_be_cut_short,
    print_row,
    pytorch_on,
    serving_on,
)
from bench.load import apply_load
from bench.service import Array, Json
from bench.workers import Worker, workers

TABLE, WIDTH, K = "half_table_384", 384, 10
QUERIES_A_CLIENT = 8
TOLERANCE = 1e-4


def request(query: Array, table: str = TABLE) -> Json:
    return {
        "inputs": {"query": {"dtype": "float32", "data": query.tolist()}},
        "steps": [
            {"op": "matmul", "input": table, "other": "query", "as": "all"},
            {"op": "topk", "input": "all", "k": K, "as": ["scores", "indices"]},
        ],
        "return": ["scores", "indices"],
    }


def is_right(reply: Json, exact: Any) -> bool:
    scores, indices = (reply["results"][name]["data"] for name in ("scores", "indices"))
    return are_the_best(scores, indices, exact)


def are_the_best(scores: list[float], indices: list[int], exact: Any) -> bool:
    """Checks an answer against every row's `exact` score. Near ties may come in either order."""
    margin = TOLERANCE * abs(scores[0])
    return (
        len(set(indices)) == K
        and scores == sorted(scores, reverse=True)
        and np.allclose(exact[indices].tolist(), scores, rtol=0, atol=margin)
        and int((exact > scores[-1] + margin).sum()) < K
    )


def pytorch_rate(peer: Peer, table: Any, queries: Array, seconds: float) -> float:
    """PyTorch's searches per second, with a thread and a CUDA stream for each row of `queries`.

    PyTorch cannot multiply mixed dtypes, and widening the table would cost it several times the
    search. So it rounds the query and the scores to float16, and is less exact than tensord.
    """
    torch = peer.library
    backend = getattr(torch, peer.device)

    def search_until(until: float, own: Array, stream: Any) -> int:
        done, on_host = 0, list(torch.from_numpy(own))
        with backend.stream(stream):
            while done == 0 or time.perf_counter() < until:
                query = on_host[done % len(on_host)].half().to(peer.device)
                for result in (table @ query).topk(K):
                    result.cpu()
                done += 1
        return done

    streams = [backend.Stream() for _ in queries]
    peer.synchronize()
    with ThreadPoolExecutor(len(queries)) as pool:
        for duration in (seconds / 4, seconds):  # The first run is a warm-up.
            began = time.perf_counter()
            done = sum(pool.map(search_until, [began + duration] * len(queries), queries, streams))
            elapsed = time.perf_counter() - began
    return done / elapsed


@dataclass(frozen=True)
class Benchmark:
    binary: Path
    device: str
    peer: Peer
    side: int = FULL_SIDE
    seconds: float = 2

    def make_table(self) -> Any:
        return operands(self.side)[TABLE].make(TABLE, self.peer.library, self.peer.device)

    def wrong_answers(self, table: Any, queries: Array, replies: list[dict[int, Any]]) -> int:
        library = self.peer.library
        widened = library.asarray(table, dtype=library.float32)
        return sum(
            not is_right(reply, widened @ library.asarray(own[number], device=self.peer.device))
            for own, answers in zip(queries, replies, strict=True)
            for number, reply in answers.items()
        )

    def time_tensord(
        self, pool: list[Worker], table: Any, queries: Array
    ) -> tuple[dict[int, float], int]:
        """The rate for one client and for all, and how many of the answers checked were wrong."""
        rates, faults = {}, 0
        with serving_on(self.device, self.binary) as service:
            open_session(service, self.device)
            service.post("run", operands(self.side)[TABLE].program(TABLE))
            for count in sorted({1, len(pool)}):
                bodies = [list(map(request, own)) for own in queries[:count]]
                rates[count], replies = apply_load(
                    service, pool[:count], "run", bodies, self.seconds_for(count)
                )
                wrong = self.wrong_answers(table, queries[:count], replies)
                fault = f"WRONG: {wrong} of {sum(map(len, replies))} answers" if wrong else ""
                print_row("tensord", str(count), f"{rates[count]:,.0f}", fault)
                faults += wrong
        return rates, faults

    def seconds_for(self, clients: int) -> float:
        return self.seconds if clients > 1 else self.seconds / 2

    def run(self, pool: list[Worker]) -> bool:
        table, queries = self.make_table(), random_queries(len(pool))
        print(f"{self.peer.description}. The top {K} of {len(table):,} x {WIDTH} float16.\n")
        print_row("side", "clients or threads", "searches a second", "fault")
        print_row("---", "---:", "---:", "---")
        ours, wrong = self.time_tensord(pool, table, queries)
        theirs = []
        for count in ours:
            theirs.append(pytorch_rate(self.peer, table, queries[:count], self.seconds / 2))
            print_row("PyTorch", str(count), f"{theirs[-1]:,.0f}", "")
        many, one = ours[len(pool)] / max(theirs), ours[1] / max(theirs)
        print(
            f"\nAgainst PyTorch's best: **{many:.2f}** with {len(pool)} clients; {one:.2f} alone."
        )
        return wrong == 0


def random_queries(clients: int) -> Array:
    return np.random.default_rng(0).standard_normal((clients, QUERIES_A_CLIENT, WIDTH), np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu_search", description=__doc__)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument(
        "--seconds", type=float, default=2, help="for tensord's clients together; the rest get half"
    )
    parser.add_argument(
        "--side", type=int, default=FULL_SIDE, metavar="N", help="the table has 4 N² bytes; from 64"
    )
    add_side_options(parser)
    options = parser.parse_args()
    prepare_to_be_cut_short(10)
    with workers(options.clients) as pool:  # The workers start while PyTorch loads.
        peer = pytorch_on(options.torch_device)
        benchmark = Benchmark(
            options.binary.resolve(), options.device, peer, options.side, options.seconds
        )
        sys.exit(0 if benchmark.run(pool) else 1)


if __name__ == "__main__":
    main()
