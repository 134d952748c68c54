"""The layout of the tar file in which an agent is exported and imported."""

import re
import tarfile

from souveraine.errors import Invalid, TooLarge

AGENT = "agent.json"
KEY = "seed/private.key"
MEMORY = "memory.bundle"
SUBCONSCIOUS = "subconscious.bundle"
WORKSPACE = "workspace.tar"
DOCUMENTS = "documents"
MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 256 * 2**20
MAX_FILES = 100_000
MAX_WORKSPACE_FILES = 1_000_000

_CONVERSATION = re.compile(r"conversations/conv-[0-9a-f-]{36}\.json")
_DOCUMENT = re.compile(rf"{DOCUMENTS}/file-[0-9a-f-]{{36}}\.(original|json)")


def conversation_file(conversation_id: str) -> str:
    return f"conversations/{conversation_id}.json"


def original_file(document_id: str) -> str:
    return f"{DOCUMENTS}/{document_id}.original"


def text_file(document_id: str) -> str:
    return f"{DOCUMENTS}/{document_id}.json"


def checked_members(archive: tarfile.TarFile) -> dict[str, tarfile.TarInfo]:
    """The tar's files by name. Only plain files with known names pass, so none can escape a folder."""
    members: dict[str, tarfile.TarInfo] = {}
    for count, member in enumerate(archive):
        name = member.name
        known = name in (AGENT, KEY, MEMORY, SUBCONSCIOUS, WORKSPACE) or _CONVERSATION.fullmatch(name)
        if not (known or _DOCUMENT.fullmatch(name)) or not member.isreg() or member.issparse():
            raise Invalid(f"{name[:100]!r} has no place in an exported agent")
        if count >= MAX_FILES:
            raise TooLarge(f"an exported agent may have {MAX_FILES:,} files")
        if not name.endswith((".bundle", ".tar", ".original")) and member.size > MAX_JSON_BYTES:
            raise TooLarge(f"{name} has more than {MAX_JSON_BYTES // 2**20} MiB")
        members[name] = member
    for name in (AGENT, MEMORY, SUBCONSCIOUS):
        if name not in members:
            raise Invalid(f"the exported agent has no {name}")
    return members
