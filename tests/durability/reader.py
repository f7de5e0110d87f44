"""Reads a folder as docs/store-format.md specifies it, with no help from tensord.

It checks every seal and checksum, and notes each form that it meets.
"""

import ctypes
import ctypes.util
import math
import struct
from collections import Counter
from typing import NamedTuple

from tests.durability.records import ITEM_SIZES, read_number

CHUNK = 512 << 10
SMALLEST_CHUNKED = 128 << 10
EVERY_FORM = {
    *ITEM_SIZES,
    *("inline", "scalar", "empty", "chunked", "several chunks", "several blobs", "shared blob"),
    *("run from mid-blob", "patch", "several patches", "several changes", "appending patch"),
    *("patches in one row", "key", "key with no reply", "ttl"),
}

_XXH3 = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits_withSeed
_XXH3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
_XXH3.restype = ctypes.c_uint64


def hashed(data, seed=0):
    return _XXH3(data, len(data), seed)


class Body:
    def __init__(self, data):
        self.data, self.at = data, 0

    def __bool__(self):
        return self.at < len(self.data)

    def take(self, size):
        self.at += size
        assert self.at <= len(self.data)
        return self.data[self.at - size : self.at]

    def word(self):
        return int.from_bytes(self.take(8), "little")

    def number(self):
        return read_number(self.take)

    def name(self):
        return self.take(self.data.index(0, self.at) + 1 - self.at)[:-1].decode()

    def unseal(self, seed):
        assert self.word() == hashed(self.data[8:], seed)
        return self


class Descriptor(NamedTuple):
    dtype: str
    shape: tuple
    version: str
    checksum: int
    map_id: int
    patches: int
    weight: int

    @property
    def size(self):
        return math.prod(self.shape) * ITEM_SIZES[self.dtype]


class Run(NamedTuple):
    blob: int
    blob_chunks: int
    first: int
    hashes: list


def read_descriptor(session, name, data):
    body = Body(data).unseal(hashed(name, session))
    descriptor = Descriptor(
        list(ITEM_SIZES)[body.number()],
        tuple(body.number() for _ in range(body.number())),
        f"{body.word():016x}-{body.number()}",
        body.word(),
        *(body.number() for _ in range(3)),
    )
    assert not body
    return descriptor


def read_map(map_id, data):
    """The bytes that it covers, and its runs."""
    body = Body(data).unseal(map_id)
    size, runs = body.number(), []
    while body:
        start = body.word(), body.number(), body.number()
        runs.append(Run(*start, [body.word() for _ in range(body.number())]))
    return size, runs


class Reader:
    """For a store that no server is changing."""

    def __init__(self, store):
        self.store = store
        self.forms = set()
        self.uses = Counter()  # by session and blob

    def note(self, form, is_met=True):
        if is_met:
            self.forms.add(form)

    def chunks(self, session, map_id, data):
        size, runs = read_map(map_id, data)
        elements = bytearray()
        for run in runs:
            blob = self.store.blob(run.blob).read_bytes()
            assert math.ceil(len(blob) / CHUNK) == run.blob_chunks <= 32
            for number, expected in enumerate(run.hashes, run.first):
                chunk = blob[number * CHUNK : (number + 1) * CHUNK]
                assert hashed(chunk) == expected and len(elements) % CHUNK == 0
                elements += chunk
            self.note("run from mid-blob", run.first > 0)
        assert len(elements) == size
        blobs = {(session, run.blob) for run in runs}
        self.uses.update(blobs)
        self.note("chunked")
        self.note("several chunks", size > CHUNK)
        self.note("several blobs", len(blobs) > 1)
        self.note("shared blob", any(self.uses[blob] > 1 for blob in blobs))
        return elements

    def patch(self, elements, data):
        body, changes = Body(data), 0
        while body:
            offset, new = body.number(), body.take(body.number())
            assert offset % CHUNK + len(new) <= CHUNK and offset <= len(elements)
            self.note("appending patch", offset + len(new) > len(elements))
            elements[offset : offset + len(new)] = new
            changes += 1
        self.note("patch")
        self.note("several changes", changes > 1)

    def large(self, session, descriptor):
        query = "SELECT number, body FROM tensord_parts WHERE map = ? ORDER BY number"
        (first, chunk_map), *rows = self.store.sql(query, descriptor.map_id)
        self.uses[session, descriptor.map_id] += 1
        assert descriptor.map_id % 256 == 254 and self.uses[session, descriptor.map_id] == 1
        patches = []
        for last, data in rows:
            self.note("patches in one row", last > len(patches) + 1)
            body = Body(data)
            while body:
                patches.append(body.take(body.number()))
            assert len(patches) == last
        assert (first, len(patches)) == (0, descriptor.patches)
        elements, checksum = self.chunks(session, descriptor.map_id, chunk_map), 0
        for patch in patches:
            self.patch(elements, patch)
            checksum = hashed(patch, checksum)
        assert checksum == descriptor.checksum
        assert descriptor.weight == sum(len(patch) + 192 for patch in patches)
        self.note("several patches", len(patches) > 1)
        return bytes(elements)

    def tensors(self, session):
        """By name, each one's descriptor and elements."""
        found = {}
        query = "SELECT name, body, elements FROM tensord_descriptors WHERE session = ?"
        for name, body, inline in self.store.sql(query, session):
            descriptor, elements = read_descriptor(session, name, body), inline
            if descriptor.size < SMALLEST_CHUNKED:
                assert descriptor[3:] == (hashed(inline), 0, 0, 0)
                self.note("inline")
            else:
                assert inline == b""
                elements = self.large(session, descriptor)
            assert len(elements) == descriptor.size
            self.note(descriptor.dtype)
            self.note("scalar", descriptor.shape == ())
            self.note("empty", descriptor.size == 0)
            found[name.decode()] = descriptor, elements
        return found

    def sessions(self):
        """By name, each durable session's TTL in seconds, and its tensors."""
        found = {}
        query = "SELECT id, name, ttl, tensors, bytes FROM tensord_sessions WHERE owner = 0"
        for session, name, ttl, *totals in self.store.sql(query):
            tensors = self.tensors(session)
            assert totals == [len(tensors), sum(len(data) for _, data in tensors.values())]
            self.note("ttl", ttl > 0)
            found[name.decode().removeprefix("default\n")] = ttl / 1e6 or None, tensors
        query = "SELECT session, id, uses FROM tensord_blobs WHERE session IS NOT NULL"
        assert {(row[0], row[1]): row[2] for row in self.store.sql(query)} == self.uses
        stray = "SELECT map FROM tensord_parts EXCEPT SELECT id FROM tensord_blobs"
        assert self.store.sql(stray) == []
        stray = (
            "SELECT session FROM tensord_descriptors EXCEPT SELECT id FROM tensord_sessions"
            " EXCEPT SELECT session FROM tensord_graves"
        )
        assert self.store.sql(stray) == []
        return found

    def replies(self):
        """By key, the status, five headers and body; or None for a reply that was not kept."""
        found = {}
        for name, reply in self.store.sql("SELECT name, reply FROM tensord_replies"):
            key = name.decode().removeprefix("default\n")
            self.note("key" if reply else "key with no reply")
            found[key] = None
            if reply:
                body = Body(reply).unseal(0)
                layout, status = struct.unpack("<BH", body.take(3))
                assert layout == 1
                fields = [body.name() if body.take(1) == b"\1" else None for _ in range(5)]
                found[key] = [status, *fields, reply[body.at :]]
        return found
