"""`Job`: the argument of every pass's `handle`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.memory.agent_memory import AgentMemory
from souveraine.core.notice_publisher import publish_notices
from souveraine.domain.passes import Pass
from souveraine.settings.flags import Flags
from souveraine.store.agent import tasks
from souveraine.store.agent.agents import Agent
from souveraine.store.agent.tasks import PassLease, Task
from souveraine.store.background.notices import add_notices
from souveraine.store.conversation import exchanges, history
from souveraine.v1.events_pb2 import Notice
from souveraine.v1.messages_pb2 import Message


@dataclass
class Job:
    """An agent's oldest waiting tasks for one pass, leased to one worker."""

    backend: Backend
    declaration: Pass
    lease: PassLease
    tasks: list[Task]
    """A pass may cut this short, to leave the later ones for its next job."""
    more_waiting: bool | None = None
    """Whether further tasks wait. None until the job is complete."""

    @property
    def agent(self) -> Agent:
        return self.lease.agent

    @property
    def flags(self) -> Flags:
        return self.agent.flags(self.backend.settings)

    @property
    def memory(self) -> AgentMemory:
        return self.backend.memory(self.agent)

    def operation_id(self, task: Task) -> str:
        """An id for a write. It is the same on every attempt, so memfs ignores a repeat after a crash."""
        redone = task.details.get(tasks.REDONE)
        return f"{self.lease.name}/{task.number}" + (f"-{redone}" if redone else "")

    async def messages(self, task: Task) -> list[Message]:
        """The messages of the run that queued the task. Empty if the conversation has been deleted."""
        last = task.details.get(tasks.LAST_NUMBER, task.number)
        return await self.backend.store.read(history.between, task.conversation_id, task.first_number, last)

    async def exchange(self, task: Task) -> tuple[list[Message], bool]:
        """The whole exchange that the task ends, which can span runs, and whether a schedule began it."""
        return await self.backend.store.read(exchanges.ended_by, task)

    async def wake_again(self) -> None:
        """Has the worker look for the agent's next job at once, without waiting for a sweep."""
        await self.backend.bus.wake(self.agent.id, [self.lease.name])

    async def complete(
        self, effect: Callable[[Connection], object] | None = None, *, notices: Sequence[Notice] = ()
    ) -> None:
        """Marks the tasks done. `effect` and `notices` commit with that, so they happen once.

        A handler that has neither need not call this: the worker does when the handler returns.
        """

        def transaction(connection: Connection) -> tuple[bool, list[Notice]]:
            more = tasks.complete(connection, self.lease, self.tasks[-1].number)
            if effect:
                effect(connection)
            return more, add_notices(connection, self.agent.id, notices)

        self.more_waiting, added = await self.backend.store.write(transaction)
        await publish_notices(self.backend.bus, self.agent.id, added)
