"""A proxy that fails as networks and load balancers do.

The first segment of a path is a plan, such as `/lose,busy/v1/info`: a fault for each request that
comes with that plan, after which they pass. `GET /PLAN/seen` lists those requests.
"""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.client import Client

# Answered here, so the server never sees the request.
REFUSALS = {
    "busy": {"status": 503, "code": "overloaded"},
    "denied": {"status": 401, "code": "unauthorized"},
    "keyless": {"status": 413, "code": "limit_exceeded", "param": "Idempotency-Key"},
}


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        _, plan, path = self.path.split("/", 2)
        seen = self.server.seen[plan]
        if path == "seen":
            return self.reply(200, {}, json.dumps(seen).encode())
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = [*plan.split(",")[len(seen) :], "pass"][0]
        seen.append({"key": self.headers["Idempotency-Key"], "port": self.client_address[1]})
        if problem := REFUSALS.get(fault):
            return self.refuse(problem)

        upstream = Client(self.server.upstream_port)
        reply = upstream.request(self.command, f"/{path}", body, dict(self.headers))
        upstream.close()
        self.close_connection = fault in ("lose", "cut", "hang-up")
        if fault == "gateway":
            self.reply(502, {"Content-Type": "text/html"}, b"<h1>Bad gateway</h1>")
        elif fault == "unknown":
            self.refuse({"status": 503, "code": "outcome_unknown"})
        elif fault != "lose":
            self.reply(reply.status, reply.headers, reply.body, -1 if fault == "cut" else None)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def refuse(self, problem):
        body = json.dumps(problem | {"detail": "refused by the proxy"}).encode()
        self.reply(problem["status"], {"Content-Type": "application/problem+json"}, body)

    def reply(self, status, headers, body, end=None):
        self.send_response_only(status)
        for name, value in headers.items():
            if name not in ("Content-Length", "Transfer-Encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:end])


class FaultyProxy(ThreadingHTTPServer):
    def __init__(self, upstream_port):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream_port = upstream_port
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = defaultdict(list)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
