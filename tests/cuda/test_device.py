"""Finding a GPU, sharing its memory, and what happens when it fails."""

from itertools import pairwise

import numpy as np
import pytest

from tests.cuda.support import emulated, info, serving, traced
from tests.ops.compare import assert_same
from tests.programs.support import post, refusal, step
from tests.support.client import Refused
from tests.support.settings import DEVICE


def devices_of(client):
    facts = info(client)
    return [device["name"] for device in facts["devices"]], facts["why_no_gpu"]


def ones(mib, out):
    return step("ones", shape=[mib << 20], dtype="uint8", out=out)


def test_the_gpu_is_listed(client):
    names, why_not = devices_of(client)
    assert names[:2] == ["cpu", "cuda:0"]
    assert why_not is None


def test_with_no_gpu_the_server_says_why():
    with serving(CUDA_VISIBLE_DEVICES="", EMULATOR_GPUS="0") as client:
        assert devices_of(client) == (["cpu"], "no CUDA-capable device is detected")
        with pytest.raises(Refused, match=r"422.*no CUDA-capable device"):
            client.session(device="cuda")


def test_a_bad_index_changes_nothing_and_the_next_op_works(session):
    session.put(x=np.arange(1000.0), good=np.arange(999), bad=np.array([5, 1000]))
    steps = [step("index_fill_", input="x", dim=0, index=at, value=-1) for at in ("good", "bad")]
    problem = refusal(session, steps)
    assert (problem["status"], problem["code"]) == (422, "index_out_of_range")
    assert session.compute("sum", input="x") == 499_500


def test_the_budget_refuses_and_is_given_back():
    with serving("--max-device-memory", "16M") as client:
        session = client.session(device=DEVICE)
        post(session, [ones(1, "small")])
        problem = refusal(session, [step("add_", input="small", other=1), ones(16, "big")])
        assert problem["status"] == 507
        assert "--max-device-memory" in problem["detail"]
        session.delete()
        post(client.session(device=DEVICE), [step("zeros", shape=[2 << 20], out="all")])


def test_the_gpu_itself_running_out_is_survived():
    with serving("--max-device-memory", "8T") as client:
        session = client.session(device=DEVICE)
        assert refusal(session, [ones(4 << 20, "vast")])["status"] == 507
        assert session.compute("sum", input=[1, 2]) == 3
        assert client.request("GET", "/readyz").status == 200


@emulated
def test_a_lost_context_fails_readiness(tmp_path):
    with serving(EMULATOR_FAULT=str(tmp_path / "fault")) as client:
        session = client.session(device=DEVICE)
        session.put(x=np.ones(3))
        assert client.request("GET", "/readyz").status == 200
        (tmp_path / "fault").touch()
        for attempt in (lambda: session.get("x"), lambda: session.compute("sum", input="x")):
            with pytest.raises(Refused, match=r"503.*device_failed"):
                attempt()
        assert client.request("GET", "/readyz").status == 503
        assert client.request("GET", "/healthz").status == 200
        assert client.session(device="cpu").compute("sum", input=[1, 2]) == 3


@pytest.mark.parametrize("size", [0, 1, (64 << 10) + 1, (128 << 10) + 1, 2 << 20, (7 << 20) + 3])
def test_transfers_in_pieces(session, rng, size):
    x = rng.integers(0, 256, size, np.uint8)
    session.put(x=x)
    assert_same(session.get("x"), x)


@pytest.mark.parametrize(("count", "size"), [(80, 100), (10, 200_000)])
def test_more_uploads_at_once_than_there_are_pinned_buffers(session, rng, count, size):
    arrays = {f"x{n}": rng.integers(0, 256, size, np.uint8) for n in range(count)}
    session.put(**arrays)
    assert_same(session.snapshot(), arrays)


@emulated
def test_a_copy_of_pageable_memory_is_waited_for_at_once(tmp_path):
    """Its caller may reuse the host's memory as soon as it returns."""
    arrays = {f"x{n}": np.ones(3) for n in range(80)}
    with traced(tmp_path) as (session, events_of):
        events = events_of(lambda: session.put(**arrays))
    following = [after for event, after in pairwise(events) if event == ["copy", "pageable"]]
    assert following == [["wait"]] * 2


@emulated
def test_a_write_is_waited_for_before_it_is_acknowledged(tmp_path):
    with traced(tmp_path) as (session, events_of):
        assert events_of(lambda: session.put(x=np.ones(3))) == [["copy", "pinned"], ["wait"]]
        assert events_of(lambda: session.call("neg_", input="x")) == [["launch", "1"], ["wait"]]


@emulated
def test_a_small_op_copies_through_pinned_memory_and_waits_once(tmp_path):
    with traced(tmp_path) as (session, events_of):
        events = events_of(lambda: session.compute("neg", input=np.arange(5.0)))
    assert events == [["copy", "pinned"], ["launch", "1"], ["copy", "pinned"], ["wait"]]


@emulated
def test_small_results_share_one_wait(tmp_path):
    steps = [step("neg", input="x", to="y"), step("abs", input="x", to="z")]
    with traced(tmp_path) as (session, events_of):
        events = events_of(lambda: session.run(steps, ["y", "z"], x=np.arange(5.0)))
    assert events[-3:] == [["copy", "pinned"], ["copy", "pinned"], ["wait"]]


@emulated
@pytest.mark.parametrize(("major", "mib"), [(8, 4), (9, 32), (10, 32)])
def test_cublas_gets_the_workspace_that_its_gpu_wants(tmp_path, major, mib):
    x = np.ones((3, 5), np.float32)
    with traced(tmp_path, EMULATOR_MAJOR=str(major)) as (session, events_of):
        events = events_of(lambda: session.compute("matmul", input=x, other=x.T))
    assert ["gemm", "5", str(mib << 20)] in events


def test_a_product_runs_in_a_budget_that_is_smaller_than_the_workspace(rng):
    x = rng.integers(-9, 9, (70, 33)).astype(np.float32)
    with serving("--max-device-memory", "16M", EMULATOR_MAJOR="9") as client:
        assert_same(client.session(device=DEVICE).compute("matmul", input=x, other=x.T), x @ x.T)
