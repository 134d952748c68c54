"""Shows nothing. It brings the inbox along with the prompt's files, so that a turn need not ask for it."""

from souveraine.core.prompt.section import Section
from souveraine.domain.inbox import BOXES

INBOX = Section(lambda _: "", BOXES)
