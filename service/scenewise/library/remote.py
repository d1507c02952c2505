"""A RemoteLibrary uses a running server's collections and models, through the HTTP API."""

import asyncio
import base64
import json
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import TypeAdapter
from pydantic_core import to_json

from scenewise import errors
from scenewise.domain.duplicates import Duplicates
from scenewise.domain.files import FileChanges, FilePage, StoredFile
from scenewise.domain.filters import Filter
from scenewise.domain.photos import AddedPhoto, Addition, Description, Edit, Page, Photo
from scenewise.domain.queries import Answer, Order, SearchOptions, StoredPhoto, Term
from scenewise.domain.words import SetAside, SetAsidePage
from scenewise.domain.work import Progress
from scenewise.library.interface import retrying
from scenewise.library.originals import Originals
from scenewise_models.results import USUAL_CAPTION, CaptionOptions

Reply = TypeVar("Reply")
_ERRORS = {kind.code: kind for kind in errors.ServiceError.__subclasses__()} | {"too_large": errors.TooLarge}
_adapter: Any = cache(TypeAdapter)


class RemoteLibrary:
    def __init__(self, url: str, api_key: str | None) -> None:
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        # Loading the certificates is slow, so plain HTTP gets a context that trusts nobody.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True
        try:
            self._http = httpx.AsyncClient(base_url=url, headers=headers, timeout=300, verify=verify)
        except httpx.InvalidURL as error:
            raise errors.StartupError(f"{error}. Give --url as http://HOST:PORT.") from error

    async def aclose(self) -> None:
        await self._http.aclose()

    async def pictures_at_once(self) -> int:
        return (await self._call(dict, "GET", "status"))["pictures_at_once"]

    async def caption_id(self) -> str:
        return (await self._call(dict, "GET", "status"))["caption_id"]

    async def describe(self, image: bytes, options: CaptionOptions) -> Description:
        params = {
            name: value for name, value in vars(options).items() if value != getattr(USUAL_CAPTION, name)
        }
        return await self._call(Description, "POST", "scenes", files={"image": image}, params=params)

    async def add(self, collection: str, addition: Addition) -> AddedPhoto:
        if addition.file:
            fields = {"record": to_json(addition.file), "details": to_json(addition.details)}
            form = {"files": {"image": addition.image}, "data": {"id": addition.id, **fields}}
            return await self._call(AddedPhoto, "POST", f"collections/{collection}/files", **form)
        metadata = None if addition.metadata is None else json.dumps(addition.metadata)
        given = _given(id=addition.id, metadata=metadata, caption=addition.caption, taken=addition.taken)
        form = {"files": {"image": addition.image}, "data": given}
        return await self._call(AddedPhoto, "POST", f"collections/{collection}/images", **form)

    async def get(self, collection: str, photo_id: str) -> Photo:
        return await self._call(Photo, "GET", f"collections/{collection}/images/{photo_id}")

    async def edit(self, collection: str, photo_id: str, edit: Edit) -> Photo:
        body = {"caption": None} if edit.restore_caption else {}
        body |= _given(id=edit.id, metadata=edit.metadata, caption=edit.caption)
        return await self._call(Photo, "PATCH", f"collections/{collection}/images/{photo_id}", json=body)

    async def delete(self, collection: str, photo_id: str) -> Photo:
        return await self._call(Photo, "DELETE", f"collections/{collection}/images/{photo_id}")

    async def page(
        self, collection: str, order: Order, limit: int, cursor: str | None, only: Filter | None = None
    ) -> Page:
        params = _given(order=order, limit=limit, cursor=cursor, filter=only and json.dumps(only.source))
        return await self._call(Page, "GET", f"collections/{collection}/images", params=params)

    async def search(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Answer:
        body = vars(options) | {
            "terms": [_subject(term) | {"weight": term.weight} for term in terms],
            "filter": options.filter and options.filter.source,
            "today": (options.today or date.today()).isoformat(),
        }
        body["not"] = body.pop("without")
        return await self._call(Answer, "POST", f"collections/{collection}/search", json=body)

    async def finish_work(self, collection: str, originals: Originals) -> AsyncIterator[list[Progress]]:
        """The server does the work, and has originals only if it serves their folder."""
        while True:
            status = await retrying(self._call, dict, "GET", "status")
            listed = _adapter(list[Progress]).validate_python(status["background"])
            yield (progress := [one for one in listed if one.collection == collection])
            if not any(one.running for one in progress):
                return
            await asyncio.sleep(0.5)

    async def files(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        params = _given(limit=limit, cursor=cursor)
        return await self._call(FilePage, "GET", f"collections/{collection}/files", params=params)

    async def exclusions(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        params = _given(limit=limit, cursor=cursor)
        return await self._call(FilePage, "GET", f"collections/{collection}/exclusions", params=params)

    async def change_files(self, collection: str, changes: FileChanges) -> list[StoredFile]:
        return (
            await self._call(FilePage, "PATCH", f"collections/{collection}/files", json=asdict(changes))
        ).files

    async def admit(self, collection: str, photo_id: str) -> StoredFile:
        return await self._call(StoredFile, "DELETE", f"collections/{collection}/exclusions/{photo_id}")

    async def set_aside(self, collection: str, limit: int, cursor: str | None) -> SetAsidePage:
        params = _given(limit=limit, cursor=cursor)
        return await self._call(SetAsidePage, "GET", f"collections/{collection}/set-aside", params=params)

    async def restore(self, collection: str, number: int, photo_id: str | None) -> Photo:
        path = f"collections/{collection}/set-aside/{number}/restore"
        return await self._call(Photo, "POST", path, params=_given(id=photo_id))

    async def erase(self, collection: str, number: int) -> SetAside:
        return await self._call(SetAside, "DELETE", f"collections/{collection}/set-aside/{number}")

    async def duplicates(self, collection: str, limit: int, offset: int) -> Duplicates:
        params = {"limit": limit, "offset": offset}
        return await self._call(Duplicates, "GET", f"collections/{collection}/duplicates", params=params)

    async def _call(self, kind: type[Reply], method: str, path: str, **options: Any) -> Reply:
        url = self._http.base_url
        try:
            reply = await self._http.request(method, quote(f"/v1/{path}"), **options)
        except httpx.TransportError as error:
            raise errors.ServiceError(f"Cannot reach {url}: {error!r}. Check --url.") from error
        if reply.status_code == 401:
            raise errors.Unauthorized("The API key is missing or wrong. Set SCENEWISE_API_KEY.")
        with suppress(ValueError, KeyError, TypeError):
            if reply.is_success:
                return _adapter(kind).validate_python(reply.json())
            fault = reply.json()["error"]
            raise _ERRORS.get(fault["code"], errors.ServiceError)(fault["message"], fault["param"])
        # A proxy may answer in the server's place while the server is busy or restarting.
        failure = errors.Unavailable if reply.status_code in (429, 503) else errors.ServiceError
        raise failure(f"{url} answered {reply.status_code}, but not as this scenewise does. Check --url.")


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _subject(term: Term) -> dict[str, Any]:
    if isinstance(term.subject, bytes):
        return {"image": f"data:image/*;base64,{base64.b64encode(term.subject).decode()}"}
    return {"id": term.subject.id} if isinstance(term.subject, StoredPhoto) else {"text": term.subject}
