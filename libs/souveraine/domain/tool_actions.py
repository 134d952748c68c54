"""Every built-in tool, declared once, with what it can do.

The processes that judge a call without running the tool read this table. A tool's code is a module in
`souveraine_consciousness/tools/builtin/`. To add a tool, add that module and one line to `BUILT_IN_TOOLS`.
"""

from dataclasses import dataclass
from typing import Literal

UNSEEN_URL = "unseen-url"
"""The verb of a request to a URL that the model made up after it had read outside text."""


@dataclass(frozen=True)
class ToolActions:
    """What a tool can do besides `tool:NAME`. The defaults suit one that touches nothing."""

    may: tuple[str, ...] = ()
    """Prefixes of the actions that its calls may take."""
    always: tuple[str, ...] = ()
    """What every call needs besides `tool:NAME`."""
    reads_to_write: bool = False
    """Whether a write to a path also needs permission to read it."""
    returns: Literal["own", "workspace", "documents", "web", "agent"] = "own"
    """Where its results come from. All but the agent's own may hold outside text, which is not trusted."""


_WORKSPACE = ("read:workspace", "write:workspace")
_WRITES_BLOCKS = ToolActions(("write:memory/system/",))
_EDITS_BLOCKS = ToolActions(_WRITES_BLOCKS.may, reads_to_write=True)
_READS_WORKSPACE = ToolActions(("read:workspace",), returns="workspace")
_READS_DOCUMENTS = ToolActions(("read:memory/archive/documents",), returns="documents")

BUILT_IN_TOOLS = {
    "memory": ToolActions(("read:memory", "write:memory")),
    "conversation_search": ToolActions(("read:memory/journal",), ("read:memory/journal",)),
    "archival_memory_insert": ToolActions(
        ("write:memory/archive/passages", "write:memory/archive/shared/"), ("write:memory/archive/passages",)
    ),
    "archival_memory_search": ToolActions(("read:memory/archive",), ("read:memory/archive",)),
    "memory_replace": _EDITS_BLOCKS,
    "memory_insert": _WRITES_BLOCKS,
    "memory_rethink": _WRITES_BLOCKS,
    "core_memory_append": _WRITES_BLOCKS,
    "core_memory_replace": _EDITS_BLOCKS,
    "send_message": ToolActions(),
    "send_message_to_agent_and_wait_for_reply": ToolActions(("message:",), returns="agent"),
    "send_message_to_agent_async": ToolActions(("message:",)),
    "send_message_to_agents_matching_tags": ToolActions(("message:",), returns="agent"),
    # A delegate is the same agent, so what it reads is put down to that agent as it reads it.
    "delegate": ToolActions(),
    "schedule": ToolActions(("read:memory/schedules", "write:memory/schedules")),
    "skill": ToolActions(),
    "recall_memory": ToolActions(),
    "integrate_knowledge": ToolActions(),
    "read_file": _READS_WORKSPACE,
    "write_file": ToolActions(("write:workspace",)),
    "edit_file": ToolActions(("write:workspace",), reads_to_write=True),
    "glob": _READS_WORKSPACE,
    "grep": _READS_WORKSPACE,
    "bash": ToolActions(("exec:bash", *_WORKSPACE), ("exec:bash",), reads_to_write=True, returns="workspace"),
    "run_code": ToolActions(returns="workspace"),
    "open_files": _READS_DOCUMENTS,
    "grep_files": _READS_DOCUMENTS,
    "semantic_search_files": _READS_DOCUMENTS,
    "fetch_webpage": ToolActions(("net:", f"{UNSEEN_URL}:"), returns="web"),
    "web_search": ToolActions(returns="web"),
    "web_research": ToolActions(("net:",), returns="web"),
}

OWN_TOOLS = {name for name, tool in BUILT_IN_TOOLS.items() if tool.returns == "own"}
DOCUMENT_TOOLS = [name for name, tool in BUILT_IN_TOOLS.items() if tool.returns == "documents"]
WEB_TOOLS = {name for name, tool in BUILT_IN_TOOLS.items() if tool.returns == "web"}
AGENT_TOOLS = {name for name, tool in BUILT_IN_TOOLS.items() if tool.returns == "agent"}
WORKSPACE_WRITERS = {name for name, tool in BUILT_IN_TOOLS.items() if "write:workspace" in tool.may}
