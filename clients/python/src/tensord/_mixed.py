"""Expressions of several sessions, and the choice of the session that computes one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tensord._connections import Progress
from tensord._expression import Expression, Scope
from tensord._graph import Aspect, TensorType, Value
from tensord._records import OnProfile
from tensord._safetensors import Array
from tensord._stored import InSession
from tensord._variables import Variable

if TYPE_CHECKING:
    from tensord._client import Session


class Mixed(Scope):
    """The scope of an expression that uses several sessions of one client."""

    _writes_at_once = True

    def __init__(self, first: Scope, second: Scope) -> None:
        super().__init__(first._client, first._names | second._names)
        self._members = {each.name: each for each in (*first._sessions(), *second._sessions())}

    def runner(self) -> Session:
        """The session that computes this scope's expressions."""
        return min(self._members.values(), key=_preference)

    def _sessions(self) -> Sequence[Session]:
        return list(self._members.values())

    def _mix(self, other: Scope) -> Scope:
        return Mixed(self, other)

    def _evaluate(
        self,
        wanted: Sequence[Expression],
        on_download: Progress | None = None,
        on_upload: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Array, ...]:
        return self.runner()._evaluate(wanted, on_download, on_upload, on_profile)

    def _describe(self, value: Value, aspect: Aspect) -> TensorType:
        return self.runner()._describe(value, aspect)

    def _hold(self, expression: Expression) -> None:
        for session in self._members.values():
            session._hold(expression)

    def _prepare_assignment(self, target: Variable, assigned: object, replaces: bool) -> None:
        if isinstance(target, InSession):
            target.holder._prepare_assignment(target, assigned, replaces)


def _preference(session: Session) -> tuple[bool, bool, int]:
    """Orders sessions by where a read should run.

    Only its own replica can reach a scratch session. A GPU's tensors should stay on it. The
    smaller session is the less likely to be shared, so choosing it spreads the load.
    """
    info = session._first_info()
    return info.durable, info.device == "cpu", info.bytes
