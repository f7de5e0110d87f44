"""The Client, Session and Program classes."""

from __future__ import annotations

import json
import math
import ssl
from collections.abc import Mapping, Sequence
from functools import reduce
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensord import _arguments as to
from tensord._assignment import keep_indices, keep_unused
from tensord._calls import CallResults, call_step, define
from tensord._connections import Connections, Progress, Request
from tensord._errors import NotFoundError
from tensord._expression import Expression, Operand, Scope
from tensord._files import FileOrPath, ReadOptions, contents_of, query_of
from tensord._graph import EVERYTHING, Plan, Step, Value, tick
from tensord._history import Histories, histories_of, targets
from tensord._library import Library
from tensord._loops import shorten
from tensord._mixed import Mixed
from tensord._records import (
    Descriptor,
    FileDescriptor,
    Imported,
    OnProfile,
    ProgramInfo,
    SessionInfo,
)
from tensord._remote import Remote, Runner, explaining, list_all
from tensord._results import Results
from tensord._safetensors import Array, unpack
from tensord._stored import Holder, InProgram, InSession, Named, Stored
from tensord._transport import Ticket, Transport, parse_json, segment
from tensord._variables import Computed, Variable

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Added to the socket timeout, so that the server reports a missed deadline first.
_GRACE_SECONDS = 10


