"""One run: clients work, the plan's faults strike, and the server must recover from each before the next."""

import contextlib
import time

from souveraine.settings.server import ServerSettings
from souveraine_cli.common.addresses import healthy
from tests.e2e.faults.rig import PATIENCE_SECONDS
from tests.support.waiting import wait_until


def run_trial(rig, workload, rounds, report=print):
    """Returns what got stuck, if anything did. The rest of the plan is then left out."""
    with workload.working():
        for number, one in enumerate(rounds, 1):
            try:
                strike(rig, workload, one)
                mended = time.monotonic()
                _recover(rig, workload)
            except TimeoutError as error:
                return [f"round {number} ({one}): {error}"]
            report(f"{number:4} {one}: all were answered {time.monotonic() - mended:.1f} s later")
    return []


def strike(rig, workload, one):
    moments = {
        "mid-reply": rig.provider.mid_reply,
        "mid-call": rig.tools.mid_call,
        "mid-pass": rig.provider.mid_pass,
        "mid-send": rig.telegram.mid_send,
        "mid-poll": rig.telegram.mid_poll,
    }
    moment = moments.get(one.moment)
    with contextlib.ExitStack() as faults:
        with moment.reached(PATIENCE_SECONDS) if moment else contextlib.nullcontext():
            for writer in workload.writers:
                writer.nudge()
            time.sleep(one.head_start)
            for fault in one.faults:
                faults.enter_context(fault.applied(rig, workload))
                if fault.can_interrupt_a_send(rig):
                    rig.telegram.interruptions.append(time.time())
        time.sleep(one.seconds)
    rig.revive()


def _recover(rig, workload):
    """At once, or a later kill would set free whatever this round left stuck."""
    before = [chatter.successes for chatter in workload.speakers]

    def every_conversation_answers():
        rig.revive()
        now = zip(workload.speakers, before, strict=True)
        answered = all(speaker.successes > count for speaker, count in now)
        return answered and not any(chatter.habit for chatter in workload.chatters)

    def the_server_is_healthy():
        rig.revive()
        return healthy(ServerSettings(bind=f"127.0.0.1:{rig.stack.port}"))

    wait_until(every_conversation_answers, PATIENCE_SECONDS)
    wait_until(the_server_is_healthy, PATIENCE_SECONDS)
