"""Routes that match texts and pictures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import APIRouter, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError

from scenewise.api import search_schemas as schemas
from scenewise.api.collection_routes import Name
from scenewise.api.dependencies import ReadyInference, ReadyLibrary
from scenewise.api.uploads import read_parts, read_upload, request_body, single

router = APIRouter(tags=["search"])


def _search_parameters() -> dict[str, Any]:
    """The route reads these itself: FastAPI would inspect each one's type anew for every request."""
    fields = schemas.SearchQuery.model_json_schema()["properties"]
    return {
        "parameters": [
            {"name": name, "in": "query", "schema": field, "description": field.get("description", "")}
            for name, field in fields.items()
        ]
    }


def _search_body() -> dict[str, Any]:
    """FastAPI describes one kind of body a route, and this route takes JSON or a picture."""
    described = request_body(**schemas.SearchQuery.model_json_schema()["properties"])
    as_json = schemas.SearchBody.model_json_schema()
    as_json["properties"]["terms"]["items"] = as_json.pop("$defs")["SearchTerm"]
    example = {"terms": [{"text": "a beach"}, {"text": "people", "weight": -0.5}]}
    body = described["requestBody"]
    body["content"] = {"application/json": {"schema": as_json, "example": example}, **body["content"]}
    return described


@contextmanager
def _validating() -> Iterator[None]:
    """Reports a fault as FastAPI does for the bodies that it reads itself."""
    try:
        yield
    except ValidationError as error:
        faults = [{**fault, "loc": ("body", *fault["loc"])} for fault in error.errors(include_input=False)]
        raise RequestValidationError(faults) from error


@router.get("/collections/{name}/search", openapi_extra=_search_parameters())
async def search(library: ReadyLibrary, name: Name, request: Request) -> schemas.SearchReply:
    """The photos that best match a text or a stored photo. A plain text's weak matches are left out."""
    with _validating():
        asked = schemas.SearchQuery.model_validate(dict(request.query_params))
    hits = await library.search(name, asked.terms(), asked.scope())
    return schemas.SearchReply.model_validate({"results": hits})


@router.post("/collections/{name}/search", openapi_extra=_search_body())
async def search_by_terms(library: ReadyLibrary, name: Name, request: Request) -> schemas.SearchReply:
    """By weighted terms in JSON, or by an uploaded picture with any of GET's parameters."""
    with _validating():
        if request.headers.get("content-type", "").lower().startswith("application/json"):
            body = schemas.SearchBody.model_validate_json(await request.body())
            terms, scope = body.terms(), body.scope()
        else:
            upload = await read_upload(request)
            asked = schemas.SearchQuery.model_validate(upload.fields)
            terms, scope = asked.terms(upload.image), asked.scope()
    return schemas.SearchReply.model_validate({"results": await library.search(name, terms, scope)})


@router.post(
    "/rankings", openapi_extra=request_body(**schemas.RankingQuery.model_json_schema()["properties"])
)
async def rank_texts(inference: ReadyInference, request: Request) -> schemas.RankingReply:
    """Orders texts by how well each fits a picture. Send one `text` for each."""
    parts = await read_parts(request)
    with _validating():
        texts = schemas.RankingQuery.model_validate({"text": parts.pop("text", [])}).text
    picture = (await inference.describe(single(parts).image, None)).vector
    ranked = [
        schemas.RankedText(index=index, text=texts[index], score=float(vector @ picture))
        for index, vector in enumerate(await inference.embed(texts))
    ]
    return schemas.RankingReply(results=sorted(ranked, key=lambda one: -one.score))
