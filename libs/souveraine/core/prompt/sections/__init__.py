"""The sections of the system message. `system_message.SECTIONS` puts them in order."""
