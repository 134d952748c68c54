"""The metrics that kill switches watch."""

import contextlib
import time
from collections.abc import Callable, Collection, Mapping

from sqlalchemy import Connection

from souveraine.errors import Invalid
from souveraine.runtime.disk_space import free_bytes
from souveraine.settings import Settings
from souveraine.soul import Constitution
from souveraine.store.account import usage
from souveraine.store.policy import kill_switch_state

_PERIODS = {"minute": 60, "hour": 3600, "day": usage.DAY_SECONDS}
_COUNTERS = {
    f"{counted}_per_{period}": (counted, seconds)
    for counted in ("tokens", "tool_calls", "errors", "denials")
    for period, seconds in _PERIODS.items()
}


def _memory_in_use(_: Settings) -> int:
    import psutil

    memory = psutil.virtual_memory()
    return memory.total - memory.available


_GAUGES: dict[str, Callable[[Settings], int]] = {
    "memory_gb": _memory_in_use,
    "disk_free_gb": lambda settings: free_bytes(settings.data_dir),
}
BUILT_IN = (*_COUNTERS, *_GAUGES)


def check_metrics_known(constitution: Constitution, posted: Collection[str]) -> None:
    for index, switch in enumerate(constitution.kill_switches):
        if switch.metric not in BUILT_IN and switch.metric not in posted:
            raise Invalid(
                f"killSwitches.{index}.triggerCondition: there is no metric {switch.metric}. Use one of "
                f"{', '.join(BUILT_IN)}; or, for one agent, first post a value to its /metrics"
            )


def measure(
    connection: Connection, settings: Settings, agent_id: str, names: Collection[str]
) -> dict[str, float]:
    """The named metrics and all posted ones. An unreadable gauge is left out, which trips its switch."""
    resumed_at = kill_switch_state.resumed_at(connection, agent_id)
    totals = {
        seconds: usage.of_agent(connection, agent_id, max(since, resumed_at))
        for seconds, since in _windows(names).items()
    }
    return (
        kill_switch_state.metrics(connection, agent_id) | _gauges(settings, names) | _counters(names, totals)
    )


def measure_everyone(
    connection: Connection, settings: Settings, names: Collection[str]
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """The built-in metrics of an agent that has done nothing lately, and by id those of each other one."""
    gauges, nothing = _gauges(settings, names), usage.Counts()
    used = {seconds: usage.of_each_agent(connection, since) for seconds, since in _windows(names).items()}

    def of(agent_id: str) -> dict[str, float]:
        return gauges | _counters(
            names, {seconds: each.get(agent_id, nothing) for seconds, each in used.items()}
        )

    return of(""), {agent_id: of(agent_id) for agent_id in set().union(*used.values())}


def _windows(names: Collection[str]) -> dict[int, float]:
    """By its length, when each period that the named counters cover began."""
    periods = {_COUNTERS[name][1] for name in names if name in _COUNTERS}
    return {seconds: time.time() - seconds - usage.BUCKET_SECONDS for seconds in periods}


def _counters(names: Collection[str], totals: Mapping[int, usage.Counts]) -> dict[str, float]:
    return {
        name: getattr(totals[seconds], counted)
        for name, (counted, seconds) in _COUNTERS.items()
        if name in names
    }


def _gauges(settings: Settings, names: Collection[str]) -> dict[str, float]:
    values = {}
    for name in _GAUGES.keys() & names:
        with contextlib.suppress(OSError):
            values[name] = round(_GAUGES[name](settings) / 1e9, 3)
    return values
