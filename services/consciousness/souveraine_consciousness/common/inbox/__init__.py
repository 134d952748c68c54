"""The inbox, which carries a thought from a background pass to the clients and the model."""

from souveraine_consciousness.common.inbox.files import Thought, post_thoughts

__all__ = ["Thought", "post_thoughts"]
