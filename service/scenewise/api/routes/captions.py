"""Routes that describe a picture and store nothing."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from scenewise.api.dependencies import ReadyLibrary, Uploaded, room_for
from scenewise.api.errors import validating
from scenewise.api.uploads import request_body
from scenewise.domain.checks import MAX_CAPTION_WORDS, MIN_CAPTION_WORDS
from scenewise.pipeline.batching import Priority
from scenewise_models.results import USUAL_CAPTION, CaptionOptions, DetectedObject, Relation, Scene, Tag

router = APIRouter(tags=["models"], dependencies=room_for(Priority.INTERACTIVE))


class CaptionQuery(BaseModel):
    max_words: int = Field(USUAL_CAPTION.max_words, ge=MIN_CAPTION_WORDS, le=MAX_CAPTION_WORDS)
    candidates: int = Field(USUAL_CAPTION.candidates, ge=1, le=10, description="The most captions to return.")
    beam_width: int = Field(USUAL_CAPTION.beam_width, ge=1, le=30)
    alpha: float | None = Field(None, ge=0, le=1, description="1 is the semantic branch; 0 the spatial one.")
    people: Literal["described", "neutral"] = Field(
        USUAL_CAPTION.people, description='neutral says "person" or "child", and no gendered word.'
    )
    attention: bool = Field(False, description="Makes /v1/scenes return each word's attention weights.")


class Candidate(BaseModel):
    caption: str = Field(examples=["A man riding a horse on a beach."])
    confidence: float = Field(
        description="The estimated chance that nothing in it is false.", examples=[0.82]
    )


class CaptionReply(Candidate):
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
        return CaptionOptions(**CaptionQuery.model_validate_strings(given).model_dump())


Options = Annotated[CaptionOptions, Depends(_options)]


@router.post("/captions", openapi_extra=request_body())
async def caption(library: ReadyLibrary, upload: Uploaded, options: Options) -> CaptionReply:
    """Returns one English sentence about a picture."""
    return CaptionReply(
        **_fields(await library.inference.describe_and_read(upload.image, options, whole=False))
    )


@router.post("/scenes", openapi_extra=request_body())
async def scene(library: ReadyLibrary, upload: Uploaded, options: Options) -> SceneReply:
    """Returns a picture's caption, its kind, tags and text, its objects and the relations between them."""
    return SceneReply(**_fields(await library.inference.describe_and_read(upload.image, options)))


def _fields(scene: Scene) -> dict[str, Any]:
    candidates = [{"caption": one.text, "confidence": one.confidence} for one in scene.captions]
    return vars(scene) | candidates[0] | {"candidates": candidates, "attention": scene.captions[0].attention}
