from souveraine.settings.section import Section


class StarterSettings(Section):
    """The model that `souveraine up` runs when no provider is configured."""

    model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
