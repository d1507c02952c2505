"""The counts that triggers keep, whose cost does not grow with the number of photos."""

import sqlalchemy as sa

from scenewise.storage.sql.collection_rows import total_of
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.schema import collections, month_counts, photo_counts

_IS_COLLECTION = collections.c.key == sa.bindparam("collection")
_PHOTOS = sa.select(total_of(photo_counts.c.photos)).where(_IS_COLLECTION)
_FILE_REVISION = sa.select(total_of(photo_counts.c.file_revision)).where(_IS_COLLECTION)
_IN_MONTH = sa.cast(sa.func.sum(month_counts.c.photos), sa.BigInteger)
_MONTHS = sa.select(month_counts.c.month, _IN_MONTH).group_by(month_counts.c.month).having(_IN_MONTH > 0)
_MONTHS = _MONTHS.where(month_counts.c.collection_key == sa.bindparam("collection"))


def count_photos(rows: PhotoRows) -> int:
    return rows.execute(_PHOTOS).scalar_one()


def count_by_month(rows: PhotoRows) -> dict[str | None, int]:
    """The undated photos are counted under None."""
    return {month or None: count for month, count in rows.execute(_MONTHS)}


def file_revision(rows: PhotoRows) -> int:
    """This rises whenever a file's photo is added, replaced or deleted."""
    return rows.execute(_FILE_REVISION).scalar_one()
