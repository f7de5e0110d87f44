"""ONNX's own node tests, and which of them use only what tensord says that it imports."""

import fcntl
import pickle
import warnings
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support.client import DTYPES
from tests.support.server import ROOT

_OPERATORS = """
Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization BitShift
BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Clip Compress Concat Constant
ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace DequantizeLinear Det Div Dropout
DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor Gather GatherElements
GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GroupNormalization
HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LayerNormalization LeakyRelu Less
LessOrEqual Log LogSoftmax LpNormalization MatMul MatMulInteger Max MaxPool Mean Min Mod Mul Neg
NonZero Not OneHot Or Pad Pow PRelu QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum
ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape
RMSNormalization Round ScatterElements ScatterND Shape Sigmoid Sign Sin Sinh Size Slice Softmax
Softplus SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh Tile TopK Transpose Trilu Unsqueeze Where
Xor If Resize ArrayFeatureExtractor LinearClassifier LinearRegressor Normalizer Scaler TreeEnsemble
TreeEnsembleClassifier TreeEnsembleRegressor ZipMap
"""
OPERATORS = set(_OPERATORS.split())
ELEMENT_TYPES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in DTYPES.values()}
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype"}
FIRST_OPSET = 11


class Case(NamedTuple):
    name: str
    model: bytes
    feeds: dict
    expected: dict
    rtol: float
    atol: float


def _named(declared, values):
    def plain(value):
        if isinstance(value, TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    return {info.name: plain(value) for info, value in zip(declared, values, strict=True)}


def _generate():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):  # the cases overflow on purpose
        tests = load_model_tests(kind="node")
    for test in sorted(tests, key=lambda test: test.name):
        ((inputs, outputs),) = test.data_sets
        graph = test.model.graph
        arrays = _named(graph.input, inputs), _named(graph.output, outputs)
        yield (test.name, test.model.SerializeToString(), *arrays, test.rtol, test.atol)


def load():
    """Every case. They take seconds to make, so one process makes them, for all later runs."""
    path = ROOT / ".cache" / f"onnx-{onnx.__version__}-node-cases.pickle"
    path.parent.mkdir(exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = path.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(list(_generate())))
            partial.rename(path)
    return [Case(*fields) for fields in pickle.loads(path.read_bytes())]


def has_tensord_dtype(value):
    return isinstance(value, np.ndarray) and value.dtype in DTYPES.values()


def _attribute_is_listed(node, attribute):
    if attribute.name in TYPE_ATTRIBUTES:
        return attribute.i in ELEMENT_TYPES
    if attribute.HasField("t"):
        return attribute.t.data_type in ELEMENT_TYPES
    if (node.op_type, attribute.name) == ("Resize", "mode"):
        return attribute.s in (b"nearest", b"linear")
    return not (attribute.name == "training_mode" and attribute.i)


def _graph_is_listed(graph, feeds, from_data):
    """`from_data` has the names whose values, and not just shapes, depend on an argument."""
    from_data = set(from_data)
    for node in graph.node:
        branches = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
        if (
            node.op_type not in OPERATORS
            or (node.op_type == "If" and node.input[0] in from_data)
            or (node.op_type == "Dropout" and any(feeds.get(name) for name in node.input[2:]))
            or not all(_attribute_is_listed(node, attribute) for attribute in node.attribute)
            or not all(_graph_is_listed(branch, feeds, from_data) for branch in branches)
        ):
            return False
        read = {name for branch in branches for inner in branch.node for name in inner.input}
        read.update(node.input[:1] if node.op_type == "CastLike" else node.input)
        if node.op_type not in ("Shape", "Size") and read & from_data:
            from_data.update(node.output)
    return all(tensor.data_type in ELEMENT_TYPES for tensor in graph.initializer)


def is_listed(case):
    model = onnx.load_from_string(case.model)
    return (
        all(opset.version >= FIRST_OPSET for opset in model.opset_import if not opset.domain)
        and all(map(has_tensord_dtype, [*case.feeds.values(), *case.expected.values()]))
        and _graph_is_listed(model.graph, case.feeds, case.feeds)
    )
