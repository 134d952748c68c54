"""The state of a background pass, as clients see it."""

from souveraine.store.agent.tasks import PassState
from souveraine_gateway.schemas.common import Json, date


def pass_json(state: PassState, *, enabled: bool) -> Json:
    return vars(state) | {
        "id": state.name,
        "enabled": enabled,
        "last_success_at": date(state.last_success_at),
    }
