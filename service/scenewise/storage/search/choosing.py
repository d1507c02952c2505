"""The kinds of index, and which one the settings choose."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from scenewise.domain.queries import Found, Query
from scenewise.errors import StartupError
from scenewise.storage.search.exhaustive import ExhaustiveSearch
from scenewise.storage.search.in_memory import InMemorySearch
from scenewise.storage.sql.collection_rows import CollectionRow
from scenewise.storage.sql.database import Database

if TYPE_CHECKING:
    from scenewise.storage.search.milvus.search import MilvusSearch

_URL = re.compile(r"https?://([^@/]+@)?([\w.-]+|\[[0-9a-f:]+])(:\d{1,5})?(/\w*)?", re.ASCII)


class SearchIndex(Protocol):
    def load(self) -> None:
        """Get ready to serve many searches."""

    def search(self, collection: str, search_id: str, query: Query) -> Found: ...

    def after_add(self, collection: CollectionRow, count: int) -> None: ...

    def after_delete(self, collection: str) -> None:
        """A whole collection has been deleted."""

    def close(self) -> None: ...


def open_index(database: Database, url: str | None, *, searches_once: bool) -> SearchIndex:
    if url:
        return open_milvus(database, url)
    return ExhaustiveSearch(database) if searches_once else InMemorySearch(database)


def open_milvus(database: Database, url: str) -> "MilvusSearch":
    if not _URL.fullmatch(url):
        raise StartupError(
            "SCENEWISE_SEARCH_URL must be http://HOST:PORT or https://USER:PASSWORD@HOST:PORT/DATABASE."
        )
    if not find_spec("pymilvus"):
        raise StartupError('--search-url needs the extra `milvus`. Run `pip install ".[milvus]"`.')
    from scenewise.storage.search.milvus.search import MilvusSearch

    return MilvusSearch(database, url)
