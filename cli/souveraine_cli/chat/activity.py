"""The state of a conversation, derived from its frames: what the agent is doing, and pending approvals."""

from dataclasses import dataclass, field
from typing import Any

_DOING = {
    "user_message": "thinking",
    "system_message": "thinking",
    "approval_response_message": "working",
    "reasoning_message": "thinking",
    "assistant_message": "answering",
    "tool_return_message": "thinking",
    "stop_reason": "",
}


@dataclass
class Activity:
    doing: str = ""
    """Empty between turns."""
    waiting: dict[str, Any] = field(default_factory=dict)
    """The calls that wait for approval, by id."""
    decisions: list[dict[str, Any]] = field(default_factory=list)
    """The answers so far, in the calls' order. They are sent together."""

    @classmethod
    def after(cls, history: list[Any]) -> "Activity":
        activity = cls()
        for message in history:
            activity.note(message)
        return cls(waiting=activity.waiting)

    def note(self, frame: Any) -> None:
        kind = frame["message_type"]
        self.doing = _DOING.get(kind, self.doing)
        match kind:
            case "tool_call_message":
                self.doing = f"running {', '.join(call['name'] for call in frame['tool_calls'])}"
            case "approval_request_message":
                self.waiting, self.decisions = {c["tool_call_id"]: c for c in frame["tool_calls"]}, []
            case "tool_return_message":
                self.waiting.pop(frame["tool_call_id"], None)
            case "user_message" | "approval_response_message":
                self.waiting, self.decisions = {}, []
            case "stop_reason" if frame["stop_reason"] != "requires_approval":
                self.waiting, self.decisions = {}, []

    @property
    def question(self) -> Any | None:
        """The call to ask about now."""
        undecided = list(self.waiting.values())[len(self.decisions) :]
        return undecided[0] if undecided and not self.doing else None

    def decide(self, answer: str) -> bool:
        """Records `y`, or `n` with an optional reason, for the current question. False for anything else."""
        word, *reason = answer.split(maxsplit=1)
        word = word.lower().rstrip(",.!:")
        approve = word in ("y", "yes") and not reason
        if not (self.question and (approve or word in ("n", "no"))):
            return False
        decision = {"tool_call_id": self.question["tool_call_id"], "approve": approve}
        self.decisions.append(decision | {"reason": reason[0] if reason else None})
        return True
