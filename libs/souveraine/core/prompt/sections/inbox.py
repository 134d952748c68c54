"""An empty section that has the inbox read with the prompt's files, which saves a turn one call to memfs."""

from souveraine.core.prompt.section import Section
from souveraine.domain.inbox import BOXES

INBOX = Section(lambda _: "", BOXES)
