"""`ModelError`, and parsing of providers' error responses, whose shapes all differ."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from souveraine.domain.backoff import parse_retry_after
from souveraine.errors import Unavailable
from souveraine.v1.bifrost_pb2 import (
    FAILURE_KIND_CONTEXT_OVERFLOW,
    FAILURE_KIND_INVALID_RESPONSE,
    FAILURE_KIND_PROVIDER,
    FAILURE_KIND_REFUSED,
    FAILURE_KIND_SERVER_ERROR,
    FailureKind,
)

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|prompt|model) length|prompt (is )?too long"
    r"|exceeds? .{0,40}context (size|length|window|limit)|keep the first \d+ tokens"
    r"|(greater|longer) than the .{0,20}context (length|window)|exceeds the maximum number of tokens"
    r"|exceeded model token limit|too large for model with \d+ maximum context",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:n_ctx\W{1,3}|(?:context|prompt|model) (?:length|size|window)(?: is| of)?(?: only)?[ :(]+"
    r"|tokens > |tokens allowed \()(\d{3,9})\b",
    re.IGNORECASE,
)
_REFUSALS = (400, 403, 413, 415, 422, 451)
_OUR_FAULT = re.compile(r"invalid_(request|prompt|image)|content_(filter|policy)|moderat", re.IGNORECASE)
_ACCOUNT = re.compile(r"credit|billing|quota|api.key", re.IGNORECASE)
"""Anthropic and Gemini give a 400 for these, which no change to the prompt would mend."""
_BAD_INPUT = re.compile(r"\bimage|content.(filter|policy)|sensitive", re.IGNORECASE)


class ModelError(Unavailable):
    """A call that gave no answer. Its text may hold a key: show it only through `ModelRouter.redact`."""

    def __init__(
        self,
        reason: str,
        kind: FailureKind.ValueType = FAILURE_KIND_PROVIDER,
        *,
        status: int = 0,
        transient: bool = False,
        retry_after: float | None = None,
        window: int = 0,
        body: str = "",
        silent: bool = False,
    ) -> None:
        super().__init__(reason)
        self.kind = kind
        self.status = status
        self.transient = transient
        self.retry_after = retry_after
        self.window = window
        self.body = body
        """The provider's whole answer, which may name a field that its message does not."""
        self.starved = False
        """The output cap ended the reply."""
        self.silent = silent
        """The provider had the prompt and timed out, so it may have charged for it."""

    @property
    def overflow(self) -> bool:
        return self.kind == FAILURE_KIND_CONTEXT_OVERFLOW


def invalid(reason: str) -> ModelError:
    return ModelError(reason, FAILURE_KIND_INVALID_RESPONSE)


def parse_error(body: str, status: int = 0, retry_after: float | None = None) -> ModelError:
    """Classifies the error in a response's body. A status of 0 means that it came inside a 200."""
    try:
        error = _innermost(json.loads(body))
    except (ValueError, RecursionError):
        error = body
    message = (error.get("message") if isinstance(error, dict) else error) or body or "no reason given"
    reason = f"answered {status}: {message}" if status else f"reported an error: {message}"
    if status != 429 and _OVERFLOW.search(body):
        named = _WINDOW.search(f"{message} {body}")
        window = int(named[1]) if named else 0
        return ModelError(reason, FAILURE_KIND_CONTEXT_OVERFLOW, window=window, body=body)
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if not status:
        status = (
            int(code) if re.fullmatch("[45][0-9][0-9]", code) else 400 if _OUR_FAULT.search(body) else 500
        )
    # Local servers answer 500 to an image that they cannot decode.
    refused = status in _REFUSALS or (status == 500 and bool(_BAD_INPUT.search(body)))
    refused &= not _ACCOUNT.search(str(message))
    outage = FAILURE_KIND_SERVER_ERROR if status == 500 else FAILURE_KIND_PROVIDER
    kind = FAILURE_KIND_REFUSED if refused else outage
    transient = not refused and (status in (408, 409, 429) or status >= 500)
    return ModelError(reason, kind, status=status, transient=transient, retry_after=retry_after, body=body)


def _innermost(error: Any) -> Any:
    if isinstance(error, list) and error:
        return _innermost(error[0])
    if isinstance(error, dict) and (inner := error.get("error") or error.get("detail")):
        return _innermost(inner) if isinstance(inner, dict) or "message" not in error else error
    return error


def retry_after(headers: Mapping[str, str], now: datetime) -> float | None:
    """The seconds to wait, from `retry-after-ms` or `retry-after`, which may be a date."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", milliseconds := headers.get("retry-after-ms", "").strip()):
        return float(milliseconds) / 1000
    return parse_retry_after(headers.get("retry-after"), now.timestamp())
