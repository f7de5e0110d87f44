"""Programs are as durable as tensors."""

import json

import numpy as np

from tests.durability.support import Store, noise
from tests.durability.test_quotas import NAME
from tests.http.helpers import MIB, problem
from tests.onnx_models.support import model_of, upload
from tests.programs.stored import (
    BUMP,
    KEY_PREFIX,
    SCORE,
    W,
    ask,
    attempt,
    forwarding,
    invoke,
    keep,
    listing,
    names,
    program,
    scaling,
    whole_state,
)
from tests.programs.support import step

# Its source is long enough to be kept in a blob.
LONG = program([], step("sum", "y", input=list(range(40_000))), returns=["y"])
KEYED_CALL = "POST", "gone", {"inputs": {"by": 5}}, {"Idempotency-Key": "call"}


def fill(server):
    session = server.create("s")
    session.put(w=W, count=np.array(0))
    keep(session, score=scaling(2), long=LONG, gone=BUMP)
    keep(session, score=SCORE)
    keep(server.create("away"), p=forwarding("score", session))
    reply = ask(session, *KEYED_CALL).ok().body
    ask(session, "DELETE", "gone").ok()
    return whole_state(session), reply


def check(server, saved, reply):
    """The first call finds both sessions not yet loaded."""
    rows = {"dtype": "float32", "data": [[1, 2, 3]]}
    assert invoke(server.session("away"), "p", x=rows) == {"y": [[7, -1]]}
    session = server.session("s")
    assert invoke(session, "long") == {"y": sum(range(40_000))}
    assert ask(session, *KEYED_CALL).ok().body == reply
    assert names(session) == ["long", "score"]
    assert whole_state(session) == saved


def test_programs_outlive_a_kill_and_are_in_a_backup(store, tmp_path):
    with store.serve_and_kill() as server:
        saved = fill(server)
    backup = Store(tmp_path / "backup")
    assert store.command("backup", backup.folder).returncode == 0
    for each in (store, backup):
        each.assert_intact()
        with each.serve() as server:
            check(server, *saved)


def test_a_model_outlives_a_kill_and_still_owns_its_weights(store):
    weights = np.arange(100_000, dtype=np.float32)
    model = model_of("(float[1] x) => (float[100000] y)", "y = Mul(x, w)", w=weights)
    with store.serve_and_kill() as server:
        upload(server.create("s"), model, "m").ok()
    store.assert_intact()
    with store.serve_and_kill() as server:
        assert invoke(server.session("s"), "m", x=[2]) == {"y": (2 * weights).tolist()}
    with store.serve() as server:
        ask(server.session("s"), "DELETE", "m").ok()
        assert server.session("s").snapshot() == {}


def test_a_damaged_program_is_named_by_verify_and_can_be_replaced(store):
    with store.serve() as server:
        keep(server.create("s"), long=LONG, fine=scaling(2))
    [blob] = store.blobs_of("s", f"{KEY_PREFIX}long")
    blob.write_bytes(blob.read_bytes().replace(b"12345", b"12346"))
    verified = store.command("verify")
    [line] = verified.stdout.splitlines()
    assert verified.returncode == 1
    assert "long'" in line and line.isprintable()
    with store.serve() as server:
        session = server.session("s")
        problem(attempt(session, "long"), 503, "session_damaged")
        assert invoke(session, "fine", x=1) == {"y": 2}
        keep(session, long=scaling(3))
        assert invoke(session, "long", x=1) == {"y": 3}


def test_a_program_counts_toward_the_disk_quota(store):
    size = len(json.dumps(LONG)) + NAME
    with store.serve("--max-disk", MIB) as server:
        session = server.create("s")
        session.put(filler=noise(MIB - NAME - 2 * size))
        keep(session, a=LONG, b=LONG)
        problem(ask(session, "PUT", "c", scaling(2)), 507, "disk_full", "quota")
        keep(session, a=LONG)
        ask(session, "DELETE", "b").ok()
        keep(session, c=scaling(2))
        assert names(session) == ["a", "c"]


def test_a_program_too_large_for_the_memory_is_listed_and_can_be_deleted(store):
    with store.serve() as server:
        keep(server.create("s"), wide=program([], inputs={"x": [0] * 3_000_000}), small=scaling(2))
    with store.serve("--max-memory", "24M") as server:
        session = server.session("s")
        assert ["problem" in each for each in listing(session)["programs"]] == [False, True]
        ask(session, "DELETE", "wide").ok()
        assert names(session) == ["small"]
