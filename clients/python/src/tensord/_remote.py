"""The scopes that can send a program."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any
from urllib.parse import quote

from tensord._connections import Progress, Request
from tensord._descriptions import describe, has_free_sizes
from tensord._errors import FailedCheckError, InvalidRequestError, TensordError
from tensord._expression import Expression, Scope
from tensord._graph import Aspect, Plan, Step, TensorType, Value
from tensord._history import Histories, targets
from tensord._loops import shorten
from tensord._records import Descriptor, OnProfile
from tensord._results import Results
from tensord._safetensors import MEDIA_TYPE, Array, unpack
from tensord._transport import Ticket, Transport, parse_json


def list_all(
    transport: Transport, path: str, key: str, after: str | None = None
) -> Iterator[dict[str, Any]]:
    while True:
        query = f"?after={quote(after, safe='')}" if after else ""
        page = parse_json(transport.send(Request("GET", path + query)))
        yield from page[key]
        if not (after := page["next"]):
            return


@contextmanager
def explaining(plan: Plan) -> Iterator[None]:
    """Sets an error's `op`, or replaces the error if the failed step was a client's check."""
    try:
        yield
    except TensordError as error:
        if error.step is None or error.step >= len(plan.steps):
            raise
        failed = plan.steps[error.step]
        error.op = failed.op
        if failed.refusal and isinstance(error, InvalidRequestError):
            raise FailedCheckError(failed.refusal, failed.time) from error
        raise


class Remote(Scope):
    """A scope that can send a program."""

    def __init__(
        self, transport: Transport, run_path: str, histories: Histories, session: str | None = None
    ) -> None:
        super().__init__(transport, frozenset(() if session is None else (session,)))
        self._runs_in = session
        self._transport = transport
        self._run_path = run_path
        self._histories = histories

    def _execute(
        self,
        wanted: Sequence[Expression] = (),
        writes: Sequence[Step] = (),
        conditions: Mapping[str, str | None] | None = None,
        *,
        on_upload: Progress | None = None,
        on_download: Progress | None = None,
        on_profile: OnProfile | None = None,
        ticket: Ticket | None = None,
    ) -> tuple[Results, dict[str, Descriptor]]:
        """Returns the values of `wanted`, and the descriptors of the tensors that were written."""
        for each in wanted:
            if not isinstance(each, Expression):
                raise TypeError(f"run() takes expressions, but got a {type(each).__name__}")
        ticket = (ticket or Ticket()) if writes else None
        plan = self._plan([each._read() for each in wanted], writes, ticket.key if ticket else None)
        arrays, stored = self._send(plan, conditions, ticket, on_upload, on_download, on_profile)
        for name, descriptor in stored.items():
            self._histories.own.record_rank(name, len(descriptor.shape))
        return arrays, stored

    def _own_plan(self, wanted: Sequence[Value], writes: Sequence[Step]) -> Plan:
        for value in (*wanted, *(operand for step in writes for operand in step.operands())):
            self._check(value)
        return Plan(wanted, writes)

    def _plan(self, wanted: Sequence[Value], writes: Sequence[Step], key: str | None) -> Plan:
        plan = self._own_plan(wanted, writes)
        if unbound := plan.parameters():
            raise TypeError(
                f"the parameter {unbound[0].name!r} has no value; store the formula, and call it"
            )
        self._check_reads(plan, key)
        return plan

    def _check_reads(self, plan: Plan, key: str | None = None) -> None:
        for read in plan.reads():
            if read.histories:  # A program's reads happen when it runs, so cannot be stale.
                read.histories.own.check(read, key if read.session == self._runs_in else None)

    def _writes_before(self, value: Value) -> Sequence[Step]:
        return ()

    def _describe(self, value: Value, aspect: Aspect) -> TensorType:
        # Arrays are sent, and earlier steps repeated, only if the shape depends on elements.
        for by_type in (True, False):
            plan = Plan([value], self._writes_before(value), by_type)
            self._check_reads(plan)
            free = next(filter(has_free_sizes, plan.parameters()), None)
            if free and aspect == "shape":
                raise TypeError(
                    f"this needs a shape, but the parameter {free.name!r} has free sizes"
                )
            if aspect == "shape" and not by_type and not plan.parameters():
                plan.fix_seeds(None)  # Another draw could have another shape.
            with explaining(plan):
                found = describe(self._transport, plan, self._runs_in, may_compute=not by_type)
            if found:
                may_vary = free or (not by_type and any(step.may_reseed for step in plan.steps))
                value.type = None if may_vary else found
                return found
        raise TypeError("this shape depends on elements that are not known until the program runs")

    def _send(
        self,
        plan: Plan,
        conditions: Mapping[str, str | None] | None = None,
        ticket: Ticket | None = None,
        on_upload: Progress | None = None,
        on_download: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Results, dict[str, Descriptor]]:
        plan.fix_seeds(ticket.key if ticket else None)
        body, returned = plan.compile(self._runs_in, conditions or {})
        request = Request("POST", self._run_path, {}, body, on_upload, on_download)
        names, history = targets(plan.writes), self._histories.own
        reads = (read for read in plan.reads() if read.session == self._runs_in)
        recording = history.recording(names, ticket.key, reads) if ticket else nullcontext()
        has_call = any(step.op == "call" for step in plan.writes)
        with explaining(plan), recording:
            arrays, stored = self._post(request, ticket, has_call, on_profile)
        return Results(arrays[name] for name in returned), stored

    def _post(
        self, request: Request, ticket: Ticket | None, has_call: bool, on_profile: OnProfile | None
    ) -> tuple[dict[str, Array], dict[str, Descriptor]]:
        """Sends a run or a call. Only its reply tells what a stored program wrote."""
        request.headers = {"Content-Type": MEDIA_TYPE, "Accept": MEDIA_TYPE}
        if on_profile:
            request.path += f"{'&' if '?' in request.path else '?'}profile=true"
        history, key = self._histories.own, ticket.key if ticket else None
        with history.recording_any(key) if has_call else nullcontext(list[str]()) as written:
            arrays, metadata = unpack(self._transport.send(request, ticket).body)
            stored = json.loads(metadata["stored"])
            if has_call:
                written += [*stored, *json.loads(metadata.get("deleted", "[]"))]
        if on_profile:
            on_profile(json.loads(metadata["profile"]))
        return arrays, {name: Descriptor._of(each) for name, each in stored.items()}


class Runner(Remote):
    """The base of Client and Session, whose expressions can be computed directly."""

    def run(
        self,
        *wanted: Expression,
        on_upload: Progress | None = None,
        on_download: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Array, ...]:
        """Computes several expressions in one request, from one snapshot of each session."""
        return self._scope_of(wanted)._evaluate(wanted, on_download, on_upload, on_profile)

    def _scope_of(self, wanted: Sequence[Expression]) -> Scope:
        """The scope in which `run` computes these expressions."""
        return self

    def _evaluate(
        self,
        wanted: Sequence[Expression],
        on_download: Progress | None = None,
        on_upload: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Array, ...]:
        return self._execute(
            wanted, on_upload=on_upload, on_download=on_download, on_profile=on_profile
        )[0]

    def _plan(self, wanted: Sequence[Value], writes: Sequence[Step], key: str | None) -> Plan:
        plan = super()._plan(wanted, writes, key)
        return Plan(wanted, writes) if shorten(plan, self._compute) else plan

    def _compute(self, wanted: Sequence[Value]) -> Sequence[Array]:
        return self._send(super()._plan(wanted, (), None))[0]
