"""The parts of an agent's own memory that its tools cannot reach, whatever the constitution allows."""

import re

from souveraine.domain.blocks import is_isolated
from souveraine.soul._scopes import normalise

ISOLATED = "an isolated block can be reached only from its conversation, under system/"
_EARLIER_MESSAGES = re.compile(
    r"read:memory/((journal|subconscious|archive/older)(/|$)|archive/(synthesis|reflection)_|latest_reflection\.md$)",
    re.IGNORECASE,
)


def why_withheld(scope: str, *, earlier_messages: bool) -> str | None:
    """`earlier_messages` says whether the files that quote or retell them are withheld."""
    scope = normalise(scope) or scope
    if scope.startswith("read:memory/") and is_isolated(scope.removeprefix("read:memory/")):
        return ISOLATED
    if earlier_messages and _EARLIER_MESSAGES.match(scope):
        return "this agent answers each message alone, so it cannot read earlier ones"
    return None
