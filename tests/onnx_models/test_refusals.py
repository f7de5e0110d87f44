"""Models that are unsupported, damaged or too large, on a server with little memory."""

import ctypes
import itertools
import os
import time

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.onnx_models.support import call, model_of, upload
from tests.onnx_models.test_ml import CLASSES, single
from tests.support.client import Refused
from tests.support.server import SANITIZED, Server
from tests.support.settings import ON_CPU

MIB = 1 << 20
MAX_MEMORY = 32 * MIB
PATIENCE = 20
VECTOR = "(float[2] x) => (float[2] y)"
GOOD = model_of(VECTOR, "y = Mul(x, w)", w=[2.0, 3.0]).SerializeToString()
IN_ACCESS, IN_OPEN = 0x1, 0x20


@pytest.fixture(scope="module")
def server():
    with Server("--max-memory", MAX_MEMORY) as running:
        yield running
        if ON_CPU and not SANITIZED:
            assert running.memory("VmHWM") < MAX_MEMORY + 64 * MIB


@pytest.fixture(autouse=True)
def the_old_model_survives(session):
    upload(session, GOOD).ok()
    before = session.client.request("GET", f"{session.path}/tensors").ok().json()
    began = time.monotonic()
    yield
    assert time.monotonic() - began < PATIENCE
    assert session.client.request("GET", f"{session.path}/tensors").ok().json() == before
    assert call(session, {"x": np.ones(2, np.float32)})["y"].tolist() == [2, 3]


def assert_refused(session, model):
    reply = upload(session, model)
    assert reply.status in (400, 413, 422), reply.body
    assert reply.status != 400 or reply.json()["code"] == "invalid_file"


def why_unsupported(session, model):
    reply = upload(session, model)
    assert (reply.status, reply.json().get("code")) == (422, "unsupported_model"), reply.body
    return reply.json()["detail"]


def test_every_unsupported_operator_is_named_at_once(session):
    nodes = """
        a = Hardmax(x)  b = Hardmax(a)  c = com.example.Relu(b)  d = local.Inner(c)
        e = ai.onnx.ml.Binarizer(d)
        y = If(always) <
            then_branch = yes () => (float[] f) { f = Sigmoid(e) },
            else_branch = no () => (float[] g) { g = LRN<size = 1>(e) }>"""
    functions = ["Inner (x) => (y) { y = RandomNormalLike(x) }"]
    model = model_of(VECTOR, nodes, functions=functions, always=True)
    model.opset_import.append(helper.make_opsetid("com.example", 1))
    detail = why_unsupported(session, model)
    names = ["Hardmax", "Relu", "RandomNormalLike", "Binarizer", "LRN", "Sigmoid"]
    assert [detail.count(name) for name in names] == [1, 1, 1, 1, 1, 0], detail


UNSUPPORTED = {
    "a training dropout": model_of(VECTOR, "y = Dropout(x, ratio, on)", ratio=0.5, on=True),
    "a training batch norm": model_of(
        "(float[3,2] x) => (float[3,2] y)",
        "y, mean, variance = BatchNormalization<training_mode = 1>(x, w, w, w, w)",
        w=[1.0, 2.0],
    ),
    "a training batch norm of opset 11": model_of(
        "(float[3,2] x) => (float[3,2] y)",
        "y, a, b, c, d = BatchNormalization(x, w, w, w, w)",
        11,
        w=[1.0, 2.0],
    ),
    "an unknown way to resize": model_of(
        "(float[1,1,4,4] x) => (float[] y)",
        'y = Resize<mode = "area">(x, , scales)',
        scales=[1.0, 1, 2, 2],
    ),
    "an operator that meant something else in its opset": model_of(
        "(float[1,1,4,4] x) => (float[] y)", "y = Resize(x, scales)", 10, scales=[1.0, 1, 2, 2]
    ),
    "the broadcasting of opset 6": model_of(
        "(float[2,2] x) => (float[2,2] y)", "y = Add<broadcast = 1, axis = 0>(x, w)", 6, w=[1.0, 2]
    ),
    "a future opset": model_of(VECTOR, "y = Neg(x)", 1000),
    "strings": model_of("(string[2] x) => (string[2] y)", "y = Identity(x)"),
    "complex numbers": model_of("(complex64[2] x) => (complex64[2] y)", "y = Identity(x)"),
    "a sequence": model_of("(seq(float[2]) x) => (seq(float[2]) y)", "y = Identity(x)"),
    "a cast to float8": model_of(VECTOR, "a = Cast<to = 17>(x) y = Cast<to = 1>(a)", 19),
    "labels that are strings": single(
        "LinearClassifier",
        CLASSES | {"label": "string"},
        classlabels_strings=["no", "yes"],
        coefficients=[1.0] * 8,
    ),
}


