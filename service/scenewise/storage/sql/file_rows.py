"""Statements on the photos that come from files, and on the files that are kept out."""

from collections.abc import Collection, Sequence
from functools import cache

import sqlalchemy as sa
from pydantic import TypeAdapter

from scenewise.domain.files import FilePage, StoredFile
from scenewise.domain.photos import Photo
from scenewise.storage.sql import terms
from scenewise.storage.sql.counts import file_revision
from scenewise.storage.sql.photo_rows import IN_COLLECTION, IS_LISTED, PHOTOS, PhotoRows, to_photo
from scenewise.storage.sql.schema import exclusions, photos, postings

_MAX_LOOKALIKES = 100
"""The bound keeps a thousand copies of one picture from costing a million comparisons."""
_STORED = TypeAdapter(list[StoredFile])
_FILES = sa.select(*photos.c["id", "content_hash", "file", "missing"]).where(photos.c.file.is_not(None))
_IS_EXCLUSION = exclusions.c.collection_key == sa.bindparam("collection")
_IS_LISTED_EXCLUSION = sa.and_(_IS_EXCLUSION, exclusions.c.id.in_(sa.bindparam("ids")))
_EXCLUSIONS = sa.select(*exclusions.c["id", "content_hash", "file"], sa.true().label("excluded"))
_IS_POSTED = postings.c.collection_key == sa.bindparam("collection")
_POSTED_TERMS = sa.select(postings.c.term).where(_IS_POSTED, postings.c.term.in_(sa.bindparam("terms")))
_LIFT = exclusions.delete().where(_IS_LISTED_EXCLUSION)


def read_files(rows: PhotoRows, limit: int, after: str, *, excluded: bool) -> FilePage:
    """Return a page of the files that have photos, or of those that are kept out, in order of id."""
    wanted = _EXCLUSIONS.where(_IS_EXCLUSION) if excluded else _FILES.where(IN_COLLECTION)
    key = wanted.selected_columns.id
    found = _stored(rows, wanted.where(key > after).order_by(key).limit(limit + 1))
    return FilePage(found[:limit], found[limit - 1].id if len(found) > limit else None)


def files_under(rows: PhotoRows, ids: Collection[str]) -> list[StoredFile]:
    return _stored(rows, _FILES.where(IS_LISTED), ids=list(ids)) + exclusions_under(rows, ids)


def exclusions_under(rows: PhotoRows, ids: Collection[str]) -> list[StoredFile]:
    return _stored(rows, _EXCLUSIONS.where(_IS_LISTED_EXCLUSION), ids=list(ids))


def exclude(rows: PhotoRows, stored: StoredFile) -> None:
    lift_exclusions(rows, [stored.id])
    row = {"id": stored.id, "content_hash": stored.content_hash, "file": stored.file}
    rows.connection.execute(exclusions.insert(), row | {"collection_key": rows.collection.key})


def lift_exclusions(rows: PhotoRows, ids: Collection[str]) -> None:
    rows.execute(_LIFT, ids=list(ids))


def all_exclusions(rows: PhotoRows) -> list[StoredFile]:
    return _stored(rows, _EXCLUSIONS.where(_IS_EXCLUSION).order_by(exclusions.c.id))


def files_version(rows: PhotoRows) -> tuple[int, ...]:
    """Return numbers that change when a file's photo is added, replaced or deleted, or a file is let in."""
    return file_revision(rows), rows.execute(sa.select(sa.func.count()).where(_IS_EXCLUSION)).scalar_one()


def with_content(rows: PhotoRows, content_hash: str) -> Photo | None:
    """Return a photo of this very file, by preference one that is not missing and has a person's caption."""
    copies = reversed(lookalikes(rows, content_hash, []))
    return min(copies, key=lambda photo: (photo.missing, not photo.caption_edited), default=None)


def may_take_a_place(rows: PhotoRows, arriving: Sequence[Photo]) -> set[str]:
    """Return the ids of the files for which `lookalikes` may find an heir, or a photo that is gone.

    Few files have one, and asking for a whole group spares the rest a search each.
    """
    if (
        not arriving
        or rows.execute(_POSTED_TERMS.limit(1), terms=[terms.value_term("missing", True)]).first()
    ):
        return {photo.id for photo in arriving}
    signs = {
        photo.id: {
            terms.value_term("moved_from", photo.id),
            terms.value_term("content_hash", photo.content_hash),
        }
        for photo in arriving
    }
    posted = set(rows.execute(_POSTED_TERMS.distinct(), terms=list(set().union(*signs.values()))).scalars())
    return {photo_id for photo_id, own in signs.items() if own & posted}


def lookalikes(rows: PhotoRows, content_hash: str, tones: Sequence[int]) -> list[Photo]:
    """Return photos that have this content or one of these tones, newest first."""
    wanted = {
        "hashes": [terms.value_term("content_hash", content_hash)],
        "tones": [terms.value_term("tone", tone) for tone in tones],
    }
    return list(map(to_photo, rows.execute(_lookalikes(), **wanted)))


@cache
def _lookalikes() -> sa.Select:
    posted = sa.select(postings.c.key).where(_IS_POSTED).limit(_MAX_LOOKALIKES)
    parts = [posted.where(postings.c.term.in_(sa.bindparam(name))).subquery() for name in ("hashes", "tones")]
    keys = sa.union(*(sa.select(part.c.key) for part in parts))
    return PHOTOS.where(photos.c.key.in_(keys)).order_by(photos.c.key.desc())


def _stored(rows: PhotoRows, statement: sa.Select, **parameters: object) -> list[StoredFile]:
    found = rows.execute(statement, **parameters)
    names = tuple(found.keys())
    return _STORED.validate_python([dict(zip(names, row, strict=True)) for row in found])
