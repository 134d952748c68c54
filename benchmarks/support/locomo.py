"""LoCoMo (Maharana et al., 2024; CC BY-NC 4.0) as histories to import and questions to ask."""

import json
import os
import re
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Question:
    text: str
    category: str
    evidence: set[int]
    """Positions among the chat's messages."""


@dataclass(frozen=True)
class Chat:
    messages: list[dict]
    questions: list[Question]


def load(path):
    """Without a path, the file in the folder that SOUVERAINE_TEST_SHARED names."""
    if not path and not (shared := os.environ.get("SOUVERAINE_TEST_SHARED")):
        print("Skipped: this needs LoCoMo. Give --data FILE or set SOUVERAINE_TEST_SHARED.")
        sys.exit()
    text = Path(path or f"{shared}/data/locomo-first-five.json").read_text("utf-8-sig")
    return [_chat(sample) for sample in json.loads(text)]


def _chat(sample):
    talk, messages, positions = sample["conversation"], [], {}
    for sitting in (key for key in talk if re.fullmatch(r"session_\d+", key)):
        date = datetime.strptime(talk[f"{sitting}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[sitting]:
            positions[turn["dia_id"]] = len(messages)
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            messages.append(
                {
                    "role": "user" if turn["speaker"] == talk["speaker_a"] else "assistant",
                    "name": turn["speaker"],
                    "content": turn["text"] + photo,
                    "date": date.isoformat(),
                }
            )
    questions = [
        Question(qa["question"], CATEGORIES[qa["category"]], evidence)
        for qa in sample["qa"]
        if qa["category"] in CATEGORIES
        and (evidence := {positions[turn] for turn in qa["evidence"] if turn in positions})
    ]
    return Chat(messages, questions)
