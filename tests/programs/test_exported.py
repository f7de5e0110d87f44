"""Programs travel with the export of their session."""

import io
import json

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.onnx_models.support import model_of, upload
from tests.programs.stored import (
    KEY_PREFIX,
    SCORE,
    W,
    ask,
    attempt,
    describe,
    forwarding,
    invoke,
    keep,
    names,
    scaling,
    whole_state,
)
from tests.programs.support import bits, floats, versions
from tests.support.client import pack, unpack

ROWS = {"dtype": "float32", "data": [[1, 2, 3]]}


def npz(arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


READERS = {"safetensors": unpack, "npz": lambda body: dict(np.load(io.BytesIO(body)))}
WRITERS = {"safetensors": pack, "npz": npz}
each_format = pytest.mark.parametrize("format", READERS)


def source(body):
    return np.frombuffer(body if isinstance(body, bytes) else json.dumps(body).encode(), np.uint8)


def export(session, query):
    return session.client.request("GET", f"{session.path}/tensors?{query}").ok().body


def send(session, body, query=""):
    return session.client.request("POST", f"{session.path}/tensors?{query}", body)


@pytest.fixture(autouse=True)
def stored(session):
    """The caller sorts before its callee, and both before their tensor."""
    session.put(w=W)
    keep(session, score=SCORE, outer=forwarding("score"))


@each_format
def test_an_export_has_the_sources_and_an_import_restores_them(session, other, format):
    file = export(session, f"format={format}")
    assert {name: bits(array) for name, array in READERS[format](file).items()} == {
        f"{KEY_PREFIX}outer": bits(source(forwarding("score"))),
        f"{KEY_PREFIX}score": bits(source(SCORE)),
        "w": bits(W),
    }
    keep(other, score=scaling(2), own=scaling(3))
    assert invoke(other, "score", x=1) == {"y": 2}
    send(other, file).ok()
    assert names(other) == ["outer", "own", "score"]
    assert invoke(other, "outer", x=ROWS) == {"y": [[7, -1]]}
    assert describe(other, "score") | {"version": ""} == describe(session, "score") | {
        "version": ""
    }


@each_format
def test_a_cast_leaves_programs_alone_on_the_way_out_and_in(session, other, format):
    file = export(session, f"format={format}&cast=float16")
    arrays = READERS[format](file)
    assert arrays["w"].dtype == np.float16
    assert bits(arrays[f"{KEY_PREFIX}score"]) == bits(source(SCORE))
    send(other, file, "cast=float32").ok()
    assert bits(other.get("w")) == bits(W)
    assert invoke(other, "outer", x=ROWS) == {"y": [[7, -1]]}


@each_format
def test_a_model_travels_with_its_weights(session, other, format):
    weights = np.arange(4096, dtype=np.float32)
    model = model_of("(float[1] x) => (float[4096] y)", "y = Mul(x, w)", w=weights)
    [name] = upload(session, model, "m").ok().json()["weights"]
    send(other, export(session, f"format={format}")).ok()
    assert invoke(other, "m", x=[2]) == {"y": (2 * weights).tolist()}
    assert name in versions(other)
    ask(other, "DELETE", "m").ok()
    assert list(versions(other)) == ["w"]


DAMAGED = {
    "cut short": ("program/score", source(SCORE)[:-9]),
    "empty": ("program/score", source(b"")),
    "noise": ("program/score", np.arange(256, dtype=np.uint8)),
    "no program": ("program/score", source({"steps": 5})),
    "of floats": ("program/score", source(SCORE).astype(np.float32)),
    "a matrix": ("program/score", source(SCORE)[None]),
    "no name": ("program/", source(SCORE)),
    "a slash": ("program/a/b", source(SCORE)),
    "a long name": ("program/" + "n" * 129, source(SCORE)),
    "another prefix": ("programs", source(SCORE)),
}


@each_format
@pytest.mark.parametrize(("key", "array"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_program_fails_the_whole_import(session, format, key, array):
    before = whole_state(session)
    reply = send(session, WRITERS[format]({"new": floats(1), f"\t{key}": array, "w": 2 * W}))
    assert reply.status in (400, 422), reply.body
    assert whole_state(session) == before


def test_an_imported_cycle_is_refused_when_it_is_called(other):
    cycle = {f"{KEY_PREFIX}{a}": source(forwarding(b)) for a, b in ["ab", "ba"]}
    other.put(**cycle)
    assert names(other) == ["a", "b"]
    problem(attempt(other, "a", x=1), 422, "invalid_parameter", "cycle")


def test_csv_has_only_the_tensors(session):
    session.put(w=floats(1, 2), v=floats(3, 4))
    assert export(session, "format=csv") == b'"v","w"\n3.0,1.0\n4.0,2.0\n'


def test_csv_cannot_make_a_program(session):
    """The blanks around a column's name are not part of it."""
    cells = "\n".join([f'"{KEY_PREFIX}p"', *map(str, source(scaling(2))), ""])
    headers, path = {"Content-Type": "text/csv"}, f"{session.path}/tensors?dtype=uint8"
    session.client.request("POST", path, cells.encode(), headers).ok()
    assert (names(session), list(versions(session))) == (["outer", "score"], ["program/p", "w"])
