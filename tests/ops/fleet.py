"""Runs one case at every CPU level and several thread counts."""

import math
from dataclasses import dataclass

import pytest

from tests.ops.compare import describe, difference
from tests.support.client import Refused, Session
from tests.support.settings import SMALL

big = pytest.mark.skipif(SMALL, reason="TEST_SMALL leaves out big tensors")

# BLAS, transcendentals and what is built on them may differ between CPU levels.
VARIES_WITH_LEVEL = {
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tanh", "erf", "pow"),
    *("sigmoid", "gelu", "softmax", "log_softmax", "logsumexp", "randn"),
    *("matmul", "dot", "addmm", "linear", "cdist", "match"),
    *("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "einsum", "cov"),
    *("corrcoef", "scaled_dot_product_attention", "multinomial"),
    *("solve", "solve_triangular", "inv", "det", "slogdet", "cholesky", "qr", "svd", "svdvals"),
    *("eigh", "eigvalsh", "lstsq", "pinv"),
}


def configurations(info):
    """(level, threads) pairs: every level, and the default one again on one thread."""
    best = info["cpu_level"]
    lower = [level for level in info["cpu_levels"] if level != best]
    return [(best, 4), (best, 1), *((level, 3 - n % 2) for n, level in enumerate(lower))]


def _varies_with_level(op, params):
    return op in VARIES_WITH_LEVEL or params.get("p", 2) not in (0, 1, 2, math.inf, -math.inf)


@dataclass
class Member:
    session: Session
    level: str
    threads: int

    def __str__(self):
        return f"{self.level} on {self.threads} threads"


class Fleet:
    """A session on each of several servers."""

    def __init__(self, members):
        self.members = members

    def put(self, **arrays):
        """Stores operands that many cases share."""
        for member in self.members:
            member.session.put(**arrays)

    def check(self, op, want, /, **params):
        """Every server gives `want` (anything, if None), and all give the same bits."""
        __tracebackhide__ = True
        firsts = {}
        for member in self.members:
            group = member.level if _varies_with_level(op, params) else None
            try:
                got = member.session.compute(op, **params)
            except Refused as refusal:
                fault = str(refusal)
            else:
                first, result = firsts.setdefault(group, (member, got))
                if first is member:
                    fault = None if want is None else difference(got, want)
                elif fault := difference(got, result):
                    fault = f"not the bits of {first}: {fault}"
            if fault:
                pytest.fail(f"{op}({describe(params)}), {member}: {fault}")
        return got

    def agree(self, op, /, **params):
        """The result, which all servers give with the same bits."""
        return self.check(op, None, **params)
