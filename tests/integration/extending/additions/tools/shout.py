"""A toy tool."""

from pydantic import BaseModel

from souveraine_consciousness.tools.definition import Tool


class Arguments(BaseModel):
    text: str


async def _shout(context, arguments):
    return arguments.text.upper()


TOOLS = [Tool("shout", "Put a text in capitals.", Arguments, _shout, repeatable=True)]
