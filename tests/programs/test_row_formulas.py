"""A formula over rows, which a device may fuse with its reductions, has the bits of its steps."""

import numpy as np
import pytest

from tests.ops.compare import difference
from tests.ops.data import BF16, F16, F32, F64, I8, I32
from tests.programs.support import step
from tests.support.settings import SEED

SHAPES = [(1, 2), (6, 6), (5, 12), (37,), (3, 4, 7), (2, 130), (1, 516), (2, 2101)]
SHAPES += [(2, *[1] * 12, 3, 5), (2, *[1] * 13, 3, 4)]
DTYPES = [F32, F32, F32, F64, F16, BF16, I32, I8]
UNARY = ["neg", "abs", "clone", "tanh", "sigmoid"]
BINARY = ["add", "sub", "mul", "maximum", "minimum"]
REDUCTIONS = ["sum", "sum", "amax", "amin", "argmax", "prod"]
FLOAT_REDUCTIONS = ["mean", "var", "logsumexp"]


def fits(shape, other):
    """Whether they broadcast to one of the two."""
    pairs = list(zip(shape[::-1], other[::-1], strict=False))
    return all(a in (1, b) for a, b in pairs) or all(b in (1, a) for a, b in pairs)


class Formula:
    """Most steps take a recent value, so that chains are long."""

    def __init__(self, rng, shape):
        self.rng, self.shape = rng, shape
        self.steps, self.inputs, self.shapes = [], {}, {}
        self.new_input(shape)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def new_input(self, shape):
        """Of so many sizes that the order of a sum shows in its bits."""
        name = f"x{len(self.inputs)}"
        numbers = np.ldexp(self.rng.standard_normal(shape), self.rng.integers(-8, 4, shape))
        self.inputs[name] = np.asarray(numbers).astype(self.pick(DTYPES))
        self.shapes[name] = shape
        return name

    def add(self, op, result_shape, **params):
        name = f"v{len(self.steps)}"
        self.steps.append(step(op, to=name, **params))
        self.shapes[name] = tuple(result_shape)
        return name

    def recent(self, names):
        return names[-min(self.rng.geometric(0.5), len(names))]

    def partner(self, shape):
        """A value that broadcasts with that shape: often new, and for each row or column."""
        if self.rng.random() < 0.25:
            return self.new_input(self.pick([shape, (*shape[:-1], 1), shape[-1:]]))
        return self.recent([name for name, other in self.shapes.items() if fits(shape, other)])

    def as_float(self, name):
        dtype = self.pick(["float32", "float32", "float64", "bfloat16"])
        return self.add("cast", self.shapes[name], input=name, dtype=dtype)

    def unary(self, name, shape):
        self.add(self.pick(UNARY), shape, input=name)

    def binary(self, name, shape):
        other = self.partner(shape)
        shape = np.broadcast_shapes(shape, self.shapes[other])
        self.add(self.pick(BINARY), shape, input=name, other=other)

    def choice(self, name, shape):
        other = self.partner(shape)
        shape = np.broadcast_shapes(shape, self.shapes[other])
        less = self.add("lt", shape, input=name, other=other)
        self.add("where", shape, condition=less, input=other, other=name)
        del self.shapes[less]  # not every op takes bools

    def reduction(self, name, shape):
        dim = len(shape) - 1 if self.rng.random() < 0.85 else int(self.rng.integers(len(shape)))
        op = self.pick(REDUCTIONS + FLOAT_REDUCTIONS)
        terms = self.as_float(name) if op in FLOAT_REDUCTIONS else name
        kept = (*shape[:dim], 1, *shape[dim + 1 :])
        total = self.add(op, kept, input=terms, dim=dim, keepdim=True)
        if self.rng.random() < 0.6:
            self.add(self.pick(BINARY), shape, input=name, other=total)

    def normalization(self, name, shape):
        op = self.pick(["softmax", "log_softmax", "normalize"])
        self.add(op, shape, input=self.as_float(name), dim=-1)

    def view(self, name, shape):
        part = self.pick([slice(None, None, -1), slice(1, None), slice(None, None, 2)])
        dim = self.pick([0, len(shape) - 1])
        parts = [":"] * dim + [f"{part.start or ''}::{part.step or 1}"]
        sliced = np.empty(shape)[(*[slice(None)] * dim, part)].shape
        if 0 not in sliced:
            self.add("slice", sliced, input=name, slice=",".join(parts))

    def other_rows(self, name, shape):
        """Works on the same elements in rows of another length."""
        other = self.add("reshape", shape[::-1], input=name, shape=list(shape[::-1]))
        self.reduction(other, shape[::-1])
        last = f"v{len(self.steps) - 1}"
        if self.shapes[last] == shape[::-1]:
            self.add("reshape", shape, input=last, shape=list(shape))

    def gather(self, name, shape):
        dim = self.pick([0, len(shape) - 1])
        index = self.rng.integers(0, shape[dim], shape[dim]).tolist()
        self.add("index_select", shape, input=name, dim=dim, index=index)

    def grow(self, count):
        kinds = [self.unary, self.choice, self.normalization, self.view, self.other_rows]
        kinds += [self.gather, *[self.binary] * 6, *[self.reduction] * 5]
        for _ in range(count):
            name = self.recent(list(self.shapes))
            self.pick(kinds)(name, self.shapes[name])
        self.binary("x0", self.shape)


@pytest.mark.parametrize("seed", range(40))
def test_a_formula_has_the_bits_of_its_steps(session, seed):
    rng = np.random.default_rng([SEED, seed])
    formula = Formula(rng, SHAPES[seed % len(SHAPES)])
    formula.grow(rng.choice([3, 6, 12, 24]))

    # A value that is returned cannot be fused away.
    names = [each["as"] for each in formula.steps]
    apart = session.run(formula.steps, names, **formula.inputs)
    for returns in ([names[-1]], sorted({names[-1], formula.pick(names)})):
        fused = session.run(formula.steps, returns, **formula.inputs)
        fault = difference(fused, {name: apart[name] for name in returns})
        assert fault is None, f"{fault} after {formula.steps}"
