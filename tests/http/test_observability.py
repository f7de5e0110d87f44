"""Metrics, the alerts on them, logs and request ids."""

import json
import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from tests.durability import conftest as durability
from tests.durability.support import Store, noise
from tests.http.helpers import (
    ENDLESS,
    MIB,
    PATIENCE,
    Wire,
    await_requests,
    occupy,
    problem,
    wait_until,
)
from tests.programs.stored import keep, scaling
from tests.support.client import Client, Session
from tests.support.server import BINARY, ROOT, Server

ALERTS = ROOT / "deploy" / "alerts.yaml"
TOKEN = "a-token-for-writing"
READ_TOKEN = "a-token-for-reading"
SESSION = "/v1/sessions/{session}"
TENSOR = SESSION + "/tensors/{tensor}"

shim = durability.shim


class Scrape:
    """A request is counted before the next on its connection is read, so scrape on that one."""

    def __init__(self, client):
        self.text = client.request("GET", "/metrics").ok().body.decode()
        self.samples = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^tensord_(\w+)(\S*) (\S+)$", self.text, re.M)
        ]

    def select(self, name, **wanted):
        return [
            (labels, value)
            for found, labels, value in self.samples
            if found == name and wanted.items() <= labels.items()
        ]

    def one(self, name, **wanted):
        ((_, value),) = self.select(name, **wanted)
        return value

    def by(self, label, name, **wanted):
        """The values that are not zero."""
        return {labels[label]: value for labels, value in self.select(name, **wanted) if value}

    def series(self):
        return [(name, labels) for name, labels, _ in self.samples]


def promtool(*arguments, stdin=None):
    command = ["promtool", *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def entries(server):
    """The log's complete lines."""
    return [json.loads(line) for line in server.log().split("\n")[:-1]]


def entry_of(server, reply):
    def found():
        return [e for e in entries(server) if e.get("id") == reply.headers["X-Request-Id"]]

    wait_until(found)
    (entry,) = found()
    return entry


def miss_a_deadline(client):
    reply = client.request("POST", f"{client.session().path}/run?timeout=0.05", ENDLESS)
    problem(reply, 504, "deadline_exceeded")
    return reply


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(f"{TOKEN} acme write\n{READ_TOKEN} acme read\n")
    return path


@pytest.fixture
def fresh():
    """A server that has counted nothing yet, and logs every request."""
    with Server("--log-level", "debug") as server:
        yield server


# Metrics.


def test_promtool_accepts_the_metrics(fresh):
    client = fresh.client()
    promtool("check", "metrics", stdin=Scrape(client).text)
    client.session().call("ones", size=[2], out="x")
    client.request("GET", "/nowhere")
    miss_a_deadline(client)
    promtool("check", "metrics", stdin=Scrape(client).text)
    content_type = client.request("GET", "/metrics").headers["Content-Type"]
    assert content_type.startswith("text/plain; version=0.0.4")


def test_metrics_need_a_token_and_name_no_tenant(tokens):
    with Server("--tokens-file", tokens) as server:
        server.client(TOKEN).session()
        for token in (None, "not-one-of-the-tokens"):
            problem(server.client(token).request("GET", "/metrics"), 401, "unauthorized")
        for token in (TOKEN, READ_TOKEN):
            assert "acme" not in Scrape(server.client(token)).text


def test_requests_are_counted_by_route_and_status(fresh):
    client = fresh.client()
    session = client.session()
    for name in "xxxy":
        client.request("PUT", session.tensor_path(name), [1]).ok()
    for name in "xzz":
        client.request("GET", session.tensor_path(name))
    client.request("PUT", session.tensor_path("x"), b"[1,")

    scrape = Scrape(client)
    puts = scrape.by("status", "requests_total", method="PUT", route=TENSOR)
    assert puts == {"200": 2, "201": 2, "400": 1}
    assert scrape.by("status", "requests_total", method="GET") == {"200": 1, "404": 2}
    assert sum(value for _, value in scrape.select("requests_total")) == 9
    assert scrape.by("code", "errors_total") == {"tensor_not_found": 2, "invalid_json": 1}


def test_no_count_is_lost_among_threads(fresh):
    def send(_):
        with closing(fresh.client()) as client:
            for _ in range(100):
                client.request("POST", "/v1/ops/neg", {"input": 1}).ok()
            client.request("GET", "/healthz")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, range(4)))
    scrape = Scrape(fresh.client())
    assert scrape.one("requests_total", route="/v1/ops/{op}") == 400
    assert scrape.one("request_duration_seconds_count", route="/v1/ops/{op}") == 400
    assert scrape.one("ops_total", op="neg") == 400


