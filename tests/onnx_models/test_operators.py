"""Operators in the forms that ONNX's node tests leave out, against ONNX Runtime."""

import itertools

import numpy as np
import pytest

from tests.onnx_models.support import assert_agrees, assert_agrees_at, model_of, random_feeds

OPSETS = range(11, 19)
BATCHES = {"N": 2}, {"N": 1}
EMPTY = np.zeros(0, np.float32)


def each_of(expressions, inputs, opset=17, dtype="float", **weights):
    """A model with a result for each expression, so that one upload tries them all."""
    outputs = ", ".join(f"{dtype}[] y{number}" for number in range(len(expressions)))
    nodes = "\n".join(f"y{number} = {text}" for number, text in enumerate(expressions))
    return model_of(f"({inputs}) => ({outputs})", nodes, opset, **weights)


@pytest.mark.parametrize("opset", OPSETS)
def test_reductions_take_axes_as_their_opset_says(session, rng, opset):
    names = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
    expressions = []
    for name, keep in itertools.product(names, (0, 1)):
        as_input = opset >= (13 if name == "Sum" else 18)
        rest = ">(x, axes)" if as_input else ", axes = [-1, 1]>(x)"
        expressions += [f"Reduce{name}<keepdims = {keep}{end}" for end in (rest, ">(x)")]
    model = each_of(expressions, "float[N,3,2,4] x", opset, axes=[-1, 1])
    assert_agrees(session, model, {"x": rng.uniform(0.5, 1.5, (2, 3, 2, 4)).astype(np.float32)})


@pytest.mark.parametrize("opset", OPSETS)
def test_squeezes_take_axes_as_their_opset_says(session, rng, opset):
    axes = "(x, axes)" if opset >= 13 else "<axes = [-1, 1]>(x)"
    expressions = [f"Squeeze{axes}", f"Unsqueeze{axes}", "Squeeze(x)"]
    model = each_of(expressions, "float[N,1,3,1] x", opset, axes=[-1, 1])
    assert_agrees_at(session, model, rng, *BATCHES)


@pytest.mark.parametrize("opset", [11, 12, 13, 17])
def test_softmax_flattens_before_opset_13(session, rng, opset):
    axes = ["", "<axis = 0>", "<axis = 1>", "<axis = -2>", "<axis = 3>"]
    expressions = [f"{op}{axis}(x)" for op in ("Softmax", "LogSoftmax") for axis in axes]
    assert_agrees_at(session, each_of(expressions, "float[N,3,4,5] x", opset), rng, *BATCHES)


@pytest.mark.parametrize("opset", [11, 12, 13])
def test_clip(session, rng, opset):
    bounds = ["", ", low", ", , high", ", low, high", ", high, low", ", given"]
    expressions = [f"Clip(x{each})" for each in bounds]
    model = each_of(expressions, "float[N,7] x, float given", opset, low=-0.5, high=0.25)
    assert_agrees_at(session, model, rng, *BATCHES)


@pytest.mark.parametrize("opset", [11, 13, 18, 19])
def test_pad(session, rng, opset):
    modes = ["constant", "reflect", "edge", *(["wrap"] if opset >= 19 else [])]
    expressions = [f'Pad<mode = "{m}">(x, {pads})' for m in modes for pads in ("inner", "every")]
    expressions += ["Pad(x, every, value)", "Pad(x, cropping, value)"]
    pads = {
        "inner": [0, 0, 1, 2, 0, 0, 3, 0],
        "every": [1, 2, 0, 1, 0, 1, 2, 3],
        "cropping": [0, -1, 2, -2, 0, 1, -1, -1],
    }
    model = each_of(expressions, "float[N,3,4,5] x", opset, value=1.5, **pads)
    assert_agrees_at(session, model, rng, {"N": 2}, {"N": 3})


@pytest.mark.parametrize("opset", OPSETS)
def test_split(session, rng, opset):
    given = "<axis = -1>(x, sizes)" if opset >= 13 else "<axis = -1, split = [1, 0, 5]>(x)"
    equal = "<num_outputs = 2>" if opset >= 18 else ""
    signature = "(float[N,6] x) => (float[] a, float[] b, float[] c, float[] d, float[] e)"
    nodes = f"a, b, c = Split{given} d, e = Split{equal}(x)"
    model = model_of(signature, nodes, opset, sizes=[1, 0, 5])
    assert_agrees_at(session, model, rng, {"N": 2}, {"N": 6})


