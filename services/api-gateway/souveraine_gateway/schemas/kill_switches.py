"""Posted metrics, and the state of an agent that kill switches may have stopped."""

from typing import Annotated

from pydantic import Field, RootModel

from souveraine.core.policy import kill_switches
from souveraine_gateway.schemas.common import Json

MAX_METRICS = 100

MetricName = Annotated[str, Field(pattern=r"^[a-z_][a-z0-9_.]{0,99}$")]

MetricValue = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class Metrics(RootModel[Annotated[dict[MetricName, MetricValue], Field(max_length=MAX_METRICS)]]):
    """Values by name."""


def stop_json(stop: dict[str, str] | None) -> Json:
    return {
        "state": kill_switches.STOPPED[stop["action"]] if stop else "running",
        "reason": stop["reason"] if stop else None,
    }