@pytest.mark.parametrize("model", UNSUPPORTED.values(), ids=UNSUPPORTED)
def test_an_unsupported_model_is_refused_when_it_is_stored(session, model):
    assert why_unsupported(session, model)


@pytest.fixture
def watched(tmp_path):
    """A file of two floats, and a function that says whether anyone has opened it."""
    path = tmp_path / "weights.bin"
    path.write_bytes(np.ones(2, np.float32).tobytes())
    libc = ctypes.CDLL(None)
    with os.fdopen(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(path), IN_ACCESS | IN_OPEN) >= 0
        yield path, lambda: bool(events.read(4096))


@pytest.mark.parametrize("holder", ["initializer", "constant"])
@pytest.mark.parametrize("relative", [False, True])
def test_external_data_is_never_read(server, session, watched, holder, relative):
    path, was_opened = watched
    folder = os.readlink(f"/proc/{server.process.pid}/cwd")
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2])
    tensor.data_location = TensorProto.EXTERNAL
    location = os.path.relpath(path, folder) if relative else str(path)
    tensor.external_data.add(key="location", value=location)
    model = model_of(VECTOR, "y = Mul(x, w)")
    if holder == "initializer":
        model.graph.initializer.append(tensor)
    else:
        model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=tensor))
    assert "external" in why_unsupported(session, model)
    assert not was_opened()
    path.read_bytes()
    assert was_opened()


def test_every_prefix_of_a_file_is_refused(session):
    model = model_of(VECTOR, "a = LeakyRelu<alpha = 0.5>(x) y = Mul(a, w)", w=[5.0, 7.0])
    del model.opset_import[1:]  # or the file would be whole without its last bytes
    whole = model.SerializeToString()
    for length in range(len(whole)):
        assert_refused(session, whole[:length])


def with_weight(**fields):
    model = model_of(VECTOR, "y = Mul(x, w)")
    model.graph.initializer.add(name="w", **{"data_type": TensorProto.FLOAT} | fields)
    return model


def doubling(leaf, levels):
    """Each function calls the next twice."""
    functions = [
        f"F{n} (x) => (y) {{ a = local.F{n + 1}(x) y = local.F{n + 1}(a) }}" for n in range(levels)
    ]
    return model_of(VECTOR, "y = local.F0(x)", functions=[*functions, f"F{levels} {leaf}"])


def chain_of_functions(length):
    functions = [f"F{n} (x) => (y) {{ y = local.F{n + 1}(x) }}" for n in range(length)]
    functions.append(f"F{length} (x) => (y) {{ y = Neg(x) }}")
    return model_of(VECTOR, "y = local.F0(x)", functions=functions)


def stump(**changed):
    attributes = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
        "n_targets": 1,
    }
    return single("TreeEnsembleRegressor", **attributes | changed)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def file_of(graph):
    """Written by hand, since the protobuf library has limits of its own."""
    return b"\x08\x0a" + field(7, graph) + field(8, b"\x10\x11")


def nested_branches(depth):
    def negation(name):
        return field(1, helper.make_node("Neg", ["x"], [name]).SerializeToString())

    def branch(attribute, nodes, result):
        graph = nodes + field(2, b"branch") + field(12, field(1, result.encode()))
        return field(5, field(1, attribute) + field(6, graph) + b"\xa0\x01\x05")

    names = [*(f"y{level}" for level in range(depth)), "y"]
    nodes = negation(names[0])
    for inner, outer in itertools.pairwise(names):
        node = helper.make_node("If", ["always"], [outer]).SerializeToString()
        node += branch(b"then_branch", nodes, inner) + branch(
            b"else_branch", negation(inner), inner
        )
        nodes = field(1, node)
    return file_of(nodes + model_of(VECTOR, [], always=True).graph.SerializeToString())


def nested_types(depth):
    kind = field(1, b"\x08\x01")
    for _ in range(depth):
        kind = field(4, field(1, kind))
    graph = model_of(VECTOR, "y = Neg(x)").graph.SerializeToString()
    return file_of(graph + field(11, field(1, b"z") + field(2, kind)))


def calling(*functions):
    return model_of(VECTOR, "y = local.F(x)", functions=functions)


