"""The parts of an agent's own memory that its tools cannot read, whatever the constitution allows."""

import re

from souveraine.soul._scopes import normalise

_EARLIER_MESSAGES = re.compile(
    r"read:memory/((journal|subconscious|archive/older)(/|$)|archive/(synthesis|reflection)_|latest_reflection\.md$)",
    re.IGNORECASE,
)


def why_withheld(scope: str, *, earlier_messages: bool) -> str | None:
    """`earlier_messages` says whether the files that quote or retell them are withheld."""
    if earlier_messages and _EARLIER_MESSAGES.match(normalise(scope) or scope):
        return "this agent answers each message alone, so it cannot read earlier ones"
    return None
