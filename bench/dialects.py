"""tensord, JAX and NumPy under the names of PyTorch's functions, so that a formula is written once.

A formula takes one of these, or `torch` itself, and the operands.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from bench import numpy_forms
from tensord import Expression


class _Methods:
    """Makes `f(x, ...)` call the Python client's `x.f(...)`."""

    nn = SimpleNamespace(functional=SimpleNamespace(linear=Expression.linear))
    swapaxes = staticmethod(Expression.transpose)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(x: Expression, *arguments: object, keepdims: bool = False) -> Any:
            return getattr(x, name)(*arguments, **({"keepdim": True} if keepdims else {}))

        return call


TENSORD = _Methods()


def numpy_dialect() -> Any:
    additions = {
        "relu": lambda x: np.maximum(x, 0),
        "rsqrt": lambda x: 1 / np.sqrt(x),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "softmax": numpy_forms.softmax,
        "topk": numpy_forms.top,
        "nn": SimpleNamespace(functional=SimpleNamespace(linear=_linear)),
    }
    return SimpleNamespace(**vars(np) | additions)


def _linear(x: Any, weight: Any, bias: Any) -> Any:
    return x @ weight.T + bias


def jax_dialect(jax: Any) -> Any:
    """Also has `jax` itself, for what PyTorch has no name for."""
    jnp = jax.numpy

    def layer_norm(x: Any, _: object, weight: Any = 1, bias: Any = 0, eps: float = 1e-5) -> Any:
        return jax.nn.standardize(x, epsilon=eps) * weight + bias

    def attention(q: Any, k: Any, v: Any, mask: Any = True) -> Any:
        scores = q @ k.mT / math.sqrt(q.shape[-1])
        return jax.nn.softmax(jnp.where(mask, scores, -math.inf)) @ v

    functional = SimpleNamespace(
        embedding=lambda ids, table: table[ids],
        # jax.nn.gelu's exact form uses erfc, which is slower.
        gelu=lambda x: 0.5 * x * (1 + jax.lax.erf(x / math.sqrt(2))),
        layer_norm=layer_norm,
        linear=_linear,
        normalize=lambda x: x / jnp.linalg.norm(x, axis=1, keepdims=True),
        scaled_dot_product_attention=attention,
    )
    additions = {
        "erf": jax.lax.erf,
        "jax": jax,
        "relu": jax.nn.relu,
        "rsqrt": jax.lax.rsqrt,
        "sigmoid": jax.nn.sigmoid,
        "softmax": jax.nn.softmax,
        "topk": jax.lax.top_k,
        "nn": SimpleNamespace(functional=functional),
    }
    return SimpleNamespace(**vars(jnp) | additions)
