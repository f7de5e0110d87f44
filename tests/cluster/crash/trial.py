"""Kills replicas under load. A moment counts as hit only on evidence taken once it has stopped."""

import itertools
import os
import random
import re
import signal
import subprocess
import time
import uuid
from collections import Counter
from contextlib import ExitStack, closing, suppress

import numpy as np

from tests.cluster.crash.clients import SESSION, Clients
from tests.cluster.crash.ledger import GRID, TABLE, UPLOAD_BYTES, Ledger, state_after
from tests.cluster.support import CHUNK, ask, kill, messages, run_command
from tests.http.helpers import PATIENCE, wait_until
from tests.support.client import Session
from tests.support.server import BINARY, Server

# Under the tight budget the larger upload is spooled, a chunk to a blob, and tensors are evicted.
TIGHT, ROOMY = "5M", "256M"
SPOOLED_BLOBS = -(-max(UPLOAD_BYTES) // CHUNK)
ID_STEP = 256  # between blobs that are begun together

# By the size of a blob's last chunk. The grid is only ever patched, so its blobs fold patches.
BLOB_MOMENTS = {size % CHUNK: "mid-upload" for size in UPLOAD_BYTES}
BLOB_MOMENTS |= {TABLE.nbytes % CHUNK: "mid-rewrite", GRID.nbytes % CHUNK: "mid-checkpoint"}

WRITING_MOMENTS = ("mid-upload", "mid-spool", "mid-rewrite", "mid-checkpoint")
MOMENTS = (*WRITING_MOMENTS, "mid-collection", "mid-start")
AIMS = (
    *("any", "mid-upload", "mid-start", "any", "mid-checkpoint", "any", "mid-rewrite", "mid-spool"),
    *("any", "mid-upload", "mid-start", "any", "mid-checkpoint", "any", "any", "mid-collection"),
)
LONGEST_AIM = 4  # seconds
MOST_EXTRA_KILLS = 120

# What the victims must have done between them, by their metrics.
EVENTS = {
    "checkpoints": r'store_operations_total{\w+="checkpoint",result="ok"}',
    "loads": r'store_operations_total{\w+="load",result="ok"}',
    "evictions": "store_evictions_total",
}


def aim_for(condition):
    deadline = time.monotonic() + LONGEST_AIM
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.001)
    return is_met