def test_an_abandoned_upload_is_a_499(fresh):
    client = fresh.client()
    path = client.session().tensor_path("x")
    with Wire(fresh).head("PUT", path, "Content-Length: 9"):
        await_requests(client, in_flight=2)
    wait_until(lambda: Scrape(client).by("status", "requests_total", route=TENSOR) == {"499": 1})


def test_the_histogram_agrees_with_the_log(fresh):
    client = fresh.client()
    path = f"{client.session().path}/run"
    quick = {"steps": [{"op": "neg", "input": 1, "out": "x"}]}
    replies = [client.request("POST", path, quick).ok() for _ in range(5)]
    replies.append(miss_a_deadline(client))
    logged = np.array([entry_of(fresh, reply)["microseconds"] for reply in replies])
    assert logged[-1] >= 50_000  # its timeout

    scrape, route = Scrape(client), f"{SESSION}/run"
    buckets = scrape.select("request_duration_seconds_bucket", route=route)
    assert buckets[-1][0]["le"] == "+Inf"
    for labels, count in buckets:
        bound = np.rint(float(labels["le"]) * 1e6)
        assert sum(logged < bound) <= count <= sum(logged <= bound)  # the log rounds down
    assert scrape.one("request_duration_seconds_count", route=route) == 6
    total = scrape.one("request_duration_seconds_sum", route=route)
    assert total * 1e6 == pytest.approx(logged.sum(), abs=6)


def test_ops_are_counted_once_and_only_if_they_ran(fresh):
    client = fresh.client()
    session = client.session()
    session.call("ones", size=[2], out="x")
    steps = [{"op": op, "input": "x", "as": "y"} for op in ("neg", "neg", "sum")]
    session.run(steps, ["y"])
    for _ in range(3):
        body, key = {"input": "x", "other": 1}, {"Idempotency-Key": "once"}
        client.request("POST", f"{session.path}/ops/add_", body, key).ok()
    assert client.request("POST", f"{session.path}/ops/abs", {"input": "absent"}).status == 404
    assert Scrape(client).by("op", "ops_total") == {"ones": 1, "neg": 2, "sum": 1, "add": 1}


def test_the_queue_and_the_connections_are_measured():
    with Server("--max-queue", 400, "--max-connections", 200) as server:
        client = server.client()

        def load():
            scrape = Scrape(client)
            names = ("requests_in_flight", "requests_running", "queue_length", "connections")
            return [scrape.one(name) for name in names]

        scrape = Scrape(client)
        assert (scrape.one("queue_limit"), scrape.one("connections_limit")) == (400, 200)
        idle = load()
        assert idle[2:] == [0, 1]
        session = client.session()
        with ExitStack() as stack:
            stack.enter_context(occupy(server, session))
            for _ in range(50):  # more than a session's share of the workers
                stack.enter_context(Wire(server)).request("POST", f"{session.path}/run", ENDLESS)

            def is_crowded():
                in_flight, running, queued, connections = np.subtract(load(), idle)
                return queued > 0 and in_flight == running + queued == connections == 51

            wait_until(is_crowded)
        wait_until(lambda: load() == idle)


def test_memory_is_measured():
    with Server("--max-memory", "64M") as server:
        client = server.client()
        session = client.session()

        def used_mib():
            return Scrape(client).one("memory_used_bytes") // MIB

        assert Scrape(client).one("memory_limit_bytes") == 64 * MIB
        assert used_mib() == 0
        session.put(x=noise(8 * MIB))
        assert used_mib() == 8
        session.delete()
        wait_until(lambda: used_mib() == 0)


