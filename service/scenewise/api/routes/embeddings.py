"""The routes that OpenAI's clients call."""

import base64
from typing import Annotated, Literal

from fastapi import APIRouter, Path
from pydantic import BaseModel, Field, field_validator

from scenewise.api.dependencies import ReadyLibrary
from scenewise.api.uploads import decode_data_uri
from scenewise.domain.checks import check_text
from scenewise.errors import InvalidRequest, NotFound

MODEL_NAME, MAX_INPUTS = "scenewise", 2048
router = APIRouter(tags=["models"])


class EmbeddingsRequest(BaseModel):
    model: str = Field(examples=[MODEL_NAME])
    input: str | list[str] = Field(
        description="Each input is a text or a `data:image/...;base64,` URI.", examples=["a dog on a beach"]
    )
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: int | None = Field(None, description="Only the model's own size is allowed.", examples=[768])

    @field_validator("input", mode="before")
    @classmethod
    def _only_strings(cls, given: object) -> object:
        items = given if isinstance(given, list) else [given]
        if not 1 <= len(items) <= MAX_INPUTS:
            raise ValueError(f"send from 1 to {MAX_INPUTS} inputs")
        if not all(isinstance(item, str) for item in items):
            raise ValueError("send text or data:image URIs; token ids belong to another model's tokenizer")
        return given


class Embedding(BaseModel):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str = Field(description="A unit vector. In base64 it is little-endian float32.")


class EmbeddingsReply(BaseModel):
    object: Literal["list"] = "list"
    data: list[Embedding]
    model: str = MODEL_NAME
    usage: dict[str, int] = {"prompt_tokens": 0, "total_tokens": 0}


class Model(BaseModel):
    id: str = MODEL_NAME
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = MODEL_NAME


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


@router.post("/embeddings")
async def embeddings(library: ReadyLibrary, body: EmbeddingsRequest) -> EmbeddingsReply:
    """Returns unit vectors of texts and pictures, in one space. OpenAI's clients work unchanged."""
    _check_model(body.model)
    if body.dimensions not in (None, dimensions := library.inference.engine.dimensions):
        raise InvalidRequest(f"Vectors have {dimensions} dimensions, and no other size.", "dimensions")
    items = [body.input] if isinstance(body.input, str) else body.input
    vectors = await library.inference.embed(
        [_parse(item, f"input[{index}]") for index, item in enumerate(items)]
    )
    if body.encoding_format == "base64":
        encoded = [base64.b64encode(vector.astype("<f4").tobytes()).decode() for vector in vectors]
    else:
        encoded = [vector.tolist() for vector in vectors]
    return EmbeddingsReply(data=[Embedding(index=index, embedding=one) for index, one in enumerate(encoded)])


def _check_model(name: str) -> None:
    if name != MODEL_NAME:
        raise NotFound(f"The only model here is '{MODEL_NAME}'.", "model")


def _parse(item: str, param: str) -> str | bytes:
    return decode_data_uri(item, param) if item[:11].lower() == "data:image/" else check_text(item, param)


@router.get("/models")
async def list_models() -> ModelList:
    return ModelList(data=[Model()])


@router.get("/models/{model:path}")
async def get_model(model: Annotated[str, Path(examples=[MODEL_NAME])]) -> Model:
    _check_model(model)
    return Model()
