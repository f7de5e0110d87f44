"""What a killed server acknowledged, the next one has: the same bits, and the same versions."""

import time

import numpy as np
import pytest

from tests.durability.support import force_checkpoint, noise
from tests.http.helpers import MIB, problem, wait_until
from tests.programs.random_programs import grow, reset
from tests.programs.support import state, step, versions
from tests.support.client import DTYPES


def check_survival(store, write):
    """`write(server)` gives the sessions that it has filled."""
    with store.serve_and_kill() as server:
        before = {session.name: state(session) for session in write(server)}
    assert all(tensors for tensors, _ in before.values())
    with store.serve() as server:
        for name, (tensors, known_versions) in before.items():
            found, found_versions = state(server.session(name))
            assert found_versions == known_versions
            assert [(name, key) for key in tensors if found[key] != tensors[key]] == []


def arbitrary(dtype, shape):
    """Any bit pattern, so floats include NaNs with payloads, and subnormals."""
    bits = noise(int(np.prod(shape)) * dtype.itemsize, seed=dtype.num)
    return (bits % 2 if dtype == np.bool_ else bits).view(dtype).reshape(shape)


def use_dtype(session, dtype):
    shapes = {
        "scalar": (),
        "empty": (0, 3),
        "small": (40, 9),
        "large": (200, 700 // dtype.itemsize),
    }
    session.put(**{name: arbitrary(dtype, shape) for name, shape in shapes.items()})
    for name in ("small", "large"):
        session.call("maximum", input=name, other="scalar", out=f"{name} max")
        session.call("mul", input=name, other=name, out=f"{name} squared")
        session.call("transpose", input=name, dim0=0, dim1=1, out=f"{name} turned")
        session.call("cast", input=name, dtype="float32", out=f"{name} cast")
        session.call("full_like", input=name, value=1, out=f"{name} ones")
        session.call("sort", input=name, out=[f"{name} sorted", None])
        session.call("index_add_", input=name, dim=0, index=[3, 0, 3], source="scalar")
        session.call("append_", input=name, other=f"{name} squared")
        session.call("slice_put_", input=name, slice="::-3,1", values="scalar")
        session.store("append_", input=name, other=arbitrary(dtype, (2, shapes[name][1])))


@pytest.mark.parametrize("checkpointed", [False, True], ids=["patched", "checkpointed"])
def test_every_dtype(store, checkpointed):
    def write(server):
        for dtype in DTYPES.values():
            session = server.create(dtype.name)
            use_dtype(session, dtype)
            if checkpointed:
                force_checkpoint(store, session, "large")
            session.call("index_fill_", input="large", dim=1, index=[2], value=0)
            assert store.descriptor(session.name, "large").patches > 0
            yield session

    check_survival(store, write)


def test_the_example_of_every_op(store):
    """Its first operand is stored, and so is each result."""

    def write(server):
        for row in server.request("GET", "/v1/ops").json()["ops"]:
            op, example = row["name"], dict(row["example"])
            session = server.create(op)
            session.put(bystander=np.arange(2))
            if isinstance(example.get("input"), str):
                session.put(**{example["input"]: np.array(example.get("other", [1.0, 2.0]))})
                session.call(op, **example)
            else:
                if "input" in example:
                    server.request("PUT", session.tensor_path("x"), example["input"]).ok()
                    example["input"] = "x"
                results = session.compute(op, **example)
                session.call(op, **example, out=list(results) if type(results) is dict else "y")
            yield session

    check_survival(store, write)


@pytest.mark.parametrize(
    ("shape", "seeds"),
    [((3, 5, 2), range(8)), ((33, 17), range(8, 24)), ((190, 190), range(24, 30))],
)
def test_random_programs(store, shape, seeds):
    def write(server):
        for seed in seeds:
            stepwise, whole = server.create(f"stepwise {seed}"), server.create(f"whole {seed}")
            program = grow(stepwise, seed, shape, 30)
            whole.put(**program.values)
            reset(whole, program)
            kept = [step("clone", input=name, out=f"kept {name}") for name in program.values]
            whole.run(program.steps + kept[-3:], **program.inputs)
            yield from (stepwise, whole)

    check_survival(store, write)


def test_names_that_move_and_share(store):
    def write(server):
        session = server.create("s")
        for _ in range(2):
            session.put(a=noise(MIB // 8), b=noise(100), gone=noise(MIB // 8, 1))
            swap = [{"op": "rename", "input": old, "to": new} for old, new in ("at", "ba", "tb")]
            session.run([*swap, step("delete", input="gone"), step("clone", input="b", out="c")])
            twice = [step("clone", input="sent", out=name) for name in ("d", "e")]
            session.run(twice, sent=noise(MIB // 8, 2))
            force_checkpoint(store, session, "e")
            session.call("reshape", input="e", shape=[-1, 8], out="f")
            session.call("index_fill_", input="c", dim=0, index=[0], value=7)
        return [session]

    check_survival(store, write)


def test_many_small_tensors_in_one_commit(store):
    def write(server):
        session = server.create("s")
        session.put(**{f"t{number}": noise(30_000, number) for number in range(80)})
        assert store.blobs() == []
        return [session]

    check_survival(store, write)


def test_a_tensor_that_grows_past_a_row_and_past_a_chunk(store):
    def write(server):
        for size in (MIB // 8, MIB // 2):
            for added in range(4):
                session = server.create(f"{size} {added}")
                session.put(x=noise(size - 2))
                for seed in range(added):
                    session.store("append_", input="x", other=noise(1, seed))
                yield session

    check_survival(store, write)


def test_a_version_is_never_used_again(store):
    seen = []
    for _ in range(3):
        with store.serve_and_kill() as server:
            for ends_session in (False, True, False):
                session = server.create("s")
                session.put(x=np.array(len(seen)))
                seen.append(versions(session)["x"])
                doomed = session.path if ends_session else session.tensor_path("x")
                server.request("DELETE", doomed).ok()
    assert len(set(seen)) == 9


def test_settings_and_deletions_last_and_scratch_sessions_do_not(store):
    with store.serve_and_kill() as server:
        server.create("kept", ttl_seconds=100).put(x=np.arange(4))
        kept = server.request("PUT", "/v1/sessions/kept", {"ttl_seconds": 5000}).json()
        server.create("deleted").delete()
        server.create("scratch", durable=False).put(x=noise(MIB))
        assert store.blobs() == []
    with store.serve() as server:
        assert server.request("GET", "/v1/sessions").json()["sessions"] == [kept]
        problem(server.request("GET", "/v1/sessions/scratch"), 404, "session_not_found")
        assert server.request("PUT", "/v1/sessions/scratch").status == 201


def test_idle_time_counts_across_a_restart(store):
    with store.serve_and_kill() as server:
        server.create("brief").put(x=noise(MIB))
        server.create("brief", ttl_seconds=0.2)
    time.sleep(0.3)
    with store.serve() as server:
        problem(server.request("GET", "/v1/sessions/brief"), 404, "session_not_found")
        wait_until(lambda: store.blobs() == [])


def test_a_read_puts_off_the_stored_expiry(store):
    """The expiry is moved close by hand, so that nothing here races the clock."""
    with store.serve_and_kill() as server:
        server.create("s", ttl_seconds=1000).put(x=np.arange(3))
    store.sql("UPDATE tensord_sessions SET expires_at = expires_at - 900000000")
    with store.serve_and_kill() as server:
        server.request("GET", "/v1/sessions").ok()
        assert store.head("s", "expires_at") / 1e6 < time.time() + 200
        read_at = time.time()
        server.session("s").get("x")
    assert read_at + 1000 <= store.head("s", "expires_at") / 1e6 <= time.time() + 1060
