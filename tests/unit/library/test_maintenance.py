import asyncio
import contextlib

from souveraine.runtime.service import run_periodically


async def test_a_chore_that_swallows_its_cancellation_still_stops():
    began = asyncio.Event()

    async def stubborn():
        began.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    task = asyncio.create_task(run_periodically(3600, stubborn))
    await began.wait()
    task.cancel()
    await asyncio.wait([task], timeout=10)
    assert task.cancelled()
