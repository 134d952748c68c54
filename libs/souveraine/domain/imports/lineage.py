"""The ids of what is imported. They follow from the export's, also after the agent has moved."""

from dataclasses import dataclass

from souveraine.domain.ids import derived_id


def moved_id(agent_id: str, old: str) -> str:
    """The id of a conversation or a message once its agent has come in under this new id."""
    return derived_id(old.partition("-")[0], agent_id, old)


@dataclass(frozen=True)
class Lineage:
    agent_ids: tuple[str, ...]
    """Every id that an agent has had. The last is its own, so no two agents derive the same id."""

    @property
    def first(self) -> str:
        """Seeds the ids and digests in the record of imports, which a move therefore leaves as they are."""
        return self.agent_ids[0]

    def chat_key(self, chat_id: str) -> str:
        return derived_id("conv", self.first, "imported", chat_id)

    def conversation_id(self, chat_id: str) -> str:
        return self._moved(self.chat_key(chat_id))

    def message_id(self, chat_id: str, said_id: str) -> str:
        return self._moved(derived_id("message", self.chat_key(chat_id), said_id))

    def _moved(self, old: str) -> str:
        for agent_id in self.agent_ids[1:]:
            old = moved_id(agent_id, old)
        return old
