"""The work and the output of `scenewise search`. Only matches go to standard output."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import click

from scenewise.cli.connection import expecting
from scenewise.domain.checks import check_text
from scenewise.domain.files import typed_file_id, unescape_path
from scenewise.domain.filters import Filter, all_of, filter_of
from scenewise.domain.queries import Answer, Hit, SearchOptions, StoredPhoto, Term
from scenewise.errors import InvalidRequest, NotFound
from scenewise.library.interface import Library, retrying
from scenewise.library.sources import read_file

_CLOSEST = 3


@dataclass(frozen=True)
class SearchJob:
    query: tuple[str, ...]
    after: str | None
    before: str | None
    like: str | None
    without: tuple[str, ...]
    literal: bool
    limit: int
    filter: Filter | None
    min_score: float | None
    as_json: bool
    null: bool
    collection: str
    max_mb: int

    def __post_init__(self) -> None:
        """Mistakes are found here, before the models load."""
        if self.as_json and self.null:
            raise click.UsageError("Give --json or --null, not both")
        if not (self.query or self.like or self._filter()):
            raise click.UsageError("Give a QUERY, or one of --like, --after, --before and --filter")
        if self.after and self.before and self.after >= self.before:
            raise click.UsageError("--before must be later than --after")
        if self.query:
            check_text(" ".join(self.query), "QUERY")
        for thing in self.without:
            check_text(thing, "--not")

    async def run(self, library: Library) -> None:
        terms = [Term(" ".join(self.query))] if self.query else []
        if self.like:
            terms.append(Term(await self._example(library, self.like)))
        options = SearchOptions(self.limit, 0, self._filter(), self.min_score, self.without, not self.literal)
        with expecting(self.collection):
            answer = await retrying(library.search, self.collection, terms, options)
        for hit in answer.results:
            fields = asdict(hit) | {"path": hit.metadata.get("path", hit.id)}
            line = json.dumps(fields, ensure_ascii=False) if self.as_json else _path(hit)
            print(line, end="\0" if self.null else "\n")
        sys.stdout.flush()
        for note in _notes(answer, has_a_count=not self.like and self.min_score is None):
            print(note, file=sys.stderr)

    def _filter(self) -> Filter | None:
        bounds = {kind: date for kind, date in (("gte", self.after), ("lt", self.before)) if date}
        return all_of(self.filter, filter_of({"taken": bounds}) if bounds else None)

    async def _example(self, library: Library, path: str) -> StoredPhoto | bytes:
        """A photo of the collection needs no model, and is left out of the results."""
        with suppress(NotFound, InvalidRequest):
            return StoredPhoto((await retrying(library.get, self.collection, typed_file_id(path))).id)
        try:
            return read_file(Path(path), self.max_mb)
        except OSError as error:
            raise InvalidRequest(f"--like: {path}: {error.strerror}.") from error


def _path(hit: Hit) -> str:
    return unescape_path(str(hit.metadata.get("path", hit.id)))


def _notes(answer: Answer, *, has_a_count: bool) -> Iterator[str]:
    if parts := answer.interpretation.parts:
        content = [f'"{answer.interpretation.text}"'] if answer.interpretation.text else []
        yield f"Read as: {'; '.join([*content, *(part.label for part in parts)])}. --literal turns this off."
    for one in answer.suggestions:
        nearest = f" Did you mean {' or '.join(map(repr, one.nearest))}?" if one.nearest else ""
        yield f"No photo has {one.value!r} in {one.field}.{nearest}"
    if answer.undated:
        yield f"Photos that are left out because they have no date: {answer.undated:,}."
    if has_a_count and answer.total > len(answer.results):
        over = "" if answer.total_exact else "over "
        yield f"These are {len(answer.results)} of {over}{answer.total:,} matches. --limit shows more."
    if not answer.results:
        yield "Nothing matches." + " The closest photos are:" * bool(answer.closest)
        yield from (f"  {_path(hit)}" for hit in answer.closest[:_CLOSEST])
