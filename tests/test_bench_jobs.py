"""The jobs suite, with NumPy as the only peer, since only scripts/bench installs the others."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import job_suite, jobs_learning, jobs_search, jobs_statistics, pages
from bench.job_set import JOBS
from bench.service import running
from tests.support.server import BINARY

ROOT = Path(__file__).resolve().parents[1]
SCORES, ROWS = np.array([[3.0, 2.0, 1.0]]), np.array([[7, 8, 9]])


def bench(*arguments):
    command = [sys.executable, "-m", "bench", "jobs", "--binary", BINARY, "--repeats=1", *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def test_a_peer_is_checked_and_compared():
    report = bench("--only", "haversine|ragged", "--peers", "numpy")
    assert "| job | tensord | its first call | NumPy | times faster |" in report
    assert report.count("|  |  |\n") == 1  # NumPy has no form of the ragged bags
    assert "over 1 jobs; the lowest is" in report


def test_tensord_is_timed_alone_when_there_are_no_peers():
    report = bench("--only", "covariance", "--peers")
    assert "| job | tensord | its first call |\n" in report
    assert "| covariance" in report and "Geometric mean" not in report


@pytest.mark.large
def test_the_server_runs_every_job_that_the_gpu_benchmark_lacks():
    with running(BINARY) as service:
        for name in jobs_search.JOBS | jobs_learning.JOBS | jobs_statistics.JOBS:
            job = JOBS[name]()
            with service.session():
                job.store_operands(service)
                assert np.isfinite(job_suite.results_of(job, service)[0]).all(), name


@pytest.mark.parametrize(
    ("scores", "rows", "right"),
    [
        (SCORES, ROWS, True),
        (SCORES[0], ROWS[0], True),
        (SCORES, np.array([[8, 7, 5]]), True),
        (SCORES, np.array([[7, 4, 5]]), False),
        (SCORES * 1.01, ROWS, False),
        (SCORES[:, :2], ROWS[:, :2], False),
    ],
)
def test_a_search_may_differ_only_by_a_near_tie(scores, rows, right):
    assert job_suite.is_right([SCORES, ROWS], [scores, rows], 1e-4) == right


def test_the_server_does_not_get_the_settings_of_the_peers(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ | pages.SETTINGS)
    with running(BINARY) as service:
        assert b"MALLOC_MMAP_MAX_" not in Path(f"/proc/{service.pid}/environ").read_bytes()
