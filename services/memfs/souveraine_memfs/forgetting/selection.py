"""`Selection`: what is to be forgotten, where, and which names of files hold it."""

import re
import secrets
from pathlib import PurePosixPath

from souveraine.domain.facts.lines import NOTES_INDEX
from souveraine.domain.redaction import Redaction
from souveraine.errors import Invalid
from souveraine.v1.forgetting_pb2 import ForgetRequest
from souveraine_memfs.content.paths import check_path

_SERVERS_NAME = re.compile(
    r"system|subconscious|journal|skills|schedules|archive|beliefs|blocks|ledger|passages|shared|older"
    r"|facts(-[\d-]+)?|retired|suggested_facts|persona|identity|human|state|covenant|latest_reflection"
    r"|pending|intrusive|sent|overflow|self|snapshot|traits|strongest|knowledge|episodes|kept|archived"
    r"|documents|attachments"
    r"|commitments|assumptions|patterns|drift_log|relationships|infrastructure|skill|memory|\.memfs\.config"
    r"|(synthesis|reflection)_[\d_]+|(passage|block|archive|source|file|forgotten)-[0-9a-f-]{8,}",
    re.IGNORECASE,
)
_NUMBERED = re.compile(
    r"(journal|archive/(facts|passages|shared|older|documents)|subconscious/facts|blocks|beliefs/\w+)/(.*/)?"
    r"([0-9a-f]{1,2}|[0-9a-f]{14,16}(-\d+)?|\d{3,4}|\d{4}-\d\d)(\.md)?"
)


class Selection:
    def __init__(self, request: ForgetRequest) -> None:
        self.redaction = Redaction(request.texts)
        self.message_ids = frozenset(filter(None, request.message_ids))
        self.passage_ids = frozenset(filter(None, request.passage_ids))
        self.document_ids = frozenset(request.document_ids)
        if not (self.redaction or self.message_ids or self.passage_ids or self.document_ids):
            raise Invalid("name a text, a message or a passage to forget")
        self._under = tuple(request.under)
        for path in self._under:
            check_path(path)
        self.spared: set[str] = set()
        """The protected files that the caller may not change. Their folders keep their names."""
        self._stand_ins: dict[str, str] = {}

    def covers(self, path: str) -> bool:
        inside = not self._under or any(f"{path}/".startswith(f"{each}/") for each in self._under)
        return inside and path not in self.spared

    def names_it(self, path: str) -> bool:
        """Whether the last part of a path holds a text. A name that the server gave never does."""
        file = PurePosixPath(path)
        if _SERVERS_NAME.fullmatch(file.stem) or _NUMBERED.fullmatch(path) or path == NOTES_INDEX:
            return False
        matches = self.redaction.matches_name
        return matches(file.stem) or (matches(file.name) and not matches(file.suffix))

    def new_name(self, path: str) -> str:
        """The name that the file or folder at a path has afterwards."""
        name = path.rpartition("/")[2]
        if not (self.covers(path) and self.names_it(path)):
            return name
        if any(each.startswith(f"{path}/") for each in self.spared):
            return name
        suffix = PurePosixPath(name).suffix
        is_extension = re.fullmatch(r"\.\w{1,8}", suffix) and not self.redaction.matches(suffix)
        return self.stand_in(path) + (suffix if is_extension else "")

    def new_path(self, path: str) -> str:
        names = path.split("/")
        return "/".join(self.new_name("/".join(names[: depth + 1])) for depth in range(len(names)))

    def stand_in(self, path: str) -> str:
        """A name in place of one that held a text. It is random, so that it cannot confirm a guess."""
        return self._stand_ins.setdefault(path, f"forgotten-{secrets.token_hex(4)}")
