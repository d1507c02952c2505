"""The work and the output of `scenewise aside`."""

import json
import os
import sys
from dataclasses import dataclass

import click

from scenewise.domain.checks import MAX_PAGE_SIZE
from scenewise.domain.files import is_in_bucket, typed_file_id
from scenewise.domain.words import SetAside
from scenewise.library.interface import Records, retrying


@dataclass(frozen=True)
class SetAsideJob:
    collection: str
    restore: int | None
    to: str | None
    erase: tuple[int, ...]
    erase_all: bool
    as_json: bool

    def __post_init__(self) -> None:
        if sum(map(bool, (self.restore, self.erase, self.erase_all))) > 1:
            raise click.UsageError("Give only one of --restore, --erase and --erase-all")
        if self.to and not self.restore:
            raise click.UsageError("--to needs --restore")

    async def run(self, records: Records) -> None:
        if self.restore:
            photo = await retrying(records.restore, self.collection, self.restore, self._target())
            print(f"Restored to {photo.id}")
        elif self.erase or self.erase_all:
            numbers = set(self.erase) or {entry.number for entry in await self._entries(records)}
            for number in sorted(numbers):
                await retrying(records.erase, self.collection, number)
                print(f"Erased {number}")
        elif entries := await self._entries(records):
            print("\n".join(map(self._line, entries)))
        else:
            print("Nothing is set aside.", file=sys.stderr)

    def _target(self) -> str | None:
        is_file = self.to and (is_in_bucket(self.to) or os.path.isfile(self.to))
        return typed_file_id(str(self.to)) if is_file else self.to

    async def _entries(self, records: Records) -> list[SetAside]:
        entries: list[SetAside] = []
        cursor: str | None = ""
        while cursor is not None:
            page = await retrying(records.set_aside, self.collection, MAX_PAGE_SIZE, cursor)
            entries, cursor = entries + page.set_aside, page.next_cursor
        return entries

    def _line(self, entry: SetAside) -> str:
        """The words are quoted as JSON, so that a line break or an escape code in them stays text."""
        if self.as_json:
            return json.dumps(vars(entry), ensure_ascii=False)
        parts = (part for part in (entry.caption, entry.metadata) if part not in (None, {}))
        words = [json.dumps(part, ensure_ascii=False) for part in parts]
        return "\t".join([str(entry.number), entry.since[:10], entry.id, *words])
