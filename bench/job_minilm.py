"""MiniLM-L6's forward pass as a job, on its trained weights or on made-up ones."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.gpu_operands import Operand, between, integers
from bench.job import Job, Tensors, stored
from bench.onnx_forms import session_of
from bench.service import SESSION, Service
from bench.timing import Action
from examples.minilm import EPSILON, HEAD_SIZE, HEADS, LAYERS, MiniLM
from tensord import Session

WEIGHTS = "sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"
ONNX_MODEL = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"

VOCABULARY, POSITIONS, WIDTH, HIDDEN = 30_522, 512, HEADS * HEAD_SIZE, 1536

# The shapes of each layer's linear maps, as (outputs, inputs).
LINEARS = {
    "attention.self.query": (WIDTH, WIDTH),
    "attention.self.key": (WIDTH, WIDTH),
    "attention.self.value": (WIDTH, WIDTH),
    "attention.output.dense": (WIDTH, WIDTH),
    "intermediate.dense": (HIDDEN, WIDTH),
    "output.dense": (WIDTH, HIDDEN),
}


def weights() -> dict[str, Operand]:
    shapes: dict[str, tuple[int, ...]] = {
        "embeddings.word_embeddings.weight": (VOCABULARY, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
        "embeddings.position_embeddings.weight": (POSITIONS, WIDTH),
    }
    norms = ["embeddings"]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name, shape in LINEARS.items():
            shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
    shapes |= {f"{name}.LayerNorm.bias": (WIDTH,) for name in norms}
    gains = {f"{name}.LayerNorm.weight": between(0.8, 1.2, WIDTH) for name in norms}
    return gains | {name: between(-0.08, 0.08, *shape) for name, shape in shapes.items()}


class OnStoredTokens(MiniLM):
    """The example's model, with its input on the device already, as PyTorch's is."""

    def __init__(self, session: Session, sentences: int, tokens: int) -> None:
        self.weights, self.sentences, self.tokens = session, sentences, tokens
        self.ids, self.mask = session["ids"], session["mask"]
        self.padding = ~self.mask[:, None, None]


def in_pytorch(torch: Any, t: Tensors) -> Any:
    """The forward pass with PyTorch's fused attention, as a model library would write it."""
    functional, (sentences, tokens) = torch.nn.functional, t["ids"].shape

    def linear(x: Any, name: str) -> Any:
        return functional.linear(x, t[f"{name}.weight"], t[f"{name}.bias"])

    def norm(x: Any, name: str) -> Any:
        weight, bias = t[f"{name}.LayerNorm.weight"], t[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, [WIDTH], weight, bias, EPSILON)

    def attend(x: Any, name: str) -> Any:
        heads = [
            linear(x, f"{name}.{part}").reshape(sentences, tokens, HEADS, HEAD_SIZE).swapaxes(1, 2)
            for part in ("query", "key", "value")
        ]
        mixed = functional.scaled_dot_product_attention(*heads, t["mask"][:, None, None])
        return mixed.swapaxes(1, 2).reshape(sentences, tokens, WIDTH)

    words = functional.embedding(t["ids"], t["embeddings.word_embeddings.weight"])
    segment = t["embeddings.token_type_embeddings.weight"][0]
    x = norm(words + segment + t["embeddings.position_embeddings.weight"][:tokens], "embeddings")
    for number in range(LAYERS):
        layer = f"encoder.layer.{number}"
        attended = linear(attend(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
        x = norm(attended + x, f"{layer}.attention.output")
        hidden = functional.gelu(linear(x, f"{layer}.intermediate.dense"))
        x = norm(linear(hidden, f"{layer}.output.dense") + x, f"{layer}.output")
    return functional.normalize((x * t["mask"][..., None]).sum(1))


def minilm(sentences: int, tokens: int) -> Job:
    inputs = {
        "ids": integers(VOCABULARY, sentences, tokens),
        "mask": integers(8, sentences, tokens, dtype="bool"),  # one token in eight is padding
    }
    program = stored(lambda session: OnStoredTokens(session, sentences, tokens).embeddings())
    return Job(weights() | inputs, program, in_pytorch, 1e-3)


@cache
def downloaded(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def upload_weights(service: Service) -> None:
    service.request("POST", f"{SESSION}/tensors", downloaded(*WEIGHTS).read_bytes())


def pooled(session: Any, t: Tensors) -> Action:
    """Runs the ONNX model, which ends before the pooling, and does that in NumPy."""
    ids, mask = t["ids"], t["mask"]
    feeds = {
        "input_ids": ids,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
    shares = mask.astype(np.float32)[:, None]

    def embed() -> object:
        sums = (shares @ session.run(None, feeds)[0])[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return embed


def in_onnx_runtime(onnxruntime: Any, t: Tensors) -> Action:
    return pooled(session_of(onnxruntime, str(downloaded(*ONNX_MODEL))), t)


@cache
def fused_model() -> bytes:
    """The ONNX model after ONNX Runtime's offline optimiser, which also fuses the attention."""
    from onnxruntime.transformers.fusion_options import FusionOptions
    from onnxruntime.transformers.optimizer import optimize_model

    options = FusionOptions("bert")
    options.use_raw_attention_mask(True)  # or it assumes that padding comes only at the end
    path = str(downloaded(*ONNX_MODEL))
    optimised = optimize_model(path, "bert", HEADS, WIDTH, options, opt_level=0)
    return bytes(optimised.model.SerializeToString())


def fused_in_onnx_runtime(onnxruntime: Any, t: Tensors) -> Action:
    return pooled(session_of(onnxruntime, fused_model()), t)


def trained_minilm(sentences: int, tokens: int) -> Job:
    """Downloads the model when its operands are stored."""
    job = minilm(sentences, tokens)
    inputs = {name: job.operands[name] for name in ("ids", "mask")}
    job = replace(job, operands=inputs, set_up=upload_weights).also(in_pytorch, "jax")
    return job.also(in_onnx_runtime, "onnxruntime").also(fused_in_onnx_runtime, "onnxruntime")
