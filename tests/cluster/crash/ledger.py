"""The crash test's writes, and the check of what is read.

Every write is a program that also appends its own id to `journal`, and the id says what else it
does. So a snapshot's journal tells exactly what every other tensor in it must hold. An upload
arrives as `incoming`, in a request of its own, and its program then moves it into place.
"""

import threading

import numpy as np

from tests.programs.support import rename, step
from tests.support.client import pack

TRANSFERRERS = (0, 1)
REWRITER, PATCHER, APPENDER, CLONER, UPLOADER = range(2, 7)
WRITERS = 7
ACCOUNTS = 4

# Each ends in a chunk of another size, by which their blobs can be told apart.
TABLE = np.arange(131_101)
GRID = np.arange(150 * 1001).reshape(150, 1001)
UPLOAD_BYTES = (400_001, 4_500_001)
NOISE = np.random.default_rng(0).integers(0, 256, max(UPLOAD_BYTES), np.uint8)

# The log starts as a small tensor, grows into its second chunk, and is then cut back.
LOG_ROW = np.arange(3001)
LOG_KEPT, LOG_PERIOD = 4, 24


def id_of(writer, turn):
    return turn * WRITERS + writer


def transfer_of(ids):
    """(from, to, amount), for one id or many."""
    return ids % ACCOUNTS, (ids + 1 + ids % 3) % ACCOUNTS, ids % 97 + 1


def rows_patched_in(turns):
    """The last row is always one, so that every checkpoint writes the last chunk."""
    last = len(GRID) - 1
    return np.stack([turns % last, (turns + 7) % last, np.full_like(turns, last)], -1)