@pytest.mark.parametrize("opset", [11, 13, 18])
@pytest.mark.parametrize(
    "transform", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resize(session, rng, opset, transform):
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    modes = ['mode = "linear"', *(f'nearest_mode = "{each}"' for each in roundings)]
    # Opset 11 has no optional inputs here, and takes empty tensors in their place.
    absent = "none" if opset == 11 else ""
    targets = ["up", "down", f"{absent}, sizes", f"{absent}, line"]
    expressions = [
        f'Resize<{mode}, coordinate_transformation_mode = "{transform}">(x, {absent}, {target})'
        for mode, target in itertools.product(modes, targets)
    ]
    scales = {"up": [1.0, 1, 2, 4], "down": [1.0, 1, 0.5, 0.25]}
    sizes = {"sizes": [2, 2, 3, 16], "line": [2, 2, 1, 4]}
    model = each_of(expressions, "float[2,2,6,8] x", opset, none=EMPTY, **scales, **sizes)
    assert_agrees_at(session, model, rng)


@pytest.mark.parametrize("opset", [11, 13, 17])
def test_slices_clamp_their_bounds(session, rng, opset):
    bounds = {"least": [-(2**63)], "most": [2**63 - 1], "one": [1], "back": [-1], "skip": [-3]}
    arguments = ["one, most", "least, back, one", "back, least, back, back", "skip, one, one"]
    arguments += ["most, least, one, skip", "least, most, one, most", "one, skip, back, back"]
    model = each_of([f"Slice(x, {each})" for each in arguments], "float[N,7] x", opset, **bounds)
    assert_agrees_at(session, model, rng, *BATCHES)


@pytest.mark.parametrize("opset", [11, 12, 13, 14, 15])
def test_inference_forms_of_dropout_and_batch_norm(session, rng, opset):
    dropout = "Dropout<ratio = 0.3>(x)" if opset == 11 else "Dropout(x, ratio, training)"
    norm = "BatchNormalization<epsilon = 0.1, momentum = 0.5>(x, a, b, b, a)"
    weights = {"a": [0.5, 1, 2], "b": [-1.0, 0, 3], "ratio": 0.3, "training": False}
    model = each_of([dropout, norm], "float[N,3,4] x", opset, **weights)
    assert_agrees_at(session, model, rng, *BATCHES)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_stay_exact_and_divide_toward_zero(session, dtype):
    expressions = ["Div(x, y)", "Mod(x, y)", "Mod<fmod = 1>(small, y)", "Pow(y, two)", "Neg(x)"]
    inputs = f"{dtype}[5] x, {dtype}[5] y, {dtype}[5] small"
    model = each_of(expressions, inputs, dtype=dtype, two=np.array(2, dtype))
    small = np.array([7, -7, 7, -7, 0], dtype)
    x = np.array([7, -7, 7, -7, np.iinfo(dtype).max - 2], dtype)
    y = np.array([2, 2, -2, -2, 3], dtype)
    assert_agrees(session, model, {"x": x, "y": y, "small": small})


WINDOWS = [
    "pads = [0, 2, 1, 0]",
    "pads = [2, 0, 0, 1], strides = [2, 3]",
    "pads = [2, 1, 2, 1], strides = [2, 1]",
    'auto_pad = "SAME_UPPER", strides = [2, 2]',
    'auto_pad = "SAME_LOWER", strides = [2, 2]',
    'auto_pad = "VALID", strides = [1, 2]',
]
IMAGE = "float[N,4,H,W] x"
IMAGES = {"N": 2, "H": 8, "W": 9}, {"N": 1, "H": 7, "W": 6}


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize("window", [*WINDOWS, "pads = [3, 0, 1, 4], dilations = [2, 2]"])
def test_conv_with_uneven_padding(session, rng, window):
    expressions = [
        f"Conv<{window}>(x, full, bias)",
        f"Conv<{window}, group = 2>(x, half)",
        f"Conv<{window}, group = 4, kernel_shape = [3, 3]>(x, single, bias)",
    ]
    depths = {"full": 4, "half": 2, "single": 1}
    weights = {name: normal(rng, 4, depth, 3, 3) for name, depth in depths.items()}
    model = each_of(expressions, IMAGE, 11, bias=normal(rng, 4), **weights)
    assert_agrees_at(session, model, rng, *IMAGES)


@pytest.mark.parametrize(
    "window", [*WINDOWS, "pads = [0, 1, 2, 0], strides = [2, 3], output_padding = [1, 2]"]
)
def test_conv_transpose_with_uneven_padding(session, rng, window):
    expressions = [f"ConvTranspose<{window}, group = {group}>(x, w)" for group in (1, 2)]
    model = each_of(expressions, IMAGE, 11, w=normal(rng, 4, 3, 3, 3))
    assert_agrees_at(session, model, rng, *IMAGES)


@pytest.mark.parametrize("window", [*WINDOWS, *(f"{w}, ceil_mode = 1" for w in WINDOWS[:3])])
def test_pools_with_uneven_padding(session, rng, window):
    pools = ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "]
    expressions = [f"{pool}kernel_shape = [3, 3], {window}>(x)" for pool in pools]
    model = each_of(expressions, IMAGE, 19)
    # With every value below zero, padding that counted as zero would win each maximum.
    calls = [{"x": -np.abs(random_feeds(model, rng, sizes)["x"])} for sizes in IMAGES]
    assert_agrees(session, model, *calls)


@pytest.mark.parametrize("rank", [1, 3])
def test_windows_of_other_ranks_with_uneven_padding(session, rng, rank):
    pads = [2, 0, 1][:rank] + [0, 1, 2][:rank]
    window = f"<kernel_shape = {[3] * rank}, pads = {pads}, strides = {[2] * rank}>"
    expressions = [f"{op}{window}(x, w)" for op in ("Conv", "ConvTranspose")]
    expressions += [f"{op}{window}(x)" for op in ("MaxPool", "AveragePool")]
    model = each_of(expressions, f"float[N,2{',5' * rank}] x", w=normal(rng, 2, 2, *[3] * rank))
    assert_agrees_at(session, model, rng, *BATCHES)


def test_a_dynamically_quantised_product(session, rng):
    nodes = """
        q, scale, zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, zero, zeros)
        real = Cast<to = 1>(sums)
        both = Mul(scale, scales)
        y = Mul(real, both)"""
    weights = {
        "w": rng.integers(-63, 64, (40, 6), np.int8),  # ONNX Runtime's AVX2 sums of more saturate
        "zeros": rng.integers(-3, 4, 6, np.int8),
        "scales": normal(rng, 6) / 100,
    }
    model = model_of("(float[N,3,40] x) => (float[] y, int32[] sums)", nodes, 11, **weights)
    assert_agrees_at(session, model, rng, *BATCHES)
