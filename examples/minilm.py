"""The forward pass of sentence-transformers/all-MiniLM-L6-v2, as the steps of one program.

Its inputs are `ids` and `mask` (false for padding), both [sentences, tokens], and its result is
`embeddings`, [sentences, 384]. The weights are stored tensors, named as in model.safetensors.
"""

from typing import Any

from examples.client import Json

LAYERS, HEADS, HEAD_SIZE = 6, 12, 32
EPSILON = 1e-12


class Forward:
    """Each method adds steps, and returns the name of their result."""

    def __init__(self, sentences: int, tokens: int) -> None:
        self.steps: list[Json] = []
        self.shape = [sentences, tokens]

    def step(self, op: str, input: str, **params: Any) -> str:
        step = {"op": op, "input": input, "as": f"t{len(self.steps)}"} | params
        self.steps.append(step)
        return str(step["as"])

    def linear(self, x: str, name: str) -> str:
        return self.step("linear", x, weight=f"{name}.weight", bias=f"{name}.bias")

    def add_and_norm(self, x: str, other: str, name: str) -> str:
        weight, bias = f"{name}.LayerNorm.weight", f"{name}.LayerNorm.bias"
        total = self.step("add", x, other=other)
        return self.step("layer_norm", total, weight=weight, bias=bias, eps=EPSILON)

    def embed(self) -> str:
        words = self.step("index", "embeddings.word_embeddings.weight", indices=["ids"])
        segment = self.step("slice", "embeddings.token_type_embeddings.weight", slice="0")
        first = f":{self.shape[1]}"
        positions = self.step("slice", "embeddings.position_embeddings.weight", slice=first)
        return self.add_and_norm(self.step("add", words, other=segment), positions, "embeddings")

    def heads(self, x: str, name: str, order: list[int]) -> str:
        split = self.step("reshape", self.linear(x, name), shape=[*self.shape, HEADS, HEAD_SIZE])
        return self.step("permute", split, dims=order)

    def attend(self, x: str, padding: str, name: str) -> str:
        queries = self.heads(x, f"{name}.query", [0, 2, 1, 3])
        keys = self.heads(x, f"{name}.key", [0, 2, 3, 1])
        values = self.heads(x, f"{name}.value", [0, 2, 1, 3])
        scores = self.step("mul", self.step("matmul", queries, other=keys), other=HEAD_SIZE**-0.5)
        scores = self.step("masked_fill", scores, mask=padding, value="-Infinity")
        mixed = self.step("matmul", self.step("softmax", scores, dim=-1), other=values)
        by_token = self.step("transpose", mixed, dim0=1, dim1=2)
        return self.step("reshape", by_token, shape=[*self.shape, -1])

    def layer(self, x: str, padding: str, name: str) -> str:
        attended = self.attend(x, padding, f"{name}.attention.self")
        attended = self.linear(attended, f"{name}.attention.output.dense")
        x = self.add_and_norm(attended, x, f"{name}.attention.output")
        hidden = self.step("gelu", self.linear(x, f"{name}.intermediate.dense"))
        return self.add_and_norm(self.linear(hidden, f"{name}.output.dense"), x, f"{name}.output")

    def pool(self, x: str) -> str:
        """The mean over real tokens, normalised; a sum points the same way as the mean."""
        real = self.step("mul", x, other=self.step("unsqueeze", "mask", dim=-1))
        return self.step("normalize", self.step("sum", real, dim=1), **{"as": "embeddings"})


def forward_steps(sentences: int, tokens: int) -> list[Json]:
    model = Forward(sentences, tokens)
    is_padding = model.step("logical_not", "mask")
    padding = model.step("reshape", is_padding, shape=[sentences, 1, 1, tokens])
    x = model.embed()
    for number in range(LAYERS):
        x = model.layer(x, padding, f"encoder.layer.{number}")
    model.pool(x)
    return model.steps
