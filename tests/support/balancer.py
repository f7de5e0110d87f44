"""A real HAProxy with the shipped configuration."""

import csv
import os
import shutil
import subprocess
import time
from contextlib import closing, suppress

from tests.support.client import Client
from tests.support.ports import free_port
from tests.support.server import ROOT

HAPROXY = [shutil.which("haproxy") or "/usr/sbin/haproxy", "-db", "-n", "256"]
CONFIGURATION = ROOT / "deploy/haproxy/haproxy.cfg"
REPLICAS = ["tensord-1", "tensord-2", "tensord-3"]


def wait_until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class Balancer:
    """HAProxy in front of three loopback ports."""

    def __init__(self, ports):
        self.port, self._status_port = free_port(), free_port()
        variables = {f"REPLICA_{number}": port for number, port in enumerate(ports, 1)}
        variables |= {"BALANCER_BIND": self.port, "STATUS_BIND": self._status_port}
        env = os.environ | {name: f"127.0.0.1:{port}" for name, port in variables.items()}
        self._process = subprocess.Popen([*HAPROXY, "-f", CONFIGURATION], env=env)

    def await_state(self, state, *names):
        for name in names:
            wait_until(lambda name=name: self._states().get(name) == state, f"{name} is {state}")

    def _states(self):
        assert self._process.poll() is None, "HAProxy has exited"
        with suppress(ConnectionRefusedError), closing(Client(self._status_port)) as client:
            rows = csv.DictReader(client.request("GET", "/stats;csv").body.decode().splitlines())
            return {row["svname"]: row["status"] for row in rows}
        return {}

    def close(self):
        self._process.terminate()
        self._process.wait()
