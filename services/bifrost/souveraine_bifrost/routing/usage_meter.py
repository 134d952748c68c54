"""Checks spending caps before each call to a model, and records each call that was billed."""

import asyncio
import logging

from sqlalchemy import Connection

from souveraine.core.policy.usage_caps import caps_in_force, check_caps
from souveraine.errors import NotFound, OverLimit, Unavailable
from souveraine.runtime.service import TaskSet
from souveraine.settings import Settings
from souveraine.store import Store
from souveraine.store.account import usage
from souveraine.store.agent.agents import lock_agent
from souveraine.store.background import pass_failures
from souveraine.v1.bifrost_pb2 import FAILURE_KIND_OVER_CAP, ChatRequest, Payer
from souveraine.v1.messages_pb2 import Usage
from souveraine_bifrost.errors import ModelError

log = logging.getLogger(__name__)


class UsageMeter:
    def __init__(self, settings: Settings, store: Store | None, tasks: TaskSet) -> None:
        self._settings = settings
        self._store = store
        self._tasks = tasks

    async def check(self, request: ChatRequest) -> None:
        payer = request.payer

        def read(connection: Connection) -> None:
            check_caps(
                connection,
                self._settings,
                payer.agent_id,
                background=request.background,
                callers=payer.caller_ids,
            )
            if payer.pass_name:
                pass_failures.check_paid_calls(connection, payer.agent_id, payer.pass_name)

        if not (self._store and payer.agent_id):
            return
        has_caps = (await self._store.read_small(caps_in_force, self._settings)).has_caps
        if has_caps or payer.pass_name:
            try:
                # Only with caps is there usage to add up.
                await (self._store.read if has_caps else self._store.read_small)(read)
            except OverLimit as error:
                raise ModelError(str(error), FAILURE_KIND_OVER_CAP) from None

    def record(
        self, payer: Payer, handle: str, spent: Usage, *, answered: bool, against_pass: bool
    ) -> asyncio.Task[None]:
        """Stores a call's usage in a task of its own, since the call may have been cancelled."""
        counts = usage.model_call(spent, answered=answered)

        def write(connection: Connection) -> None:
            if payer.pass_name and against_pass:
                lock_agent(connection, payer.agent_id)
                pass_failures.count_paid_call(connection, payer.agent_id, payer.pass_name)
            usage.add(connection, payer.agent_id, payer.purpose, counts, handle)
            for caller in payer.caller_ids:
                usage.add(connection, caller, usage.OTHER_AGENTS, counts, handle)

        async def record() -> None:
            try:
                if self._store and payer.agent_id:
                    await self._store.write(write)
            except (Unavailable, NotFound) as error:
                log.warning("a model call was not counted", extra={"reason": str(error)})

        return self._tasks.start(record())
