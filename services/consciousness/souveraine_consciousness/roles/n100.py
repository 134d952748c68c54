"""The `n100` process, which runs the passes declared for it, such as the archivist."""

from souveraine.settings import Settings
from souveraine_consciousness.pass_runner.worker import serve_passes


async def serve(settings: Settings) -> None:
    await serve_passes(settings, "n100")
