"""Three replicas on one PostgreSQL, behind a real HAProxy with the shipped configuration."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.support.balancer import REPLICAS, Balancer, wait_until
from tests.support.client import Client, Session
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.server import Server

pytestmark = pytest.mark.xdist_group("haproxy")


class Cluster:
    def __init__(self, store):
        self.store = store
        self.replicas = {}

    def start(self, name, port=None):
        # The delay is ended by a second signal, so no test depends on how long anything takes.
        flags = ["--port", port or free_port(), "--threads", 2, "--drain-delay", 600]
        self.replicas[name] = Server(*flags, store=self.store)

    def stop(self, name):
        """Ends a replica's delay, and fails unless it exits cleanly."""
        with self.replicas.pop(name) as replica:
            self.begin_leaving(replica)

    @staticmethod
    def begin_leaving(replica):
        if "shutting down" not in replica.log():
            replica.process.terminate()
            wait_until(lambda: "shutting down" in replica.log(), "the replica takes the signal")


@pytest.fixture(scope="module")
def cluster():
    with Postgres(fsync="off") as database, ExitStack() as stack:
        running = Cluster(database.url)
        for name in REPLICAS:
            running.start(name)
            stack.callback(lambda name=name: name in running.replicas and running.stop(name))
        yield running


@pytest.fixture(scope="module")
def balancer(cluster):
    with closing(Balancer([cluster.replicas[name].port for name in REPLICAS])) as running:
        running.await_state("UP", *REPLICAS)
        yield running


@pytest.fixture
def client(balancer):
    with closing(Client(balancer.port)) as connected:
        yield connected


def served_by(client, method, path, body=None, headers=None):
    return client.request(method, path, body, headers).ok().headers["Tensord-Replica"]


def sessions_on_every_replica(client, prefix, each):
    homes = {name: [] for name in REPLICAS}
    for number in range(200):
        session = Session(client, f"{prefix}{number}")
        homes[served_by(client, "PUT", session.path)].append(session.name)
        if min(map(len, homes.values())) >= each:
            return {replica: names[:each] for replica, names in homes.items()}
    pytest.fail(f"the names are not spread over the replicas: {homes}")


def test_a_session_sticks_to_one_replica(balancer, client):
    for home, names in sessions_on_every_replica(client, "sticky", each=3).items():
        for name in names:
            path = Session(client, name).path
            with closing(Client(balancer.port)) as other:
                assert served_by(other, "PUT", f"{path}/tensors/x", [1, 2]) == home
            assert served_by(client, "GET", f"{path}?timeout=60") == home
            assert served_by(client, "POST", f"{path}/ops/sum", {"input": "x"}) == home
            assert served_by(client, "GET", path, headers={"Tensord-Shard": "other"}) == home


def test_calls_with_no_session_are_spread(client):
    call = ("POST", "/v1/ops/sum", {"input": [1, 2]}, {"Tensord-Shard": "one"})
    assert {served_by(client, *call) for _ in range(60)} == set(REPLICAS)


@pytest.mark.parametrize("stem", ["plain", "a/b", "a+b c", "50%25?", "naïve"])
def test_a_scratch_session_is_found_however_its_name_is_spelled(client, stem):
    for number in range(6):
        session = Session(client, f"{stem}{number}")
        client.request("PUT", session.path, {"durable": False}).ok()
        escaped = "".join(f"%{byte:02x}" for byte in session.name.encode())
        for spelling in (f"/v1/sessions/{escaped}", session.path.replace("%2B", "+")):
            assert client.request("GET", spelling).ok().json()["name"] == session.name


def test_a_scratch_session_with_a_random_name_is_found(client):
    names = set()
    for number in range(12):
        reply = client.request("POST", "/v1/sessions", {"durable": False})
        session = Session(client, reply.ok().json()["name"])
        assert (reply.status, reply.headers["Location"]) == (201, session.path)
        session.put(x=np.array([number]))
        assert session.get("x").tolist() == [number]
        names.add(session.name)
    assert len(names) == 12


