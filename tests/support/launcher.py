"""Starts a server and waits for it to listen. The tests and the benchmarks share it."""

import re
import subprocess
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

# tensord logs "listening on URL", and Uvicorn "running on URL".
_ADDRESS = re.compile(r"(?:listening|running) on https?://(\S+):(\d+)\D")


class ServerProcess:
    """A server that has logged its address. The caller must stop or kill it."""

    def __init__(
        self,
        command: Iterable[object],
        log: Path,
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        start_timeout: float | None = None,
    ) -> None:
        arguments = list(map(str, command))
        # The log is a file, because a pipe that nobody reads would block the server once full.
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(arguments, cwd=cwd, env=env, stdout=file, stderr=file)
        try:
            self.host, self.port = self._await_address(start_timeout)
        except BaseException:
            self.kill()
            raise

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def stop(self, timeout: float | None = None) -> int:
        """Sends SIGTERM and returns the exit status. Past `timeout`, kills it and raises."""
        self.process.terminate()
        try:
            return self.process.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _await_address(self, timeout: float | None) -> tuple[str, int]:
        start = time.monotonic()
        while self.process.poll() is None:
            if found := _ADDRESS.search(self.log()):
                return found[1], int(found[2])
            if timeout is not None and time.monotonic() - start > timeout:
                break
            time.sleep(0.001)
        raise RuntimeError(f"the server did not start:\n{self.log()}")


def memory_of(pid: int, field: str) -> int:
    """A figure of /proc/PID/status, such as VmHWM or VmRSS, in bytes."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024