class Trial:
    def __init__(self, store):
        self.store = store
        self.ledger = Ledger()
        self.servers = []
        self.clients = Clients(self.servers, self.ledger)
        self.kills = 0
        self.hits = Counter()
        self.events = Counter()
        self._start_seconds = 0

    def _start(self, memory=None):
        began = time.monotonic()
        memory = memory or random.choice([TIGHT, ROOMY])
        flags = "--threads", 1, "--max-memory", memory, *self.store.flags
        name = str(uuid.uuid4())
        server = Server(*flags, store=self.store.place_for(name), env=self.store.env)
        self._start_seconds = time.monotonic() - began
        self.store.note_start(server, name)
        self.servers.append(server)
        return server

    def _fill_ranks(self):
        while len(self.servers) < self.store.replicas:
            self._start()

    def _stop_all(self):
        with ExitStack() as stack:
            while self.servers:
                stack.push(self.servers.pop())
        self.store.note_that_all_have_stopped()

    def _writing_moments(self, server, abandoned):
        """The evidence is a blob that was begun, and that no commit has claimed."""
        blobs = self.store.pending(server) - abandoned
        moments = {BLOB_MOMENTS.get(self.store.size_of(blob) % CHUNK) for blob in blobs}
        for blob in blobs:
            if blob + (SPOOLED_BLOBS - 1) * ID_STEP in blobs and self.store.size_of(blob):
                moments.add("mid-spool")
        return moments - {None}

    def _aim_at_collection(self):
        """Until some condemned blob has lost its bytes. The evidence is that others are left."""
        watched = set()

        def has_begun():
            if not watched:
                written = (b for b in sorted(self.store.condemned()) if self.store.size_of(b))
                watched.update(itertools.islice(written, 1))
            return any(self.store.size_of(blob) == 0 for blob in watched)

        return aim_for(has_begun)

    def _count_events(self, server):
        reply = ask(server, "GET", "/metrics")
        for event, series in EVENTS.items() if reply.status != 507 else ():
            (count,) = re.findall(rf"^tensord_{series} (\d+)$", reply.body.decode(), re.MULTILINE)
            self.events += {event: int(count)}

    def _kill_in_service(self, aim):
        is_short = len(self.servers) < self.store.replicas
        spooler = self._start(TIGHT) if aim == "mid-spool" and is_short else None
        self._fill_ranks()
        victim = spooler or random.choice(self.servers)
        progress = sum(self.ledger.acknowledged)
        wait_until(lambda: self.clients.raise_failure() or sum(self.ledger.acknowledged) > progress)
        time.sleep(random.uniform(0, 0.25))
        if aim == "mid-collection":
            aim_for(self.store.condemned)
        self._count_events(victim)

        abandoned = self.store.pending(victim)
        is_collecting = aim == "mid-collection" and self._aim_at_collection()
        if aim in WRITING_MOMENTS:
            aim_for(
                lambda: (
                    (aim == "mid-rewrite" and self.store.hides_a_rewrite(victim))
                    or aim in self._writing_moments(victim, abandoned)
                )
            )
        self.servers.remove(victim)
        victim.process.send_signal(signal.SIGSTOP)  # its transactions would end with it
        moments = {"mid-rewrite"} if self.store.hides_a_rewrite(victim) else set()
        kill(victim)
        assert not messages(victim, "damaged"), victim.log()
        if is_collecting and self.store.condemned():
            moments.add("mid-collection")
        return moments | self._writing_moments(victim, abandoned)

    def _kill_in_start(self):
        """It stands in for the one killed just before. The evidence is that it never listened."""
        command = [BINARY, "--port", "0", "--store", self.store.place, *self.store.flags]
        env = os.environ | (self.store.env or {})
        victim = subprocess.Popen(command, stderr=subprocess.PIPE, env=env)
        with suppress(subprocess.TimeoutExpired):
            victim.wait(random.uniform(0, self._start_seconds))
        assert victim.poll() is None, victim.stderr.read()
        victim.kill()
        return [] if b"listening" in victim.communicate()[1] else ["mid-start"]

    def _kill(self, aim):
        self.hits.update(
            self._kill_in_start() if aim == "mid-start" else self._kill_in_service(aim)
        )
        self.kills += 1

    def _aims(self, kills):
        """Goes on past `kills` until every moment has been hit, and every event has been seen."""
        yield from itertools.islice(itertools.cycle(AIMS), kills)
        while len(self.hits) < len(MOMENTS) or len(self.events) < len(EVENTS):
            assert self.kills < kills + MOST_EXTRA_KILLS, self.summary()
            yield "any"
            yield from [moment for moment in MOMENTS if not self.hits[moment]][:1]

    def _open_bank(self):
        with closing(self.servers[0].client()) as client:
            client.request("PUT", SESSION).ok()
            Session(client, "bank").put(**state_after(np.zeros(0, np.int64)))

    def audit(self):
        """Reads the session afresh from the store, and verifies that."""
        try:
            self._fill_ranks()
            self.ledger.check(self.clients.snapshot)
            self.ledger.check_replies()
        finally:
            self._stop_all()
        verified = run_command("verify", "--store", self.store.place, env=self.store.env)
        assert verified.returncode == 0, verified

    def _empty(self):
        """By tensor, since deleting the session would free even a blob that was miscounted."""
        try:
            self._fill_ranks()
            for name in self.clients.snapshot():
                self.clients.send("DELETE", f"{SESSION}/tensors/{name}")
            deadline = time.monotonic() + PATIENCE
            while left := self.store.leftovers():
                assert time.monotonic() < deadline, f"all was deleted, but this is left: {left}"
                time.sleep(0.1)
        finally:
            self._stop_all()

    def run(self, kills, progress=lambda trial: None):
        try:
            self._fill_ranks()
            self._open_bank()
            with self.clients:
                try:
                    for aim in self._aims(kills):
                        self._kill(aim)
                        progress(self)
                finally:
                    self._fill_ranks()  # so that the clients can finish
        finally:
            self._stop_all()
        self.audit()
        self._empty()

    def summary(self):
        hits = ", ".join(f"{self.hits[moment]} {moment}" for moment in MOMENTS)
        events = ", ".join(f"{self.events[event]} {event}" for event in EVENTS)
        return (
            f"{self.kills} kills ({hits}); {sum(self.ledger.acknowledged)} writes acknowledged,"
            f" {self.ledger.reads} reads checked; at least {events};"
            f" retries: {dict(self.clients.retries)}"
        )
