"""A whole job, as one request to tensord and as functions for its peers."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.dialects import TENSORD
from bench.gpu_operands import Operand
from bench.harness import Peer, download, mismatch, pick, serving_on
from bench.service import Json, Service
from tensord import Client, Expression, Session
from tensord._graph import Plan
from tensord._safetensors import unpack

RESULT = "result"

Tensors = Mapping[str, Any]
# A peer's form of a job. It takes the library, or its dialect, and the operands. Results that
# tensord returns are a sequence: values, and then any indices. A form for FAISS or ONNX Runtime
# builds its index or model, and returns the call to time.
Function = Callable[[Any, Tensors], Any]


def traced(results: Callable[[Session], Sequence[Expression]]) -> Json:
    """The program that the Python client would send for `results`. Nothing is sent."""
    session = Client().existing_session("bench")
    body, _ = Plan([each._read() for each in results(session)]).compile(session.name, {})
    _, metadata = unpack(memoryview(b"".join(body)))
    program = json.loads(metadata["request"])
    return {"steps": program["steps"], "return": program["return"]}


def stored(formula: Callable[[Session], Expression], name: str = RESULT) -> Json:
    """The program that stores a formula's result, as `session.put` does."""
    program = traced(lambda session: [formula(session)])
    return {
        "steps": [*program["steps"], {"op": "clone", "input": program["return"][0], "out": name}]
    }


def derived(**formulas: Callable[[Session], Expression]) -> Callable[[Service], None]:
    """A set-up that stores each formula's result as an operand."""

    def set_up(service: Service) -> None:
        for name, formula in formulas.items():
            service.post("run", stored(formula, name))

    return set_up


@dataclass(frozen=True)
class Job:
    operands: dict[str, Operand]
    program: Json  # returns its results if they are small, and otherwise stores RESULT
    torch: Function
    tolerance: float = 1e-4
    # Stores what is not a generated operand. Peers must then copy their operands from the server.
    set_up: Callable[[Service], object] | None = None
    other_forms: tuple[tuple[str, Function], ...] = ()

    def also(self, form: Function, *peers: str) -> "Job":
        """Adds a form for some peers. Each is timed on the fastest of its forms."""
        return replace(self, other_forms=(*self.other_forms, *((peer, form) for peer in peers)))

    def forms_for(self, peer: str) -> list[Function]:
        return [form for owner, form in [("torch", self.torch), *self.other_forms] if owner == peer]

    def store_operands(self, service: Service) -> None:
        for name, operand in self.operands.items():
            service.post("run", operand.program(name))
        if self.set_up:
            self.set_up(service)

    def make_operands(self, peer: Peer, binary: Path) -> Tensors:
        """What `set_up` stores is copied from a server, which is started for that."""
        if not self.set_up:
            made = self.operands.items()
            return {name: operand.make(name, peer.library, peer.device) for name, operand in made}
        with serving_on("cpu", binary) as service, service.session():
            self.store_operands(service)
            arrays = download(service.address).items()
        return {name: peer.library.asarray(array, device=peer.device) for name, array in arrays}

    def request(self, service: Service) -> Callable[[], Any]:
        return service.prepare("run", self.program)

    def call(self, peer: Peer, tensors: Tensors, form: Function | None = None) -> Callable[[], Any]:
        """A PyTorch call that synchronizes, and copies to the host what tensord would return."""
        function, downloads = form or self.torch, "return" in self.program

        def run() -> Any:
            result = function(peer.library, tensors)
            if downloads:
                result, *_ = (each.cpu() for each in result)
            else:
                peer.synchronize()
            return result

        return run

    def mismatch(self, service: Service, expected: Any) -> str:
        reply = self.request(service)()
        if "return" not in self.program:
            return mismatch(partial(pick, service, RESULT), expected, self.tolerance)
        ours = np.ravel(reply["results"][self.program["return"][0]]["data"])
        return mismatch(ours.take, expected, self.tolerance)


def written_alike(
    formula: Function, operands: Tensors, *peers: str, tolerance: float = 1e-4
) -> Job:
    """A job that stores the result of one formula, which serves tensord, PyTorch and `peers`."""
    program = stored(partial(formula, TENSORD))
    return Job(dict(operands), program, formula, tolerance).also(formula, *peers)
