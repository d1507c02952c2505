"""The database remembers how each caption model was set up, to decide which captions another may renew.

A model renews only captions from the same `--weights`, since other weights write in a style that a user
chose. Among those, a model with the user's own names supersedes one with none, and otherwise the newer
supersedes the older. That is one order for all processes, so two of them never undo each other's work.
"""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from scenewise.domain.photos import Photo
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.schema import caption_models

_REGISTER = sa.text(
    "INSERT INTO caption_models (caption_id, weights, has_names, since) "
    "VALUES (:caption_id, :weights, :has_names, :now) "
    "ON CONFLICT (caption_id) DO UPDATE SET weights = :weights, "
    "since = CASE WHEN caption_models.since < :names_saved THEN :now ELSE caption_models.since END"
)


@dataclass
class CaptionModel:
    id: str
    weights: str = ""
    """The folder of the weights. It is empty for the shipped ones."""
    names_saved: float | None = None
    """When the user's file of names was last saved. A file that is changed back makes its model new again."""
    quotes: bool = True
    """Its captions quote a picture's main words."""
    is_registered = False

    def is_to_quote(self, photo: Photo) -> bool:
        """Another model's caption may be in a style that a user chose."""
        return self.quotes and photo.caption_id == self.id

    def register(self, database: Database) -> None:
        if self.is_registered:
            return
        now, has_names = time.time(), self.names_saved is not None
        row = {"caption_id": self.id, "weights": self.weights, "has_names": has_names, "now": now}
        with database.writing() as connection:
            connection.execute(_REGISTER, row | {"names_saved": min(self.names_saved or 0.0, now)})
        self.is_registered = True

    def superseded_ids(self) -> sa.Select:
        own = caption_models.alias()
        since = sa.select(own.c.since).where(own.c.caption_id == self.id).scalar_subquery()
        is_older, had_no_names = caption_models.c.since < since, ~caption_models.c.has_names
        is_superseded = is_older & had_no_names if self.names_saved is None else is_older | had_no_names
        return sa.select(caption_models.c.caption_id).filter_by(weights=self.weights).where(is_superseded)


RELEASED_IDS = sa.select(caption_models.c.caption_id).where(caption_models.c.since == 0)
"""A migration lists the caption models that earlier releases shipped, since those did not register."""
