"""Routes that list, read, edit and delete photos."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from scenewise.api.dependencies import IfMatch, Name, PhotoId, ReadyLibrary
from scenewise.api.parameters import StrictBody
from scenewise.domain.checks import MAX_PAGE_SIZE, check_caption, check_id, parse_metadata
from scenewise.domain.filters import FILTER_EXAMPLE, read_filter
from scenewise.domain.photos import Edit, Page, Photo
from scenewise.domain.queries import Order

router = APIRouter(prefix="/collections", tags=["collections"])


class PhotoChanges(StrictBody):
    """A field that is left out stays as it is."""

    caption: str | None = Field(None, description="Null restores the model's.", examples=["Rex at Cascais."])
    metadata: dict[str, Any] | None = Field(None, description="This replaces all the metadata.")
    id: str | None = Field(None, description="No other photo may have the new id.", examples=["rex.jpg"])

    def edit(self, expected: frozenset[str] | None) -> Edit:
        if self.caption is not None:
            check_caption(self.caption)
        if self.metadata is not None:
            compact = json.dumps(self.metadata, ensure_ascii=False, separators=(",", ":"))
            parse_metadata(compact.encode(errors="surrogatepass"))
        restores = self.caption is None and "caption" in self.model_fields_set
        new_id = None if self.id is None else check_id(self.id)
        return Edit(new_id, self.metadata, self.caption, restores, expected)


@router.get("/{name}/images")
async def list_photos(
    library: ReadyLibrary,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
    cursor: Annotated[str | None, Query(description="The last page's `next_cursor`.")] = None,
    filter: Annotated[str | None, Query(description="A JSON object.", examples=[FILTER_EXAMPLE])] = None,
    order: Annotated[Order, Query(description="`confidence` puts the least confident first.")] = "newest",
) -> Page:
    return await library.page(name, order, limit, cursor, read_filter(filter))


@router.get("/{name}/images/{id:path}")
async def get_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, response: Response) -> Photo:
    return _with_etag(await library.get(name, photo_id), response)


@router.patch("/{name}/images/{id:path}")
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


@router.delete("/{name}/images/{id:path}")
async def delete_photo(library: ReadyLibrary, name: Name, photo_id: PhotoId, expected: IfMatch) -> Photo:
    """Deletes the photo with its vector and preview, and returns what it held. Its file stays out."""
    return await library.delete(name, photo_id, expected)
