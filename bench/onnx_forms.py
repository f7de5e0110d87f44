"""Jobs as models for ONNX Runtime."""

import os
from collections.abc import Container
from typing import Any

from bench.job import Function, Tensors
from bench.timing import Action

HEADER = '<ir_version: 10, opset_import: ["": 20, "com.microsoft": 1]>'


def session_of(onnxruntime: Any, model: str | bytes) -> Any:
    """Loads a model, from a path or from its bytes, with every optimisation and every core."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def graph(nodes: str, inputs: Container[str]) -> Function:
    """The form whose `nodes`, in ONNX's text syntax, compute `y` from float32 operands.

    The operands that are not `inputs` become weights, which ONNX Runtime may pack.
    """

    def prepare(onnxruntime: Any, t: Tensors) -> Action:
        import onnx

        feeds = {name: array for name, array in t.items() if name in inputs}
        signature = ", ".join(f"float{list(array.shape)} {name}" for name, array in feeds.items())
        model = onnx.parser.parse_model(f"{HEADER} job ({signature}) => (float[] y) {{ {nodes} }}")
        for name in t.keys() - feeds.keys():
            model.graph.initializer.append(onnx.numpy_helper.from_array(t[name], name))
        session = session_of(onnxruntime, model.SerializeToString())
        return lambda: session.run(None, feeds)[0]

    return prepare
