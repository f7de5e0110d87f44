"""Operands that name a tensor of another session."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from tests.durability.support import Store, noise
from tests.http.helpers import MIB, PATIENCE, info, problem
from tests.http.test_tenants import ANT, ANT_READS, BEE, LINES, session_of
from tests.support.client import Session
from tests.support.server import Server

W = np.array([[1, 2], [3, 4]], np.float32)
ROUNDS = 200

either_kind = pytest.mark.parametrize("durable", [True, False], ids=["durable", "scratch"])


def of(session, tensor):
    return {"session": session.name, "tensor": tensor}


def post(session, route, body):
    return session.client.request("POST", f"{session.path}/{route}", body)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.fixture
def new_session(server_on_each_store):
    """Makes sessions that each have a connection of their own."""
    made = []

    def make(**settings):
        made.append(server_on_each_store.client().session(**settings))
        return made[-1]

    yield make
    for session in made:
        session.client.request("DELETE", session.path)
        session.client.close()


@pytest.fixture(params=[True, False], ids=["from durable", "from scratch"])
def models(new_session, request):
    session = new_session(durable=request.param)
    session.put(w=W, ids=np.array([1, 0]))
    return session


@pytest.fixture(params=[True, False], ids=["to durable", "to scratch"])
def user(new_session, request):
    session = new_session(durable=request.param)
    session.put(w=np.array([1, 10], np.float32))
    return session


# Where the operand may stand.


def test_in_an_op(models, user):
    operands = {"input": of(models, "w"), "other": "w"}
    assert user.call("matmul", **operands) == {"dtype": "float32", "shape": [2], "data": [21, 43]}
    assert user.call("matmul", **operands, out="y")["shape"] == [2]
    user.call("add_", input="y", other=of(models, "ids"))
    assert user.get("y").tolist() == [22, 43]
    assert set(models.snapshot()) == {"w", "ids"}


def test_in_a_list(models, user):
    joined = user.call("cat", tensors=[of(models, "w"), [[5, 6]], of(models, "w")])
    assert joined["data"] == [[1, 2], [3, 4], [5, 6], [1, 2], [3, 4]]
    assert user.call("index", input="w", indices=[of(models, "ids")])["data"] == [10, 1]
    columns = user.call("index", input=of(models, "w"), indices=[None, of(models, "ids")])
    assert columns["data"] == [[2, 1], [4, 3]]


def test_in_a_program_and_its_inputs(models, user):
    steps = [
        {"op": "matmul", "input": "m", "other": "w", "as": "scores"},
        {"op": "take", "input": "scores", "index": of(models, "ids"), "out": "y"},
    ]
    program = {"inputs": {"m": of(models, "w")}, "steps": steps, "return": ["m", "y"]}
    reply = post(user, "run", program).ok().json()
    assert reply["results"]["m"] == {"dtype": "float32", "shape": [2, 2], "data": W.tolist()}
    assert reply["results"]["y"]["data"] == [43, 21]
    assert list(reply["stored"]) == ["y"]


def test_beside_binary_operands(models, user):
    assert_same(user.compute("add", input=of(models, "w"), other=W), W + W)
    step = {"op": "mul", "input": "m", "other": "given", "as": "product"}
    assert_same(user.run([step], ["product"], m=of(models, "w"), given=W)["product"], W * W)


def test_with_no_session(models, user):
    operands = {"input": of(models, "w"), "other": of(user, "w")}
    assert user.client.request("POST", "/v1/ops/matmul", operands).ok().json()["data"] == [21, 43]
    program = {"inputs": {"m": of(models, "w")}, "return": ["m"]}
    results = user.client.request("POST", "/v1/run", program).ok().json()["results"]
    assert results["m"]["data"] == W.tolist()


def test_names_are_not_percent_encoded(new_session):
    reader = new_session()
    odd = Session(reader.client, "a/b 50% é")
    reader.client.request("PUT", odd.path).ok()
    odd.put(**{"layer/0": W})
    assert_same(reader.compute("clone", input=of(odd, "layer/0")), W)
    odd.delete()


def test_its_own_session_means_the_stored_tensor_so_far(user):
    steps = [
        {"op": "clone", "input": of(user, "w"), "as": "before"},
        {"op": "add_", "input": "w", "other": 1},
        {"op": "neg", "input": "w", "as": "w"},
        {"op": "clone", "input": of(user, "w"), "as": "after"},
    ]
    results = user.run(steps, ["before", "after", "w"])
    assert [results[name].tolist() for name in ("before", "after")] == [[1, 10], [2, 11]]
    assert results["w"].tolist() == [-2, -11]
    step = {"op": "clone", "input": of(user, "w"), "as": "stored"}
    assert user.run([step], ["stored"], w=W)["stored"].tolist() == [2, 11]


def test_its_own_session_has_no_temporary_and_nothing_deleted(user):
    for first, name in [
        ({"op": "neg", "input": "w", "as": "t"}, "t"),
        ({"op": "delete", "input": "w"}, "w"),
    ]:
        steps = [first, {"op": "neg", "input": of(user, name), "out": "y"}]
        problem(post(user, "run", {"steps": steps}), 404, "tensor_not_found", step=1)
    assert set(user.snapshot()) == {"w"}


# Errors.


@pytest.mark.parametrize(
    ("op", "rest"),
    [
        ("add_", {"other": 1}),
        ("append_", {"other": [[5, 6]]}),
        ("rename", {"to": "v"}),
        ("delete", {}),
    ],
)
def test_it_cannot_be_written(models, user, op, rest):
    for target in (models, user):
        reply = post(user, f"ops/{op}", {"input": of(target, "w"), **rest})
        problem(reply, 422, "invalid_parameter", param="input")
    program = {"inputs": {"m": of(models, "w")}, "steps": [{"op": op, "input": "m", **rest}]}
    problem(post(user, "run", program), 422, "invalid_parameter")
    assert_same(models.get("w"), W)
    assert user.get("w").tolist() == [1, 10]


def test_what_is_missing_is_named_and_nothing_changes(models, user):
    for operand, code in [
        ({"session": "absent", "tensor": "w"}, "session_not_found"),
        (of(models, "absent"), "tensor_not_found"),
    ]:
        steps = [{"op": "add_", "input": "w", "other": other} for other in (1, operand)]
        problem(post(user, "run", {"steps": steps}), 404, code, "absent")
        problem(post(user, "run", {"inputs": {"m": operand}, "return": ["m"]}), 404, code, "absent")
        problem(user.client.request("POST", "/v1/ops/neg", {"input": operand}), 404, code, "absent")
    assert user.get("w").tolist() == [1, 10]


def test_it_has_exactly_two_strings(session):
    session.put(w=W)
    whole = of(session, "w")
    for operand in [
        {"session": session.name},
        {"tensor": "w"},
        whole | {"dtype": "float32"},
        whole | {"data": [1]},
        whole | {"session": 1},
        whole | {"tensor": None},
        whole | {"tensor": whole},
    ]:
        assert post(session, "ops/neg", {"input": operand}).status == 422, operand
    for name in ("", "..", "x" * 256, "a\nb"):
        for key in whole:
            assert post(session, "ops/neg", {"input": whole | {key: name}}).status in (
                400,
                404,
                422,
            )


def test_it_is_no_number_and_no_target(session):
    session.put(n=np.array(0))
    for body in [{"input": [1], "dim": of(session, "n")}, {"input": [1], "out": of(session, "n")}]:
        assert post(session, "ops/sum", body).status == 422, body
    assert session.get("n") == 0


def test_tenants_stay_apart_and_a_read_token_is_enough(tmp_path, store):
    (tmp_path / "tokens").write_text(LINES)
    with Server("--tokens-file", tmp_path / "tokens", store=store) as server:
        ants, bees = session_of(server, ANT, "models"), session_of(server, BEE)
        ants.put(w=np.array(1))
        request = {"input": of(ants, "w")}
        for path in (f"{bees.path}/ops/neg", "/v1/ops/neg"):
            problem(bees.client.request("POST", path, request), 404, "session_not_found")
        session_of(server, BEE, "models").put(w=np.array(2))
        assert bees.call("neg", **request)["data"] == -2

        reader = Session(server.client(ANT_READS), session_of(server, ANT).name)
        assert reader.call("neg", **request)["data"] == -1
        assert reader.client.request("POST", "/v1/ops/neg", request).ok().json()["data"] == -1
        problem(post(reader, "ops/neg", request | {"out": "y"}), 403, "forbidden")


# Independence.


@pytest.mark.parametrize("size", [8, 2 * MIB], ids=["small", "large"])
def test_a_change_to_either_side_stays_there(models, user, size):
    original = noise(size)
    models.put(a=original, b=original)
    for name in "ab":
        user.call("clone", input=of(models, name), out=name)
    models.call("bitwise_xor_", input="a", other=1)
    user.call("bitwise_xor_", input="b", other=2)
    for session, a, b in [(models, original ^ 1, original), (user, original, original ^ 2)]:
        assert_same(session.get("a"), a)
        assert_same(session.get("b"), b)


@either_kind
@pytest.mark.parametrize("fate", ["changed", "deleted"])
def test_a_stored_result_outlives_its_source_and_a_restart(tmp_path, durable, fate):
    large, store = noise(4 * MIB), Store(tmp_path / "store")
    expected = {"copy": large, "part": large[5:], "mixed": large ^ 1, "own": large ^ 2, "small": W}

    def check(session):
        for name, array in expected.items():
            assert_same(session.get(name), array)

    with store.serve_and_kill() as server:
        models, user = server.create("models", durable=durable), server.create("user")
        models.put(large=large, small=W)
        user.call("clone", input=of(models, "large"), out="copy")
        user.call("clone", input=of(models, "small"), out="small")
        user.call("slice", input=of(models, "large"), slice="5:", out="part")
        step = {"op": "bitwise_xor", "input": "m", "other": 1, "out": "mixed"}
        user.run([step], m=of(models, "large"))
        user.call("full", shape=[large.size], value=2, dtype="uint8", out="own")
        user.call("bitwise_xor_", input="own", other=of(models, "large"))
        for name in ("large", "small"):
            models.call("mul_", input=name, other=0)
        if fate == "deleted":
            models.delete()
        check(user)
    for _ in range(2):  # The first start follows a crash, and the second a clean exit.
        with store.serve() as server:
            check(server.session("user"))


def test_a_source_is_loaded_after_a_restart(tmp_path):
    store = Store(tmp_path / "store")
    with store.serve() as server:
        server.create("models").put(w=W)
    with store.serve() as server:
        assert_same(
            server.create("user").compute("neg", input=of(server.session("models"), "w")), -W
        )


def test_a_repeated_write_is_applied_once_though_its_source_has_changed(models, user):
    body, key = {"input": "w", "other": of(models, "ids")}, {"Idempotency-Key": user.name}
    first = user.client.request("POST", f"{user.path}/ops/add_", body, key).ok()
    models.delete()
    assert user.client.request("POST", f"{user.path}/ops/add_", body, key).ok().body == first.body
    assert user.get("w").tolist() == [2, 10]


# Memory and lifetime.


@either_kind
def test_a_hundred_sessions_share_one_model(store, durable):
    with Server("--max-memory", 72 * MIB, "--threads", "2", store=store) as server:
        client = server.client()
        models = client.session(durable=durable)
        models.call("ones", shape=[8192, 1024], dtype="float32", out="w")
        # Scratch sessions cannot be evicted to make room, so all are in memory together.
        users = [client.session(durable=False) for _ in range(100)]
        for number, user in enumerate(users):
            user.put(x=np.full(1024, number, np.float32))
            user.call("matmul", input=of(models, "w"), other="x", out="y")
        for number, user in enumerate(users):
            assert_same(user.get("y"), np.full(8192, 1024 * number, np.float32))
        assert 32 * MIB <= info(client)["memory"]["used"] < 64 * MIB


@either_kind
def test_reads_keep_the_other_session_alive(new_session, durable):
    reader, source = new_session(), new_session(durable=durable, ttl_seconds=2)
    source.put(w=W)
    for _ in range(30):
        time.sleep(0.1)
        assert reader.call("sum", input=of(source, "w"))["data"] == 10


# Concurrency.


def test_a_session_is_read_as_of_one_moment(models, user):
    """The writer keeps two tensors equal, and each uniform."""
    models.put(a=np.zeros(50_000, np.int64), b=np.zeros(50_000, np.int64))
    steps = [
        {"op": "sum", "input": "a", "out": "total"},
        {"op": "cat", "tensors": ["a", of(models, "a"), of(models, "b")], "as": "all"},
        {"op": "unique", "input": "all", "as": ["seen", None, None]},
    ]
    done = Event()

    def write():
        while not done.is_set():
            models.run([{"op": "add_", "input": name, "other": 1} for name in "ab"])

    moments, deadline = [], time.monotonic() + PATIENCE
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            while len(set(moments)) < 20 and time.monotonic() < deadline:
                results = user.run(steps, ["seen", "total"], a=of(models, "a"))
                assert results["seen"].tolist() == [results["total"] // 50_000]
                moments += results["seen"].tolist()
        finally:
            done.set()
        writing.result()
    assert len(set(moments)) == 20
    assert moments == sorted(moments)


def test_two_sessions_that_write_while_reading_each_other_do_not_deadlock(models, user):
    def count(own, other):
        steps = [
            {"op": "add_", "input": "count", "other": 1},
            {"op": "clone", "input": of(other, "count"), "out": "seen"},
        ]
        for _ in range(ROUNDS):
            post(own, f"run?timeout={PATIENCE}", {"steps": steps}).ok()

    pair = (models, user)
    for session in pair:
        session.put(count=np.array(0))
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(count, pair, reversed(pair)))
    assert [session.get("count") for session in pair] == [ROUNDS, ROUNDS]
    assert max(session.get("seen") for session in pair) >= ROUNDS - 1
