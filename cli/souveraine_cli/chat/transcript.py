"""Turns frames into a transcript: finished lines, which are printed once, and a tail that still changes."""

import json
import re
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text

from souveraine_cli.chat.render import Markdown, MarkdownStream, draw, indented, marked, shorten
from souveraine_cli.common.output import plain, plain_line

_EXCERPT_CHARACTERS = 800
_RESULT_LINES = _THINKING_ROWS = 3
_HEADING_FOR_MODEL = re.compile(r"\A\[.*\]\n(?=> )")
_STOPS = {"cancelled": "Stopped.", "max_steps": "Stopped at the limit of steps."}
# Stop reasons that need no remark: a question or an error message follows all but the first two.
_UNREMARKABLE = ("end_turn", "tool_rule", "requires_approval", "error", "llm_api_error")
_NOTICES = {
    "souveraine_surfacing": ("~", "whisper", "magenta"),
    "souveraine_reflection": ("◇", "reflection", "blue"),
    "souveraine_archivist": ("≡", "synthesis", "cyan"),
    "souveraine_alert": ("!", "alert", "red"),
}


def is_notice(frame: Any) -> bool:
    return frame["message_type"] in _NOTICES


class Transcript:
    def __init__(self) -> None:
        self._finished: list[tuple[RenderableType, bool]] = []
        """What is ready to print, each with whether a blank line goes before it."""
        self._reply = MarkdownStream()
        self._reply_id: str | None = None
        self._reply_mark = ""
        self._thinking = ""
        self._held_notices: list[RenderableType] = []
        """Notices that wait for the end of a reply, so as not to split it."""

    def add(self, renderable: RenderableType, *, gap: bool = True) -> None:
        self._finished.append((renderable, gap))

    def begin(self, agent: Any, conversation: str) -> None:
        self.end_reply()
        about = [agent.get("model"), None if conversation == "default" else conversation]
        details = plain_line(" · ".join(filter(None, about)))
        self.add(Text.assemble((plain_line(agent["name"]), "bold underline"), "  ", (details, "dim")))

    def remark(self, text: str) -> None:
        self.add(marked("·", text, "dim"))

    def show_error(self, text: object) -> None:
        self.add(marked("✗", str(text), "red"))

    def show(self, frame: Any) -> None:
        kind = frame["message_type"]
        if is_notice(frame):
            self._held_notices.append(_notice(frame))
            if not self._reply_id:
                self._flush_notices()
        elif kind == "reasoning_message":
            if self._reply_id not in (None, frame["id"]):
                self.end_reply()
            self._thinking += frame["reasoning"]
        elif kind == "assistant_message":
            if frame["id"] != self._reply_id:
                self.end_reply()
                self._reply_id, self._reply_mark = frame["id"], "●"
            self._reply.add(frame["content"])
        else:
            self.end_reply()
            self._show_whole(frame)

    def end_reply(self) -> None:
        self._flush_blocks(ended=True)
        if thinking := shorten(self._thinking):
            self.add(marked("∴", thinking, "dim italic"))
        self._reply_id, self._thinking = None, ""
        self._flush_notices()

    def ask(self, call: Any) -> None:
        """Asks to approve a call. The arguments are shown whole, since they are what is being approved."""
        title = Text(f"{plain_line(call['name'])} needs your approval", "bold yellow")
        self.add(marked("?", Group(title, Text(plain("\n".join(_arguments(call))))), "bold yellow"))

    def take_lines(self, width: int) -> list[str]:
        self._flush_blocks()
        finished, self._finished = self._finished, []
        return [line for renderable, gap in finished for line in [""] * gap + draw(renderable, width)]

    def tail(self, width: int, rows: int) -> list[str]:
        if self._reply_id:
            lines = draw(marked(self._reply_mark, Markdown(self._reply.ending(rows))), width)
            return ["  ⋮" * (len(lines) > rows), *lines[-rows:]] if lines else []
        if thinking := plain_line(self._thinking)[-4000:]:
            return ["", *draw(marked("∴", thinking, "dim italic"), width)[-_THINKING_ROWS:]]
        return []

    def _flush_blocks(self, *, ended: bool = False) -> None:
        for block in self._reply.take(ended=ended):
            self.add(marked(self._reply_mark, Markdown(block)))
            self._reply_mark = ""

    def _flush_notices(self) -> None:
        self._finished += [(notice, True) for notice in self._held_notices]
        self._held_notices.clear()

    def _show_whole(self, frame: Any) -> None:
        match frame["message_type"]:
            case "user_message":
                self.add(marked("›", _text(frame["content"]), "bold"))
            case "system_message" if frame.get("sender_id", "").startswith("agent-"):
                sender = plain_line(frame.get("name") or frame["sender_id"])
                words = _HEADING_FOR_MODEL.sub("", _text(frame["content"]))
                self.add(marked("»", f"From the agent {sender}\n{words}", "cyan"))
            case "system_message":
                self.remark(shorten(frame["content"]))
            case "tool_call_message":
                for call in frame["tool_calls"]:
                    name, arguments = plain_line(call["name"]), shorten(", ".join(_arguments(call)))
                    self.add(marked("▸", Text.assemble((name, "green"), " ", (arguments, "dim")), "green"))
            case "tool_return_message":
                style = "red" if frame["status"] == "error" else "dim"
                self.add(indented(marked("└", _result(frame["tool_return"]), style)), gap=False)
            case "approval_response_message":
                verdicts = (
                    "Approved." if a["approve"] else "Denied." for a in frame["approvals"] if "approve" in a
                )
                self.remark(" ".join(verdicts) or "A client ran it.")
            case "error_message":
                self.show_error(frame["message"])
            case "stop_reason" if frame["stop_reason"] in _STOPS:
                self.remark(_STOPS[frame["stop_reason"]])
            case "stop_reason" if frame["stop_reason"] not in _UNREMARKABLE:
                self.remark(f"The turn ended early: {frame['stop_reason'].replace('_', ' ')}.")


def _notice(frame: Any) -> RenderableType:
    mark, name, colour = _NOTICES[frame["message_type"]]
    text = plain(frame.get("content") or frame.get("synthesis") or "").strip()
    if path := frame.get("path"):
        title = Text.assemble((name, f"bold {colour}"), (f"  /memory {plain_line(path)}", "dim"))
        excerpt = text[:_EXCERPT_CHARACTERS] + "…" * (len(text) > _EXCERPT_CHARACTERS)
        return marked(mark, Group(title, Markdown(excerpt)), colour)
    return marked(mark, Text.assemble((f"{name}  ", f"bold {colour}"), (text, f"italic {colour}")), colour)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "(an image)") for part in content)


def _arguments(call: Any) -> list[str]:
    try:
        named = json.loads(call["arguments"]).items()
    except (ValueError, AttributeError, RecursionError):
        return [call["arguments"]]
    return [f"{k}: {v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)}" for k, v in named]


def _result(text: str) -> str:
    lines = [line for line in text.split("\n") if line.strip()] or ["(nothing)"]
    more = len(lines) - _RESULT_LINES
    if more <= 1:
        return "\n".join(map(shorten, lines))
    return "\n".join([*map(shorten, lines[:_RESULT_LINES]), f"… {more} more lines"])
