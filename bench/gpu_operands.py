"""The operands of bench.gpu and the jobs. Each element is a hash of its position.

tensord and PyTorch thus generate identical operands on the GPU, and nothing is transferred.
"""

import math
import operator
import zlib
from dataclasses import dataclass
from typing import Any

from bench.service import Json

FULL_SIDE = 16_384
WIDTH = 256

# (op, other, result): the op takes the previous step's value, and a number or an earlier result.
Step = tuple[str, int | float | str, str]

# Odd, so that multiplying by one permutes the integers below any power of two.
MULTIPLIERS = 0x5851_F42D_4C95_7F2D, 0x2545_F491_4F6C_DD1D, 0x369D_EA0F_31A5_3F85


def mix(multiplier: int) -> list[Step]:
    return [
        ("mul", multiplier, "product"),
        ("bitwise_right_shift", 32, "t"),
        ("bitwise_xor", "product", "t"),
    ]


HASH = [step for multiplier in MULTIPLIERS for step in mix(multiplier)]

OPERATORS = {
    "add": operator.add,
    "remainder": operator.mod,
    "mul": operator.mul,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_right_shift": operator.rshift,
    "lt": operator.lt,
}


@dataclass(frozen=True)
class Operand:
    """A generated tensor, whose steps start from the int64 positions of its elements."""

    shape: tuple[int, ...]
    steps: list[Step]

    def _positions(self, name: str) -> range:
        """The range of positions to hash, which depends on the operand's name."""
        start = zlib.crc32(name.encode()) << 20
        return range(start, start + math.prod(self.shape))

    def program(self, name: str) -> Json:
        """The program that generates the operand on the server."""
        positions = self._positions(name)
        bounds = {"start": positions.start, "end": positions.stop}
        steps: list[Json] = [{"op": "arange", **bounds, "dtype": "int64", "as": "t"}]
        for op, other, result in self.steps:
            parameter = "dtype" if op == "cast" else "other"
            steps.append({"op": op, "input": steps[-1]["as"], parameter: other, "as": result})
        steps.append({"op": "reshape", "input": steps[-1]["as"], "shape": self.shape, "out": name})
        return {"steps": steps}

    def make(self, name: str, library: Any, device: str) -> Any:
        """Generates the operand in PyTorch or NumPy, in chunks to bound their temporaries."""
        positions, piece_size, pieces = self._positions(name), 1 << 24, []
        for start in positions[::piece_size]:
            value = library.arange(start, min(start + piece_size, positions.stop), device=device)
            results: dict[int | float | str, Any] = {}
            for op, other, result in self.steps:
                if op == "cast":
                    value = library.asarray(value, dtype=getattr(library, str(other)))
                else:
                    value = OPERATORS[op](value, results.get(other, other))
                results[result] = value
            pieces.append(value)
        return library.concat(pieces).reshape(self.shape)


def reals(*shape: int, dtype: str = "float32") -> Operand:
    """Uniform in (-2, 2), and never 0."""
    steps: list[Step] = [
        ("bitwise_right_shift", 40, "t"),
        ("bitwise_or", 1, "t"),
        ("cast", "float32", "t"),
        ("mul", 2.0**-22, "t"),
        ("cast", dtype, "t"),
    ]
    return Operand(shape, [*HASH, ("mul", MULTIPLIERS[0], "t"), *steps])


def between(low: float, high: float, *shape: int) -> Operand:
    steps: list[Step] = [("mul", (high - low) / 4, "t"), ("add", (high + low) / 2, "t")]
    return Operand(shape, [*reals(*shape).steps, *steps])


def widened(operand: Operand) -> Operand:
    return Operand(operand.shape, [*operand.steps, ("cast", "float64", "t")])


def integers(below: int, *shape: int, dtype: str = "int64") -> Operand:
    is_power_of_two = below.bit_count() == 1
    wrap = ("bitwise_and", below - 1, "t") if is_power_of_two else ("remainder", below, "t")
    return Operand(shape, [*HASH, wrap, ("cast", dtype, "t")])


def distinct_integers(below: int, count: int) -> Operand:
    return Operand((count,), [("mul", MULTIPLIERS[0], "t"), ("bitwise_and", below - 1, "t")])


