"""The body of a request to forget, and its answer."""

from collections.abc import Sequence
from dataclasses import asdict

from pydantic import ConfigDict

from souveraine.core.forgetting import Report, Selection
from souveraine.domain.messages import text_of
from souveraine.domain.text import shorten
from souveraine.v1.messages_pb2 import ROLE_USER, Message
from souveraine_gateway.schemas.common import Body, Json

_PREVIEW_CHARACTERS = 300


class ForgetBody(Body):
    # A misspelt `dry_run` must not forget for real.
    model_config = ConfigDict(extra="forbid")

    text: str | list[str] | None = None
    message_ids: list[str] | None = None
    fact_ids: list[str] | None = None
    passage_ids: list[str] | None = None
    dry_run: bool = False
    erase: bool = False
    force: bool = False

    def selection(self) -> Selection:
        texts = [self.text] if isinstance(self.text, str) else self.text
        return Selection(texts or (), self.message_ids or (), self.fact_ids or (), self.passage_ids or ())


def report_json(report: Report, *, erase: bool, dry_run: bool = False) -> Json:
    return {"dry_run": dry_run, "erase": erase, **asdict(report)}


def preview_json(facts: Sequence[str], messages: Sequence[Message]) -> Json:
    said = [
        {
            "message_id": each.id,
            "conversation_id": each.conversation_id,
            "role": "user" if each.role == ROLE_USER else "assistant",
            "text": shorten(text_of(each.content), _PREVIEW_CHARACTERS),
        }
        for each in messages
    ]
    return {"facts": list(facts), "messages": said}
