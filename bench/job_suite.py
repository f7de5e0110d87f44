"""Compares whole jobs, each as one request, with the fastest of the peers in-process."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from bench import peers
from bench.checks import agree, mostly_the_same
from bench.job import RESULT, Job
from bench.job_set import JOBS
from bench.peers import PEERS
from bench.report import Report, listed, machine, summary
from bench.service import Array, Service
from bench.timing import BURST_MS, await_idle, burst, medians_of_turns, milliseconds_of, warmed_up
from bench.workers import Worker, workers

PATIENCE = 300  # seconds, for a peer to load a job or take a turn


class Times(NamedTuple):
    first: float
    ours: float
    theirs: dict[str, float]  # for the peers that have a form of the job


def results_of(job: Job, service: Service) -> list[Array]:
    reply = job.request(service)()
    if "return" not in job.program:
        return [service.get(RESULT)]
    returned = (reply["results"][name] for name in job.program["return"])
    return [np.array(each["data"], each["dtype"]) for each in returned]


def is_right(ours: list[Array], theirs: list[Array], tolerance: float) -> bool:
    """Compares the values, and then any indices, which near ties may change."""
    # FAISS gives a batch of one for one query.
    pairs = [(a.squeeze(), b.squeeze()) for a, b in zip(ours, theirs, strict=True)]
    (values, expected), *indices = pairs
    return agree(values.astype(np.float64), expected.astype(np.float64), tolerance) and all(
        mostly_the_same(*pair) for pair in indices
    )


def measure(name: str, service: Service, pool: Mapping[str, Worker], repeats: int) -> Times:
    job = JOBS[name]()
    able = {peer: worker for peer, worker in pool.items() if job.forms_for(peer)}
    pids = [service.pid, *(worker.pid for worker in pool.values())]
    with service.session():
        job.store_operands(service)
        expected = {}
        for peer, worker in able.items():
            await_idle(pids)
            expected[peer] = worker.call(PATIENCE, peers.load, peer, name, service.address)

        request = job.request(service)
        await_idle(pids)
        first = milliseconds_of(request)
        answers = [results_of(job, service)] if able else []
        warmed_up(request)
        # Warm calls may take another path than early ones, so both are checked.
        answers += [results_of(job, service)] if able else []
        for peer, results in expected.items():
            for ours, theirs in product(answers, results):
                if not is_right(ours, theirs, job.tolerance):
                    with np.printoptions(threshold=30):
                        raise AssertionError(f"{name}: tensord gave\n{ours}\n{peer}:\n{theirs}")

        turns = {
            peer: partial(worker.call, PATIENCE, peers.take_turn) for peer, worker in able.items()
        }
        times = medians_of_turns({"tensord": partial(burst, request), **turns}, repeats, pids)
    return Times(first, times.pop("tensord"), times)


def run(
    report: Report, service: Service, names: Sequence[str], chosen: Sequence[str], repeats: int
) -> dict[str, float]:
    """Returns the ratio of each job that any of the `chosen` peers can do."""
    ratios, against_onnx = {}, []
    with workers(len(chosen)) as started:
        pool = dict(zip(chosen, started, strict=True))
        sides = [worker.call(PATIENCE, peers.description, peer) for peer, worker in pool.items()]
        report.text(
            f"{listed([service.description(), *sides])} on {machine()}; medians of {repeats} "
            f"bursts of {BURST_MS} ms, in ms."
        )
        titles = [PEERS[peer].title for peer in chosen]
        report.table("job", "tensord", "its first call", *titles, *["times faster"] * bool(chosen))
        for name in names:
            first, ours, theirs = measure(name, service, pool, repeats)
            cells = [f"{theirs[peer]:.2f}" if peer in theirs else "" for peer in chosen]
            if theirs:
                ratios[name] = min(theirs.values()) / ours
            if chosen:
                cells.append(f"{ratios[name]:.2f}" if theirs else "")
            if name.startswith("MiniLM") and "onnxruntime" in theirs:
                size = name.partition(", ")[2]
                against_onnx.append(f"{theirs['onnxruntime'] / ours:.2f} for {size}")
            report.row(name, f"{ours:.2f}", f"{first:.2f}", *cells)
    if ratios:
        report.text(f"{summary(ratios, 'jobs')} The targets are 2 and 0.9.")
    if against_onnx:
        report.text(f"MiniLM against ONNX Runtime: {listed(against_onnx)}. The target is 1.")
    return ratios