def half_zeros(below: int, count: int) -> Operand:
    """Integers below a power of two, of which half are 0."""
    steps: list[Step] = [
        ("bitwise_and", 2 * below - 1, "bits"),
        ("lt", below, "t"),
        ("cast", "int64", "t"),
        ("mul", "bits", "t"),
    ]
    return Operand((count,), [*HASH, *steps])


def one_in_ten(*shape: int) -> Operand:
    """Zeros, with about one element in ten set to one."""
    return Operand(
        shape, [*integers(1024, *shape).steps, ("lt", 102, "t"), ("cast", "float32", "t")]
    )


def operands(side: int) -> dict[str, Operand]:
    """The operands by name. `side` must be a power of two."""
    return common_operands(side) | typed_operands(side) | shaped_operands(side)


def common_operands(side: int) -> dict[str, Operand]:
    count = side * side
    table_rows, picks = count // WIDTH, count // 16
    return {
        "x": reals(side, side),
        "y": reals(side, side),
        "vector": reals(side),
        "doubles": reals(side, side // 2, dtype="float64"),
        "halves": reals(side, side * 2, dtype="float16"),
        "ints": integers(2**20, side, side, dtype="int32"),
        "bytes": integers(256, side, side * 4, dtype="uint8"),
        "sparse": one_in_ten(side, side),
        "table": reals(table_rows, WIDTH),
        "half_table": reals(table_rows * 2, WIDTH, dtype="float16"),
        "rows": integers(table_rows, table_rows),
        "some_rows": integers(table_rows, table_rows // 2),
        "distinct_rows": distinct_integers(table_rows, table_rows // 2),
        "updates": reals(table_rows // 2, WIDTH),
        "columns": integers(side, side // 2),
        "places": integers(count, picks),
        "values": reals(picks),
        "query": reals(WIDTH),
        "centres": reals(64, WIDTH),
        "a": reals(side // 2, side // 2),
        "b": reals(side // 2, side // 2),
    }


def typed_operands(side: int) -> dict[str, Operand]:
    table_rows = side * side // WIDTH
    return {
        "int8s": integers(256, side, side * 4, dtype="int8"),
        "int16s": integers(2**14, side, side * 2, dtype="int16"),
        "bfloats": reals(side, side * 2, dtype="bfloat16"),
        "longs": integers(2**20, side, side // 2),
        "int8_table": integers(256, table_rows * 4, WIDTH, dtype="int8"),
        "int8_rows": integers(table_rows * 4, table_rows * 4),
        "half_rows": integers(table_rows * 2, table_rows * 2),
        "double_table": reals(table_rows // 2, WIDTH, dtype="float64"),
        "double_rows": integers(table_rows // 2, table_rows // 2),
        "half_a": reals(side // 2, side // 2, dtype="float16"),
        "half_b": reals(side // 2, side // 2, dtype="float16"),
        "half_queries": reals(WIDTH, 24, dtype="float16"),
    }


def shaped_operands(side: int) -> dict[str, Operand]:
    count, odd = side * side, side // 4 + 1
    return {
        "long_vector": reals(count),
        "table_384": reals(count // 384, 384),
        "table_1000": reals(count // 1000, 1000),
        "table_1024": reals(count // 1024, 1024),
        "half_table_384": reals(count * 2 // 384, 384, dtype="float16"),
        "half_table_768": reals(count * 2 // 768, 768, dtype="float16"),
        "bfloat_table_768": reals(count * 2 // 768, 768, dtype="bfloat16"),
        "int8_table_384": integers(256, count * 4 // 384, 384, dtype="int8"),
        "query_384": reals(384),
        "query_768": reals(768),
        "query_row": reals(1, WIDTH),
        "odd_input": reals(side // 2 + 1, odd, dtype="bfloat16"),
        "odd_weight": reals(side // 4, odd, dtype="bfloat16"),
        "odd_bias": reals(side // 4, dtype="bfloat16"),
        "crowded_rows": half_zeros(count // WIDTH, count // WIDTH // 2),
        "narrow_table": reals(count // 4, 4),
        "narrow_updates": reals(count // 64, 4),
        "crowded_narrow_rows": half_zeros(count // 4, count // 64),
    }
