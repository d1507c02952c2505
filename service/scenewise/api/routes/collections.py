"""Routes on collections as a whole."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from scenewise.api.dependencies import CallersKey, Name, Only, ReadyLibrary
from scenewise.domain.checks import MAX_PAGE_SIZE
from scenewise.domain.duplicates import Duplicates
from scenewise.domain.photos import Collection
from scenewise.domain.timeline import Timeline

router = APIRouter(prefix="/collections", tags=["collections"])


class CollectionList(BaseModel):
    collections: list[Collection]


@router.get("")
async def list_collections(library: ReadyLibrary, key: CallersKey) -> CollectionList:
    return CollectionList(collections=[one for one in await library.collections() if key.covers(one.name)])


@router.get("/{name}")
async def get_collection(library: ReadyLibrary, name: Name) -> Collection:
    """Poll this to learn of changes: `version` is new after every add, edit and delete."""
    return await library.collection(name)


@router.get("/{name}/dates")
async def count_by_date(library: ReadyLibrary, name: Name, only: Only) -> Timeline:
    """Counts the photos by the year and the month in which they were taken."""
    return await library.timeline(name, only)


@router.get("/{name}/duplicates")
async def list_duplicates(
    library: ReadyLibrary,
    name: Name,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)] = 50,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Duplicates:
    """Lists groups of copies of one picture. It first compares, for a few seconds, photos that are new."""
    return await library.duplicates(name, limit, offset)


@router.delete("/{name}")
async def delete_collection(library: ReadyLibrary, name: Name) -> Collection:
    """Deletes the collection with all its photos."""
    return await library.delete_collection(name)
