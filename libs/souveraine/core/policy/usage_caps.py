"""Caps on the tokens of an agent and of its user, and on the money of an agent and of the server."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from souveraine.errors import OverLimit
from souveraine.settings import Settings
from souveraine.settings.soul import Caps
from souveraine.store.account import server_choices, usage
from souveraine.store.account.users import name_of
from souveraine.store.agent.agents import owners_of

BACKGROUND_SHARE = 0.8
"""Background work stops at this share of a cap on money, which leaves the rest for conversation."""


def caps_in_force(connection: Connection, settings: Settings) -> Caps:
    return settings.soul.overridden_by(server_choices.get_choices(connection, "caps"))


def check_caps(
    connection: Connection,
    settings: Settings,
    agent_id: str,
    *,
    background: bool = False,
    callers: Sequence[str] = (),
) -> None:
    """Raises `OverLimit` if the agent, its user, the server or one of its `callers` has reached a cap."""
    if (caps := caps_in_force(connection, settings)).has_caps:
        midnight = time.time() // usage.DAY_SECONDS * usage.DAY_SECONDS
        _check_tokens(connection, caps, agent_id, midnight)
        _check_money(connection, caps, agent_id, midnight, background)
        for caller in callers:
            try:
                check_caps(connection, settings, caller)
            except OverLimit as error:
                raise OverLimit(f"The turn works for {caller}, which is at a cap. {error}") from None


def _check_tokens(connection: Connection, caps: Caps, agent_id: str, midnight: float) -> None:
    for user_id in owners_of(connection, [agent_id]).values():
        user_name = name_of(connection, user_id)
        for who, whose, total, cap in (
            ("agent", agent_id, usage.of_agent, caps.tokens_per_day.get(agent_id, caps.agent_tokens_per_day)),
            ("user", user_id, usage.of_user, caps.tokens_per_day.get(user_name, caps.user_tokens_per_day)),
        ):
            if cap is not None and (used := total(connection, whose, midnight).tokens) >= cap:
                raise OverLimit(
                    f"This {who} has used {used} tokens today, and the cap is {cap}. Wait until 00:00 UTC, "
                    f"or ask an operator to raise soul.{who}_tokens_per_day or soul.tokens_per_day."
                )


def _check_money(
    connection: Connection, caps: Caps, agent_id: str, midnight: float, background: bool
) -> None:
    first = datetime.fromtimestamp(midnight, UTC).replace(day=1).timestamp()
    for period, since, when, until in (
        ("month", first, "this month", "the 1st"),
        ("day", midnight, "today", "00:00 UTC"),
    ):
        for who in ("agent", "server"):
            setting = f"{who}_dollars_per_{period}"
            cap = getattr(caps, setting)
            if who == "agent" and agent_id in (own := getattr(caps, f"dollars_per_{period}")):
                setting, cap = f"dollars_per_{period}", own[agent_id]
            if cap is None:
                continue
            used = (
                usage.of_agent(connection, agent_id, since)
                if who == "agent"
                else usage.of_server(connection, since)
            )
            if used.dollars >= cap * (BACKGROUND_SHARE if background else 1):
                early = f", and background work stops at {BACKGROUND_SHARE:.0%} of it" if background else ""
                raise OverLimit(
                    f"This {who} has spent ${round(used.dollars, 4):g} {when}. The cap is ${cap:g}{early}. "
                    f"Wait until {until}, or ask an operator to raise soul.{setting}."
                )
