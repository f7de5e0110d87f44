"""Jobs from around a model: its inputs, its layers, its loss and its training."""

from typing import Any

import numpy as np

from bench.dialects import TENSORD
from bench.gpu_operands import between, integers, reals
from bench.job import Job, Tensors, derived, stored, traced, written_alike
from bench.onnx_forms import graph
from tensord import Expression, Session

EPSILON = 1e-6
LEARNING_RATE = 0.5


def own_softmax() -> Job:
    """Written out for tensord, while the peers may also use their built-in one."""

    def written_out(lib: Any, t: Any) -> Any:
        powers = lib.exp(t["x"] - lib.amax(t["x"], 1, keepdims=True))
        return powers / lib.sum(powers, 1, keepdims=True)

    job = written_alike(written_out, {"x": reals(1531, 1009)}, "jax")
    job = job.also(lambda lib, t: lib.softmax(t["x"], 1), "jax", "torch", "numpy")
    return job.also(graph("y = Softmax(x)", ["x"]), "onnxruntime")


def rms_norm() -> Job:
    def written_out(lib: Any, t: Any) -> Any:
        x = t["x"]
        return x * lib.rsqrt(lib.mean(x * x, 1, keepdims=True) + EPSILON) * t["gain"]

    def built_in(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.rms_norm(t["x"], t["gain"].shape, t["gain"], EPSILON)

    operands = {"x": reals(2477, 3072), "gain": between(0.8, 1.2, 3072)}
    model = graph(f"y = SimplifiedLayerNormalization<epsilon = {EPSILON:f}>(x, gain)", ["x"])
    job = written_alike(written_out, operands, "jax", "numpy")
    return job.also(built_in, "torch").also(model, "onnxruntime")


def cross_entropy() -> Job:
    def ours(t: Session) -> list[Expression]:
        return [-t["logits"].log_softmax(1).gather(1, t["labels"][:, None]).mean()]

    def in_pytorch(torch: Any, t: Tensors) -> Any:
        return [torch.nn.functional.cross_entropy(t["logits"], t["labels"])]

    def in_jax(jnp: Any, t: Tensors) -> Any:
        chosen = jnp.take_along_axis(t["logits"], t["labels"][:, None], 1)[:, 0]
        return [(jnp.jax.nn.logsumexp(t["logits"], 1) - chosen).mean()]

    operands = {"logits": between(-8, 8, 509, 32_003), "labels": integers(32_003, 509)}
    return Job(operands, traced(ours), in_pytorch).also(in_jax, "jax")


def ragged_bags() -> Job:
    """The bags are cut at random, so they have from no rows to over a hundred."""
    rows, picks, bags = 100_003, 41_017, 2003

    def offsets(t: Session) -> Expression:
        return t["offsets"].sort().values - t["offsets"].amin()

    def ours(t: Session) -> Expression:
        return t["table"].embedding_bag(t["ids"], t["offsets"], "sum")

    def in_pytorch(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.embedding_bag(t["ids"], t["table"], t["offsets"], mode="sum")

    def in_jax(jnp: Any, t: Tensors) -> Any:
        owners = jnp.zeros(picks, "int32").at[t["offsets"][1:]].add(1).cumsum()
        return jnp.jax.ops.segment_sum(t["table"][t["ids"]], owners, bags, indices_are_sorted=True)

    operands = {
        "table": reals(rows, 96),
        "ids": integers(rows, picks),
        "offsets": integers(picks, bags),
    }
    job = Job(operands, stored(ours), in_pytorch, set_up=derived(offsets=offsets))
    return job.also(in_jax, "jax")


def image_batch() -> Job:
    """From bytes with the channels last, to standardised floats with the channels first."""

    def ours(t: Session) -> Expression:
        planes = t["images"].permute([0, 3, 1, 2]).cast("float32")
        return (planes / 255 - t["mean"]) / t["deviation"]

    def in_pytorch(_: Any, t: Tensors) -> Any:
        planes = t["images"].permute(0, 3, 1, 2).contiguous().float()
        return planes.div_(255).sub_(t["mean"]).div_(t["deviation"])

    def in_arrays(_: Any, t: Tensors) -> Any:
        planes = t["images"].transpose(0, 3, 1, 2)
        # NumPy would otherwise keep the channels last in memory.
        layout = {"order": "C"} if isinstance(planes, np.ndarray) else {}
        planes = planes.astype("float32", **layout)
        planes /= 255
        planes -= t["mean"]
        planes /= t["deviation"]
        return planes

    operands = {
        "images": integers(256, 13, 299, 299, 3, dtype="uint8"),
        "mean": between(0.4, 0.5, 3, 1, 1),
        "deviation": between(0.22, 0.23, 3, 1, 1),
    }
    return Job(operands, stored(ours), in_pytorch).also(in_arrays, "jax", "numpy")


def softmax_regression() -> Job:
    """Gives the weights after one step of gradient descent."""
    count, width, classes = 4099, 300, 17

    def step(lib: Any, t: Any) -> Any:
        errors = lib.softmax(t["features"] @ t["weights"], 1) - t["targets"]
        return t["weights"] - LEARNING_RATE / count * (t["features"].T @ errors)

    def one_hot(t: Session) -> Expression:
        return t.eye(classes, dtype="float32")[t["targets"]]

    operands = {
        "features": reals(count, width),
        "targets": integers(classes, count),
        "weights": between(-0.05, 0.05, width, classes),
    }
    program = stored(lambda t: step(TENSORD, t))
    return Job(operands, program, step, set_up=derived(targets=one_hot)).also(step, "jax", "numpy")


JOBS = {
    "softmax written out, 1,531 x 1,009": own_softmax,
    "RMS norm written out, 2,477 x 3,072": rms_norm,
    "cross-entropy, 509 x 32,003": cross_entropy,
    "2,003 ragged bags of 100,003 x 96": ragged_bags,
    "normalising 13 images of 299 x 299 x 3 uint8": image_batch,
    "softmax regression step, 4,099 x 300, 17 classes": softmax_regression,
}
