"""A client that can travel to Dask's workers, and the placement of new sessions."""

from __future__ import annotations

import hmac
import pickle
import secrets
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, SupportsIndex, TypeVar

import dask.config

from tensord._client import Client, Session
from tensord._errors import LimitExceededError
from tensord._transport import pause, segment

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_REQUESTS = 16
_MOST_NAMES_TRIED = 64
_SALT = secrets.token_bytes(32)


class Service:
    """Neither its repr nor its Dask token reveals the client's token."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def __repr__(self) -> str:
        return f"<tensord at {self.client._account[0]}>"

    def __dask_tokenize__(self) -> str:
        # A scheduler shares tasks of one name among its users, who may be different tenants.
        return hmac.new(_SALT, repr(self.client._account).encode(), "sha256").hexdigest()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        # Dask logs a pickle that it cannot load, but not the buffers that travel beside it.
        url, token = self.client._account
        secret = (token or "").encode()
        carried = pickle.PickleBuffer(secret) if int(protocol) >= 5 else secret
        return _arrived, (url, carried, *self.client._patience)

    def patiently(self, request: Callable[[], _Result]) -> _Result:
        """Retries while a replica is out of memory, which other tasks may be about to free."""
        retries, _ = self.client._patience
        for attempt in range(retries):
            try:
                return request()
            except LimitExceededError as error:
                if error.code != "out_of_memory":
                    raise
            time.sleep(pause(attempt, None))
        return request()

    def new_session(
        self, prefix: str, beside: str | None, ttl_seconds: float, device: str | None = None
    ) -> Session:
        """A session with a name that is never used again, on the same replica as `beside`."""
        replica = beside and self._replica_of(beside)
        for _ in range(_MOST_NAMES_TRIED):
            name = prefix + secrets.token_hex(8)
            if not replica or self._replica_of(name) == replica:
                break
        return self.client.session(name, durable=True, ttl_seconds=ttl_seconds, device=device)

    def _replica_of(self, session: str) -> str | None:
        return self.client._transport.replica_of(f"/v1/sessions/{segment(session)}")


def _arrived(url: str, token: Any, retries: int, timeout: float) -> Service:
    url = dask.config.get("tensord.url", None) or url
    return _shared(url, bytes(token).decode() or None, retries, timeout)


@lru_cache(64)
def _shared(url: str, token: str | None, retries: int, timeout: float) -> Service:
    """One for each process, so that tasks share its connections."""
    return Service(Client(url, token=token, retries=retries, timeout=timeout))


def concurrently(request: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """For the requests of a single task. After a failure, the rest are not begun."""
    items = list(items)
    if len(items) <= 1:
        return list(map(request, items))
    with ThreadPoolExecutor(min(len(items), _MOST_REQUESTS)) as threads:
        return list(threads.map(request, items))
