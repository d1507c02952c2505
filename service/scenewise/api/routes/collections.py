"""Routes on collections as a whole."""

from fastapi import APIRouter
from pydantic import BaseModel

from scenewise.api.dependencies import CallersKey, Name, ReadyLibrary
from scenewise.domain.photos import Collection

router = APIRouter(prefix="/collections", tags=["collections"])


class CollectionList(BaseModel):
    collections: list[Collection]


@router.get("")
async def list_collections(library: ReadyLibrary, key: CallersKey) -> CollectionList:
    return CollectionList(collections=[one for one in await library.collections() if key.covers(one.name)])


@router.delete("/{name}")
async def delete_collection(library: ReadyLibrary, name: Name) -> Collection:
    """Deletes the collection with all its photos."""
    return await library.delete_collection(name)
