"""Chooses the form in which a pass's model is asked."""

from typing import Literal

from souveraine.settings.flags import AsterForm
from souveraine.settings.starter import StarterSettings
from souveraine.v1.bifrost_pb2 import Model

Form = Literal["full", "reduced", "cautious"]

SMALLEST_FULL_WINDOW = 8192


def form_for(chosen: AsterForm, model: Model, starter: StarterSettings) -> Form:
    """The form in the agent's `n1_form`, or for `auto` the one that suits the model."""
    if chosen != "auto":
        return chosen
    name = model.name.lower()
    if "smollm2" in name or name == starter.model.partition("/")[2].lower():
        return "cautious"
    return "full" if model.context_window >= SMALLEST_FULL_WINDOW else "reduced"
