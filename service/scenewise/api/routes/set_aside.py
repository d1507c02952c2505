"""Routes that list, restore and erase the captions and metadata that no photo shows at present."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from scenewise.api.dependencies import Name, ReadyLibrary
from scenewise.domain.checks import MAX_PAGE_SIZE, check_id
from scenewise.domain.photos import Photo
from scenewise.domain.words import SetAside, SetAsidePage

router = APIRouter(prefix="/collections", tags=["set aside"])
_Number = Annotated[int, Path(examples=[1])]


@router.get("/{name}/set-aside")
async def list_set_aside(
    library: ReadyLibrary,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 100,
    cursor: Annotated[
        str | None, Query(pattern="^[0-9]{0,18}$", description="The last page's `next_cursor`.")
    ] = None,
) -> SetAsidePage:
    """Lists what people wrote for pictures that were replaced or removed, newest first."""
    return await library.set_aside(name, limit, cursor)


@router.get(
    "/{name}/set-aside/previews/{number}",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
async def get_set_aside_preview(library: ReadyLibrary, name: Name, number: _Number) -> Response:
    """Returns the picture that the words were written for."""
    return Response(await library.set_aside_preview(name, number), media_type="image/jpeg")


@router.post("/{name}/set-aside/{number}/restore")
async def restore_set_aside(
    library: ReadyLibrary,
    name: Name,
    number: _Number,
    id: Annotated[str | None, Query(description="The default is the id that the words came from.")] = None,
) -> Photo:
    """Puts the words on a photo. Any that they displace are set aside in turn."""
    return await library.restore(name, number, None if id is None else check_id(id))


@router.delete("/{name}/set-aside/{number}")
async def erase_set_aside(library: ReadyLibrary, name: Name, number: _Number) -> SetAside:
    """Erases the words and their preview for good."""
    return await library.erase(name, number)
