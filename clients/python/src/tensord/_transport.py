"""Sends requests, and retries them only where a retry cannot apply a write twice."""

import http.client
import json
import random
import time
import uuid
from typing import Any
from urllib.parse import quote

from tensord._connections import Connections, NotSentError, Reply, Request
from tensord._errors import (
    AlreadyAppliedError,
    OutcomeUnknownError,
    TensordError,
    UnavailableError,
    error_for,
)

_KEY_HEADER = "Idempotency-Key"
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 10

# The server checks the idempotency key before these errors, so no attempt was applied.
_SETTLING_STATUSES = (404, 409, 412, 422)

# A private generator, so that retries do not advance the caller's seeded `random`.
_jitter = random.SystemRandom()


def segment(name: str) -> str:
    """Encodes a name as a path segment. Refuses "." and "..", which a proxy would resolve."""
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a name")
    return quote(name, safe="")


def parse_json(reply: Reply) -> Any:
    return json.loads(bytes(reply.body))


class Ticket:
    """A write's retry state: its idempotency key, and whether an attempt may have been applied."""

    def __init__(self, key: str | None = None) -> None:
        self.key: str | None = key or str(uuid.uuid4())
        self.has_own_key = not key
        self.in_doubt = False

    def goes_on_without_key(self, error: TensordError) -> bool:
        """Drops a generated key that a scratch session has no room for. Returns whether it did."""
        if error.param == _KEY_HEADER and self.has_own_key and self.key and not self.in_doubt:
            self.key = None
            return True
        return False

    @property
    def may_be_sent(self) -> bool:
        return bool(self.key) or not self.in_doubt

    def verdict(self, error: TensordError) -> TensordError:
        """The error to raise when `error` ends the last attempt."""
        if self.in_doubt and self.has_own_key and error.code == "idempotency_key_reused":
            detail = "the write was applied, but its data changed before it could be repeated"
            return AlreadyAppliedError(detail, error.status, "already_applied")
        if not self.in_doubt or (error.code and error.status in _SETTLING_STATUSES):
            return error
        detail = f"the write may or may not have happened: {error}"
        unknown = OutcomeUnknownError(detail, error.status, "outcome_unknown")
        unknown.idempotency_key, unknown.__cause__ = self.key, error
        return unknown


class Transport:
    def __init__(
        self, connections: Connections, token: str | None, retries: int, timeout: float
    ) -> None:
        self.connections = connections
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._retries = retries
        self._timeout = timeout

    def send(self, request: Request, ticket: Ticket | None = None) -> Reply:
        """A request that writes must have a ticket."""
        if ticket and not ticket.may_be_sent:
            raise ticket.verdict(UnavailableError("it went with no key, so cannot be repeated"))
        headers = request.headers | self._headers
        request.path += f"{'&' if '?' in request.path else '?'}timeout={self._timeout:f}"
        attempt = 0
        while True:
            request.headers = headers | ({_KEY_HEADER: ticket.key} if ticket and ticket.key else {})
            reply, error = self._attempt(request, ticket)
            if not error:
                assert reply
                return reply
            if ticket and ticket.goes_on_without_key(error):
                continue
            is_passing = isinstance(error, UnavailableError | OutcomeUnknownError)
            if not is_passing or attempt >= self._retries or (ticket and not ticket.may_be_sent):
                raise ticket.verdict(error) if ticket else error
            time.sleep(pause(attempt, reply))
            attempt += 1

    def replica_of(self, path: str) -> str | None:
        """The replica to which the load balancer sends this path, if it says so."""
        reply, _ = self._exchange(Request("HEAD", path, dict(self._headers)))
        return reply.headers.get("Tensord-Replica") if reply else None

    def _attempt(
        self, request: Request, ticket: Ticket | None
    ) -> tuple[Reply | None, TensordError | None]:
        if not ticket:
            return self._exchange(request)
        was_in_doubt, ticket.in_doubt = ticket.in_doubt, True  # in case of an interrupt
        reply, error = self._exchange(request)
        ticket.in_doubt = was_in_doubt or bool(error and _leaves_doubt(error))
        return reply, error

    def _exchange(self, request: Request) -> tuple[Reply | None, TensordError | None]:
        try:
            reply = self.connections.exchange(request)
        except (OSError, http.client.HTTPException) as cause:
            error = UnavailableError(f"no reply from {self.connections.origin}: {cause}")
            error.__cause__ = cause
            return None, error
        if reply.status < 300:
            return reply, None
        is_problem = reply.headers["Content-Type"] == "application/problem+json" and reply.body
        return reply, error_for(reply.status, parse_json(reply) if is_problem else {})


def _leaves_doubt(error: TensordError) -> bool:
    """Whether a request that failed with this error may still have taken effect."""
    if error.code:
        return isinstance(error, OutcomeUnknownError)
    return error.status >= 500 if error.status else not isinstance(error.__cause__, NotSentError)


def pause(attempt: int, reply: Reply | None) -> float:
    asked = reply.headers.get("Retry-After", "") if reply else ""
    back_off: float = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10) * _jitter.uniform(0.5, 1.5)
    return min(max(back_off, int(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE_SECONDS)
