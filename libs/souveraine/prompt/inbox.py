"""Shows nothing. It brings the inbox along with the prompt's files, so that a turn need not ask for it."""

from souveraine.inbox import BOXES
from souveraine.prompt.section import Section

INBOX = Section(lambda _: "", BOXES)
