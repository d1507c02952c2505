"""Routes that score texts against one picture, or one text against a photo's objects."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from scenewise.api.dependencies import Name, PhotoId, ReadyLibrary
from scenewise.api.errors import validating
from scenewise.api.uploads import read_parts, request_body, single
from scenewise.domain.checks import check_text
from scenewise.library.explanation import matching_regions
from scenewise_models.results import DetectedObject

router = APIRouter(tags=["search"])


class RankingQuery(BaseModel):
    text: list[str] = Field(min_length=1, max_length=256)


class RankedText(BaseModel):
    index: int = Field(description="The text's place among those that were sent.")
    text: str = Field(examples=["a dog on a beach"])
    score: float = Field(description="The cosine of the text and the picture.", examples=[0.16])


class RankingReply(BaseModel):
    results: list[RankedText]


class Explanation(BaseModel, use_attribute_docstrings=True):
    regions: list[DetectedObject] = Field(description="Each `score` is the region's cosine with the query.")


@router.post("/rankings", openapi_extra=request_body(**RankingQuery.model_json_schema()["properties"]))
async def rank_texts(library: ReadyLibrary, request: Request) -> RankingReply:
    """Orders texts by how well each fits a picture, best first. Send one `text` for each."""
    parts = await read_parts(request)
    with validating():
        asked = RankingQuery.model_validate({"text": parts.pop("text", [])})
    texts = [check_text(text, "text") for text in asked.text]
    picture = (await library.inference.describe(single(parts).image, None)).vector
    ranked = [
        RankedText(index=index, text=texts[index], score=float(vector @ picture))
        for index, vector in enumerate(await library.inference.embed(texts))
    ]
    return RankingReply(results=sorted(ranked, key=lambda one: -one.score))


@router.get("/collections/{name}/explanations/{id:path}")
async def explain(
    library: ReadyLibrary, name: Name, photo_id: PhotoId, q: Annotated[str, Query(examples=["a dog"])]
) -> Explanation:
    """Orders the photo's objects by how well each one alone matches the query, best first."""
    return Explanation(regions=await matching_regions(library, name, photo_id, check_text(q, "q")))
