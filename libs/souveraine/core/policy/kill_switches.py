"""Checks an agent's kill switches, and alerts, pauses or halts as they say."""

import asyncio
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from souveraine.core.backend import Backend
from souveraine.core.notice_publisher import publish_notices
from souveraine.core.policy.audit_text import describe_caller
from souveraine.core.policy.authorizer import Authorizer, load_effective_policy
from souveraine.core.policy.kill_switch_metrics import measure, measure_everyone
from souveraine.domain.ids import derived_id, new_id
from souveraine.settings import Settings
from souveraine.soul import Policy
from souveraine.store import turns
from souveraine.store.account.users import Caller
from souveraine.store.agent.agents import all_agent_ids, get_agent
from souveraine.store.background.notices import add_notices
from souveraine.store.channels import outbox
from souveraine.store.conversation.runs import Run
from souveraine.store.policy import constitutions, kill_switch_state
from souveraine.store.policy.kill_switch_state import TrippedSwitch
from souveraine.v1.events_pb2 import Alert, Notice

STOPPED = {"halt": "halted", "pause": "paused"}


@dataclass(frozen=True)
class _Changes:
    new: list[TrippedSwitch]
    over: list[str]
    """The keys of alerts whose condition no longer holds. Halts and pauses stay until a resume."""


@dataclass
class _Effects:
    notices: list[Notice] = field(default_factory=list)
    halted: list[Run] = field(default_factory=list)
    to_wake: list[str] = field(default_factory=list)


async def check_switches(backend: Backend, agent_id: str) -> list[Run]:
    """Applies the switches and returns the halted runs. Workers stop last, as the caller may be one."""
    changes = await backend.store.read(_changes, backend.settings, agent_id)
    if not (changes.new or changes.over):
        return []
    effects = await backend.store.write(_apply, backend.settings, agent_id)
    await publish_notices(backend.bus, agent_id, effects.notices)
    for run in effects.halted:
        await backend.bus.announce_change(agent_id, run.conversation_id, run.id)
    await backend.bus.wake(agent_id, list(dict.fromkeys(effects.to_wake)))
    await asyncio.gather(*(backend.bus.stop_run(run.id) for run in effects.halted))
    return effects.halted


def resume(connection: Connection, settings: Settings, agent_id: str, caller: Caller) -> None:
    authorizer = Authorizer(connection, settings, agent_id, "operator")
    if get_agent(connection, agent_id).stop:
        kill_switch_state.resume(connection, agent_id)
        authorizer.note("resume:agent", f"Resumed by {describe_caller(connection, caller)}")
        authorizer.close()


def agents_to_check(connection: Connection, settings: Settings, server: Policy | None) -> set[str]:
    """Those with switches of their own, and those for which the server's would change something.

    Agents that have done nothing lately all measure the same, so none of them is looked at alone.
    """
    due = set(constitutions.agents_with_switches(connection))
    if server is None or not (names := _metric_names(server)):
        return due
    idle, active = measure_everyone(connection, settings, names)
    idle_trips, known = _trips(server, idle), kill_switch_state.all_trips(connection)
    for agent_id in {*active, *known, *(all_agent_ids(connection) if idle_trips else ())}:
        found = _trips(server, active[agent_id]) if agent_id in active else idle_trips
        actions = known.get(agent_id, {})
        if found.keys() - actions.keys() or any(
            actions[key] == "alert" for key in actions.keys() - found.keys()
        ):
            due.add(agent_id)
    return due


def _metric_names(policy: Policy) -> set[str]:
    return {switch.metric for one in policy.constitutions for switch in one.kill_switches}


def _trips(policy: Policy, metrics: Mapping[str, float]) -> dict[str, TrippedSwitch]:
    found = {}
    for trip in policy.check_kill_switches(metrics):
        switch = trip.switch
        key = derived_id("trip", switch.name, switch.trigger_condition, switch.action)
        found[key] = TrippedSwitch(key, switch.name, switch.action, trip.reason, time.time())
    return found


def _changes(connection: Connection, settings: Settings, agent_id: str) -> _Changes:
    if (policy := load_effective_policy(connection, settings, agent_id).verified) is None:
        return _Changes([], [])
    found = _trips(policy, measure(connection, settings, agent_id, _metric_names(policy)))
    known = {trip.key: trip for trip in kill_switch_state.list_tripped(connection, agent_id)}
    return _Changes(
        [trip for key, trip in found.items() if key not in known],
        [key for key, trip in known.items() if trip.action == "alert" and key not in found],
    )


def _apply(connection: Connection, settings: Settings, agent_id: str) -> _Effects:
    authorizer = Authorizer(connection, settings, agent_id, "kill_switch")
    changes, effects = _changes(connection, settings, agent_id), _Effects()
    kill_switch_state.clear(connection, agent_id, changes.over)
    for trip in changes.new:
        kill_switch_state.add(connection, agent_id, trip)
        authorizer.note(f"{trip.action}:agent", trip.reason, allowed=trip.action == "alert")
        notice = Notice(
            id=new_id("notice"), alert=Alert(name=trip.name, action=trip.action, content=trip.reason)
        )
        effects.notices += add_notices(connection, agent_id, [notice])
        if settings.soul.webhook_url:
            told = {"name": trip.name, "action": trip.action, "content": trip.reason}
            kill_switch_state.queue_call(
                connection, agent_id, notice.id, json.dumps({"id": notice.id, "agent_id": agent_id} | told)
            )
    authorizer.close()
    if strictest := next((trip for trip in changes.new if trip.action in STOPPED), None):
        _stop(connection, agent_id, strictest, effects)
    return effects


def _stop(connection: Connection, agent_id: str, trip: TrippedSwitch, effects: _Effects) -> None:
    if (get_agent(connection, agent_id).stop or {}).get("action") == "halt":
        return
    reason = (
        f"The agent is {STOPPED[trip.action]}. {trip.reason}. "
        f"An operator can resume it with `souveraine soul resume {agent_id}`."
    )
    kill_switch_state.stop(connection, agent_id, trip.action, reason)
    if trip.action == "halt":
        kill_switch_state.revoke_pass_leases(connection, agent_id)
        effects.halted = kill_switch_state.live_runs(connection, agent_id)
        for run in effects.halted:
            effects.to_wake += turns.abort_run(connection, run, turns.RunEnding("error", reason), None)
    told = {run.request.channel_id for run in effects.halted}
    effects.to_wake += outbox.tell_person(connection, agent_id, "stopped", reason, skipping=told)
