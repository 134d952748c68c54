"""What a message does once its turn has come, inside the transaction that takes it from the inbox."""

from sqlalchemy import Connection

from souveraine.core.policy.client_answers import deny_waiting_calls
from souveraine.domain.ids import derived_id, new_id
from souveraine.store.channels import channels
from souveraine.store.channels.channels import ChannelRecord
from souveraine.store.channels.inbox import InboxMessage
from souveraine.store.conversation import conversations
from souveraine.store.conversation.conversations import Conversation
from souveraine.store.conversation.runs import Run, RunRequest
from souveraine_gateway.channels import approvals
from souveraine_gateway.channels.commands import HELP, parse_command, say
from souveraine_gateway.schemas.inputs import (
    ApprovalInput,
    MessageInput,
    PartInput,
    StreamOptions,
)
from souveraine_gateway.usecases.context import RequestContext
from souveraine_gateway.usecases.turns import start_transaction

_NOT_ANSWERED = "the user wrote a new message instead of approving or denying it"


class Handling:
    def __init__(
        self, connection: Connection, context: RequestContext, record: ChannelRecord, message: InboxMessage
    ) -> None:
        self._connection = connection
        self._context = context
        self._record = record
        self._message = message
        self._otid = derived_id("chat", record.id, message.id, repr(message.received_at))
        self.to_wake: list[str] = []

    def act(self, attached: PartInput | None) -> Run | None:
        """Returns the run that it started, if any."""
        message, command = self._message, parse_command(self._message.text)
        if message.unreadable:
            self._say(
                f"I cannot read {message.unreadable}, so that was not passed on. "
                "Send text, a photo or a document."
            )
        elif attached:
            return self._send(message.text, attached)
        elif decision := approvals.decision_of(message):
            return self._decide(decision)
        elif command.name == "approve":
            self._say("Send /approve alone, or /deny with what you want instead.")
        elif command.name == "new":
            self._begin_conversation()
            return self._send(command.argument) if command.argument else None
        elif command.name or not message.text.strip():
            self._say(HELP)
        else:
            return self._send(message.text)
        return None

    def _send(self, text: str, attached: PartInput | None = None) -> Run:
        conversation = channels.conversation_of(self._connection, self._record)
        if self._record.conversation_id not in (None, conversation.id):
            self._move_to(None)
            self._say("Our conversation was deleted, so we go on in the main one.")
        self._deny_abandoned(conversation)
        parts = [PartInput(text=text)] if text.strip() else []
        parts += [attached] if attached else []
        return self._start(conversation, MessageInput(role="user", content=parts, otid=self._otid))

    def _decide(self, decision: approvals.Decision) -> Run | None:
        request = approvals.decided_request(
            self._connection, self._record, decision, self._message.received_at
        )
        if request is None:
            stale = "That request is no longer waiting for an answer."
            self._say(stale if decision.message_id else "Nothing was waiting for your approval.")
            return None
        answer = ApprovalInput(
            approve=decision.approve,
            approval_request_id=request.message_id,
            reason=decision.reason or None,
            otid=self._otid,
        )
        return self._start(request.conversation, answer)

    def _begin_conversation(self) -> None:
        self._deny_abandoned(channels.conversation_of(self._connection, self._record))
        conversation = Conversation(new_id("conv"), self._record.agent_id)
        conversations.create_conversation(self._connection, conversation)
        self._move_to(conversation.id)
        self._say("This is a new conversation. My memory stays.")

    def _move_to(self, conversation_id: str | None) -> None:
        channels.update_channel(self._connection, self._record.id, conversation_id=conversation_id)
        self._record = channels.get_channel(self._connection, self._record.id)

    def _deny_abandoned(self, conversation: Conversation) -> None:
        settings = self._context.settings
        if conversation.waiting_until and (
            denied := deny_waiting_calls(self._connection, settings, conversation, _NOT_ANSWERED)
        ):
            self.to_wake += denied[1]

    def _start(self, conversation: Conversation, item: MessageInput | ApprovalInput) -> Run:
        request = RunRequest(channel_id=self._record.id)
        start = start_transaction(self._context, conversation, [item], request, StreamOptions())
        return start(self._connection)[0]

    def _say(self, text: str) -> None:
        self.to_wake += say(self._connection, self._record.id, text)
