"""The crash test's writes, and the check of what is read.

Every write is a program that also appends its own id to `journal`, and the id says what else it
does. So a snapshot's journal tells exactly what every other tensor in it must hold. An upload
arrives as `incoming`, in a request of its own, and its program then moves it into place.
"""

import threading

import numpy as np

from tests.programs.support import rename, step
from tests.support.client import pack

TRANSFERRERS = (0, 1, 2)
TABLE_WRITER = 3
UPLOADER = 4
WRITERS = 5
ACCOUNTS = 4

# Odd sizes, by which their blobs can be told apart. The second upload takes two chunks.
TABLE = np.arange(131_101)
UPLOAD_BYTES = (400_001, 4_500_001)
NOISE = np.random.default_rng(0).integers(0, 256, max(UPLOAD_BYTES), np.uint8)


def transfer_of(ids):
    """(from, to, amount), for one id or many."""
    return ids % ACCOUNTS, (ids + 1 + ids % 3) % ACCOUNTS, ids % 97 + 1


def upload_of(write_id):
    return NOISE[: UPLOAD_BYTES[write_id % 17 == 0]] ^ np.uint8(write_id % 251)


def program_of(write_id):
    """A safetensors body."""
    inputs = {"id": np.array([write_id])}
    steps = [step("cat", tensors=["journal", "id"], out="journal")]
    if write_id % WRITERS == UPLOADER:
        steps += [rename("incoming", "upload")]
    elif write_id % WRITERS == TABLE_WRITER:
        steps += [step("add_", input="table", other=write_id)]
    else:
        source, target, amount = transfer_of(write_id)
        steps.insert(0, step("sub_", input=f"account{source}", other=amount))
        steps += [step("add_", input=f"account{target}", other=amount)]
    return pack(inputs, {"steps": steps})


def state_after(journal):
    writers = journal % WRITERS
    sources, targets, amounts = transfer_of(journal[np.isin(writers, TRANSFERRERS)])
    state = {"journal": journal, "table": TABLE + journal[writers == TABLE_WRITER].sum()}
    for account in range(ACCOUNTS):
        balance = amounts[targets == account].sum() - amounts[sources == account].sum()
        state[f"account{account}"] = np.array(balance)
    for latest in journal[writers == UPLOADER][-1:]:
        state["upload"] = upload_of(int(latest))
    return state


class Ledger:
    """What the clients have been told. Each writer sends one write at a time."""

    def __init__(self):
        self.acknowledged = [0] * WRITERS
        self.places = {}  # in the journal, as each write's reply gave it
        self.reads = 0
        self._longest = np.zeros(0, np.int64)
        self._lock = threading.Lock()

    def next_id(self, writer):
        return self.acknowledged[writer] * WRITERS + writer

    def acknowledge(self, write_id, journal_length):
        self.places[write_id] = journal_length - 1
        self.acknowledged[write_id % WRITERS] += 1

    def check(self, read):
        """Calls `read` for a snapshot, which must hold all that was known before the call."""
        acknowledged, seen = list(self.acknowledged), self._longest
        snapshot = read()
        journal = snapshot["journal"]
        for writer in range(WRITERS):
            turns = journal[journal % WRITERS == writer] // WRITERS
            assert len(set(turns.tolist())) == len(turns), "a write was applied twice"
            assert np.array_equal(turns, np.arange(len(turns))), "an earlier write is missing"
            assert len(turns) >= acknowledged[writer], "an acknowledged write is missing"
            assert len(turns) <= self.acknowledged[writer] + 1, "a write was never sent"
        assert np.array_equal(journal[: len(seen)], seen), "a read went back on an earlier one"

        expected = state_after(journal)
        if "incoming" in snapshot:
            uploads = int(np.sum(journal % WRITERS == UPLOADER))
            expected["incoming"] = upload_of(uploads * WRITERS + UPLOADER)
        for name in expected | snapshot:
            assert np.array_equal(snapshot.get(name), expected.get(name)), f"{name} is half applied"
        with self._lock:
            self._longest = max(self._longest, journal, key=len)
            self.reads += 1

    def check_replies(self):
        """After the writers have stopped, and one more check."""
        for write_id, place in self.places.items():
            assert self._longest[place : place + 1].tolist() == [write_id], "a reply was untrue"
