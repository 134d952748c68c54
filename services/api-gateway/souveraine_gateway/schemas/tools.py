"""Letta's tools: the bodies that define, find and attach them, and their JSON."""

import json
import re
import textwrap
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from souveraine.domain.agent_messages import MESSAGING_TOOLS
from souveraine.domain.json_schema import schema_problem
from souveraine.domain.tool_source import check_language, pip_requirements
from souveraine.errors import Invalid, TooLarge
from souveraine.store.agent.tools import DEFAULT_RETURN_LIMIT, MAX_RETURN_LIMIT, ToolRecord
from souveraine.v1.errands_pb2 import ToolRun
from souveraine_gateway.schemas.common import Body, Json, OrderedPaging, Tags
from souveraine_gateway.schemas.messages import part_json
from souveraine_gateway.schemas.refusals import Refused, refuse
from souveraine_gateway.schemas.tool_source import read_schema

MAX_SOURCE_CHARACTERS = 200_000
MAX_TOOL_CHARACTERS = 400_000

_BUILT_IN_TYPES = {
    "letta_memory_core": ("memory", "core_memory_append", "core_memory_replace"),
    "letta_sleeptime_core": ("memory_replace", "memory_insert", "memory_rethink"),
    "letta_files_core": ("open_files", "grep_files", "semantic_search_files"),
    "letta_builtin": ("run_code", "web_search", "fetch_webpage"),
    "letta_multi_agent_core": MESSAGING_TOOLS,
}
"""As Letta classes them. The other built-in tools are `letta_core`."""
_DEFINITION = {
    "source_code",
    "source_type",
    "args_json_schema",
    "pip_requirements",
    "npm_requirements",
    "return_char_limit",
    "enable_parallel_execution",
    "tags",
    "metadata_",
}
_CODE = {"source_code", "source_type", "json_schema", "args_json_schema", "pip_requirements"}


Several = Annotated[
    tuple[str, ...], AfterValidator(lambda given: tuple(one for text in given for one in text.split(",")))
]
"""Repeated, or separated by commas."""


def _type_and_tags(tool: ToolRecord) -> Json:
    if tool.kind == "custom":
        return {"tool_type": "custom", "tags": []}
    if tool.kind == "mcp":
        server = tool.definition.get("server_name")
        return {"tool_type": "external_mcp", "tags": [f"mcp:{server}"] if server else []}
    tool_type = next((each for each, names in _BUILT_IN_TYPES.items() if tool.name in names), "letta_core")
    return {"tool_type": tool_type, "tags": [tool_type]}


def tool_json(tool: ToolRecord) -> Json:
    shown = {
        "id": tool.id,
        "name": tool.name,
        "description": tool.description,
        "json_schema": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
        "default_requires_approval": tool.requires_approval,
        **_type_and_tags(tool),
    }
    if tool.kind != "custom":
        return shown
    defined = {name: tool.definition[name] for name in _DEFINITION if tool.definition.get(name) is not None}
    return shown | {"return_char_limit": DEFAULT_RETURN_LIMIT, "enable_parallel_execution": False} | defined


def tool_run_json(ran: ToolRun) -> Json:
    from_mcp: Json = {"images": [part_json(image) for image in ran.images]} if ran.images else {}
    if ran.structured_content:
        from_mcp["structured_content"] = json.loads(ran.structured_content)
    return from_mcp | {
        "status": "error" if ran.failed else "success",
        "func_return": json.loads(ran.value),
        "stdout": [ran.stdout] if ran.stdout else [],
        "stderr": [ran.stderr] if ran.stderr else [],
    }


def _as_python_reads_it(source: str) -> str:
    """Source that was saved with a BOM or CRLF, or cut from inside a class, is as good as any."""
    source = source.removeprefix("\ufeff").replace("\r\n", "\n")
    return textwrap.dedent(source) if source.lstrip("\n")[:1].isspace() else source


Source = Annotated[str, Field(max_length=MAX_SOURCE_CHARACTERS), AfterValidator(_as_python_reads_it)]


class Requirement(Body):
    name: str
    version: str | None = None


class ToolSchema(Body):
    name: str | None = None
    description: str | None = None
    parameters: Json | None = None

    @model_validator(mode="before")
    @classmethod
    def _not_another_shape(cls, given: object) -> object:
        """These would be passed over, and the model would see only what the source implies."""
        others = ("function", "properties", "input_schema", "inputSchema")
        if isinstance(given, dict) and not given.get("parameters") and any(map(given.get, others)):
            raise Invalid("json_schema: give name, description, and the arguments' schema as parameters")
        return given


