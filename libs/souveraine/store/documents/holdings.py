"""Which agents hold which folders. The file tools come with the first folder, and go with the last."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.domain.tool_actions import DOCUMENT_TOOLS
from souveraine.errors import Conflict
from souveraine.store.agent import agents, tools
from souveraine.store.agent.agents import Agent
from souveraine.store.documents import documents, folders, open_files
from souveraine.store.documents.folders import Folder
from souveraine.store.documents.open_files import OpenFile

MAX_HELD = 32


def hold(connection: Connection, agent: Agent, folder_ids: Sequence[str]) -> None:
    """Makes these the folders of an agent that is locked or being created, besides its attachments.

    The newest documents of a folder that is new to the agent are opened, as in Letta.
    """
    wanted = [folders.get(connection, agent.user_id, each) for each in dict.fromkeys(folder_ids)]
    if any(folder.agent_id not in (None, agent.id) for folder in wanted):
        raise Conflict("an agent's folder of attachments cannot be given to another agent")
    ids = [folder.id for folder in wanted if not folder.agent_id]
    if len(ids) > MAX_HELD:
        raise Conflict(f"an agent may hold {MAX_HELD} folders; detach one first")
    own = folders.attachments_folder(connection, agent.id)
    before, agent.config.folders = agent.config.folders, ids + ([own.id] if own else [])
    agents.update_agent(connection, agent)
    if bool(before) != bool(agent.config.folders):
        usable = tools.usable_tools(connection, agent.user_id)
        tool_ids = [tools.find_tool(usable, name).id for name in DOCUMENT_TOOLS]
        (tools.detach_tools if before else tools.attach_tools)(connection, agent.id, tool_ids)
    lost = documents.in_folders(connection, set(before) - set(agent.config.folders))
    open_files.close(connection, agent.id, [document.id for document in lost])
    gained = documents.in_folders(connection, set(ids) - set(before))
    newest = [each for each in gained if each.status in documents.READABLE][-agent.config.max_files_open :]
    open_files.open_(connection, agent, [OpenFile(document.id) for document in newest])


def set_held(connection: Connection, agent_id: str, folder: Folder, *, held: bool) -> None:
    agent = agents.get_locked_agent(connection, agent_id)
    if folder.agent_id == agent_id and not held:
        raise Conflict("an agent's folder of attachments cannot be detached; delete it, or its files")
    others = [other for other in agent.config.folders if other != folder.id]
    hold(connection, agent, others + [folder.id] * held)
