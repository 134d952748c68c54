"""What all mocks share: the server, the records that tests read, and the model behind any wire format."""

import base64
import binascii
import hashlib
import hmac
import json
import re
import secrets
import traceback
from dataclasses import dataclass, replace
from urllib.parse import unquote

from tests.support.model import Handler, ModelServer, Script
from tests.support.model_requests import Request, text_of
from tests.support.model_steps import HANG_UP, Fail, Json, Raw, Say
from tests.support.providers.answer import Answer, Block, Usage
from tests.support.providers.refusal import Refusal
from tests.support.providers.schemas import completed
from tests.support.providers.sdk_types import sdk_type

SCHEMA_IN_PROMPT = re.compile(r"Answer only with JSON that fits this schema: (\{.*\})\s*\Z")
IMAGE_TYPES = {
    "image/png": b"\x89PNG",
    "image/jpeg": b"\xff\xd8",
    "image/gif": b"GIF8",
    "image/webp": b"RIFF",
}


class Body(dict):
    """A request's JSON as it arrived, and where."""

    def __init__(self, body, path, headers):
        super().__init__(body)
        self.path, self.headers = path, headers


@dataclass
class Prompt:
    """What a request asks of the model, in any format."""

    messages: list
    tools: list
    cap: int | None
    thinks: bool
    schema_format: dict | None = None
    """As Chat Completions has it: name, schema and strict."""
    json_mode: bool = False
    cache_blocks: list = ()
    """The prompt's parts in the order of its cache; one that holds `cache_control` is a breakpoint."""


@dataclass
class Whole:
    """An answer that is not streamed."""

    body: dict
    pauses: list = ()


