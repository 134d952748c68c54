"""A person at work, who does one thing after another and records what the server acknowledged."""

import contextlib
import random
import statistics
import threading
import time
import traceback
from dataclasses import dataclass, field

import httpx

from tests.e2e.faults.rig import PATIENCE_SECONDS

_RETRY_SECONDS = 0.5


@dataclass
class Attempt:
    """One message or write. If it was not acknowledged, it may have been carried out or not."""

    token: str
    verb: str = ""
    acknowledged: bool = False
    approved: bool | None = None
    reply: tuple[str, str] | None = None
    """The id and the text, as received, of a reply that ended the turn."""
    made: str | None = None
    deleted: bool | None = False


class Shift:
    """How far a round has come."""

    def __init__(self):
        self.struck, self.mended, self.over = threading.Event(), threading.Event(), threading.Event()


@dataclass(eq=False)
class Client:
    name: str
    rig: object
    agent_id: str
    chance: random.Random
    attempts: list[Attempt] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)
    """Answers that no fault excuses."""
    is_busy = False
    speaks = False
    """Whether it has a conversation, which must answer again after a fault."""

    def __post_init__(self):
        self.shift, self._durations = Shift(), []
        self.http = self.rig.stack.http(base_url=self.rig.lines["gateway"].url, timeout=PATIENCE_SECONDS)

    @property
    def usual_seconds(self):
        """How long an act takes when no fault strikes it."""
        return statistics.median(self._durations[-9:] or [0])

    def work(self, shift):
        """Acts until the faults have struck, and then until an act succeeds."""
        self.shift = shift
        while not shift.over.is_set():
            began, went_well = time.monotonic(), self.once()
            if not went_well:
                shift.over.wait(_RETRY_SECONDS)
            elif not shift.struck.is_set():
                self._durations.append(time.monotonic() - began)
            elif shift.mended.is_set() or not self.speaks:
                return
            else:
                shift.mended.wait()

    def succeed(self, patience, verb=""):
        """Outside a round. It tries again, since a slow machine can fail an act as a fault does."""
        self.shift, deadline = Shift(), time.monotonic() + patience
        while (began := time.monotonic()) < deadline:
            if self.once(verb):
                self._durations.append(time.monotonic() - began)
                return True
            time.sleep(_RETRY_SECONDS)
        return False

    def once(self, verb=""):
        self.is_busy = True
        try:
            with contextlib.suppress(httpx.TransportError):
                return self.act(self.new_attempt(verb))
        except Exception:
            self.surprises.append(traceback.format_exc())
        finally:
            self.is_busy = False
        return False

    def new_attempt(self, verb=""):
        self.attempts.append(attempt := Attempt(f"{self.name}-{len(self.attempts)}", verb))
        return attempt

    def act(self, attempt):
        """Returns whether all went well."""
        raise NotImplementedError

    def succeeded(self, response, *excused):
        if not response.is_success and response.status_code not in (503, *excused):
            request, said = response.request, response.read().decode()
            self.surprises.append(f"{request.method} {request.url.path}: {response.status_code} {said}")
        return response.is_success

    def wait(self, condition, pause=0.05):
        """Whether it came true before the round was given up."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            if time.monotonic() > deadline or self.shift.over.wait(pause):
                return False
        return True

    def wait_for_state(self, path, key, *values):
        """What the route last answered."""
        state = {}

        def has_ended():
            if self.succeeded(answer := self.http.get(path)):
                state.update(answer.json())
            return state.get(key) in values

        self.wait(has_ended, pause=0.3)
        return state
