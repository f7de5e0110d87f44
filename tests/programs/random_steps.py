"""Draws random steps that suit the values at hand, each with NumPy's result for it."""

from dataclasses import dataclass

import numpy as np

FLOATS = ["float16", "float32", "float64"]
DTYPES = [*FLOATS, "float32", "uint8", "int32", "int64"]


@dataclass
class Drawn:
    step: dict  # with neither `as` nor `out`
    expected: np.ndarray
    # For a float sum, whose order is free: the sum of its terms' sizes, which bounds the error.
    magnitude: np.ndarray | None = None
    ulps: int = 0


def is_float(array):
    return array.dtype.kind == "f"


def widened(array):
    """As ops compute: 16-bit floats in float32."""
    return array.astype(np.float32) if array.dtype == np.float16 else array


def saturating_cast(array, dtype):
    if not is_float(array) or dtype in FLOATS:
        return array.astype(dtype)
    limits, wide = np.iinfo(dtype), np.nan_to_num(array.astype(np.float64))
    converted = np.maximum(wide, limits.min).astype(dtype)
    return np.where(wide >= limits.max, np.array(limits.max, dtype), converted)


class Drawer:
    """Each method takes an operand's name and value; it returns None if it cannot apply to it."""

    def __init__(self, random, values):
        self.random = random
        self.values = values

    def pick(self, options):
        options = list(options)
        return options[self.random.integers(len(options))]

    def partner(self, dtype, shape):
        """The name of a value that broadcasts to this shape, or None."""

        def fits(value):
            sizes = zip(value.shape[::-1], shape[::-1], strict=False)
            return 0 < value.ndim <= len(shape) and all(a in (1, b) for a, b in sizes)

        names = [name for name, v in self.values.items() if v.dtype == dtype and fits(v)]
        return self.pick(names) if names else None

    def other(self, x):
        """A second operand, as sent and as a value."""
        if (name := self.partner(x.dtype, x.shape)) and self.random.random() < 0.7:
            return name, widened(self.values[name])
        scalar = self.pick([0.1, -1.5, 0.75] if is_float(x) else [1, 2, 3])
        return scalar, widened(x).dtype.type(scalar)

    def axis(self, x):
        return int(self.random.integers(x.ndim))

    def index(self, size):
        return self.random.integers(-size, size, self.random.integers(1, size + 2)).tolist()

    def unary(self, name, x):
        options = {"neg": np.negative, "abs": np.abs, "square": np.square}
        if is_float(x):
            options |= {"floor": np.floor, "tanh": np.tanh, "sin": np.sin}
        op = self.pick(options)
        exact = options[op](x.astype(np.float64) if is_float(x) else x).astype(x.dtype)
        return Drawn({"op": op, "input": name}, exact, ulps=4 if op in ("tanh", "sin") else 0)

    def binary(self, name, x):
        options = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "maximum": np.maximum}
        op, (sent, other) = self.pick(options), self.other(x)
        result = options[op](widened(x), other).astype(x.dtype)
        return Drawn({"op": op, "input": name, "other": sent}, result)

    def compare(self, name, x):
        return Drawn({"op": "gt", "input": name, "other": 1}, x > 1)

    def where(self, name, x):
        condition, other = self.partner(np.bool_, x.shape), self.partner(x.dtype, x.shape)
        if condition is None or other is None:
            return None
        step = {"op": "where", "condition": condition, "input": name, "other": other}
        return Drawn(step, np.where(self.values[condition], x, self.values[other]))

    def cast(self, name, x):
        dtype = self.pick(DTYPES)
        if (x.dtype, dtype) == (np.float64, "float16"):  # PyTorch rounds twice, and NumPy once
            return None
        return Drawn({"op": "cast", "input": name, "dtype": dtype}, saturating_cast(x, dtype))

    def view(self, name, x):
        axis = self.axis(x)
        start, stride = int(self.random.integers(min(x.shape[axis], 3))), self.pick([1, 2])
        part = x[(slice(None),) * axis + (slice(start, None, stride),)]
        shape = [int(size) for size in self.random.permutation(x.shape)]
        op, params, result = self.pick(
            [
                ("clone", {}, x),
                ("reshape", {"shape": shape}, x.reshape(shape)),
                ("transpose", {"dim0": axis, "dim1": -1}, x.swapaxes(axis, -1)),
                ("flip", {"dims": [axis]}, np.flip(x, axis)),
                ("slice", {"slice": ":," * axis + f"{start}::{stride}"}, part),
            ]
        )
        return Drawn({"op": op, "input": name} | params, result)

    def gather(self, name, x):
        axis = self.axis(x)
        index = self.index(x.shape[axis])
        step = {"op": "index_select", "input": name, "dim": axis, "index": index}
        return Drawn(step, x.take(index, axis))

    def reduce(self, name, x):
        op, axis, keep = self.pick(["sum", "amax"]), self.axis(x), self.pick([True, False])
        dim = self.pick([axis, axis, list(range(x.ndim))])
        step = {"op": op, "input": name, "dim": dim, "keepdim": keep}
        along = {"axis": tuple(np.atleast_1d(dim)), "keepdims": keep}
        if op == "amax":
            return Drawn(step, x.max(**along))
        if not is_float(x):
            return Drawn(step, x.sum(dtype=np.int64, **along))
        wide = x.astype(np.float64)
        return Drawn(step, wide.sum(**along).astype(x.dtype), np.abs(wide).sum(**along), ulps=1)

    def scatter(self, name, x):
        op, axis = self.pick(["index_add", "index_copy"]), self.axis(x)
        index = self.index(x.shape[axis])
        shape = (*x.shape[:axis], len(index), *x.shape[axis + 1 :])
        sent = self.partner(x.dtype, shape) or 3
        result = x.astype(np.float64 if is_float(x) else x.dtype)
        source = np.broadcast_to(self.values.get(sent, sent), shape).astype(result.dtype)
        places = (slice(None),) * axis + (index,)
        if op == "index_add":
            np.add.at(result, places, source)
        else:
            result[places] = source  # NumPy, too, keeps the last of a repeated index
        step = {"op": op, "input": name, "dim": axis, "index": index, "source": sent}
        return Drawn(step, result.astype(x.dtype))

    def append(self, name, x):
        rows = [
            other
            for other, v in self.values.items()
            if (v.dtype, v.ndim, v.shape[1:]) == (x.dtype, x.ndim, x.shape[1:])
        ]
        other = self.pick(rows)
        step = {"op": "append", "input": name, "other": other}
        return Drawn(step, np.concatenate([x, self.values[other]]))

    def draw(self, name, in_place):
        x = self.values[name]
        if x.dtype == np.bool_:
            kinds = [] if in_place else [self.cast]
        elif in_place:
            kinds = [self.binary] + [self.scatter, self.scatter, self.append] * bool(x.ndim)
        else:
            kinds = [self.unary] * 2 + [self.binary] * 5 + [self.compare, self.where, self.cast]
            kinds += [self.view, self.view, self.gather, self.reduce, self.scatter] * bool(x.ndim)
        with np.errstate(all="ignore"):
            return self.pick(kinds)(name, x) if kinds else None
