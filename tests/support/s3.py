"""Starts a real S3 server, SeaweedFS, on free loopback ports; and a proxy that makes it fail."""

import hashlib
import hmac
import http.client
import itertools
import json
import secrets
import subprocess
import tempfile
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from tests.support.ports import free_port
from tests.support.server import ROOT

WEED = ROOT / ".cache/seaweedfs/bin/weed"
REGION = "us-east-1"
SERVICES = ["master", "volume", "filer", "s3"]


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes


def exchange(port, method, target, headers=None, body=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        return Answer(reply.status, dict(reply.headers), reply.read())


def signature(secret, method, target, headers, region=REGION):
    """Version 4, over all of `headers`, named in lower case. `target` must be in canonical form."""
    path, _, query = target.partition("?")
    names = sorted(headers)
    lines = [method, path, query, *(f"{name}:{headers[name]}" for name in names), ""]
    canonical = "\n".join([*lines, ";".join(names), headers["x-amz-content-sha256"]])
    scope = [headers["x-amz-date"][:8], region, "s3", "aws4_request"]
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], "/".join(scope), digest])
    key = f"AWS4{secret}".encode()
    for link in [*scope, text]:
        key = hmac.digest(key, link.encode(), "sha256")
    return key.hex()


class S3:
    """A running server that checks signatures. It skips the test if SeaweedFS is not installed.

    `key_id` and `secret` may use any bucket but create none. The methods act as an administrator,
    for whom SeaweedFS creates a missing bucket on a put.

    Under a prefix of several segments, this release repeats or omits keys after a listing's first
    page. Test paging under a prefix of one.
    """

    def __init__(self):
        if not WEED.exists():
            pytest.skip("SeaweedFS is not installed; scripts/test does that, with micromamba")
        self.key_id, self.secret = "tensord", f"{secrets.token_hex(12)}/+"
        self.process = None
        self._admin_secret = secrets.token_hex(12)
        self._numbers = itertools.count()
        self._folder = tempfile.TemporaryDirectory(prefix="tensord-s3-")
        self._root = Path(self._folder.name)
        self._ports = {name: (free_port(), free_port()) for name in SERVICES}  # HTTP and gRPC
        self.port = self._ports["s3"][0]
        self.url = f"http://127.0.0.1:{self.port}"
        self._write_identities()
        self.start()

    def _write_identities(self):
        users = [
            ("admin", self._admin_secret, ["Admin"]),
            (self.key_id, self.secret, ["Read", "Write", "List"]),
        ]
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": key}], "actions": may}
            for name, key, may in users
        ]
        (self._root / "identities.json").write_text(json.dumps({"identities": identities}))

    def env(self, url=None):
        """tensord's variables for this server, or for a proxy at `url`. They mask the user's."""
        return {
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_SESSION_TOKEN": "",
            "AWS_REGION": REGION,
            "AWS_ENDPOINT_URL_S3": url or self.url,
            "AWS_CA_BUNDLE": "",
            "no_proxy": "*",
        }

    def request(self, method, path, query=None, body=b""):
        pairs = sorted((query or {}).items())
        target = quote(path) + "?" * bool(pairs)
        target += "&".join(f"{name}={quote(value, safe='')}" for name, value in pairs)
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": f"127.0.0.1:{self.port}", "x-amz-date": now}
        headers["x-amz-content-sha256"] = hashlib.sha256(body).hexdigest()
        authorization = (
            f"AWS4-HMAC-SHA256 Credential=admin/{now[:8]}/{REGION}/s3/aws4_request, "
            f"SignedHeaders={';'.join(sorted(headers))}, "
            f"Signature={signature(self._admin_secret, method, target, headers)}"
        )
        return exchange(self.port, method, target, headers | {"authorization": authorization}, body)

    def _must(self, *arguments, **keywords):
        answer = self.request(*arguments, **keywords)
        assert answer.status // 100 == 2, answer
        return answer.body

    def new_bucket(self):
        """The name of another empty bucket."""
        name = f"bucket{next(self._numbers)}"
        self._must("PUT", f"/{name}")
        return name

    def put(self, bucket, key, data):
        self._must("PUT", f"/{bucket}/{key}", body=data)

    def get(self, bucket, key):
        """The object's bytes, or None if it is absent."""
        answer = self.request("GET", f"/{bucket}/{key}")
        assert answer.status == 200 or b"<Code>NoSuchKey<" in answer.body, answer
        return answer.body if answer.status == 200 else None

    def delete(self, bucket, key):
        self._must("DELETE", f"/{bucket}/{key}")

    def list(self, bucket, prefix=""):
        """The size of every object whose key starts with `prefix`, by its whole key."""
        sizes, query = {}, {"list-type": "2", "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self._must("GET", f"/{bucket}", query))
            for found in page.iterfind("{*}Contents"):
                sizes[found.findtext("{*}Key")] = int(found.findtext("{*}Size"))
            if page.findtext("{*}IsTruncated") != "true":
                return sizes
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def log(self):
        return (self._root / "log").read_text(errors="replace")

    def _command(self):
        flags = {"dir": self._root, "ip": "127.0.0.1", "ip.bind": "127.0.0.1"}
        flags |= {"master.telemetry": "false", "master.peers": "none"}  # so it holds no election
        flags |= {"volume.max": 10_000, "volume.minFreeSpace": 0}  # each bucket takes a volume
        flags |= {"s3": "true", "s3.config": "identities.json", "s3.port.iceberg": 0}
        flags |= {"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"}
        for name, (port, grpc_port) in self._ports.items():
            flags |= {f"{name}.port": port, f"{name}.port.grpc": grpc_port}
        return [WEED, "-logtostderr", "server", *(f"-{k}={v}" for k, v in flags.items())]

    def start(self):
        """After `kill`, this brings back every object that was acknowledged, on the same ports."""
        env = {"HOME": self._root, "TMPDIR": self._root, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        with (self._root / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command(), stdout=log, stderr=log, cwd=self._root, env=env
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            if self._is_ready():
                return
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"SeaweedFS did not start:\n{self.log()[-8000:]}")

    def _is_ready(self):
        """The gateway may answer before the master has heard from the server that has the data."""
        with suppress(OSError, http.client.HTTPException):
            if self.request("GET", "/").status == 200:
                topology = exchange(self._ports["master"][0], "GET", "/dir/status").body
                return f"127.0.0.1:{self._ports['volume'][0]}".encode() in topology
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()
        self._folder.cleanup()


REFUSALS = {
    "slow-down": (503, "SlowDown"),
    "too-many": (429, "TooManyRequests"),
    "internal": (500, "InternalError"),
    "timeout": (400, "RequestTimeout"),
    "denied": (403, "AccessDenied"),
    "quota": (403, "QuotaExceeded"),
    "full": (507, "InsufficientStorage"),
}


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict  # named in lower case
    port: int  # the client's, which tells its connections apart


class S3Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = Seen(self.command, self.path, headers, self.client_address[1])
        fault = self.server.fault_for(seen) if len(body) == size else "drop"
        answer = self.answer(seen, body, fault)
        self.close_connection = not answer or fault == "cut"
        if answer:
            self.reply(answer, len(answer.body) // 2 if fault == "cut" else None)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, seen, body, fault):
        if isinstance(fault, Answer):
            return fault
        if fault in REFUSALS:  # like S3's own, it echoes the request's headers
            status, code = REFUSALS[fault]
            xml = f"<Error><Code>{code}</Code><Message>{seen.headers}</Message></Error>"
            return Answer(status, {}, xml.encode())
        if fault == "stall":
            self.connection.recv(1)  # until the client hangs up
        if fault in ("stall", "drop"):
            return None
        assert fault in (None, "lose", "cut"), fault
        with suppress(OSError, http.client.HTTPException):
            answer = exchange(self.server.upstream, seen.method, seen.target, seen.headers, body)
            return None if fault == "lose" else answer
        return None

    def reply(self, answer, end):
        self.send_response_only(answer.status)
        for name, value in answer.headers.items():
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        if answer.status != 204:
            self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body[:end])

    def handle(self):
        with suppress(OSError):  # the client may hang up at any point
            super().handle()


class S3Proxy(ThreadingHTTPServer):
    """Relays to an S3 server, and records each request in `seen`. `tls` is a server's SSLContext.

    A request meets the next fault in `script`, or else `fault`, which may also be a function of
    its `Seen`. None lets it pass. These never reach the server: a name in REFUSALS, an Answer to
    give, "drop" to hang up, and "stall" to say nothing. After serving it, the proxy may "lose" the
    answer or "cut" its body short.
    """

    request_queue_size = 128

    def __init__(self, s3, tls=None):
        super().__init__(("127.0.0.1", 0), S3Relay)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.env = s3.env(self.url)
        self.upstream = s3.port
        self.script = []
        self.fault = None
        self.seen = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def fault_for(self, seen):
        with self._lock:
            self.seen.append(seen)
            fault = self.script.pop(0) if self.script else self.fault
        return fault(seen) if callable(fault) else fault

    def count(self, method=None):
        return sum(method in (None, seen.method) for seen in self.seen)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
