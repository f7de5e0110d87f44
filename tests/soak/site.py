"""The server under soak: its settings, its tokens, and the clients that hold them."""

import os
import re
import secrets
import signal
from pathlib import Path

from tests.http.helpers import Wire
from tests.support.client import Client, Session
from tests.support.server import Server

MAX_MEMORY_MIB = 256
MAX_REQUEST_MIB = 32
QUOTA_MIB = 12
DISK_QUOTA_MIB = 64

# Who holds a token, and the rest of its line in the file.
HOLDERS = {
    "main": "main write",
    "reader": "main read",
    "other": "other write",
    "capped": f"capped write {QUOTA_MIB}M disk={DISK_QUOTA_MIB}M",
}


class Bearer(Client):
    def expect(self, statuses, method, path, body=None, headers=None):
        reply = self.request(method, path, body, headers)
        assert reply.status in statuses, f"{method} {path}: {reply.status} {reply.body[:500]}"
        return reply

    def named(self, name, **settings):
        """The session of that name, created if need be."""
        session = Session(self, name)
        self.expect({200, 201}, "PUT", session.path, settings)
        return session


class Site:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.tokens = {holder: secrets.token_hex(16) for holder in HOLDERS}
        self.server = None
        self._write_tokens()

    def start(self):
        self.server = Server(
            *("--tokens-file", self.folder / "tokens", "--threads", 2, "--stall-timeout", 5),
            *("--max-memory", f"{MAX_MEMORY_MIB}M", "--max-request", f"{MAX_REQUEST_MIB}M"),
            store=self.folder / "store",
        )
        return self.server

    def _write_tokens(self, extra=""):
        lines = [f"{self.tokens[holder]} {rest}\n" for holder, rest in HOLDERS.items()]
        draft = self.folder / "draft"
        draft.write_text("".join(lines) + extra)
        draft.replace(self.folder / "tokens")

    def reload(self, extra_line):
        self._write_tokens(extra_line)
        self.server.process.send_signal(signal.SIGHUP)

    def client(self, holder):
        return Bearer(self.server.port, self.tokens[holder])

    def begin(self, method, path, *headers):
        """A new connection, on which the head of a request of the main tenant has been sent."""
        authorization = f"Authorization: Bearer {self.tokens['main']}"
        return Wire(self.server).head(method, path, authorization, *headers)

    def metric(self, client, name, labels=""):
        """The sum of the series in whose labels a pattern is found."""
        text = client.expect({200}, "GET", "/metrics").body.decode()
        series = re.findall(rf"^tensord_{name}({{.*}})? (\S+)$", text, re.MULTILINE)
        return sum(float(value) for found, value in series if re.search(labels, found))

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.server.process.pid}/fd"))

    def processor_seconds(self):
        fields = Path(f"/proc/{self.server.process.pid}/stat").read_text().split(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
