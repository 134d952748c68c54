"""Recognises the prompts that Open WebUI writes itself, as opposed to its user's messages. Pure."""

import re

from souveraine_gateway.schemas.openai import ChatBody, ChatMessage

# The openings of the default templates in its `config.py` and `utils/context_compaction.py`.
_HEADING = r"\s*### Task:\s*"
_TASK = re.compile(
    _HEADING + r"(?:Generate a concise(?:, 3-5 word)? title (?:with an emoji|summarizing the chat)"
    r"|Generate 1-3 broad tags"
    r"|Suggest 3-5 relevant follow-up questions"
    r"|Analyze the chat history to determine the necessity of generating search queries"
    r"|Generate a detailed prompt for a[mn] image generation task"
    r"|You are an autocompletion system"
    r"|Summarize the conversation (?:history|above) that will be compacted)"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|You have been provided with a set of responses from various models"
)
_REWORDED_TASK = re.compile(_HEADING + r".*\n</chat_history>\s*", re.DOTALL)
_TOOL_CHOICE = re.compile(r"Available Tools: .*Your task is to choose and return the correct tool", re.DOTALL)
_RETRIEVAL = _HEADING + "Respond to the user query using the provided context"
# A document or the question may hold the closing tag too, so one that follows a source is tried first.
_RETRIEVED = re.compile(_RETRIEVAL + r"(?:.*</source>\s*|.*?)</context>", re.DOTALL)
_QUOTED_QUESTION = re.compile(r"<user_query>(.*)</user_query>(.*)", re.DOTALL)


def is_task(body: ChatBody) -> bool:
    """Whether it asks for a title, tags or the like. Such a request is one message, with no history."""
    spoken = [message for message in body.messages if not message.instructs]
    if len(spoken) != 1 or spoken[0].role != "user" or re.match(_RETRIEVAL, text := _text(spoken[0])):
        return False
    chooses_tools = any(_TOOL_CHOICE.match(_text(m)) for m in body.messages if m.instructs)
    return chooses_tools or bool(_TASK.match(text) or _REWORDED_TASK.fullmatch(text))


def take_retrieved_text(body: ChatBody) -> str:
    """Removes and returns the text that was put before a question, since later requests lack it."""
    retrieved = ""
    for message in body.messages:
        for part in (message.content or ()) if message.role == "user" else ():
            found = _RETRIEVED.match(part.text or "")
            if found and (question := _question(found.string[found.end() :].strip())):
                retrieved, part.text = found[0], question
    return retrieved


def _question(rest: str) -> str:
    """The question in what follows retrieved text. Older templates quote it, and may repeat it after."""
    quoted = _QUOTED_QUESTION.fullmatch(rest)
    return (quoted[2].strip() or quoted[1].strip()) if quoted else rest


def _text(message: ChatMessage) -> str:
    return "".join(part.text or "" for part in message.content or ())
