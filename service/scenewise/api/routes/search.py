"""Routes that search a collection."""

from datetime import date
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from scenewise.api.dependencies import Name, ReadyLibrary
from scenewise.api.errors import validating
from scenewise.api.parameters import StrictBody
from scenewise.api.uploads import decode_data_uri, read_upload, request_body
from scenewise.domain.checks import MAX_PAGE_SIZE, check_id, check_text
from scenewise.domain.filters import FILTER_EXAMPLE, Filter, parse_filter, read_filter
from scenewise.domain.queries import Answer, SearchOptions, StoredPhoto, Term
from scenewise.errors import InvalidRequest

_MAX_TERMS = 16
_NOT = "What the photos must not show."
router = APIRouter(prefix="/collections", tags=["search"])


class _Options(BaseModel):
    limit: int = Field(10, ge=1, le=MAX_PAGE_SIZE)
    offset: int = Field(0, ge=0, le=10_000)
    min_score: float | None = Field(
        None, ge=-1, le=1, description="Every photo with this cosine or more then matches."
    )
    interpret: bool = Field(True, description="Dates, places, kinds and negations are read from the text.")
    today: date | None = Field(
        None, ge=date(1900, 1, 1), le=date(2200, 1, 1), description='"Yesterday" counts from it.'
    )

    def options(self, only: Filter | None, without: list[str]) -> SearchOptions:
        things = tuple(check_text(thing, "not") for thing in without)
        return SearchOptions(
            self.limit, self.offset, only, self.min_score, things, self.interpret, self.today
        )


class SearchQuery(_Options):
    q: str | None = Field(None, examples=["a dog on a beach"])
    like: str | None = Field(None, description="The id of a photo. That photo is left out of the results.")
    unlike: str | None = Field(None, alias="not", description=_NOT)
    filter: str | None = Field(None, description="A JSON object.", examples=[FILTER_EXAMPLE])

    def parse(self, *pictures: bytes) -> tuple[list[Term], SearchOptions]:
        terms = [Term(picture) for picture in pictures]
        if self.q is not None:
            terms.append(Term(check_text(self.q, "q")))
        if self.like is not None:
            terms.append(Term(StoredPhoto(check_id(self.like, "like"))))
        if not (only := read_filter(self.filter)) and not terms:
            raise InvalidRequest("q: a text is required, unless there is `like` or a filter.", "q")
        return terms, self.options(only, [] if self.unlike is None else [self.unlike])


class SearchTerm(StrictBody):
    """A term has exactly one of `text`, `id` and `image`."""

    text: str | None = Field(None, examples=["a dog on a beach"])
    id: str | None = Field(None, description="The id of a photo in the collection.")
    image: str | None = Field(None, description="A `data:image/...;base64,` URI.")
    weight: float = Field(1, ge=-100, le=100, description="A negative weight steers the search away.")

    def parse(self, param: str) -> Term:
        match self.text, self.id, self.image:
            case str(text), None, None:
                return Term(check_text(text, "terms"), self.weight)
            case None, str(photo_id), None:
                return Term(StoredPhoto(check_id(photo_id, param)), self.weight)
            case None, None, str(uri):
                return Term(decode_data_uri(uri, param), self.weight)
        raise InvalidRequest(f"{param}: give exactly one of text, id and image.", param)


class SearchBody(_Options, StrictBody):
    terms: list[SearchTerm] = Field([], max_length=_MAX_TERMS)
    unlike: str | Annotated[list[str], Field(max_length=_MAX_TERMS)] = Field(
        [], alias="not", description=_NOT
    )
    filter: dict[str, Any] | None = Field(None, examples=[{"objects": "dog"}])

    def parse(self) -> tuple[list[Term], SearchOptions]:
        terms = [term.parse(f"terms[{index}]") for index, term in enumerate(self.terms)]
        if not (only := parse_filter(self.filter)) and not terms:
            raise InvalidRequest("terms: give at least one term, or a filter.", "terms")
        return terms, self.options(only, [self.unlike] if isinstance(self.unlike, str) else self.unlike)


def _documented_parameters() -> list[dict[str, Any]]:
    """The route reads its parameters itself, because FastAPI would inspect their types at every request."""
    return [
        {"name": name, "in": "query", "schema": field, "description": field.get("description", "")}
        for name, field in SearchQuery.model_json_schema()["properties"].items()
    ]


def _documented_body() -> dict[str, Any]:
    """The route takes JSON or a picture, and FastAPI can describe only one kind of body for a route."""
    described = request_body(**SearchQuery.model_json_schema()["properties"])
    as_json = SearchBody.model_json_schema()
    as_json["properties"]["terms"]["items"] = as_json.pop("$defs")["SearchTerm"]
    example = {"terms": [{"text": "a beach"}, {"text": "people", "weight": -0.5}]}
    body = described["requestBody"]
    body["content"] = {"application/json": {"schema": as_json, "example": example}, **body["content"]}
    return described


@router.get("/{name}/search", openapi_extra={"parameters": _documented_parameters()})
async def search(library: ReadyLibrary, name: Name, request: Request) -> Answer:
    """Finds the photos that best match a text or a stored photo. The reply says how the text was read."""
    with validating():
        terms, options = SearchQuery.model_validate(dict(request.query_params)).parse()
    return await library.search(name, terms, options)


@router.post("/{name}/search", openapi_extra=_documented_body())
async def search_by_terms(library: ReadyLibrary, name: Name, request: Request) -> Answer:
    """Searches by weighted terms in JSON, or by an uploaded picture with any of GET's parameters."""
    with validating():
        if request.headers.get("content-type", "").lower().startswith("application/json"):
            for param in request.query_params:
                raise InvalidRequest(f"{param}: a search in JSON takes its parameters in the body.", param)
            terms, options = SearchBody.model_validate_json(await request.body()).parse()
        else:
            upload = await read_upload(request)
            terms, options = SearchQuery.model_validate(upload.fields).parse(upload.image)
    return await library.search(name, terms, options)
