"""A seed's plan: which faults strike together, at which moment, and which work is then in flight."""

import random
from dataclasses import dataclass

from tests.e2e.faults.faults import Fault
from tests.e2e.faults.rig import LEASE_SECONDS, SERVICES
from tests.e2e.faults.telegram import TROUBLES

SPEECH = ("chat", "socket", "Telegram", "agent call", "fact from chat")
WORK = (
    *SPEECH,
    *("fact by hand", "document", "import", "forgetting", "erasing"),
    *("reminder", "callback", "block edit", "push", "new agent"),
)
_PASSES = ("n1", "n25", "n100")
_LEADS = {
    "any time": WORK,
    "mid-reply": (*SPEECH, "reminder", "callback"),
    "mid-trouble": (*SPEECH, "reminder", "callback"),
    "mid-call": ("chat", "socket", "Telegram", "agent call", "callback"),
    "mid-send": ("Telegram", "reminder"),
    "mid-poll": ("Telegram",),
    "mid-n1": SPEECH,
    "mid-n25": ("chat", "socket", "fact from chat"),
    "mid-n100": ("chat", "socket", "fact from chat"),
}
"""The kinds of work that bring each moment about."""
_SHORT = 12
_KINDS_OF_WORK = 3
_SLOW_TROUBLE = "hangs a poll"


@dataclass(frozen=True)
class Round:
    """Faults that strike together."""

    faults: tuple[Fault, ...]
    moment: str
    head_starts: dict[str, float]
    """By kind of work, the share of its usual time that it gets before the faults."""
    seconds: float

    @property
    def lead(self):
        """The work that brings the moment about."""
        return next(iter(self.head_starts))

    def __str__(self):
        faults, work = " and ".join(map(str, self.faults)), ", ".join(self.head_starts)
        return f"{faults}, {self.moment}, for {self.seconds:.1f} s, during {work}"


def plan(seed, count, store, small_disk, most_together=4):
    """Faults and work are dealt from shuffled decks. A short plan has each sort of fault once."""
    chance = random.Random(seed)
    faults = _short_deck(chance, small_disk) if count <= _SHORT else []
    while len(faults) < count:
        faults += _deck(chance, store, small_disk)
    del faults[count:]
    rounds, work = [], []
    while faults:
        together = [faults.pop(0)]
        for fault in faults[: 2 * most_together]:
            if len(together) < most_together and all(_can_overlap(fault, other) for other in together):
                together.append(fault)
                faults.remove(fault)
        work += chance.sample(WORK, len(WORK)) if len(set(work)) < 2 * _KINDS_OF_WORK else []
        rounds.append(_round(chance, together, work))
    return rounds


def seconded_in(seed):
    """A frozen process's lease matters only if another is there to take over. Seeds share out the cost."""
    return ["turn", *[[], [], ["gateway"], ["gateway"], ["n1"], ["n25"], ["n100"], ["gateway"]][seed % 8]]


def _round(chance, faults, work):
    """Takes its work out of the deck `work`."""
    kinds = {fault.kind for fault in faults}
    passes = [fault.target for fault in faults if fault.target in _PASSES]
    moments = ["any time", "any time", "any time", "mid-reply", "mid-call"]
    if "provider" in kinds:
        moments = ["mid-trouble"]
    elif passes:
        moments = [f"mid-{passes[0]}"]
    elif "clients" in kinds:
        moments = ["mid-reply"]
    elif "telegram" in kinds or any("gateway" in str(fault) for fault in faults):
        moments += ["mid-send", "mid-poll"]
    moment = chance.choice(moments)
    needed = ["chat"] * ("clients" in kinds) + ["Telegram"] * ("telegram" in kinds)
    if any(fault.target in ("bifrost", "redis") for fault in faults):
        needed.append(needed[0] if needed else next(one for one in [*work, *WORK] if one in SPEECH))
    chosen = [next(one for one in [*needed, *work, *WORK] if one in _LEADS[moment]), *needed]
    chosen = list(dict.fromkeys([*chosen, *work]))[: max(_KINDS_OF_WORK, len(set(chosen)))]
    for one in set(chosen).intersection(work):
        work.remove(one)
    past_lease = "freeze" in kinds or chance.random() < 0.15
    seconds = LEASE_SECONDS + chance.uniform(0.7, 1.5) if past_lease else chance.uniform(0.2, 1.2)
    # The disk fills last, or the list of processes that the other faults need could be out of date.
    faults = sorted(faults, key=lambda fault: fault.kind == "full disk")
    return Round(tuple(faults), moment, {one: chance.uniform(0, 1.2) for one in chosen}, seconds)


def _short_deck(chance, small_disk):
    deck = [
        Fault("kill all"),
        Fault("kill", "gateway"),
        Fault("kill", "memfs"),
        Fault("freeze", "turn"),
        Fault("restart", "redis"),
        Fault("delete JetStream's data", "while down"),
        Fault("cut", "bifrost"),
        Fault("lose answers of", "gateway"),
        Fault("provider", chance.choice(["failure", "stall", "rubbish"])),
        Fault("clients", chance.choice(["vanish", "dawdle"])),
        Fault("telegram", "loses a send's answer"),
        *[Fault("full disk", 0)] * small_disk,
    ]
    return chance.sample(deck, len(deck))


def _deck(chance, store, small_disk):
    database = ["postgres"] * (store == "postgresql")
    processes = [*SERVICES, "turn", "memfs", "nats", *database * 2]
    lines = ["gateway", "memfs", "bifrost", "nats", "redis", *database]
    troubles = [trouble for trouble in TROUBLES if trouble != _SLOW_TROUBLE or chance.random() < 0.2]
    deck = [
        *[Fault("kill all")] * (chance.random() < 0.4),
        *(Fault("kill", name) for name in [*processes, "turn", "memfs"]),
        Fault("kill", chance.choice(["gateways", "second turn"])),
        *(Fault("freeze", name) for name in [*processes, "redis"]),
        Fault("restart", "redis"),
        *(Fault("delete JetStream's data", when) for when in ("while down", "while up")),
        *(Fault(kind, name) for kind in ("cut", "lose answers of") for name in lines),
        *(Fault("provider", trouble) for trouble in ("failure", "stall", "rubbish")),
        *(Fault("clients", habit) for habit in ("vanish", "dawdle")),
        *(Fault("telegram", trouble) for trouble in troubles),
        *(Fault("full disk", spare) for spare in (0, 16_384, 131_072) if small_disk),
    ]
    return chance.sample(deck, len(deck))


def _can_overlap(first, second):
    """Not if both aim at one part, or need different moments, or if one would hide the other."""

    def parts(fault):
        if fault.kind == "kill all":
            return {*SERVICES, "second turn", "nats", "redis", "postgres", "moment", "full disk"}
        if fault.comes_first or fault.target in _PASSES:
            return {"moment"}
        if fault.kind in ("telegram", "full disk"):
            return {fault.kind}
        if "JetStream" in fault.kind:
            return {"nats"}
        return {"gateway" if fault.target == "gateways" else fault.target}

    return parts(first).isdisjoint(parts(second))
