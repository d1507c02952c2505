"""The bodies of requests and replies, with the examples that /docs shows."""

import base64
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from scenewise.batching import QueueCounts
from scenewise.errors import InvalidRequest

MODEL_NAME = "scenewise"
MAX_TEXT_LENGTH = 4096
MAX_INPUTS = 2048


def _check_text(text: str) -> str:
    if not text.strip():
        raise ValueError("the text is empty")
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"the text is longer than {MAX_TEXT_LENGTH} characters")
    text.encode()  # Half a surrogate pair raises a ValueError.
    return text


Text = Annotated[str, AfterValidator(_check_text)]
CaptionText = Annotated[str, Field(examples=["A man riding a horse on a beach."])]
Confidence = Annotated[
    float, Field(description="The estimated chance that the caption is good.", examples=[0.42])
]


class Reply(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class ErrorDetail(Reply):
    message: str = Field(examples=["There is no collection named 'holiday'. Adding a photo creates it."])
    type: str = Field(examples=["invalid_request_error"])
    param: str | None = Field(examples=["name"])
    code: str = Field(examples=["not_found"])


class ErrorReply(Reply):
    error: ErrorDetail


class Health(Reply):
    status: Literal["ok"] = "ok"


class FolderProgress(Reply):
    collection: str = Field(examples=["photos"])
    indexed: int = Field(examples=[310])
    total: int = Field(examples=[1250])


class Status(Reply):
    device: str = Field(examples=["cpu"])
    precision: str = Field(examples=["int8"])
    search_id: str
    caption_id: str
    search_floor: float
    dimensions: int = Field(examples=[768])
    pictures_at_once: int = Field(description="How many to send at a time to keep it busy.", examples=[4])
    folder: FolderProgress | None = Field(description="Of `scenewise serve FOLDER`.")
    queues: dict[str, QueueCounts]
    cache_hits: int
    cache_misses: int


class SceneObject(Reply):
    label: str = Field(examples=["person"])
    score: float = Field(examples=[0.81])
    box: tuple[float, float, float, float] = Field(
        description="x1, y1, x2, y2 in the pixels of the upright picture.", examples=[[212, 64, 371, 330]]
    )


class SceneRelation(Reply):
    subject: int = Field(description="An index into `objects`.", examples=[0])
    predicate: str = Field(examples=["ride"])
    object: int = Field(description="An index into `objects`.", examples=[1])
    score: float = Field(examples=[0.77])


class Candidate(Reply):
    caption: CaptionText
    confidence: Confidence


class CaptionReply(Candidate):
    candidates: list[Candidate] = Field(description="Best first, beginning with `caption`.")


class SceneGraph(Reply):
    objects: list[SceneObject]
    relations: list[SceneRelation]


class SceneReply(SceneGraph, CaptionReply):
    attention: list[list[float]] = Field(
        description="Where asked for: for each word of `caption`, a weight for each of `objects`.",
        examples=[[]],
    )


class EmbeddingsRequest(BaseModel):
    model: str = Field(examples=[MODEL_NAME])
    input: str | list[str] = Field(
        description="Each input is a text or a `data:image/...;base64,` URI.", examples=["a dog on a beach"]
    )
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: int | None = Field(None, description="If given, the model's own size.", examples=[768])

    @field_validator("input", mode="before")
    @classmethod
    def _only_strings(cls, given: object) -> object:
        items = given if isinstance(given, list) else [given]
        if not 1 <= len(items) <= MAX_INPUTS:
            raise ValueError(f"send from 1 to {MAX_INPUTS} inputs")
        if not all(isinstance(item, str) for item in items):
            raise ValueError("send text or data:image URIs; token ids belong to another model's tokenizer")
        return given

    def inputs(self) -> list[str | bytes]:
        """Texts, and the files in the data URIs."""
        parsed: list[str | bytes] = []
        for index, item in enumerate([self.input] if isinstance(self.input, str) else self.input):
            try:
                parsed.append(file_in(item) if item[:11].lower() == "data:image/" else _check_text(item))
            except ValueError as error:
                raise InvalidRequest(f"input[{index}]: {error}.", f"input[{index}]") from error
        return parsed


def file_in(uri: str) -> bytes:
    header, _, payload = uri.partition(",")
    if not header.lower().endswith(";base64"):
        raise ValueError("a picture must be sent as data:image/...;base64,...")
    try:
        return base64.b64decode(payload)
    except ValueError as error:
        raise ValueError("the data URI is not valid base64") from error


class Embedding(Reply):
    object: Literal["embedding"] = "embedding"
    index: int
    embedding: list[float] | str = Field(
        description="A unit vector; in base64, little-endian float32.", examples=[[0.012, -0.034]]
    )


class Usage(Reply):
    """Present for OpenAI's clients. Tokens are not counted."""

    prompt_tokens: int = 0
    total_tokens: int = 0


class EmbeddingsReply(Reply):
    object: Literal["list"] = "list"
    data: list[Embedding]
    model: str = MODEL_NAME
    usage: Usage = Usage()


class Model(Reply):
    id: str = MODEL_NAME
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = MODEL_NAME


class ModelList(Reply):
    object: Literal["list"] = "list"
    data: list[Model]
