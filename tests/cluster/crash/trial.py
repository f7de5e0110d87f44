"""Kills replicas under load. A moment counts as hit only on evidence taken after the kill."""

import itertools
import random
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import numpy as np

from tests.cluster.crash.clients import SESSION, Clients
from tests.cluster.crash.ledger import TABLE, UPLOAD_BYTES, Ledger, state_after
from tests.cluster.support import kill
from tests.http.helpers import Wire, wait_until
from tests.support.client import Session
from tests.support.server import BINARY, Server

# The table changes only by recipes, so nothing but a checkpoint ever saves it as a blob.
BLOB_SIZES = {"mid-upload": set(UPLOAD_BYTES), "mid-checkpoint": {TABLE.nbytes}}
MOMENTS = ("mid-upload", "mid-checkpoint", "mid-recovery", "mid-start")
AIMS = ("any", "mid-upload", "mid-recovery", "any", "mid-checkpoint", "mid-start")
LONGEST_AIM = 3  # seconds
MOST_EXTRA_KILLS = 120


class Trial:
    def __init__(self, store):
        self.store = store
        self.ledger = Ledger()
        self.servers = []
        self.clients = Clients(self.servers, self.ledger)
        self.kills = 0
        self.hits = Counter()
        self._start_seconds = 0

    def _start(self):
        began = time.monotonic()
        server = Server("--threads", 1, store=self.store.place)
        self._start_seconds = time.monotonic() - began
        self.store.note_start(server)
        return server

    def _blob_moments(self, server):
        sizes = self.store.pending_sizes(server)
        return [moment for moment, wanted in BLOB_SIZES.items() if sizes & wanted]

    def _kill_in_service(self, aim):
        """The evidence is a blob that was written, and that no commit has claimed."""
        victim = random.choice(self.servers)
        progress = sum(self.ledger.acknowledged)
        wait_until(lambda: self.clients.raise_failure() or sum(self.ledger.acknowledged) > progress)
        time.sleep(random.uniform(0, 0.1))
        deadline = time.monotonic() + LONGEST_AIM
        while aim in BLOB_SIZES and time.monotonic() < deadline:
            if aim in self._blob_moments(victim):
                break
            time.sleep(0.001)
        self.servers.remove(victim)
        kill(victim)
        return self._blob_moments(victim)

    def _kill_in_recovery(self):
        """The evidence is memory that the session's tensors have begun to fill, and no reply."""
        victim = self._start()
        begun = victim.memory("RssAnon") + TABLE.nbytes // 2
        with Wire(victim).request("GET", f"{SESSION}/tensors/account0") as wire:
            deadline = time.monotonic() + LONGEST_AIM
            while not (is_loading := victim.memory("RssAnon") > begun):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.0002)
            kill(victim)
            return ["mid-recovery"] if is_loading and wire.is_closed() else []

    def _kill_in_start(self):
        """The evidence is that it had not begun to listen."""
        command = [BINARY, "--port", "0", "--store", self.store.place]
        victim = subprocess.Popen(command, stderr=subprocess.PIPE)
        with suppress(subprocess.TimeoutExpired):
            victim.wait(random.uniform(0, self._start_seconds))
        assert victim.poll() is None, victim.stderr.read()
        victim.kill()
        return [] if b"listening" in victim.communicate()[1] else ["mid-start"]

    def _kill(self, aim):
        """A replica that is killed as it comes back stands in for the one killed just before."""
        if aim == "mid-recovery":
            moments = self._kill_in_recovery()
        elif aim == "mid-start":
            moments = self._kill_in_start()
        else:
            self._fill_ranks()
            moments = self._kill_in_service(aim)
        self.kills += 1
        self.hits.update(moments)

    def _fill_ranks(self):
        while len(self.servers) < self.store.replicas:
            self.servers.append(self._start())

    def _stop_all(self):
        with ExitStack() as stack:
            while self.servers:
                stack.push(self.servers.pop())

    def _open_bank(self):
        with closing(self.servers[0].client()) as client:
            client.request("PUT", SESSION).ok()
            Session(client, "bank").put(**state_after(np.zeros(0, np.int64)))

    def audit(self):
        """Reads the session afresh from the store."""
        try:
            self._fill_ranks()
            self.ledger.check(self.clients.snapshot)
            self.ledger.check_replies()
        finally:
            self._stop_all()

    def run(self, kills, progress=lambda trial: None):
        """Goes on past `kills` until every moment has been hit."""
        try:
            self._fill_ranks()
            self._open_bank()
            with self.clients:
                for aim in itertools.cycle(AIMS):
                    if self.kills >= kills and set(self.hits) == set(MOMENTS):
                        break
                    assert self.kills < kills + MOST_EXTRA_KILLS, f"only hit {self.hits}"
                    self._kill(aim)
                    progress(self)
                self._fill_ranks()
        finally:
            self._stop_all()
        self.audit()

    def summary(self):
        hits = ", ".join(f"{self.hits[moment]} {moment}" for moment in MOMENTS)
        return (
            f"{self.kills} kills ({hits}); {sum(self.ledger.acknowledged)} writes acknowledged,"
            f" {self.ledger.reads} snapshots checked; retries: {dict(self.clients.retries)}"
        )
