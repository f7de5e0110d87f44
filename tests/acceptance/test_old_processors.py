"""One binary serves on processors that lack what this one has, as many virtual machines do."""

import os
import platform

import numpy as np
import pytest

from tests.support.server import Server


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86-64 processors")
@pytest.mark.parametrize(
    ("model", "levels"),
    [("qemu64", ["baseline"]), ("SandyBridge", ["baseline"]), ("Haswell", ["baseline", "avx2"])],
)
def test_under_emulation(model, levels, rng):
    if (pinned := os.environ.get("OPENBLAS_CORETYPE", model)) != model:
        pytest.skip(f"OPENBLAS_CORETYPE imposes {pinned} kernels, which {model} may not run")
    a = rng.integers(-5, 5, (40, 40)).astype(np.float32)
    with Server(launcher=["qemu-x86_64", "-cpu", model]) as server:
        session = server.client().session()
        assert session.client.request("GET", "/v1/info").json()["cpu_levels"] == levels
        np.testing.assert_array_equal(session.compute("matmul", input=a, other=a), a @ a)
        np.testing.assert_allclose(session.compute("exp", input=a), np.exp(a), rtol=1e-6)
