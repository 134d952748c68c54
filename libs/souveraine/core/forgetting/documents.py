"""The originals and names of an agent's documents. Their text is in memfs, which cleans it like any other.

No original can be edited or brought back by git. So a forgetting leaves it, and an erase removes it.
"""

import asyncio
import time
from itertools import pairwise

from souveraine.core.backend import Backend
from souveraine.core.documents.text import all_parts
from souveraine.core.memory.forgotten import ForgottenFile
from souveraine.domain.scrubber import Scrubber
from souveraine.store.agent.agents import Agent
from souveraine.store.documents import documents, folders
from souveraine.store.documents.documents import Document
from souveraine.store.forgetting import documents as rows

_PLACE = "documents"
_READING_SECONDS = 60
_POLL_SECONDS = 0.1
_SEAM_CHARACTERS = 500


async def clean_documents(
    backend: Backend, agent: Agent, scrubber: Scrubber, *, erase: bool, dry_run: bool
) -> list[ForgottenFile]:
    """Call it before memfs cleans the text, which is all that tells what an original holds."""
    store, held = backend.store, agent.config.folders
    deadline = time.monotonic() + (0 if dry_run else _READING_SECONDS)
    while await store.read(documents.count_unfinished, held) and time.monotonic() < deadline:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    found = [
        ForgottenFile("settings", f"the folder {folder.id}", "left", "a person wrote it, and can change it")
        for folder in await store.read(folders.among, held)
        if not folder.agent_id
        and scrubber.matches(f"{folder.name}\n{folder.description or ''}\n{folder.instructions or ''}")
    ]
    for document in await store.read(documents.in_folders, held):
        shown = f"{document.folder_id}/{document.id}"
        if any(map(scrubber.matches_name, (document.name, document.original_name))):
            found.append(ForgottenFile(_PLACE, f"the name of {shown}", "changed"))
            if not dry_run:
                await store.write(rows.rename, document)
        else:
            shown = document.full_name
        parts = await all_parts(backend, document)
        if divided := await asyncio.to_thread(_divided, parts, scrubber):
            reason = "a page break divides it; delete the file"
            found.append(ForgottenFile(_PLACE, f"the text of {shown}", "left", reason))
        if outcome := await _clean_original(backend, document, [*parts, *divided], scrubber, erase, dry_run):
            found.append(ForgottenFile(_PLACE, f"the original of {shown}", *outcome))
    return found


def _divided(parts: list[str], scrubber: Scrubber) -> list[str]:
    """The seams at which the text runs from one part into the next. Memfs cleans each part alone."""
    seams = ((one[-_SEAM_CHARACTERS:], other[:_SEAM_CHARACTERS]) for one, other in pairwise(parts))
    return [
        whole
        for halves in seams
        if scrubber.matches(whole := "\n".join(halves)) and not any(map(scrubber.matches, halves))
    ]


async def _clean_original(
    backend: Backend, document: Document, parts: list[str], scrubber: Scrubber, erase: bool, dry_run: bool
) -> tuple[str, str] | None:
    if document.status in ("pending", "parsing"):
        return "left", "it was not searched, since it is still being read"
    if not document.has_original:
        return None
    earlier = await backend.store.read(rows.forgotten_text, document.id)
    matching = await asyncio.to_thread(lambda: [part for part in (earlier, *parts) if scrubber.matches(part)])
    if not matching:
        return None
    if not erase:
        if not dry_run and (new := [part for part in matching if part not in earlier]):
            await backend.store.write(rows.note_forgotten, document.id, "\n".join(new))
        return "left", "the agent never sees it, and only an erase removes it"
    if not dry_run:
        await backend.store.write(rows.remove_original, document.id)
    return "removed", ""
