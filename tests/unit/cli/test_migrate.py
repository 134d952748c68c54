from hypothesis import given, settings
from hypothesis import strategies as st

from souveraine.store.conversation.conversations import Conversation
from souveraine_cli.transfer.letta_migration import message_batches
from souveraine_gateway.schemas.listed_messages import ListedMessage, regrouped
from souveraine_gateway.usecases.transfer.transcripts import transcript_of
from tests.support.letta_server import exchange, talk


def read(listed):
    entries = regrouped([ListedMessage.model_validate(piece) for piece in listed])
    return transcript_of(Conversation("conv", "agent"), entries, None, packed=True).messages


@settings(max_examples=20)
@given(st.integers(0, 90), st.booleans())
def test_batches_never_part_a_call_from_its_result(exchanges, extra):
    listed = [
        piece for message in [*exchange(-1)[:1] * extra, *talk(range(exchanges))[1:]] for piece in message
    ]
    assert [message for batch in message_batches(listed) for message in read(batch)] == read(listed)
