"""Photos are compared when duplicates are asked for, a few seconds at a time, and the results are kept."""

from functools import lru_cache
from time import monotonic

from scenewise.domain.duplicates import Duplicates, Group, group
from scenewise.errors import TooLarge
from scenewise.storage.duplicates.candidates import Candidates, hashes_of, signs_of
from scenewise.storage.duplicates.comparison import View, compare
from scenewise.storage.likeness import Sight
from scenewise.storage.sql.comparison_rows import Comparison, ComparisonRows
from scenewise.storage.sql.counts import count_photos
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.locks import last_settled_key
from scenewise.storage.sql.photo_rows import open_photos, write_photos

_TURN_SECONDS, _TURNS_PER_LOADING = 2.0, 10
"""A request compares for this long, or for this many times as long as it took to load the codes."""
_VIEWS_KEPT = 32
_MOST_PHOTOS = 2_000_000
"""The codes of this many photos take about 1.6 GB while they are compared."""


class DuplicateFinder:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, collection: str, limit: int, offset: int) -> Duplicates:
        self._compare_some(collection)
        with open_photos(self._database, collection) as rows:
            stored = ComparisonRows(rows)
            groups = group(stored.linked_photos(), stored.links())
            shown = [Group(stored.duplicates(matches)) for matches in groups[offset : offset + limit]]
            return Duplicates(shown, len(groups), stored.count_pending())

    def _compare_some(self, collection: str) -> None:
        start, done = monotonic(), []
        with open_photos(self._database, collection) as rows:
            if count_photos(rows) > _MOST_PHOTOS:
                raise TooLarge(
                    f"Duplicates are found in collections of up to {_MOST_PHOTOS:,} photos. To find one "
                    "photo's copies, search for the photos that are like it."
                )
            if not ComparisonRows(rows).count_pending():
                return
        # A photo is compared only with those of lower keys, so it waits until they are all committed.
        last_key = last_settled_key(self._database, rows.collection.key)
        with open_photos(self._database, collection) as rows:
            stored = ComparisonRows(rows)
            keys, codes = stored.keys_up_to(last_key), stored.codes()
            candidates = Candidates(keys, codes)
            deadline = monotonic() + max(_TURN_SECONDS, _TURNS_PER_LOADING * (monotonic() - start))

            pending = [(place, key) for place, key in enumerate(keys) if key not in codes]
            objects = self._database.objects
            ahead: dict[int, tuple] = {}

            @lru_cache(_VIEWS_KEPT)
            def view_of(key: int) -> View:
                return View(Sight(*ahead.get(key) or stored.sights([key], objects)[key]))

            for turn, (place, key) in enumerate(pending):
                if key not in ahead:  # A bucket is slow to answer, so it is asked for several at once.
                    ahead = stored.sights([key for _, key in pending[turn : turn + _VIEWS_KEPT]], objects)
                view = view_of(key)
                hashes, signs = hashes_of(view.sketch), signs_of(stored.vector(key))
                relations = {
                    other: relation
                    for other, may_be_cropped in candidates.before(place, hashes, signs).items()
                    if (relation := compare(view, view_of(other), may_be_cropped=may_be_cropped))
                }
                done.append(Comparison(key, candidates.add(place, hashes, signs), relations))
                if monotonic() > deadline:
                    break
        write_photos(self._database, collection, lambda rows: ComparisonRows(rows).save(done))
