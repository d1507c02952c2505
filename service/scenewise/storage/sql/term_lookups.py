"""Questions about the postings whose cost does not grow with the collection."""

from collections import defaultdict
from collections.abc import Sequence

from scenewise.storage.sql.key_sets import KeySet, as_one_text, is_one_of, read_keys
from scenewise.storage.sql.photo_rows import PhotoRows
from scenewise.storage.sql.postings import EVERY_KEY, posted_under
from scenewise.storage.sql.schema import photos, postings
from scenewise.storage.sql.terms import Sought


def read_if_few(rows: PhotoRows, sought: Sought, limit: int) -> KeySet | None:
    """Return the photos that have a sought term, or None if there are more than `limit` such postings."""
    keys = rows.execute(posted_under(sought).limit(limit + 1)).scalars().all()
    return KeySet.of(keys) if len(keys) <= limit else None


def read_among(rows: PhotoRows, sought: Sought, keys: Sequence[int]) -> KeySet:
    return read_keys(rows, as_one_text(posted_under(sought).where(is_one_of(postings.c.key, keys))))


def read_existing(rows: PhotoRows, keys: Sequence[int]) -> KeySet:
    return read_keys(rows, as_one_text(EVERY_KEY.where(is_one_of(photos.c.key, keys))))


def read_short_lists(
    rows: PhotoRows, terms: Sequence[bytes], limit: int
) -> tuple[dict[bytes, list[int]], list[bytes]]:
    """Return the keys under each term that has at most `limit`, and the terms that have more."""
    short: dict[bytes, list[int]] = {}
    long: list[bytes] = []
    while terms:
        wanted = posted_under(tuple(terms)).add_columns(postings.c.term).order_by(postings.c.term)
        page, lists = rows.execute(wanted.limit(limit + 1)).all(), defaultdict(list)
        for key, term in page:
            lists[term].append(key)
        if len(page) <= limit:
            return short | lists, long
        # The page may end inside its last term, which is read again unless it has filled the page alone.
        del lists[last := page[-1].term]
        short |= lists
        long += [] if lists else [last]
        terms = [term for term in terms if term > last or (term == last and lists)]
    return short, long
