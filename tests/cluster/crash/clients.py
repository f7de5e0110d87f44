"""Writers and readers that send each request to any replica, until it gets an answer."""

import http.client
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tests.cluster.crash.ledger import UPLOADER, WRITERS, program_of, upload_of
from tests.http.helpers import PATIENCE
from tests.support.client import SAFETENSORS, pack, unpack

SESSION = "/v1/sessions/bank"
READERS = 2
PASSING_FAULTS = {"store_unavailable", "store_busy", "outcome_unknown"}
PAUSE = 0.02  # seconds between a client's requests, at most


class Clients:
    """They run inside the `with` block. `servers` is the caller's list of those in service."""

    def __init__(self, servers, ledger):
        self.retries = Counter()
        self._servers = servers
        self._ledger = ledger
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(WRITERS + READERS)
        self._loops = []

    def _send(self, *request):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if servers := list(self._servers):
                try:
                    with closing(random.choice(servers).client()) as client:
                        reply = client.request(*request)
                except (OSError, http.client.HTTPException):
                    self.retries["no reply"] += 1
                else:
                    if reply.status < 400 or reply.json()["code"] not in PASSING_FAULTS:
                        return reply.ok()
                    self.retries[reply.json()["code"]] += 1
            time.sleep(PAUSE)
        raise TimeoutError(f"no replica answered {request[:2]}")

    def snapshot(self):
        return unpack(self._send("GET", f"{SESSION}/tensors?format=safetensors").body)

    def _post(self, route, write_id, body):
        headers = {"Content-Type": SAFETENSORS, "Idempotency-Key": f"{route}-{write_id}"}
        return self._send("POST", f"{SESSION}/{route}", body, headers)

    def _write(self, writer):
        while not self._stopping.wait(random.uniform(0, PAUSE)):
            write_id = self._ledger.next_id(writer)
            if writer == UPLOADER:
                self._post("tensors", write_id, pack({"incoming": upload_of(write_id)}))
            reply = self._post("run", write_id, program_of(write_id))
            self._ledger.acknowledge(write_id, *reply.json()["stored"]["journal"]["shape"])

    def _read(self):
        while not self._stopping.wait(random.uniform(0, 5 * PAUSE)):
            self._ledger.check(self.snapshot)

    def raise_failure(self):
        for loop in self._loops:
            if loop.done():
                loop.result()

    def __enter__(self):
        self._loops = [self._threads.submit(self._write, writer) for writer in range(WRITERS)]
        self._loops += [self._threads.submit(self._read) for _ in range(READERS)]
        return self

    def __exit__(self, kind, *exception):
        self._stopping.set()
        self._threads.shutdown()
        if kind is None:
            self.raise_failure()
