"""The JavaScript client's op methods, and their declarations."""

import json
from collections.abc import Callable

from scripts.generators import table
from scripts.generators.table import NOTICE, Op, Param, type_name

TYPES = {
    "tensor": "Operand",
    "tensors": "readonly Operand[]",
    "indices": "readonly (Operand | null)[]",
    "number": "number | bigint",
    "int": "number | bigint",
    "ints": "number | readonly number[]",
    "bool": "boolean",
    "dtype": "Dtype",
    "text": "string",
}
HEAD = f"// {NOTICE}\n"
CODE_HEAD = f"{HEAD}/* eslint-disable max-len */\n"
TYPES_HEAD = f"""{HEAD}
import {{ Expression, Operand }} from "./expression.js";
import {{ Dtype%s }} from "./tensor.js";
"""


def code(op: Op, call: str) -> str:
    params = ", ".join(f'{param.name}: "{param.type}"' for param in op.params)
    extras = {
        "results": op.results,
        "resultsNeedDim": op.results_need_dim,
        "leading": op.leading,
        "variadic": op.variadic,
        "endsInTensors": op.ends_in_tensors,
        "byName": len(op.params) - op.positional,
    }
    members = [f'op: "{op.name}"', f"params: {{{params and f' {params} '}}}"]
    members += [f"{key}: {json.dumps(value)}" for key, value in extras.items() if value]
    return f"  {op.name}(...args) {{ return this.{call}({{ {', '.join(members)} }}, args); }}\n"


def type_of(param: Param) -> str:
    words = list(map(json.dumps, param.choices))
    return " | ".join(words if param.type == "choice" else [TYPES[param.type], *words])


def overloads(params: list[Param], returns: str) -> list[str]:
    """Any number of arguments in order, and the rest by name."""
    forms = []
    for count in range(len(params) + 1):
        listed = [f"{param.name}: {type_of(param)}" for param in params[:count]]
        rest = params[count:]
        named = [f"{p.name}{'' if p.required else '?'}: {type_of(p)}" for p in rest]
        if rest:
            mark = "" if any(param.required for param in rest) else "?"
            listed.append(f"options{mark}: {{ {'; '.join(named)} }}")
        forms.append(f"({', '.join(listed)}): {returns}")
        if rest and rest[0].by_name:
            break
    return forms


def declaration(op: Op, returns: str) -> str:
    """The overloads are one type, so that an editor shows the summary beside each."""
    if op.results_need_dim:
        dim, *rest = op.params
        along = [Param(dim.name, [], dim.type, required=True), *rest]
        forms = [*overloads(along, returns), "(options?: { keepdim?: boolean }): Expression"]
    else:
        forms = overloads(op.params, returns)
    if op.variadic:
        options = "; ".join(f"{param.name}?: {type_of(param)}" for param in op.params[1:])
        forms.append(f"(...sizes: number[]): {returns}")
        forms += [f"(...args: [...number[], {{ {options} }}]): {returns}"] * bool(options)
    if op.ends_in_tensors:
        listed = "".join(f"{param.name}: {type_of(param)}, " for param in op.params[:-1])
        forms.append(f"({listed}...tensors: Operand[]): {returns}")
    if op.leading:
        forms += overloads(op.params[1:], returns)[1:]
    return f"  /** {op.summary} */\n  {op.name}: {{ {'; '.join(forms)} }};\n"


def result_of(op: Op) -> str:
    return type_name(op.results) or "Expression"


def results_type(labels: tuple[str, ...]) -> str:
    lazy = "; ".join(f"{label}: Expression" for label in labels)
    ready = "; ".join(f"{label}: Tensor" for label in labels)
    getter = f"get(options?: RunOptions): Promise<{{ {ready} }}>"
    return f"\nexport type {type_name(labels)} = {{ {lazy}; {getter} }};\n"


def block(head: str, ops: list[Op], member: Callable[[Op], str]) -> str:
    return f"\nexport class {head} {{\n{''.join(map(member, ops))}}}\n"


def files(ops: list[Op]) -> dict[str, str]:
    pure = {"Methods": table.methods(ops), "Makers": table.makers(ops)}
    in_place, stored = table.changes(ops, False), table.changes(ops, True)
    return {
        "clients/js/lib/ops.js": CODE_HEAD
        + "".join(block(name, rows, lambda op: code(op, "_call")) for name, rows in pure.items())
        + block("InPlaceMethods extends Methods", in_place, lambda op: code(op, "_change")),
        "clients/js/lib/ops.d.ts": TYPES_HEAD % ", Tensor"
        + 'import { RunOptions } from "./execute.js";\n'
        + "".join(map(results_type, table.result_labels(ops)))
        + "".join(
            block(name, rows, lambda op: declaration(op, result_of(op)))
            for name, rows in pure.items()
        )
        + block(
            "InPlaceMethods<Changed> extends Methods",
            in_place,
            lambda op: declaration(op, "Changed"),
        ),
        "clients/js/lib/stored-ops.js": CODE_HEAD
        + '\nimport { Expression } from "./expression.js";\n'
        + block("StoredMethods extends Expression", stored, lambda op: code(op, "_change")),
        "clients/js/lib/stored-ops.d.ts": f"""{HEAD}
import {{ Expression, Operand }} from "./expression.js";
"""
        + block(
            "StoredMethods<Changed, Removed> extends Expression<Changed>",
            stored,
            lambda op: declaration(op, "Changed" if op.in_place else "Removed"),
        ),
    }
