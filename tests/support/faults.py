"""Proxies that fail as networks and load balancers do.

After the server has served a request, a fault may "lose" the reply, "cut" it short, "hang-up" after
it, or put "unknown" or a "gateway" page in its place. Those in REFUSALS never reach the server.
"""

import http.client
import json
import threading
from collections import defaultdict
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.client import Client

REFUSALS = {
    "busy": {"status": 503, "code": "overloaded"},
    "wait": {"status": 503, "code": "overloaded", "Retry-After": "3"},
    "denied": {"status": 401, "code": "unauthorized"},
    "keyless": {"status": 413, "code": "limit_exceeded", "param": "Idempotency-Key"},
}


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.serve(self, body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def forward(self, path, body, fault):
        if problem := REFUSALS.get(fault):
            return self.refuse(problem)
        try:
            with closing(Client(self.server.upstream)) as upstream:
                reply = upstream.request(self.command, path, body, dict(self.headers))
        except (OSError, http.client.HTTPException):
            fault = "lose"
        self.close_connection |= fault in ("lose", "cut", "hang-up")
        if fault == "gateway":
            self.reply(502, {"Content-Type": "text/html"}, b"<h1>Bad Gateway</h1>")
        elif fault == "unknown":
            self.refuse({"status": 503, "code": "outcome_unknown"})
        elif fault != "lose":
            self.reply(reply.status, reply.headers, reply.body, -2 if fault == "cut" else None)

    def refuse(self, problem):
        body = json.dumps(problem | {"detail": "refused by the proxy"}).encode()
        headers = {"Content-Type": "application/problem+json"}
        self.reply(
            problem["status"], headers | {"Retry-After": problem.get("Retry-After", 0)}, body
        )

    def reply(self, status, headers, body, end=None):
        self.send_response_only(status)
        for name, value in headers.items():
            if name not in ("Content-Length", "Transfer-Encoding"):
                self.send_header(name, value)
        if status != 204:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:end])


class Proxy(ThreadingHTTPServer):
    """Relays to a port. `fault(path)` says what goes wrong with each request, if anything."""

    request_queue_size = 64

    def __init__(self, upstream, fault=lambda path: None):
        super().__init__(("127.0.0.1", 0), Relay)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream = upstream
        self.fault = fault
        self.requests = []
        self.peers = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def serve(self, relay, body):
        self.requests.append((relay.command, relay.path, body))
        self.peers.add(relay.client_address)
        relay.forward(relay.path, body, self.fault(relay.path))

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class PlannedProxy(Proxy):
    """For a client that chooses its own faults, by the URL that it is given.

    The first segment of a path is a plan, as in `/lose,busy/v1/info`: a fault for each request that
    comes with that plan, after which they pass. `GET /PLAN/seen` lists those requests.
    """

    def __init__(self, upstream):
        self.seen = defaultdict(list)
        super().__init__(upstream)

    def serve(self, relay, body):
        _, plan, path = relay.path.split("/", 2)
        seen = self.seen[plan]
        if path == "seen":
            return relay.reply(200, {}, json.dumps(seen).encode())
        fault = [*plan.split(",")[len(seen) :], None][0]
        seen.append({"key": relay.headers["Idempotency-Key"], "port": relay.client_address[1]})
        relay.forward(f"/{path}", body, fault)


class Attempt(NamedTuple):
    path: str
    key: str | None
    body: bytes


class ScriptedProxy(Proxy):
    """Gives each request the next reply in `script`, and records it in `attempts`.

    A reply is the name of a fault, "drop" to close the connection without serving the request, or
    a dict with a status. With a `code` that is sent as the server's own error, and otherwise as a
    load balancer's page. Requests pass once the script is empty.
    """

    def __init__(self, upstream):
        self.script = []
        self.attempts = []
        super().__init__(upstream)

    def serve(self, relay, body):
        self.attempts.append(Attempt(relay.path, relay.headers["Idempotency-Key"], body))
        reply = self.script.pop(0) if self.script else "pass"
        if reply == "drop":
            relay.close_connection = True
        elif isinstance(reply, str):
            relay.forward(relay.path, body, reply)
        elif "code" in reply:
            relay.refuse(reply)
        else:
            relay.reply(reply["status"], {"Content-Type": "text/html"}, b"<h1>Error</h1>")
