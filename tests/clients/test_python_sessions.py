"""The Python client's expressions of several sessions. vectors/sessions.json has the requests."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import tensord
from tests.support.faults import Proxy


@pytest.fixture
def models(remote):
    created = remote.session()
    created["w"] = [[1, 2], [3, 4]]
    yield created
    remote.delete_session(created.name)


def test_every_way_to_read(remote, shop, models):
    shop["x"], shop["i"] = [1, 10], [1, 0]
    w, x, third = models["w"], shop["x"], remote.session()
    third["b"] = 100
    assert (w @ x + third["b"]).tolist() == [121, 143]
    assert (np.array([1, 2]) - (x * w[0])).tolist() == [0, -18]
    assert w[shop["i"]].tolist() == [[3, 4], [1, 2]]
    assert w[..., shop["i"]].tolist() == [[2, 1], [4, 3]]
    assert remote.stack([x, w[1]]).tolist() == [[1, 10], [3, 4]]
    assert (shop.ones(2, dtype="int64") + models.arange(2)).tolist() == [1, 2]
    assert [each.tolist() for each in (w @ x).topk(1).numpy()] == [[43], [1]]
    for runner in (remote, shop, models, third, third.program()):
        results = runner.run(w, x, w, third["b"])
        assert [each.tolist() for each in results] == [w.tolist(), [1, 10], w.tolist(), 100]
    remote.delete_session(third.name)


def test_every_way_to_write(shop, models):
    w = models["w"]
    shop.put("w", w, dtype="float64")
    shop["w"] += w
    shop["w"][0] = w[1]
    shop["w"] @= w.cast("float64")
    shop["w"][w[0, 0]] -= w[0]
    shop["w"].append_(w[:1])
    assert shop["w"].tolist() == [[15, 22], [29, 42], [1, 2]]
    assert w.tolist() == [[1, 2], [3, 4]]


def test_a_formula_changed_in_place_follows_its_operand(shop, models):
    shop["x"] = [1, 10]
    total = shop["x"] * 2
    total += models["w"][0]
    assert total.tolist() == [3, 22]


def test_a_program_sees_its_own_writes_and_the_other_session(shop, models):
    program = shop.program()
    program["w"] = models["w"]
    program["w"] *= 10
    (difference,) = program.run(program["w"] - models["w"])
    assert difference.tolist() == [[9, 18], [27, 36]]
    assert list(program.stored) == ["w"]


def test_only_a_write_to_the_tensor_that_was_read_makes_it_stale(shop, models):
    doubled = models["w"] * 2
    shop.put("w", doubled)
    shop["w"] += 1
    assert shop.run(doubled)[0].tolist() == [[2, 4], [6, 8]]
    models["w"] += 1
    with pytest.raises(tensord.StaleExpressionError):
        shop.run(doubled)


def test_a_key_excuses_no_stale_read_of_another_session(shop, models):
    doubled = models["w"] * 2
    models.put("w", 0, idempotency_key=shop.name)
    with pytest.raises(tensord.StaleExpressionError):
        shop.put("w", doubled, idempotency_key=shop.name)


def test_the_computing_threads_write_makes_it_stale(shop, models):
    with ThreadPoolExecutor(1) as pool:
        doubled = pool.submit(lambda: models["w"] * 2).result()
    models["w"] += 1
    with pytest.raises(tensord.StaleExpressionError):
        shop.run(doubled)


def test_an_assignment_to_several_targets_uses_the_old_values(shop, models):
    shop["x"] = [10, 20]
    shop["x"][0], models["w"][0, 0] = models["w"][0, 0], shop["x"][0]
    assert (shop["x"].tolist(), models["w"][0].tolist()) == ([1, 20], [10, 2])
    models["w"], shop["y"] = 0, shop["x"] + models["w"][1]
    assert (models["w"].item(), shop["y"].tolist()) == (0, [4, 24])


def test_a_loop_carries_a_value_of_two_sessions(shop, models):
    shop["x"] = 0
    total = shop["x"]
    for count in range(1, 41):
        total = total + models["w"].sum()
        assert total.item() == 10 * count


@pytest.mark.parametrize(("durable", "chosen"), [(True, "gpu"), (False, "small")])
def test_a_gpu_comes_after_a_scratch_session_and_before_a_small_one(server, durable, chosen):
    with Proxy(server.port) as proxy, tensord.Client(proxy.url) as remote:
        small, gpu = remote.session("small", durable=durable), remote.session("gpu")
        small["x"], gpu["w"] = 2, [1, 2, 3]
        described = replace(gpu.info(), device="cuda:0")
        gpu.info = lambda: described
        assert (small["x"] * gpu["w"]).tolist() == [2, 4, 6]
        assert proxy.requests[-1][1].startswith(f"/v1/sessions/{chosen}/run")
        for session in (small, gpu):
            remote.delete_session(session.name)


def test_what_is_missing_is_named(remote, shop, models):
    shop["x"] = 1
    absent = remote.existing_session("absent")
    for operand, code in [(models["v"], "tensor_not_found"), (absent["w"], "session_not_found")]:
        for use in ((shop["x"] + operand).numpy, lambda operand=operand: shop.put("y", operand)):
            with pytest.raises(tensord.NotFoundError) as seen:
                use()
            assert seen.value.code == code
    assert "y" not in shop
