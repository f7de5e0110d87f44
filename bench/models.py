"""Imported ONNX models, against ONNX Runtime and against tensord's own ops."""

import json
import re
import socket
import statistics
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import safetensors.numpy

from bench.checks import agree
from bench.model_files import EPSILON, HEAD_SIZE, WIDTH, model_file, rows
from bench.onnx_forms import session_of
from bench.report import Report, machine
from bench.service import SESSION, Array, Json, Service
from bench.serving import behind_uvicorn, first_reply, under_load
from bench.timing import Action, medians, warmed_up

Arrays = dict[str, Array]

PROGRAM = f"{SESSION}/programs/model"
BURST_MS = 300
CLIENTS, LOAD_SECONDS = 16, 2
RATE = f"{CLIENTS} clients sending single rows to a small network"


def normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def sentences(count: int, tokens: int) -> Arrays:
    """The first is whole, and the others end in padding of up to half their length."""
    random = np.random.default_rng(0)
    lengths = np.linspace(tokens, tokens // 2, count)[:, None]
    mask = (np.arange(tokens) < lengths).astype(np.int64)
    ids = random.integers(1000, 30_000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def images(count: int) -> Arrays:
    return {"images": normal(count, 3, 224, 224)}


def table() -> Arrays:
    return {"X": rows(10_000, seed=0)}


def heads(count: int, tokens: int) -> Arrays:
    hidden = 1 - sentences(count, tokens)["attention_mask"][:, None, None]
    q, k, v = normal(3, count, WIDTH // HEAD_SIZE, tokens, HEAD_SIZE)
    return {"q": q, "k": k, "v": v, "mask": hidden.astype(np.float32) * -10_000}


def close(ours: Array, theirs: Array) -> bool:
    return ours.dtype == theirs.dtype and agree(ours, theirs, 1e-4)


def alike(ours: Array, theirs: Array) -> bool:
    """A last bit can move a quantised value a whole step: the peer's own forms differ by 0.14."""
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    return ours.shape == theirs.shape and bool(error < 0.25)


class Case(NamedTuple):
    model: str
    feeds: Callable[[], Arrays]
    target: str = "≥ 1"
    is_right: Callable[[Array, Array], bool] = close


CASES = {
    **{
        f"MiniLM, {count} x {tokens}": Case("minilm", partial(sentences, count, tokens))
        for count, tokens in [(1, 12), (1, 128), (16, 128), (5, 47)]
    },
    **{
        f"quantised MiniLM, {count} x {tokens}": Case(
            "minilm-quantised", partial(sentences, count, tokens), "", alike
        )
        for count, tokens in [(1, 12), (16, 128)]
    },
    "ResNet-18, batch 1": Case("resnet18", partial(images, 1)),
    "ResNet-18, batch 16": Case("resnet18", partial(images, 16)),
    "ResNet-18 by TorchScript, batch 3": Case("resnet18-torchscript", partial(images, 3)),
    "random forest of 100 trees, 10,000 rows": Case("forest", table),
    "200 boosted trees of depth 6, 10,000 rows": Case("boosted-trees", table),
}


class Pattern(NamedTuple):
    model: str
    operands: Callable[[], Arrays]
    step: Json


PATTERNS = {
    "layer norm, 16 x 128 x 384": Pattern(
        "layer-norm",
        lambda: {"x": normal(16, 128, WIDTH)},
        {"op": "layer_norm", "input": "x", "eps": EPSILON}
        | {"weight": "model/gain", "bias": "model/bias"},
    ),
    "GELU, 16 x 128 x 1536": Pattern(
        "gelu", lambda: {"x": normal(16, 128, 4 * WIDTH)}, {"op": "gelu", "input": "x"}
    ),
    "attention, 16 x 12 heads x 128": Pattern(
        "attention",
        partial(heads, 16, 128),
        {"op": "scaled_dot_product_attention", "input": "q", "key": "k", "value": "v"}
        | {"attn_mask": "mask"},
    ),
}


def store(service: Service, model: str) -> None:
    service.request("PUT", PROGRAM, model_file(model).read_bytes(), "application/x-onnx")


def load(model: str) -> Any:
    return session_of(onnxruntime, str(model_file(model)))


def binary_call(connection: socket.socket, feeds: Arrays) -> Callable[[], memoryview]:
    """A call that sends safetensors, and receives the reply into a buffer that it reuses."""
    body = safetensors.numpy.save(feeds)
    head = (
        f"POST {PROGRAM}?format=safetensors HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/x-safetensors\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    request, buffer = head.encode() + body, memoryview(bytearray(16 << 20))
    reader = connection.makefile("rb")

    def call() -> memoryview:
        connection.sendall(request)
        status, length = reader.readline(), 0
        while line := reader.readline().strip():
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        reply = buffer[: reader.readinto(buffer[:length])]
        if not status.startswith(b"HTTP/1.1 200") or len(reply) < length:
            raise RuntimeError(f"POST {PROGRAM}: {status!r} {bytes(reply[:1000])!r}")
        return reply

    return call


def expect(right: bool, ours: object, theirs: object) -> None:
    if not right:
        raise AssertionError(f"tensord gave\n{ours}\nbut its peer gave\n{theirs}")


def timed(service: Service, sides: Mapping[str, Action], repeats: int) -> list[str]:
    """Both times, and the second over the first."""
    for action in sides.values():
        warmed_up(action)
    ours, theirs = medians(sides, repeats, BURST_MS, [service.pid]).values()
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"]


def compare_case(service: Service, case: Case, repeats: int) -> list[str]:
    feeds, peer = case.feeds(), load(case.model)
    with service.session(), socket.create_connection(service.address) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        store(service, case.model)
        call, peer_call = binary_call(connection, feeds), partial(peer.run, None, feeds)
        results, expected = safetensors.numpy.load(bytes(call())), peer_call()
        names = [output.name for output in peer.get_outputs()]
        for name, output in zip(names, expected, strict=True):
            ours, theirs = results[name], output
            if name == "label":  # rounding decides a tie
                clear = np.abs(results["probabilities"][:, 1] - 0.5) > 1e-5
                ours, theirs = ours[clear], theirs[clear]
            expect(case.is_right(ours, theirs), ours, theirs)
        return timed(service, {"ours": call, "theirs": peer_call}, repeats)


def compare_pattern(service: Service, pattern: Pattern, repeats: int) -> list[str]:
    operands = pattern.operands()
    (expected,) = load(pattern.model).run(None, operands)
    step = {"op": "call", "program": "model", "inputs": {name: name for name in operands}}
    steps = {"imported": step | {"out": ["imported"]}, "own": pattern.step | {"out": "own"}}
    with service.session(operands):
        store(service, pattern.model)
        sides = {name: service.prepare("run", {"steps": [each]}) for name, each in steps.items()}
        for name, action in sides.items():
            action()
            ours = service.get(name)
            expect(close(ours, expected), ours, expected)
        return timed(service, sides, repeats)


def compare_rates(service: Service, repeats: int) -> list[str]:
    row = rows(1, seed=0)
    body = json.dumps({"inputs": {"x": row.tolist()}}).encode()
    (expected,) = load("small-network").run(None, {"x": row})
    with service.session(), behind_uvicorn("bench.fastapi_model:app") as fastapi:
        store(service, "small-network")
        servers = [service, fastapi]
        for server in servers:
            found = np.array(first_reply(server, PROGRAM, body)["results"]["y"]["data"], np.float32)
            expect(close(found, expected), found, expected)
            under_load(server, PROGRAM, body, CLIENTS, 1)  # until every worker has started
        rounds = [
            [under_load(server, PROGRAM, body, CLIENTS, LOAD_SECONDS).rate for server in servers]
            for _ in range(repeats)
        ]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    return [f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}"]


def run(report: Report, service: Service, only: str, repeats: int) -> None:
    report.text(
        f"{service.description()} and ONNX Runtime {onnxruntime.__version__} on {machine()}; "
        f"medians of {repeats} bursts of {BURST_MS} ms, in ms."
    )
    if names := [name for name in CASES if re.search(only, name)]:
        report.table("model", "tensord", "ONNX Runtime", "times faster", "target")
        for name in names:
            report.row(name, *compare_case(service, CASES[name], repeats), CASES[name].target)
    if names := [name for name in PATTERNS if re.search(only, name)]:
        report.table("decomposed", "imported", "built-in op", "times faster", "target")
        for name in names:
            report.row(name, *compare_pattern(service, PATTERNS[name], repeats), "1")
    if re.search(only, RATE):
        report.table("requests a second", "tensord", "behind FastAPI", "times as many", "target")
        report.row(RATE, *compare_rates(service, repeats), "≥ 5")
