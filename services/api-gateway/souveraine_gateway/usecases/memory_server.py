"""What an MCP client does with an agent: use its memory, read its blocks, and ask it something."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from souveraine.core import worker_rpc
from souveraine.core.block_labels import labelled_blocks
from souveraine.core.policy.authorizer import Stopped, load_effective_policy
from souveraine.core.prompt.sections.constitution import readable
from souveraine.domain.approvals import CANNOT_ASK
from souveraine.domain.blocks import BLOCK_PATTERNS
from souveraine.domain.chat_text import spoken
from souveraine.domain.ids import new_id
from souveraine.domain.messages import text_of
from souveraine.errors import Conflict
from souveraine.store.agent.agents import Agent, lock_agent
from souveraine.store.conversation import conversations
from souveraine.store.conversation.conversations import Conversation, ConversationFilter
from souveraine.store.conversation.runs import RunRequest
from souveraine.store.db.paging import Page
from souveraine.v1.errands_pb2 import MemoryAnswer, Reminder, UseMemory
from souveraine.v1.memfs_pb2 import File
from souveraine.v1.messages_pb2 import ROLE_TOOL
from souveraine_gateway.schemas.inputs import MessageInput, PartInput, StreamOptions
from souveraine_gateway.schemas.memory_tools import Ask, Forget, Recall, Remember, Remind
from souveraine_gateway.usecases import runs, turns
from souveraine_gateway.usecases.context import RequestContext

_SIMILAR_TITLES = 100


@dataclass(frozen=True)
class MemoryClient:
    """One named client's access to one agent."""

    context: RequestContext
    agent: Agent
    name: str

    @classmethod
    def of(cls, context: RequestContext, agent: Agent, name: str) -> "MemoryClient":
        """A model drives the client, so it is no operator, whatever its key."""
        return cls(replace(context, caller=replace(context.caller, operator=False)), agent, name)

    async def recall(self, wanted: Recall) -> str:
        return await self._use(UseMemory(recall=wanted.query))

    async def remember(self, wanted: Remember) -> str:
        return await self._use(UseMemory(remember=wanted.text))

    async def forget(self, wanted: Forget) -> str:
        return await self._use(UseMemory(forget=wanted.text))

    async def remind(self, wanted: Remind) -> str:
        return await self._use(UseMemory(remind=Reminder(**wanted.model_dump())))

    async def ask(self, wanted: Ask) -> str:
        """The reply. The turn goes on if the client stops waiting."""
        context = self.context
        context.require_writer()
        conversation = await context.gateway.store.write(self._own_conversation)
        said = MessageInput(role="user", content=[PartInput(text=wanted.message)], name=self.name)
        stream = await turns.send_message(
            context, conversation, [said], RunRequest(can_approve=False), StreamOptions()
        )
        end = [batch[-1] async for batch in stream.batches][-1].end
        if end.error:
            raise Conflict(f"The agent could not answer: {end.error}")
        output = await runs.run_output(context, await context.run(stream.run.id))
        words = "\n\n".join(text_of(reply.content) for reply in spoken(output))
        results = [message for message in output if message.role == ROLE_TOOL and message.failed]
        if unapproved := [each.name for each in results if CANNOT_ASK in text_of(each.content)]:
            why = (
                f"The agent did not use {', '.join(unapproved)}, since that needs a person's approval. "
                "The user must ask for it in their own chat with the agent."
            )
        elif end.stop_reason in ("end_turn", "tool_rule"):
            return words or "The agent said nothing."
        else:
            why = f"The agent stopped before it had finished ({end.stop_reason})."
        raise Conflict(why + (f" Its words until then:\n{words}" if words else ""))

    async def blocks(self) -> dict[str, File]:
        """By label, without those that the constitution keeps from models."""
        gateway = self.context.gateway
        policy = await gateway.store.read(load_effective_policy, gateway.settings, self.agent.id)
        if policy.blocked_reason:
            raise Stopped(policy.blocked_reason)
        snapshot = await gateway.memory(self.agent).read(patterns=BLOCK_PATTERNS)
        return labelled_blocks(self.agent, readable(snapshot, policy).files)

    async def _use(self, request: UseMemory) -> str:
        if not request.HasField("recall"):
            self.context.require_writer()
        gateway, request.agent_id, request.client = self.context.gateway, self.agent.id, self.name
        return (await worker_rpc.send(gateway.bus, gateway.settings, request, MemoryAnswer)).text

    def _own_conversation(self, connection: Connection) -> Conversation:
        """Apart from the user's own, so that neither holds up the other."""
        lock_agent(connection, self.agent.id)
        title = f"Asked from {self.name}"
        wanted, page = ConversationFilter(self.agent.id, False, title), Page(_SIMILAR_TITLES, descending=True)
        for found in conversations.list_conversations(
            connection, self.agent.user_id, wanted, "created_at", page
        ):
            if found.title == title:
                return found
        conversations.create_conversation(
            connection, new := Conversation(new_id("conv"), self.agent.id, title=title)
        )
        return new