def test_commits_checkpoints_and_loads_are_counted(tmp_path):
    def done(server, operation):
        scrape = Scrape(server)
        assert scrape.by("operation", "store_operations_total", result="failed") == {}
        count = scrape.one("store_operations_total", operation=operation, result="ok")
        assert (scrape.one("store_seconds_total", operation=operation) > 0) == (count > 0)
        return count

    store, large = Store(tmp_path / "store"), np.arange(MIB // 8)
    with store.serve_and_kill() as server:
        sessions = [server.create(name) for name in "abc"]
        commits, writes = done(server, "commit"), Scrape(server).one("store_writes_total")
        for session in [*sessions, server.create("scratch", durable=False)]:
            session.put(x=large)
            session.call("index_add_", input="x", dim=0, index=[0], source=1)
            session.get("x")
        assert done(server, "commit") == commits + 6
        assert Scrape(server).one("store_writes_total") == writes + 6
        assert done(server, "checkpoint") == 0
        sessions[2].call("slice_put_", input="x", slice=f":{large.size // 6}", values=0)
        wait_until(lambda: Scrape(server).one("store_seconds_total", operation="checkpoint") > 0)
        assert done(server, "checkpoint") > 0

    with store.serve() as server:
        assert done(server, "load") == 0
        for name in "abab":
            assert server.session(name).get("x")[:3].tolist() == [1, 1, 2]
        assert (done(server, "load"), done(server, "commit")) == (2, 0)
        assert Scrape(server).one("store_reachable") == 1


def test_a_failed_commit_is_counted(tmp_path, shim):
    full = tmp_path / "full"
    with Store(tmp_path / "store").serve(env=shim | {"SHIM_FULL": str(full)}) as server:
        session = server.create("s")
        writes = Scrape(server).one("store_writes_total")
        full.touch()
        problem(server.request("PUT", session.tensor_path("x"), [1]), 507, "disk_full")
        full.unlink()
        scrape = Scrape(server)
        assert scrape.by("operation", "store_operations_total", result="failed") == {"commit": 1}
        assert scrape.one("store_writes_total") == writes


def test_evictions_blob_bytes_and_failed_loads_are_counted(tmp_path):
    store = Store(tmp_path / "store")
    with store.serve("--max-memory", "12M") as server:
        for name in "ab":
            server.create(name).put(x=noise(5 * MIB))
        assert Scrape(server).one("store_evictions_total") == 0
        server.create("c").put(x=noise(5 * MIB))
        assert Scrape(server).one("store_evictions_total") == 1
        assert Scrape(server).by("direction", "store_blob_bytes_total") == {"written": 15 * MIB}
    with store.serve() as server:
        server.session("a").get("x")
        assert Scrape(server).by("direction", "store_blob_bytes_total") == {"read": 5 * MIB}
        for blob in (store.folder / "blobs").iterdir():
            blob.unlink()
        reply = server.request("POST", "/v1/sessions/b/ops/sum", {"input": "x"})
        problem(reply, 503, "session_damaged")
        failures = Scrape(server).by("operation", "store_operations_total", result="failed")
        assert list(failures) == ["load"]


def test_a_failed_reload_shows_until_one_succeeds(tokens):
    with Server("--tokens-file", tokens) as server:
        client, good = server.client(TOKEN), tokens.read_text()
        assert Scrape(client).one("tokens_reload_failed") == 0
        for text, failed in [("short\n", 1), (good, 0)]:
            tokens.write_text(text)
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda failed=failed: Scrape(client).one("tokens_reload_failed") == failed)


def test_what_clients_choose_adds_no_series(fresh):
    client = fresh.client()

    def visit(name, method):
        session = Session(client, name)
        client.request("PUT", session.path).ok()
        client.request("PUT", session.tensor_path(name), [1]).ok()
        word = session.path.rpartition("/")[2]
        assert client.request("GET", f"/{word}").status == 404
        assert client.request("POST", f"/v1/ops/{word}", {}).status == 404
        keep(session, **{name[:9].replace("/", ""): scaling(2)})
        assert client.request("GET", f"/v1/info?{word}=1").status == 422
        assert client.request(method, session.path).status == 405

    visit("plain", "TRACE")
    Scrape(client)
    before = Scrape(client).series()
    for number, name in enumerate(['a"b', "a\\", 'x",y="z"} 1', "é/∑ #", "n" * 255]):
        visit(name, f"ODD{'X' * number}")
    after = Scrape(client)
    assert after.series() == before
    assert "plain" not in after.text
    assert after.by("status", "requests_total", method="other", route="other") == {
        "404": 6,
        "405": 6,
    }


def test_the_manual_lists_every_metric(client):
    exported = re.findall(r"^# TYPE tensord_(\w+)", Scrape(client).text, re.M)
    section = (ROOT / "docs" / "operations.md").read_text().partition("## Metrics")[2]
    first_cells = re.findall(r"^\| (`.*?) \|", section.partition("\n#")[0], re.M)
    assert sorted(re.findall(r"`(\w+)`", " ".join(first_cells))) == sorted(exported)


# Alerts.


