"""An update that cannot be read must not stop those behind it."""

import pytest

from souveraine_gateway.channel_kinds.telegram_updates import read_update

HEAD = {"message_id": 1, "from": {"id": 7}, "chat": {"id": 7, "type": "private"}}


@pytest.mark.parametrize(
    "content", [{"text": 7}, {"photo": [{"file_id": "a"}]}, {"document": None}, {"document": {"file_id": []}}]
)
def test_an_update_of_the_wrong_shape_is_passed_over(content):
    assert read_update({"message": HEAD | content}) is None


def test_half_a_character_does_not_keep_a_message_from_being_stored():
    assert read_update({"message": HEAD | {"text": "Hi \ud83d"}}).text.encode().startswith(b"Hi ")
