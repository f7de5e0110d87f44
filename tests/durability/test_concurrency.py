"""Writers together, with checkpoints, eviction and repeats among them."""

from contextlib import ExitStack

import numpy as np
import pytest

from tests.durability.reader import Reader
from tests.durability.support import noise, queue_up, read_trace
from tests.http.helpers import MIB, Wire, await_requests, npy, occupy, wait_until
from tests.http.test_concurrency import together
from tests.programs.support import state, step
from tests.support.client import Session

HIT = {"input": "table", "dim": 0, "index": [3], "source": 1}


@pytest.mark.parametrize("durable", [True, False], ids=["durable", "scratch"])
def test_concurrent_repeats_are_applied_once(store, durable):
    def send_each(own):
        path = f"{own.path}/ops/index_add_"
        return [
            own.client.request("POST", path, HIT, {"Idempotency-Key": f"k{number}"}).ok().body
            for number in range(25)
        ]

    with store.serve() as server:
        session = server.create("s", durable=durable)
        session.put(table=np.zeros(4, np.int64))
        replies = together(server, session, *[send_each] * 8)
        assert replies == [replies[0]] * 8
        assert session.get("table").tolist() == [0, 0, 0, 25]


def test_concurrent_repeats_create_one_session(store):
    def create(own):
        return own.client.request("POST", "/v1/sessions", None, {"Idempotency-Key": "k"}).ok().body

    with store.serve() as server:
        assert len(set(together(server, server.session("unused"), *[create] * 8))) == 1
        assert len(server.request("GET", "/v1/sessions").json()["sessions"]) == 1


def test_a_failing_write_spoils_no_other_in_its_batch(store):
    good = {"steps": [step("index_add_", **HIT)]}
    bad = {"steps": [*good["steps"], step("index_select", input="table", dim=0, index="far")]}
    with store.serve_and_kill() as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=np.zeros(400, np.int64), far=np.array([999]))
        with occupy(server, session):
            crowd = [
                stack.enter_context(Wire(server)).request("POST", f"{session.path}/run", body)
                for body in [good, bad] * 15
            ]
            await_requests(server, in_flight=32)
        assert [wire.reply().status for wire in crowd] == [200, 422] * 15
        saved = state(session)
    with store.serve() as server:
        assert state(server.session("s")) == saved
        assert server.session("s").get("table").sum() == 15


def test_no_writer_fails_for_a_checkpoint_when_memory_is_tight(store):
    """A checkpoint holds on to the table, and there is no room for the copy that a writer wants."""
    rows, width = 96, 256 * 1024

    def write(own):
        for _ in range(100):
            source = np.ones((1, width), np.uint8)
            own.store("index_add_", input="table", dim=0, index=[3], source=source)

    with store.serve_and_kill("--max-memory", "36M") as server:
        session = server.create("s")
        session.call("zeros", shape=[rows, width], dtype="uint8", out="table")
        together(server, session, *[write] * 5)
        assert server.checkpoints() > 0 and server.errors() == []
    with store.serve() as server:
        table = server.session("s").get("table")
    assert (table[3] == 500 % 256).all() and table.sum() == table[3].sum()


