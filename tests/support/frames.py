import asyncio

from souveraine.runtime.bus import Bus


def lose_frames(stack, run_id):
    """Takes the frames that a run has sent so far out of JetStream, as their expiry would."""

    async def drop():
        async with Bus(stack.settings().cluster) as bus:
            await bus.drop_frames([run_id])

    asyncio.run(drop())