def test_promtool_accepts_the_alerts():
    promtool("check", "rules", "--lint-fatal", ALERTS)


def test_alerts_fire_when_they_should():
    promtool("test", "rules", Path(__file__).with_name("alert_cases.yaml"))


def test_alerts_select_series_that_the_server_exports(fresh):
    client = fresh.client()
    miss_a_deadline(client)
    scrape = Scrape(client)
    selectors = re.findall(r"tensord_(\w+)({.*?})?", ALERTS.read_text())
    assert selectors
    for name, matchers in selectors:
        found = [labels for labels, _ in scrape.select(name)]
        for label, operator, pattern in re.findall(r'(\w+)(=~|!~|=)"(.*?)"', matchers):
            wanted = operator != "!~"
            found = [f for f in found if bool(re.fullmatch(pattern, f[label])) == wanted]
        assert found, name + matchers


# Logs.


def test_a_requests_line(tokens):
    with Server("--tokens-file", tokens, "--log-level", "debug") as server:
        client = server.client(TOKEN)
        client.request("PUT", "/v1/sessions/s").ok()
        entry = entry_of(server, client.request("GET", "/v1/sessions/s/tensors/x"))
        assert datetime.strptime(entry.pop("time"), "%Y-%m-%dT%H:%M:%S.%fZ")
        assert entry.pop("id")
        assert isinstance(entry.pop("microseconds"), int)
        assert entry == {
            "level": "debug",
            "message": "request",
            "method": "GET",
            "route": TENSOR,
            "tenant": "acme",
            "session": "s",
            "tensor": "x",
            "status": 404,
            "code": "tensor_not_found",
        }
        assert entry_of(server, client.request("POST", "/v1/ops/neg", {"input": 1}))["op"] == "neg"
        reply = miss_a_deadline(client)
        entry = entry_of(server, reply)
        assert (entry["level"], entry["detail"]) == ("warn", reply.json()["detail"])


class Piped:
    """A server whose standard error is a pipe, which is read only when the test says so."""

    def __init__(self, *flags):
        command = [BINARY, "--port", "0", "--store", "memory", *flags]
        env = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, env=env)

    def client(self, token=None):
        """Finds the port in /proc, since the log need not name it."""

        def ports():
            proc = Path(f"/proc/{self.process.pid}")
            assert self.process.poll() is None
            own = set()
            for path in (proc / "fd").iterdir():
                with suppress(FileNotFoundError):  # it was closed meanwhile
                    own.add(str(path.readlink()))
            rows = map(str.split, (proc / "net" / "tcp").read_text().splitlines())
            listening = (row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own)
            return [int(row[1].partition(":")[2], 16) for row in listening]

        wait_until(ports)
        return Client(ports()[0], token)

    def finish(self):
        """Stops the server before it reads the log, and returns the entries."""
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        return [json.loads(line) for line in self.process.stderr]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()


@pytest.mark.parametrize("lowest", [None, "debug", "info", "warn", "error"])
def test_the_log_level_filters(tokens, lowest):
    with Piped("--tokens-file", tokens, *(["--log-level", lowest] if lowest else [])) as server:
        client = server.client(TOKEN)
        miss_a_deadline(client)
        tokens.write_text("short\n")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: Scrape(client).one("tokens_reload_failed"))
        logged = server.finish()
    levels = ["debug", "info", "warn", "error"]
    assert {entry["level"] for entry in logged} == set(levels[levels.index(lowest or "info") :])
    assert all(entry["time"] and entry["message"] for entry in logged)


@pytest.mark.parametrize(
    "name",
    ['a","level":"error', "a\\", "\\n\\u0000", "%s%n", "é\u2028∑", '"' * 255],
    ids=["quotes", "backslash", "escapes", "printf", "unicode", "longest"],
)
def test_names_stay_text_in_the_log(fresh, name):
    session, request_id = Session(fresh.client(), name), '"\\' * 64
    reply = session.client.request(
        "GET", session.tensor_path(name), None, {"X-Request-Id": request_id}
    )
    entry = entry_of(fresh, reply)
    assert (entry["session"], entry["tensor"], entry["id"]) == (name, name, request_id)
    assert entry["level"] == "debug"


