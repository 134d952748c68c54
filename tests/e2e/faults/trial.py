"""One run: in each round some clients work, faults strike them, and the server must recover."""

import contextlib
import sqlite3
import threading
import time

import psycopg

from souveraine.settings.server import ServerSettings
from souveraine_cli.common.addresses import healthy
from tests.e2e.faults.clients.client import Shift
from tests.e2e.faults.rig import PATIENCE_SECONDS

_LONGEST_HEAD_START_SECONDS = 2.5
"""Less than bifrost waits for a model that is being held."""
_UNFINISHED = {
    "run": "id FROM runs WHERE completed_at IS NULL",
    "task of": "pass_name || ' ' || agent_id FROM tasks",
    "queued message": "id FROM queued_messages",
    "message from Telegram": "id FROM channel_inbox WHERE taken_at IS NULL",
    "delivery": "id FROM outbox WHERE status = 'pending' AND kind != 'callback'",
    "forgetting": "id FROM forgettings WHERE agent_id IS NOT NULL",
    "document": "id FROM documents WHERE status IN ('pending', 'parsing', 'embedding', 'deleted')",
    "import": "id FROM imports WHERE status = 'importing'",
    "agent's message": "id FROM agent_calls WHERE is_open",
}
_UNFINISHED_SLOW = {
    "callback": "id FROM outbox WHERE status = 'pending' AND kind = 'callback'",
    "wipe": "id FROM forgettings WHERE agent_id IS NULL",
    "half created or half deleted": "id FROM agents WHERE transition IS NOT NULL",
    "import being read": "id FROM imports WHERE status = 'reading'",
}
"""What the server takes up again only after a long pause."""


def unfinished_work(rig, slow_too=False):
    queries = _UNFINISHED | (_UNFINISHED_SLOW if slow_too else {})
    union = " UNION ".join(f"SELECT {number}, {query}" for number, query in enumerate(queries.values()))
    try:
        return [f"{list(queries)[number]} {name}" for number, name in rig.stack.sql(union)]
    except (psycopg.OperationalError, sqlite3.OperationalError) as error:
        return [f"the store does not answer: {error}"]


def warm_up(workload):
    """Shows how long each kind of work takes, and gives the agent something to forget. Returns what fails."""
    works = workload.by_work.items()
    return [
        f"{work} fails without any fault" for work, client in works if not client.succeed(PATIENCE_SECONDS)
    ]


def run_trial(rig, workload, rounds, report=lambda *_: None):
    """Returns what got stuck, if anything did. The rest of the plan is then left out.

    `report` is given each round, and the kinds of work that were in flight when it struck.
    """
    for number, one in enumerate(rounds, 1):
        try:
            with _Crew(workload, one) as crew:
                in_flight = _strike(rig, workload, one, crew)
                _recover(rig, crew)
        except TimeoutError as error:
            return [f"round {number} ({one}): {error}"]
        report(one, in_flight)
    return []


class _Crew(contextlib.AbstractContextManager):
    """The clients that work in a round."""

    def __init__(self, workload, one):
        self.shift, self._threads = Shift(), {}
        self.clients = {work: workload.by_work[work] for work in one.head_starts}

    def start(self, work):
        self._threads[work] = threading.Thread(target=self.clients[work].work, args=[self.shift], daemon=True)
        self._threads[work].start()

    def start_ahead(self, head_starts):
        """Returns when each has had its share of the time that its work usually takes."""
        ahead = {work: share * self.clients[work].usual_seconds for work, share in head_starts.items()}
        moment = time.monotonic() + min(max(ahead.values(), default=0), _LONGEST_HEAD_START_SECONDS)
        for work in sorted(ahead, key=ahead.get, reverse=True):
            time.sleep(max(0, moment - ahead[work] - time.monotonic()))
            self.start(work)
        time.sleep(max(0, moment - time.monotonic()))

    def at_work(self):
        return [f"{work} gets no answer" for work, thread in self._threads.items() if thread.is_alive()]

    def __exit__(self, *_):
        self.shift.over.set()
        self.shift.mended.set()


def _strike(rig, workload, one, crew):
    later = dict(one.head_starts)
    with contextlib.ExitStack() as faults:
        for fault in one.faults:
            if fault.comes_first:
                faults.enter_context(fault.applied(rig, workload))
        with contextlib.ExitStack() as held:
            if one.moment != "any time":
                del later[one.lead]
                held.enter_context(_moment(rig, one.moment, lambda: crew.start(one.lead)))
            crew.start_ahead(later)
            in_flight = [work for work, client in crew.clients.items() if client.is_busy]
            for fault in one.faults:
                if not fault.comes_first:
                    faults.enter_context(fault.applied(rig, workload))
                if fault.can_interrupt_a_send(rig):
                    rig.telegram.interruptions.append(time.time())
            crew.shift.struck.set()
        time.sleep(one.seconds)
    rig.revive()
    crew.shift.mended.set()
    return in_flight + [one.moment.removeprefix("mid-") + " pass"] * one.moment.startswith("mid-n")


def _moment(rig, name, begin):
    if name == "mid-trouble":
        begin()
        if not rig.provider.trouble_felt.wait(PATIENCE_SECONDS):
            raise TimeoutError("nothing calls the model")
        return contextlib.nullcontext()
    moments = {
        "mid-reply": rig.provider.mid_reply,
        "mid-call": rig.tools.mid_call,
        "mid-send": rig.telegram.mid_send,
        "mid-poll": rig.telegram.mid_poll,
        **{f"mid-{name}": moment for name, moment in rig.provider.mid_pass.items()},
    }
    return moments[name].reached(PATIENCE_SECONDS, begin)


def _recover(rig, crew):
    """At once, or a later kill would set free whatever this round left stuck."""
    server = ServerSettings(bind=f"127.0.0.1:{rig.stack.port}")
    deadline = time.monotonic() + PATIENCE_SECONDS
    for left, pause in [
        (crew.at_work, 0.1),
        (lambda: unfinished_work(rig), 0.4),
        (lambda: [] if healthy(server) else ["the server is not healthy"], 0.4),
    ]:
        while stuck := left():
            if time.monotonic() > deadline:
                raise TimeoutError(f"stuck: {', '.join([*stuck, *unfinished_work(rig)])}")
            time.sleep(pause)
            rig.revive()
