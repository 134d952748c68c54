import subprocess
import sys

from sqlalchemy import create_engine, event

from souveraine.store.forgetting.free_space import wipe

# Byte 121 of the -shm file is the lock that SQLite holds during a checkpoint.
CHECKPOINTING = """
import fcntl, sys
file = open(sys.argv[1], "r+b")
fcntl.lockf(file, fcntl.LOCK_EX, 1, 121)
print(flush=True)
sys.stdin.read()
"""


def test_a_wipe_waits_for_another_process_to_end_its_checkpoint(tmp_path):
    engine, tries = create_engine(f"sqlite:///{tmp_path}/db"), []

    def end_it_at_the_second_try(statement):
        if "wal_checkpoint" in statement:
            tries.append(statement)
            if len(tries) == 2:
                other.communicate()

    event.listen(engine, "connect", lambda raw, _: raw.set_trace_callback(end_it_at_the_second_try))
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("CREATE TABLE notes (text)")
    command = [sys.executable, "-c", CHECKPOINTING, tmp_path / "db-shm"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        wipe(engine)
    assert (len(tries), (tmp_path / "db-wal").stat().st_size) == (2, 0)
    engine.dispose()