def test_no_token_is_logged(tokens):
    flagged, wrong, misplaced = (
        "a-token-from-the-flag",
        "a-token-nobody-has",
        "a-token-on-a-bad-line",
    )
    with Piped("--tokens-file", tokens, "--token", flagged, "--log-level", "debug") as server:
        replies = []
        for token in (TOKEN, READ_TOKEN, flagged, wrong):
            holder, stranger = server.client(token), server.client()
            for client in (holder, stranger):
                replies += [
                    client.request("PUT", "/v1/sessions/s"),
                    client.request("GET", f"/v1/info?access_token={token}"),
                    client.request("GET", f"/healthz?{token}"),
                    client.request("GET", f"/{token}"),
                    client.request("GET", "/v1/info", None, {"Authorization": token}),
                    client.request("POST", "/v1/ops/neg", {"input": token}),
                ]
            replies.append(stranger.request("GET", f"/v1/sessions/{token}/tensors/{token}"))
        tokens.write_text(f"acme {misplaced} write\n")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: Scrape(server.client(TOKEN)).one("tokens_reload_failed"))
        logged = server.finish()
    assert {reply.headers["X-Request-Id"] for reply in replies} <= {e.get("id") for e in logged}
    assert "error" in {entry["level"] for entry in logged}
    assert "a-token" not in json.dumps(logged)


def test_a_full_pipe_stalls_no_request():
    count = 2000  # of lines, which make more than a pipe holds even with 64 KiB pages
    with Piped("--log-level", "debug") as server:
        client = server.client()
        session = Session(client, "s" * 255)
        for _ in range(count):
            assert client.request("GET", session.tensor_path("x" * 255)).status == 404
        dropped = Scrape(client).one("log_lines_dropped_total")
        kept = [entry for entry in server.finish() if entry.get("route") == TENSOR]
    assert dropped > 0
    assert len(kept) + dropped == count


def test_a_closed_pipe_stops_nothing():
    with Piped("--log-level", "debug") as server:
        client = server.client()
        server.process.stderr.close()
        client.request("GET", "/healthz").ok()
        assert Scrape(client).one("log_lines_dropped_total") > 0


# Request ids.


@pytest.mark.parametrize("given", ["7", "trace=1;span/2", "~" * 128])
def test_a_fit_request_id_is_taken(client, given):
    reply = client.request("GET", "/v1/info", None, {"x-request-id": given})
    assert reply.headers.get_all("X-Request-Id") == [given]


@pytest.mark.parametrize("given", [None, "", "a b", "a\tb", "é", "~" * 129])
def test_otherwise_a_new_one_is_made(client, given):
    headers = {} if given is None else {"X-Request-Id": given}
    replies = [client.request("GET", "/v1/info", None, headers).ok() for _ in range(20)]
    made = {reply.headers["X-Request-Id"] for reply in replies}
    assert len(made) == 20
    assert all(re.fullmatch("[0-9a-f]{16}", request_id) for request_id in made)


@pytest.mark.parametrize("given", [None, "mine"])
def test_every_kind_of_reply_has_its_lines_id(tokens, given):
    with Server("--tokens-file", tokens, "--log-level", "debug", "--max-request", "1M") as server:
        client = server.client(TOKEN)
        path = client.session().path
        for status, token, *request in [
            (200, None, "GET", "/healthz", None),
            (201, TOKEN, "PUT", f"{path}/tensors/x", list(range(5000))),
            (200, TOKEN, "GET", f"{path}/tensors/x", None),  # in chunks
            (400, TOKEN, "PUT", f"{path}/tensors/x", b"["),
            (401, None, "GET", "/v1/info", None),
            (403, READ_TOKEN, "DELETE", path, None),
            (404, TOKEN, "GET", "/nowhere", None),
            (405, TOKEN, "DELETE", "/v1/info", None),
            (413, TOKEN, "PUT", f"{path}/tensors/x", bytes(2 * MIB)),
            (504, TOKEN, "POST", f"{path}/run?timeout=0.05", ENDLESS),
            (204, TOKEN, "DELETE", path, None),
        ]:
            headers = (
                {"X-Request-Id": f"{given}-{request[0]}-{status}{bool(token)}"} if given else {}
            )
            reply = server.client(token).request(*request, headers)
            assert reply.status == entry_of(server, reply)["status"] == status
            assert headers.items() <= set(reply.headers.items())


def test_a_replayed_reply_has_the_id_of_the_repeat(client, session):
    for given in ("first", "second"):
        headers = {"Idempotency-Key": session.name, "X-Request-Id": given}
        reply = client.request("PUT", session.tensor_path("x"), [1], headers)
        assert (reply.status, reply.headers.get_all("X-Request-Id")) == (201, [given])
