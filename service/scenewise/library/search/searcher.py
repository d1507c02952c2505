"""A Searcher answers a library's searches."""

import asyncio
from collections.abc import Sequence

import numpy as np

from scenewise.domain.photos import SearchId
from scenewise.domain.queries import Floats, Found, Query, SearchOptions, StoredPhoto, Term
from scenewise.errors import InvalidRequest
from scenewise.pipeline.inference import Inference
from scenewise.storage.store import Store
from scenewise_models.engine import Engine


class Searcher:
    def __init__(self, engine: Engine, inference: Inference, store: Store, search_id: SearchId) -> None:
        self._engine, self._inference, self._store, self._search_id = engine, inference, store, search_id

    async def search(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Found:
        return await self._rank(collection, terms, options)

    async def _rank(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Found:
        """Search in the direction of the weighted sum of the terms' vectors."""
        vector = np.sum([term.weight * await self._embed(collection, term) for term in terms], axis=0)
        length = np.linalg.norm(vector)
        if length < 1e-4 * max(abs(term.weight) for term in terms) or not length:
            raise InvalidRequest("The terms cancel each other out. Change a weight.", "terms")
        sought = [term.subject for term in terms if term.weight > 0]
        text = sought[0] if len(sought) == 1 and isinstance(sought[0], str) else ""
        floor = self._engine.search_floor if text and len(terms) == 1 and options.min_score is None else None
        examples = tuple(term.subject.id for term in terms if isinstance(term.subject, StoredPhoto))
        query = Query(vector / length, options, text, floor, excluded_ids=examples)
        return await asyncio.to_thread(self._store.search, collection, self._search_id, query)

    async def _embed(self, collection: str, term: Term) -> Floats:
        if isinstance(term.subject, str):
            return await self._inference.embed_text(term.subject)
        if isinstance(term.subject, bytes):
            return (await self._inference.describe(term.subject, None)).vector
        return await asyncio.to_thread(self._store.vector, collection, self._search_id, term.subject.id)