def upload_of(write_id):
    return NOISE[: UPLOAD_BYTES[write_id // WRITERS % 3 == 2]] ^ np.uint8(write_id % 251)


def original_in(turn):
    return ("log", "table")[turn // 4 % 2]


def steps_of(writer, turn):
    write_id = id_of(writer, turn)
    if writer == REWRITER:
        return [step("add_", input="table", other=write_id)]
    if writer == PATCHER:
        rows = rows_patched_in(np.array(turn)).tolist()
        return [step("index_add_", input="grid", dim=0, index=rows, source=write_id)]
    if writer == APPENDER:
        cut = [step("slice", input="log", slice=f"-{LOG_KEPT}:", out="log")]
        return [step("append_", input="log", other="row"), *cut * ((turn + 1) % LOG_PERIOD == 0)]
    if writer == CLONER:
        return [
            [step("clone", input=original_in(turn), out="copy")],
            [step("slice_put_", input="copy", slice="1", values=-1)],
            [rename("copy", "moved")],
            [step("delete", input="moved")],
        ][turn % 4]
    if writer == UPLOADER:
        return [rename("incoming", "upload")]
    source, target, amount = transfer_of(write_id)
    return [
        step("sub_", input=f"account{source}", other=amount),
        step("add_", input=f"account{target}", other=amount),
    ]


def program_of(write_id):
    """A safetensors body."""
    turn, writer = divmod(write_id, WRITERS)
    inputs = {"id": np.array([write_id])}
    if writer == APPENDER:
        inputs["row"] = LOG_ROW[None] + turn
    steps = steps_of(writer, turn)
    steps.insert(turn % 2, step("append_", input="journal", other="id"))
    return pack(inputs, {"steps": steps})


def table_after(turns):
    return TABLE + id_of(REWRITER, np.arange(turns)).sum()


def grid_after(turns):
    added, taken = np.zeros(len(GRID), np.int64), np.arange(turns)
    np.add.at(added, rows_patched_in(taken), id_of(PATCHER, taken)[:, None])
    return GRID + added[:, None]


def log_after(turns):
    return LOG_ROW + np.arange(turns - turns % LOG_PERIOD - LOG_KEPT, turns)[:, None]


# The tensors that one writer alone changes, and what they hold after so many of its turns.
OWNED = {
    "table": (REWRITER, table_after),
    "grid": (PATCHER, grid_after),
    "log": (APPENDER, log_after),
}


def turns_in(journal):
    return np.bincount(journal % WRITERS, minlength=WRITERS)


def clones_after(journal):
    places = np.flatnonzero(journal % WRITERS == CLONER)
    steps = len(places) % 4
    if steps == 0:
        return {}
    writer, after = OWNED[original_in(len(places) - 1)]
    clone = after(turns_in(journal[: places[-steps]])[writer])
    if steps > 1:
        clone[1] = -1
    return {"moved" if steps == 3 else "copy": clone}


def state_after(journal):
    turns = turns_in(journal)
    state = {name: after(turns[writer]) for name, (writer, after) in OWNED.items()}
    state |= {"journal": journal} | clones_after(journal)
    sources, targets, amounts = transfer_of(journal[np.isin(journal % WRITERS, TRANSFERRERS)])
    for account in range(ACCOUNTS):
        balance = amounts[targets == account].sum() - amounts[sources == account].sum()
        state[f"account{account}"] = np.array(balance)
    if turns[UPLOADER]:
        state["upload"] = upload_of(id_of(UPLOADER, int(turns[UPLOADER]) - 1))
    return state


def difference(found, due):
    if found is None or due is None or found.shape != due.shape:
        return f"{found!r} should be {due!r}"
    rows = np.unique(np.argwhere(np.atleast_1d(found != due))[:, 0])
    return f"rows {rows} are off by {np.unique(found - due)}"


class Ledger:
    """What the clients have been told. Each writer sends one write at a time."""

    def __init__(self):
        self.acknowledged = [0] * WRITERS
        self.places = {}  # in the journal, as each write's reply gave it
        self.reads = 0
        self._longest = np.zeros(0, np.int64)
        self._turns_seen = np.zeros(WRITERS, np.int64)
        self._lock = threading.Lock()

    def next_id(self, writer):
        return id_of(writer, self.acknowledged[writer])

    def acknowledge(self, write_id, journal_length):
        self.places[write_id] = journal_length - 1
        self.acknowledged[write_id % WRITERS] += 1

    def check(self, read, names=None):
        """Calls `read` for these tensors, or all. They must hold all that was known before."""
        acknowledged, seen, turns_seen = list(self.acknowledged), self._longest, self._turns_seen
        snapshot = read()
        journal = snapshot["journal"]
        for writer in range(WRITERS):
            turns = journal[journal % WRITERS == writer] // WRITERS
            assert len(np.unique(turns)) == len(turns), "a write was applied twice"
            assert np.array_equal(turns, np.arange(len(turns))), "an earlier write is missing"
            assert len(turns) >= acknowledged[writer], "an acknowledged write is missing"
            assert len(turns) <= self.acknowledged[writer] + 1, "a write was never sent"
        assert np.array_equal(journal[: len(seen)], seen), "a read went back on an earlier one"
        assert all(turns_in(journal) >= turns_seen), "a read went back on one of a single tensor"

        expected = state_after(journal)
        if "incoming" in snapshot:
            expected["incoming"] = upload_of(id_of(UPLOADER, int(turns_in(journal)[UPLOADER])))
        for name in names or expected | snapshot:
            found, due = snapshot.get(name), expected.get(name)
            assert np.array_equal(found, due), f"{name} is half applied: {difference(found, due)}"
        with self._lock:
            shorter, longer = sorted([self._longest, journal], key=len)
            assert np.array_equal(longer[: len(shorter)], shorter), "reads disagree on the order"
            self._longest = longer
            self._turns_seen = np.maximum(self._turns_seen, turns_in(journal))
            self.reads += 1

    def check_one(self, name, read, part=slice(None)):
        """The same for a part of one tensor in OWNED, which is read without the journal."""
        writer, after = OWNED[name]
        least = max(self.acknowledged[writer], self._turns_seen[writer])
        found = read()
        possible = range(least, self.acknowledged[writer] + 2)
        turns = next((n for n in possible if np.array_equal(found, after(n)[part])), None)
        assert turns is not None, f"{name} is stale, or holds what was never written"
        with self._lock:
            self._turns_seen = np.maximum(self._turns_seen, turns * (np.arange(WRITERS) == writer))
            self.reads += 1

    def check_replies(self):
        """After the writers have stopped, and one more check."""
        for write_id, place in self.places.items():
            assert self._longest[place : place + 1].tolist() == [write_id], "a reply was untrue"
