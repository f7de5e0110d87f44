"""Checks that a request is refused, and that it changed nothing."""

import pytest

from tests.ops.compare import assert_same
from tests.support.client import Refused


def refused(session, op, status=422, /, **params):
    """The problem body."""
    __tracebackhide__ = True
    before = session.snapshot()
    with pytest.raises(Refused) as refusal:
        session.store(op, **params)
    assert refusal.value.status == status, refusal.value
    assert_same(session.snapshot(), before)
    return refusal.value.problem
