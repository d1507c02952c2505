"""Routes that report on the server itself."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from scenewise.api.dependencies import CallersKey, ReadyServices
from scenewise.domain.work import Progress
from scenewise.pipeline.batching import QueueCounts

router, unversioned_router = APIRouter(tags=["health"]), APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class FolderProgress(BaseModel):
    collection: str
    indexed: int
    total: int = Field(description="The pictures that can be indexed, so not the unreadable or excluded.")
    unreadable: int = Field(description="The collection's route `unreadable` lists them.")
    excluded: int = Field(description="Files that stay out because their photos were deleted.")
    missing: int = Field(description="Photos whose folder or drive is away.")
    skipped: dict[str, int] = Field(examples=[{"video": 12, "raw": 3}])
    up_to_date: bool = Field(description="Every change that was seen has been applied.")
    notified: bool = Field(description="If this is false, only rescans find changes.")
    error: str | None = Field(description="Why indexing has stopped. It is tried again.")


class Status(BaseModel):
    device: str = Field(examples=["cpu"])
    precision: str = Field(examples=["int8"])
    search_id: str
    caption_id: str
    search_floor: float
    dimensions: int = Field(examples=[768])
    pictures_at_once: int = Field(description="Send this many at a time to keep it busy.", examples=[4])
    folder: FolderProgress | None = Field(description="The progress of `scenewise serve FOLDER`.")
    background: list[Progress] = Field(description="The slow work on stored photos that is unfinished.")
    queues: dict[str, QueueCounts]
    cache_hits: int
    cache_misses: int


@unversioned_router.get("/healthz")
async def alive() -> Health:
    return Health()


@unversioned_router.get("/readyz")
async def ready(_: ReadyServices) -> Health:
    """Answers 200 once the models are warm, and 503 before."""
    return Health()


@unversioned_router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/status")
async def status(services: ReadyServices, key: CallersKey) -> Status:
    """Returns the models and the device in use, and counts since the server started."""
    inference, progress = services.library.inference, None
    if (folder := services.folder) and key.covers(folder.collection):
        progress = FolderProgress(
            collection=folder.collection,
            **vars(folder.sync.tally),
            up_to_date=not (folder.is_busy or folder.error),
            notified=folder.is_notified,
            error=folder.error,
        )
    return Status(
        device=inference.engine.device,
        precision=inference.engine.precision,
        search_id=inference.engine.search_id,
        caption_id=inference.engine.caption_id,
        search_floor=inference.engine.search_floor,
        dimensions=inference.engine.dimensions,
        pictures_at_once=inference.max_in_flight,
        folder=progress,
        background=[one for one in await services.library.backlog.progress() if key.covers(one.collection)],
        queues=inference.queue_counts(),
        cache_hits=inference.cache_hits,
        cache_misses=inference.cache_misses,
    )
