"""The load. Each actor has a thread, on which it picks among its `actions` at random.

The data that the actors keep is bounded, so whatever grows in the server is a leak.
"""

import io
import json
import secrets
import time

import numpy as np

from tests.http.helpers import ENDLESS, MIB, npy, problem, wait_until
from tests.soak.site import DISK_QUOTA_MIB, MAX_MEMORY_MIB, MAX_REQUEST_MIB, QUOTA_MIB, Bearer
from tests.support.client import SAFETENSORS, Session, pack, unpack

FORMATS = ["json", "npy", "safetensors", "raw"]
DTYPES = ["bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def encode(array, wire_format):
    """A query and a body."""
    if wire_format == "raw":
        return f"?dtype={array.dtype}&shape={','.join(map(str, array.shape))}", array.tobytes()
    if wire_format == "json":
        return "", json.dumps({"dtype": str(array.dtype), "data": array.tolist()}).encode()
    return "", npy(array) if wire_format == "npy" else pack({"any": array})


def decode(reply, wire_format):
    if wire_format == "raw":
        shape = [int(size) for size in reply.headers["Tensor-Shape"].split(",")]
        return np.frombuffer(reply.body, reply.headers["Tensor-Dtype"]).reshape(shape)
    if wire_format == "json":
        body = reply.json()
        return np.array(body["data"], body["dtype"])
    if wire_format == "npy":
        return np.load(io.BytesIO(reply.body))
    (array,) = unpack(reply.body).values()
    return array


class Actor:
    holder = "main"
    rest_seconds = 0.002

    def __init__(self, site, rng):
        self.site = site
        self.rng = rng
        self.client = site.client(self.holder)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def act(self):
        """Runs one action, and returns its name."""
        action = self.pick(self.actions)
        action(self)
        return action.__name__

    def kept(self):
        """What its durable sessions must hold: tensors by name, in sessions by name."""
        return {}


class Mover(Actor):
    """Moves tensors in and out in every format, and keeps a copy of each."""

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.session = self.client.named("moved")
        self.copies = {}
        self.upload()

    def random_array(self, most_rows):
        shape = self.rng.integers(1, [most_rows, 128])
        return self.rng.integers(0, 100, shape).astype(self.pick(DTYPES))

    def upload(self):
        name, wire_format = f"layer/{self.rng.integers(8)}", self.pick(FORMATS)
        array = self.random_array(64 if wire_format == "json" else 512)
        query, body = encode(array, wire_format)
        if self.rng.random() < 0.25:
            body = iter([body[:100], body[100:]])  # sent chunked
        status = 200 if name in self.copies else 201
        self.client.expect({status}, "PUT", self.session.tensor_path(name) + query, body)
        self.copies[name] = array

    def download(self):
        name, wire_format = self.pick(list(self.copies)), self.pick(FORMATS)
        rows = 64 if wire_format == "json" else 512
        path = f"{self.session.tensor_path(name)}?format={wire_format}&slice=:{rows}"
        reply = self.client.expect({200}, "GET", path)
        assert_same(decode(reply, wire_format), self.copies[name][:rows])

    def patch(self):
        name = self.pick(list(self.copies))
        row = self.rng.integers(len(self.copies[name]))
        self.client.expect({200}, "PATCH", f"{self.session.tensor_path(name)}?slice={row}", b"1")
        self.copies[name][row] = 1

    def import_and_export(self):
        arrays = {f"layer/{self.rng.integers(8)}": self.random_array(64) for _ in range(3)}
        self.session.put(**arrays)
        self.copies |= arrays
        check_session(self.session, self.copies)

    def delete_tensor(self):
        if len(self.copies) > 1:
            name = self.pick(list(self.copies))
            self.client.expect({204}, "DELETE", self.session.tensor_path(name))
            del self.copies[name]

    def kept(self):
        return {self.session.name: self.copies}

    actions = (upload, upload, download, download, patch, import_and_export, delete_tensor)


class Calculator(Actor):
    """Its operands are whole numbers, so NumPy's results are exact too."""

    holder = "other"

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.session = self.client.named("moved")  # as is a session of another tenant
        self.table = rng.integers(-9, 10, (2048, 64)).astype(np.float32)
        self.uses = np.zeros(2048, np.int64)
        self.session.put(table=self.table, uses=self.uses)

    def op(self):
        other = self.rng.integers(-9, 10, (64, self.rng.integers(1, 32))).astype(np.float32)
        assert_same(self.session.compute("matmul", input="table", other=other), self.table @ other)
        assert_same(self.session.compute("sum", input="table", dim=0), self.table.sum(0))

    def op_with_no_session(self):
        values = self.rng.integers(-1000, 1000, self.rng.integers(1, 2000))
        reply = self.client.expect({200}, "POST", "/v1/ops/sort", {"input": values.tolist()})
        assert reply.json()["values"]["data"] == sorted(values.tolist())

    def program(self):
        ids = self.rng.integers(0, 2048, self.rng.integers(1, 200))
        steps = [
            {"op": "index_select", "input": "table", "dim": 0, "index": "ids", "as": "rows"},
            {"op": "mul", "input": "rows", "other": 2, "as": "rows"},
            {"op": "add", "input": "rows", "other": 1, "as": "rows"},
            {"op": "sum", "input": "rows", "dim": 0, "as": "pooled"},
            {"op": "index_add_", "input": "uses", "dim": 0, "index": "ids", "source": 1},
        ]
        results = self.session.run(steps, ["pooled", "uses"], ids=ids)
        np.add.at(self.uses, ids, 1)
        assert_same(results["pooled"], (self.table[ids] * 2 + 1).sum(0))
        assert_same(results["uses"], self.uses)

    def write_in_place(self):
        self.session.call("mul_", input="table", other=-1)
        self.table *= -1

    def kept(self):
        return {self.session.name: {"table": self.table, "uses": self.uses}}

    actions = (op, op_with_no_session, program, write_in_place)


class Counter(Actor):
    """Several share one session, and one tensor of it. Each has an element to itself."""

    COUNT = 3

    def __init__(self, site, rng, index):
        super().__init__(site, rng)
        self.session = self.client.named("counted")
        self.session.put(counts=np.zeros(self.COUNT, np.int64))
        self.reader = Session(site.client("reader"), "counted")
        self.index = index
        self.acknowledged = 0
        self.path = f"{self.session.path}/ops/add_"
        self.body = {"input": "counts", "other": [int(i == index) for i in range(self.COUNT)]}

    def increment(self):
        self.client.expect({200}, "POST", self.path, self.body)
        self.acknowledged += 1

    def increment_twice_with_one_key(self):
        key = {"Idempotency-Key": secrets.token_hex(16)}
        first, second = (self.client.expect({200}, "POST", self.path, self.body, key) for _ in "12")
        self.acknowledged += 1
        assert first.body == second.body
        reply = self.client.request("POST", self.path, self.body | {"other": 5}, key)
        problem(reply, 422, "idempotency_key_reused")

    def hang_up_and_retry(self):
        key, body = secrets.token_hex(16), json.dumps(self.body).encode()
        headers = f"Idempotency-Key: {key}", f"Content-Length: {len(body)}"
        self.site.begin("POST", self.path, *headers).send(body).close()
        self.client.expect({200}, "POST", self.path, body, {"Idempotency-Key": key})
        self.acknowledged += 1

    def read_count(self):
        assert self.reader.get("counts")[self.index] == self.acknowledged

    actions = (*[increment] * 4, increment_twice_with_one_key, hang_up_and_retry, read_count)


class Churner(Actor):
    """Makes sessions under ever new names, and deletes them or lets them expire."""

    holder = "other"
    rest_seconds = 0.02

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.expiring = []

    def filled_session(self, **settings):
        session = self.client.session(durable=self.pick([True, False]), **settings)
        session.call("ones", size=[int(self.rng.integers(1, 10_000))], out="x")
        return session

    def create_and_delete(self):
        session = self.filled_session()
        session.delete()
        problem(self.client.request("GET", session.path), 404, "session_not_found")

    def let_expire(self):
        session = self.filled_session()
        self.client.expect({200}, "PUT", session.path, {"ttl_seconds": 1})
        self.expiring.append((time.monotonic(), session))
        while time.monotonic() - self.expiring[0][0] > 15:
            _, old = self.expiring.pop(0)
            problem(self.client.request("GET", old.path), 404, "session_not_found")

    def list_sessions(self):
        self.client.expect({200}, "GET", "/v1/sessions")

    actions = (create_and_delete, create_and_delete, let_expire, list_sessions)


class Hoarder(Actor):
    """Keeps twice its quota in tensors that are evicted and loaded, and one that is streamed."""

    holder = "capped"
    rest_seconds = 0.1

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.copies = {}
        for number in range(2 * QUOTA_MIB):
            array = rng.integers(0, 100, MIB // 8)
            self.client.named(f"hoard{number}").put(x=array)
            self.copies[f"hoard{number}"] = {"x": array}
        self.table = rng.integers(0, 100, ((QUOTA_MIB + 1) * MIB // 4096, 512))
        self.streamed = self.client.named("streamed")
        self.streamed.put(table=self.table)

    def revisit(self):
        name = self.pick(list(self.copies))
        session = Session(self.client, name)
        session.call("add_", input="x", other=1)
        self.copies[name]["x"] += 1
        assert_same(session.get("x"), self.copies[name]["x"])

    def pass_the_quota(self):
        """A median is not streamed."""
        steps = [
            {"op": "rand", "size": [QUOTA_MIB + 1, MIB], "dtype": "float32", "as": "vast"},
            {"op": "median", "input": "vast", "out": "x"},
        ]
        reply = self.client.request("POST", "/v1/sessions/hoard0/run", {"steps": steps})
        problem(reply, 507, "out_of_memory")

    def pass_the_disk_quota(self):
        body = {"size": [DISK_QUOTA_MIB, MIB], "dtype": "uint8", "out": "x"}
        reply = self.client.request("POST", "/v1/sessions/hoard0/ops/ones", body)
        problem(reply, 507, "disk_full")

    def update_the_streamed_table(self):
        rows = self.rng.integers(0, len(self.table), 20)
        self.streamed.store("index_add_", input="table", dim=0, index=rows, source=1)
        np.add.at(self.table, rows, 1)
        found = self.streamed.compute("index_select", input="table", dim=0, index=rows)
        assert_same(found, self.table[rows])

    def sum_the_streamed_table(self):
        assert_same(self.streamed.compute("sum", input="table", dim=0), self.table.sum(0))

    def kept(self):
        return self.copies | {self.streamed.name: {"table": self.table}}

    actions = (
        *[revisit, update_the_streamed_table] * 3,
        sum_the_streamed_table,
        pass_the_quota,
        pass_the_disk_quota,
    )


class Quitter(Actor):
    """Gives up on requests, none of which may leave a trace."""

    rest_seconds = 0.2

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.session = self.client.named("abandoned")
        self.large = np.arange(2 * MIB)  # more than the sockets' buffers hold
        self.session.put(large=self.large)
        self.endless = json.dumps(ENDLESS).encode()

    def assert_untouched(self):
        listed = self.client.expect({200}, "GET", f"{self.session.path}/tensors").json()
        assert [tensor["name"] for tensor in listed["tensors"]] == ["large"]

    def leave_in_mid_upload(self):
        wire_format = self.pick(FORMATS)
        query, body = encode(self.large[: 5000 if wire_format == "json" else 200_000], wire_format)
        path = self.session.tensor_path("partial") + query
        with self.site.begin("PUT", path, f"Content-Length: {len(body)}") as wire:
            wire.send(body[: self.rng.integers(len(body))])
        self.assert_untouched()

    def leave_in_mid_compute(self):
        length = f"Content-Length: {len(self.endless)}"
        with self.site.begin("POST", f"{self.session.path}/run", length) as wire:
            wire.send(self.endless)
            time.sleep(self.rng.uniform(0, 0.05))
        self.assert_untouched()

    def leave_in_mid_download(self):
        path = f"{self.session.tensor_path('large')}?format={self.pick(FORMATS)}"
        with self.site.begin("GET", path) as wire:
            response = wire.response()
            assert response.status == 200
            response.read(self.rng.integers(1, MIB))

    def miss_a_deadline(self):
        reply = self.client.request("POST", f"{self.session.path}/run?timeout=0.03", self.endless)
        problem(reply, 504, "deadline_exceeded")
        self.assert_untouched()

    def kept(self):
        return {self.session.name: {"large": self.large}}

    actions = (leave_in_mid_upload, leave_in_mid_compute, leave_in_mid_download, miss_a_deadline)


class Staller(Actor):
    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.session = self.client.named("stalled")

    def stall_an_upload(self):
        with self.site.begin("PUT", self.session.tensor_path("x"), "Content-Length: 9999") as wire:
            problem(wire.send(b"[1, 2").reply(), 408, "too_slow")

    def kept(self):
        return {self.session.name: {}}

    actions = (stall_an_upload,)


class Bungler(Actor):
    """Sends what must be refused."""

    S = "/v1/sessions/bungled"
    X = f"{S}/tensors/x"
    TOO_LARGE = (MAX_MEMORY_MIB + 1, MIB)
    # The status, the code, and the request.
    MISTAKES = (
        (400, "invalid_json", "PUT", X, b"[1, 2"),
        (400, "invalid_file", "PUT", X, npy(np.arange(9))[:-5]),
        (400, "invalid_file", "POST", f"{S}/tensors", b"\xff" * 9, {"Content-Type": SAFETENSORS}),
        (400, "invalid_name", "PUT", "/v1/sessions/%ff"),
        (401, "unauthorized", "PUT", X, b"[1]", {"Authorization": "Bearer not-one-of-the-tokens"}),
        (404, "route_not_found", "GET", "/v2/nothing"),
        (404, "session_not_found", "GET", "/v1/sessions/hoard0"),  # which another tenant has
        (404, "tensor_not_found", "POST", f"{S}/ops/neg", {"input": "y"}),
        (404, "op_not_found", "POST", "/v1/ops/nothing", {}),
        (405, "method_not_allowed", "DELETE", "/v1/info"),
        (406, "not_acceptable", "GET", X, None, {"Accept": "image/png"}),
        (409, "session_conflict", "PUT", S, {"durable": False}),
        (412, "precondition_failed", "PUT", X, b"[1]", {"If-None-Match": "*"}),
        (413, "limit_exceeded", "PUT", X, b"[" * 99 + b"]" * 99),
        (415, "unsupported_media_type", "PUT", X, b"[1]", {"Content-Type": "image/png"}),
        (422, "invalid_parameter", "GET", f"{X}?fromat=npy"),
        (422, "invalid_shape", "POST", f"{S}/ops/add_", {"input": "x", "other": [1, 2]}),
        (422, "invalid_value", "PUT", f"{X}?dtype=int8", b"[1000]"),
        (422, "index_out_of_range", "PATCH", f"{X}?slice=7", b"1"),
        (507, "out_of_memory", "POST", "/v1/ops/rand", {"size": TOO_LARGE}),
    )

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.session = self.client.named("bungled")
        self.session.put(x=np.arange(3))
        self.reader = site.client("reader")

    def make_a_mistake(self):
        status, code, *request = self.pick(self.MISTAKES)
        problem(self.client.request(*request), status, code)

    def write_with_a_read_token(self):
        problem(self.reader.request("PUT", self.X, b"[1]"), 403, "forbidden")

    def fail_late_in_a_program(self):
        steps = [
            {"op": "add_", "input": "x", "other": 1},
            {"op": "index_select", "input": "x", "dim": 0, "index": "x", "as": "y"},
        ]
        reply = self.client.request("POST", f"{self.S}/run", {"steps": steps, "return": ["y"]})
        problem(reply, 422, "index_out_of_range")
        assert_same(self.session.get("x"), np.arange(3))

    def damage_a_body(self):
        """A damaged body may still be a good one."""
        query, body = encode(np.arange(24).reshape(4, 6), self.pick(FORMATS))
        body = bytearray(body)
        body[self.rng.integers(len(body))] = self.rng.integers(256)
        path = self.session.tensor_path("damaged") + query
        if self.client.expect({200, 201, 400, 413, 415, 422}, "PUT", path, body).status < 300:
            self.client.expect({204}, "DELETE", self.session.tensor_path("damaged"))

    def send_a_bad_head(self):
        status, *headers = self.pick(
            [
                (400, "Content-Length: 1", "Content-Length: 2"),
                (400, "Content-Length: 1", "Transfer-Encoding: chunked"),
                (413, f"Content-Length: {MAX_REQUEST_MIB * MIB + 1}", "Expect: 100-continue"),
                (431, f"Padding: {'x' * 40_000}"),
            ]
        )
        with self.site.begin("PUT", self.X, *headers) as wire:
            assert wire.response().status == status, headers[0][:40]

    def kept(self):
        return {self.session.name: {"x": np.arange(3)}}

    actions = (
        *[make_a_mistake] * 6,
        write_with_a_read_token,
        fail_late_in_a_program,
        damage_a_body,
        send_a_bad_head,
    )


class Operator(Actor):
    holder = "reader"
    rest_seconds = 0.5

    def __init__(self, site, rng):
        super().__init__(site, rng)
        self.guest = None

    def await_reload(self, failed):
        wait_until(lambda: self.site.metric(self.client, "tokens_reload_failed") == failed)

    def rotate_a_token(self):
        token = secrets.token_hex(16)
        self.site.reload(f"{token} guest write\n")
        guest = Bearer(self.site.server.port, token)
        wait_until(lambda: guest.expect({200, 401}, "GET", "/v1/info").status == 200)
        if self.guest:
            problem(self.guest.request("GET", "/v1/info"), 401, "unauthorized")
            self.guest.close()
        self.guest = guest

    def reload_a_bad_file(self):
        self.site.reload("short\n")
        self.await_reload(failed=True)
        self.rotate_a_token()
        self.await_reload(failed=False)

    def probe(self):
        for path in ("/healthz", "/readyz", "/metrics", "/v1/info", "/v1/ops"):
            self.client.expect({200}, "GET", path)

    actions = (rotate_a_token, reload_a_bad_file, probe, probe)


def check_session(session, expected):
    held = session.snapshot()
    assert held.keys() == expected.keys(), session.name
    for name, array in expected.items():
        assert_same(held[name], array)


def cast(site, seed):
    kinds = [Mover, Calculator, Churner, Hoarder, Quitter, Staller, Bungler, Operator]
    rngs = (np.random.default_rng([seed, number]) for number in range(len(kinds) + Counter.COUNT))
    counters = [Counter(site, next(rngs), index) for index in range(Counter.COUNT)]
    return counters + [kind(site, next(rngs)) for kind in kinds]


def check_what_is_kept(site, actors):
    for actor in actors:
        client = site.client(actor.holder)
        for name, tensors in actor.kept().items():
            check_session(Session(client, name), tensors)
        if isinstance(actor, Counter):
            assert Session(client, "counted").get("counts")[actor.index] == actor.acknowledged
        client.close()
