"""Builds small models, and runs them in tensord and in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from tests.support.client import SAFETENSORS, pack, unpack

ONNX = {"Content-Type": "application/x-onnx"}


def as_bytes(model):
    return model if isinstance(model, bytes) else model.SerializeToString()


def upload(session, model, name="x"):
    """The reply, whatever its status."""
    return session.client.request("PUT", f"{session.path}/programs/{name}", as_bytes(model), ONNX)


def call(session, feeds, name="x"):
    path = f"{session.path}/programs/{name}?format=safetensors"
    reply = session.client.request("POST", path, pack(feeds), {"Content-Type": SAFETENSORS})
    return unpack(reply.ok().body)


def as_weight(value):
    """Python's floats become float32, and its integers int64."""
    array = np.asarray(value)
    plain = not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if plain and array.dtype == np.float64 else array


def model_of(signature, nodes, opset=17, functions=(), ml=3, **weights):
    """A model in ONNX's text syntax. `nodes` may be NodeProtos. Functions are in `local`."""
    imports = f'opset_import: ["": {opset}, "local": 1, "ai.onnx.ml": {ml}]'
    text = nodes if isinstance(nodes, str) else ""
    header = f'<domain: "local", {imports}>'
    bodies = "".join(f"\n{header} {function}" for function in functions)
    model = onnx.parser.parse_model(
        f"<ir_version: 10, {imports}> model {signature} {{ {text} }} {bodies}"
    )
    model.graph.node.extend([] if text else nodes)
    for name, value in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(as_weight(value), name))
    return model


def random_feeds(model, rng, sizes):
    """An argument for each input that is not a weight. `sizes` gives the named dims."""
    weights = {tensor.name for tensor in model.graph.initializer}
    feeds = {}
    for value in model.graph.input:
        if value.name not in weights:
            tensor = value.type.tensor_type
            shape = [sizes[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            high = 2 if dtype.kind == "b" else 5
            data = rng.normal(size=shape) if dtype.kind == "f" else rng.integers(high, size=shape)
            feeds[value.name] = np.asarray(data).astype(dtype)
    return feeds


class Oracle:
    """ONNX Runtime with no rewrites, so that it computes each node as it is written."""

    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        # Without VNNI, its quantised sums otherwise saturate.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(as_bytes(model), options)

    def __call__(self, feeds):
        names = [output.name for output in self._session.get_outputs()]
        results = self._session.run(None, feeds)
        return {name: _unzipped(result) for name, result in zip(names, results, strict=True)}


def _unzipped(result):
    """A ZipMap gives a dict for each row, sorted by label."""
    if isinstance(result, list):
        return np.array([list(row.values()) for row in result], np.float32)
    return result


def assert_same(results, expected, rtol=1e-5, atol=1e-5):
    assert sorted(results) == sorted(expected)
    for name, theirs in expected.items():
        ours = results[name]
        assert (name, ours.dtype, ours.shape) == (name, theirs.dtype, theirs.shape)
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, err_msg=name)
        else:
            wide = ours.astype(np.float64), theirs.astype(np.float64)
            np.testing.assert_allclose(*wide, rtol=rtol, atol=atol, err_msg=name)


def assert_agrees(session, model, *calls, **tolerances):
    """Stores the model once, and compares it with ONNX Runtime on each set of arguments."""
    oracle = Oracle(model)
    expected = [oracle(feeds) for feeds in calls]
    upload(session, model).ok()
    for feeds, theirs in zip(calls, expected, strict=True):
        assert_same(call(session, feeds), theirs, **tolerances)


def assert_agrees_at(session, model, rng, *sizes, **tolerances):
    """The same on random arguments, with a call for each dict of named dims."""
    calls = [random_feeds(model, rng, each) for each in sizes or [{}]]
    assert_agrees(session, model, *calls, **tolerances)
