"""Requests that are retried only where a retry cannot apply a write twice."""

import http.client
import json
import random
import time
import uuid
from typing import Any
from urllib.parse import quote

from tensord._connections import Connections, NotSentError, Reply, Request
from tensord._errors import OutcomeUnknownError, TensordError, UnavailableError, error_for

_KEY_HEADER = "Idempotency-Key"
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 10

# The server looks up a key before it gives these, so they show that no attempt was applied.
_SETTLING_STATUSES = (404, 409, 412, 422)

# Its own, so as to leave a caller's seeded stream alone.
_jitter = random.SystemRandom()


def segment(name: str) -> str:
    """A name as one segment of a path. A proxy would resolve the dots, and reach another route."""
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not a name")
    return quote(name, safe="")


def parse_json(reply: Reply) -> Any:
    return json.loads(bytes(reply.body))


class Transport:
    def __init__(
        self, connections: Connections, token: str | None, retries: int, timeout: float
    ) -> None:
        self.connections = connections
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}
        self._retries = retries
        self._timeout = timeout

    def read(self, request: Request) -> Reply:
        return self._send(request, writes=False, own_key=False)

    def write(self, request: Request, idempotency_key: str | None = None) -> Reply:
        request.headers[_KEY_HEADER] = idempotency_key or str(uuid.uuid4())
        return self._send(request, writes=True, own_key=not idempotency_key)

    def _send(self, request: Request, writes: bool, own_key: bool) -> Reply:
        request.headers |= self._headers
        request.path += f"{'&' if '?' in request.path else '?'}timeout={self._timeout:f}"
        attempt, in_doubt = 0, False
        while True:
            reply, error = self._attempt(request)
            if not error:
                assert reply
                return reply

            # A busy scratch session runs out of room for keys. Without one, doubt ends the retries.
            if error.param == _KEY_HEADER and own_key and not in_doubt:
                del request.headers[_KEY_HEADER]
                own_key = False
                continue
            key = request.headers.get(_KEY_HEADER)
            in_doubt |= writes and _leaves_doubt(error)
            is_passing = isinstance(error, UnavailableError | OutcomeUnknownError)
            if not is_passing or attempt >= self._retries or (in_doubt and not key):
                if in_doubt and not (error.code and error.status in _SETTLING_STATUSES):
                    raise _outcome_unknown(error, key) from error
                raise error
            time.sleep(_pause(attempt, reply))
            attempt += 1

    def _attempt(self, request: Request) -> tuple[Reply | None, TensordError | None]:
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
    """Whether the request may have taken effect, for all that this error says."""
    if error.code:
        return isinstance(error, OutcomeUnknownError)
    return error.status >= 500 if error.status else not isinstance(error.__cause__, NotSentError)


def _outcome_unknown(error: TensordError, key: str | None) -> OutcomeUnknownError:
    detail = f"the write may or may not have happened: {error}"
    unknown = OutcomeUnknownError(detail, error.status, "outcome_unknown")
    unknown.idempotency_key = key
    return unknown


def _pause(attempt: int, reply: Reply | None) -> float:
    asked = reply.headers.get("Retry-After", "") if reply else ""
    back_off: float = _FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10) * _jitter.uniform(0.5, 1.5)
    return min(max(back_off, int(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE_SECONDS)
