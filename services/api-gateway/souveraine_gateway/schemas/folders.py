"""The bodies and queries of the routes for folders and files, and Letta's shapes for them."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from souveraine.domain.documents.kinds import media_type_of
from souveraine.domain.documents.paths import checked_name
from souveraine.domain.ids import derived_id
from souveraine.errors import Invalid
from souveraine.settings import Settings
from souveraine.store.documents.changes import Duplicates
from souveraine.store.documents.documents import Document
from souveraine.store.documents.folders import Folder
from souveraine.store.documents.open_files import OpenFile
from souveraine_gateway.schemas.agents import Description, Metadata
from souveraine_gateway.schemas.common import Body, Json, Name, OrderedPaging, Paging, date
from souveraine_gateway.schemas.models import embedding_model_json

_EMBEDDING_KEYS = ("embedding_model", "embedding_dim", "embedding_endpoint_type", "handle")


def _folder_name(given: str) -> str:
    try:
        return checked_name(given)
    except Invalid as error:
        raise ValueError(str(error)) from None


CheckedName = Annotated[Name, AfterValidator(_folder_name)]


class FolderUpdate(Body):
    """The server has one embedder, so `embedding_config` and its like choose nothing."""

    name: CheckedName | None = None
    description: Description | None = None
    instructions: Description | None = None
    metadata: Metadata | None = None

    def changes(self) -> Json:
        given = self.model_dump(exclude_unset=True, exclude=set() if self.name else {"name"})
        return {"client_data" if key == "metadata" else key: value for key, value in given.items()}


class NewFolder(FolderUpdate):
    name: CheckedName


class FolderQuery(OrderedPaging):
    name: str | None = None


class FileQuery(Paging):
    include_content: bool = False


class AgentFileQuery(Paging):
    cursor: str | None = None
    """The older name of `after`."""
    is_open: bool | None = None


class UploadQuery(Body):
    duplicate_handling: Duplicates = "suffix"
    name: str | None = None


class HolderQuery(OrderedPaging):
    order: Literal["asc", "desc"] = "desc"


def folder_json(settings: Settings, folder: Folder) -> Json:
    embedder = embedding_model_json(settings.memfs.embedding)
    return {
        "id": folder.id,
        "name": folder.name,
        "description": folder.description,
        "instructions": folder.instructions,
        "metadata": folder.client_data,
        "embedding_config": {key: embedder[key] for key in _EMBEDDING_KEYS},
        "created_by_id": folder.user_id,
        "created_at": date(folder.created_at),
        "updated_at": date(folder.updated_at),
    }


def file_json(document: Document, content: str | None = None) -> Json:
    failed = document.status == "error"
    return {
        "id": document.id,
        "source_id": document.folder_id,
        "folder_id": document.folder_id,
        "file_name": document.name,
        "original_file_name": document.original_name,
        "file_type": media_type_of(document.original_name, document.kind),
        "file_size": document.size,
        "processing_status": document.status,
        "error_message": cannot_read(document) if failed else None,
        "total_chunks": document.parts or None,
        "chunks_embedded": document.parts_read if document.parts else None,
        "content": content,
        "created_at": date(document.created_at),
        "updated_at": date(document.updated_at),
        "souveraine": {
            "notice": (not failed and document.remark) or None,
            "has_original": document.has_original,
        },
    }


def cannot_read(document: Document) -> str:
    return f"{document.name} cannot be read: {document.remark}."


def agent_file_json(document: Document, opened: OpenFile | None, visible: str | None) -> Json:
    """Its `id` is the file's own, since the SDK sends that back as the paging cursor."""
    return {
        "id": document.id,
        "file_id": document.id,
        "file_name": document.full_name,
        "folder_id": document.folder_id,
        "folder_name": document.folder_name,
        "is_open": opened is not None,
        "start_line": opened and opened.start_line,
        "end_line": opened and opened.end_line,
        "last_accessed_at": opened and date(opened.opened_at),
        "visible_content": visible,
    }


def file_block_json(document: Document, opened: OpenFile, visible: str) -> Json:
    return {
        "id": derived_id("block", document.id),
        "label": document.full_name,
        "value": visible,
        "read_only": True,
        "file_id": document.id,
        "source_id": document.folder_id,
        "is_open": True,
        "last_accessed_at": date(opened.opened_at),
    }
