"""Adds a pass and a tool to every process that has this folder on its path, as a contributor would.

Each gets its one declaration. Its code is found as if it lay beside the others.
"""

from pathlib import Path

from souveraine.domain import passes, tool_actions
from souveraine_consciousness import passes as pass_folders
from souveraine_consciousness.tools import builtin

pass_folders.__path__.append(str(Path(__file__).with_name("passes")))
passes.PASSES.append(
    passes.Pass(
        name="word_count",
        folder="word_count",
        process="n1",
        trigger=passes.Trigger.EXCHANGE_END,
        flag="recall_enabled",
    )
)

builtin.__path__.append(str(Path(__file__).with_name("tools")))
tool_actions.BUILT_IN_TOOLS["shout"] = tool_actions.ToolActions()
