"""Writers and readers that send each request to any replica, until it gets an answer."""

import http.client
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

from tests.cluster.crash.ledger import ACCOUNTS, OWNED, UPLOADER, WRITERS, program_of, upload_of
from tests.http.helpers import PATIENCE
from tests.programs.support import step
from tests.support.client import SAFETENSORS, pack, unpack

SESSION = "/v1/sessions/bank"
MIRROR = "/v1/sessions/mirror"
PAUSE = 0.02  # seconds between a writer's requests, at most

# Under the tight budget, requests that are in flight together can use up memory.
PASSING_FAULTS = {"store_unavailable", "store_busy", "outcome_unknown", "out_of_memory"}


def some_names():
    return ["journal", *(f"account{n}" for n in range(ACCOUNTS)), *random.sample(list(OWNED), 2)]


def in_bank(name):
    return {"session": "bank", "tensor": name}


class Clients:
    """They run inside the `with` block. `servers` is the caller's list of those in service."""

    def __init__(self, servers, ledger):
        self.retries = Counter()
        self._servers = servers
        self._ledger = ledger
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2 * WRITERS)
        self._loops = []

    def send(self, *request):
        deadline, fault = time.monotonic() + PATIENCE, None
        while time.monotonic() < deadline:
            if servers := list(self._servers):
                server = random.choice(servers)
                try:
                    with closing(server.client()) as client:
                        reply = client.request(*request)
                except (OSError, http.client.HTTPException):
                    assert server not in self._servers, f"{request[:2]} was cut:\n{server.log()}"
                    self.retries["no reply"] += 1
                else:
                    if reply.status < 400 or (fault := reply.json())["code"] not in PASSING_FAULTS:
                        return reply.ok()
                    self.retries[fault["code"]] += 1
            time.sleep(PAUSE)
        raise TimeoutError(f"no replica served {request[:2]}; the last refusal was {fault}")

    def _send_once(self, method, path, body=None):
        headers = {"Content-Type": SAFETENSORS} if body else {}
        return self.send(method, path, body, headers | {"Idempotency-Key": str(uuid.uuid4())})

    def snapshot(self, session=SESSION):
        return unpack(self.send("GET", f"{session}/tensors?format=safetensors").body)

    def _write(self, writer):
        write_id = self._ledger.next_id(writer)
        if writer == UPLOADER:
            self._send_once("POST", f"{SESSION}/tensors", pack({"incoming": upload_of(write_id)}))
        reply = self._send_once("POST", f"{SESSION}/run", program_of(write_id))
        self._ledger.acknowledge(write_id, *reply.json()["stored"]["journal"]["shape"])

    def _read_several(self):
        """By a program: in the session, or in none."""
        names = some_names()
        path, inputs = random.choice([(SESSION, {}), ("/v1", {n: in_bank(n) for n in names})])
        request = "POST", f"{path}/run?format=safetensors"
        program = {"inputs": inputs, "steps": [], "return": names}
        self._ledger.check(lambda: unpack(self.send(*request, program).body), names)

    def _read_one(self):
        name = random.choice(list(OWNED))
        part, query = random.choice([(slice(None), ""), (slice(-2, None), "&slice=-2:")])
        path = f"{SESSION}/tensors/{name}?format=safetensors{query}"
        self._ledger.check_one(name, lambda: unpack(self.send("GET", path).body).popitem()[1], part)

    def _mirror(self):
        """Copies tensors into another session, reads them from there, and deletes that."""
        names = some_names()
        steps = [step("clone", input=in_bank(name), out=name) for name in names]

        def copy():
            self._send_once("POST", f"{MIRROR}/run", pack({}, {"steps": steps}))
            return self.snapshot(MIRROR)

        assert self._send_once("PUT", MIRROR).json()["tensors"] == 0, "a deleted session came back"
        self._ledger.check(copy, names)
        self._send_once("DELETE", MIRROR)

    def _repeat(self, action, pause):
        while not self._stopping.wait(random.uniform(0, pause)):
            action()

    def raise_failure(self):
        for loop in self._loops:
            if loop.done():
                loop.result()

    def __enter__(self):
        loops = [(partial(self._write, writer), PAUSE) for writer in range(WRITERS)]
        loops += [(self._read_one, 2 * PAUSE), (self._read_several, 4 * PAUSE)]
        loops += [(partial(self._ledger.check, self.snapshot), 10 * PAUSE)]
        loops += [(self._mirror, 10 * PAUSE)]
        self._loops = [self._threads.submit(self._repeat, *loop) for loop in loops]
        return self

    def __exit__(self, kind, *exception):
        self._stopping.set()
        self._threads.shutdown()
        if kind is None:
            self.raise_failure()
