"""Routes through which `scenewise index --url` keeps a folder in step, and those of files that stay out."""

import os
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field, TypeAdapter

from scenewise.api.dependencies import Name, PhotoId, ReadyLibrary, ReadyServices, Uploaded, room_for
from scenewise.api.errors import validating
from scenewise.api.parameters import StrictBody
from scenewise.api.uploads import request_body
from scenewise.domain.checks import check_id
from scenewise.domain.details import Details
from scenewise.domain.files import (
    MAX_CHANGES,
    MAX_FILES_PAGE,
    FileChanges,
    FilePage,
    FileRecord,
    Move,
    StoredFile,
    escape_path,
)
from scenewise.domain.photos import AddedPhoto, Addition
from scenewise.errors import InvalidRequest
from scenewise.pipeline.batching import Priority

router = APIRouter(prefix="/collections", tags=["folders"])
_RECORD, _DETAILS = TypeAdapter(FileRecord), TypeAdapter[Details | None](Details | None)
_FIELDS = {
    "id": {"type": "string", "example": "home/robin/Pictures/beach.jpg"},
    "record": {"type": "string", "description": "A FileRecord, as JSON."},
    "details": {"type": "string", "description": "What the file and its sidecars say, as JSON."},
}
_Limit = Annotated[int, Query(ge=1, le=MAX_FILES_PAGE)]
_Cursor = Annotated[str | None, Query(pattern=r"^[^\x00]*$", description="The last page's `next_cursor`.")]


class UnreadableFile(BaseModel):
    path: str = Field(description="The path of a file or a folder, below the served folder.")
    cause: str


class UnreadableFiles(BaseModel):
    files: list[UnreadableFile]
    count: int
    skipped: dict[str, int] = Field(
        description="Files that are not pictures to index.", examples=[{"video": 12}]
    )


class ScanChanges(StrictBody):
    moves: list[Move] = Field([], max_length=MAX_CHANGES)
    missing: list[str] = Field([], max_length=MAX_CHANGES)
    removed: list[str] = Field([], max_length=MAX_CHANGES)

    def parse(self) -> FileChanges:
        changes = FileChanges(self.moves, self.missing, self.removed)
        for photo_id in changes.ids():
            check_id(photo_id)
        for ids in ({move.source for move in self.moves}, {move.id for move in self.moves}):
            if len(ids) < len(self.moves):
                raise InvalidRequest("moves: two moves have the same source, or the same id.", "moves")
        return changes


@router.get("/{name}/files")
async def list_files(
    library: ReadyLibrary, name: Name, limit: _Limit = 100, cursor: _Cursor = None
) -> FilePage:
    """Lists the files that the collection's photos were indexed from, in order of id."""
    return await library.files(name, limit, cursor)


@router.post("/{name}/files", openapi_extra=request_body(**_FIELDS), dependencies=room_for(Priority.BULK))
async def add_file(library: ReadyLibrary, name: Name, upload: Uploaded) -> AddedPhoto:
    """Adds a file that a scan found. The reply is 409 if a user deleted this picture from this id."""
    photo_id = check_id(upload.fields.get("id", b"").decode(errors="surrogateescape"))
    with validating():
        record = _RECORD.validate_json(upload.fields.get("record", b"{}"))
        details = _DETAILS.validate_json(upload.fields.get("details", b"null"))
    return await library.add(name, Addition(upload.image, photo_id, file=record, details=details))


@router.patch("/{name}/files")
async def change_files(library: ReadyLibrary, name: Name, changes: ScanChanges) -> FilePage:
    """Applies a scan's changes in one transaction, and returns what is then stored under their ids."""
    return FilePage(await library.change_files(name, changes.parse()), None)


@router.get("/{name}/unreadable")
async def list_unreadable(services: ReadyServices, name: Name, limit: _Limit = 100) -> UnreadableFiles:
    """Lists what the served folder holds that could not be indexed, in order of path."""
    if not (folder := services.folder_of(name)):
        await services.library.collection(name)
        return UnreadableFiles(files=[], count=0, skipped={})
    causes, root = sorted(folder.sync.tally.causes.items()), folder.sync.tree.root
    files = [
        UnreadableFile(path=escape_path(os.path.relpath(path, root)), cause=escape_path(cause))
        for path, cause in causes[:limit]
    ]
    return UnreadableFiles(files=files, count=len(causes), skipped=folder.sync.tally.skipped)


@router.get("/{name}/exclusions")
async def list_exclusions(
    library: ReadyLibrary, name: Name, limit: _Limit = 100, cursor: _Cursor = None
) -> FilePage:
    """Lists the files that stay out because their photos were deleted, in order of id."""
    return await library.exclusions(name, limit, cursor)


@router.delete("/{name}/exclusions/{id:path}")
async def admit_file(library: ReadyLibrary, name: Name, photo_id: PhotoId) -> StoredFile:
    """Lets the file in again. The next scan adds it."""
    return await library.admit(name, photo_id)
