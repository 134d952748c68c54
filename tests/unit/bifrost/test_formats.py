"""The pure rules behind the wire formats."""

import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.settings.bifrost import ProviderSettings
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.formats import FORMATS, provider_format
from souveraine_bifrost.providers import catalog
from souveraine_bifrost.providers.known_providers import HOSTED
from souveraine_bifrost.quirks.strict_schema import strict_schema, without_added_nulls
from souveraine_bifrost.quirks.tool_schema import mended_parameters
from souveraine_bifrost.replies.json_answer import find_json
from souveraine_bifrost.replies.thinking_tags import ThinkingTags
from tests.support.model_requests import smallest


def test_the_format_and_the_prices_follow_the_host():
    formats = {
        name: provider_format(ProviderSettings(base_url=p.base_url)).name for name, p in HOSTED.items()
    }
    assert {name: kind for name, kind in formats.items() if kind != "chat"} == {
        "anthropic": "anthropic",
        "openai": "responses",
    }
    assert provider_format(ProviderSettings(base_url="https://api.openai.com.example.org")).name == "chat"
    assert [name for name, p in HOSTED.items() if not catalog.is_hosted(p.base_url)] == ["ollama-cloud"]
    usage = Usage(prompt_tokens=1000, completion_tokens=100)
    assert catalog.known_price(HOSTED["groq"].base_url, "openai/gpt-oss-120b", usage) > 0
    assert catalog.known_price(HOSTED["gemini"].base_url, "models/gemini-2.5-pro", usage) > 0


def test_each_format_is_found_by_its_name_in_the_settings():
    assert {"chat", "anthropic", "responses"} <= FORMATS.keys()
    for name in FORMATS:
        assert provider_format(ProviderSettings(format=name)).name == name


def split(content, size, **options):
    tags, reasoning, text = ThinkingTags(**options), "", ""
    pieces = [tags.feed(content[at : at + size]) for at in range(0, len(content), size)]
    for piece in [*pieces, tags.finish(cut_short=False)]:
        reasoning, text = reasoning + piece.reasoning, ("" if piece.retracts else text) + piece.text
    return reasoning.strip(), text


@pytest.mark.parametrize("expect_closer", [False, True])
@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "<thought>Hm.</thought>Saturday.",
        "\n<THINKING>\nHm.\n</THINKING>\n\nSaturday.",
        "<think>H</think><think>m.</think>Saturday.",
        "[THINK]Hm.[/THINK]Saturday.",
        "◁think▷Hm.◁/think▷Saturday.",
        "<seed:think>Hm.</seed:think>Saturday.",
        "<|channel>thought\nHm.<channel|>Saturday.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Saturday.",
        "<think>Hm.</think>\n<answer>\nSaturday.</answer>",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Saturday.<|END_RESPONSE|>",
        "Hm.\n</think>\n\nSaturday.",
        "Hm.</thought>Saturday.",
    ],
)
def test_reasoning_in_tags_is_split_off(content, size, expect_closer):
    assert split(content, size, expect_closer=expect_closer) == ("Hm.", "Saturday.")


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "content",
    [
        "Qwen wraps it in <think> and </think>.",
        "It ends at `</think>`.",
        "Look for the </think> tag.",
        "Like so:\n```\nHm.</think>\n```",
        '{"tag": "x</think>"}',
        "<answer>42</answer>",
        "1 < 2 [sic] <",
    ],
)
def test_a_tag_that_is_talked_about_is_text(content, size):
    assert split(content, size) == split(content, size, expect_closer=True) == ("", content)


def test_a_tag_that_never_closes_leaves_no_reply():
    assert split("<thought>Hm, so", 2) == ("Hm, so", "")


@pytest.mark.parametrize(
    "text",
    ['{"a": [1]}', '```json\n{"a": [1]}\n```', 'Like {"b": 2} or {this}, so:\n```\n{"a": [1]}\n```\nDone.'],
)
def test_json_is_found_among_words(text):
    assert find_json(text) == ({"a": [1]},)


@pytest.mark.parametrize("text", ["Sure!", '{"facts": [{"a": 1}, {"a": "cut', ""])
def test_a_part_does_not_pass_for_the_answer(text):
    assert find_json(text) is None


def objects(inner):
    fields = st.dictionaries(
        st.sampled_from(["a", "items", "type", "required"]), inner, min_size=1, max_size=3
    )
    return fields.flatmap(
        lambda named: st.lists(st.sampled_from([*named]), unique=True).map(
            lambda required: {"type": "object", "properties": named, "required": required}
        )
    )


plain = st.sampled_from(
    [{"type": "string", "maxLength": 5}, {"type": "integer", "minimum": 0}, {"type": "boolean"}]
)
sound = st.recursive(
    plain,
    lambda inner: objects(inner) | inner.map(lambda item: {"type": "array", "items": item}),
    max_leaves=6,
)
awkward = st.recursive(
    plain | st.just({"type": "array"}),
    lambda inner: (
        objects(inner) | st.lists(objects(inner), min_size=1, max_size=3).map(lambda some: {"anyOf": some})
    ),
    max_leaves=6,
)


def nodes(schema):
    yield schema
    for child in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        yield from nodes(child)


@given(objects(sound))
def test_an_answer_under_the_strict_schema_fits_the_original(schema):
    strict = strict_schema(schema)
    for node in nodes(strict):
        assert not {"maxLength", "minimum"} & set(node)
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == ([*node["properties"]], False)
    jsonschema.validate(without_added_nulls(smallest(strict), schema, schema), schema)


@pytest.mark.parametrize(
    "field", [{"$ref": "#"}, {"type": "object"}, {}, {"type": "string", "not": {"const": "a"}}]
)
def test_a_schema_that_cannot_be_strict_is_left_alone(field):
    assert strict_schema({"type": "object", "properties": {"a": field}}) is None


@given(st.lists(objects(awkward), min_size=1, max_size=3), st.sampled_from(["anyOf", "oneOf"]))
def test_a_mended_tool_takes_what_the_original_did(branches, union):
    mended = mended_parameters({union: branches})
    assert mended["type"] == "object" and not {"anyOf", "oneOf"} & set(mended)
    assert all(node["items"] for node in nodes(mended) if node.get("type") == "array")
    for branch in branches:
        jsonschema.validate(smallest(branch), mended)


def test_a_tools_schema_as_people_write_it():
    inner = {
        "properties": {"pair": {"type": "list", "items": [{"type": "int"}]}, "any": True},
        "required": ["pair", "gone"],
    }
    mended = mended_parameters(
        {"$schema": "x", "$ref": "#/$defs/A", "$defs": {"A": {"allOf": [inner, {"$ref": "#"}]}}}
    )
    assert mended["properties"] == {
        "pair": {"type": "array", "items": {"anyOf": [{"type": "integer"}]}},
        "any": {},
    }
    assert mended["required"] == ["pair"] and "$schema" not in json.dumps(mended)
