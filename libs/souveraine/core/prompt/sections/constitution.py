"""The section with the constitution's bootstrapped rules, and the filter for the files that it hides."""

from souveraine.core.policy.authorizer import EffectivePolicy
from souveraine.core.policy.root_blocks import forbidden_system_scope
from souveraine.core.prompt.section import PromptInputs, Section, tagged
from souveraine.domain.blocks import ROOT_INDEX
from souveraine.soul import Constraint
from souveraine.v1.memfs_pb2 import Snapshot

_WORDS = {"allow": "allowed", "deny": "denied", "require": "needs approval"}


def bootstrapped(policy: EffectivePolicy) -> list[Constraint]:
    in_force = policy.verified.constitutions if policy.verified else ()
    return [rule for one in in_force for rule in one.constraints if rule.bootstrapped]


def readable(memory: Snapshot, policy: EffectivePolicy) -> Snapshot:
    """The memory without the files that the policy hides, in its outline too."""
    if not policy.may_hide:
        return memory
    shown = Snapshot()
    shown.CopyFrom(memory)
    del shown.files[:]
    root_layout = any(file.path == ROOT_INDEX for file in memory.files)
    for file in memory.files:
        scope = f"read:memory/{file.path}"
        if not (policy.hides(scope) or (root_layout and forbidden_system_scope(policy, scope))):
            shown.files.append(file)
    lines = (_readable_line(line, policy) for line in memory.outline.splitlines())
    shown.outline = "\n".join(filter(None, lines))
    return shown


def _readable_line(line: str, policy: EffectivePolicy) -> str:
    """Filters one line of the memory's map, which reads `folder/: name, name`."""
    folder, colon, names = line.partition("/: ")
    if not colon:
        return line
    if policy.hides(f"read:memory/{folder}"):
        return ""
    return (
        folder
        + colon
        + ", ".join(name for name in names.split(", ") if not policy.hides(f"read:memory/{folder}/{name}"))
    )


def _rules(sources: PromptInputs) -> str:
    lines = (
        f"- {rule.name} ({rule.scope}: {_WORDS[rule.action]}). {rule.description}".rstrip()
        for rule in sources.rules
    )
    return tagged("constitution", "\n".join(lines))


RULES = Section(_rules)
