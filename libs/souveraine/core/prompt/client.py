"""What the app that the user is talking through asks for. It adds to the agent's own instructions."""

from souveraine.core.prompt.section import Section, tagged

INSTRUCTIONS = Section(lambda sources: tagged("app_instructions", sources.request.client_instructions))
