"""The agent's workspace and the server's logs. Git has neither, so only an erase changes them."""

import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from souveraine.core.memory.forgotten import ForgottenFile
from souveraine.domain.scrubber import PLACEHOLDER, Scrubber
from souveraine.runtime.workspaces import workspace_path
from souveraine.settings import Settings

MAX_FILE_BYTES = 16 << 20
_LOG_LABELS = {"timestamp", "level", "logger", "service", "message", "agent_id", "run_id", "pass_name"}


def clean_workspace(
    settings: Settings, agent_id: str, scrubber: Scrubber, *, erase: bool, dry_run: bool
) -> list[ForgottenFile]:
    """Lists the files that hold the text. An erase takes its lines out of those that are text."""
    root, found = workspace_path(settings, agent_id), []

    def report(path: Path, outcome: str, reason: str = "") -> None:
        shown = os.path.relpath(path, root).encode(errors="replace").decode()
        found.append(ForgottenFile("workspace", shown, outcome, reason))

    def unreadable(error: OSError) -> None:
        report(root / (error.filename or ""), "left", f"it was not searched: {error.strerror}")

    # By descriptors and never through a link, since the agent's commands can make any.
    for folder, folders, names, descriptor in os.fwalk(root, onerror=unreadable) if root.is_dir() else ():
        for name in (*folders, *names):
            path = Path(folder, name)
            if scrubber.matches(name):
                report(path, "left", "its name holds the text")
            try:
                if outcome := _clean_file(descriptor, name, scrubber, erase, dry_run):
                    report(path, *outcome)
            except OSError as error:
                report(path, "left", f"it could not be cleaned: {error.strerror}")
    return found


def _clean_file(
    folder: int, name: str, scrubber: Scrubber, erase: bool, dry_run: bool
) -> tuple[str, str] | None:
    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    status = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if not stat.S_ISREG(status.st_mode):
        return None
    if status.st_size > MAX_FILE_BYTES:
        return "left", f"it was not searched, since it is over {MAX_FILE_BYTES >> 20} MiB"
    with open(name, "rb", opener=opener) as file:
        content = file.read(MAX_FILE_BYTES) or b""
    if not scrubber.matches(text := content.decode(errors="replace")):
        return None
    if not erase:
        return "left", "git could not bring a workspace's file back, so only an erase changes it"
    if b"\0" in content or text.encode() != content:
        return "left", "it is not a text file"
    if not dry_run:
        with open(name, "r+b", opener=opener) as rewritten:
            rewritten.write(scrubber.clean_lines(text).encode())
            rewritten.truncate()
            os.fsync(rewritten.fileno())
    return "changed", ""


def clean_logs(settings: Settings, concerns: Callable[[str], bool]) -> None:
    """Overwrites the details of the lines that it concerns, such as an error that quotes a message.

    Each line keeps its length, since the server appends to the file meanwhile.
    """
    for path in (settings.data_dir / "server").glob("*.log"):
        with suppress(FileNotFoundError):
            if changes := list(_log_changes(path, concerns)):
                with path.open("r+b") as file:
                    for offset, line in changes:
                        os.pwrite(file.fileno(), line, offset)
                    os.fsync(file.fileno())


def _log_changes(path: Path, concerns: Callable[[str], bool]) -> Iterator[tuple[int, bytes]]:
    offset = 0
    with path.open("rb") as file:
        for line in file:
            if concerns(line.decode(errors="replace")):
                size = len(line.rstrip(b"\n"))
                yield offset, _labels_only(line)[:size].ljust(size)
            offset += len(line)


def _labels_only(line: bytes) -> bytes:
    with suppress(ValueError, AttributeError):
        labels = {name: value for name, value in json.loads(line).items() if name in _LOG_LABELS}
        # Only our own messages are fixed words. A library's may quote anything.
        if not str(labels.get("logger")).startswith("souveraine"):
            labels.pop("message", None)
        return json.dumps(labels, ensure_ascii=False).encode()
    return PLACEHOLDER.encode()
