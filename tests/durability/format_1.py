"""Writes sessions of uint8 vectors as docs/store-format-1.md specifies, to be migrated."""

import functools
import operator
import random
import struct

import numpy as np

from tests.durability.reader import hashed
from tests.durability.records import CODES

SMALLEST_BLOB, LARGEST_BATCH, CHUNK = 32 << 10, 1 << 20, 4 << 20


def numbers(*values):
    encoded = bytearray()
    for value in values:
        zigzag = value << 1 ^ value >> 63
        while zigzag >= 0x80:
            encoded.append(zigzag & 0x7F | 0x80)
            zigzag >>= 7
        encoded.append(zigzag)
    return bytes(encoded)


def text(name):
    return name.encode() + b"\0"


UINT8 = CODES["dtype"].index("uint8")


def node(tag, count, rest):
    return numbers(CODES["node"].index(tag), UINT8, count) + rest


def layout(count, stride=1, offset=0):
    return numbers(1, count, stride, offset)


class OldSession:
    """Adds a session to a folder of format 1. Each method commits one batch."""

    def __init__(self, store, name, **checkpointed):
        """Tensors that are the same array share a blob."""
        self.store, self.name = store, name
        self.ids = random.Random(name)
        self.id = self.ids.getrandbits(62)
        self.arrays, self.numbers = {}, {}
        self.head, self.writes = int(bool(checkpointed)), 0
        store.sql(
            "INSERT INTO tensord_sessions (id, name, durable, device, ttl, expires_at, owner,"
            " checkpoint, checkpoint_writes) VALUES (?, ?, 1, ?, 0, 0, 0, ?, ?)",
            *(self.id, f"default\n{name}".encode(), b"cpu", self.head, len(checkpointed)),
        )
        payloads = {}
        for key, array in checkpointed.items():
            self._note(key, array)
            if id(array) not in payloads:
                payloads[id(array)] = self._payload(array.tobytes(), SMALLEST_BLOB)
            blob, payload = payloads[id(array)]
            body = self._seal(text(key) + numbers(UINT8, 1, array.size) + payload, self.writes)
            row = self.id, self.writes, blob, body
            store.sql("INSERT INTO tensord_tensors VALUES (?, ?, ?, ?)", *row)
        self._write_head()

    def state(self):
        """As tests.programs.support.state must find it."""
        tensors = {name: ("uint8", a.shape, a.tobytes()) for name, a in self.arrays.items()}
        return tensors, {name: f"{self.id:016x}-{n}" for name, n in self.numbers.items()}

    def put(self, **arrays):
        nodes = [self._value(array) for array in arrays.values()]
        self._commit(nodes, {name: (at, arrays[name]) for at, name in enumerate(arrays)})

    def add(self, name, amount):
        size = self.arrays[name].size
        operands = numbers(0) + layout(size) + numbers(1) + layout(size, 0)
        nodes = [
            node("stored", size, text(name)),
            node("constant", 1, bytes([amount])),
            node("map", size, numbers(CODES["function"].index("add")) + operands),
        ]
        self._commit(nodes, {name: (2, self.arrays[name] + np.uint8(amount))})

    def append(self, name, tail):
        size = self.arrays[name].size
        operands = numbers(0) + layout(size) + numbers(1) + layout(tail.size)
        nodes = [
            node("stored", size, text(name)),
            self._value(tail),
            node("assign", size + tail.size, layout(tail.size, 1, size) + operands),
        ]
        self._commit(nodes, {name: (2, np.concatenate([self.arrays[name], tail]))})

    def clone(self, name, twin):
        array = self.arrays[name]
        self._commit([node("stored", array.size, text(name))], {twin: (0, array)})

    def delete(self, name):
        del self.arrays[name], self.numbers[name]
        self._commit([], {}, [name])

    def _note(self, name, array):
        self.writes += 1
        self.arrays[name], self.numbers[name] = array, self.writes

    def _seal(self, body, number):
        return struct.pack("<Q", hashed(body, self.id ^ number)) + body

    def _payload(self, data, smallest_blob):
        """Its blob, or 0, and its encoding."""
        if len(data) < smallest_blob:
            return 0, numbers(0) + data
        blob, checksum = self.ids.getrandbits(62), 0
        for start in range(0, len(data), CHUNK):
            checksum = hashed(data[start : start + CHUNK], checksum)
        self.store.blob(blob).write_bytes(data)
        self.store.sql("INSERT INTO tensord_blobs VALUES (?, ?, ?, 0, 0)", blob, self.id, self.head)
        return blob, numbers(1) + struct.pack("<3Q", blob, len(data), checksum)

    def _value(self, array):
        return node("value", array.size, self._payload(array.tobytes(), SMALLEST_BLOB)[1])

    def _commit(self, nodes, writes, deleted=()):
        self.head += 1
        record = numbers(len(nodes)) + b"".join(nodes) + numbers(len(writes))
        for name, (at, array) in writes.items():
            record += text(name) + numbers(at, 1, array.size)
            self._note(name, array)
        record += numbers(len(deleted)) + b"".join(map(text, deleted))
        body = self._seal(self._payload(record, LARGEST_BATCH + 1)[1], self.head)
        self.store.sql("INSERT INTO tensord_batches VALUES (?, ?, ?)", self.id, self.head, body)
        self._write_head()

    def _write_head(self):
        hashes = (hashed(name.encode(), number) for name, number in self.numbers.items())
        digest = functools.reduce(operator.xor, hashes, 0)
        self.store.sql(
            "UPDATE tensord_sessions SET head = ?, writes = ?, tensors = ?, bytes = ?, digest = ?"
            " WHERE id = ?",
            *(self.head, self.writes, len(self.arrays), sum(map(len, self.arrays.values()))),
            *(digest - (digest >> 63 << 64), self.id),
        )