MALFORMED = {
    "a node that reads itself": lambda: model_of(VECTOR, "y = Add(x, y)"),
    "a cycle of nodes": lambda: model_of(VECTOR, "a = Add(x, b) b = Neg(a) y = Neg(b)"),
    "a name that nothing defines": lambda: model_of(VECTOR, "y = Add(x, missing)"),
    "a result that nothing defines": lambda: model_of(VECTOR, "a = Neg(x)"),
    "a name defined twice": lambda: model_of(VECTOR, "y = Neg(x) y = Abs(x)"),
    "too few operands": lambda: model_of(VECTOR, "y = Add(x)"),
    "a missing attribute": lambda: model_of(VECTOR, "y = Cast(x)"),
    "a function that calls itself": lambda: calling("F (x) => (y) { y = local.F(x) }"),
    "a cycle of functions": lambda: calling(
        "F (x) => (y) { y = local.G(x) }", "G (x) => (y) { y = local.F(x) }"
    ),
    "functions that double": lambda: doubling("(x) => (y) { y = Neg(x) }", 60),
    "a few functions that double": lambda: doubling("(x) => (y) { y = Neg(x) }", 24),
    "functions that double and do nothing": lambda: doubling("(x) => (y) { y = Identity(x) }", 40),
    "a long chain of functions": lambda: chain_of_functions(5000),
    "nested branches": lambda: nested_branches(5000),
    "nested types": lambda: nested_types(20_000),
    "nested groups": lambda: GOOD + b"\x9b\x06" * 500_000,
    "a million empty nodes": lambda: file_of(b"\x0a\x00" * 1_000_000),
    "a million empty weights": lambda: file_of(b"\x2a\x00" * 1_000_000),
    "a length past the end": lambda: b"\x08\x0a\x3a" + varint(2**63) + GOOD,
    "an endless number": lambda: b"\x08" + b"\xff" * 100,
    "huge dims": lambda: with_weight(dims=[2**40], raw_data=bytes(8)),
    "huge dims of typed data": lambda: with_weight(dims=[2**30], float_data=[1, 2]),
    "huge dims of no data": lambda: with_weight(dims=[2**20, 2**20]),
    "dims that overflow to none": lambda: with_weight(dims=[2**32, 2**32], raw_data=b""),
    "bytes that overflow to few": lambda: with_weight(dims=[2**62 + 2], raw_data=bytes(8)),
    "negative dims": lambda: with_weight(dims=[-1, -2], raw_data=bytes(8)),
    "too many dims": lambda: with_weight(dims=[1] * 1000, raw_data=bytes(4)),
    "too much data": lambda: with_weight(dims=[2], raw_data=bytes(12)),
    "an unknown dtype": lambda: with_weight(dims=[2], raw_data=bytes(8), data_type=999),
    "an input of too many dims": lambda: model_of(
        f"(float{[1] * 17} x) => (float[] y)", "y = Neg(x)"
    ),
    "a cycle in a tree": lambda: stump(
        nodes_modes=["BRANCH_LEQ", "BRANCH_LEQ", "LEAF"], target_nodeids=[2, 2]
    ),
    "a child outside its tree": lambda: stump(nodes_falsenodeids=[2**40, 0, 0]),
    "a negative feature": lambda: stump(nodes_featureids=[-1, 0, 0]),
    "a feature outside the row": lambda: stump(nodes_featureids=[4, 0, 0]),
    "a target outside the result": lambda: stump(target_ids=[0, 5]),
    "tree attributes of unequal lengths": lambda: stump(nodes_values=[0.0]),
}


@pytest.mark.parametrize("make", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_model_is_refused(session, make):
    assert_refused(session, make())


@pytest.mark.parametrize(
    "model",
    [doubling("(x) => (y) { y = Neg(x) }", 3), chain_of_functions(3), nested_branches(3), stump()],
    ids=["doubling", "chain", "branches", "stump"],
)
def test_the_same_models_are_stored_when_small_and_whole(session, model):
    upload(session, model, "small").ok()
    assert session.client.request("DELETE", f"{session.path}/programs/small").status == 204


GROWING = {
    "a constant": "y = ConstantOfShape(huge)",
    "a range": "n = Squeeze(huge) r = Range(zero, n, one) y = Cast<to = 1>(r)",
    "a tiled shape": "s = Shape(x) t = Tile(s, huge) y = Reshape(x, t)",
    "an expanded shape": "s = Shape(x) t = Expand(s, huge) y = Reshape(x, t)",
    "a shape that doubles": "s0 = Shape(x) "
    + " ".join(f"s{n + 1} = Concat<axis = 0>(s{n}, s{n})" for n in range(50))
    + " y = Reshape(x, s50)",
    "padding": "pads = Concat<axis = 0>(huge, huge) y = Pad(x, pads)",
    "a resize": "y = Resize(x, , , huge)",
}


@pytest.mark.parametrize("nodes", GROWING.values(), ids=GROWING)
def test_a_small_model_with_huge_values_is_refused_by_its_first_call(client, nodes):
    other = client.session()
    model = model_of("(float[N] x) => (float[] y)", nodes, huge=[2**36], zero=0, one=1)
    with pytest.raises(Refused) as refusal:
        upload(other, model).ok()
        call(other, {"x": np.ones(2, np.float32)})
    other.delete()
    assert refusal.value.status in (413, 422, 507)
