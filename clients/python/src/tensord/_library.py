"""A session's stored programs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensord._calls import CallResults, call_step, define
from tensord._connections import Progress, Request
from tensord._expression import Expression, Operand
from tensord._files import FileOrPath, contents_of
from tensord._graph import EVERYTHING, Operands, Read, Step, Value, plain
from tensord._records import OnProfile, ProgramInfo
from tensord._remote import Runner, explaining, list_all
from tensord._safetensors import Array, pack
from tensord._transport import Ticket, parse_json, segment

Formulas = Expression | Mapping[str, Expression] | tuple[Expression, ...]


def _is_formulas(source: object) -> bool:
    if isinstance(source, Mapping):
        return any(isinstance(each, Expression) for each in source.values())
    return isinstance(source, Expression | tuple | list)


class Library(Runner):
    """The part of Session that stores and calls programs."""

    name: str
    _path: str

    def put_program(
        self,
        name: str,
        source: Formulas | Mapping[str, Any] | FileOrPath,
        *,
        on_upload: Progress | None = None,
        idempotency_key: str | None = None,
    ) -> ProgramInfo:
        """Stores formulas, a program's JSON as a dict, or an ONNX or JSON file or its bytes."""
        if _is_formulas(source):
            plan, program = define(self, source)
            with explaining(plan):
                return self.put_program(
                    name, program, on_upload=on_upload, idempotency_key=idempotency_key
                )
        file: Any = source
        if isinstance(source, Mapping):
            file = json.dumps(dict(source), default=plain).encode()
        request = Request("PUT", self._path_of(name), {}, contents_of(file), on_upload)
        with self._histories.own.recording_any() as written:
            reply = self._transport.send(request, Ticket(idempotency_key))
            stored = ProgramInfo._of(parse_json(reply))
            written += [EVERYTHING, *stored.weights]
        return stored

    def programs(self) -> list[ProgramInfo]:
        listed = list_all(self._transport, f"{self._path}/programs", "programs")
        return list(map(ProgramInfo._of, listed))

    def describe_program(self, name: str) -> ProgramInfo:
        reply = self._transport.send(Request("GET", self._path_of(name)))
        return ProgramInfo._of(parse_json(reply))

    def delete_program(self, name: str) -> None:
        """Deletes a stored program, and a model's weights."""
        with self._histories.own.recording({EVERYTHING: True}):
            self._transport.send(Request("DELETE", self._path_of(name)), Ticket())

    def call(
        self,
        name: str,
        inputs: Mapping[str, Operand] | None = None,
        *,
        results: Sequence[str] | None = None,
        on_upload: Progress | None = None,
        on_download: Progress | None = None,
        on_profile: OnProfile | None = None,
        idempotency_key: str | None = None,
    ) -> dict[str, Array]:
        """Runs a stored program now, once. Returns its results by name, or just these `results`."""
        step, ticket = call_step(name, inputs), Ticket(idempotency_key)
        results = [results] if isinstance(results, str) else results
        if not any(isinstance(each.source, Step) for each in step.operands()):
            body = self._body_of(step, results)
            request = Request("POST", self._path_of(name), {}, body, on_upload, on_download)
            return self._post(request, ticket, True, on_profile)[0]

        # Only `run` can compute an argument, and it must be told the results' names.
        names = list(self.describe_program(name).results if results is None else results)
        called = CallResults(step, self)
        arrays, _ = self._execute(
            [called[each] for each in names],
            [step],
            on_upload=on_upload,
            on_download=on_download,
            on_profile=on_profile,
            ticket=ticket,
        )
        return dict(zip(names, arrays, strict=True))

    def lazy_call(self, name: str, inputs: Mapping[str, Operand] | None = None) -> CallResults:
        """Makes a stored program's results into expressions. The program must not write."""
        step = call_step(name, inputs, self.name)
        step.check = Value(Read(self.name, EVERYTHING, self._histories, self._histories.own), self)
        return CallResults(step, self)

    def _body_of(self, call: Step, results: Sequence[str] | None) -> list[memoryview]:
        self._plan((), [call], None)  # Refuses parameters, and the tensors of other clients.
        arguments = call.params["inputs"]
        assert isinstance(arguments, Operands) and arguments.names is not None
        arrays, inputs = {}, {}
        for name, argument in zip(arguments.names, arguments.items, strict=True):
            source = argument.source if isinstance(argument, Value) else argument
            if isinstance(source, np.ndarray):
                arrays[name] = source
            else:
                inputs[name] = source.operand(self.name) if isinstance(source, Read) else source
        request = {"inputs": inputs} | ({} if results is None else {"return": list(results)})
        return pack(arrays, {"request": json.dumps(request)})

    def _path_of(self, program: str) -> str:
        return f"{self._path}/programs/{segment(program)}"
