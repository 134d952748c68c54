from souveraine.settings import Settings
from souveraine_consciousness.beliefs.passes import BOOKKEEPING, INGESTING
from souveraine_consciousness.passes.reflection import REFLECTION
from souveraine_consciousness.passes.worker import serve_passes


async def serve(settings: Settings) -> None:
    await serve_passes(settings, REFLECTION, BOOKKEEPING, INGESTING)
