"""A folder of Parquet files takes the place of a collection, with one row for each photo."""

import os
import time
import uuid
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from scenewise.domain.details import PLACE_LEVELS
from scenewise.domain.files import FileChanges, FilePage, FileRecord, StoredFile
from scenewise.domain.photos import AddedPhoto, Addition, NewPhoto
from scenewise.errors import ModelMismatch, StartupError
from scenewise_models.engine import Engine

Row = dict[str, Any]

_ROWS_PER_PART, _SECONDS_PER_PART = 20_000, 60
"""A part is written at whichever comes first. A kill loses the rows that are still waiting."""
_ROWS_PER_GROUP = 2000
_RECORD = ("path", "root", "stamp", "raw", "details_stamp")


def schema(dimensions: int) -> pa.Schema:
    text, number, score = pa.string(), pa.int32(), pa.float64()
    place = dict.fromkeys([*PLACE_LEVELS, "country_code"], text) | {"latitude": score, "longitude": score}
    thing = {"label": text, "score": score, "box": pa.list_(score), "category": text}
    relation = {"subject": number, "predicate": text, "object": number, "score": score}
    return pa.schema(
        {
            **dict.fromkeys(["id", "content_hash", *_RECORD], text),
            "missing": pa.bool_(),
            "width": number,
            "height": number,
            "vector": pa.list_(pa.float32(), dimensions),
            "caption": text,
            "confidence": score,
            "kind": text,
            "tags": pa.list_(pa.struct({"name": text, "score": score})),
            "objects": pa.list_(pa.struct(thing)),
            "relations": pa.list_(pa.struct(relation)),
            **dict.fromkeys(["text", "main_words", "taken", "title", "description"], text),
            "place": pa.struct(place),
            "keywords": pa.list_(text),
            "people": pa.list_(text),
            "rating": number,
            "search_id": text,
            "caption_id": text,
        }
    )


class ParquetFolder:
    """It has those methods of a Library which a FolderSync with a runner calls, and ignores `collection`.

    A row changes by leaving its part, and then joining a new one. Each part is replaced whole, so at no
    moment does an id have two rows. A row that a kill loses between the two steps is made again.
    """

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._schema = folder, schema(engine.dimensions)
        self._model_ids = {"search_id": engine.search_id, "caption_id": engine.caption_id}
        self._files: dict[str, StoredFile] = {}
        self._first_ids: list[str] = []
        self._part_of: dict[str, Path] = {}
        self._leaving: dict[Path, list[str]] = defaultdict(list)
        self._waiting: dict[str, Row] = {}
        self._last_write = time.monotonic()

    @contextmanager
    def opened(self, *, writing: bool) -> Iterator[None]:
        """Readers pass over the lock and a half-written part, because their names begin with `_`."""
        try:
            if not writing:
                self._load()
                yield
                return
            self._folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self._folder / "_lock", timeout=0):
                self._load()
                try:
                    yield
                finally:
                    self._write()
        except filelock.Timeout as error:
            raise StartupError(f"Another scenewise is writing to {self._folder}.") from error
        except BrokenPipeError:
            raise
        except (OSError, pa.ArrowInvalid) as error:
            raise StartupError(f"Cannot use the Parquet files in {self._folder}: {error}") from error

    async def files(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        """List the files as they were when the folder was opened."""
        start = bisect_right(self._first_ids, cursor or "")
        ids = self._first_ids[start : start + limit]
        return FilePage([self._files[key] for key in ids], ids[-1] if len(ids) == limit else None)

    async def exclusions(self, collection: str, limit: int, cursor: str | None) -> FilePage:
        return FilePage([], None)

    async def change_files(self, collection: str, changes: FileChanges) -> list[StoredFile]:
        rows = self._rows({*changes.missing, *(move.source for move in changes.moves)})
        moves = [
            move
            for move in changes.moves
            if move.source in rows and rows[move.source]["content_hash"] == move.content_hash
        ]
        for key in [*(move.source for move in moves), *changes.removed]:
            self._drop(key)
        for move in moves:
            changed = to_jsonable_python(move.file) | to_jsonable_python(move.details or {})
            self._put(rows[move.source] | changed | {"id": move.id, "missing": False})
        for key in rows.keys() & changes.missing:
            self._put(rows[key] | {"missing": True})
        self._write_if_due()
        return [self._files[key] for key in changes.ids() if key in self._files]

    async def add_analysed(self, collection: str, addition: Addition, new: NewPhoto) -> AddedPhoto:
        row = to_jsonable_python(new.photo)
        self._put(row | row["file"] | self._model_ids | {"vector": new.vector})
        self._write_if_due()
        return AddedPhoto(**vars(new.photo))

    def _load(self) -> None:
        for part in sorted(self._folder.glob("[!_.]*.parquet")):
            if pq.read_schema(part).names != self._schema.names:
                raise StartupError(f"{part} has other columns than scenewise writes. Give an empty folder.")
            columns = ["id", "content_hash", "missing", *_RECORD, *self._model_ids]
            for row in pq.read_table(part, columns=columns).to_pylist():
                if not self._model_ids.items() <= row.items():
                    raise ModelMismatch(f"{part} was made by other models. Give an empty folder.")
                self._files[row["id"]], self._part_of[row["id"]] = _stored(row), part
        self._first_ids = sorted(self._files)

    def _rows(self, ids: Collection[str]) -> dict[str, Row]:
        found = {key: self._waiting[key] for key in ids if key in self._waiting}
        in_part = defaultdict(list)
        for key in self._part_of.keys() & ids:
            in_part[self._part_of[key]].append(key)
        for part, keys in in_part.items():
            found |= {row["id"]: row for row in pq.read_table(part, filters=[("id", "in", keys)]).to_pylist()}
        return found

    def _put(self, row: Row) -> None:
        self._drop(row["id"])
        self._waiting[row["id"]], self._files[row["id"]] = row, _stored(row)

    def _drop(self, key: str) -> None:
        self._files.pop(key, None)
        self._waiting.pop(key, None)
        if part := self._part_of.pop(key, None):
            self._leaving[part].append(key)

    def _write_if_due(self) -> None:
        if len(self._waiting) >= _ROWS_PER_PART or time.monotonic() > self._last_write + _SECONDS_PER_PART:
            self._write()

    def _write(self) -> None:
        for part in list(self._leaving):
            self._replace(part, pq.read_table(part, filters=~pc.field("id").isin(self._leaving[part])))
            del self._leaving[part]
        # The rows are taken first, so that a Ctrl-C in between cannot have them written twice.
        rows, self._waiting = self._waiting, {}
        if rows:
            part = self._folder / f"part-{uuid.uuid4().hex}.parquet"
            self._replace(part, pa.Table.from_pylist([rows[key] for key in sorted(rows)], self._schema))
            self._part_of |= dict.fromkeys(rows, part)
        self._last_write = time.monotonic()

    def _replace(self, part: Path, table: pa.Table) -> None:
        if not table.num_rows:
            return part.unlink()
        with (draft := self._folder / "_draft").open("wb") as file:
            pq.write_table(table, file, row_group_size=_ROWS_PER_GROUP, compression="zstd")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(part)


def _stored(row: Row) -> StoredFile:
    record = FileRecord(**{name: row[name] for name in _RECORD})
    return StoredFile(row["id"], row["content_hash"], record, row["missing"])
