"""A dry run of one action: what a turn would decide. Nothing is done or audited."""

import re
from dataclasses import dataclass

from souveraine.core.backend import Backend
from souveraine.core.policy.authorizer import EffectivePolicy, load_effective_policy
from souveraine.core.policy.root_blocks import forbidden_system_scope, has_root_layout
from souveraine.core.policy.scope_validation import FOLDER_WRITES, find_scope_problem
from souveraine.domain.blocks import candidate_paths, locate_block
from souveraine.domain.memory_paths import file_path, in_protected_folder
from souveraine.domain.tool_actions import BUILT_IN_TOOLS, UNSEEN_URL, ToolActions
from souveraine.errors import Invalid
from souveraine.soul import EvaluationResult
from souveraine.soul._memory_names import MEMORY_FOLDERS
from souveraine.soul._scopes import normalise
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tools import actions_of, attached_tools

_WRITE_MEMORY = "write:memory/"
_JOURNAL_FOLDER = re.compile(r"memory/journal/\d{4}-\d\d(/\d\d)?")
_ALLOWED, _WARNED, _ASKED, _DENIED = range(4)


@dataclass(frozen=True)
class _ToolRoute:
    """A tool through which an action can be taken."""

    name: str
    actions: ToolActions
    requires_approval: bool = False

    def takes(self, action: str) -> bool:
        own = (f"tool:{self.name}", *self.actions.always)
        return action in map(normalise, own) or action.startswith(self.actions.may)


async def check_action(backend: Backend, agent: Agent, written: str) -> EvaluationResult:
    """Allows an action if any of the agent's tools may take it. Raises `Invalid` if it is no real action."""
    action = _real_action(written)
    policy = await backend.store.read(load_effective_policy, backend.settings, agent.id)
    if action is None:
        return policy.evaluate(written)
    alone = policy.evaluate(action)
    if _strictness(alone) == _DENIED:
        return alone
    if (twin := forbidden_system_scope(policy, action)) and await has_root_layout(backend, agent):
        return policy.evaluate(twin)
    if action.startswith(_WRITE_MEMORY) and await _is_protected(backend, agent, action):
        return EvaluationResult(allowed=False, reason="Denied: only an operator can change this file")
    records = await backend.store.read(attached_tools, agent.id)
    held = [_ToolRoute(record.name, actions_of(record), record.requires_approval) for record in records]
    if backend.settings.tools.searxng_url and agent.flags(backend.settings).beliefs_enabled:
        held.append(_ToolRoute("web_research", BUILT_IN_TOOLS["web_research"]))
    routes, note = [route for route in held if route.takes(action)], ""
    if not routes:
        unattached = (_ToolRoute(name, actions) for name, actions in BUILT_IN_TOOLS.items())
        routes, note = [route for route in unattached if route.takes(action)][:1], ", which is not attached"
    if not routes:
        return alone
    route, result = min(
        ((route, _evaluate_through(policy, route, action)) for route in routes),
        key=lambda p: _strictness(p[1]),
    )
    if action.startswith(("read:memory", _WRITE_MEMORY)) and alone.allowed and not result.allowed:
        note += ". The background uses no tool, so only a rule on the path binds it"
    return result.model_copy(update={"reason": f"{result.reason}, for the tool {route.name}{note}"})


def _real_action(written: str) -> str | None:
    """The action as a tool would name it, or None if its path leads out of its root."""
    if (action := normalise(":".join(part.strip() for part in written.split(":", 1)))) is None:
        return None
    path = action.partition(":")[2]
    is_folder = (
        path in FOLDER_WRITES or path.removeprefix("memory/") in MEMORY_FOLDERS or written.endswith("/")
    )
    if action.startswith(("read:memory/", _WRITE_MEMORY)) and not (
        is_folder or _JOURNAL_FOLDER.fullmatch(path)
    ):
        action = file_path(action)
    if "*" in written:
        raise Invalid("action: give one action, such as exec:bash, and no pattern")
    if fault := find_scope_problem(action, grants=True):
        raise Invalid(f"action: there is no such action: {fault}")
    return action


async def _is_protected(backend: Backend, agent: Agent, action: str) -> bool:
    path = action.removeprefix(_WRITE_MEMORY)
    if in_protected_folder(path):
        return True
    files = await backend.memory(agent).files(candidate_paths(path))
    protected = {path: file.protected for path, file in files.items()}
    return protected.get(locate_block(path, protected), False)


def _evaluate_through(policy: EffectivePolicy, route: _ToolRoute, action: str) -> EvaluationResult:
    verb, _, resource = action.partition(":")
    needed = [action, f"tool:{route.name}", *route.actions.always]
    if verb == "write" and route.actions.reads_to_write:
        needed.append(f"read:{resource}")
    if verb == UNSEEN_URL and route.name == "fetch_webpage":
        needed.append(f"net:{resource}")
    results = [policy.evaluate(one) for one in needed]
    if route.requires_approval:
        results.append(EvaluationResult(allowed=False, requires_approval=True, reason="Set to need approval"))
    return max(results, key=_strictness)


def _strictness(result: EvaluationResult) -> int:
    if result.allowed:
        return _WARNED if result.warning else _ALLOWED
    return _ASKED if result.requires_approval else _DENIED
