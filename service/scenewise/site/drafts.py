"""A Draft is the alt text that is proposed for a need, with any reason not to publish it unread."""

import asyncio
import hashlib
import json
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import NamedTuple, TextIO

from scenewise.errors import InvalidRequest, ServiceError
from scenewise.library.interface import Describer, retrying
from scenewise.library.sources import read_file
from scenewise.site import svg
from scenewise.site.gaps import ICON_SIDE
from scenewise.site.needs import Need
from scenewise.site.survey import cause_of
from scenewise_models.errors import InputError
from scenewise_models.results import CaptionOptions


@dataclass(frozen=True)
class Draft:
    need: Need
    text: str = ""
    """With no doubt, an empty text marks the picture as decoration."""
    confidence: float | None = None
    doubt: str = ""


class Caption(NamedTuple):
    text: str
    confidence: float


class Journal:
    """Each caption is appended to a file as it is made, so that no later run makes it again."""

    def __init__(self, file: TextIO, models: str) -> None:
        self._file, self._models = file, models
        self._captions: dict[str, Caption] = {}
        file.seek(0)
        for line in file:
            with suppress(ValueError, TypeError):  # A kill may have cut a line short.
                key, *caption = json.loads(line)
                self._captions[key] = Caption(*caption)

    def _key(self, picture_id: str, options: CaptionOptions) -> str:
        return hashlib.sha256(json.dumps([self._models, picture_id, astuple(options)]).encode()).hexdigest()

    def get(self, picture_id: str, options: CaptionOptions) -> Caption | None:
        return self._captions.get(self._key(picture_id, options))

    def put(self, picture_id: str, options: CaptionOptions, caption: Caption) -> None:
        self._file.write("\n" + json.dumps([self._key(picture_id, options), *caption]))
        self._file.flush()


class Drafter:
    def __init__(
        self,
        library: Describer,
        journal: Journal,
        options: CaptionOptions,
        min_confidence: float,
        max_mb: int,
    ) -> None:
        self._library, self._journal, self._options = library, journal, options
        self._min_confidence, self._max_mb = min_confidence, max_mb
        self._asked: dict[tuple[str, CaptionOptions], asyncio.Task[Caption]] = {}

    async def draft(self, need: Need) -> Draft:
        if need.picture is None:
            return Draft(need, doubt=need.doubt)
        options = replace(self._options, context=need.context if self._options.style == "detailed" else "")
        if (key := (need.picture_id, options)) not in self._asked:
            self._asked[key] = asyncio.create_task(self._caption(need.picture, *key))
        try:
            text, confidence = await self._asked[key]
        except (OSError, InvalidRequest) as error:
            draft = Draft(need, doubt=cause_of(error))
        else:
            draft = Draft(
                need, text, confidence, "The caption is doubtful." * (confidence < self._min_confidence)
            )
        draft = _as_link(draft)
        return replace(draft, doubt=need.doubt or draft.doubt)

    async def _caption(self, picture: Path | bytes, picture_id: str, options: CaptionOptions) -> Caption:
        if caption := self._journal.get(picture_id, options):
            return caption
        data = await asyncio.to_thread(_pixels, picture, picture_id, self._max_mb)
        try:
            described = await retrying(self._library.describe, data, options)
        except InvalidRequest as error:
            if error.param in vars(options):  # The picture is not at fault, so every other would fail too.
                raise ServiceError(str(error)) from error
            raise
        self._journal.put(picture_id, options, caption := Caption(described.caption, described.confidence))
        return caption


def _as_link(draft: Draft) -> Draft:
    """A picture that is all that a link holds must say where the link leads, as a logo's words do."""
    title = draft.need.destination
    if title and draft.doubt:
        return Draft(draft.need, title)
    if title and title.casefold() not in draft.text.casefold():
        return replace(draft, text=f"{title}{' ' if title[-1] in '.:?!' else ': '}{draft.text}")
    if draft.need.leads_away and '"' not in draft.text and not draft.doubt:
        return replace(
            draft, doubt="It is all that a link holds, so its text should say where the link leads."
        )
    return draft


def _pixels(picture: Path | bytes, picture_id: str, max_mb: int) -> bytes:
    """Return a file that the models can read, unless it shows too little to describe."""
    from scenewise_models.pictures.decoding import decode

    data = picture if isinstance(picture, bytes) else read_file(picture, max_mb)
    if hashlib.sha256(data).hexdigest() != picture_id:
        raise InvalidRequest("Its file changed during the run.")
    data = svg.render(data) if svg.is_svg(data) else data
    try:
        decoded = decode(data)
    except InputError as error:
        raise InvalidRequest(str(error)) from error
    if max(decoded.width, decoded.height) < ICON_SIDE or min(decoded.width, decoded.height) < 8:
        raise InvalidRequest("It is too small to describe, so it is probably an icon or decoration.")
    if (decoded.pixels == decoded.pixels[0, 0]).all():
        raise InvalidRequest("It is all of one colour, so it is probably decoration.")
    return data
