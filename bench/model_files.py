"""The ONNX files that the models suite times. Each is exported or fetched once, into .cache."""

# Each maker imports its own libraries, which take seconds to load.

import math
import shutil
import subprocess
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.service import Array
from examples.resnet import REPOSITORY

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / ".cache/models"

FEATURES = 30
LAYERS = (FEATURES, 64, 64, 3)
WIDTH, HEAD_SIZE, EPSILON = 384, 32, 1e-5


def fetched(repository: str, file: str) -> Path:
    folder = subprocess.check_output([ROOT / "examples/fetch-model", repository, file], text=True)
    return Path(folder.strip()) / file


def minilm(file: str, path: Path) -> None:
    shutil.copyfile(fetched("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)


def resnet(path: Path, dynamo: bool) -> None:
    import timm
    import torch

    weights = fetched(REPOSITORY, "model.safetensors")
    model = timm.create_model("resnet18", checkpoint_path=str(weights)).eval()
    batch = (
        {"dynamic_shapes": ({0: "batch"},), "external_data": False, "verbose": False}
        if dynamo
        else {"dynamic_axes": {"images": {0: "batch"}, "logits": {0: "batch"}}}
    )
    names = {"input_names": ["images"], "output_names": ["logits"]}
    torch.onnx.export(model, (torch.zeros(2, 3, 224, 224),), path, dynamo=dynamo, **names, **batch)


def rows(count: int, seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal((count, FEATURES), np.float32)


def export_classifier(model: Any, path: Path) -> None:
    """Leaves out the ZipMap, whose dict for each row would be much of ONNX Runtime's time."""
    from skl2onnx import to_onnx

    x = rows(10_000, seed=1)
    noise = np.random.default_rng(2).standard_normal(len(x))
    labels = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2:8]).sum(1) + x[:, 8:].mean(1) + noise / 2 > 0
    model.fit(x, labels.astype(np.int64))
    path.write_bytes(to_onnx(model, x[:1], options={"zipmap": False}).SerializeToString())


def forest(path: Path) -> None:
    from sklearn.ensemble import RandomForestClassifier

    export_classifier(RandomForestClassifier(n_jobs=-1, random_state=0), path)


def boosted_trees(path: Path) -> None:
    from sklearn.ensemble import GradientBoostingClassifier

    model = GradientBoostingClassifier(
        n_estimators=200, max_depth=6, max_features="sqrt", random_state=0
    )
    export_classifier(model, path)


def write(path: Path, inputs: str, output: str, nodes: str, **weights: Array) -> None:
    """Writes a model from ONNX's text syntax, in which `nodes` compute `y`."""
    import onnx

    header = '<ir_version: 8, opset_import: ["": 14]>'
    model = onnx.parser.parse_model(f"{header} model ({inputs}) => ({output} y) {{ {nodes} }}")
    for name, value in weights.items():
        array = value.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    path.write_bytes(model.SerializeToString())


def small_network(path: Path) -> None:
    random, weights = np.random.default_rng(0), {}
    for number, shape in enumerate(zip(LAYERS[1:], LAYERS, strict=False)):
        weights[f"w{number}"] = random.standard_normal(shape) / math.sqrt(shape[1])
        weights[f"b{number}"] = random.standard_normal(shape[0])
    nodes = """
        a = Gemm<transB = 1>(x, w0, b0)  b = Relu(a)
        c = Gemm<transB = 1>(b, w1, b1)  d = Relu(c)
        e = Gemm<transB = 1>(d, w2, b2)  y = Softmax(e)"""
    write(path, f"float[N,{FEATURES}] x", f"float[N,{LAYERS[-1]}]", nodes, **weights)


def layer_norm(path: Path) -> None:
    nodes = f"""
        two = Constant<value = float {{2}}>()
        epsilon = Constant<value = float {{{EPSILON:f}}}>()
        mean = ReduceMean<axes = [-1]>(x)  centred = Sub(x, mean)
        squares = Pow(centred, two)  variance = ReduceMean<axes = [-1]>(squares)
        padded = Add(variance, epsilon)  deviation = Sqrt(padded)
        unit = Div(centred, deviation)  scaled = Mul(unit, gain)  y = Add(scaled, bias)"""
    gain, bias = np.random.default_rng(0).standard_normal((2, WIDTH))
    kind = f"float[B,T,{WIDTH}]"
    write(path, f"{kind} x", kind, nodes, gain=gain, bias=bias)


def gelu(path: Path) -> None:
    nodes = """
        root = Constant<value = float {1.4142135}>()
        one = Constant<value = float {1}>()
        half = Constant<value = float {0.5}>()
        inner = Div(x, root)  error = Erf(inner)  shifted = Add(error, one)
        product = Mul(x, shifted)  y = Mul(product, half)"""
    write(path, "float[B,T,W] x", "float[B,T,W]", nodes)


def attention(path: Path) -> None:
    nodes = f"""
        root = Constant<value = float {{{math.sqrt(HEAD_SIZE)}}}>()
        turned = Transpose<perm = [0, 1, 3, 2]>(k)  scores = MatMul(q, turned)
        scaled = Div(scores, root)  masked = Add(scaled, mask)
        shares = Softmax<axis = -1>(masked)  y = MatMul(shares, v)"""
    kind = f"float[B,H,T,{HEAD_SIZE}]"
    write(path, f"{kind} q, {kind} k, {kind} v, float[B,1,1,T] mask", kind, nodes)


MAKERS: dict[str, Callable[[Path], None]] = {
    "minilm": partial(minilm, "model.onnx"),
    "minilm-quantised": partial(minilm, "model_quantized.onnx"),
    "resnet18": partial(resnet, dynamo=True),
    "resnet18-torchscript": partial(resnet, dynamo=False),
    "forest": forest,
    "boosted-trees": boosted_trees,
    "small-network": small_network,
    "layer-norm": layer_norm,
    "gelu": gelu,
    "attention": attention,
}


def model_file(name: str) -> Path:
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial.onnx")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # PyTorch calls its older exporter deprecated
            MAKERS[name](unfinished)
        unfinished.rename(path)
    return path
