"""The Python client's op methods."""

import json

from scripts.generators import table
from scripts.generators.table import NOTICE, Op, Param, type_name

TYPES = {
    "tensor": "Operand",
    "tensors": "Sequence[Operand]",
    "indices": "Sequence[Operand | None]",
    "number": "float",
    "int": "int",
    "ints": "int | Sequence[int]",
    "bool": "bool",
    "dtype": "DTypeLike",
    "text": "str",
}
# What turns an argument of each type into a step's.
CONVERTERS = {"tensor": "operand", "tensors": "operands", "indices": "operands", "dtype": "dtype"}

HEAD = f"""\
# {NOTICE}
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to
from tensord._keywords import with_numpy_keywords

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand
"""


def type_of(param: Param) -> str:
    words = [f"Literal[{', '.join(map(json.dumps, param.choices))}]"] * bool(param.choices)
    return " | ".join(words if param.type == "choice" else [TYPES[param.type], *words])


def declare(param: Param, may_be_absent: bool = False) -> str:
    if param.required and not may_be_absent:
        return f"{param.name}: {type_of(param)}"
    if param.default is None or may_be_absent:
        return f"{param.name}: {type_of(param)} | None = None"
    return f"{param.name}: {type_of(param)} = {param.default!r}"


def argument(param: Param) -> str:
    converter = CONVERTERS.get(param.type)
    return f"{param.name}={f'to.{converter}({param.name})' if converter else param.name}"


def head(op: Op, params: list[str], returns: str, self: str = "self") -> str:
    return f"    def {op.name}({', '.join([self, *params])}) -> {returns}:"


def call(op: Op, method: str, *leading: str) -> str:
    arguments = [json.dumps(op.name), *leading, *map(argument, op.params)]
    return f"self.{method}({', '.join(arguments)})"


def takes_axis(op: Op) -> bool:
    names = {param.name for param in op.params}
    return "dim" in names or op.name in ("flip", "repeat", "roll", "take")


def numpy_overloads(op: Op) -> list[str]:
    """A form for each of NumPy's keywords that the op can take."""
    names = {param.name for param in op.params}
    keywords = ["axis: int | Sequence[int] | None"]
    keywords += ["keepdims: bool"] * ("keepdim" in names) + ["ddof: float"] * (
        "correction" in names
    )
    returns = "Any" if op.results else "Expression"
    forms = [head(op, ["*args: Any", each, "**named: Any"], returns) for each in keywords]
    return [line for form in forms for line in ("    @overload", f"{form} ...")]


def pure(op: Op) -> list[str]:
    params = [declare(param, i < op.leading) for i, param in enumerate(op.params)]
    takes_dtype = op.variadic and [p.type for p in op.params[1 : op.positional]] == ["dtype"]
    if op.variadic:
        params.insert(1, f"*more: int{' | DTypeLike' * takes_dtype}")
    elif op.positional < len(params):
        params.insert(op.positional, "*")
    one, returns = call(op, "_call"), type_name(op.results) or "Expression"
    several = f"{returns}(*{call(op, '_call_several', str(len(op.results)))})"
    before, body = [], [f"return {several if op.results else one}"]
    if op.results_need_dim:
        for dim, result in [("dim: None = None", "Expression"), ("dim: int", returns)]:
            before += ["    @overload", f"{head(op, [dim, *params[1:]], result)} ..."]
        returns = f"Expression | {returns}"
        body = ["if dim is None:", f"    return {one}", *body]
    if op.variadic:
        sizes = op.params[0].name
        gathering = f"{sizes} = to.gathered({sizes}, more)"
        with_dtype = f"{sizes}, dtype = to.gathered_with_dtype({sizes}, more, dtype)"
        body = [with_dtype if takes_dtype else gathering, *body]
    if op.ends_in_tensors:
        name = op.params[-1].name
        params[-1:] = [f"{name}: Operand | Sequence[Operand]", "*more: Operand"]
        body = [f"{name} = to.listed({name}, more)", *body]
    if op.leading:
        names = ", ".join(param.name for param in op.params[: op.leading])
        params[1 : op.leading] = [f"{p.name}: Any = None" for p in op.params[1 : op.leading]]
        body = [f"{names} = to.skip_first({names})", *body]
    body = [f'"""{op.summary}"""', *body]
    if takes_axis(op):
        own = before or ["    @overload", f"{head(op, params, returns)} ..."]
        before = [*own, *numpy_overloads(op), "    @with_numpy_keywords"]
    return [*before, head(op, params, returns), *(f"        {line}" for line in body)]


def change(op: Op) -> list[str]:
    params = list(map(declare, op.params))
    body = [f'"""{op.summary}"""', call(op, "_change"), *["return self"] * op.in_place]
    first = head(op, params, "Self", "self: Self") if op.in_place else head(op, params, "None")
    return [first, *(f"        {line}" for line in body)]


def results_class(labels: tuple[str, ...]) -> str:
    fields = "".join(f"    {label}: Expression\n" for label in labels)
    return f'''

@several
class {type_name(labels)}(NamedTuple):
{fields}
    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.{labels[0]}._scope._evaluate(self)
'''


def block(name: str, hooks: list[str], members: list[list[str]]) -> str:
    stubs = [[f"    def {hook}:", "        raise NotImplementedError"] for hook in hooks]
    body = "\n\n".join("\n".join(lines) for lines in [*stubs, *members])
    return f"\n\nclass {name}:\n{body}\n"


def files(ops: list[Op]) -> dict[str, str]:
    folder = "clients/python/src/tensord/_generated"
    labels = table.result_labels(ops)
    names = sorted(map(type_name, labels), key=lambda name: (not name.isupper(), name.lower()))
    imported = "".join(f"    {name},\n" for name in names)
    one = "_call(self, op: str, /, **params: object) -> Expression"
    several = "_call_several(self, op: str, count: int, /, **params: object) -> list[Expression]"
    changing = "_change(self, op: str, /, **params: object) -> None"
    return {
        f"{folder}/results.py": HEAD
        + "\nfrom tensord._results import several\n"
        + "".join(map(results_class, labels)),
        f"{folder}/methods.py": HEAD
        + f"\nfrom tensord._generated.results import (\n{imported})\n"
        + block("Methods", [one, several], list(map(pure, table.methods(ops)))),
        f"{folder}/makers.py": HEAD + block("Makers", [one], list(map(pure, table.makers(ops)))),
        f"{folder}/in_place.py": HEAD
        + '\nSelf = TypeVar("Self", bound="InPlaceMethods")\n'
        + block("InPlaceMethods", [changing], list(map(change, table.changes(ops, False))))
        + block("StoredMethods(InPlaceMethods)", [], list(map(change, table.changes(ops, True)))),
    }
