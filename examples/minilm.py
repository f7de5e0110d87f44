"""The forward pass of sentence-transformers/all-MiniLM-L6-v2, as one expression.

The weights are a session's tensors, named as in model.safetensors.
"""

import math
from typing import Any

from numpy.typing import NDArray

from tensord import Expression, Session

LAYERS, HEADS, HEAD_SIZE = 6, 12, 32
EPSILON = 1e-12


class MiniLM:
    def __init__(self, weights: Session, ids: NDArray[Any], mask: NDArray[Any]) -> None:
        """`ids` and `mask`, which is false for padding, are [sentences, tokens]."""
        self.weights = weights
        self.sentences, self.tokens = ids.shape
        self.ids, self.mask = weights.literal(ids), weights.literal(mask)
        self.padding = ~self.mask[:, None, None]

    def embeddings(self) -> Expression:
        """[sentences, 384]: the mean over real tokens, normalised. A sum points the same way."""
        x = self.embed()
        for number in range(LAYERS):
            x = self.layer(x, f"encoder.layer.{number}")
        return (x * self.mask[..., None]).sum(1).normalize()

    def embed(self) -> Expression:
        words = self.weights["embeddings.word_embeddings.weight"][self.ids]
        segment = self.weights["embeddings.token_type_embeddings.weight"][0]
        positions = self.weights["embeddings.position_embeddings.weight"][: self.tokens]
        return self.norm(words + segment + positions, "embeddings")

    def layer(self, x: Expression, name: str) -> Expression:
        attended = self.attend(x, f"{name}.attention.self")
        attended = self.linear(attended, f"{name}.attention.output.dense")
        x = self.norm(attended + x, f"{name}.attention.output")
        hidden = self.linear(x, f"{name}.intermediate.dense").gelu()
        return self.norm(self.linear(hidden, f"{name}.output.dense") + x, f"{name}.output")

    def attend(self, x: Expression, name: str) -> Expression:
        queries = self.heads(x, f"{name}.query").permute([0, 2, 1, 3])
        keys = self.heads(x, f"{name}.key").permute([0, 2, 3, 1])
        values = self.heads(x, f"{name}.value").permute([0, 2, 1, 3])
        scores = (queries @ keys / math.sqrt(HEAD_SIZE)).masked_fill(self.padding, -math.inf)
        mixed = scores.softmax(-1) @ values
        return mixed.transpose(1, 2).reshape([self.sentences, self.tokens, -1])

    def heads(self, x: Expression, name: str) -> Expression:
        return self.linear(x, name).reshape([self.sentences, self.tokens, HEADS, HEAD_SIZE])

    def linear(self, x: Expression, name: str) -> Expression:
        return x.linear(self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, x: Expression, name: str) -> Expression:
        weight, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return x.layer_norm(weight=weight, bias=bias, eps=EPSILON)
