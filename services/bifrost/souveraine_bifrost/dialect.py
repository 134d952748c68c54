"""How one model wants to be asked, and what its refusals teach about that."""

import re
from dataclasses import dataclass, replace

from souveraine.settings.bifrost import ProviderSettings
from souveraine_bifrost.failures import ModelError

_NO_TOOLS = re.compile(
    r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice|requires --jinja"
    r"|(tools?|function)( use| call\w*)?\W* (is |are )?(not |un)supported",
    re.IGNORECASE,
)
_UNWANTED = re.compile(
    r"unsupported|not support|unknown|unrecogni[sz]ed|not permitted|not allowed|unavailable|extra_forbidden",
    re.IGNORECASE,
)
_OPTIONAL = (
    "stream_options",
    "parallel_tool_calls",
    "temperature",
    "response_format",
    "reasoning_details",
    "reasoning_content",
    "reasoning",
)


@dataclass(frozen=True)
class Dialect:
    tools_as_json: bool = False
    max_tokens_parameter: str = "max_tokens"
    reasoning_field: str = "reasoning_content"
    reasoning_required: bool = False
    """A replayed call must carry reasoning, even if another model made it without."""
    refused: frozenset[str] = frozenset()
    """Optional fields to leave out."""


def configured_dialect(settings: ProviderSettings) -> Dialect:
    named = settings.max_tokens_parameter
    return Dialect(settings.tool_calling == "json", "max_tokens" if named == "auto" else named)


def adapted(dialect: Dialect, error: ModelError, settings: ProviderSettings) -> Dialect:
    """The dialect that avoids this refusal, or the same one. No change is undone, so adapting ends."""
    reason = str(error)
    if not error.status:
        return dialect
    if settings.tool_calling == "auto" and _NO_TOOLS.search(reason):
        return replace(dialect, tools_as_json=True)
    if error.status not in (400, 422):
        return dialect
    if "reasoning_content is missing" in reason:
        return replace(dialect, reasoning_required=True)
    if not _UNWANTED.search(reason):
        return dialect
    if settings.max_tokens_parameter == "auto" and "max_completion_tokens" in reason:
        return replace(dialect, max_tokens_parameter="max_completion_tokens")
    named = {field for field in _OPTIONAL if re.search(rf"\b{field}\b", reason)}
    return replace(dialect, refused=dialect.refused | named)


def blames_output_cap(error: ModelError) -> bool:
    """Whether the prompt might pass with no cap: vLLM counts the cap against the window."""
    return (error.overflow or error.status == 400) and bool(
        re.search(r"in the completion|output tokens|max_(completion_)?tokens\W.{0,40}too large", str(error))
    )
