"""Keeps a message from being shown twice."""

from typing import Any

from souveraine_cli.chat.client import DROPPED

_STREAMED = {"assistant_message": "content", "reasoning_message": "reasoning"}


class DuplicateFilter:
    """Drops what was shown. After a reconnect, a server without the run's tokens resends whole messages."""

    def __init__(self) -> None:
        self._whole: set[tuple[str, str]] = set()
        self._texts: dict[tuple[str, str], str] = {}
        self._interrupted: set[tuple[str, str]] = set()

    def unseen(self, frame: Any, *, whole: bool = False) -> Any | None:
        """The frame without what has been shown of it, or None if nothing is left."""
        kind = frame["message_type"]
        if kind == DROPPED:
            self._interrupted = set(self._texts)
        if "id" not in frame:
            return frame
        key = frame["id"], kind
        if key in self._whole:
            return None
        if whole or kind not in _STREAMED:
            self._whole.add(key)
            return frame
        shown, text = self._texts.get(key, ""), frame[_STREAMED[kind]]
        if key in self._interrupted:
            self._interrupted.remove(key)
            text = text.removeprefix(shown)
        self._texts[key] = shown + text
        return frame | {_STREAMED[kind]: text} if text else None
