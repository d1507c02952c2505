"""The work and the output of `scenewise duplicates`."""

import json
import sys
from dataclasses import asdict

from scenewise.cli.connection import expecting
from scenewise.cli.progress import progress_bar
from scenewise.domain.checks import MAX_PAGE_SIZE
from scenewise.domain.duplicates import Duplicate, Group
from scenewise.domain.files import unescape_path
from scenewise.library.interface import Records, retrying


async def list_duplicates(records: Records, collection: str, as_json: bool) -> None:
    with expecting(collection):
        groups = await _all_groups(records, collection)
    for number, group in enumerate(groups):
        if as_json:
            print(json.dumps(asdict(group), ensure_ascii=False))
        else:
            print("\n" * bool(number) + "\n".join(map(_line, group.photos)))
    spare = sum(len(group.photos) - 1 for group in groups)
    summary = f"Pictures that have duplicates: {len(groups):,}. Duplicates: {spare:,}. Nothing was deleted."
    print(summary if groups else "No duplicates were found.", file=sys.stderr)


async def _all_groups(records: Records, collection: str) -> list[Group]:
    page = await retrying(records.duplicates, collection, 1, 0)
    with progress_bar(page.pending, "comparing") as bar:
        while page.pending:
            before, page = page, await retrying(records.duplicates, collection, 1, 0)
            bar.update(max(0, before.pending - page.pending))
            if page.pending >= before.pending:  # Photos are being added as fast as they are compared.
                break
    groups: list[Group] = []
    while len(groups) < page.count:
        page = await retrying(records.duplicates, collection, MAX_PAGE_SIZE, len(groups))
        groups += page.groups
    if page.pending:
        print(f"Photos that are too new to have been compared: {page.pending:,}.", file=sys.stderr)
    return groups


def _line(photo: Duplicate) -> str:
    notes = [photo.match, *["missing"] * photo.missing, *["reviewed"] * photo.caption_edited]
    name = unescape_path(photo.path) if photo.path else photo.id
    return f"{','.join(notes)}\t{photo.width}x{photo.height}\t{name}"
