"""The values that a route can ask for. Each is async, because FastAPI runs any other kind in a thread."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Header, Path, Query, Request, params

from scenewise.api.uploads import Upload, read_upload
from scenewise.domain.checks import check_id, check_name
from scenewise.domain.filters import FILTER_EXAMPLE, Filter, read_filter
from scenewise.errors import Unavailable
from scenewise.library.folder.watcher import FolderWatcher
from scenewise.library.local import LocalLibrary
from scenewise.library.originals import Originals
from scenewise.pipeline.batching import Priority
from scenewise.settings import ApiKey


@dataclass(frozen=True)
class Services:
    library: LocalLibrary
    folder: FolderWatcher | None
    originals: Originals | None = None

    def folder_of(self, collection: str) -> FolderWatcher | None:
        return self.folder if self.folder and self.folder.collection == collection else None


async def _services(request: Request) -> Services:
    loading: Future[Services] = request.app.state.services
    if not loading.done() or loading.exception():
        raise Unavailable("The models are still loading; the server's log shows progress. Wait for /readyz.")
    return loading.result()


async def _library(request: Request) -> LocalLibrary:
    return (await _services(request)).library


async def _key(request: Request) -> ApiKey:
    """If the server has no keys, every caller has all rights."""
    return getattr(request.state, "key", ApiKey(""))


async def _name(name: Annotated[str, Path(examples=["holiday"])]) -> str:
    return check_name(name)


async def _id(id: Annotated[str, Path(examples=["2024/lisbon/beach.jpg"])]) -> str:
    return check_id(id)


async def _filter(
    filter: Annotated[str | None, Query(description="A JSON object.", examples=[FILTER_EXAMPLE])] = None,
) -> Filter | None:
    return read_filter(filter)


async def _versions(
    if_match: Annotated[list[str] | None, Header(description="The ETag of the photo as last read.")] = None,
) -> frozenset[str] | None:
    return None if "*" in (tags := _tags(if_match or ["*"])) else tags


async def _held_versions(
    if_none_match: Annotated[list[str] | None, Header(description="The ETag of the copy at hand.")] = None,
) -> frozenset[str]:
    return _tags(if_none_match or [])


def _tags(headers: list[str]) -> frozenset[str]:
    """A proxy that compresses replies marks their tags as weak with `W/`, so that is ignored."""
    return frozenset(tag.strip().removeprefix("W/").strip('"') for tag in ",".join(headers).split(","))


def room_for(priority: Priority) -> list[params.Depends]:
    """Return a route's `dependencies` that refuse a request while the queue is full, before its upload."""

    async def check(request: Request) -> None:
        (await _library(request)).inference.check_room(priority)

    return [Depends(check)]


CallersKey = Annotated[ApiKey, Depends(_key)]
ReadyServices = Annotated[Services, Depends(_services)]
ReadyLibrary = Annotated[LocalLibrary, Depends(_library)]
Uploaded = Annotated[Upload, Depends(read_upload)]
IfMatch = Annotated[frozenset[str] | None, Depends(_versions)]
IfNoneMatch = Annotated[frozenset[str], Depends(_held_versions)]
Only = Annotated[Filter | None, Depends(_filter)]
Name = Annotated[str, Depends(_name)]
PhotoId = Annotated[str, Depends(_id)]
