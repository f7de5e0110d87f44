# Written by scripts/generate, from the rows under core/ops. Change those, not this.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to
from tensord._keywords import with_numpy_keywords

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand

from tensord._results import several


@several
class ValuesIndices(NamedTuple):
    values: Expression
    indices: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.values._scope._evaluate(self)


@several
class HistBinEdges(NamedTuple):
    hist: Expression
    bin_edges: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.hist._scope._evaluate(self)


@several
class ValuesInverseCounts(NamedTuple):
    values: Expression
    inverse: Expression
    counts: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.values._scope._evaluate(self)


@several
class SignLogabsdet(NamedTuple):
    sign: Expression
    logabsdet: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.sign._scope._evaluate(self)


@several
class QR(NamedTuple):
    Q: Expression
    R: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.Q._scope._evaluate(self)


@several
class USVh(NamedTuple):
    U: Expression
    S: Expression
    Vh: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.U._scope._evaluate(self)


@several
class EigenvaluesEigenvectors(NamedTuple):
    eigenvalues: Expression
    eigenvectors: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.eigenvalues._scope._evaluate(self)


@several
class SolutionResidualsRankSingularValues(NamedTuple):
    solution: Expression
    residuals: Expression
    rank: Expression
    singular_values: Expression

    def numpy(self) -> tuple[NDArray[Any], ...]:
        """Computes them all, in one request."""
        return self.solution._scope._evaluate(self)
