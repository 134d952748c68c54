"""Turns what an MCP tool returned into text, images and structured content, within limits."""

import contextlib
import json
import re
from collections.abc import Callable
from typing import Any

import mcp_types as types

from souveraine.domain.images import NOT_AN_IMAGE, data_url, decoded
from souveraine.domain.json_schema import quick_violation
from souveraine.domain.text import clean_json, clip, printable_line
from souveraine.errors import Invalid
from souveraine_consciousness.common.mcp_client.outcomes import Result

MAX_RESULT_TOKENS = 15_000
MAX_IMAGES = 8
MAX_IMAGE_BYTES = 3_750_000
"""Five million bytes in base64, which is the most that Anthropic takes."""

_TEXT_TYPE = re.compile(r"text/|application/([\w.-]+\+)?(json|xml|yaml)\b")


def read_result(
    returned: types.CallToolResult, output_schema: dict[str, Any] | None, masked: Callable[[str], str]
) -> Result:
    result = Result(failed=returned.is_error)
    texts = [_as_text(block, result.images) for block in returned.content]
    try:
        structured = clean_json(returned.structured_content)
    except (Invalid, ValueError) as error:
        structured = None
        texts.append(f"[structured content left out: {error}]")
    if structured is not None and not _repeats(structured, texts):
        texts.append(json.dumps(structured, ensure_ascii=False))
    if output_schema and not result.failed and (violation := _violation(structured, output_schema)):
        result.failed = True
        problem = printable_line(masked(violation), 300)
        texts.insert(
            0, f"the tool ran, but its result does not fit its own output schema ({problem}). It returned:"
        )
    result.structured = _with_strings(structured, masked)
    result.text = clip(masked("\n".join(texts)), MAX_RESULT_TOKENS) or "(no output)"
    return result


def _as_text(block: types.ContentBlock, images: list[str]) -> str:
    """A block's text. An image is added to `images`, and the text marks its place."""
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return f"[{_image(block.data, images)}]"
        case types.ResourceLink():
            about = "".join(f", {detail}" for detail in (block.mime_type, block.description) if detail)
            return f"[{block.name}: {block.uri}{about}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            kind = (blob.mime_type or "binary data").lower()
            if _TEXT_TYPE.match(kind):
                return f"[{blob.uri}]\n{decoded(blob.blob).decode(errors='replace')}"
            shown = _image(blob.blob, images) if kind.startswith("image/") else f"{kind} left out"
            return f"[{blob.uri}: {shown}]"
    return f"[{block.type} left out]"


def _image(data: str, images: list[str]) -> str:
    content = decoded(data)
    if (url := data_url(content)) is None:
        return f"image left out: {NOT_AN_IMAGE}"
    if len(content) > MAX_IMAGE_BYTES:
        return f"image left out: it is larger than {MAX_IMAGE_BYTES} bytes"
    if len(images) == MAX_IMAGES:
        return f"image left out: a result holds at most {MAX_IMAGES}"
    images.append(url)
    return f"image {len(images)}"


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts already say it, as the protocol asks. Servers wrap a value that is not an object."""
    parsed = [_parsed(text) for text in texts]
    forms = [structured]
    if isinstance(structured, dict) and list(structured) in (["result"], ["content"]):
        forms += structured.values()
    return any(form in (*texts, *parsed) or (texts and form in (texts, parsed)) for form in forms)


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_with_strings(item, change) for item in value]
        case dict():
            return {change(key): _with_strings(item, change) for key, item in value.items()}
    return value


def _violation(structured: Any, schema: dict[str, Any]) -> str | None:
    return "it has no structured content" if structured is None else quick_violation(structured, schema)
