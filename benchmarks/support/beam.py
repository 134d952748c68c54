"""BEAM (Tavakoli et al., 2025), chats between a user and an assistant, as histories and questions."""

import json
from pathlib import Path

from benchmarks.support.locomo import Chat, Question


def load(path):
    """The file is a list of chats, each with `sessions` of messages, and `questions` that cite their ids."""
    return [_chat(sample) for sample in json.loads(Path(path).read_text("utf-8-sig"))]


def _chat(sample):
    messages = [message for session in sample["sessions"] for message in session]
    positions = {message["id"]: position for position, message in enumerate(messages)}
    return Chat(
        [{key: message[key] for key in ("role", "content", "date")} for message in messages],
        [
            Question(each["question"], each["kind"], {positions[cited] for cited in each["evidence"]})
            for each in sample["questions"]
            if each["evidence"]
        ],
    )
