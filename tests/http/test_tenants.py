"""The tokens file, and what tenants can and cannot do to each other."""

import select
import signal
import socket
from contextlib import ExitStack

import numpy as np
import pytest

from tests.http.helpers import (
    ENDLESS,
    MIB,
    PATIENCE,
    Wire,
    await_requests,
    info,
    npy,
    problem,
    wait_until,
)
from tests.http.test_limits import zeros
from tests.http.test_settings import run
from tests.programs import stored
from tests.support.client import Session
from tests.support.server import Server

ANT, ANT_READS, BEE = "ant-writes-0123456789", "ant-reads-0123456789", "bee-writes-0123456789"
LINES = f"{ANT} ant write 16M\n{ANT_READS} ant read\n{BEE} bee write\n"
S = "/v1/sessions/s"


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(LINES)
    return path


@pytest.fixture
def server(tokens, store):
    with Server("--tokens-file", tokens, "--max-queue", "64", store=store) as running:
        yield running
        assert "0123456789" not in running.log()


def session_of(server, token, name="s"):
    session = Session(server.client(token), name)
    session.client.request("PUT", session.path).ok()
    return session


def reload(server, tokens, text):
    lines = server.log().count("\n")
    tokens.write_text(text)
    server.process.send_signal(signal.SIGHUP)
    wait_until(lambda: server.log().count("\n") > lines)


def test_names_and_keys_are_a_tenants_own(server):
    ant, bee = session_of(server, ANT), session_of(server, BEE)
    for session, value in [(ant, 1), (bee, 2)]:
        session.client.request("PUT", f"{S}/tensors/x", [value], {"Idempotency-Key": "k"}).ok()
    assert (ant.get("x").tolist(), bee.get("x").tolist()) == ([1], [2])
    bee.delete()
    assert ant.get("x").tolist() == [1]


def test_a_tenant_sees_no_trace_of_another(server):
    bee = server.client(BEE)

    def view():
        paths = ["/v1/sessions", "/v1/sessions/secret", "/v1/sessions/secret/tensors/x", "/v1/info"]
        return [bee.request("GET", path).body for path in paths]

    before = view()
    session_of(server, ANT, "secret").put(x=np.ones(MIB, np.uint8))
    assert view() == before
    assert b"secret" not in bee.request("GET", "/metrics").ok().body


def test_a_read_token_computes(server):
    session_of(server, ANT).put(x=np.arange(3))
    reader = Session(server.client(ANT_READS), "s")
    assert reader.call("sum", input="x")["data"] == 3
    steps = [{"op": "mul", "input": "x", "other": 2, "as": "y"}]
    assert reader.run(steps, ["y"])["y"].tolist() == [0, 2, 4]
    assert (info(reader.client)["tenant"], info(reader.client)["access"]) == ("ant", "read")


def test_a_read_token_changes_nothing(server):
    session = session_of(server, ANT)
    session.put(x=np.arange(3))
    reader = server.client(ANT_READS)
    for request in [
        ("PUT", "/v1/sessions/new"),
        ("POST", "/v1/sessions"),
        ("PUT", S, {"ttl_seconds": 1}),
        ("DELETE", S),
        ("PUT", f"{S}/tensors/x", [9]),
        ("PATCH", f"{S}/tensors/x?slice=0", b"9"),
        ("DELETE", f"{S}/tensors/x"),
        ("POST", f"{S}/tensors", b""),
        ("PUT", f"{S}/programs/p", {"steps": []}),
        ("DELETE", f"{S}/programs/p"),
        ("POST", f"{S}/ops/add_", {"input": "x", "other": 1}),
        ("POST", f"{S}/ops/add", {"input": "x", "other": 1, "out": "y"}),
        ("POST", f"{S}/ops/delete", {"input": "x"}),
        ("POST", f"{S}/run", {"steps": [{"op": "rename", "input": "x", "out": "y"}]}),
    ]:
        problem(reader.request(*request), 403, "forbidden", "not write")
    assert {name: array.tolist() for name, array in session.snapshot().items()} == {"x": [0, 1, 2]}


