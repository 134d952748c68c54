"""What a full disk once left broken in `souveraine up`. The rig runs NATS itself, and would not show it."""

import psutil

from tests.support.waiting import wait_until


def test_a_hung_nats_is_replaced_and_the_list_of_processes_catches_up(new_stack):
    stack = new_stack()
    before = stack.pids()
    listing = stack.data_dir / "server/processes.json"
    listing.unlink()
    listing.mkdir()  # As on a full disk, it cannot be written.
    psutil.Process(before["nats"]).suspend()

    def replacement():
        return [p.pid for p in stack.processes() if p.pid not in before.values() and "nats" in p.name()]

    (started,) = wait_until(replacement, 90)
    wait_until(lambda: "cannot restart or record" in stack.log_text())
    listing.rmdir()
    wait_until(lambda: stack.pids() == before | {"nats": started})
    stack.wait_healthy()
