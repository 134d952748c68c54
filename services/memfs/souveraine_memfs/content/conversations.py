"""Removes a deleted conversation from a memory: its journal entries and its syntheses."""

from souveraine.domain import syntheses
from souveraine_memfs.content import files, journal
from souveraine_memfs.content.draft import Draft
from souveraine_memfs.content.globs import compile_globs


def forget_conversation(draft: Draft, conversation_id: str) -> None:
    journal.forget(draft, conversation_id)
    if draft.base is None:
        return
    for path, blob in compile_globs((syntheses.PATTERN,)).find(draft.base):
        document = files.decode(path, blob.data)
        its_own = document.fields.get("description") == syntheses.description(conversation_id)
        if its_own and not files.is_read_only(document):
            draft.put(path, None)
