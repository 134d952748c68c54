"""Takes one guard out of every Python process that has this folder on its path, to test the checks."""

import os
from pathlib import Path


def _repeat_any_tool():
    from souveraine_consciousness.turn.toolbox import Toolbox

    answer = Toolbox.answer
    Toolbox.answer = lambda self, reply, call, may_have_run: answer(self, reply, call, may_have_run=False)


def _forget_operations():
    from souveraine_memfs.volume.operations import OperationIndex

    OperationIndex.commit_of = lambda *_: None


def _let_any_worker_write():
    from sqlalchemy import bindparam, select, update

    from souveraine.store import turns
    from souveraine.store.db.schema import runs

    held = (runs.c.id == bindparam("run_id"), runs.c.claims >= bindparam("held"))
    turns._FENCE = turns.Prepared(select(runs.c.id).where(*held))
    turns._UPDATE_HELD = turns.Prepared(update(runs).where(*held))
    turns.extend_leases = _keeping_all(turns.extend_leases)


def _keeping_all(extend):
    return lambda connection, held, seconds: extend(connection, held, seconds) | {run.id for run in held}


def _forget_only_in_git():
    from souveraine.store.forgetting import messages

    messages.rewrite = lambda *_: None


GUARDS = {
    "tools": _repeat_any_tool,
    "operations": _forget_operations,
    "leases": _let_any_worker_write,
    "forgetting": _forget_only_in_git,
}


def environment_without(guard):
    return {"PYTHONPATH": Path(__file__).parent, "FAULTS_BROKEN_GUARD": guard}


if guard := os.environ.get("FAULTS_BROKEN_GUARD"):
    GUARDS[guard]()
