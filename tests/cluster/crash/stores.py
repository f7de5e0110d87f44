"""Looks into a store from outside, to aim a kill and to see what it interrupted."""

import sqlite3
import subprocess
from contextlib import closing, suppress

from tests.support.postgres import program

PENDING = "session IS NULL AND owner > 0"


class Folder:
    replicas = 1

    def __init__(self, path):
        self.place = path
        self._earlier_owners = set()

    def rows(self, query):
        """Read-only and soon closed, so that recovering the database is left to tensord."""
        with closing(sqlite3.connect(f"file:{self.place}/store.db?mode=ro", uri=True)) as database:
            return database.execute(query).fetchall()

    def note_start(self, _server):
        """Before it is sent anything."""
        self._earlier_owners = set(self.rows(f"SELECT owner FROM tensord_blobs WHERE {PENDING}"))

    def pending_sizes(self, _server):
        """Of the blobs that the server has begun and not committed."""
        sizes = set()
        for blob, owner in self.rows(f"SELECT id, owner FROM tensord_blobs WHERE {PENDING}"):
            if (owner,) not in self._earlier_owners:
                with suppress(FileNotFoundError):
                    sizes.add((self.place / "blobs" / f"{blob:016x}").stat().st_size)
        return sizes


class Database:
    replicas = 2

    def __init__(self, url):
        self.place = url
        self._owners = {}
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

    def note_start(self, server):
        known = ", ".join(map(str, [0, *self._owners.values()]))
        newest = f"WHERE id NOT IN ({known}) ORDER BY alive_until DESC LIMIT 1"
        ((self._owners[server.process.pid],),) = self.rows(
            f"SELECT id FROM tensord_replicas {newest}"
        )

    def pending_sizes(self, server):
        rows = self.rows(
            "SELECT sum(octet_length(data)) FROM tensord_blobs JOIN tensord_chunks ON blob = id"
            f" WHERE {PENDING} AND owner = {self._owners[server.process.pid]} GROUP BY id"
        )
        return {size for (size,) in rows}

    def close(self):
        self._psql.communicate()
