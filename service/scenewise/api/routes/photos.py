"""Routes that list, read, edit and delete photos."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scenewise.api.dependencies import IfMatch, Name, Only, PhotoId, ReadyLibrary
from scenewise.api.errors import ChangedReply
from scenewise.api.parameters import StrictBody
from scenewise.domain.checks import MAX_PAGE_SIZE, check_caption, check_id, parse_metadata
from scenewise.domain.deletions import Deleted, Deletion
from scenewise.domain.filters import FILTER_EXAMPLE, read_filter
from scenewise.domain.photos import Edit, Page, Photo
from scenewise.domain.queries import Order
from scenewise.errors import InvalidRequest

router = APIRouter(prefix="/collections", tags=["collections"])
_CHANGED: dict[int | str, dict[str, Any]] = {412: {"model": ChangedReply, "description": "It has changed."}}
_ORDERS = "`taken` puts the latest first, `taken_asc` the earliest, and `confidence` the least confident."


class PhotoChanges(StrictBody):
    """A field that is left out stays as it is."""

    caption: str | None = Field(
        None,
        description="Null restores the model's, and an empty text marks the picture as decorative.",
        examples=["Rex at Cascais."],
    )
    expected_caption: str | None = Field(
        None, description="The caption as last read. If the photo has another by now, the reply is 412."
    )
    metadata: dict[str, Any] | None = Field(None, description="This replaces all the metadata.")
    merge_metadata: dict[str, Any] | None = Field(
        None, description="These keys are set, null removes a key, and the other keys stay."
    )
    id: str | None = Field(None, description="No other photo may have the new id.", examples=["rex.jpg"])

    def edit(self, expected: frozenset[str] | None) -> Edit:
        if self.metadata is not None and self.merge_metadata is not None:
            raise InvalidRequest("Send metadata or merge_metadata, not both.", "merge_metadata")
        for name in ("metadata", "merge_metadata"):
            if (given := getattr(self, name)) is not None:
                compact = json.dumps(given, ensure_ascii=False, separators=(",", ":"))
                parse_metadata(compact.encode(errors="surrogatepass"), name)
        return Edit(
            id=None if self.id is None else check_id(self.id),
            metadata=self.metadata,
            caption=self.caption and check_caption(self.caption),
            restore_caption=self.caption is None and "caption" in self.model_fields_set,
            expected_versions=expected,
            expected_caption=self.expected_caption,
            metadata_patch=self.merge_metadata,
        )


class PhotoSelection(StrictBody):
    """Give either `ids` or `filter`."""

    ids: list[str] | None = Field(None, max_length=MAX_PAGE_SIZE, description="Absent ids are passed over.")
    filter: dict[str, Any] | None = Field(None, examples=[json.loads(FILTER_EXAMPLE)])
    expected_count: int | None = Field(
        None, ge=0, description="If another number of photos match, the reply is 412 and none is deleted."
    )
    dry_run: bool = Field(False, description="The photos are only counted.")

    def deletion(self) -> Deletion:
        if self.ids is not None and self.filter is None:
            ids = tuple(check_id(one, "ids") for one in self.ids)
            return Deletion(ids, self.expected_count, self.dry_run)
        # FastAPI's JSON parser lets half a surrogate pair through, and the filter's own does not.
        if self.ids is None and (only := read_filter(json.dumps(self.filter))):
            return Deletion(only, self.expected_count, self.dry_run)
        raise InvalidRequest("Send either ids, or a filter that has a condition.", "filter")


@router.get("/{name}/images")
async def list_photos(
    library: ReadyLibrary,
    name: Name,
    only: Only,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
    cursor: Annotated[str | None, Query(description="The last page's `next_cursor`.")] = None,
    order: Annotated[Order, Query(description=_ORDERS)] = "newest",
) -> Page:
    return await library.page(name, order, limit, cursor, only)


@router.get("/{name}/images/{id:path}")
async def get_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, response: Response) -> Photo:
    return _with_etag(await library.get(name, photo_id), response)


@router.patch("/{name}/images/{id:path}", responses=_CHANGED)
async def edit_photo(
    library: ReadyLibrary,
    name: Name,
    photo_id: PhotoId,
    changes: PhotoChanges,
    expected: IfMatch,
    response: Response,
) -> Photo:
    """Changes the caption, the metadata or the id. An edited caption survives re-adding and re-indexing."""
    return _with_etag(await library.edit(name, photo_id, changes.edit(expected)), response)


def _with_etag(photo: Photo, response: Response) -> Photo:
    response.headers["ETag"] = f'"{photo.version()}"'
    return photo


@router.delete("/{name}/images/{id:path}", responses=_CHANGED)
async def delete_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, expected: IfMatch) -> Photo:
    """Deletes the photo with its vector and preview, and returns what it held. Its file stays out."""
    return await library.delete(name, photo_id, expected)


@router.post("/{name}/delete")
async def delete_photos(library: ReadyLibrary, name: Name, selection: PhotoSelection) -> Deleted:
    """Deletes several photos, each as a single delete does. Other writes go on meanwhile.

    A filter that matches every photo, or any that a person has captioned, needs `expected_count`.
    """
    return await library.delete_photos(name, selection.deletion())
