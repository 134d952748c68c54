"""Sends an export to the server, follows its import and its learning, and words what they report."""

import hashlib
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from souveraine.domain.imports.items import FORMAT_NAMES
from souveraine.errors import Invalid, SouveraineError, TooLarge, Unavailable
from souveraine_cli.common.api import Api
from souveraine_cli.common.files import naming_file_errors
from souveraine_cli.common.output import plain_line
from souveraine_cli.transfer.export_packing import pack

_READING_SECONDS = 3600
_POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 10
"""How long a server may be away, as for a restart, before the command gives up."""
_FAILING_POLLS = 20
_CHUNK_BYTES = 1 << 20
_AGAIN = "The server keeps what it has accepted and goes on by itself. Run the same command to follow it."


class _Meter:
    """Progress on standard error: one line on a terminal, and elsewhere a line for every tenth."""

    def __init__(self, label: str) -> None:
        self._label, self._shown, self._step = label, -1, 1 if sys.stderr.isatty() else 10

    def show(self, share: float) -> None:
        if (percent := int(share * 100) // self._step * self._step) > self._shown:
            self._shown, in_place = percent, self._step == 1 and percent < 100
            print(f"{self._label}: {percent}%", end="\r" if in_place else "\n", file=sys.stderr, flush=True)


def import_export(api: Api, agent_path: str, path: Path) -> Any:
    """Returns the finished import."""
    route = f"{agent_path}/imports"
    with naming_file_errors(path), tempfile.TemporaryFile() as file:
        try:
            pack(path, file, _Meter("Packing").show)
        except (Invalid, TooLarge) as error:
            raise Invalid(f"{path} was not imported: {error}") from error
        file.seek(0)
        wanted = ("importing", hashlib.file_digest(file, "sha256").hexdigest())
        job = next((each for each in api.get(route) if (each["status"], each["sha256"]) == wanted), None)
        if job is None:
            options = {"params": {"name": plain_line(path.absolute().name)}, "timeout": _READING_SECONDS}
            job = api.request("POST", route, content=_chunks(file), **options)
    meter, told = _Meter("Importing"), None
    with _saying_how_to_resume():
        while job["status"] == "importing":
            meter.show(job["progress"])
            if job["error"] not in (None, told):
                print(plain_line(f"Waiting, since {(told := job['error'])}"), file=sys.stderr)
            job = _poll(api, f"{route}/{job['id']}")
    if job["status"] == "failed":
        raise SouveraineError(f"the import did not finish: {job['error']}")
    meter.show(1)
    return job


def learn(api: Api, agent_path: str, messages: int) -> Any:
    """Returns when it is done. Raises if it keeps failing, as it does at a cap."""
    route, meter, failing = f"{agent_path}/learning", _Meter("Learning"), 0
    state = api.request("POST", route, params={"max_messages": messages})
    with _saying_how_to_resume():
        while state["status"] not in ("done", "idle"):
            meter.show(state["progress"])
            failing = failing + 1 if state["error"] else 0
            if state["status"] == "paused":
                raise SouveraineError(
                    f"learning is paused: {state['error']} To resume, run this command again."
                )
            if failing > _FAILING_POLLS:
                raise SouveraineError(f"learning waits, and the server will try again: {state['error']}")
            state = _poll(api, route)
    meter.show(state["progress"])
    return state


def describe_import(job: Any) -> Iterator[str]:
    source = f" from {FORMAT_NAMES[job['format']]}" if job["format"] else ""
    yield f"Imported{source}: {_counts(job['added']) or 'nothing new'}."
    if known := _counts(job["known"]):
        yield f"Already here: {known}."
    yield from job["notes"]
    for each in job["skipped"]:
        examples = f" ({'; '.join(each['examples'])})" if each["examples"] else ""
        yield f"Skipped {each['reason']}: {each['count']:,}{examples}"


def describe_cost(cost: Any) -> str:
    dollars = cost["dollars"]
    price = (
        "Its price is not known"
        if dollars is None
        else f"That is about ${dollars:,.{2 if dollars >= 0.1 else 4}f}"
    )
    return (
        f"Likely cost of learning from {cost['messages']:,} of your messages: {cost['calls']:,} calls "
        f"to {cost['model']}, with {cost['input_tokens'] + cost['output_tokens']:,} tokens. {price}."
    )


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{n:,} {name[:-1] if n == 1 else name}" for name, n in counts.items() if n)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    meter, size = _Meter("Sending"), file.seek(0, 2)
    file.seek(0)
    while chunk := file.read(_CHUNK_BYTES):
        yield chunk
        meter.show(file.tell() / size)
    print("The server is checking the export.", file=sys.stderr)


def _poll(api: Api, route: str) -> Any:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        time.sleep(_POLL_SECONDS)
        try:
            return api.get(route)
        except Unavailable:
            if time.monotonic() > deadline:
                raise


@contextmanager
def _saying_how_to_resume() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, Unavailable):
        print(f"\n{_AGAIN}", file=sys.stderr)
        raise
