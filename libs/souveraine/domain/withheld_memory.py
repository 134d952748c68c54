"""The parts of an agent's own memory that its tools cannot reach, whatever the constitution allows."""

import re

from souveraine.domain.blocks import is_isolated
from souveraine.domain.documents.paths import DOCUMENT_FOLDER
from souveraine.soul._scopes import normalise

ISOLATED = "an isolated block can be reached only from its conversation, under system/"
# By its path, a document would escape the rules that know it by its name.
_DOCUMENT_TEXT = re.compile(rf"read:memory/{DOCUMENT_FOLDER.pattern}/")
_EARLIER_MESSAGES = re.compile(
    r"read:memory/((journal|subconscious|archive/older)(/|$)|archive/(synthesis|reflection)_|latest_reflection\.md$)",
    re.IGNORECASE,
)


def why_withheld(scope: str, *, earlier_messages: bool) -> str | None:
    """`earlier_messages` says whether the files that quote or retell them are withheld."""
    scope = normalise(scope) or scope
    if scope.startswith("read:memory/") and is_isolated(scope.removeprefix("read:memory/")):
        return ISOLATED
    if _DOCUMENT_TEXT.match(scope):
        return "this is the text of a document: use open_files"
    if earlier_messages and _EARLIER_MESSAGES.match(scope):
        return "this agent answers each message alone, so it cannot read earlier ones"
    return None
