"""Calls the S3 client of core/store/s3, through s3_driver.c."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.server import BINARY

PROGRAM = BINARY.parent / "tests/blobs/s3_driver"


class Result(NamedTuple):
    status: str
    seconds: float
    detail: str
    lines: list


class Driver:
    """One client. Leaving the `with` block fails if an error or the log has shown a secret."""

    def __init__(self, url, env):
        if not PROGRAM.exists():
            pytest.skip("s3_driver is built only with the unit tests")
        self._secrets = [env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"], "Signature="]
        self._details = []
        self._folder = tempfile.TemporaryDirectory()
        self._root = Path(self._folder.name)
        with (self._root / ".log").open("wb") as log:
            self._process = subprocess.Popen(
                [PROGRAM, url, self._root],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | env,
                encoding="utf-8",
            )
        self.opened = self._result()

    def log(self):
        return (self._root / ".log").read_text()

    def _result(self):
        lines = []
        for line in self._process.stdout:
            if line.startswith("= "):
                _, status, seconds, detail = line[:-1].split(" ", 3)
                self._details.append(detail)
                return Result(status, float(seconds), detail, lines)
            lines.append(line[:-1])
        raise AssertionError(f"s3_driver ended:\n{self.log()}")

    def run(self, *commands):
        """Only the last of the commands may be one that gives a result."""
        print(*commands, sep="\n", file=self._process.stdin, flush=True)
        return self._result()

    def must(self, command):
        result = self.run(command)
        assert result.status == "ok", result.detail
        return result.lines

    def put(self, objects):
        for key, data in objects.items():
            (self._root / key).write_bytes(data)
        return self.run(f"put {' '.join(objects)}")

    def get(self, ranges):
        """The bytes at each key's (offset, size), or None if the object is absent."""
        words = [f"{key}:{offset}:{size}" for key, (offset, size) in ranges.items()]
        counts = self.must(f"get {' '.join(words)}")
        return {
            key: None if count == "-1" else (self._root / key).read_bytes()
            for key, count in zip(ranges, counts, strict=True)
        }

    def list(self, page_size=1000):
        """The (key, age) of each visit."""
        pairs = (line.split(" ", 1) for line in self.must(f"list {page_size}"))
        return [(key, int(age)) for age, key in pairs]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate(timeout=60)
        shown = "\n".join([self.log(), *self._details])
        self._folder.cleanup()
        assert self._process.returncode == 0, shown
        assert not any(secret and secret in shown for secret in self._secrets), shown
