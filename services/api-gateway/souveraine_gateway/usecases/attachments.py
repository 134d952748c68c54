"""Files that come with a message. They are read before it is stored, so its sender learns of any failure."""

import asyncio
import io
import time
from collections.abc import Sequence
from contextlib import suppress

from souveraine.core.documents import originals
from souveraine.domain.documents.kinds import HEAD_BYTES, kind_of
from souveraine.errors import Conflict, Invalid, TooLarge
from souveraine.store.documents import attachments
from souveraine.store.documents.documents import Document
from souveraine_gateway.schemas.attachments import MAX_PER_MESSAGE, InlineFile
from souveraine_gateway.schemas.folders import cannot_read
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.folders import wake_readers

_POLL_SECONDS = 0.05
_QUEUE_SECONDS = 30
"""How long a message waits for its files, beyond the time that reading one may take."""


async def attach_files(
    context: RequestContext, agent_id: str, files: Sequence[InlineFile], earlier: Sequence[InlineFile] = ()
) -> None:
    """Returns once the files can be searched. Raises if one cannot be read.

    `earlier` are those in a client's transcript. They are taken only once, and never fail the new message.
    """
    if len(files) > MAX_PER_MESSAGE:
        raise TooLarge(f"at most {MAX_PER_MESSAGE} files can be attached at once")
    store = context.gateway.store
    needed = {(await _add(context, agent_id, file)).attachment for file in files}
    awaited = set(needed)
    for file in earlier:
        with suppress(Invalid, TooLarge):
            if not await store.read(attachments.was_added, agent_id, file.digest):
                awaited.add((await _add(context, agent_id, file)).attachment)
    deadline = time.monotonic() + context.settings.documents.reading_seconds + _QUEUE_SECONDS
    while awaited:
        found = await store.read(attachments.named, agent_id, awaited)
        if failed := [each for each in found if each.status == "error" and each.attachment in needed]:
            raise Invalid(" ".join(map(cannot_read, failed)))
        awaited = {each.attachment for each in found if each.status not in ("completed", "error")}
        if awaited and time.monotonic() > deadline:
            raise Conflict("The attached file is still being read. Send the message again in a while.")
        await asyncio.sleep(_POLL_SECONDS if awaited else 0)


async def _add(context: RequestContext, agent_id: str, file: InlineFile) -> Document:
    content, digest = await asyncio.to_thread(lambda: (file.content(), file.digest))
    kind = kind_of(file.name, file.media_type, content[:HEAD_BYTES])
    async with originals.upload(context.gateway, file.name, kind, io.BytesIO(content)) as upload_id:
        document = await context.gateway.store.write(attachments.add, agent_id, upload_id, file.name, digest)
    await wake_readers(context)
    return document
