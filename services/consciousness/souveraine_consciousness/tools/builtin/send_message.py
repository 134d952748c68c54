"""The `send_message` tool of Letta's older agents. The turn makes a call's message the reply's text."""

from pydantic import BaseModel

from souveraine.domain.messages import SEND_MESSAGE
from souveraine_consciousness.tools.definition import Tool, ToolContext


class SendArguments(BaseModel):
    message: str


async def run(context: ToolContext, arguments: SendArguments) -> str:
    """Reached only by a call that had to wait for approval."""
    return "Allowed. Now give the message as your reply, without a tool."


SEND = Tool(
    SEND_MESSAGE, "Send a message to the user and end your turn.", SendArguments, run, repeatable=True
)
TOOLS = [SEND]
