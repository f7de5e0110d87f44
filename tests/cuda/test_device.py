"""Finding a GPU, sharing its memory, and what happens when it fails."""

from contextlib import closing, contextmanager

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.programs.support import post, refusal, step
from tests.support.client import Refused
from tests.support.server import BINARY, Server
from tests.support.settings import DEVICE, SMALL

emulated = pytest.mark.skipif(
    BINARY.parent.name != "emulated", reason="only the emulator can be made to fail like this"
)


@contextmanager
def serving(*flags, **env):
    with Server(*flags, env=env) as server, closing(server.client()) as client:
        yield client


def devices_of(client):
    info = client.request("GET", "/v1/info").json()
    return [device["name"] for device in info["devices"]], info["why_no_gpu"]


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


@emulated
def test_a_gpu_that_fails_its_self_test_is_not_offered():
    with serving(EMULATOR_IDLE_GPU="0") as client:
        names, why_not = devices_of(client)
        assert names == ["cpu"]
        assert "map engine disagrees" in why_not
    with serving(EMULATOR_GPUS="3", EMULATOR_IDLE_GPU="1") as client:
        assert devices_of(client) == (["cpu", "cuda:0", "cuda:2"], None)
        assert client.session(device="cuda:2").compute("sum", input=[1, 2]) == 3


@emulated
def test_products_need_no_cublas(rng):
    x = rng.integers(-9, 9, (70, 33)).astype(np.float32)
    with serving(EMULATOR_NO_CUBLAS="1") as client:
        assert "no cuBLAS" in client.request("GET", "/v1/info").json()["devices"][1]["description"]
        assert_same(client.session(device=DEVICE).compute("matmul", input=x, other=x.T), x @ x.T)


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


@pytest.mark.parametrize("size", [0, 2 << 20, (2 << 20) + 1, (7 << 20) + 3])
def test_transfers_in_pieces(session, rng, size):
    x = rng.integers(0, 256, size, np.uint8)
    session.put(x=x)
    assert_same(session.get("x"), x)


def test_a_deadline_stops_a_long_kernel_and_undoes_the_program(session):
    session.put(x=np.ones(1024, np.float32))
    steps = [
        step("index_fill_", input="x", dim=0, index=[0], value=7),
        step("expand", input="x", shape=[2**20, 1 if SMALL else 2**12, 1024], to="vast"),
        step("sin", input="vast", to="vast"),
        step("sum", input="vast", out="total"),
    ]
    reply = session.client.request("POST", f"{session.path}/run?timeout=0.2", {"steps": steps})
    assert reply.status == 504
    assert_same(session.get("x"), np.ones(1024, np.float32))
