"""The libraries that whole jobs are compared with. Each runs in a worker process of its own."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.dialects import jax_dialect, numpy_dialect
from bench.harness import download
from bench.job import Function, Tensors
from bench.job_set import JOBS
from bench.service import Array
from bench.timing import Action, await_idle, burst, warmed_up


def _with_jax(jax: Any, form: Function, arrays: Tensors) -> Action:
    jax.config.update("jax_enable_x64", any(each.dtype == np.float64 for each in arrays.values()))
    compiled, tensors = jax.jit(partial(form, jax_dialect(jax))), jax.device_put(dict(arrays))
    return lambda: jax.block_until_ready(compiled(tensors))


def _with_torch(torch: Any, form: Function, arrays: Tensors) -> Action:
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    return partial(torch.inference_mode()(form), torch, tensors)


def _with_numpy(_: Any, form: Function, arrays: Tensors) -> Action:
    return partial(form, numpy_dialect(), arrays)


def _by_the_form(library: Any, form: Function, arrays: Tensors) -> Any:
    return form(library, arrays)


class Library(NamedTuple):
    title: str
    # Takes the module, a form and the operands, and returns the call to time.
    prepare: Callable[[Any, Function, Tensors], Action]


# By the name of the module.
PEERS = {
    "jax": Library("JAX", _with_jax),
    "torch": Library("PyTorch", _with_torch),
    "numpy": Library("NumPy", _with_numpy),
    "faiss": Library("FAISS", _by_the_form),
    "onnxruntime": Library("ONNX Runtime", _by_the_form),
}


def description(peer: str) -> str:
    return f"{PEERS[peer].title} {importlib.import_module(peer).__version__}"


_loaded: dict[str, Action] = {}  # the worker's one call


def load(peer: str, job: str, address: tuple[str, int]) -> list[list[Array]]:
    """Warms up each of a peer's forms of a job, and keeps the fastest. Returns their results."""
    _loaded.clear()
    library, arrays = importlib.import_module(peer), download(address)
    calls = [PEERS[peer].prepare(library, form, arrays) for form in JOBS[job]().forms_for(peer)]
    results = [_as_arrays(call()) for call in calls]
    _loaded["call"] = min(calls, key=_best_time)
    return results


def _best_time(call: Action) -> float:
    await_idle()  # another form may have threads of its own
    return warmed_up(call)


def _as_arrays(result: object) -> list[Array]:
    return [np.array(each) for each in (result if isinstance(result, tuple | list) else [result])]


def take_turn() -> list[float]:
    return burst(_loaded["call"])
