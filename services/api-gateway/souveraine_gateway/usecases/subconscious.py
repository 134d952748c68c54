"""Reading an agent's inbox and Aster's ledgers."""

from souveraine.domain import inbox
from souveraine.store.agent.agents import Agent
from souveraine.v1.memfs_pb2 import Snapshot
from souveraine_gateway.usecases.context import RequestContext


async def read_inbox(
    context: RequestContext, agent: Agent
) -> tuple[dict[str, list[inbox.InboxItem]], list[str]]:
    """The open and the sent items by the path of their box, and what is wrong with any box."""
    memory = await context.gateway.memory(agent).read(inbox.FILES)
    boxes = inbox.parse_inbox(memory.files)
    items = {path: [i for i in box.items if path == inbox.SENT or not i.done] for path, box in boxes.items()}
    for item in items.pop(inbox.OVERFLOW):
        items[inbox.box_for(item)].append(item)
    return items, [box.problem for box in boxes.values() if box.problem]


async def read_ledgers(context: RequestContext, agent: Agent) -> Snapshot:
    return await context.gateway.memory(agent).subconscious.read(patterns=["ledger/*.md"])
