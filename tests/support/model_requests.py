"""A chat request as the scripted model reads it, and what a strict provider would refuse."""

import json

TOOLS_SCHEMA = "reply_or_tool"
"""The name of the schema through which bifrost offers tools to a model without native calls."""
IMAGE_TOKENS = 500


class Request(dict):
    """The request's JSON body, with shortcuts."""

    def __init__(self, body, headers=None):
        super().__init__(body)
        self.headers = headers or {}

    @property
    def messages(self):
        return self["messages"]

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def last(self):
        """The text of the newest message."""
        return text_of(self.messages[-1])

    @property
    def text(self):
        """All text in the prompt, the names and arguments of calls included."""
        return "\n".join(
            text_of(message)
            + "".join(f"\n{c['function']['name']} {c['function']['arguments']}" for c in calls)
            for message in self.messages
            for calls in [message.get("tool_calls", [])]
        )

    def texts(self, role):
        return [text_of(message) for message in self.messages if message["role"] == role]

    @property
    def tools(self):
        return self.get("tools", [])

    @property
    def tool_names(self):
        return [tool["function"]["name"] for tool in self.tools]

    @property
    def images(self):
        lists = [m["content"] for m in self.messages if isinstance(m.get("content"), list)]
        return [part["image_url"]["url"] for parts in lists for part in parts if part["type"] == "image_url"]

    @property
    def schema_name(self):
        return self.get("response_format", {}).get("json_schema", {}).get("name")

    @property
    def schema(self):
        return self["response_format"]["json_schema"]["schema"]

    @property
    def tools_as_json(self):
        return self.schema_name == TOOLS_SCHEMA

    @property
    def tokens(self):
        characters = len(self.text) + (len(json.dumps(self.tools)) if self.tools else 0)
        return characters // 4 + 3 * len(self.messages) + IMAGE_TOKENS * len(self.images)


def text_of(message):
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def refusal(request, window):
    """The error object that a strict provider would answer with, if any."""
    if problem := _disorder(request.messages):
        return {"message": problem, "type": "invalid_request_error"}
    if request.tokens > window:
        return {
            "message": f"This model's maximum context length is {window} tokens. "
            f"However, your messages resulted in {request.tokens} tokens.",
            "type": "invalid_request_error",
            "code": "context_length_exceeded",
        }
    return None


def _disorder(messages):
    if not messages:
        return "messages must not be empty"
    waiting = []
    for position, message in enumerate(messages):
        if message["role"] == "system" and position:
            return "a system message must be the first message"
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return f"the tool result {message.get('tool_call_id')} follows no call"
            waiting.remove(message["tool_call_id"])
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls", [])]
    return f"these tool calls have no result: {', '.join(waiting)}" if waiting else None


def smallest(schema, root=None):
    """The smallest value that fits a JSON Schema."""
    root = root or schema
    if reference := schema.get("$ref"):
        target = root
        for key in reference.split("/")[1:]:
            target = target[key]
        return smallest(target, root)
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return schema["enum"][0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return smallest({"type": "null"} if {"type": "null"} in options else options[0], root)
    kind = schema.get("type", "object")
    match kind if isinstance(kind, str) else "null" if "null" in kind else kind[0]:
        case "object":
            fields = schema.get("properties", {})
            return {name: smallest(fields.get(name, {}), root) for name in schema.get("required", [])}
        case "array":
            return [smallest(schema.get("items", {}), root) for _ in range(schema.get("minItems", 0))]
        case "string":
            return "ok".ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
        case "integer" | "number":
            least = schema.get("minimum", schema.get("exclusiveMinimum", -1) + 1)
            return min(max(0, least), schema.get("maximum", max(0, least)))
        case other:
            return False if other == "boolean" else None
