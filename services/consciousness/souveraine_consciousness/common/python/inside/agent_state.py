"""A tool's `agent_state`, with the methods of Letta's, and stand-ins for its modules."""

import sys
from importlib import util
from types import ModuleType, SimpleNamespace
from typing import Any

LETTA_MODULES = {
    "letta": ("AgentState", "Block", "Memory", "*"),
    "letta.schemas": (),
    "letta.schemas.agent": ("AgentState",),
    "letta.schemas.block": ("Block",),
    "letta.schemas.memory": ("Memory",),
}


class Record(SimpleNamespace):
    def model_dump(self, **_: Any) -> dict[str, Any]:
        return {name: _plain(value) for name, value in vars(self).items()}


class Block(Record):
    pass


class Memory(Record):
    blocks: list[Block]

    def get_blocks(self) -> list[Block]:
        return self.blocks

    def list_block_labels(self) -> list[str]:
        return [block.label for block in self.blocks]

    def get_block(self, label: str) -> Block:
        if label not in (labels := self.list_block_labels()):
            raise KeyError(f"there is no block {label!r}; the blocks are {', '.join(labels)}")
        return self.blocks[labels.index(label)]

    def set_block(self, block: Block) -> None:
        labels = self.list_block_labels()
        place = labels.index(block.label) if block.label in labels else len(labels)
        self.blocks[place : place + 1] = [block]

    def update_block_value(self, label: str, value: str) -> None:
        if label not in self.list_block_labels():
            raise ValueError(f"there is no block {label!r}")
        self.get_block(label).value = value

    def compile(self, **_: Any) -> str:
        return "\n\n".join(f"<{block.label}>\n{block.value}\n</{block.label}>" for block in self.blocks)


class AgentState(Record):
    memory: Memory
    secrets: list[Record]

    def __getattr__(self, name: str) -> Any:
        message = f"agent_state has no {name} on this server; it has {', '.join(vars(self))}"
        raise AttributeError(message)

    def get_agent_env_vars_as_dict(self) -> dict[str, str]:
        return {secret.key: secret.value for secret in self.secrets}


def agent_state_from(shown: dict[str, Any], secrets: dict[str, str]) -> AgentState:
    blocks = [Block(**block) for block in shown["blocks"]]
    variables = [Record(key=key, value=value) for key, value in secrets.items()]
    parts = {
        "blocks": blocks,
        "memory": Memory(blocks=blocks),
        "tools": [Record(**t) for t in shown["tools"]],
        "identities": [
            Record(**one | {"properties": [Record(**each) for each in one["properties"]]})
            for one in shown["identities"]
        ],
    }
    return AgentState(**shown | parts, secrets=variables, tool_exec_environment_variables=variables)


def changed_blocks(state: AgentState, shown: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By label, the fields that differ from those that the tool was given."""
    before = {block["label"]: block for block in shown["blocks"]}
    if gone := before.keys() - state.memory.list_block_labels():
        raise ValueError(f"agent_state cannot remove or rename the block {min(gone)!r}; use client.blocks")
    changes = {}
    for block in state.memory.blocks:
        old = before.get(block.label, {"label": block.label})
        if fields := {name: value for name, value in vars(block).items() if value != old.get(name)}:
            changes[block.label] = fields
    return changes


def stand_in_for_letta() -> None:
    if util.find_spec("letta"):
        return
    for name, classes in LETTA_MODULES.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update({one: globals()[one] for one in classes if one != "*"}, __path__=[])
        if "." in name:
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, module)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.model_dump() if isinstance(value, Record) else value
