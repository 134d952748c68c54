"""A client's results for its own tools, which may come long after the calls were allowed."""

from collections.abc import Sequence

from sqlalchemy import Connection

from souveraine.enforcement.standing import Court
from souveraine.settings import Settings
from souveraine.store import turns, usage
from souveraine.store.agents import lock_agent
from souveraine.store.conversations import Conversation, get_conversation
from souveraine.v1.messages_pb2 import WAIT_CLIENT, ClientResult, Message, Part


def screen_results(
    connection: Connection, settings: Settings, conversation: Conversation, inputs: Sequence[Message]
) -> None:
    """Puts a refusal in the place of each result whose tool is denied by now."""
    answers = [answer for message in inputs for answer in message.approvals if answer.HasField("result")]
    if not answers:
        return
    lock_agent(connection, conversation.agent_id)
    waiting = turns.waiting_calls(connection, get_conversation(connection, conversation.id))
    names = {call.id: call.name for call in (waiting[1] if waiting else ()) if call.wait == WAIT_CLIENT}
    court = Court(connection, settings, conversation.agent_id, "client")
    for answer in answers:
        if answer.tool_call_id in names:
            (verdict,) = court.decide([f"client:{names[answer.tool_call_id]}"], answered=True)
            if not verdict.evaluation.allowed:
                refusal = Part(text=f"Error: the result was withheld. {verdict.refusal}")
                answer.result.CopyFrom(ClientResult(content=[refusal], failed=True))
            elif verdict.evaluation.warning:
                answer.result.content.add(text=f"Warning: {verdict.evaluation.warning}")
    court.close(usage.TURN)
