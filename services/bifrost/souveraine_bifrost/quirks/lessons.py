"""Rules that learn a model's dialect from its refusals and replies.

A refusal's lesson is never undone, so a call that retries after each new one comes to an end.
"""

import re
from functools import partial
from typing import Any, Protocol

from souveraine_bifrost.errors import ModelError
from souveraine_bifrost.quirks.call import Call
from souveraine_bifrost.quirks.dialect import SCHEMA_MODES, Dialect, Quirk
from souveraine_bifrost.quirks.json_values import Json
from souveraine_bifrost.quirks.output_cap import THINKING_ROOMS

_pattern = partial(re.compile, flags=re.IGNORECASE)


_NO_TOOLS = _pattern(
    r"(not|n't) support (tool|function)|support tool use|enable-auto-tool-choice|requires --jinja"
    r"|(tools?|function)( use| call\w*)?\W* (is |are )?(not |un)supported"
)
_NO_IMAGES = _pattern(
    r"image.{0,80}support|(support|unknown variant).{0,80}(image|vision)|not.{0,20}multi-?modal"
    r"|content\W* must be a string"
)
_ONE_IMAGE = _pattern(r"format|media.type|mime|image/|exceed|too (large|many)|up to|at most|url scheme")
_QUIRKS = (
    (Quirk.REASONING_ALWAYS, _pattern(r"reasoning_content\W.{0,40}(is missing|must be passed back)")),
    (Quirk.SHORT_CALL_IDS, _pattern(r"tool call id.{0,200}length of 9")),
    (Quirk.SIGNED_CALLS, _pattern(r"missing.{0,10}thought.?signature")),
    (Quirk.REPLY_AFTER_RESULTS, _pattern(r"unexpected role .user. after role .tool.")),
    (Quirk.STALE_STATE, _pattern(r"signature|encrypted.content|.(redacted_)?thinking. block|.rs_\w+")),
)
_UNWANTED = _pattern(
    r"unsupported|not support|only support|unknown|unrecogni[sz]ed|not permitted|not allowed|unavailable"
    r"|extra_forbidden|invalid (value|argument|json payload)|must be one of|should be|deprecated"
)
_OPTIONAL = (
    "stream_options",
    "parallel_tool_calls",
    "reasoning_details",
    "reasoning_content",
    "reasoning",
    "extra_content",
    "cache_control",
    "prompt_cache_key",
    "include",
    "summary",
    "verbosity",
    "frequency_penalty",
)
_ABOUT_SCHEMA = _pattern(r"response.format|schema|json.(object|mode)|\.format\b|structured.output|grammar")
_ABOUT_TOOLS = _pattern(r"\btools\W|input_schema|for function|function_declarations")
_NO_SCHEMAS = _pattern(r"type is unavailable|not support|unsupported|unknown variant|not available")
_SCHEMA_KEYWORD = _pattern(r"strict|propert|keyword|required")
_CAP = _pattern(r"max_(completion_|output_)?tokens|maxOutputTokens")
_CAP_IN_WINDOW = _pattern(r"in the (completion|output)|output tokens|max_(completion_)?tokens")


def after_refusal(call: Call, body: Json, error: ModelError) -> Dialect:
    """The dialect that avoids this refusal, or the call's own if no rule applies."""
    dialect, reason = call.dialect, error.body
    if error.overflow:
        # vLLM counts the cap against the window.
        blamed = call.max_tokens and _CAP_IN_WINDOW.search(reason)
        return dialect.with_quirk(Quirk.CAP_OVERFLOWS) if blamed else dialect
    if not error.status or error.status in (401, 429):
        return dialect
    # Local servers give some of these with a 500, and OpenRouter with a 404.
    lessons = [_format, _forcing, _abilities]
    if error.status in (400, 422):
        lessons += [_history, _output_cap, _schema, _reasoning, _fields]
    return next((new for lesson in lessons if (new := lesson(call, body, error)) != dialect), dialect)