class Client(Runner):
    """A tensord server. Threads may share one, and so may forked processes.

    `retries` is how often to retry while the server is unavailable. `timeout` is a request's
    deadline in seconds, if below the server's. `device` is for expressions that use no session.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8080",
        *,
        token: str | None = None,
        retries: int = 4,
        timeout: float = 300,
        device: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
    ) -> None:
        connections = Connections(url, timeout + _GRACE_SECONDS, ssl_context)
        run_path = f"/v1/run?device={quote(device, safe='')}" if device else "/v1/run"
        super().__init__(Transport(connections, token, retries, timeout), run_path, Histories())
        self._account = (url.rstrip("/"), token)
        self._patience = (retries, timeout)

    def session(
        self,
        name: str | None = None,
        *,
        durable: bool | None = None,
        ttl_seconds: float | EllipsisType | None = ...,
        device: str | None = None,
    ) -> Session:
        """Finds a session or creates it, under a random name if none is given."""
        settings: dict[str, object] = {"durable": durable, "device": device}
        if ttl_seconds is not ...:
            settings["ttl_seconds"] = ttl_seconds
        method, path = ("POST", "") if name is None else ("PUT", f"/{segment(name)}")
        body = [memoryview(json.dumps(settings).encode())]
        reply = self._transport.send(Request(method, f"/v1/sessions{path}", body=body), Ticket())
        return self.existing_session(parse_json(reply)["name"])

    def existing_session(self, name: str) -> Session:
        """Refers to a session without a request, so it works with a read-only token."""
        return Session(self._transport, name, histories_of(self._account, name))

    def delete_session(self, name: str) -> None:
        request = Request("DELETE", f"/v1/sessions/{segment(name)}")
        with histories_of(self._account, name).own.recording(None):
            self._transport.send(request, Ticket())

    def sessions(self) -> list[SessionInfo]:
        return list(map(SessionInfo._of, list_all(self._transport, "/v1/sessions", "sessions")))

    def info(self) -> dict[str, Any]:
        return dict(parse_json(self._transport.send(Request("GET", "/v1/info"))))

    def close(self) -> None:
        """Closes the idle connections."""
        self._transport.connections.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _scope_of(self, wanted: Sequence[Expression]) -> Scope:
        scopes: list[Scope] = [each._scope for each in wanted if isinstance(each, Expression)]
        return reduce(Scope._join, [self, *scopes])


class Session(Library, Holder):
    """`session[name]` is a stored tensor. Assigning stores an array."""

    _writes_at_once = True

    def __init__(self, transport: Transport, name: str, histories: Histories) -> None:
        self.name = self._session_name = name
        self._info: SessionInfo | None = None
        self._path = f"/v1/sessions/{segment(name)}"
        super().__init__(transport, f"{self._path}/run", histories, name)

    def put(
        self,
        name: str,
        value: Operand,
        *,
        dtype: DTypeLike | None = None,
        on_upload: Progress | None = None,
        idempotency_key: str | None = None,
    ) -> Descriptor:
        """Stores an array or an expression's result, converting to `dtype` if that is given."""
        writes = [self._storing(name, value, dtype)]
        _, stored = self._execute((), writes, on_upload=on_upload, ticket=Ticket(idempotency_key))
        return stored[name]

    def put_file(
        self,
        name: str,
        path: FileOrPath,
        *,
        on_upload: Progress | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> FileDescriptor:
        """Stores the one tensor of a file, or a CSV file as a matrix. `path` may be its bytes."""
        target = f"{self._path}/tensors/{segment(name)}{query_of(options)}"
        request = Request("PUT", target, body=contents_of(path), on_upload=on_upload)
        with self._histories.own.recording({name: True}):
            reply = self._transport.send(request, Ticket(idempotency_key))
        return FileDescriptor._of(parse_json(reply))

    def import_file(
        self,
        path: FileOrPath,
        *,
        on_upload: Progress | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Imported:
        """Stores every tensor of a safetensors or npz file, or every column of CSV; or none."""
        target = f"{self._path}/tensors{query_of(options)}"
        request = Request("POST", target, body=contents_of(path), on_upload=on_upload)
        with self._histories.own.recording_any() as written:
            stored = Imported(parse_json(self._transport.send(request, Ticket(idempotency_key))))
            written += [EVERYTHING, *(each.name for each in stored)]
        return stored

    def get_file(self, name: str, format: str) -> bytes:
        """Downloads a tensor as a file: "csv", "npy", "npz", "safetensors" or "json"."""
        return self._file_at(f"{self._path}/tensors/{segment(name)}", format)

    def export_file(self, format: Literal["csv", "npz", "safetensors"]) -> bytes:
        """Downloads every tensor as one file. For CSV, they must be vectors of one length."""
        return self._file_at(f"{self._path}/tensors", format)

    def export(self, *, on_download: Progress | None = None) -> dict[str, Array]:
        """Downloads every tensor and stored program, from one snapshot of the session."""
        path = f"{self._path}/tensors?format=safetensors"
        return unpack(self._transport.send(Request("GET", path, on_download=on_download)).body)[0]

    def describe(self, name: str) -> Descriptor:
        request = Request("HEAD", f"{self._path}/tensors/{segment(name)}?format=raw")
        try:
            headers = self._transport.send(request).headers
        except NotFoundError as error:
            error.detail = f"session {self.name!r} has no tensor {name!r}, or does not exist"
            raise
        dtype = headers["Tensor-Dtype"]
        shape = tuple(map(int, headers["Tensor-Shape"].replace(",", " ").split()))
        size = math.prod(shape) * np.dtype(dtype).itemsize
        version = headers["ETag"].split('"')[1]
        return Descriptor(name, dtype, shape, size, version)

    def tensors(self) -> list[Descriptor]:
        listed = list_all(self._transport, f"{self._path}/tensors", "tensors")
        return list(map(Descriptor._of, listed))

    def info(self) -> SessionInfo:
        return SessionInfo._of(parse_json(self._transport.send(Request("GET", self._path))))

    def program(self, *, idempotency_key: str | None = None) -> Program:
        """Starts a program, whose writes and reads run as one atomic request."""
        return Program(self, idempotency_key)

    def __contains__(self, name: str) -> bool:
        try:
            self.describe(name)
        except NotFoundError:
            return False
        return True

    def _file_at(self, path: str, format: str) -> bytes:
        return bytes(self._transport.send(Request("GET", f"{path}?format={quote(format)}")).body)

    def _first_info(self) -> SessionInfo:
        """The session as it was when this was first called."""
        self._info = self._info or self.info()
        return self._info

    def _sessions(self) -> Sequence[Session]:
        return [self]

    def _mix(self, other: Scope) -> Scope:
        return Mixed(self, other)

    def _named(self, name: str) -> Named:
        return InSession(self, name, self._histories)

    def _hold(self, expression: Expression) -> None:
        self._histories.own.held[id(expression)] = expression

    def _prepare_assignment(self, target: Variable, assigned: object, replaces: bool) -> None:
        if not isinstance(target, InSession):
            return
        is_one_of_many = keep_unused(self._histories.own.held, target, replaces, self._download)
        if is_one_of_many and isinstance(assigned, Value):
            keep_indices(assigned, target, self._download)

    def _download(self, value: Value) -> Array:
        runner = value.scope.runner() if isinstance(value.scope, Mixed) else self
        return runner._compute([value])[0]

    def _check_assignable(self, value: Operand) -> None:
        if isinstance(value, Expression) and not value._is_assignable:
            raise TypeError(
                "store an expression with put(name, expression), "
                "or several that depend on each other by assigning them in a program"
            )

    def _to_store(self, data: ArrayLike) -> Value:
        return Value(to.array(data, copy=False))  # It is sent at once, so needs no copy.

    def _write(self, step: Step) -> None:
        self._execute(writes=[step])

    def _require(self, check: Value) -> None:
        self._compute([check])


class Program(Remote, Holder):
    """An atomic request, sent by `run`. Each step sees the writes that were made before it."""

    _is_program = True

    def __init__(self, session: Session, idempotency_key: str | None) -> None:
        super().__init__(session._transport, session._run_path, session._histories, session.name)
        self.stored: dict[str, Descriptor] = {}
        """The descriptors of the tensors that the program wrote, once it has run."""
        self._session, self._session_name = session, session.name
        self._writes: list[Step] = []
        self._checks: list[Expression] = []
        self._variables: dict[str, InProgram] = {}
        self._conditions: dict[str, str | None] = {}
        self._ticket = Ticket(idempotency_key)
        self._was_sent = self._has_run = False

    def require(self, name: str, version: str | None) -> None:
        """Makes the run fail unless a tensor has this version, or with None, is absent."""
        self._check_unsent()
        self._conditions[name] = version

    def call(self, name: str, inputs: Mapping[str, Operand] | None = None) -> CallResults:
        """Adds a call of a stored program, which may write. It runs whether or not it is used."""
        step = call_step(name, inputs)
        results = CallResults(step, self)
        self._write(step)
        for variable in self._variables.values():
            variable.written = tick()
        return results

    def save(
        self,
        name: str,
        results: Expression | Mapping[str, Expression] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> ProgramInfo:
        """Stores the writes and these results as a program of the session, and runs nothing."""
        plan, source = define(self, results, self._writes, self._checks, self._conditions)
        with explaining(plan):
            return self._session.put_program(name, source, idempotency_key=idempotency_key)

    def run(
        self,
        *wanted: Expression,
        on_upload: Progress | None = None,
        on_download: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Array, ...]:
        """Applies the writes and computes the expressions. A failed run is safe to repeat."""
        if self._has_run:
            raise TypeError("this program has run; make another")
        try:
            values, self.stored = self._execute(
                (*wanted, *self._checks),
                self._writes,
                self._conditions,
                on_upload=on_upload,
                on_download=on_download,
                on_profile=on_profile,
                ticket=self._ticket,
            )
        finally:
            self._was_sent = True
        self._has_run = True
        return Results(values[: len(wanted)])

    def _plan(self, wanted: Sequence[Value], writes: Sequence[Step], key: str | None) -> Plan:
        plan = super()._plan(wanted, writes, key)
        # A repeat is not shortened: its steps may depend on writes that the session lacks.
        is_shortened = not self._was_sent and shorten(plan, self._session._compute)
        return Plan(wanted, writes) if is_shortened else plan

    def _writes_before(self, value: Value) -> Sequence[Step]:
        self._check_unsent()
        read = {each.name for each in Plan([value]).reads()}
        has_call = any(step.op == "call" for step in self._writes)
        return self._writes if has_call or read & {EVERYTHING, *targets(self._writes)} else ()

    def _check_assignable(self, value: Operand) -> None:
        # A program cannot change another session's tensor.
        if isinstance(value, Stored) and value._home._session_name == self._session_name:
            name = repr(value.name)
            raise TypeError(f"assign program[{name}].clone(), since {name} may change meanwhile")

    def _check_unsent(self) -> None:
        if self._was_sent:
            raise TypeError("this program was sent already, so cannot be used; make another")

    def _write(self, step: Step) -> None:
        self._check_unsent()
        for name, is_replaced in targets([step]).items():
            if is_replaced and name in self._variables:
                self._variables.pop(name).replace(step)
        self._writes.append(step)

    def _require(self, check: Value) -> None:
        self._checks.append(Expression(Computed(check), self))

    def _named(self, name: str) -> Named:
        return self._variables.setdefault(name, InProgram(self, name))
