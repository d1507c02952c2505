"""Photos are listed by page. A cursor holds the last photo's sort key, so writes never shift a page."""

import base64
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from scenewise.domain.filters import And, Condition, Filter, Not, OneOf, Or, Range
from scenewise.domain.photos import Page
from scenewise.domain.queries import Found, Order, SearchOptions
from scenewise.errors import InvalidRequest
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.key_sets import as_one_text, read_keys
from scenewise.storage.sql.photo_rows import PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.postings import EVERY_KEY, matching_keys, read_matching
from scenewise.storage.sql.schema import photos
from scenewise.storage.sql.selecting import is_among
from scenewise.storage.sql.snapshot import Snapshot

_Key = Annotated[int, Field(ge=0, lt=2**63)]
_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_BY_DATE = [photos.c.taken, photos.c.key], TypeAdapter(tuple[_Text | None, _Key])
_ORDERS: dict[Order, tuple[list[sa.Column], TypeAdapter[Any]]] = {
    "newest": ([photos.c.key], TypeAdapter(tuple[_Key])),
    "id": ([photos.c.id], TypeAdapter(tuple[_Text])),
    "confidence": ([photos.c.confidence, photos.c.key], TypeAdapter(tuple[float, _Key])),
    "taken": _BY_DATE,
    "taken_asc": _BY_DATE,
}
_UNDATED = photos.c.taken.is_(None)


def read_page(rows: PhotoRows, order: Order, limit: int, cursor: str | None, only: Filter | None) -> Page:
    columns, sort_key = _ORDERS[order]
    try:
        last = sort_key.validate_json(base64.urlsafe_b64decode(cursor + "=="), strict=True) if cursor else ()
    except ValueError as error:
        raise InvalidRequest(f"The cursor is not a next_cursor of the order '{order}'.", "cursor") from error
    found, next_cursor = _in_order(rows, PHOTOS.where(is_among(only)), order, limit + 1, last), None
    if len(found) > limit:
        end = sort_key.dump_json(tuple(found[limit - 1]._mapping[column] for column in columns))
        next_cursor = base64.urlsafe_b64encode(end).decode().rstrip("=")
    return Page(
        list(map(to_photo, found[:limit])), next_cursor, _count(rows, only), count_undated(rows, only)
    )


def read_hits(rows: PhotoRows, options: SearchOptions) -> Found:
    """Answer a search that is only a filter. Every photo that passes is a whole match."""
    keys = sa.select(photos.c.key).where(is_among(options.filter))
    page = _in_order(rows, keys, "taken", options.offset + options.limit)[options.offset :]
    return Found(Snapshot(rows).hits([(row.key, 1.0, "exact") for row in page]), _count(rows, options.filter))


def count_undated(rows: PhotoRows, only: Filter | None) -> int:
    """Count the photos with no date that fail the filter's conditions on dates, and pass its others."""
    parts = _parts(And, only.condition) if only else []
    if not (dated := [part for part in parts if any(map(_needs_a_date, _parts(Or, part)))]):
        return 0
    others = [part for part in parts if part not in dated]
    ways_round = [Or([way for way in _parts(Or, part) if not _needs_a_date(way)]) for part in dated]
    undated = read_keys(rows, as_one_text(EVERY_KEY.where(_UNDATED)))
    return len((undated and undated & read_matching(rows, And([Not(And([*ways_round])), *others]))).keys)


def _parts(kind: type[And | Or], condition: Condition) -> list[Condition]:
    if not isinstance(condition, kind):
        return [condition]
    return [inner for part in condition.parts for inner in _parts(kind, part)]


def _needs_a_date(condition: Condition) -> bool:
    return isinstance(condition, OneOf | Range) and condition.field in ("taken", "month_day")


def _count(rows: PhotoRows, only: Filter | None) -> int:
    if not only:
        return count_photos(rows)
    matching = matching_keys(only.condition).subquery()
    return rows.execute(sa.select(sa.func.count()).select_from(matching)).scalar_one()


def _in_order(rows: PhotoRows, wanted: sa.Select, order: Order, limit: int, last: tuple = ()) -> list[sa.Row]:
    """Return the rows after the sort key `last`. Undated photos are read apart, for the sake of the index."""

    def read(some: sa.Select, columns: list[sa.Column], after: tuple, count: int) -> list[sa.Row]:
        descending = order in ("newest", "taken")
        if after:
            some = some.where(sa.tuple_(*columns) < after if descending else sa.tuple_(*columns) > after)
        some = some.order_by(*(map(sa.desc, columns) if descending else columns))
        return list(rows.execute(some.limit(count))) if count else []

    columns = _ORDERS[order][0]
    if columns[0] is not photos.c.taken:
        return read(wanted, columns, last, limit)
    if last and last[0] is None:
        return read(wanted.where(_UNDATED), columns[1:], last[1:], limit)
    found = read(wanted.where(~_UNDATED), columns, last, limit)
    return found + read(wanted.where(_UNDATED), columns[1:], (), limit - len(found))
