"""Folders of documents, and the agents that hold them."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.domain.ids import new_id
from souveraine.store.agent import holder_index
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.exposure import record_outside_text
from souveraine.store.db.paging import Page
from souveraine.store.documents import changes, folders, holdings, queue
from souveraine.store.documents.folders import Folder
from souveraine_gateway.schemas.folders import FolderUpdate, NewFolder
from souveraine_gateway.usecases.context import RequestContext


async def get_folder(context: RequestContext, folder_id: str) -> Folder:
    return await context.gateway.store.read_small(folders.get, context.caller.user_id, folder_id)


async def list_folders(context: RequestContext, page: Page, name: str | None) -> list[Folder]:
    return await context.gateway.store.read(folders.of_user, context.caller.user_id, page, name)


async def create_folder(context: RequestContext, body: NewFolder) -> Folder:
    folder = Folder(new_id("source"), context.caller.user_id, **body.changes())
    await context.gateway.store.write(folders.add, folder)
    return folder


async def update_folder(context: RequestContext, folder: Folder, body: FolderUpdate) -> Folder:
    return await context.gateway.store.write(folders.change, folder, body.changes())


async def delete_folder(context: RequestContext, folder: Folder) -> None:
    await context.gateway.store.write(changes.delete_folder, folder)
    await wake_readers(context)


async def holders_of(context: RequestContext, folder: Folder) -> list[str]:
    return await context.gateway.store.read(holder_index.holders_of, folder.user_id, folder.id)


async def folders_of(context: RequestContext, agent: Agent) -> list[Folder]:
    return (
        await context.gateway.store.read(folders.among, agent.config.folders) if agent.config.folders else []
    )


async def set_attached(context: RequestContext, agent: Agent, folder: Folder, *, attached: bool) -> None:
    def transaction(connection: Connection) -> None:
        holdings.set_held(connection, agent.id, folder, held=attached)
        if attached:
            record_outside_text(connection, agent.id)

    await context.gateway.store.write(transaction)


def hold_folders(connection: Connection, agent: Agent, folder_ids: Sequence[str]) -> None:
    """Replaces the agent's folders. Their text needs no tool to reach it, so it counts as read."""
    holdings.hold(connection, agent, folder_ids)
    if folder_ids:
        record_outside_text(connection, agent.id)


async def wake_readers(context: RequestContext) -> None:
    await context.gateway.bus.wake("", [queue.WAKE_UP])
