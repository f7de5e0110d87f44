"""The client's exceptions: one class for each way in which a caller would react."""

from typing import Any


class TensordError(Exception):
    """A request that failed. Nothing changed, unless it is an OutcomeUnknown or AlreadyApplied one.

    `status` is the HTTP status, if there was a reply, and `code` is set if tensord sent that reply.
    `op` and `param` say where the fault is, if it is in one step.
    """

    def __init__(self, detail: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.code = code
        self.step: int | None = None
        self.op: str | None = None
        self.param: str | None = None

    def __str__(self) -> str:
        names_op = not self.op or self.detail.startswith(f"{self.op.removesuffix('_')} ")
        return self.detail if names_op else f"{self.op}: {self.detail}"


class InvalidRequestError(TensordError):
    """A wrong name, parameter, shape, dtype, index or value, or a model that cannot be run."""


class AccessDeniedError(TensordError):
    """The token is missing or wrong, or may only read."""


class NotFoundError(TensordError):
    """There is no such session, tensor or stored program."""


class ConflictError(TensordError):
    """The session exists, with other settings."""


class PreconditionFailedError(TensordError):
    """A condition of the program's `require` did not hold."""


class LimitExceededError(TensordError):
    """The request exceeded a configured limit, a quota, the memory or the disk."""


class DeadlineExceededError(TensordError):
    """The work took too long, and was stopped."""


class UnavailableError(TensordError):
    """The server could not be reached, or could not serve, in any of the attempts."""


class AlreadyAppliedError(TensordError):
    """The write happened, but its reply was lost and cannot be had again."""


class OutcomeUnknownError(TensordError):
    """The write may have been applied. Repeat it with `idempotency_key` to settle that."""

    idempotency_key: str | None = None


_BY_CODE_OR_STATUS: dict[str | int | None, type[TensordError]] = {
    "already_applied": AlreadyAppliedError,
    "deadline_exceeded": DeadlineExceededError,
    "outcome_unknown": OutcomeUnknownError,
    401: AccessDeniedError,
    403: AccessDeniedError,
    404: NotFoundError,
    408: UnavailableError,
    409: ConflictError,
    412: PreconditionFailedError,
    413: LimitExceededError,
    421: UnavailableError,
    429: UnavailableError,
    507: LimitExceededError,
}


def error_for(status: int, problem: dict[str, Any]) -> TensordError:
    code = problem.get("code")
    otherwise = UnavailableError if status >= 500 else InvalidRequestError
    kind = _BY_CODE_OR_STATUS.get(code) or _BY_CODE_OR_STATUS.get(status, otherwise)
    error = kind(problem.get("detail", f"the reply was HTTP {status}"), status, code)
    error.step, error.param = problem.get("step"), problem.get("param")
    return error


class StaleExpressionError(RuntimeError):
    """An expression needs a value that has since been overwritten. Nothing was sent."""


class FailedCheckError(TypeError):
    """The server found shapes for which the caller's code is ambiguous. Nothing changed."""

    def __init__(self, refusal: str | None, step_time: int = 0) -> None:
        super().__init__(refusal)
        self.step_time = step_time
