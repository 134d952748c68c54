"""Daily caps on the tokens of an agent and of its user."""

import time

from sqlalchemy import Connection, select

from souveraine.errors import OverLimit
from souveraine.settings import Settings
from souveraine.store import usage
from souveraine.store.schema import agents, users


def check_caps(connection: Connection, settings: Settings, agent_id: str) -> None:
    caps = settings.soul
    if not caps.has_caps:
        return
    owner = select(users.c.id, users.c.name).join_from(agents, users).where(agents.c.id == agent_id)
    midnight = time.time() // usage.DAY_SECONDS * usage.DAY_SECONDS
    for user_id, user_name in connection.execute(owner).all():
        for who, whose, total, cap in (
            ("agent", agent_id, usage.of_agent, caps.tokens_per_day.get(agent_id, caps.agent_tokens_per_day)),
            ("user", user_id, usage.of_user, caps.tokens_per_day.get(user_name, caps.user_tokens_per_day)),
        ):
            if cap is not None and (used := total(connection, whose, midnight).tokens) >= cap:
                raise OverLimit(
                    f"This {who} has used {used} tokens today, and the cap is {cap}. Wait until 00:00 UTC, "
                    f"or ask an operator to raise soul.{who}_tokens_per_day or soul.tokens_per_day."
                )