class Provider:
    model: str
    window: int
    format = None
    """The `format` setting that this provider needs on a loopback address."""
    prefix = "/v1"
    api_key = "mock-key"
    checks_key = True
    sees_images = True
    image_limit = 20 * 1024 * 1024
    output_limit = None
    default_cap = None
    thinks = False
    thought_tokens = 5
    """How long it thinks where the script gives no reasoning."""
    applies_schemas = True
    caches_unasked = False
    sdk_types = ()

    def __init__(self, **changes):
        """Any attribute above may be changed, such as `window=8192`, here or later."""
        for name, value in changes.items():
            getattr(self, name)
            setattr(self, name, value)
        self.script = Script(self.model, float("inf"), native_tools=True)
        self.refusals = []
        """The text of each refusal by a rule. A scripted Fail is not among them."""
        self.wasted = []
        """Why each answer was billed and yet of no use: cut off, or prose for want of a schema."""
        self.bodies = []
        """Every request to the model, refused ones too, each with `.path` and `.headers`."""
        self.replayed = []
        """Each piece of this model's opaque state that came back intact."""
        self.usages = []
        self._cache = set()
        self._server = ModelServer(handler=_Handler)
        self._server.provider = self

    @property
    def origin(self):
        return self._server.url.removesuffix("/v1")

    @property
    def url(self):
        return self.origin + self.prefix

    def __enter__(self):
        for name in self.sdk_types:
            sdk_type(name)  # Now, so that no request waits for the import.
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def endpoints(self):
        """Paths under the prefix, each with a function from a Body to what is sent."""
        raise NotImplementedError

    def pages(self):
        """Whole paths that need no model, and their JSON."""
        raise NotImplementedError

    def error_body(self, refusal):
        usual = {"message": refusal.message, "type": "invalid_request_error", "param": None, "code": None}
        return {"error": usual | refusal.fields}

    def check_headers(self, headers):
        if self.checks_key and headers.get("Authorization") != f"Bearer {self.api_key}":
            raise Refusal("Incorrect API key provided.", 401, code="invalid_api_key")

    def check_model(self, name):
        if name != self.model:
            text = f"The model `{name}` does not exist or you do not have access to it."
            raise Refusal(text, 404, code="model_not_found")

    def check_window(self, tokens, cap):
        if tokens > self.window:
            raise Refusal(
                f"This model's maximum context length is {self.window} tokens. However, your messages "
                f"resulted in {tokens} tokens. Please reduce the length of the messages.",
                param="messages",
                code="context_length_exceeded",
            )

    def check_image_url(self, url, where):
        if url.startswith(("https://", "http://")):
            return
        media_type, _, data = url.removeprefix("data:").partition(";base64,")
        if not (url.startswith("data:") and data):
            raise Refusal(
                f"Invalid image URL: '{where}'. Expected a base64-encoded data URL.", code="invalid_value"
            )
        self.check_image(media_type, data, where)

    def check_image(self, media_type, data, where):
        if media_type not in IMAGE_TYPES or not image_type(data):
            raise Refusal(
                "You uploaded an unsupported image. Please make sure your image has of one the following "
                "formats: ['png', 'jpeg', 'gif', 'webp'].",
                code="invalid_image_format",
            )
        if len(data) > self.image_limit:
            raise Refusal(
                f"{where}: the image is larger than {self.image_limit >> 20} MB.", code="image_too_large"
            )

    def sign(self, *parts):
        """Opaque state that only this model accepts, and only for the same parts."""
        nonce = secrets.token_hex(8)
        return nonce + self._mac(nonce, parts)

    def signed(self, state, *parts):
        return isinstance(state, str) and state[16:] == self._mac(state[:16], parts)

    def _mac(self, nonce, parts):
        return hmac.new(self.model.encode(), json.dumps([nonce, parts]).encode(), "sha256").hexdigest()

    def call_id(self, name, number):
        return f"call_{secrets.token_hex(12)}"

    def dispatch(self, path, headers, payload):
        bare, pages = path.partition("?")[0], self.pages()
        endpoint = {self.prefix + name: serve for name, serve in self.endpoints().items()}.get(bare)
        page = pages.get(unquote(path)) or pages.get(bare)
        if not (page or (endpoint and payload is not None)):
            return Fail(404, self.error_body(Refusal(f"Invalid URL ({path})", 404)))
        try:
            if page:
                self.check_headers(headers)
                return Whole(page)
            body = Body(_parsed(payload), path, headers)
            self.bodies.append(body)
            self.check_headers(headers)
            return endpoint(body)
        except Refusal as refusal:
            self.refusals.append(refusal.message)
            return Fail(refusal.status, refusal.body or self.error_body(refusal))
        except Exception:  # Otherwise the test would see only a dropped connection.
            self.refusals.append(f"The mock could not read or answer this: {traceback.format_exc()}")
            return Fail(400, self.error_body(Refusal(self.refusals[-1])))

    def generate(self, body, prompt):
        """The model's Answer, or the script's Fail or Raw."""
        request, enforced = self._request(body, prompt)
        self.check_window(request.tokens, prompt.cap)
        cap = prompt.cap or self.default_cap or self.output_limit or self.window
        step = self._step(request, prompt, cap)
        if isinstance(step, Fail | Raw):
            return step
        if isinstance(step, Json) and enforced and prompt.schema_format.get("strict"):
            step = replace(step, value=completed(step.value, request.schema))
        answer = Answer.of(step.events(request))
        if isinstance(step, Json) and not (enforced or prompt.json_mode):
            answer.blocks[0].pieces = ["```json\n", *answer.blocks[0].pieces, "\n```"]
        self._think(answer, prompt)
        earlier = sum(len(message.get("tool_calls", [])) for message in prompt.messages)
        for number, call in enumerate(answer.all("call"), earlier):
            call.id = call.id or self.call_id(call.name, number)
        if answer.tokens > cap:
            self.wasted.append(f"cut off at {cap} tokens")
            answer.cut(cap)
        cache = self._cached(prompt.cache_blocks, request.tokens)
        answer.usage = Usage(request.tokens, max(1, answer.tokens), len(answer.text("thought")) // 4, *cache)
        self.usages.append(answer.usage)
        return answer

    def _request(self, body, prompt):
        """The request as a Script reads it, and whether its schema constrains the answer."""
        request = Request(
            {"model": self.model, "messages": _one_system_message(prompt.messages)}, body.headers
        )
        if prompt.tools:
            request["tools"] = prompt.tools
        enforced = bool(prompt.schema_format) and self.applies_schemas
        if enforced:
            request["response_format"] = {"type": "json_schema", "json_schema": prompt.schema_format}
        elif found := SCHEMA_IN_PROMPT.search(request.system):
            schema = json.loads(found[1])
            named = {"name": schema.get("title", "untitled"), "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": named}
        return request, enforced

    def _step(self, request, prompt, cap):
        # In these two cases the script keeps its step, for a request that is better put.
        if prompt.thinks and self.thought_tokens >= cap:
            return Say("The thought left no room for this.")
        if prompt.schema_format and not request.schema_name:
            self.wasted.append("prose, since the schema was not in the prompt")
            return Say("Here is what I make of it, in my own words.")
        return self.script.answer(request)

    def _think(self, answer, prompt):
        if not prompt.thinks:
            answer.drop_thought()
        elif not answer.all("thought"):
            half = self.thought_tokens // 2
            answer.blocks.insert(0, Block("thought", ["Hm. " * half, "So. " * (self.thought_tokens - half)]))

    def _cached(self, blocks, tokens):
        """How many of the prompt's tokens were read from the cache, and how many written to it."""
        marks = [index for index, block in enumerate(blocks) if breakpoints(block)]
        if self.caches_unasked:
            marks = [len(blocks) - 1]
        if not (marks and blocks):
            return 0, 0
        running, size, ends = hashlib.sha256(), 0, []
        for block in blocks:
            text = json.dumps(without_breakpoints(block), sort_keys=True).encode()
            running.update(text)
            size += len(text)
            ends.append((running.digest(), size))
        read = (
            max((end for key, end in ends[: marks[-1] + 1] if key in self._cache), default=0) * tokens // size
        )
        self._cache.update(ends[mark][0] for mark in marks)
        return read, 0 if self.caches_unasked else ends[marks[-1]][1] * tokens // size - read


def breakpoints(value):
    if isinstance(value, list):
        return sum(map(breakpoints, value))
    return (
        bool(value.get("cache_control")) + breakpoints(value.get("content")) if isinstance(value, dict) else 0
    )


def without_breakpoints(value):
    if isinstance(value, list):
        return [without_breakpoints(item) for item in value]
    if isinstance(value, dict):
        return {key: without_breakpoints(item) for key, item in value.items() if key != "cache_control"}
    return value


def parts_of(content, kind="text"):
    return [{"type": kind, "text": content}] if isinstance(content, str) else content or []


def image_type(data):
    try:
        content = base64.b64decode(data, validate=True)
    except binascii.Error:
        return None
    return next((name for name, magic in IMAGE_TYPES.items() if content.startswith(magic)), None)


def named_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _parsed(payload):
    try:
        body = json.loads(payload)
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode()  # No lone surrogate, no NaN.
    except ValueError as error:
        raise Refusal(f"The request body is not valid JSON: {error}") from None
    return body


def _one_system_message(messages):
    """A Script takes a system message only in first place."""
    roles = ("system", "developer")
    count = next((index for index, m in enumerate(messages) if m["role"] not in roles), len(messages))
    system = [{"role": "system", "content": "\n".join(map(text_of, messages[:count]))}] if count else []
    return system + [{**m, "role": "user"} if m["role"] in roles else m for m in messages[count:]]


class _Handler(Handler):
    def do_GET(self):
        self._serve(None)

    def do_POST(self):
        self._serve(self.rfile.read(int(self.headers["Content-Length"])))

    def _serve(self, payload):
        match self.model.provider.dispatch(self.path, self.headers, payload):
            case Fail(status, body, headers):
                self._send(status, body, headers)
            case Raw(events, content_type):
                self._stream(events, content_type)
            case Whole(body, pauses):
                if all(pause is not HANG_UP and pause.hold(self._client_left) for pause in pauses):
                    self._send(200, body, {})
                else:
                    self.close_connection = True
