import pytest
from psycopg.errors import IdleInTransactionSessionTimeout
from sqlalchemy.exc import InternalError

from souveraine.errors import Unavailable
from souveraine.store import translate_store_errors


def test_a_transaction_that_postgresql_ended_as_idle_can_be_tried_again():
    with pytest.raises(Unavailable, match="idle too long"), translate_store_errors():
        raise InternalError("SELECT 1", None, IdleInTransactionSessionTimeout("idle too long"))