def test_a_repeated_creation_gives_the_same_session(client):
    def create(key):
        reply = client.request(
            "POST", "/v1/sessions", {"ttl_seconds": 900}, {"Idempotency-Key": key}
        )
        return reply.ok().status, reply.headers["Location"], reply.json()

    first = create("a, b")
    assert create("a, b") == first
    assert create("c, b")[1] != first[1]


class Writer:
    """Counts in a durable session and reads the count back, on one connection, with no retries."""

    def __init__(self, port, name):
        self.session = Session(Client(port), name)
        self.session.put(count=np.zeros(1, np.int64))
        self.acknowledged = 0
        self.replicas = set()

    def run(self, finished):
        client, add_one = self.session.client, {"input": "count", "other": 1}
        with closing(client):
            while not finished.is_set():
                self.replicas.add(
                    served_by(client, "POST", f"{self.session.path}/ops/add_", add_one)
                )
                self.acknowledged += 1
                assert self.session.get("count")[0] >= self.acknowledged
                client.request("POST", "/v1/ops/sum", {"input": [1, 2]}).ok()


@contextmanager
def under_load(writers):
    """Yields a function that waits until each writer has sent, and had answered, new requests."""
    finished = threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        runs = [pool.submit(writer.run, finished) for writer in writers]

        def has_reached(goals):
            for run in runs:
                if run.done():
                    run.result()
            return all(writer.acknowledged >= goal for writer, goal in goals.items())

        def await_progress():
            goals = {writer: writer.acknowledged + 5 for writer in writers}
            wait_until(lambda: has_reached(goals), "every writer has got further")

        try:
            yield await_progress
        finally:
            finished.set()
    for run in runs:
        run.result()


def test_a_rolling_restart_fails_no_request_and_loses_no_write(cluster, balancer, client):
    names = [name for (name,) in sessions_on_every_replica(client, "rolling", each=1).values()]
    writers = [Writer(balancer.port, name) for name in names * 2]
    with under_load(writers) as await_progress:
        for name in REPLICAS:
            await_progress()
            leaving = cluster.replicas[name]
            cluster.begin_leaving(leaving)
            balancer.await_state("DOWN", name)
            await_progress()
            cluster.stop(name)
            await_progress()
            cluster.start(name, leaving.port)
            balancer.await_state("UP", name)
        await_progress()

    assert all(len(writer.replicas) > 1 for writer in writers)
    for name in names:
        acknowledged = sum(w.acknowledged for w in writers if w.session.name == name)
        assert Session(client, name).get("count").tolist() == [acknowledged]


class HangingUp(BaseHTTPRequestHandler):
    """A replica that is ready, but dies after reading any other request."""

    def do_GET(self):
        if self.path == "/readyz":
            self.send_response(200)
            self.end_headers()
        else:
            self.do_POST()

    def do_POST(self):
        self.server.arrivals.append(self.path)

    def log_message(self, *arguments):
        pass


def test_a_request_with_no_answer_is_repeated_only_if_that_is_safe():
    with ThreadingHTTPServer(("127.0.0.1", 0), HangingUp) as replica, ExitStack() as stack:
        replica.arrivals = []
        threading.Thread(target=replica.serve_forever).start()
        stack.callback(replica.shutdown)
        balancer = stack.enter_context(closing(Balancer([replica.server_port] * 3)))
        balancer.await_state("UP", *REPLICAS)

        def attempts(method, name, headers=None):
            path = f"/v1/sessions/{name}"
            with closing(Client(balancer.port)) as client:
                assert client.request(method, path, headers=headers).status == 502
            return replica.arrivals.count(path)

        assert attempts("POST", "unkeyed") == 1
        assert attempts("POST", "keyed", {"Idempotency-Key": "k"}) > 1
        assert attempts("GET", "read") > 1


def test_with_no_replica_ready_clients_are_told_to_retry(refusing_port):
    with closing(Balancer([refusing_port] * 3)) as balancer:
        balancer.await_state("DOWN", *REPLICAS)
        with closing(Client(balancer.port)) as client:
            reply = client.request("GET", "/v1/info")
    assert (reply.status, reply.json()["status"], reply.headers["Retry-After"]) == (503, 503, "1")
