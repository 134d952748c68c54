"""`Call`: a chat request that is fitted to one model's dialect, ready for any wire format."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter

from souveraine.errors import Invalid
from souveraine.settings.bifrost import ProviderSettings
from souveraine.v1.bifrost_pb2 import ChatRequest, Reasoning
from souveraine.v1.messages_pb2 import Message
from souveraine_bifrost.quirks import json_tools
from souveraine_bifrost.quirks.dialect import Dialect, Quirk, SchemaMode
from souveraine_bifrost.quirks.json_values import Json, parse_object
from souveraine_bifrost.quirks.output_cap import EFFORTS, effort_of, output_cap
from souveraine_bifrost.quirks.strict_schema import strict_schema
from souveraine_bifrost.quirks.tool_schema import mended_parameters
from souveraine_bifrost.quirks.turn_cache import with_known_turns
from souveraine_bifrost.quirks.turns import Image, ModelIdentity, Turn, short_id, turns_of, wire_name

SCHEMA_REQUEST = "Answer only with JSON that fits this schema: "
CALL_REQUEST = "Your next reply must be a call to one of your tools."


@dataclass(frozen=True)
class JsonFormat:
    """How the model is asked to answer in JSON."""

    mode: SchemaMode
    name: str
    schema: Json


@dataclass(frozen=True)
class ModelProfile:
    """What is known of the model, besides its dialect."""

    model: str
    provider: ProviderSettings
    speaker: ModelIdentity
    window: int
    schema_modes: Sequence[SchemaMode]
    json_max_tokens: int


@dataclass(frozen=True)
class Call:
    model: str
    provider: ProviderSettings
    dialect: Dialect
    system: str
    turns: list[Turn]
    tools: list[Json]
    """The tools offered as native calls, each with a name, a description and parameters."""
    enveloped: bool
    """Whether tools are offered in the JSON envelope of `json_tools` instead."""
    forced: bool
    """Whether the provider is asked to force a native call."""
    answer: JsonFormat | None
    max_tokens: int | None
    temperature: float | None
    parallel_tool_calls: bool | None
    reasoning: Reasoning
    effort: str
    """The reasoning effort nearest to the one asked for that the model has not refused."""
    single_question: bool
    cache_key: str
    verbosity: str | None
    frequency_penalty: float | None

    @cached_property
    def has_images(self) -> bool:
        return Image in map(type, chain.from_iterable(map(attrgetter("pieces"), self.turns)))


def prepare(request: ChatRequest, profile: ModelProfile, dialect: Dialect) -> Call:
    tools = [_function(tool.name, tool.description, tool.parameters) for tool in request.tools]
    as_json = Quirk.JSON_TOOLS in dialect.quirks
    enveloped = as_json and bool(tools) and not request.HasField("schema")
    messages: Sequence[Message] = request.messages
    answer, instructions, cap = None, "", max(request.max_output_tokens, 0)
    must_call = request.must_call and bool(tools)
    forced = must_call and not as_json and "tool_choice" not in dialect.refused
    if enveloped:
        offered = tools if must_call or not json_tools.is_looping(messages) else []
        schema = json_tools.schema(offered, may_reply=not must_call)
        answer, _ = _answer(json_tools.SCHEMA_NAME, schema, profile, dialect)
        instructions = json_tools.instructions(tools, may_reply=not must_call)
        messages = messages if must_call else json_tools.with_example(messages)
        cap = min(cap or profile.json_max_tokens, profile.json_max_tokens)
    elif must_call:
        instructions = "" if forced else CALL_REQUEST
    elif request.HasField("schema"):
        answer, instructions = _answer(
            request.schema.name or "answer", asked_schema(request), profile, dialect
        )
    if as_json:
        messages = json_tools.without_native_calls(messages, enveloped=enveloped)
        cap = cap or profile.json_max_tokens
    converted = messages if as_json else with_known_turns(request, profile.speaker, dialect)
    system, turns = turns_of(converted, profile.speaker, dialect)
    parallel = request.HasField("parallel_tool_calls") and "parallel_tool_calls" not in dialect.refused
    return Call(
        model=profile.model,
        provider=profile.provider,
        dialect=dialect,
        system="\n\n".join(filter(None, [*system, instructions])),
        turns=turns,
        tools=[] if as_json else tools,
        enveloped=enveloped,
        forced=forced,
        answer=answer,
        max_tokens=output_cap(cap, request, dialect, profile.window),
        temperature=_temperature(request, dialect, enveloped),
        parallel_tool_calls=request.parallel_tool_calls if parallel else None,
        reasoning=request.reasoning,
        effort=_nearest_effort(effort_of(request.reasoning), dialect),
        single_question=request.single_question,
        verbosity=None if "verbosity" in dialect.refused else request.verbosity or None,
        frequency_penalty=None
        if "frequency_penalty" in dialect.refused
        else request.frequency_penalty or None,
        cache_key=short_id(request.payer.agent_id) + short_id(request.payer.purpose),
    )


def asked_schema(request: ChatRequest) -> Json:
    return _parsed(request.schema.schema, f"the schema {request.schema.name}")


def _answer(name: str, schema: Json, profile: ModelProfile, dialect: Dialect) -> tuple[JsonFormat, str]:
    """The strongest JSON mode that the model takes, and what the system message must add for it."""
    modes = [mode for mode in profile.schema_modes if mode not in dialect.refused]
    if schema == {"type": "object"} and "json_object" in modes:
        modes = ["json_object"]
    # In a prompt, and in Anthropic's format, a schema has no name beside it.
    titled = schema | {"title": name}
    if modes[0] == "strict" and (strict := _strict(json.dumps(titled))):
        answer = JsonFormat("strict", name, strict)
    else:
        answer = JsonFormat(next(mode for mode in modes if mode != "strict"), name, schema)
    enforced = answer.mode in ("strict", "json_schema") and Quirk.SCHEMA_IN_PROMPT not in dialect.quirks
    return answer, "" if enforced else SCHEMA_REQUEST + json.dumps(titled, ensure_ascii=False)


def _temperature(request: ChatRequest, dialect: Dialect, enveloped: bool) -> float | None:
    if "temperature" in dialect.refused or (request.single_question and dialect.thinking_room):
        return None
    if request.HasField("temperature"):
        return request.temperature
    return json_tools.TEMPERATURE if enveloped else None


def _nearest_effort(asked: str, dialect: Dialect) -> str:
    scale = ("none", *EFFORTS)
    if asked not in scale or "effort" in dialect.refused:
        return ""
    # Towards the middle, which every model that takes an effort has.
    start, middle = scale.index(asked), scale.index("medium")
    choices = scale[start : middle + 1] if start <= middle else scale[middle : start + 1][::-1]
    return next((effort for effort in choices if f"effort={effort}" not in dialect.refused), "")


@lru_cache(32)
def _strict(schema: str) -> Json | None:
    """The passes ask with the same few schemas after every turn."""
    return strict_schema(json.loads(schema))


@lru_cache(1024)
def _function(name: str, description: str, parameters: str) -> Json:
    schema = mended_parameters(_parsed(parameters or "{}", f"the parameters of the tool {name}"))
    return {"name": wire_name(name), "description": description, "parameters": schema}


def _parsed(text: str, what: str) -> Json:
    if (schema := parse_object(text)) is None:
        raise Invalid(f"{what} must be a JSON object")
    return schema
