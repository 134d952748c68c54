"""The section with the instructions of the user's app, which add to the agent's own."""

from souveraine.core.prompt.section import Section, tagged

INSTRUCTIONS = Section(lambda sources: tagged("app_instructions", sources.request.client_instructions))
