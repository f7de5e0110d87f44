"""Kernels that are compiled for one expression give the interpreter's bits."""

import time
from contextlib import closing

import numpy as np
import pytest

from tests.cuda.support import WITH_NVRTC, count, emulated, info, serving, traced, whole
from tests.ops.compare import assert_same
from tests.ops.data import BF16, F16, F32, F64, I8, I16, I64, U8
from tests.programs.support import post, step
from tests.support.server import Server
from tests.support.settings import DEVICE


@pytest.fixture(scope="module")
def clients():
    with (
        serving("--gpu-compile=always", "--gpu-self-test=none", **WITH_NVRTC) as compiling,
        serving("--gpu-compile=never", "--gpu-self-test=none") as interpreting,
    ):
        assert info(compiling)["gpus"][0]["why_no_nvrtc"] is None
        yield compiling, interpreting


@pytest.fixture
def sessions(clients):
    return [client.session(device=DEVICE) for client in clients]


def spread_out(rng, shape, dtype=F32):
    """Of so many sizes that the order of a sum shows in its bits."""
    return np.ldexp(rng.standard_normal(shape), rng.integers(-8, 4, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", [I8, F16, F64], ids=str)
def test_every_form_of_load_and_store(agree, rng, dtype):
    x = whole(rng, (37, 144), dtype)
    for other in (x[0], x[:, :1]):
        agree("maximum", input=x, other=other)
    agree("maximum", input=x.ravel()[:5001], other=1)
    agree("slice", input=x, slice="::-1,1::3")
    agree("cat", tensors=[x, x[:, :16]], dim=1)
    for dim in (0, 1):
        agree("index_select", input=x, dim=dim, index=rng.integers(0, 37, 48))


def test_gathered_rows_that_are_not_aligned(agree_on_program, rng):
    steps = [
        step("slice", input="x", slice=":,:8", to="y"),
        step("index_select", input="y", dim=0, index="index", to="y"),
    ]
    agree_on_program(steps, x=whole(rng, (50, 9)), index=rng.integers(0, 50, 300))


def test_one_gathered_row_is_not_read_past_its_end(sessions, rng):
    """The table fills its block of memory, and its last row is not aligned."""
    x = whole(rng, (8, 5))
    steps = [
        step("clone", input="index", to="computed"),
        step("index_select", input="x", dim=0, index="computed", to="y"),
    ]
    for session in sessions:
        assert_same(session.run(steps, ["y"], x=x, index=np.array([7]))["y"], x[7:])


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_functions(agree_on_program, rng, dtype):
    ops = ["gelu", "sin", "sigmoid", "log1p", "tanh", "erf", "abs", "sqrt"]
    steps = [step(op, input="y", to="y") for op in ops]
    steps += [
        step("remainder", input="x", other="y", to="y"),
        step("lt", input="y", other=0.3, to="small"),
        step("where", condition="small", input="y", other="x", to="y"),
        step("cast", input="y", dtype="bfloat16", to="y"),
    ]
    x = spread_out(rng, 3001, dtype)
    agree_on_program(steps, x=x, y=x)


def test_random_numbers(agree):
    agree("randn", shape=[3001], seed=5)


@pytest.mark.parametrize(
    "shape", [(1, 70_001, 1), (5, 301, 1), (2, 4100, 8), (3, 70, 133)], ids=str
)
def test_reductions(agree, rng, shape):
    agree("sum", input=spread_out(rng, shape), dim=1, dtype="float64")
    agree("argmax", input=whole(rng, shape, F16), dim=1)


@pytest.mark.parametrize("shape", [(1, 9001, 1), (5, 301, 1), (2, 300, 8)], ids=str)
def test_scans(agree, rng, shape):
    agree("cumsum", input=spread_out(rng, shape), dim=1)


def test_scans_in_place_whose_last_vector_is_short(sessions):
    """The sums of segments are scanned in place, as are nonzero's counts."""
    for length in (36_964, 70_001):
        positions = np.arange(length)
        assert_same(sessions[0].compute("cumsum", input=np.ones(length, I64), dim=0), positions + 1)
    assert_same(
        sessions[0].compute("nonzero", input=np.ones(18_532, bool)), positions[:18_532, None]
    )


def test_sources_that_are_walked_alike(agree_on_program, rng):
    parts = {"a": "1:,1:", "b": ":-1,1:", "c": "1:,:-1"}
    steps = [step("slice", input="x", slice=part, to=name) for name, part in parts.items()]
    steps += [step("sub", input="a", other="b", to="y"), step("mul", input="y", other="c", to="y")]
    agree_on_program(steps, x=whole(rng, (40, 71)))


def test_the_other_folds(agree, rng):
    x = spread_out(rng, (3, 5008), F64)
    agree("mean", input=x, dim=1)
    agree("prod", input=x, dim=1)
    agree("cumsum", input=x, dim=1)
    agree("cumsum", input=whole(rng, x.shape, I8), dim=1)
    agree("sum", input=whole(rng, x.shape, U8), dim=1)
    agree("amax", input=whole(rng, 5001, I8) - 100)
    agree("sum", input=whole(rng, 5001, I16, 2**15))
    agree("any", input=x > 25, dim=1)


@pytest.mark.parametrize("shape", [(70, 5), (9, 384), (3, 1001), (2, 16_384)], ids=str)
def test_rows_in_one_pass(agree, rng, shape):
    x = spread_out(rng, shape)
    agree("softmax", input=x, dim=1)
    agree("layer_norm", input=x, weight=x[0], bias=x[1])


@pytest.mark.parametrize("dtype", [BF16, F32], ids=str)
def test_a_formula_over_rows_has_the_bits_of_its_steps(sessions, rng, dtype):
    steps = [
        step("mean", input="x", dim=1, keepdim=True, to="mean"),
        step("mul", input="mean", other="weights", to="shift"),
        step("sub", input="x", other="shift", to="centred"),
        step("argmax", input="centred", dim=1, keepdim=True, to="best"),
        step("mul", input="centred", other="best", to="y"),
    ]
    inputs = {"x": spread_out(rng, (7, 2500), dtype), "weights": spread_out(rng, (7, 1), dtype)}
    names = ["mean", "shift", "centred", "best", "y"]
    apart = sessions[1].run(steps, names, **inputs)["y"]
    for session in sessions:
        assert_same(session.run(steps, ["y"], **inputs)["y"], apart)


def test_rows_in_place(sessions, rng):
    x = spread_out(rng, (33, 200))
    for session in sessions:
        session.put(x=x)
        expected = session.compute("normalize", input="x")
        session.call("normalize_", input="x")
        assert_same(session.get("x"), expected)


@pytest.mark.parametrize(("dtype", "shape"), [(F16, (1, 40_001)), (I64, (3, 2049))], ids=str)
def test_the_first_few_ranks(agree, rng, dtype, shape):
    agree("topk", input=whole(rng, shape, dtype, 300), k=10)


@emulated
@pytest.mark.parametrize("op", ["softmax", "log_softmax", "normalize"])
def test_an_op_over_rows_is_one_launch(tmp_path, op):
    with traced(tmp_path, TENSORD_GPU_COMPILE="always", **WITH_NVRTC) as (session, events_of):
        session.put(x=np.ones((2, 384), np.float32))
        events = events_of(lambda: session.call(op, input="x", dim=1, out="y"))
    assert (count(events, "launch"), count(events, "compiled")) == (1, 1)


@emulated
def test_an_expression_is_compiled_after_enough_use_and_only_once(tmp_path):
    with traced(tmp_path, **WITH_NVRTC) as (session, events_of):
        session.put(x=np.ones(8, np.float32))

        def scale(times):
            steps = [step("mul", input="x", other=n + 2, out=f"y{n}") for n in range(times)]
            return events_of(lambda: post(session, steps))

        assert count(scale(31), "compiled") == 0
        deadline = time.monotonic() + 60
        while count(scale(1), "compiled") == 0:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        session.put(x=np.arange(801, dtype=np.float32))
        events = scale(3)
        assert (count(events, "compile"), count(events, "compiled")) == (0, 3)
        assert_same(session.get("y2"), np.arange(801, dtype=np.float32) * 4)


@emulated
def test_a_failed_compile_is_logged_and_the_interpreter_serves_on():
    x = np.arange(8, dtype=np.float32)
    env = WITH_NVRTC | {"EMULATOR_BAD_NVRTC": "1"}
    with Server("--gpu-self-test=none", env=env) as server, closing(server.client()) as client:
        session, deadline = client.session(device=DEVICE), time.monotonic() + 60
        while "could not compile a kernel" not in server.log():
            assert time.monotonic() < deadline
            assert_same(session.compute("neg", input=x), -x)
        assert_same(session.compute("neg", input=x), -x)
        assert "NVRTC failed: an emulated fault" in server.log()


def test_by_default_results_keep_their_bits_while_kernels_are_compiled(rng):
    x = spread_out(rng, (9, 384))
    with serving("--gpu-compile=auto", "--gpu-self-test=none", **WITH_NVRTC) as client:
        session, until = client.session(device=DEVICE), time.monotonic() + 3
        first = session.compute("softmax", input=x, dim=1)
        while time.monotonic() < until:
            assert_same(session.compute("softmax", input=x, dim=1), first)


@emulated
def test_a_missing_nvrtc_is_reported(client):
    assert info(client)["gpus"][0]["why_no_nvrtc"].startswith("libnvrtc.so.0: cannot open")
