"""Shape arithmetic, branches, functions and weights, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper

from tests.onnx_models.support import (
    assert_agrees,
    assert_agrees_at,
    assert_same,
    call,
    model_of,
    upload,
)
from tests.support.client import DTYPES, Refused

SEQUENCES = "(float[B,T,6] x) => (float[] y)"
SIZES = [{"B": b, "T": t} for b, t in [(2, 5), (1, 1), (3, 8), (7, 2), (2, 5)]]
DIMS = """
    shape = Shape(x)
    b = Gather(shape, zero)  t = Gather(shape, one)
    bs = Unsqueeze(b, zeros)  ts = Unsqueeze(t, zeros)
"""
NUMBERS = {"zero": 0, "one": 1, "two": 2, "zeros": [0], "ones": [1], "twos": [2], "rest": [-1]}

ARITHMETIC = {
    "heads": """
        target = Concat<axis = 0>(bs, ts, twos, rest)
        heads = Reshape(x, target)
        y = Transpose<perm = [0, 2, 1, 3]>(heads)""",
    "merged dims": """
        rows = Mul(bs, ts)
        target = Concat<axis = 0>(rows, rest)
        y = Reshape(x, target)""",
    "a copied dim": """
        target = Concat<axis = 0>(zeros, rest, ts)
        y = Reshape(x, target)""",
    "positions by a slice": """
        positions = Slice(table, zeros, ts)
        y = Add(x, positions)""",
    "positions by a range": """
        places = Range(zero, t, one)
        positions = Gather(table, places)
        y = Add(x, positions)""",
    "a causal mask": """
        square = Concat<axis = 0>(ts, ts)
        full = ConstantOfShape<value = float[1] {1}>(square)
        mask = Trilu<upper = 0>(full)
        y = MatMul(mask, x)""",
    "expand as PyTorch writes it": """
        wanted = Concat<axis = 0>(bs, rest, rest, rest)
        rank = Shape(wanted)
        units = ConstantOfShape<value = int64[1] {1}>(rank)
        minus = Mul(units, rest)
        kept = Equal(wanted, minus)
        target = Where(kept, units, wanted)
        y = Expand(x, target)""",
    "a size through floats": """
        real = Cast<to = 1>(ts)
        root = Sqrt(real)
        whole = Ceil(root)
        end = Cast<to = 7>(whole)
        first = Slice(x, zeros, end, ones)
        y = Div(first, root)""",
    "padding to an even length": """
        odd = Mod(ts, twos)
        pads = Concat<axis = 0>(zeros, zeros, zeros, zeros, odd, zeros)
        y = Pad(x, pads)""",
    "halves": """
        low = Div(ts, twos)
        high = Sub(ts, low)
        sizes = Concat<axis = 0>(low, high)
        left, right = Split<axis = 1>(x, sizes)
        y = Concat<axis = 1>(right, left)""",
    "a product of dims": """
        leading = Shape<end = -1>(x)
        count = ReduceProd(leading)
        target = Concat<axis = 0>(rest, count)
        y = Reshape(x, target)""",
    "repeats and a top k": """
        repeats = Concat<axis = 0>(ones, ones, bs)
        tiled = Tile(x, repeats)
        k = Min(ts, twos)
        y, places = TopK<axis = 1>(tiled, k)""",
    "the shape of a result that depends on data": """
        flat = Reshape(x, rest)
        floor = Cast<to = 1>(zero)
        positive = Greater(flat, floor)
        kept = Compress(flat, positive)
        count = Shape(kept)
        target = Concat<axis = 0>(ones, count)
        y = Reshape(kept, target)""",
}


@pytest.mark.parametrize("nodes", ARITHMETIC.values(), ids=ARITHMETIC)
def test_shape_arithmetic_follows_each_call(session, rng, nodes):
    table = rng.standard_normal((8, 6), np.float32)
    model = model_of(SEQUENCES, DIMS + nodes, table=table, **NUMBERS)
    assert_agrees_at(session, model, rng, *SIZES)


def test_results_may_be_shapes_arguments_and_weights(session, rng):
    signature = "(float[B,T,6] x) => (int64[3] shape, int64 size, float[B,T,6] x, float[2] w)"
    model = model_of(signature, "shape = Shape(x) size = Size(x)", w=[1.0, 2.0])
    assert_agrees_at(session, model, rng, *SIZES, {"B": 0, "T": 3})


def test_nested_branches_on_shapes(session, rng):
    """The branch that squeezes is valid only for the sizes that take it."""
    nodes = """
        single = Equal(b, one)
        y = If(single) <
            then_branch = yes () => (float[] squeezed) { squeezed = Squeeze(x, zeros) },
            else_branch = no () => (float[] chosen) {
                doubled = Add(x, x)
                long = Greater(t, b)
                chosen = If(long) <
                    then_branch = wide () => (float[] cut) { cut = Slice(doubled, bs, ts, ones) },
                    else_branch = tall () => (float[] scaled) <float own = {3}> {
                        scaled = Mul(doubled, own)
                    }>
            }>"""
    assert_agrees_at(session, model_of(SEQUENCES, DIMS + nodes, **NUMBERS), rng, *SIZES)


def test_branches_may_reuse_names_and_give_several_results(session, rng):
    nodes = """
        long = Greater(t, two)
        first, count = If(long) <
            then_branch = yes () => (float[] r, int64[] n) { r = Neg(x) n = Identity(t) },
            else_branch = no () => (float[] r, int64[] n) { r = Abs(x) n = Identity(b) }>
        steps = Range(zero, count, one)
        y = Gather<axis = 2>(first, zeros)"""
    signature = "(float[B,T,6] x) => (float[] y, int64[] steps)"
    assert_agrees_at(session, model_of(signature, DIMS + nodes, **NUMBERS), rng, *SIZES)


LEAKY = "Leaky <slope> (x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"
FUNCTIONS = {
    "called twice": ("a = local.Leaky<slope = 0.5>(x) y = local.Leaky<slope = 3.0>(a)", LEAKY),
    "an attribute left out": ("y = local.Leaky(x)", LEAKY),
    "an attribute's default": (
        "a = local.Leaky(x) y = local.Leaky<slope = 2.0>(a)",
        LEAKY.replace("<slope>", "<slope: float = 0.25>"),
    ),
    "an attribute passed on": (
        "y = local.Outer<rate = 0.125, slope = 7.0>(x)",
        "Outer <rate, slope> (x) => (y) { y = local.Leaky<slope: float = @rate>(x) }",
        LEAKY,
    ),
    "attributes of other types": (
        "y = local.Turn<order = [2, 0, 1], by = float[1] {2.5}>(x)",
        """Turn <order, by> (x) => (y) {
            turned = Transpose<perm: ints = @order>(x)
            factor = Constant<value: tensor = @by>()
            y = Mul(turned, factor) }""",
    ),
    "names that the caller has too": (
        "a = Exp(x) p, q = local.Both(a, x) y = Div(p, a)",
        "Both (x, a) => (y, p) { q = Sub(x, a) y = Mul(q, a) p = Neg(q) }",
    ),
    "an input left out": (
        "low = Constant<value = float {0.1}>() a = local.Limit(x) b = local.Limit(x, low)"
        " y = Add(a, b)",
        "Limit (x, low) => (y) { y = Clip(x, low) }",
    ),
    "the name of an operator": (
        "a = local.Relu(x) y = Relu(a)",
        "Relu (x) => (y) { y = Neg(x) }",
    ),
    "a branch inside": (
        "y = local.Choose<slope = 0.5>(x)",
        """Choose <slope> (x) => (y) {
            size = Size(x)
            limit = Constant<value = int64 {70}>()
            small = Less(size, limit)
            y = If(small) <
                then_branch = yes () => (float[] a) { a = LeakyRelu<alpha: float = @slope>(x) },
                else_branch = no () => (float[] b) { b = Neg(x) }> }""",
    ),
}


@pytest.mark.parametrize("texts", FUNCTIONS.values(), ids=FUNCTIONS)
def test_local_functions(session, rng, texts):
    model = model_of(SEQUENCES, texts[0], functions=texts[1:])
    assert_agrees_at(session, model, rng, *SIZES[:3])


def extremes(dtype):
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1, 0], dtype)
    return np.array([-1.5, np.inf, 0.1, 0]).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
def test_weights_in_typed_fields(session, dtype):
    values, element = extremes(dtype).reshape(2, 2), helper.np_dtype_to_tensor_dtype(dtype)
    tensor = helper.make_tensor("w", element, values.shape, values.flatten(), raw=False)
    assert not tensor.raw_data
    nodes = [
        helper.make_node("Transpose", ["w"], ["turned"]),
        helper.make_node("Constant", [], ["constant"], value=tensor),
    ]
    outputs = [helper.make_tensor_value_info(node.output[0], element, [2, 2]) for node in nodes]
    graph = helper.make_graph(nodes, "typed", [], outputs, [tensor])
    upload(session, helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])).ok()
    assert_same(call(session, {}), {"turned": values.T, "constant": values}, rtol=0, atol=0)
    assert_same({"w": session.get("x/w")}, {"w": values}, rtol=0, atol=0)


def test_each_form_of_constant(session):
    nodes = """
        a = Constant<value_float = 1.5>()  b = Constant<value_floats = [1.5, -2.0]>()
        c = Constant<value_int = -3>()  d = Constant<value_ints = [-4, 9007199254740993]>()"""
    model = model_of("() => (float a, float[2] b, int64 c, int64[2] d)", nodes)
    assert_agrees(session, model, {})


def test_an_input_with_an_initializer_needs_no_argument(session, rng):
    model = model_of("(float[N,2] x, float[2] w) => (float[N,2] y)", "y = Mul(x, w)", w=[2.0, 3.0])
    assert_agrees_at(session, model, rng, {"N": 3})


def test_the_description_has_the_models_signature_and_weights(session):
    signature = "(float[N,2] x, int64[?] ids) => (float[N,2] y, int64[?] minus)"
    reply = upload(session, model_of(signature, "y = Mul(x, w) minus = Neg(ids)", w=[2.0, 3.0]))
    real, whole = {"dtype": "float32", "shape": ["N", 2]}, {"dtype": "int64", "shape": [None]}
    expected = {
        "format": "onnx",
        "writes": False,
        "weights": ["x/w"],
        "parameters": {"x": real, "ids": whole},
        "results": {"y": real, "minus": whole},
        "return": ["y", "minus"],
    }
    assert (reply.status, {key: reply.json().get(key) for key in expected}) == (201, expected)


def test_weights_are_replaced_and_deleted_with_their_model(session):
    def scaling(name, factor):
        return model_of("(float[1] x) => (float[1] y)", f"y = Mul(x, {name})", **{name: [factor]})

    x = {"x": np.ones(1, np.float32)}
    session.put(other=np.zeros(1))
    upload(session, scaling("old", 2.0)).ok()
    assert upload(session, scaling("new", 3.0)).status == 200
    assert call(session, x)["y"] == 3
    session.put(**{"x/new": np.array([4], np.float32)})
    assert call(session, x)["y"] == 4
    with pytest.raises(Refused):
        session.get("x/old")
    session.client.request("DELETE", f"{session.path}/programs/x").ok()
    assert list(session.snapshot()) == ["other"]


def test_a_model_with_no_content_type_is_recognised(session):
    model = model_of("(float[1] x) => (float[1] y)", "y = Neg(x)").SerializeToString()
    session.client.request("PUT", f"{session.path}/programs/x", model).ok()
    assert call(session, {"x": np.ones(1, np.float32)})["y"] == -1
