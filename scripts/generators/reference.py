"""The manual's page of every op."""

import json

from scripts.generators.table import NOTICE, Op

TITLES = {
    "blas": "BLAS",
    "linalg": "Linear algebra",
    "convolution": "Convolution and windows",
    "stored": "Stored tensors",
}
INTRODUCTION = f"""\
# Op reference

<!-- {NOTICE} -->

Defaults are JSON. An arrow names an op's results, where it can give several. [Ops](ops.md) has the
differences from PyTorch. `GET /v1/ops/{{op}}` also gives an op's parameter types, dtypes and an
example, which the [console](console.md) can run.
"""


def signature(op: Op) -> str:
    params = [
        param.name + ("" if param.required else f"={json.dumps(param.default)}")
        for param in op.params
    ]
    results = f" → {', '.join(op.results)}" if op.results else ""
    return f"`{op.name}({', '.join(params)})`{results}"


def row(op: Op) -> str:
    cells = [
        signature(op),
        op.summary.replace("|", r"\|"),
        f"`{op.in_place_name}`" if op.in_place else "",
        ", ".join(f"`{alias}`" for alias in op.aliases),
    ]
    return f"| {' | '.join(cells)} |"


def files(ops: list[Op]) -> dict[str, str]:
    lines = [INTRODUCTION]
    for family in dict.fromkeys(op.family for op in ops):
        lines += [f"## {TITLES.get(family, family.capitalize())}", ""]
        lines += ["| op | does | in place | aliases |", "| --- | --- | --- | --- |"]
        lines += [*(row(op) for op in ops if op.family == family), ""]
    return {"docs/op-reference.md": "\n".join(lines)}
