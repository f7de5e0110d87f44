"""bench.gpu, on tiny operands and with NumPy in PyTorch's place."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np

from bench.gpu import Benchmark, Peer
from bench.gpu_cases import Case, op
from bench.gpu_operands import operands
from tests.ops.compare import assert_same
from tests.support.server import BINARY


def test_the_server_and_the_peer_make_the_same_operands(session):
    made = []
    library = SimpleNamespace(**vars(np), bfloat16=ml_dtypes.bfloat16)
    for name, operand in operands(64).items():
        session.client.request("POST", f"{session.path}/run", operand.program(name)).ok()
        made.append(session.get(name))
        assert_same(made[-1], operand.make(name, library, "cpu"))
    assert len({array.tobytes() for array in made}) == len(made)
    assert 0.9 < session.compute("std", input="x") < 1.4


def test_a_wrong_case_and_a_refused_one_do_not_end_the_run(capsys):
    cases = [
        Case("wrong", op("add", "x", other=1), lambda d: d.x + 2),
        Case("refused", op("matmul", "x", other="query"), lambda d: d.x),
        Case("right", op("mul", "x", other="vector"), lambda d: d.x * d.vector, 2),
    ]
    peer = Peer("NumPy", np, "cpu", lambda: None)
    assert not Benchmark(BINARY, peer, side=64, repeats=1).run(cases)

    report = capsys.readouterr().out
    rows = [line.split("|") for line in report.splitlines() if line.startswith("|")][2:]
    faults = {row[1].strip(): row[-2].split(":")[0].strip() for row in rows}
    assert faults == {"wrong": "WRONG", "refused": "FAILED", "right": ""}
    assert "Geometric mean of 1 single ops" in report
    assert " of 1 reach 85% of a copy. Worst: right (" in report
    assert report.endswith("1 of 3 cases ran and were right.\n")
