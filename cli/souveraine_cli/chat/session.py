"""A chat in a terminal.

Everything shown comes from the agent's event stream, whichever device caused it. A send's own stream adds
only the notices from before the chat opened.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rich.text import Text

from souveraine.errors import SouveraineError
from souveraine_cli.chat import status
from souveraine_cli.chat.activity import Activity
from souveraine_cli.chat.attachments import file_part, typed_path
from souveraine_cli.chat.client import DROPPED, ChatClient, approval_message, user_message
from souveraine_cli.chat.duplicates import DuplicateFilter
from souveraine_cli.chat.local_state import ShownNotices, input_history
from souveraine_cli.chat.render import draw, marked
from souveraine_cli.chat.screen import Screen
from souveraine_cli.chat.slash_commands import COMMANDS, SlashCompleter
from souveraine_cli.chat.threads import relay
from souveraine_cli.chat.transcript import Transcript, is_notice
from souveraine_cli.common.output import plain_line, print_remark

_RECENT_MESSAGES = 12


class Session:
    def __init__(self, client: ChatClient, files: list[Any]) -> None:
        self._client = client
        self._files = files
        """What goes with the next message."""
        self._transcript = Transcript()
        self._screen = Screen(self, input_history(), SlashCompleter(client))
        self._duplicates, self._notices, self._activity = DuplicateFilter(), ShownNotices(), Activity()
        self._queued: list[str] = []
        self._sending: Any = None
        """The message that the event stream has yet to show."""
        self._unsent: Any = None
        """The last message that failed. It may have arrived anyway, so a retry keeps its otid."""
        self._asked: Any = None
        self._stopping = self._switching = False
        self._offline = self._hint = ""
        self._pressure: float | None = None
        self._since = time.monotonic()

    def run(self) -> None:
        events = self._client.events()
        next(events)  # Before the history is read, so that nothing falls between them.
        recent = self._client.recent(_RECENT_MESSAGES)

        def begin() -> None:
            self._enter((self._client, recent))
            self._advance()
            relay(lambda: events, self._on_event, lambda e: self._screen.app.exit(exception=e), self._advance)
            self._screen.app.create_background_task(self._spin())

        try:
            self._screen.app.run(pre_run=begin)
        finally:
            self._return_to_draft()
            self._screen.draft.append_to_history()
        if self._client.conversation != "default":
            print_remark(f"to come back: souveraine chat --conversation {self._client.conversation}")

    def take_lines(self, width: int) -> list[str]:
        return self._transcript.take_lines(width)

    def tail(self, width: int, rows: int) -> list[str]:
        lines = [*self._transcript.tail(width, rows), ""]
        sending = self._sending and self._sending.get("content")
        for text in filter(None, [sending, *self._queued]):
            lines += draw(marked("›", plain_line(text[:1000]), "dim"), width)[:1]
        if self._offline:
            lines += draw(status.progress(f"reconnecting: {self._offline}", self._since, "yellow"), width)
        elif self._busy:
            doing = "stopping" if self._stopping else self._activity.doing or "sending"
            lines += draw(status.progress(doing, self._since), width)
        return lines

    def footer(self, width: int) -> list[str]:
        hint = Text(self._hint or ("Ctrl-C stops" if self._busy else "/help · Ctrl-D leaves"), "dim")
        if call := self._activity.question:
            hint = Text(f"Allow {plain_line(call['name'])}? y, or n [reason]", "bold yellow")
        return draw(status.footer(self._client.agent["name"], self._pressure, hint), width)

    def submit(self, text: str) -> bool:
        self._hint = ""
        if text.startswith("/") and not text.startswith("//"):
            return self._command(text)
        if self._activity.question:
            if not self._activity.decide(text):
                self._transcript.remark("Answer y or n first. Your text is still in the draft.")
                return False
            if not self._activity.question:
                self._send(approval_message(self._activity.decisions))
        else:
            self._queued.append(text.removeprefix("/"))
        self._advance()
        return True

    def interrupt(self) -> None:
        if self._busy or self._activity.question:
            self._return_to_draft()
            self._stopping = True
            if not self._sending:
                self._cancel()
        elif self._screen.draft.text:
            self._screen.draft.reset(append_to_history=True)
        else:
            self._hint = "Ctrl-D leaves"

    @property
    def _busy(self) -> bool:
        return bool(self._sending or self._activity.doing)

    def _advance(self) -> None:
        """Runs after every change: asks for a pending approval, sends the next queued message and redraws."""
        if (call := self._activity.question) and call is not self._asked:
            self._transcript.ask(call)
        self._asked = call
        if self._queued and not (self._busy or call or self._switching):
            text = self._queued.pop(0)
            again = self._unsent and self._unsent["content"] == text
            files, self._files = self._files, []
            same = again and self._unsent.get("files", []) == files
            self._send(self._unsent if same else user_message(text, files))
        self._screen.app.invalidate()

    async def _spin(self) -> None:
        while True:
            await asyncio.sleep(status.SPIN_SECONDS)
            if self._busy or self._offline:
                self._screen.app.invalidate()
            else:
                self._since = time.monotonic()

    def _call(
        self,
        work: Callable[[], Any],
        take: Callable[[Any], object],
        fail: Callable[[SouveraineError], object] | None = None,
    ) -> None:
        relay(lambda: [work()], take, fail or self._transcript.show_error, self._advance)

    def _on_event(self, frame: Any) -> None:
        kind = frame["message_type"]
        self._offline = frame["reason"] if kind == DROPPED else ""
        if is_notice(frame):
            self._on_notice(frame)
        elif kind == DROPPED:
            self._duplicates.unseen(frame)
        elif frame.get("conversation_id") == self._client.conversation:
            self._activity.note(frame)
            if unseen := self._duplicates.unseen(frame):
                self._transcript.show(unseen)
            self._confirm_sent(frame.get("otid"))
            if kind == "stop_reason":
                self._stopping &= bool(self._sending)
                self._refresh_pressure()

    def _on_notice(self, frame: Any) -> None:
        if not is_notice(frame) or frame["id"] in self._notices:
            return
        if frame["message_type"] == "souveraine_archivist":
            if frame["conversation_id"] != self._client.conversation:
                return
            self._refresh_pressure()
        self._notices.add(frame["id"])
        self._transcript.show(frame)

    def _confirm_sent(self, otid: str | None) -> None:
        if self._unsent and self._unsent["otid"] == otid:
            if not self._sending and self._screen.draft.text == _as_typed(self._unsent["content"]):
                self._screen.draft.reset()
            self._unsent = None
        if self._sending and self._sending["otid"] == otid:
            self._sending = None
            if self._stopping:
                self._cancel()

    def _send(self, message: Any) -> None:
        def failed(error: SouveraineError) -> None:
            if self._sending is not message:
                return
            self._sending, self._stopping = None, False
            self._transcript.show_error(f"Not sent: {error}")
            if "content" in message:
                self._unsent = message
                self._queued.insert(0, message["content"])
                if "files" in message:
                    self._transcript.remark("Nothing is attached now.")
            else:
                self._activity.decisions = []
                self._call(partial(self._client.recent, _RECENT_MESSAGES), self._recheck)
            self._return_to_draft()

        self._sending = message
        client = self._client
        relay(lambda: filter(is_notice, client.send(message)), self._on_notice, failed, self._advance)

    def _recheck(self, recent: list[Any]) -> None:
        """Drops approvals that are over, by the history. No event says that one was cancelled or expired."""
        if not Activity.after(recent).waiting:
            self._activity.waiting = {}

    def _return_to_draft(self) -> None:
        draft = self._screen.draft
        if self._queued:
            draft.text = "\n".join(filter(None, [*map(_as_typed, self._queued), draft.text]))
            draft.cursor_position = len(draft.text)
            self._queued.clear()

    def _cancel(self) -> None:
        def done(_: None) -> None:
            if self._activity.question:
                self._activity, self._stopping = Activity(), False
                self._transcript.remark("Denied.")

        def failed(error: SouveraineError) -> None:
            self._stopping = False
            self._transcript.show_error(f"Not stopped: {error}")

        self._call(self._client.cancel, done, failed)

    def _refresh_pressure(self) -> None:
        def take(context: Any) -> None:
            self._pressure = context["pressure"]

        fetch = partial(self._client.get, "context", conversation_id=self._client.conversation)
        self._call(fetch, take, lambda _: take({"pressure": None}))

    def _command(self, text: str) -> bool:
        name, _, argument = (part.strip() for part in text[1:].partition(" "))
        if name not in COMMANDS:
            self._transcript.show_error(
                f"There is no command /{name[:40]}. See /help, or start with // to send it."
            )
            return False
        self._transcript.add(marked("›", text, "dim"))
        if name == "quit":
            self._screen.app.exit()
        elif name == "new" or (name == "open" and argument):
            self._switch(
                partial(self._client.switch_to_new if name == "new" else self._client.switch_to, argument)
            )
        elif name == "attach":
            return self._attach(argument)
        elif view := COMMANDS[name].view:
            self._call(partial(view, self._client, argument), self._transcript.add)
        return True

    def _attach(self, typed: str) -> bool:
        try:
            self._files.append(file_part(path := typed_path(typed)))
        except SouveraineError as error:
            self._transcript.show_error(error)
            return False
        self._transcript.remark(plain_line(f"{path.name} goes with your next message."))
        return True

    def _switch(self, find: Callable[[], ChatClient]) -> None:
        def failed(error: object) -> None:
            self._switching = False
            self._transcript.show_error(error)
            self._return_to_draft()

        if self._busy:
            return self._transcript.show_error("A turn is under way. Wait for it, or stop it with Ctrl-C.")
        self._switching = True
        return self._call(lambda: (client := find(), client.recent(_RECENT_MESSAGES)), self._enter, failed)

    def _enter(self, opened: tuple[ChatClient, list[Any]]) -> None:
        self._client, recent = opened
        self._duplicates, self._activity = DuplicateFilter(), Activity.after(recent)
        self._switching, self._unsent = False, None
        self._transcript.begin(self._client.agent, self._client.conversation)
        for message in recent:
            self._duplicates.unseen(message, whole=True)
            self._transcript.show(message)
        self._transcript.end_reply()
        self._refresh_pressure()


def _as_typed(text: str) -> str:
    return "/" * text.startswith("/") + text
