"""The nine kinds of tool rule, with Letta's names for them and their fields."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

ToolName = Annotated[str, Field(min_length=1, max_length=256)]
Children = Annotated[list[ToolName], Field(min_length=1, max_length=512)]


class _Rule(BaseModel):
    tool_name: ToolName

    def sentence(self) -> str:
        """The rule as the model is told it. Empty if the model need not know."""
        return ""


class RunFirst(_Rule):
    type: Literal["run_first"]
    args: dict[str, Any] | None = None

    def sentence(self) -> str:
        return f"{self.tool_name} comes before other tools and before your answer."


class ExitLoop(_Rule):
    type: Literal["exit_loop"]

    def sentence(self) -> str:
        return f"Calling {self.tool_name} ends your turn."


class ContinueLoop(_Rule):
    type: Literal["continue_loop"]


class ChildArguments(BaseModel):
    name: ToolName
    args: dict[str, Any] | None = None


class ConstrainChildren(_Rule):
    type: Literal["constrain_child_tools"]
    children: Children
    child_arg_nodes: list[ChildArguments] | None = None

    @model_validator(mode="after")
    def _nodes_are_children(self) -> Self:
        for node in self.child_arg_nodes or ():
            if node.name not in self.children:
                raise ValueError(f"child_arg_nodes names {node.name}, which is not among the children")
        return self

    def sentence(self) -> str:
        return f"After {self.tool_name}, you must call {' or '.join(self.children)}."


class Conditional(_Rule):
    type: Literal["conditional"]
    child_output_mapping: Annotated[dict[str, ToolName], Field(min_length=1, max_length=512)]
    default_child: ToolName | None = None
    require_output_mapping: bool = False

    def sentence(self) -> str:
        return f"The result of {self.tool_name} decides which tool you must call next."


class ParentLastTool(_Rule):
    type: Literal["parent_last_tool"]
    children: Children

    def sentence(self) -> str:
        return f"You get {', '.join(self.children)} only right after {self.tool_name} has succeeded."


class MaxCount(_Rule):
    type: Literal["max_count_per_step"]
    max_count_limit: Annotated[int, Field(ge=0)]

    def sentence(self) -> str:
        return f"The most calls to {self.tool_name} in one answer: {self.max_count_limit}."


class RequiredBeforeExit(_Rule):
    type: Literal["required_before_exit"]

    def sentence(self) -> str:
        return f"Call {self.tool_name} before you end your turn."


class RequiresApproval(_Rule):
    type: Literal["requires_approval"]


ToolRule = Annotated[
    RunFirst
    | ExitLoop
    | ContinueLoop
    | ConstrainChildren
    | Conditional
    | ParentLastTool
    | MaxCount
    | RequiredBeforeExit
    | RequiresApproval,
    Field(discriminator="type"),
]


def governed_tools(rules: Iterable[ToolRule]) -> set[str]:
    """The tools whose calls the rules allow or answer by what else the turn has done."""
    names: set[str] = set()
    for rule in rules:
        if not isinstance(rule, ContinueLoop | RequiredBeforeExit | RequiresApproval):
            names.add(rule.tool_name)
        if isinstance(rule, ParentLastTool):
            names.update(rule.children)
    return names
