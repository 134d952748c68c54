"""Which actions each tool can take, for the processes that judge a call without running the tool."""

from dataclasses import dataclass

UNSEEN_URL = "unseen-url"
"""The verb of a request to a URL that the model made up after it had read outside text."""


@dataclass(frozen=True)
class ToolActions:
    may: tuple[str, ...] = ()
    """How the actions start that some of its calls take."""
    always: tuple[str, ...] = ()
    """What every call needs besides `tool:NAME`."""
    reads_to_write: bool = False


_WORKSPACE = ("read:workspace", "write:workspace")
_WRITES_BLOCKS = ToolActions(("write:memory/system/",))
_EDITS_BLOCKS = ToolActions(_WRITES_BLOCKS.may, reads_to_write=True)
_READS_WORKSPACE = ToolActions(("read:workspace",))

BUILT_IN_TOOLS = {
    "memory": ToolActions(("read:memory", "write:memory")),
    "conversation_search": ToolActions(("read:memory/journal",), ("read:memory/journal",)),
    "archival_memory_insert": ToolActions(
        ("write:memory/archive/passages",), ("write:memory/archive/passages",)
    ),
    "archival_memory_search": ToolActions(("read:memory/archive",), ("read:memory/archive",)),
    "memory_replace": _EDITS_BLOCKS,
    "memory_insert": _WRITES_BLOCKS,
    "memory_rethink": _WRITES_BLOCKS,
    "core_memory_append": _WRITES_BLOCKS,
    "core_memory_replace": _EDITS_BLOCKS,
    "send_message": ToolActions(),
    "schedule": ToolActions(("read:memory/schedules", "write:memory/schedules")),
    "skill": ToolActions(),
    "recall_memory": ToolActions(),
    "integrate_knowledge": ToolActions(),
    "read_file": _READS_WORKSPACE,
    "write_file": ToolActions(("write:workspace",)),
    "edit_file": ToolActions(("write:workspace",), reads_to_write=True),
    "glob": _READS_WORKSPACE,
    "grep": _READS_WORKSPACE,
    "bash": ToolActions(("exec:bash", *_WORKSPACE), ("exec:bash",), reads_to_write=True),
    "fetch_webpage": ToolActions(("net:", f"{UNSEEN_URL}:")),
    "web_search": ToolActions(),
    "web_research": ToolActions(("net:",)),
}
