"""Processes that call functions on request, and can be ended one at a time."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any


def serve(connection: Connection) -> None:
    with suppress(EOFError):
        while True:
            function, arguments = connection.recv()
            try:
                reply = function(*arguments)
            except Exception as failure:
                reply = RuntimeError(repr(failure))  # since not every exception can be pickled
            connection.send(reply)


class Worker:
    """A worker process, spawned since a forked one cannot use CUDA. Results come in call order."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=[theirs], daemon=True)
        self._process.start()
        theirs.close()

    def submit(self, function: Callable[..., object], *arguments: object) -> None:
        self._connection.send((function, arguments))

    def result(self, timeout: float) -> Any:
        """Returns the next result. Ends a late worker, which would disturb the next measurement."""
        if not self._connection.poll(max(timeout, 0)):
            self.end()
            raise TimeoutError("the worker ran out of time")
        reply = self._connection.recv()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def call(self, timeout: float, function: Callable[..., object], *arguments: object) -> Any:
        self.submit(function, *arguments)
        return self.result(timeout)

    @property
    def pid(self) -> int:
        assert self._process.pid is not None
        return self._process.pid

    def end(self) -> None:
        self._process.kill()


@contextmanager
def workers(count: int) -> Iterator[list[Worker]]:
    started = [Worker() for _ in range(count)]
    try:
        yield started
    finally:
        for worker in started:
            worker.end()
