"""Starts the real binary on a free loopback port."""

import os
import tempfile
from pathlib import Path

from tests.support.client import Client
from tests.support.launcher import ServerProcess, memory_of

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "build" / "tensord")).resolve()
LAUNCHER = os.environ.get("TEST_LAUNCHER", "").split()  # such as an emulator
SANITIZED = bool(os.environ.get("TEST_SANITIZED"))


class Server:
    """A running tensord. Leaving the `with` block fails unless it exits cleanly."""

    def __init__(self, *flags, env=None, store="memory", launcher=LAUNCHER):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
        self._folder = tempfile.TemporaryDirectory()
        folder = Path(self._folder.name)
        self._running = ServerProcess(
            [*launcher, BINARY, "--port", 0, "--store", store, *flags],
            folder / "log",
            cwd=folder,
            env=inherited | (env or {}),
            start_timeout=60,
        )
        self.process, self.port = self._running.process, self._running.port
        self.url = f"http://127.0.0.1:{self.port}"

    def log(self):
        return self._running.log()

    def client(self, token=None):
        return Client(self.port, token)

    def memory(self, field):
        return memory_of(self.process.pid, field)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        code = self._running.stop(timeout=60)
        log = self.log()
        self._folder.cleanup()
        assert code == 0, f"tensord exited with {code}:\n{log[-8000:]}"
