"""scripts/gpu-check and its parts, with stand-ins for the programs that they run."""

import os
import re
import select
import subprocess
import sys
import time

import pytest

from tests.cuda.support import emulated
from tests.support.server import ROOT, Server

pytestmark = emulated


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a shell script of that name first on the PATH."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, script):
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{script}\n")
        (tmp_path / name).chmod(0o755)

    write("nvidia-smi", "")
    write("compute-sanitizer", "")
    return write


def gpu_check(logs, *stages):
    command = [ROOT / "scripts/gpu-check", logs, *stages]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    summary = (logs / "summary.log").read_text()
    return result, re.findall(r"^(\S+) +(passed|FAILED|TIMED OUT)", summary, re.MULTILINE)


def test_the_first_stages_come_in_order_and_end_within_five_minutes(stand_in, tmp_path):
    stand_in("python3", "")
    began = time.monotonic()
    result, verdicts = gpu_check(tmp_path)
    stages = ["self-test", "tests", "bench", "latency", "memcheck"]
    assert (result.returncode, verdicts) == (0, [(stage, "passed") for stage in stages])

    # The last stage is given all the time that is left.
    last_limit = int(re.findall(r"for up to (\d+) s", result.stdout)[-1])
    assert 290 - (time.monotonic() - began) <= last_limit <= 298


def test_each_later_benchmark_gets_its_own_options(stand_in, tmp_path, monkeypatch):
    stand_in("python3", 'echo "$2 ${*:5}"')
    modules = {"jobs": "gpu_jobs", "search": "gpu_search", "scaling": "scaling"}
    for stage in modules:
        monkeypatch.setenv(f"{stage.upper()}_OPTIONS", f"--for {stage}")
    assert gpu_check(tmp_path, *modules)[1] == [(stage, "passed") for stage in modules]
    for stage, module in modules.items():
        assert (tmp_path / f"{stage}.log").read_text() == f"bench.{module} --for {stage}\n"


def test_stages_go_on_after_one_that_hangs_and_one_that_fails(stand_in, tmp_path):
    """What hangs ignores SIGTERM, as a server does whose kernel never ends."""
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    script = f"""case $* in
        *test_self_test*) trap '' TERM; echo found so far; sleep 50 >{tmp_path}/held & wait ;;
        *bench.gpu_latency*) echo self-tests: $TENSORD_GPU_SELF_TEST ;;
        *bench.gpu*) exit 1 ;;
    esac"""
    stand_in("python3", script)
    result, verdicts = gpu_check(tmp_path, "self-test=4", "bench", "latency")
    assert result.returncode == 1
    assert verdicts == [("self-test", "TIMED OUT"), ("bench", "FAILED"), ("latency", "passed")]
    assert (tmp_path / "self-test.log").read_text() == "found so far\n"
    assert (tmp_path / "latency.log").read_text() == "self-tests: none\n"
    assert select.select([held], [], [], 10)[0], "a process of the stage still holds the FIFO"
    os.close(held)


def test_tests_that_are_cut_short_leave_their_failures_and_name_what_hung(tmp_path):
    (tmp_path / "test_cut.py").write_text(
        "import os, time\n"
        "def test_passes(): pass\n"
        "def test_fails(): assert 6 * 7 == 41\n"
        "def test_hangs(): os.kill(os.getpid(), 15), time.sleep(50)\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tests.cuda.progress", "-s", "test_cut.py"]
    env = os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=False).stdout
    assert re.search(rb"FAILED test_cut.py::test_fails\n.*6 \* 7", output, re.DOTALL)
    assert output.endswith(
        b"UNFINISHED test_cut.py::test_hangs\n1 failed, 1 passed, 1 unfinished\n"
    )


def test_a_sanitized_server_stops_first_and_fails_if_the_tool_found_errors(stand_in, tmp_path):
    script = """while [[ $1 == --* ]]; do [[ $1 == --log-file ]] && log=$2; shift 2; done
        ("$@"; echo "the server exited with $?" >"$log")
        exit 99"""
    stand_in("compute-sanitizer", script)
    reports = tmp_path / "reports"
    reports.mkdir()
    env = {"SANITIZER_TOOL": "memcheck", "SANITIZER_REPORTS": str(reports)}
    launcher = [ROOT / "scripts/gpu-sanitized"]
    with pytest.raises(AssertionError, match="exited with 99"), Server(env=env, launcher=launcher):
        pass
    assert [report.read_text() for report in reports.iterdir()] == ["the server exited with 0\n"]
