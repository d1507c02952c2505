"""Routes that describe a picture and store nothing."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from scenewise.api.dependencies import Name, PhotoId, ReadyLibrary, ReadyServices, Uploaded, room_for
from scenewise.api.errors import validating
from scenewise.api.uploads import request_body
from scenewise.domain.checks import MAX_CAPTION_WORDS, MIN_CAPTION_WORDS
from scenewise.errors import InvalidRequest
from scenewise.pipeline.batching import Priority
from scenewise_models.results import (
    DOUBTFUL_BELOW,
    MAX_CONTEXT_LENGTH,
    USUAL_CAPTION,
    CaptionOptions,
    DetectedObject,
    Relation,
    Scene,
    Style,
    Tag,
)

router = APIRouter(tags=["models"], dependencies=room_for(Priority.INTERACTIVE))


class CaptionQuery(BaseModel, str_strip_whitespace=True):
    style: Style = Field("quick", description="detailed takes about a second, and a download at first use.")
    context: str = Field(
        "", max_length=MAX_CONTEXT_LENGTH, description="Words from around the picture, for style=detailed."
    )
    max_words: int | None = Field(
        None, ge=MIN_CAPTION_WORDS, le=MAX_CAPTION_WORDS, description="By default 20, or 30 if detailed."
    )
    candidates: int = Field(USUAL_CAPTION.candidates, ge=1, le=10, description="The most captions to return.")
    beam_width: int = Field(USUAL_CAPTION.beam_width, ge=1, le=30)
    alpha: float | None = Field(None, ge=0, le=1, description="1 is the semantic branch; 0 the spatial one.")
    people: Literal["described", "neutral"] = Field(
        USUAL_CAPTION.people, description='neutral says "person" or "child", and no gendered word.'
    )
    attention: bool = Field(False, description="Makes /v1/scenes return each word's attention weights.")

    def options(self) -> CaptionOptions:
        if self.style == "quick" and self.context:
            raise InvalidRequest("context: it steers only a detailed caption. Add style=detailed.", "context")
        if self.style == "detailed" and self.attention:
            raise InvalidRequest("attention: only a quick caption has attention weights.", "attention")
        return CaptionOptions(**self.model_dump())


class Candidate(BaseModel):
    caption: str = Field(examples=["A man riding a horse on a beach."])
    confidence: float = Field(
        description="The estimated chance that nothing in it is false.", examples=[0.82]
    )


class CaptionReply(Candidate):
    doubtful: bool = Field(description="Its confidence is so low that a person should read it first.")
    candidates: list[Candidate] = Field(description="The best comes first, and is the same as `caption`.")


class SceneReply(CaptionReply, use_attribute_docstrings=True):
    objects: list[DetectedObject]
    relations: list[Relation]
    tags: list[Tag] = Field(description="The names of what it shows, the finest first.")
    kind: str = Field(examples=["photo", "screenshot", "chart"])
    text: str = Field(description="What is written in the picture, line by line.")
    main_words: str = Field(description="Its headline, as a caption may quote it.")
    attention: list[list[float]] = Field(description="If asked for, each word has a weight for each object.")


async def _options(upload: Uploaded, _: Annotated[CaptionQuery, Query()]) -> CaptionOptions:
    """The options may be in the query string or in the form. The second parameter only documents them."""
    with validating():
        given = {name: value.decode(errors="replace") for name, value in upload.fields.items()}
        return CaptionQuery.model_validate_strings(given).options()


Options = Annotated[CaptionOptions, Depends(_options)]


@router.post("/captions", openapi_extra=request_body())
async def caption(library: ReadyLibrary, upload: Uploaded, options: Options) -> CaptionReply:
    """Returns one English sentence about a picture, or with style=detailed one or two."""
    return CaptionReply(**_fields(await library.scene(upload.image, options, whole=False), options))


@router.post("/scenes", openapi_extra=request_body())
async def scene(library: ReadyLibrary, upload: Uploaded, options: Options) -> SceneReply:
    """Returns a picture's caption, its kind, tags and text, its objects and the relations between them."""
    return SceneReply(**_fields(await library.scene(upload.image, options), options))


@router.get("/collections/{name}/captions/{id:path}")
async def suggest_caption(
    services: ReadyServices, name: Name, photo_id: PhotoId, asked: Annotated[CaptionQuery, Query()]
) -> CaptionReply:
    """Captions a stored photo anew, from its original if the served folder has it, or else its preview."""
    library, originals, options = services.library, services.originals, asked.options()
    photo = await library.get(name, photo_id)
    original = await asyncio.to_thread(originals.read, name, photo) if originals else None
    image = original or await library.preview(name, photo_id)
    return CaptionReply(**_fields(await library.scene(image, options, whole=False), options))


def _fields(scene: Scene, options: CaptionOptions) -> dict[str, Any]:
    best = scene.captions[0]
    candidates = [{"caption": one.text, "confidence": one.confidence} for one in scene.captions]
    judged = {"doubtful": best.confidence < DOUBTFUL_BELOW[options.style], "attention": best.attention}
    return vars(scene) | candidates[0] | judged | {"candidates": candidates}