def _format(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect = call.dialect
    if error.status in (404, 405, 501) and Quirk.RESPONSES in dialect.quirks and "input" in body:
        return dialect.refusing("responses").with_quirk(Quirk.TOOLS_WITHOUT_REASONING)
    if "v1/responses" not in error.body or "input" in body:
        return dialect
    if call.provider.format == "auto" and Quirk.RESPONSES not in dialect.quirks:
        return dialect.with_quirk(Quirk.RESPONSES)
    return dialect.with_quirk(Quirk.TOOLS_WITHOUT_REASONING)


def _forcing(call: Call, body: Json, error: ModelError) -> Dialect:
    named = call.forced and re.search(r"tool.choice", error.body, re.IGNORECASE)
    return call.dialect.refusing("tool_choice") if named else call.dialect


def _abilities(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect, reason = call.dialect, error.body
    if call.tools and call.provider.tool_calling == "auto" and _NO_TOOLS.search(reason):
        return dialect.with_quirk(Quirk.JSON_TOOLS)
    no_vision = _NO_IMAGES.search(reason) and not _ONE_IMAGE.search(str(error))
    if no_vision and call.has_images and Quirk.SEES not in dialect.quirks:
        return dialect.refusing("images")
    return dialect


def _history(call: Call, body: Json, error: ModelError) -> Dialect:
    named = (quirk for quirk, pattern in _QUIRKS if pattern.search(error.body))
    quirk = next((quirk for quirk in named if quirk not in call.dialect.quirks), None)
    if quirk == Quirk.STALE_STATE and not any(turn.parts or turn.details for turn in call.turns):
        return call.dialect
    return call.dialect.with_quirk(quirk) if quirk else call.dialect


def _output_cap(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect, reason = call.dialect, str(error)
    if not (call.max_tokens and _CAP.search(reason)):
        return dialect
    renamed = "max_completion_tokens" in reason and _UNWANTED.search(reason) and "max_tokens" in body
    if renamed and call.provider.max_tokens_parameter == "auto":
        return dialect.with_quirk(Quirk.MAX_COMPLETION_TOKENS)
    numbers = map(int, re.findall(r"(?<![\w.-])\d{4,7}(?![\w-])", reason.replace(",", "")))
    if "budget" not in reason and (limit := max((n for n in numbers if n < call.max_tokens), default=0)):
        return dialect.changed(output_limit=limit)
    return dialect.with_quirk(Quirk.CAP_OVERFLOWS) if "too large" in reason else dialect


def _schema(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect, reason = call.dialect, error.body
    if not call.answer or call.answer.mode == "prompt" or not _ABOUT_SCHEMA.search(reason):
        return dialect
    if _ABOUT_TOOLS.search(reason) and "response_format" not in reason:
        return dialect
    if call.answer.mode == "strict" and _NO_SCHEMAS.search(reason) and not _SCHEMA_KEYWORD.search(reason):
        return dialect.refusing("strict", "json_schema")
    return dialect.refusing(call.answer.mode)


def _reasoning(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect, reason = call.dialect, error.body
    if call.effort and re.search(r"effort|thinking level", reason, re.IGNORECASE):
        if re.search(rf"\b{call.effort}\b", reason) or re.search("one of|values|should be", reason):
            return dialect.refusing(f"effort={call.effort}")
        return dialect.refusing("effort")
    if "thinking" in reason and _UNWANTED.search(reason):
        if thinking := body.get("thinking"):
            return dialect.refusing(f"thinking={thinking['type']}")
        if call.effort:
            return dialect.refusing("effort")
    return dialect


def _fields(call: Call, body: Json, error: ModelError) -> Dialect:
    dialect, reason = call.dialect, error.body
    if "temperature" in body and "temperature" in reason.lower():
        return dialect.refusing("temperature")
    if not _UNWANTED.search(reason):
        return dialect
    sent = _keys(body)
    return dialect.refusing(
        *(name for name in _OPTIONAL if name in sent and re.search(rf"\b{name}\b", reason))
    )


def _keys(node: Any) -> set[str]:
    if isinstance(node, dict):
        return {*node}.union(*(_keys(value) for key, value in node.items() if key != "tools"))
    return set().union(*map(_keys, node)) if isinstance(node, list) else set()


def guesses(dialect: Dialect) -> list[Dialect]:
    """Ever plainer ways to ask for JSON, to try when a harmless request is refused with no cause."""
    modes = [mode for mode in SCHEMA_MODES[:-1] if mode not in dialect.refused]
    plainer = [dialect.refusing(*modes[: count + 1]) for count in range(len(modes))]
    return [dialect.refusing("temperature"), *plainer, dialect.refusing("temperature", *modes)]


class ReplyFacts(Protocol):
    """What `after_reply` reads of a `Reply`."""

    @property
    def finish_reason(self) -> str: ...
    @property
    def reasoning_field(self) -> str: ...
    @property
    def has_calls(self) -> bool: ...
    @property
    def only_closed_thinking(self) -> bool: ...
    @property
    def thought(self) -> bool: ...
    def starved(self, cap: int) -> bool: ...
    def ignored_schema(self) -> bool: ...


def after_reply(call: Call, reply: ReplyFacts) -> Dialect:
    """The dialect with what a reply has shown, even a reply that cannot be used."""
    dialect = call.dialect
    if reply.reasoning_field:
        dialect = dialect.changed(reasoning_field=reply.reasoning_field)
    if call.has_images:
        dialect = dialect.with_quirk(Quirk.SEES)
    if reply.only_closed_thinking or (
        reply.finish_reason == "stop" and not reply.has_calls and not call.answer
    ):
        dialect = dialect.changed(opens_thinking=reply.only_closed_thinking)
    if call.answer and call.answer.mode in ("strict", "json_schema") and reply.ignored_schema():
        dialect = dialect.with_quirk(Quirk.SCHEMA_IN_PROMPT)
    if reply.finish_reason == "length" and not call.max_tokens:
        dialect = dialect.with_quirk(Quirk.LOW_DEFAULT_CAP)
    if call.max_tokens and reply.starved(call.max_tokens):
        larger = (room for room in THINKING_ROOMS if room > dialect.thinking_room)
        return dialect.changed(thinking_room=next(larger, dialect.thinking_room))
    if reply.thought and not dialect.thinking_room:
        return dialect.changed(thinking_room=THINKING_ROOMS[0])
    return dialect
