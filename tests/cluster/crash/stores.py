"""Looks into a store from outside, to aim a kill and to see what it interrupted."""

import sqlite3
import subprocess
from contextlib import closing

from tests.cluster.support import NOT_A_MAP
from tests.support.postgres import program

PENDING = "session IS NULL AND writer > 0"


class Store:
    """`place`, `flags` and `env` are for tensord. Blobs go by their ids."""

    flags = ()
    env = None

    def place_for(self, _name):
        """For a replica that is to be known by this name."""
        return self.place

    def column(self, query):
        return {value for (value,) in self.rows(query)}

    def condemned(self):
        return self.column(f"SELECT id FROM tensord_blobs WHERE uses < 0 AND {NOT_A_MAP}")

    def leftovers(self):
        """Whatever is left of tensors, by where it is."""
        found = {"blobs": self.blobs()}
        for table in ("tensord_descriptors", "tensord_parts", "tensord_blobs"):
            found[table] = self.column(f"SELECT count(*) FROM {table}") - {0}
        return {place: left for place, left in found.items() if left}


class Folder(Store):
    replicas = 1

    def __init__(self, path):
        self.place = path
        self._earlier = set()

    def rows(self, query):
        """Read-only and soon closed, so that recovering the database is left to tensord."""
        with closing(sqlite3.connect(f"file:{self.place}/store.db?mode=ro", uri=True)) as database:
            return database.execute(query).fetchall()

    def note_start(self, _server, _name):
        """Before it is sent anything."""
        self._earlier = self.column(f"SELECT id FROM tensord_blobs WHERE {PENDING}")

    def note_that_all_have_stopped(self):
        pass

    def hides_a_rewrite(self, _server):
        return False

    def pending(self, _server):
        """The blobs that the server has begun and not committed."""
        return self.column(f"SELECT id FROM tensord_blobs WHERE {PENDING}") - self._earlier

    def size_of(self, blob):
        """0 if it has no bytes."""
        try:
            return (self.place / "blobs" / f"{blob:016x}").stat().st_size
        except FileNotFoundError:
            return 0

    def blobs(self):
        return {int(path.name, 16) for path in (self.place / "blobs").iterdir()}


class Database(Store):
    """It ends the lapsed leases, since few replicas live long enough here to see one lapse."""

    replicas = 2

    def __init__(self, url):
        self.place = url
        self._writers, self._names = {}, {}
        self._psql = subprocess.Popen(
            [program("psql"), "--no-psqlrc", "-qAt", "--set=ON_ERROR_STOP=1", url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def rows(self, query):
        """Over one connection, since starting psql takes longer than the moments last."""
        print(f"{query}; SELECT 'end';", file=self._psql.stdin, flush=True)
        return [
            tuple(map(int, line.split("|"))) for line in iter(self._psql.stdout.readline, "end\n")
        ]

    def place_for(self, name):
        return f"{self.place}?application_name={name}"

    def note_start(self, server, name):
        self._names[server.process.pid] = name
        known = ", ".join(map(str, [0, *self._writers.values()]))
        newest = f"WHERE id NOT IN ({known}) ORDER BY alive_until DESC LIMIT 1"
        (self._writers[server.process.pid],) = self.column(
            f"SELECT id FROM tensord_leases {newest}"
        )
        self.rows("DELETE FROM tensord_leases WHERE alive_until < tensord_now()")

    def note_that_all_have_stopped(self):
        self.rows("DELETE FROM tensord_leases")

    def pending(self, server):
        writer = self._writers[server.process.pid]
        return self.column(f"SELECT id FROM tensord_blobs WHERE {PENDING} AND writer = {writer}")

    def hides_a_rewrite(self, server):
        """Whether it is saving blobs in a session's own transaction, whose rows cannot be seen."""
        return self.rows(
            "SELECT pid FROM pg_stat_activity JOIN pg_locks USING (pid)"
            f" WHERE application_name = '{self._names[server.process.pid]}'"
            " AND relation = 'tensord_sessions'::regclass AND mode = 'RowShareLock'"
            " AND query ~ '^INSERT INTO tensord_(blobs .id, writer|chunks)'"
        )

    def size_of(self, blob):
        total = "coalesce(sum(octet_length(data)), 0)"
        return self.column(f"SELECT {total} FROM tensord_chunks WHERE blob = {blob}").pop()

    def blobs(self):
        return self.column("SELECT blob FROM tensord_chunks")

    def close(self):
        self._psql.communicate()


class DatabaseWithBucket(Database):
    def __init__(self, url, s3):
        super().__init__(url)
        self._s3, self._bucket = s3, s3.new_bucket()
        self.flags = ("--blobs", f"s3://{self._bucket}/blobs", "--orphan-age", "2")
        self.env = s3.env()

    def size_of(self, blob):
        answer = self._s3.request("HEAD", f"/{self._bucket}/blobs/{blob:016x}")
        return int(answer.headers["Content-Length"]) if answer.status == 200 else 0

    def blobs(self):
        names = {key.removeprefix("blobs/") for key in self._s3.list(self._bucket)} - {"owner"}
        return super().blobs() | {int(name, 16) for name in names}
