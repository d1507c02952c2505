"""What a route can ask for. All are async, because FastAPI sends any other kind to a thread."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request, params

from scenewise.api.uploads import Upload, read_upload
from scenewise.batching import Priority
from scenewise.errors import Unavailable
from scenewise.folder.indexer import Indexer
from scenewise.inference import Inference
from scenewise.keys import ApiKey
from scenewise.library import Library


@dataclass(frozen=True)
class Services:
    inference: Inference
    library: Library


def _services(request: Request) -> Services:
    loading: Future[Services] = request.app.state.services
    if not loading.done() or loading.exception():
        raise Unavailable("The models are still loading; the server's log shows progress. Wait for /readyz.")
    return loading.result()


async def _inference(request: Request) -> Inference:
    return _services(request).inference


async def _library(request: Request) -> Library:
    return _services(request).library


async def _folder(request: Request) -> Indexer | None:
    return request.app.state.folder


async def _key(request: Request) -> ApiKey:
    """With no key set, everybody has all rights."""
    return getattr(request.state, "key", ApiKey(""))


def room_for(priority: Priority) -> list[params.Depends]:
    """As a route's `dependencies`, this refuses an overload before the upload is read."""

    async def check(request: Request) -> None:
        _services(request).inference.check_room(priority)

    return [Depends(check)]


CallersKey = Annotated[ApiKey, Depends(_key)]
ServedFolder = Annotated[Indexer | None, Depends(_folder)]
ReadyInference = Annotated[Inference, Depends(_inference)]
ReadyLibrary = Annotated[Library, Depends(_library)]
Uploaded = Annotated[Upload, Depends(read_upload)]
