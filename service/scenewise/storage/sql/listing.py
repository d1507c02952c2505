"""Photos are listed by page. A cursor holds the last photo's sort key, so writes never shift a page."""

import base64
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from scenewise.domain.filters import Filter
from scenewise.domain.photos import Page
from scenewise.domain.queries import Order
from scenewise.errors import InvalidRequest
from scenewise.storage.sql.photo_rows import IN_COLLECTION, PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.postings import EVERY_KEY, matching_keys
from scenewise.storage.sql.schema import photos

_Key = Annotated[int, Field(ge=0, lt=2**63)]
_ORDERS: dict[Order, tuple[list[sa.Column], TypeAdapter[Any]]] = {
    "newest": ([photos.c.key], TypeAdapter(tuple[_Key])),
    "id": ([photos.c.id], TypeAdapter(tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")]])),
    "confidence": ([photos.c.confidence, photos.c.key], TypeAdapter(tuple[float, _Key])),
}


def read_page(rows: PhotoRows, order: Order, limit: int, cursor: str | None, only: Filter | None) -> Page:
    (columns, sort_key), descending = _ORDERS[order], order == "newest"
    matching = matching_keys(only.condition) if only else EVERY_KEY
    wanted = PHOTOS.where(IN_COLLECTION).order_by(*(map(sa.desc, columns) if descending else columns))
    if only:
        wanted = wanted.where(photos.c.key.in_(matching))
    if cursor:
        try:
            last = sort_key.validate_json(base64.urlsafe_b64decode(cursor + "=="), strict=True)
        except ValueError as error:
            message = f"The cursor is not a next_cursor of the order '{order}'."
            raise InvalidRequest(message, "cursor") from error
        wanted = wanted.where(sa.tuple_(*columns) < last if descending else sa.tuple_(*columns) > last)

    found = rows.execute(wanted.limit(limit + 1)).all()
    count = rows.execute(sa.select(sa.func.count()).select_from(matching.subquery())).scalar_one()
    next_cursor = None
    if len(found) > limit:
        end = sort_key.dump_json(tuple(found[limit - 1]._mapping[column] for column in columns))
        next_cursor = base64.urlsafe_b64encode(end).decode().rstrip("=")
    return Page([to_photo(row) for row in found[:limit]], next_cursor, count)
