"""Photos are listed by page. A cursor holds the last photo's sort key, so writes never shift a page."""

import base64
import zlib
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from scenewise.domain.filters import And, Condition, Filter, Not, OneOf, Or, Range, all_of, showing
from scenewise.domain.photos import Page
from scenewise.domain.queries import Found, Order, SearchOptions
from scenewise.errors import InvalidRequest
from scenewise.storage.sql.counts import count_by_month, count_photos
from scenewise.storage.sql.key_sets import as_one_text, read_keys
from scenewise.storage.sql.photo_rows import PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.postings import EVERY_KEY, matching_keys, read_matching
from scenewise.storage.sql.schema import photos
from scenewise.storage.sql.selecting import is_among, keys_passing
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
_MANY_MATCHES = 10_000
"""With more matches than this, a later page neither counts them nor reads them all."""
_LARGE_COLLECTION, _MOST_TESTED = 1_000_000, 20_000
"""In a large collection, a search stops counting once it has put this many photos to its filter."""
_LARGEST_WINDOW = 4096


class _Counts(NamedTuple):
    """A cursor carries these after a dot. The digest tells which filter they belong to."""

    digest: _Key
    matches: _Key
    undated: _Key


_COUNTS = TypeAdapter(_Counts)


def read_page(rows: PhotoRows, order: Order, limit: int, cursor: str | None, only: Filter | None) -> Page:
    sort_key = _ORDERS[order][1]
    position, _, carried = (cursor or "").partition(".")
    try:
        last = _decode(sort_key, position) if cursor else ()
        counts = _decode(_COUNTS, carried) if carried else None
    except ValueError as error:
        raise InvalidRequest(f"The cursor is not a next_cursor of the order '{order}'.", "cursor") from error
    digest = zlib.crc32(ascii(only and only.condition).encode())
    if counts is None or counts.digest != digest:
        counts = _Counts(digest, _count(rows, only), count_undated(rows, only))

    wanted, carried = PHOTOS.where(is_among(only)), ""
    if only and counts.matches > _MANY_MATCHES:
        carried = "." + _encode(_COUNTS, counts)
        # Testing a photo costs more than reading a match, so the walk gives up well before it would lose.
        if keys := _walk(rows, only, order, limit + 1, last, counts.matches // 8):
            wanted = PHOTOS.where(photos.c.key.in_(keys[: limit + 1]))
    found, next_cursor = _in_order(rows, wanted, order, limit + 1, last), None
    if len(found) > limit:
        next_cursor = _encode(sort_key, _sort_key(found[limit - 1], order)) + carried
    return Page(list(map(to_photo, found[:limit])), next_cursor, counts.matches, counts.undated)


def read_hits(rows: PhotoRows, options: SearchOptions) -> Found:
    """Answer a search that is only a filter. Every photo that passes is a whole match."""
    only = all_of(options.filter, *(Filter(Not(showing(thing)), source=None) for thing in options.without))
    end, keys = options.offset + options.limit, None
    if only and count_photos(rows) > _LARGE_COLLECTION:
        keys = _walk(rows, only, "taken", end + 1, (), _MOST_TESTED)
    if keys:
        total, is_exact = len(keys), False
    else:
        keys = [
            row.key for row in _in_order(rows, sa.select(photos.c.key).where(is_among(only)), "taken", end)
        ]
        total, is_exact = _count(rows, only), True
    hits = Snapshot(rows).hits([(key, 1.0, "exact") for key in keys[options.offset : end]])
    return Found(hits, total, is_exact)


def count_undated(rows: PhotoRows, only: Filter | None) -> int:
    """Count the photos with no date that fail the filter's conditions on dates, and pass its others."""
    parts = _parts(And, only.condition) if only else []
    if not (dated := [part for part in parts if any(map(_needs_a_date, _parts(Or, part)))]):
        return 0
    others = [part for part in parts if part not in dated]
    ways_round = [Or([way for way in _parts(Or, part) if not _needs_a_date(way)]) for part in dated]
    if any(not ways.parts for ways in ways_round):  # No undated photo passes, so only the others matter.
        if not others:
            return count_by_month(rows).get(None, 0)
        left_out = And(others)
    else:
        left_out = And([Not(And([*ways_round])), *others])
    if count_photos(rows) > _LARGE_COLLECTION:
        latest = EVERY_KEY.where(_UNDATED).order_by(photos.c.key.desc()).limit(_MOST_TESTED)
        return len(keys_passing(rows, left_out, rows.execute(latest).scalars()))
    undated = read_keys(rows, as_one_text(EVERY_KEY.where(_UNDATED)))
    return len((undated and undated & read_matching(rows, left_out)).keys)


def _encode(adapter: TypeAdapter, values: tuple) -> str:
    return base64.urlsafe_b64encode(adapter.dump_json(values)).decode().rstrip("=")


def _decode(adapter: TypeAdapter, text: str) -> Any:
    return adapter.validate_json(base64.urlsafe_b64decode(text + "=="), strict=True)


def _sort_key(row: sa.Row, order: Order) -> tuple:
    return tuple(row._mapping[column] for column in _ORDERS[order][0])


def _walk(rows: PhotoRows, only: Filter, order: Order, needed: int, last: tuple, most: int) -> list[int]:
    """Put the photos to the filter in order, and return at least `needed` keys that pass.

    Return none if that would take more than `most` photos, or if the collection ends first.
    """
    every, passed, size = EVERY_KEY.add_columns(*set(_ORDERS[order][0]) - {photos.c.key}), [], 4 * needed
    while most > 0 and (window := _in_order(rows, every, order, min(size, _LARGEST_WINDOW), last)):
        keys = [row.key for row in window]
        matching = keys_passing(rows, only.condition, keys)
        passed += [key for key in keys if key in matching]
        if len(passed) >= needed:
            return passed
        last, most, size = _sort_key(window[-1], order), most - len(window), 4 * size
    return []


def _parts(kind: type[And | Or], condition: Condition) -> list[Condition]:
    if not isinstance(condition, kind):
        return [condition]
    return [inner for part in condition.parts for inner in _parts(kind, part)]


def _needs_a_date(condition: Condition) -> bool:
    return isinstance(condition, OneOf | Range) and condition.field in ("taken", "month_day")


def _count(rows: PhotoRows, only: Filter | None) -> int:
    if not only:
        return count_photos(rows)
    parts = _parts(And, only.condition)
    unwanted = [part.part for part in parts if isinstance(part, Not)]
    is_negative = 0 < len(unwanted) == len(parts)  # Then only the photos that it leaves out are read.
    counted = matching_keys(Or(unwanted) if is_negative else only.condition).subquery()
    count = rows.execute(sa.select(sa.func.count()).select_from(counted)).scalar_one()
    return count_photos(rows) - count if is_negative else count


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
