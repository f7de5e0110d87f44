"""How bodies arrive: curl, chunks, Expect, bad framing, and uploads that are cut off."""

import http.client
import json
import resource
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from tests.http.helpers import MIB, PATIENCE, Wire, await_requests, info, npy, problem, wait_until
from tests.support.server import Server

ARRAY = np.arange(500_000, dtype=np.float32)  # large enough that curl sends Expect


def assert_refused_and_closed(wire):
    reply = wire.reply()
    assert reply.status == 400
    assert wire.is_closed()
    if not reply.body.startswith(b"<html>"):  # libmicrohttpd refuses some heads itself
        problem(reply, 400, "bad_request")


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_plain_curl(server, session, tmp_path):
    def curl(route, *arguments, stdin=b""):
        url = f"http://127.0.0.1:{server.port}{session.path}/{route}"
        command = ["curl", "-qsSf", "--noproxy", "*", url, *arguments]
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=PATIENCE, check=True
        )
        return json.loads(done.stdout)

    (tmp_path / "a.npy").write_bytes(npy(ARRAY))
    assert curl("tensors/file", "-T", tmp_path / "a.npy")["shape"] == [ARRAY.size]
    assert curl("tensors/pipe", "-T", "-", stdin=npy(ARRAY))["shape"] == [ARRAY.size]
    assert curl("tensors/text", "-X", "PUT", "-d", "[[1, 2]]")["shape"] == [1, 2]
    assert curl("ops/equal", "-d", '{"input": "file", "other": "pipe"}')["data"] is True


def test_a_chunked_body(client, session):
    data = npy(ARRAY)
    pieces = [data[:3], data[3:70], data[70:100_001], data[100_001:]]
    client.request("PUT", session.tensor_path("x"), iter(pieces)).ok()
    np.testing.assert_array_equal(session.get("x"), ARRAY)


def test_expect_gets_the_go_ahead(server, session):
    with Wire(server) as wire:
        wire.head("PUT", session.tensor_path("x"), "Content-Length: 3", "Expect: 100-continue")
        assert wire.file.readline() + wire.file.readline() == b"HTTP/1.1 100 Continue\r\n\r\n"
        assert wire.send(b"[1]").reply().status == 201


@pytest.mark.parametrize("framing", [f"Content-Length: {64 * MIB}", "Transfer-Encoding: chunked"])
def test_expect_gets_a_refusal_before_any_body(server, framing):
    with Wire(server) as wire:
        wire.head("PUT", "/v1/sessions/absent/tensors/x", framing, "Expect: 100-continue")
        problem(wire.reply(), 404, "session_not_found")


def test_a_body_for_a_missing_session_is_not_buffered():
    """It would not fit, so buffering it would give a 507."""
    with Server("--max-memory", "2M") as server:
        for headers in [{}, {"Idempotency-Key": "first try"}]:
            path, body = "/v1/sessions/absent/tensors/x", npy(np.zeros(MIB))
            problem(server.client().request("PUT", path, body, headers), 404, "session_not_found")


def test_an_absurd_length_is_refused_at_once(server, session):
    with Wire(server) as wire:
        wire.head("PUT", session.tensor_path("x"), f"Content-Length: {10**15}")
        problem(wire.reply(), 413, "limit_exceeded", "--max-request")


def test_an_error_early_in_a_body_is_readable_and_keeps_the_connection(server, session):
    with Wire(server) as wire:
        wire.request("PUT", session.tensor_path("x"), b"\x93NUMPY\x09" + bytes(32 * MIB))
        problem(wire.reply(), 400, "invalid_file")
        assert wire.head("GET", "/healthz").reply().status == 200


@pytest.mark.parametrize(
    ("version", "headers"),
    [
        ("HTTP/1.1", ["Content-Length: 3", "Content-Length: 4"]),
        ("HTTP/1.1", ["Content-Length: 3", "Transfer-Encoding: chunked"]),
        ("HTTP/1.1", ["Transfer-Encoding: gzip, chunked"]),
        ("HTTP/1.1", ["Transfer-Encoding: chunked", "Transfer-Encoding: chunked"]),
        ("HTTP/1.1", ["Content-Length : 3"]),
        ("HTTP/1.1", ["Host: another"]),
        ("HTTP/1.1", ["Content-: 3", " Length"]),
        ("HTTP/1.1", ["Note: a", " b"]),
        ("HTTP/1.1", ["Note: a", "\tContent-Length: 3"]),
        ("HTTP/1.1", ["Note: a", " "]),
        ("HTTP/1.1", ["Note: a\rContent-Length: 3"]),
        ("HTTP/1.1", ["Note: a\nContent-Length: 3"]),
        ("HTTP/1.1", ["Content-Length: 3\x004"]),
        ("HTTP/1.1", ["\x00Content-Length: 3"]),
        ("HTTP/1.0", ["Transfer-Encoding: chunked"]),
    ],
)
def test_ambiguous_framing_ends_the_connection(server, session, version, headers):
    with Wire(server) as wire:
        wire.head("PUT", session.tensor_path("x"), *headers, version=version)
        assert_refused_and_closed(wire)


