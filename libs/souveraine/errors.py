"""Errors that cross process boundaries. Their text is meant for the person who sent the request."""

from collections.abc import Mapping, Sequence
from typing import Any


class SouveraineError(Exception):
    """A failure whose cause can be named in one line."""


class Invalid(SouveraineError):
    """The request is wrong as it stands."""


class Unauthenticated(SouveraineError):
    """The caller's key is missing or unknown."""


class Forbidden(SouveraineError):
    """The caller may not do this."""


class NotFound(SouveraineError):
    """No such thing, or not the caller's."""


class Conflict(SouveraineError):
    """The request clashes with the present state."""


class Outdated(Conflict):
    """What the request was based on has changed since it was read."""


class LastingConflict(Conflict):
    """No race was lost, so the same request would clash again."""


class TooLarge(SouveraineError):
    """Past a stated limit of size."""


class OverLimit(SouveraineError):
    """Past a cap on usage or on the rate of requests."""


class Unavailable(SouveraineError):
    """A part that the request needs is down; trying later may work."""


class Damaged(Unavailable):
    """Stored data is missing or garbled, and stays so until an operator acts."""


def network_fault(error: BaseException) -> str:
    """Words for an HTTP client's exception. Its own text may hold a secret, and its name helps few."""
    kinds = " ".join(kind.__name__ for each in (error, error.__cause__) for kind in type(each).__mro__)
    faults = (
        ("Timeout", "it took too long"),
        ("SSL", "TLS failed"),
        ("Connector", "no connection could be made"),
        ("ConnectError", "no connection could be made"),
    )
    return next((words for sign, words in faults if sign in kinds), "the answer was cut off or garbled")


def describe_problems(problems: Sequence[Mapping[str, Any]]) -> str:
    """Puts pydantic's errors on one line, without the rejected values, which may be secrets."""
    return "; ".join(
        ".".join(map(str, problem["loc"])) + ": " + problem["msg"].removeprefix("Value error, ")
        for problem in problems[:5]
    )
