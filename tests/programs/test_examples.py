"""The examples, on real models' weights, against NumPy and PyTorch's recorded results."""

import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tensord
from examples.minilm import MiniLM
from examples.resnet import REPOSITORY, ResNet18
from tests.programs.support import not_small
from tests.support.server import ROOT

pytestmark = not_small


def fetch(*arguments):
    command = [ROOT / "examples/fetch-model", *arguments]
    fetched = subprocess.run(command, capture_output=True, text=True, check=False)
    if fetched.stderr.startswith("curl:") and fetched.returncode != 0:
        pytest.skip(f"the model hub cannot be reached: {fetched.stderr.strip()}")
    fetched.check_returncode()
    return Path(fetched.stdout.strip())


@pytest.fixture(scope="module")
def model():
    return fetch()


@pytest.fixture
def url(server):
    return server.url


def test_nearest_words(model, url):
    printed = subprocess.check_output([ROOT / "examples/nearest-words", "king", url], text=True)
    words, cosines = zip(*(line.split() for line in printed.splitlines()), strict=True)

    vocabulary = (model / "vocab.txt").read_text(encoding="utf-8").split("\n")
    weights = safetensors.numpy.load_file(model / "model.safetensors")
    table = weights["embeddings.word_embeddings.weight"]
    units = table / np.linalg.norm(table, axis=1, keepdims=True)
    expected = units @ units[vocabulary.index("king")]
    nearest = np.argsort(-expected)[1:11]
    assert list(words) == [vocabulary[number] for number in nearest]
    np.testing.assert_allclose(np.array(cosines, float), expected[nearest], atol=1e-4)


def embed_with_numpy(weights, ids):
    """BERT in float64, on one sentence with no padding."""

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def layer_norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    x = weights["embeddings.word_embeddings.weight"][ids].astype(np.float64)
    x += weights["embeddings.position_embeddings.weight"][: len(ids)]
    x = layer_norm(x + weights["embeddings.token_type_embeddings.weight"][0], "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(6)):
        q, k, v = (
            linear(x, f"{layer}.attention.self.{part}").reshape(len(ids), 12, 32)
            for part in ("query", "key", "value")
        )
        attention = np.exp(np.einsum("ihd,jhd->hij", q, k) / math.sqrt(32))
        mixed = np.einsum("hij,jhd->ihd", attention / attention.sum(2, keepdims=True), v)
        attended = linear(mixed.reshape(x.shape), f"{layer}.attention.output.dense")
        x = layer_norm(x + attended, f"{layer}.attention.output")
        hidden = linear(x, f"{layer}.intermediate.dense")
        hidden *= (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
        x = layer_norm(x + linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def test_the_forward_pass(model, url, session):
    ids = np.array([[101, 1996, 2332, 2003, 2182, 1012, 102], [101, 7592, 2088, 102, 0, 0, 0]])
    remote = tensord.Client(url).existing_session(session.name)
    remote.import_file(model / "model.safetensors")
    embeddings = MiniLM(remote, ids, ids != 0).embeddings().numpy()

    weights = safetensors.numpy.load_file(model / "model.safetensors")
    expected = [embed_with_numpy(weights, sentence[sentence != 0]) for sentence in ids]
    np.testing.assert_allclose(embeddings, expected, rtol=0, atol=1e-5)


def test_resnet(url, session):
    rows, columns, channels = np.indices((224, 224, 3))
    pixels = ((rows * rows // 50 + columns * (3 + channels)) % 256).astype(np.uint8)
    remote = tensord.Client(url).existing_session(session.name)
    remote.import_file(fetch(REPOSITORY, "model.safetensors") / "model.safetensors")
    logits = ResNet18(remote).logits(remote.literal(pixels[None])).numpy()
    every_hundredth_in_pytorch = [
        -12.00276,
        -12.55656,
        -9.13241,
        -11.84283,
        -8.01915,
        -11.42429,
        -6.13951,
        -7.90263,
        -11.94289,
        -12.09155,
    ]
    np.testing.assert_allclose(logits[0, ::100], every_hundredth_in_pytorch, rtol=0, atol=1e-4)


def test_filtered_search(url):
    command = [sys.executable, "-m", "examples.filtered_search", "--url", url, "--rows", "5000"]
    installed = os.environ | {"PYTHONPATH": str(Path(tensord.__file__).parents[1])}
    lines = subprocess.check_output(command, cwd=ROOT, env=installed, text=True).splitlines()
    for dtype, (title, ours, numpys) in {"float32": lines[:3], "float16": lines[3:]}.items():
        assert title.startswith(dtype)
        assert len(ours.split()) == 11
        assert ours.split()[1:] == numpys.split()[1:]
