"""What the chat keeps on this machine: what was typed, and which notices were shown."""

import contextlib
import os
from pathlib import Path

from prompt_toolkit.history import FileHistory, History, InMemoryHistory

from souveraine.errors import Unavailable
from souveraine_cli.common.files import write_private
from souveraine_cli.common.output import plain, print_remark

_KEPT_NOTICES = 1000


def _folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "souveraine"


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        # A full disk must not keep the message from being sent.
        with contextlib.suppress(OSError):
            _make_private(Path(os.fsdecode(self.filename)))
            super().store_string(plain(string))


def _make_private(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(0o600)
    path.chmod(0o600)


def input_history() -> History:
    path = _folder() / "history"
    try:
        _make_private(path)
    except OSError as error:
        print_remark(f"input is not saved, since {path} cannot be written: {error.strerror}")
        return InMemoryHistory()
    return _PrivateHistory(path)


class ShownNotices:
    """The ids of notices already shown. The server repeats one in the next send, perhaps in a later chat."""

    def __init__(self) -> None:
        self._path = _folder() / "notices"
        self._ids = dict.fromkeys(self._saved())

    def __contains__(self, notice_id: str) -> bool:
        return notice_id in self._ids

    def add(self, notice_id: str) -> None:
        self._ids[notice_id] = None
        with contextlib.suppress(Unavailable):
            write_private(self._path, "\n".join([*self._saved(), notice_id][-_KEPT_NOTICES:]))

    def _saved(self) -> list[str]:
        try:
            return self._path.read_text(errors="replace").split()
        except OSError:
            return []
