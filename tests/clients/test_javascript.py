"""Runs the JavaScript client's tests under Node, against the real server."""

import os
import subprocess
from pathlib import Path

import pytest

# Makes the client take Node for another runtime, in which it uses fetch.
DISGUISE = "Object.defineProperty(globalThis, 'navigator', { value: { userAgent: 'Other' } })"


@pytest.fixture
def run_node(server, proxy, secure):
    url, certificate, token = secure
    urls = {"SERVER_URL": server.url, "PROXY_URL": proxy.url, "SECURE_URL": url, "TOKEN": token}

    def run(name, *flags):
        trust = {"NODE_EXTRA_CA_CERTS": str(certificate)} if name in ("tensor", "large") else {}
        command = ["node", *flags, Path(__file__).with_name("js") / f"{name}.mjs"]
        ran = subprocess.run(
            command, env=os.environ | urls | trust, capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr

    return run


@pytest.mark.parametrize(
    "name", ["tensor", "expressions", "meaning", "describe", "sessions", "transport", "large"]
)
def test_under_node(run_node, name):
    run_node(name)


def test_with_fetch(run_node):
    chosen = "--test-name-pattern=progress|chunks|small put|callback|redirect|silence|abort"
    run_node("transport", chosen, "--import", f"data:text/javascript,{DISGUISE}")
