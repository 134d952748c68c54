"""Takes a channel's stored messages in order. Each is taken in the transaction that acts on it, so once."""

import asyncio
import base64
import contextlib
import time
from collections.abc import Callable

from sqlalchemy import Connection

from souveraine.core import run_lifecycle
from souveraine.errors import SouveraineError, Unavailable
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import get_agent
from souveraine.store.channels import channels, inbox
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.inbox import InboxMessage
from souveraine.store.conversation import runs
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run
from souveraine_gateway.channel_kinds.interface import ChatChannel, Refused, TryLater
from souveraine_gateway.channel_kinds.transport import image_type
from souveraine_gateway.channels import approvals
from souveraine_gateway.channels.commands import say
from souveraine_gateway.channels.handling import Handling
from souveraine_gateway.channels.inbox_order import is_stop, next_message
from souveraine_gateway.schemas.attachments import InlineFile
from souveraine_gateway.schemas.inputs import (
    ImageSource,
    PartInput,
)
from souveraine_gateway.usecases import turns
from souveraine_gateway.usecases.attachments import attach_files
from souveraine_gateway.usecases.channel_accounts import error_line
from souveraine_gateway.usecases.context import Gateway, RequestContext

MAX_PHOTO_BYTES = 8 << 20
PHOTO_SECONDS = 120
"""How long a photo or a document that cannot be fetched holds up the messages behind it."""

_BUSY_SECONDS = 0.25
_PHOTO_RETRY_SECONDS = 2


class InboxWorker:
    def __init__(
        self,
        gateway: Gateway,
        record: ChannelRecord,
        channel: ChatChannel,
        arrived: asyncio.Event,
        on_run: Callable[[], None],
    ) -> None:
        self._gateway = gateway
        self._held = record
        self._channel = channel
        self._arrived = arrived
        self._on_run = on_run
        self._photo_deadlines: dict[str, float] = {}

    async def work(self) -> None:
        """Takes one message, or waits until there may be one to take."""
        self._arrived.clear()
        waiting, message = await self._gateway.store.read(self._look)
        pause = _BUSY_SECONDS if waiting else None
        if message:
            if await self._take(message):
                return
            # A file cannot be fetched just now, which must not hold up a /stop.
            if (stop := next(filter(is_stop, waiting), None)) and await self._take(stop):
                return
            pause = _PHOTO_RETRY_SECONDS
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(pause):
                await self._arrived.wait()

    def _look(self, connection: Connection) -> tuple[list[InboxMessage], InboxMessage | None]:
        waiting = inbox.waiting(connection, self._held.id)
        return waiting, next_message(connection, channels.get_channel(connection, self._held.id), waiting)

    async def _context(self) -> RequestContext:
        agent = await self._gateway.store.read_small(get_agent, self._held.agent_id)
        # The audit then names the channel where it would name a key.
        return RequestContext(self._gateway, Caller(agent.user_id, operator=False, key_id=self._held.id))

    async def _take(self, message: InboxMessage) -> bool:
        """Returns False if the message is to be tried again after a pause."""
        context = await self._context()
        try:
            if is_stop(message):
                await self._stop(context, message)
            else:
                await self._pass_on(context, message, await self._attached(context, message))
        except TryLater as error:
            deadline = self._photo_deadlines.setdefault(message.id, time.monotonic() + PHOTO_SECONDS)
            if time.monotonic() < deadline:
                return False
            await self._refuse(message, error)
        except Unavailable:
            raise
        except (SouveraineError, Refused) as error:
            await self._refuse(message, error)
        self._photo_deadlines.pop(message.id, None)
        return True

    async def _attached(self, context: RequestContext, message: InboxMessage) -> PartInput | None:
        """The message's photo, or its document, which is read first."""
        if message.image:
            content = await self._channel.fetch(message.image, MAX_PHOTO_BYTES)
            photo = ImageSource(data=base64.b64encode(content).decode(), media_type=image_type(content))
            return PartInput(type="image", source=photo)
        if not message.file:
            return None
        content = await self._channel.fetch(message.file, context.settings.documents.max_file_mb << 20)
        file = InlineFile(filename=message.file_name, file_data=base64.b64encode(content).decode())
        await attach_files(context, self._held.agent_id, [file])
        return PartInput(type="file", file=file)

    async def _pass_on(
        self, context: RequestContext, message: InboxMessage, attached: PartInput | None
    ) -> None:
        def transaction(connection: Connection) -> tuple[Run | None, list[str]]:
            record = channels.lock_held(connection, self._held)
            # Again under the lock: a schedule or another client may have begun a turn meanwhile.
            due = next_message(connection, record, inbox.waiting(connection, record.id))
            if not (due and due.id == message.id and (taken := inbox.take(connection, message))):
                return None, []
            inbox.prune(connection, record.id)
            handling = Handling(connection, context, record, taken)
            return handling.act(attached), handling.to_wake

        run, names = await self._gateway.store.write(transaction)
        if run:
            self._on_run()
            await turns.announce_run(context, run)
        await self._gateway.bus.wake(self._held.agent_id, names)

    async def _stop(self, context: RequestContext, message: InboxMessage) -> None:
        """Stops before it takes the message, so that a crash in between cannot lose the order."""

        def unfinished(connection: Connection) -> tuple[list[Run], list[Conversation]]:
            record = channels.lock_held(connection, self._held)
            active = {run.id: run for run in channels.active_runs(connection, record)}
            waiting = {
                r.conversation.id: r.conversation for r in approvals.requests_in_chat(connection, record)
            }
            conversation = channels.conversation_of(connection, record)
            if run := runs.active_run(connection, conversation.id):
                active[run.id] = run
            if conversation.waiting_until:
                waiting[conversation.id] = conversation
            return list(active.values()), list(waiting.values())

        active, waiting = await self._gateway.store.write(unfinished)
        outcomes = await run_lifecycle.cancel(self._gateway, context.caller, active, waiting)
        stopped = {run_id for run_id, outcome in outcomes.items() if outcome == "cancelled"}
        if any(run.id in stopped and run.request.channel_id == self._held.id for run in active):
            await self._answer(message, "")  # The end of the run says so.
        else:
            await self._answer(message, "Stopped." if stopped else "There is nothing to stop.")

    async def _refuse(self, message: InboxMessage, error: Exception) -> None:
        sent = "photo" if message.image else "file" if message.file else "message"
        reason = error_line(self._gateway.settings, self._held, error)
        await self._answer(
            message,
            f"Your {sent} was not passed on. {reason}",
        )

    async def _answer(self, message: InboxMessage, text: str) -> None:
        def transaction(connection: Connection) -> list[str]:
            channels.lock_held(connection, self._held)
            return say(connection, self._held.id, text) if inbox.take(connection, message) and text else []

        await self._gateway.bus.wake(self._held.agent_id, await self._gateway.store.write(transaction))
