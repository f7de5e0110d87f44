"""A small store, and every way in which one of its tensors can be damaged."""

from typing import NamedTuple

from tests.durability.reader import CHUNK
from tests.durability.support import noise
from tests.programs.support import state


def fill(store):
    """Gives the state of each session. Each has two large tensors, and one has three patches."""
    states = {}
    with store.serve() as server:
        for name in ("victim", "bystander"):
            session = server.create(name)
            session.put(first=noise(50), small=noise(60), other=noise(CHUNK // 4))
            session.put(large=noise(2 * CHUNK + 100, len(name)))
            for place in (3, CHUNK + 3):
                session.call("index_add_", input="large", dim=0, index=[place], source=1)
            session.store("append_", input="large", other=noise(20))
            assert store.descriptor(name, "large").patches == 3
            states[name] = state(session)
    return states


def flip(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def blob(harm):
    def damage(store, name):
        [path] = store.blobs_of("victim", name)
        data = path.read_bytes()
        path.unlink()
        if harm:
            path.write_bytes(harm(data))

    return damage


def row(harm, column="body", part=None):
    """`harm` is given the value, and the bystander's. If it is None, the row is deleted."""
    table = "tensord_descriptors" if part is None else "tensord_parts"
    where = "WHERE session = ? AND name = ?" if part is None else "WHERE map = ? AND number = ?"

    def key(store, session, name):
        if part is None:
            return store.head(session, "id"), name.encode()
        return store.descriptor(session, name).map_id, part

    def damage(store, name):
        own, other = (key(store, session, name) for session in ("victim", "bystander"))
        values = [
            store.sql(f"SELECT {column} FROM {table} {where}", *k)[0][0] for k in (own, other)
        ]
        if harm:
            store.sql(f"UPDATE {table} SET {column} = ? {where}", harm(*values), *own)
        else:
            store.sql(f"DELETE FROM {table} {where}", *own)

    return damage


def flipped(own, _):
    return flip(own)


def emptied(*_):
    return b""


def misplaced(_, other):
    """A row that is whole, but another session's."""
    return other


def swap_patches(store, name):
    query = "UPDATE tensord_parts SET number = ? WHERE map = ? AND number = ?"
    for old, new in [(1, 9), (2, 1), (9, 2)]:
        store.sql(query, new, store.descriptor("victim", name).map_id, old)


class Damage(NamedTuple):
    tensor: str
    harm: object

    def apply(self, store):
        self.harm(store, self.tensor)


DAMAGE = {
    "blob flipped": Damage("large", blob(flip)),
    "blob cut short": Damage("large", blob(lambda data: data[:-1])),
    "blob missing": Damage("large", blob(None)),
    "chunks swapped": Damage("large", blob(lambda d: d[CHUNK:-100] + d[:CHUNK] + d[-100:])),
    "map flipped": Damage("large", row(flipped, part=0)),
    "map emptied": Damage("large", row(emptied, part=0)),
    "map missing": Damage("large", row(None, part=0)),
    "map misplaced": Damage("large", row(misplaced, part=0)),
    "patch flipped": Damage("large", row(flipped, part=3)),
    "patch emptied": Damage("large", row(emptied, part=2)),
    "middle patch missing": Damage("large", row(None, part=2)),
    "last patch missing": Damage("large", row(None, part=3)),
    "patches swapped": Damage("large", swap_patches),
    "large descriptor flipped": Damage("large", row(flipped)),
    "small descriptor flipped": Damage("small", row(flipped)),
    "descriptor emptied": Damage("small", row(emptied)),
    "descriptor misplaced": Damage("small", row(misplaced)),
    "elements flipped": Damage("small", row(flipped, "elements")),
    "elements cut short": Damage("small", row(lambda own, _: own[:-1], "elements")),
}
LOST_ROW = Damage("small", row(None))
