import base64

import pytest
from mcp_types import CallToolResult

from souveraine_consciousness.common.mcp_client.listing import read_listing
from souveraine_consciousness.common.mcp_client.results import MAX_IMAGE_BYTES, MAX_IMAGES, read_result


def read(*content, structured=None, schema=None):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
    returned = CallToolResult.model_validate({"content": blocks, "structuredContent": structured})
    return read_result(returned, schema, lambda text: text.replace("hunter2", "[secret]"))


def image(content):
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(content).decode()}


@pytest.mark.parametrize(
    ("texts", "structured", "told"),
    [
        (["42"], {"result": 42}, "42"),
        (["a", "b"], {"result": ["a", "b"]}, "a\nb"),
        (['{ "a":1 }'], {"a": 1}, '{ "a":1 }'),
        (["Found one."], {"a": "é"}, 'Found one.\n{"a": "é"}'),
        ([], {"result": []}, '{"result": []}'),
        ([], None, "(no output)"),
    ],
)
def test_the_model_gets_structured_content_once(texts, structured, told):
    assert read(*texts, structured=structured).text == told


def test_secrets_are_masked_in_structured_content():
    result = read(structured={"keys": ["hunter2"]})
    assert result.structured == {"keys": ["[secret]"]} and "hunter2" not in result.text


def test_images_that_a_provider_would_refuse_are_named_and_left_out():
    gif = b"GIF89a"
    result = read(image(b"<svg/>"), image(gif + b"x" * MAX_IMAGE_BYTES), *[image(gif)] * (MAX_IMAGES + 1))
    assert result.images == ["data:image/gif;base64,R0lGODlh"] * MAX_IMAGES
    assert all(reason in result.text for reason in ("not a PNG", "larger than", "at most 8"))


def test_a_schema_that_would_take_for_ever_is_given_up():
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    assert not read(structured={}, schema={"$defs": levels | {"40": {}}, "$ref": "#/$defs/0"}).failed


@pytest.mark.parametrize(
    "field",
    [
        {"type": "string", "pattern": r"^(?!\.)\p{L}+$"},
        {"type": "array", "items": [{"type": "number"}]},
        {"type": "number", "minimum": 0, "exclusiveMinimum": True},
        {"$ref": "#"},
        True,
    ],
)
def test_schemas_as_real_servers_write_them_are_taken(field):
    listing = read_listing([{"name": "tool", "inputSchema": {"properties": {"a": field}, "required": None}}])
    assert [tool.parameters for tool in listing.offered] == [{"type": "object", "properties": {"a": field}}]
