"""Routes that run a model and store nothing."""

import base64
from typing import Any

from fastapi import APIRouter

from scenewise.api import schemas
from scenewise.api.caption_options import Options
from scenewise.api.dependencies import CallersKey, ReadyInference, ServedFolder, Uploaded, room_for
from scenewise.api.uploads import request_body
from scenewise.batching import Priority
from scenewise.errors import InvalidRequest, NotFound
from scenewise_models.results import Scene

router = APIRouter(tags=["models"])


@router.post("/captions", openapi_extra=request_body(), dependencies=room_for(Priority.INTERACTIVE))
async def caption(inference: ReadyInference, upload: Uploaded, options: Options) -> schemas.CaptionReply:
    """One English sentence about a picture."""
    return schemas.CaptionReply.model_validate(_reply(await inference.describe(upload.image, options)))


@router.post("/scenes", openapi_extra=request_body(), dependencies=room_for(Priority.INTERACTIVE))
async def scene(inference: ReadyInference, upload: Uploaded, options: Options) -> schemas.SceneReply:
    """A picture's caption, its objects and the relations between them."""
    return schemas.SceneReply.model_validate(_reply(await inference.describe(upload.image, options)))


def _reply(scene: Scene) -> dict[str, Any]:
    candidates = [{"caption": one.text, "confidence": one.confidence} for one in scene.captions]
    return vars(scene) | candidates[0] | {"candidates": candidates, "attention": scene.captions[0].attention}


@router.post("/embeddings")
async def embeddings(inference: ReadyInference, body: schemas.EmbeddingsRequest) -> schemas.EmbeddingsReply:
    """Unit vectors of texts and pictures, in one space. OpenAI's clients work unchanged."""
    if body.model != schemas.MODEL_NAME:
        raise NotFound(f"The only model here is '{schemas.MODEL_NAME}'.", "model")
    if body.dimensions not in (None, inference.engine.dimensions):
        raise InvalidRequest(
            f"Vectors have {inference.engine.dimensions} dimensions, and no other size.", "dimensions"
        )
    packed = body.encoding_format == "base64"
    return schemas.EmbeddingsReply(
        data=[
            schemas.Embedding(
                index=index,
                embedding=base64.b64encode(vector.astype("<f4").tobytes()).decode()
                if packed
                else vector.tolist(),
            )
            for index, vector in enumerate(await inference.embed(body.inputs()))
        ]
    )


@router.get("/models")
async def list_models() -> schemas.ModelList:
    return schemas.ModelList(data=[schemas.Model()])


@router.get("/status")
async def status(inference: ReadyInference, folder: ServedFolder, key: CallersKey) -> schemas.Status:
    """The models and device in use, and counts since the start."""
    engine, progress = inference.engine, None
    if folder and key.covers(folder.collection):
        total = len(folder.files)
        progress = schemas.FolderProgress(
            collection=folder.collection, indexed=total - folder.pending, total=total
        )
    return schemas.Status(
        device=engine.device,
        precision=engine.precision,
        search_id=engine.search_id,
        caption_id=engine.caption_id,
        search_floor=engine.search_floor,
        dimensions=engine.dimensions,
        pictures_at_once=inference.window,
        folder=progress,
        queues=inference.queue_counts(),
        cache_hits=inference.cache_counts.hits,
        cache_misses=inference.cache_counts.misses,
    )
