"""The faults, and a seed's plan of them. Each lasts for its block, and the rig is revived after it."""

import contextlib
import random
from dataclasses import dataclass

import psutil

from tests.e2e.faults import outside
from tests.e2e.faults.rig import LEASE_SECONDS, PATIENCE_SECONDS, SERVICES, WORKERS, signal_all
from tests.e2e.faults.telegram import TROUBLES
from tests.support import disk
from tests.support.waiting import wait_until

MOMENTS = ("any time", "any time", "mid-reply", "mid-call", "mid-pass")
CHANNEL_MOMENTS = ("mid-send", "mid-send", "mid-poll")
_OVERLAP = 0.3
_SLOW_TROUBLE = "hangs a poll"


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


@contextlib.contextmanager
def _provider(rig, _, trouble):
    with rig.provider.troubled(getattr(outside, trouble)) as felt:
        yield
        if not felt.wait(PATIENCE_SECONDS):
            raise TimeoutError("nothing calls the model")


def _telegram(rig, _, trouble):
    return rig.telegram.troubled(trouble)


def _full_disk(rig, _, spare_bytes):
    return disk.filled(rig.disk, spare_bytes)


@contextlib.contextmanager
def _client(_, workload, habit):
    for chatter in workload.chatters:
        chatter.habit = habit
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
_ALONE = ("kill all", "provider")
"""These need the server's other parts up: the one to find them, and the other to be called."""


@dataclass(frozen=True)
class Fault:
    kind: str
    target: object = None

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


@dataclass(frozen=True)
class Round:
    """Faults that strike together."""

    faults: tuple[Fault, ...]
    moment: str
    head_start: float
    """The clients that write get this many seconds, so that the faults find them part of the way through."""
    seconds: float

    def __str__(self):
        return f"{' and '.join(map(str, self.faults))}, {self.moment}, for {self.seconds:.1f} s"


def plan(seed, count, store, small_disk, channels=False):
    """Dealt from shuffled decks, the first of which has each sort of fault just once.

    With `channels`, the first has those of a channel, and they make up about half of each later one.
    """
    chance = random.Random(seed)
    faults = _channel_deck(chance) if channels else _deck(chance, store, small_disk, extras=0)
    while len(faults) < count:
        deck = _deck(chance, store, small_disk, extras=3)
        if channels:
            deck += [*_channel_deck(chance), *_channel_deck(chance), Fault("telegram", _SLOW_TROUBLE)]
            chance.shuffle(deck)
        faults += deck
    del faults[count:]
    rounds = []
    while faults:
        together = [faults.pop(0)]
        if faults and chance.random() < _OVERLAP and _can_overlap(together[0], faults[0]):
            together.append(faults.pop(0))
        past_lease = any(fault.kind == "freeze" for fault in together) or chance.random() < 0.15
        seconds = LEASE_SECONDS + chance.uniform(1.2, 2) if past_lease else chance.uniform(0.2, 1.2)
        moments = CHANNEL_MOMENTS if channels and any("gateway" in str(f) for f in together) else MOMENTS
        rounds.append(Round(tuple(together), chance.choice(moments), 0.4 * chance.random() ** 2, seconds))
    return rounds


def seconded_in(rounds):
    """A frozen process's lease matters only if another is there to take over."""
    targets = {f.target for one in rounds for f in one.faults if f.kind == "freeze"}
    return sorted({"turn"} | targets.intersection([*WORKERS, "gateway"]))


def _deck(chance, store, small_disk, extras):
    database = ["postgres"] if store == "postgresql" else []
    processes = [*SERVICES, "turn", "second turn", "memfs", "nats", *database * 2]
    lines = ["gateway", "memfs", "bifrost", "nats", "redis", *database * 2]
    deck = [
        Fault("kill all"),
        Fault("restart", "redis"),
        Fault("delete JetStream's data", chance.choice(["while down", "while up"])),
        *(Fault("provider", trouble) for trouble in ("failure", "stall", "rubbish")),
        *(Fault("clients", habit) for habit in ("vanish", "dawdle")),
    ]
    for number in range(1 + extras):
        deck += [
            Fault("kill", chance.choice(processes)),
            Fault("freeze", chance.choice([*processes, "redis"]) if extras else "turn"),
            Fault(chance.choice(["cut", "lose answers of"]), chance.choice(lines)),
        ]
        if number:
            deck.append(Fault("kill", chance.choice(processes)))
        if small_disk and number % 2 == 0:
            deck.append(Fault("full disk", chance.choice([0, 0, 16_384, 131_072])))
    chance.shuffle(deck)
    return deck


def _channel_deck(chance):
    deck = [Fault("telegram", trouble) for trouble in TROUBLES if trouble != _SLOW_TROUBLE]
    deck += [Fault("kill", "gateways"), Fault("kill", "gateway"), Fault("freeze", "gateway")]
    chance.shuffle(deck)
    return deck


def _can_overlap(first, second):
    def part(fault):
        if "gateway" in str(fault):
            return "gateway"
        return "nats" if "JetStream" in fault.kind else fault.target

    alone = first.kind in _ALONE or second.kind in _ALONE
    return not alone and first.kind != second.kind and part(first) != part(second)