@pytest.mark.parametrize(
    "head",
    [
        "DELETE {session} HTTP/1.1\nHost: localhost\n\n",
        "DELETE {session} HTTP/1.1\r\nHost: localhost\r\n\n",
        "DELETE {session} HTTP/1.1\r\n Host: localhost\r\n\r\n",
        "DELETE  {session} HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "DELETE {session}/tensors/a b HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "DELETE {session}/tensors/a\tb HTTP/1.1\r\nHost: localhost\r\n\r\n",
        "GET {session}/tensors/x?slice=0, 1 HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ],
)
def test_a_malformed_head_is_not_repaired(server, client, session, head):
    with Wire(server) as wire:
        assert_refused_and_closed(wire.send(head.format(session=session.path).encode()))
    assert client.request("GET", session.path).status == 200


@pytest.mark.parametrize("rest", ["\0/tensors/x", "?timeout=5\0x"])
def test_a_target_is_not_cut_short_at_a_nul(server, client, session, rest):
    # libmicrohttpd 1.0 closes the connection with no reply.
    with Wire(server) as wire, suppress(http.client.RemoteDisconnected):
        assert_refused_and_closed(wire.head("DELETE", session.path + rest))
    assert client.request("GET", session.path).status == 200


def test_a_well_formed_head_of_any_size_is_served(server):
    """The library's buffer starts at 16 KiB, and grows as the lines arrive."""
    with Wire(server) as wire:
        for size in [*range(16_300, 16_400), 24_000]:
            wire.head("GET", "/healthz?", "Note: " + "n" * size, "Empty:", "Cookie: a=b; c")
            assert wire.reply().status == 200
        assert wire.send(b"\r\nGET /healthz HTTP/1.0\r\n\r\n").reply().status == 200


def test_white_space_around_a_value_is_no_part_of_it(server, session):
    with Wire(server) as wire:
        for key in ["Idempotency-Key:padded", "Idempotency-Key: \tpadded \t"]:
            wire.request("PUT", session.tensor_path("x"), [1], key, "X-Request-Id: mine ")
            reply = wire.reply()
            assert (reply.status, reply.headers["X-Request-Id"]) == (201, "mine")


def test_chunks_after_a_padded_encoding_are_never_taken_for_a_request(server, session):
    with Wire(server) as wire:
        wire.head("PUT", session.tensor_path("x"), "Transfer-Encoding: chunked ")
        if wire.send(b"3\r\n[1]\r\n0\r\n\r\n").reply().status == 400:  # libmicrohttpd 0.9
            assert wire.is_closed()
        else:
            assert session.get("x").tolist() == [1]


def test_a_partial_put_is_not_taken_for_the_whole(client, session):
    reply = client.request(
        "PUT", session.tensor_path("x"), b"[1]", {"Content-Range": "bytes 0-2/9"}
    )
    problem(reply, 400, "bad_request", "Content-Range")


def test_pipelined_requests_are_answered_in_order(server, session):
    with Wire(server) as wire:
        wire.request("POST", f"{session.path}/ops/ones", {"shape": [2_000_000], "out": "x"})
        wire.request("POST", f"{session.path}/ops/sum", {"input": "x"})
        assert wire.reply().json()["name"] == "x"
        assert wire.reply().json()["data"] == 2_000_000


@pytest.mark.parametrize("size", [2, 2_000_000], ids=["inline", "on a worker"])
def test_a_half_closed_connection_is_answered_and_then_closed(server, size):
    with Wire(server) as wire:
        wire.request("POST", "/v1/ops/ones?format=raw", {"shape": [size], "dtype": "uint8"})
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.reply().body == b"\1" * size
        assert wire.is_closed()


def test_http_1_0(server, session):
    session.put(x=ARRAY)
    with Wire(server) as wire:
        reply = wire.head("GET", session.tensor_path("x"), version="HTTP/1.0").reply()
    assert reply.json()["data"] == ARRAY.tolist()


def test_an_upload_to_a_missing_session_is_not_kept():
    data = npy(np.zeros(64 * MIB, np.uint8))
    with Server() as server, Wire(server) as wire:
        wire.head("PUT", "/v1/sessions/absent/tensors/x", f"Content-Length: {len(data)}")
        wire.send(data[:-1])
        assert info(server.client())["memory"]["used"] < MIB
        problem(wire.send(data[-1:]).reply(), 404, "session_not_found")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_cut_off_upload_changes_nothing_and_holds_nothing(chunked):
    data = npy(np.ones(8 * MIB, np.uint8))
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(data)}"
    with Server() as server:
        client = server.client()
        session = client.session()
        session.put(x=np.arange(3))
        with Wire(server) as wire:
            wire.head("PUT", session.tensor_path("x"), framing)
            wire.send(b"%x\r\n" % len(data) if chunked else b"").send(data[: 4 * MIB])
            wait_until(lambda: info(client)["memory"]["used"] >= 4 * MIB)
            # Corked, the last bytes and the close arrive together, which epoll reports only once.
            wire.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            wire.send(b"last")
        await_requests(client, in_flight=1)
        assert info(client)["memory"]["used"] < MIB
        assert session.get("x").tolist() == [0, 1, 2]


def test_an_upload_with_broken_chunks_changes_nothing_and_holds_nothing():
    data = npy(np.ones(2 * MIB, np.uint8))
    long = b"0" * 40_000
    with Server("--threads", "1") as server:  # so that each poll wakes the upload's thread
        client = server.client()
        session = client.session()
        for ending in [b"x", b"f" * 20, long, b"0;" + long, b"0\r\nNote: " + long]:
            with Wire(server) as wire:
                wire.head("PUT", session.tensor_path("x"), "Transfer-Encoding: chunked")
                wire.send(b"%x\r\n%b\r\n" % (len(data), data))
                await_requests(client, in_flight=2)
                wire.send(ending + b"\r\n\r\n")
                await_requests(client, in_flight=1)
        assert info(client)["memory"]["used"] < MIB
        assert session.snapshot() == {}


def test_two_thousand_connections(server):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 4096:
        pytest.skip("the hard limit on open files is under 4096")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with ExitStack() as stack:
        wires = [stack.enter_context(Wire(server)).head("GET", "/healthz") for _ in range(2000)]
        assert {wire.reply().status for wire in wires} == {200}
