"""One connected client: the conversations that it follows, and the numbering of what it is sent."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from souveraine.domain.ids import new_id
from souveraine.errors import OverLimit
from souveraine.runtime.service import TaskSet
from souveraine.store.agent.agents import Agent
from souveraine.store.conversation.conversations import Conversation
from souveraine_gateway.api.app_server import events
from souveraine_gateway.api.app_server.runtime import Runtime
from souveraine_gateway.http.errors import crash_detail
from souveraine_gateway.http.sockets import JsonSocket
from souveraine_gateway.schemas.app_server import Command, RuntimeName
from souveraine_gateway.schemas.common import Json, date

MAX_RUNTIMES = 64

AGENT = "/v1/agents/{agent_id}"
CONVERSATION = "/v1/conversations/{conversation_id}"

_Command = TypeVar("_Command", bound=Command)


class Client:
    def __init__(self, socket: JsonSocket, tasks: TaskSet) -> None:
        self.id = new_id("socket")
        self.context = socket.context
        self.runtimes: dict[str, Runtime] = {}
        """By the conversation's id."""
        self._socket = socket
        self._tasks = tasks
        self._sent = 0
        self._subscribing = asyncio.Lock()

    async def send(self, message: Json) -> None:
        self._sent += 1
        envelope = {"event_seq": self._sent, "emitted_at": date(time.time())}
        await self._socket.send(message | envelope | {"idempotency_key": f"{self.id}:{self._sent}"})

    async def find(self, name: RuntimeName) -> tuple[Agent, Conversation]:
        if name.agent_id:
            return await self.context.agent_conversation(name.agent_id, name.conversation_id)
        return await self.context.conversation(name.conversation_id)

    def check_room(self) -> None:
        if len(self.runtimes) >= MAX_RUNTIMES:
            raise OverLimit(f"one socket may follow {MAX_RUNTIMES} conversations; open another")

    async def runtime(self, name: RuntimeName) -> Runtime:
        """Naming a conversation subscribes the client to it."""
        agent, conversation = await self.find(name)
        async with self._subscribing:
            if not (runtime := self.runtimes.get(conversation.id)):
                self.check_room()
                runtime = Runtime(self.context, agent, conversation, name.model_dump(), self.id, self.send)
                await runtime.start()
                self.runtimes[conversation.id] = runtime
                self._tasks.start(self._follow(runtime))
        runtime.agent, runtime.conversation = agent, conversation
        return runtime

    async def _follow(self, runtime: Runtime) -> None:
        try:
            await runtime.follow()
        except Exception as error:
            await runtime.emit(events.loop_error(crash_detail(error), is_terminal=True))
            raise
        finally:
            del self.runtimes[runtime.conversation.id]


Reply = Callable[[Json], Awaitable[None]]
"""Sends the fields of a successful answer."""


@dataclass(frozen=True)
class Handler(Generic[_Command]):
    fields: type[_Command]
    run: Callable[[Client, _Command, Reply], Awaitable[None]]
    route: str
    """The route that does the same. A limited key may send the command only if it may use that."""
