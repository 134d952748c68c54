"""An import from another assistant, as clients see it."""

from souveraine.domain.imports.items import Report
from souveraine.store.imports.jobs import Import
from souveraine_gateway.schemas.common import Json, date


def import_json(job: Import, hindrance: str | None) -> Json:
    """`hindrance` is why the last attempt to go on failed. The server tries again by itself."""
    return {
        "id": job.id,
        "agent_id": job.agent_id,
        "name": job.name,
        "sha256": job.sha256,
        "format": job.format,
        "status": job.status,
        "progress": job.progress,
        **Report.model_validate(job.report).model_dump(),
        "error": hindrance if job.status == "importing" else job.error,
        "created_at": date(job.created_at),
    }
