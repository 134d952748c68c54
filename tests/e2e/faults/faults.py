"""The faults. Each lasts for its block, and the rig is revived after it."""

import contextlib
from dataclasses import dataclass

import psutil

from tests.e2e.faults import outside
from tests.e2e.faults.rig import PATIENCE_SECONDS, signal_all
from tests.support import disk
from tests.support.waiting import wait_until


@contextlib.contextmanager
def _kill(rig, _, name):
    wait_until(lambda: rig.processes(name), PATIENCE_SECONDS)
    rig.kill(name)
    yield


@contextlib.contextmanager
def _kill_all(rig, *_):
    rig.kill_everything()
    yield


@contextlib.contextmanager
def _freeze(rig, _, name):
    frozen = wait_until(lambda: rig.processes(name), PATIENCE_SECONDS)
    signal_all(frozen, psutil.Process.suspend)
    try:
        yield
    finally:
        signal_all(frozen, psutil.Process.resume)


@contextlib.contextmanager
def _delete_jetstream(rig, _, when):
    if when == "while down":
        rig.kill("nats")
    rig.delete_jetstream_data()
    yield


@contextlib.contextmanager
def _cut(rig, _, name):
    rig.lines[name].cut()
    try:
        yield
    finally:
        rig.lines[name].mend()


@contextlib.contextmanager
def _lose_answers(rig, _, name):
    rig.lines[name].lose_answers()
    try:
        yield
    finally:
        rig.lines[name].mend()


def _provider(rig, _, trouble):
    return rig.provider.troubled(getattr(outside, trouble))


def _telegram(rig, _, trouble):
    return rig.telegram.troubled(trouble)


def _full_disk(rig, _, spare_bytes):
    return disk.filled(rig.disk, spare_bytes)


@contextlib.contextmanager
def _client(_, workload, habit):
    workload.chatter.habit = habit
    yield


KINDS = {
    "kill": _kill,
    "kill all": _kill_all,
    "freeze": _freeze,
    "restart": _kill,
    "delete JetStream's data": _delete_jetstream,
    "cut": _cut,
    "lose answers of": _lose_answers,
    "provider": _provider,
    "telegram": _telegram,
    "full disk": _full_disk,
    "clients": _client,
}


@dataclass(frozen=True)
class Fault:
    kind: str
    target: object = None

    @property
    def comes_first(self):
        """Whether it only shows in work that begins after it."""
        return self.kind in ("provider", "clients")

    def applied(self, rig, workload):
        return KINDS[self.kind](rig, workload, self.target)

    def can_interrupt_a_send(self, rig):
        """Whether it can keep a gateway from recording a send before the message is taken up again."""
        if self.kind == "kill all" or (self.kind in ("kill", "freeze") and "gateway" in self.target):
            return True
        # A frozen process may hold a lock in the store.
        blocks_store = self.kind in ("full disk", "freeze") or self.target == "postgres"
        return blocks_store and rig.has_second_gateway

    def __str__(self):
        return self.kind if self.target is None else f"{self.kind} {self.target}"