def test_a_read_token_calls_only_the_programs_that_do_not_write(server):
    session, reader = session_of(server, ANT), Session(server.client(ANT_READS), "s")
    session.put(count=np.array(0))
    stored.keep(session, inner=stored.scaling(2), outer=stored.forwarding("inner"))
    assert stored.names(reader) == ["inner", "outer"]
    assert stored.invoke(reader, "outer", x=1) == {"y": 2}
    kept = stored.run(reader, stored.calling("inner", out=["y"], x=1))
    problem(kept, 403, "forbidden", "not write")

    add = {"op": "add_", "input": "count", "other": "x"}
    stored.keep(session, inner=stored.program(["x"], add, returns=["count"]))
    for name in ["inner", "outer"]:
        problem(stored.attempt(reader, name, x=1), 403, "forbidden", "write")
        problem(stored.run(reader, stored.calling(name, ["y"], x=1)), 403, "forbidden", "write")
    assert session.get("count") == 0


def test_programs_are_a_tenants_own(server):
    ant, bee = session_of(server, ANT), session_of(server, BEE)
    secret = session_of(server, ANT, "secret")
    stored.keep(secret, p=stored.scaling(5))
    stored.keep(ant, p=stored.forwarding("p", secret))
    assert stored.invoke(ant, "p", x=1) == {"y": 5}
    problem(stored.attempt(bee, "p", x=1), 404, "program_not_found")
    problem(stored.ask(bee, "PUT", "p", stored.forwarding("p", secret)), 404, "session_not_found")
    bee.put(**ant.snapshot())
    problem(stored.attempt(bee, "p", x=1), 404, "session_not_found")
    stored.keep(session_of(server, BEE, "secret"), p=stored.scaling(7))
    assert [stored.invoke(each, "p", x=1) for each in (ant, bee)] == [{"y": 5}, {"y": 7}]


def test_a_quota_binds_one_tenant_until_it_is_raised(server, tokens):
    bee = session_of(server, BEE)
    ant = server.client(ANT).session(durable=False)  # a durable one would stream
    zeros(ant, "a", 12 * MIB).ok()
    problem(zeros(ant, "b", 8 * MIB), 507, "out_of_memory", "quota")
    upload = ant.client.request("PUT", ant.tensor_path("b"), npy(np.ones(20 * MIB, np.uint8)))
    problem(upload, 507, "out_of_memory", "quota")
    zeros(bee, "b", 64 * MIB).ok()
    assert info(ant.client)["limits"]["memory_quota"] == 16 * MIB

    reload(server, tokens, LINES.replace("16M", "32M"))
    zeros(ant, "b", 8 * MIB).ok()


def test_a_tenant_may_store_more_than_its_quota_holds(tokens):
    with Server("--tokens-file", tokens, store="./folder") as server:
        sessions = [session_of(server, ANT, f"s{i}") for i in range(6)]
        for value, session in enumerate(sessions):
            session.put(x=np.full(6 * MIB, value, np.uint8))
        assert [session.call("amax", input="x")["data"] for session in sessions] == [*range(6)]
        assert info(sessions[0].client)["memory"]["used"] <= 16 * MIB


def test_a_reload_revokes_and_grants(server, tokens):
    ant = session_of(server, ANT)
    ant.put(x=np.arange(3))
    reload(server, tokens, "another-0123456789 ant write\n")
    problem(ant.client.request("GET", S), 401, "unauthorized")
    assert Session(server.client("another-0123456789"), "s").get("x").tolist() == [0, 1, 2]


def test_a_faulty_reload_changes_nothing(server, tokens):
    reload(server, tokens, f"{BEE} bee write\n{ANT} ant wirte\n")
    assert "line 2" in server.log()
    assert info(server.client(ANT))["tenant"] == "ant"