def test_tensors_are_evicted_and_loaded_under_their_writers(store):
    def wander(seed):
        def visit(own):
            numbers = np.random.default_rng(seed).integers(0, 12, 30)
            for number in numbers:
                session = Session(own.client, f"s{number}")
                own.client.request("PUT", session.tensor_path("page"), npy(noise(MIB))).ok()
                session.call("index_add_", **HIT)
            return numbers

        return visit

    with store.serve("--max-memory", "14M") as server:
        sessions = [server.create(f"s{number}") for number in range(12)]
        for session in sessions:
            session.put(table=np.zeros(MIB // 8, np.int64))
        visits = np.concatenate(together(server, session, *map(wander, range(3))))
        counted = [session.get("table")[3] for session in sessions]
        assert server.metric("store_evictions_total") > 0
    assert counted == np.bincount(visits, minlength=12).tolist()


def test_tensors_that_only_await_a_checkpoint_make_way_for_an_upload(store, shim):
    """Each patch calls for a checkpoint, and slow syncs keep all but the first queued.

    The upload is to a scratch session, so it cannot be streamed instead.
    """
    names, patch = [f"s{number}" for number in range(8)], noise(MIB // 3)

    def change(name):
        def read_and_patch(own):
            session = Session(own.client, name)
            session.call("sum", input="x")
            session.store("slice_put_", input="x", slice=f":{patch.size}", values=patch)

        return read_and_patch

    with store.serve() as server:
        for session in map(server.create, names):
            session.put(x=noise(2 * MIB))
    with store.serve("--max-memory", "64M", env=shim | {"SHIM_SYNC_US": "50000"}) as server:
        roomy = server.create("roomy", durable=False)
        together(server, roomy, *map(change, names))
        roomy.client.request("PUT", roomy.tensor_path("x"), npy(np.ones(56 * MIB, np.uint8))).ok()
        wait_until(lambda: server.checkpoints() == len(names) or server.errors())
        assert server.errors() == []


def test_patches_that_share_a_commit_survive_a_kill(store):
    """A checkpoint comes due in the middle of a commit."""
    table = np.zeros((64, 4096), np.uint8)
    with store.serve_and_kill() as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=table)
        for rows in (range(5), range(3, 23), range(60, 64)):
            programs = [{"steps": [step("index_add_", **HIT | {"index": [row]})]} for row in rows]
            before = commits(server)
            wires = queue_up(stack, server, session, *programs)
            assert {wire.reply().status for wire in wires} == {200}
            assert commits(server) - before < len(rows)
            table[rows] += 1
        saved = state(session)
    assert Reader(store).sessions()["s"][1]["table"][1] == table.tobytes()
    with store.serve() as server:
        assert state(server.session("s")) == saved


def test_writers_share_syncs(store, shim, tmp_path):
    """Each round's 64 writes are sent together, so the client's own speed plays little part."""
    trace, rounds = tmp_path / "trace", 10
    env = shim | {"SHIM_SYNC_US": "2000", "SHIM_TRACE": str(trace)}
    with store.serve(env=env) as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=np.zeros(1000, np.int64))
        wires = [stack.enter_context(Wire(server)) for _ in range(64)]
        trace.unlink()
        for _ in range(rounds):
            for wire in wires:
                wire.request("POST", f"{session.path}/ops/index_add_", HIT)
            assert {wire.reply().status for wire in wires} == {200}
        assert session.get("table")[3] == 64 * rounds
        syncs = sum(call.kind == "sync" for call in read_trace(trace))
    assert rounds <= syncs <= 64 * rounds / 4


CHEAP = {"steps": [step("index_add_", **HIT)]}


def sum_of_ones(count, *first_steps):
    vast = step("expand", input=[1.0], shape=[count], to="vast")
    return {"steps": [*first_steps, vast, step("sum", input="vast", out="total")]}


def commits(server):
    return server.metric("store_operations_total", '"commit",result="ok"')


@pytest.mark.parametrize("steps", [1, 5000], ids=["a small body", "a large body"])
def test_a_cheap_write_is_answered_before_a_costly_one_behind_it_runs(store, steps):
    """They wait together. The second would take hours."""
    costly = sum_of_ones(2**44, *[step("ones", shape=[1], to="unused")] * steps)
    with store.serve() as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=np.zeros(4, np.int64))
        wires = queue_up(stack, server, session, CHEAP, costly)
        assert wires[0].reply().status == 200
        await_requests(server, in_flight=2)


def test_writes_that_run_alone_keep_their_place_ahead_of_a_later_upload(store):
    """The last has a thread, because of its upload, and would take hours."""
    refused = CHEAP | {"if": {"table": None}}
    endless = sum_of_ones(2**44, step("clone", input=[1.5] * 10_000, out="upload"))
    with store.serve() as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=np.zeros(4, np.int64))
        ahead = [CHEAP, refused, sum_of_ones(2**26)] * 3
        wires = queue_up(stack, server, session, *ahead, endless)
        assert [wire.reply().status for wire in wires[:-1]] == [200, 412, 200] * 3


def test_a_write_that_saves_megabytes_shares_no_commit(store):
    large = {"steps": [step("cumsum", input="ramp", dim=0, out="sums")]}
    with store.serve() as server, ExitStack() as stack:
        session = server.create("s")
        session.put(table=np.zeros(4, np.int64), ramp=np.ones(MIB // 4, np.int64))
        before = commits(server)
        wires = queue_up(stack, server, session, CHEAP, large)
        assert [wire.reply().status for wire in wires] == [200, 200]
        assert commits(server) - before == 2
