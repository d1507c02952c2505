"""The bodies of the collections' requests and replies."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from scenewise.api.schemas import Candidate, ErrorDetail, Reply, SceneGraph, Text
from scenewise.api.uploads import parse_metadata
from scenewise.checks import check_id
from scenewise.library import Added
from scenewise.storage.records import Edit

PhotoId = Annotated[str, Field(examples=["2024/lisbon/beach.jpg"])]
Metadata = Annotated[dict[str, Any], Field(examples=[{"album": "Lisbon"}])]


class PhotoSummary(Candidate):
    id: PhotoId
    caption_edited: bool = Field(description="A person wrote `caption`; `confidence` is still the model's.")
    metadata: Metadata
    width: int = Field(examples=[640])
    height: int = Field(examples=[480])
    taken: str | None = Field(description="By the camera's clock.", examples=["2024-07-14T09:30:00"])


class PhotoReply(SceneGraph, PhotoSummary):
    content_hash: str = Field(description="The SHA-256 of the file.")


class AddReply(PhotoReply):
    unchanged: bool = Field(description="The same file was there already, so no model ran.")

    @classmethod
    def of(cls, added: Added) -> "AddReply":
        derived = {"caption_edited": added.photo.caption_edited, "unchanged": added.unchanged}
        return cls.model_validate(vars(added.photo) | derived)


class FailedAdd(Reply):
    id: PhotoId | None
    error: ErrorDetail


class BatchReply(Reply):
    results: list[AddReply | FailedAdd] = Field(description="In the order of the pictures.")


class PhotoPage(Reply):
    images: list[PhotoReply]
    next_cursor: str | None = Field(description="Null on the last page.")
    count: int = Field(description="Of the photos that match, on all pages.", examples=[1250])


def _check_caption(caption: str) -> str:
    if "\0" in caption:
        raise ValueError("the text holds a NUL character")
    return caption


class PhotoChanges(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    caption: Annotated[Text, AfterValidator(_check_caption)] | None = Field(
        None, description="Null restores the model's.", examples=["Rex on the beach at Cascais."]
    )
    metadata: Metadata | None = Field(None, description="Replaces all the metadata.")
    id: PhotoId | None = Field(None, description="A new id, which no other photo may have.")

    def edit(self) -> Edit:
        as_sent = json.dumps(self.metadata, ensure_ascii=False, separators=(",", ":"))
        return Edit(
            id=None if self.id is None else check_id(self.id),
            metadata=None
            if self.metadata is None
            else parse_metadata(as_sent.encode(errors="surrogatepass")),
            caption=self.caption,
            restore_caption=self.caption is None and "caption" in self.model_fields_set,
        )


class CollectionReply(Reply):
    name: str = Field(examples=["holiday"])
    count: int = Field(examples=[1250])
    search_id: str = Field(description="The model that made its vectors.")


class CollectionList(Reply):
    collections: list[CollectionReply]
