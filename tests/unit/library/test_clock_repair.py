from souveraine.store.admin.clock_repair import MaxDelays, _times_too_far_ahead
from souveraine.store.db.tables import all_tables


def test_every_lease_is_repaired_after_the_clock_was_set_back():
    leased = {table.name for table in all_tables() if "lease_until" in table.c}
    rules = _times_too_far_ahead(MaxDelays(lease=10, rest=600, approval=60, webhook=60))
    assert leased == {column.table.name for column, _, _ in rules if column.name == "lease_until"}