def test_a_flood_from_one_tenant_leaves_room_for_another(server):
    authorization = f"Authorization: Bearer {BEE}"
    long_work = {"steps": ENDLESS["steps"][:300] + ENDLESS["steps"][-1:]}
    with ExitStack() as stack:
        sessions = [session_of(server, BEE, f"s{i}") for i in range(4)]
        flood = [
            stack.enter_context(Wire(server)).request(
                "POST", f"{sessions[i % 4].path}/run", long_work, authorization
            )
            for i in range(220)
        ]
        refused, _, _ = select.select([wire.socket for wire in flood], [], [], PATIENCE)
        refusal = next(wire for wire in flood if wire.socket in refused).reply()
        problem(refusal, 503, "overloaded", "--max-queue")
        assert refusal.headers["Retry-After"] == "1"

        assert zeros(session_of(server, ANT), "x", 12 * MIB).status == 200
        assert server.client().request("GET", "/healthz").status == 200
    await_requests(sessions[0].client, running=0, queued=0)


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_people_type_and_save_it(tokens, newline):
    text = f"# TOKEN TENANT\n\n  {ANT}\tant\tWrite\t2g  # ours\n{BEE} bee read"
    tokens.write_text(text, encoding="utf-8-sig", newline=newline)
    with Server("--tokens-file", tokens, "--token", "flag") as server:
        seen = [info(server.client(token)) for token in (ANT, BEE, "flag")]
    assert [(i["tenant"], i["access"], i["limits"]["memory_quota"]) for i in seen] == [
        ("ant", "write", 2 << 30),
        ("bee", "read", None),
        ("default", "write", None),
    ]


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (f"{ANT} ant".encode(), "line 1: expected"),
        (b"# none yet", "holds no token"),
        (f"\r\nant {ANT} write".encode(), "line 2: the token"),
        (f"{ANT} a/b write".encode(), "the tenant"),
        (f"{ANT} ant write 4 G".encode(), "expected"),
        (f"{ANT} ant write lots".encode(), "the quota"),
        (f"{ANT} ant write disk=lots".encode(), "quota"),
        (f"{ANT} ant write disk=1G\n{BEE} ant read disk=2G".encode(), "different"),
        (f"{ANT} ant write\n{ANT} bee read".encode(), "lines 1 and 2 have the same token"),
        (f"{ANT} ant write 1G\n{BEE} ant read 2G".encode(), "different quotas"),
        (LINES.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_file_names_its_line_and_no_token(tokens, content, mention):
    tokens.write_bytes(content)
    result = run("--store", "memory", "--tokens-file", str(tokens))
    assert result.returncode == 1
    assert mention in result.stderr
    assert "0123456789" not in result.stderr


def test_unread_replies_cost_another_tenant_nothing(tokens):
    tokens.write_text(f"{ANT} ant write\n{BEE} bee write")
    program = {"steps": [{"op": "zeros", "size": [1], "out": f"{i:0250}"} for i in range(15_000)]}
    with Server("--tokens-file", tokens) as server, ExitStack() as stack:
        session_of(server, ANT)
        for _ in range(4):
            wire = stack.enter_context(Wire(server))
            wire.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            wire.request("POST", f"{S}/run", program, f"Authorization: Bearer {ANT}")
            assert wire.response().status == 200
        assert session_of(server, BEE).client.request("POST", f"{S}/run", program).status == 200


def test_scratch_keys_fill_only_their_tenants_share(tokens):
    program = {"steps": [{"op": "ones", "size": [30_000], "dtype": "int8", "out": "x"}]}

    def write(session, key):
        headers = {"Idempotency-Key": str(key)}
        return session.client.request("POST", f"{S}/run", program | {"return": ["x"]}, headers)

    with Server("--tokens-file", tokens) as server:
        ant, bee = session_of(server, ANT), session_of(server, BEE)
        replies = (write(ant, key) for key in range(2000))
        refusal = next(reply for reply in replies if reply.status != 200)
        problem(refusal, 413, "limit_exceeded", "max_scratch_key_bytes", param="Idempotency-Key")
        assert write(ant, 0).status == 200
        assert write(bee, 0).body == write(bee, 0).ok().body
