"""A client for tensord, with NumPy in and out."""

from tensord._calls import CallResults
from tensord._client import Client, Program, Session
from tensord._errors import (
    AccessDeniedError,
    AlreadyAppliedError,
    ConflictError,
    DeadlineExceededError,
    InvalidRequestError,
    LimitExceededError,
    NotFoundError,
    OutcomeUnknownError,
    PreconditionFailedError,
    StaleExpressionError,
    TensordError,
    UnavailableError,
)
from tensord._expression import Expression, Operand
from tensord._records import Descriptor, FileDescriptor, Imported, ProgramInfo, SessionInfo
from tensord._stored import Stored

__all__ = [
    "AccessDeniedError",
    "AlreadyAppliedError",
    "CallResults",
    "Client",
    "ConflictError",
    "DeadlineExceededError",
    "Descriptor",
    "Expression",
    "FileDescriptor",
    "Imported",
    "InvalidRequestError",
    "LimitExceededError",
    "NotFoundError",
    "Operand",
    "OutcomeUnknownError",
    "PreconditionFailedError",
    "Program",
    "ProgramInfo",
    "Session",
    "SessionInfo",
    "StaleExpressionError",
    "Stored",
    "TensordError",
    "UnavailableError",
]
