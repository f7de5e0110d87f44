"""Random writes to one session, and a NumPy model of what it should then hold."""

import numpy as np

from tests.http.helpers import npy
from tests.programs.support import bits, post, rename, step
from tests.support.client import pack

WIDTH = 64
NAMES = [f"t{number}" for number in range(6)]

# In bytes: near each size at which the store changes its ways, and beyond a tight budget's half.
SIZES = [0, 1000, 40_000, 127 << 10, 128 << 10, 511 << 10, 512 << 10, 1100 << 10, 3 << 20, 7 << 20]


class RandomWriter:
    """Its tensors are tables of integers, whose arithmetic wraps as NumPy's does."""

    def __init__(self, rng):
        self.rng = rng
        self.model = {}
        self.versions = {}
        self.seen = set()

    def act(self, session):
        """Makes one write, which must succeed, and checks a part of one tensor."""
        action = self.pick(self.actions) if len(self.model) > 2 else RandomWriter.upload
        name = self.pick(list(self.model) or NAMES)
        before = {key: (table.dtype.name, table.shape) for key, table in self.model.items()}
        try:
            self.check_versions(session, action(self, session, name))
            self.check_a_read(session, self.pick(list(self.model)))
        except Exception as failure:
            raise AssertionError(f"after {action.__name__} of {name} in {before}") from failure

    def check_versions(self, session, written):
        listing = session.client.request("GET", f"{session.path}/tensors").ok().json()["tensors"]
        assert {entry["name"] for entry in listing} == self.model.keys()
        for entry in listing:
            name, version = entry["name"], entry["version"]
            assert tuple(entry["shape"]) == self.model[name].shape
            assert version not in self.seen if name in written else version == self.versions[name]
            self.seen.add(version)
        self.versions = {entry["name"]: entry["version"] for entry in listing}

    def check_a_read(self, session, name):
        table, way = self.model[name], self.rng.random()
        if way < 0.1 or not len(table):
            assert bits(session.get(name)) == bits(table)
        elif way < 0.2:
            assert session.compute("sum", input=name) == table.sum(dtype=np.int64)
        elif way < 0.6:
            index = self.index(table)
            rows = session.compute("index_select", input=name, dim=0, index=index)
            assert bits(rows) == bits(table[index])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def rows(self, count, dtype):
        data = self.rng.bytes(count * WIDTH * np.dtype(dtype).itemsize)
        return np.frombuffer(data, dtype).reshape(count, WIDTH).copy()

    def table(self, sizes=SIZES):
        dtype = np.dtype(self.pick(["uint8", "int16", "int32"]))
        return self.rows(self.pick(sizes) // WIDTH // dtype.itemsize, dtype)

    def index(self, table):
        return self.rng.integers(0, len(table) or 1, self.pick([1, 5, 300]) if len(table) else 0)

    # Each action returns the names that it wrote.

    def upload(self, session, _):
        name, table = self.pick(NAMES), self.table()
        body = npy(table)
        body = self.pick([body, body, iter([body[:999], body[999:]])])  # the last is sent chunked
        session.client.request("PUT", session.tensor_path(name), body).ok()
        self.model[name] = table
        return [name]

    def import_several(self, session, _):
        tables = {self.pick(NAMES): self.table(SIZES[:-1]) for _ in range(3)}
        session.client.request("POST", f"{session.path}/tensors", pack(tables)).ok()
        self.model |= tables
        return list(tables)

    def add_in_place(self, session, name):
        row = self.rows(1, self.model[name].dtype)
        session.store("add_", input=name, other=row)
        self.model[name] += row
        return [name]

    def append(self, session, name):
        rows = self.rows(self.pick([1, 3, 40, 2500]), self.model[name].dtype)
        session.store("append_", input=name, other=rows)
        self.model[name] = np.vstack([self.model[name], rows])
        return [name]

    def patch(self, session, name):
        table = self.model[name]
        start, stride = self.rng.integers(len(table) + 1), self.pick([1, 1, 7])
        end = min(start + self.pick([1, 20, 200, 3000]), len(table))
        columns = self.pick([WIDTH, WIDTH, 3])
        part = table[start:end:stride, :columns]
        part[...] = self.rows(len(part), table.dtype)[:, :columns]
        path = f"{session.tensor_path(name)}?slice={start}:{end}:{stride},:{columns}"
        session.client.request("PATCH", path, npy(part.copy())).ok()
        return [name]

    def scatter(self, session, name):
        table = self.model[name]
        index = self.index(table)
        source = self.rows(len(index), table.dtype)
        session.store("index_add_", input=name, dim=0, index=index, source=source)
        np.add.at(table, index, source)
        return [name]

    def scatter_into_a_copy(self, session, name):
        table, target = self.model[name].copy(), self.pick(NAMES)
        index = self.index(table)
        session.store("index_fill", input=name, dim=0, index=index, value=7, out=target)
        table[index] = 7
        self.model[target] = table
        return [target]

    def clone(self, session, name):
        target = self.pick(NAMES)
        session.call("clone", input=name, out=target)
        self.model[target] = self.model[name].copy()
        return [target]

    def truncate(self, session, name):
        start, end = sorted(self.rng.integers(0, len(self.model[name]) + 1, 2))
        start = self.pick([0, start])
        session.call("slice", input=name, slice=f"{start}:{end}", out=name)
        self.model[name] = self.model[name][start:end].copy()
        return [name]

    def move(self, session, name):
        target = self.pick([other for other in NAMES if other != name])
        post(session, [rename(name, target)])
        self.model[target] = self.model.pop(name)
        return [target]

    def delete(self, session, name):
        session.client.request("DELETE", session.tensor_path(name)).ok()
        del self.model[name]
        return []

    def append_copy_and_change(self, session, name):
        """All in one program."""
        target = self.pick([other for other in NAMES if other != name])
        rows = self.rows(2, self.model[name].dtype)
        steps = [
            step("append_", input=name, other="rows"),
            step("clone", input=name, out=target),
            step("index_add_", input=name, dim=0, index=[0, -1], source="rows"),
        ]
        session.run(steps, rows=rows)
        self.model[target] = np.vstack([self.model[name], rows])
        self.model[name] = self.model[target].copy()
        self.model[name][[0, -1]] += rows
        return [name, target]

    actions = (
        *(upload, upload, import_several, add_in_place, clone, truncate, move, delete),
        *(append, patch, scatter) * 4,
        *(scatter_into_a_copy, append_copy_and_change),
    )
