"""The commands' two libraries, one in the process and one over HTTP, behave alike."""

import asyncio
from contextlib import closing

import pytest

from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Addition, Edit
from scenewise.domain.queries import SearchOptions, StoredPhoto, Term
from scenewise.errors import Conflict, InvalidRequest, NotFound
from scenewise.library.local import LocalLibrary
from scenewise.library.remote import RemoteLibrary
from scenewise.settings import PipelineSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.results import CaptionOptions


async def use(library, photos):
    name, cat = "interface", "é/100% cat?.jpg"
    replies = [
        await library.describe(photos["cat"], CaptionOptions(max_words=4)),
        await library.add(name, Addition(photos["cat"], "cat", {"stars": 5})),
        await library.add(name, Addition(photos["cat"], "cat")),
        unnamed := await library.add(name, Addition(photos["man"])),
        await library.edit(name, "cat", Edit(id=cat, caption="Miso")),
        await library.get(name, cat),
        first := await library.page(name, "id", 1, None),
        await library.page(name, "id", 1, first.next_cursor),
        await library.search(name, [Term("miso")], SearchOptions(filter=parse_filter({"metadata.stars": 5}))),
        await library.search(name, [Term(StoredPhoto(cat)), Term(photos["cat"], 0.5)], SearchOptions()),
        await library.edit(name, cat, Edit(metadata={}, restore_caption=True)),
    ]
    for kind, refused in [
        (InvalidRequest, library.add(name, Addition(b"%PDF-1.7"))),
        (Conflict, library.edit(name, cat, Edit(id=unnamed.id))),
        (NotFound, library.get(name, "absent")),
    ]:
        with pytest.raises(kind) as error:
            await refused
        replies.append((str(error.value), error.value.param))
    return [*replies, await library.delete(name, cat)]


def test_both_libraries_give_the_same_results_and_errors(server, photos, tmp_path):
    with closing(Database(tmp_path)) as database:
        local = asyncio.run(use(LocalLibrary(PipelineSettings(), Store(database)), photos))
    assert local[5].caption == "Miso" and [hit.exact for hit in local[8].results] == [True]
    assert asyncio.run(use(RemoteLibrary(server.url, None), photos)) == local
