"""The benchmarks, on tiny operands and with NumPy in PyTorch's place."""

from dataclasses import replace
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from bench import gpu_jobs, gpu_search, scaling
from bench.compilers import Compilers
from bench.gpu import Benchmark
from bench.gpu_cases import Case, op
from bench.gpu_operands import operands
from bench.harness import Peer, open_session, serving_on
from bench.job_set import GPU_JOBS
from bench.jobs import JOBS, Definition, stencil
from bench.workers import workers
from tests.ops.compare import assert_same
from tests.support.server import BINARY

LIBRARY = SimpleNamespace(**vars(np), bfloat16=ml_dtypes.bfloat16, set_num_threads=lambda _: None)
NUMPY = Peer("NumPy", LIBRARY, "cpu", lambda: None)


def faults_in(report):
    rows = [line.split("|") for line in report.splitlines() if line.startswith("|")][2:]
    return {row[1].strip(): row[-2].split(":")[0].strip() for row in rows}


def stencils():
    right = stencil(1e-4)
    wrong = replace(right, torch=lambda library, t: right.torch(library, t) + 0.1)
    refused = replace(right, program={"steps": [{"op": "neg", "input": "absent", "out": "x"}]})
    return {"wrong": wrong, "refused": refused, "right": right}


def test_the_server_and_the_peer_make_the_same_operands(session):
    made = []
    for name, operand in operands(64).items():
        session.client.request("POST", f"{session.path}/run", operand.program(name)).ok()
        made.append(session.get(name))
        assert_same(made[-1], operand.make(name, LIBRARY, "cpu"))
    assert len({array.tobytes() for array in made}) == len(made)
    assert 0.9 < session.compute("std", input="x") < 1.4


def test_a_wrong_case_and_a_refused_one_do_not_end_the_run(capsys):
    cases = [
        Case("wrong", op("add", "x", other=1), lambda d: d.x + 2),
        Case("refused", op("matmul", "x", other="query"), lambda d: d.x),
        Case("right", op("mul", "x", other="vector"), lambda d: d.x * d.vector, 2),
    ]
    assert not Benchmark(BINARY, NUMPY, side=64, repeats=1).run(cases)

    report = capsys.readouterr().out
    assert faults_in(report) == {"wrong": "WRONG", "refused": "FAILED", "right": ""}
    assert "Geometric mean of 1 single ops" in report
    assert " of 1 reach 85% of a copy. Worst: right (" in report
    assert report.endswith("1 of 3 cases ran and were right.\n")


def test_the_server_runs_every_scalable_job_and_every_op_of_the_scaling_table():
    """On the CPU, since the emulator is too slow for the weights. One size of MiniLM will do."""
    jobs = scaling.all_jobs(side=128, scale=1e-3)
    with serving_on("cpu", BINARY) as service:
        open_session(service, "cpu")
        for name, job in jobs.items():
            if "128 tokens" not in name and (name in JOBS or name not in GPU_JOBS):
                job.store_operands(service)
                reply = job.request(service)()
                assert reply["results" if "return" in job.program else "stored"], name


def test_a_wrong_job_and_a_refused_one_do_not_end_the_run(capsys, monkeypatch):
    for name, job in stencils().items():
        monkeypatch.setitem(GPU_JOBS, name, Definition(lambda _, job=job: job, None))
    jobs = gpu_jobs.sized_jobs("^(wrong|refused|right)$", gpu_jobs.SIZES, 1)
    assert not gpu_jobs.Benchmark(BINARY, "cuda", NUMPY, seconds=0, warm_up_seconds=0).run(jobs)

    report = capsys.readouterr().out
    assert faults_in(report) == {"wrong": "WRONG", "refused": "FAILED", "right": ""}
    assert "Geometric mean of 1 base jobs against eager" in report
    assert report.endswith("1 of 3 jobs ran and were right.\n")


def test_a_compilation_that_runs_out_of_time_marks_only_its_cell(capsys):
    jobs = gpu_jobs.sized_jobs("stencil", ["base"], 1e-4)
    with workers(1) as pool:
        compilers = Compilers(pool, jobs, "cpu", BINARY, seconds=0)
        assert gpu_jobs.Benchmark(BINARY, "cuda", NUMPY, compilers, 0, 0).run(jobs)

    report = capsys.readouterr().out
    assert "FAILED: torch.compile: TimeoutError" in report
    assert "against eager" in report and "against compiled" not in report


def test_concurrent_searches_are_counted_and_their_answers_checked():
    benchmark = gpu_search.Benchmark(BINARY, "cuda", NUMPY, side=128, seconds=0.05)
    table, queries = benchmark.make_table(), gpu_search.random_queries(2)
    with workers(2) as pool:
        rates, wrong = benchmark.time_tensord(pool, table, queries)
        assert (list(rates), wrong) == ([1, 2], 0)
        assert benchmark.time_tensord(pool, table[::-1], queries)[1] >= 3


@pytest.mark.parametrize(
    ("indices", "right"),
    [
        (range(19, 9, -1), True),
        (range(18, 8, -1), False),
        (range(10, 20), False),
        ([19] * 10, False),
    ],
)
def test_a_search_must_give_the_best_rows_once_each_and_in_order(indices, right):
    exact = np.arange(20.0)
    results = {"scores": {"data": exact[indices].tolist()}, "indices": {"data": list(indices)}}
    assert gpu_search.is_right({"results": results}, exact) == right


def test_scaling_has_a_column_for_each_count_of_threads(capsys):
    with scaling.servers(BINARY, [2, 1]) as services:
        scaling.print_small_requests(services, clients=1, seconds=0.01)
        assert not scaling.Benchmark(services, NUMPY, seconds=0).run(stencils(), side=64)

    report = capsys.readouterr().out
    assert "| tensord, 1 | tensord, 2 | tensord, gain |" in report
    copy = "a plain copy [64 x 64]"
    assert faults_in(report) == {copy: "", "wrong": "WRONG", "refused": "FAILED", "right": ""}
    assert report.endswith("1 of 3 cases ran and were right.\n")