class ToolUpdate(Body):
    source_code: Source | None = None
    source_type: str | None = None
    description: str | None = None
    json_schema: ToolSchema | None = None
    args_json_schema: Json | None = None
    pip_requirements: list[Requirement] | None = None
    npm_requirements: Annotated[
        Refused, refuse("this server runs only Python; use an MCP server or a client tool")
    ] = None
    return_char_limit: (
        Annotated[int, Field(ge=1), AfterValidator(lambda n: min(n, MAX_RETURN_LIMIT))] | None
    ) = None
    tags: Tags | None = None
    metadata_: Json | None = None
    default_requires_approval: bool | None = None
    enable_parallel_execution: bool | None = None

    @property
    def changes_code(self) -> bool:
        """Whether it could keep the tool from running."""
        return bool(self.model_dump(include=_CODE, exclude_none=True))

    def applied_to(self, tool: ToolRecord) -> ToolRecord:
        """What the body says outright wins over what new source code implies."""
        definition = tool.definition | self.model_dump(include=_DEFINITION, exclude_none=True)
        given, implied = self.json_schema or ToolSchema(), ToolSchema()
        if self.changes_code:
            check_language(definition)
            pip_requirements(definition)
        if self.args_json_schema and (problem := schema_problem(self.args_json_schema)):
            raise Invalid(f"args_json_schema: {problem}")
        if self.source_code is not None:
            implied = ToolSchema(**read_schema(self.source_code, given.name or tool.name))
        described = self.args_json_schema
        if implied.parameters and not described:
            # A stored schema holds for new source code only while that takes the same arguments.
            stored = definition.pop("args_json_schema", None)
            if stored and set(stored.get("properties", ())) == set(implied.parameters["properties"]):
                described = definition["args_json_schema"] = stored
        parameters = given.parameters or described or implied.parameters or tool.parameters
        approval = self.default_requires_approval
        changed = replace(
            tool,
            name=given.name or implied.name or tool.name,
            description=self.description or given.description or implied.description or tool.description,
            parameters={"type": "object", "properties": {}} | parameters,
            requires_approval=tool.requires_approval if approval is None else approval,
            definition=definition,
        )
        _check(changed)
        return changed


class NewTool(ToolUpdate):
    source_code: Source
    source_type: str | None = "python"


def _check(tool: ToolRecord) -> None:
    """A provider refuses every prompt that offers a tool with another kind of name or parameters."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
        raise Invalid("a tool's name has at most 64 ASCII letters, digits, _ and -")
    if tool.parameters["type"] != "object" or not isinstance(tool.parameters["properties"], dict):
        raise Invalid("json_schema.parameters must have the type object, and an object as its properties")
    if len(json.dumps(vars(tool), ensure_ascii=False)) > MAX_TOOL_CHARACTERS:
        raise TooLarge(f"a tool has at most {MAX_TOOL_CHARACTERS} characters in all")


class ToolQuery(OrderedPaging):
    order: Literal["asc", "desc"] = "desc"
    name: str | None = None
    names: Several = ()
    tool_ids: Several = ()
    tool_types: Several = ()
    exclude_tool_types: Several = ()
    search: str = ""
    return_only_letta_tools: bool = False

    def admits(self, tool: Json) -> bool:
        return (
            self.name in (None, tool["name"])
            and tool["name"] in (self.names or [tool["name"]])
            and tool["id"] in (self.tool_ids or [tool["id"]])
            and tool["tool_type"] in (self.tool_types or [tool["tool_type"]])
            and tool["tool_type"] not in self.exclude_tool_types
            and self.search.casefold() in tool["name"].casefold()
            and (tool["tool_type"].startswith("letta_") or not self.return_only_letta_tools)
        )


class ToolSearch(Body):
    query: Annotated[str, Field(max_length=1000)] | None = None
    tags: list[str] | None = None
    tool_types: list[str] | None = None
    search_mode: Annotated[Refused, refuse("tools are searched by their words", "fts", "hybrid")] = None
    limit: Annotated[int, Field(ge=1)] = 50


class ToolChanges(Body):
    """Tools are named by id or by name."""

    attach: tuple[str, ...] = ()
    detach: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    """Replaces the whole set, before `attach` and `detach` apply."""


class Approval(Body):
    requires_approval: bool


class ToolArguments(Body):
    args: Json = Field(default_factory=dict)
