"""A Searcher answers a library's searches."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from scenewise.domain.filters import all_of, filter_of
from scenewise.domain.photos import SearchId
from scenewise.domain.queries import (
    Answer,
    Floats,
    Found,
    Interpretation,
    Query,
    SearchOptions,
    StoredPhoto,
    Term,
)
from scenewise.errors import InvalidRequest
from scenewise.library.search.context import Context
from scenewise.library.search.interpreting import Meaning, interpret
from scenewise.library.search.suggestions import suggest
from scenewise.library.search.written import allow_for_written
from scenewise.pipeline.inference import Inference
from scenewise.storage.store import Store
from scenewise_models.engine import Engine

_UNWANTED_WEIGHT = -0.5


class Searcher:
    def __init__(self, engine: Engine, inference: Inference, store: Store, search_id: SearchId) -> None:
        self._engine, self._inference, self._store, self._search_id = engine, inference, store, search_id

    async def search(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Answer:
        """With no terms, or with a text that is only a date, a place or a kind, the photos are listed."""
        texts = [term.subject for term in terms if term.weight > 0 and isinstance(term.subject, str)]
        text = texts[0] if len(texts) == 1 else ""
        meaning = await self._interpret(collection, text, options)
        answer = await self._answer(collection, terms, options, text, meaning)
        if meaning.placeless and not answer.total:
            # The model sees no Madrid in any cat, but the photos that have no position may be from there.
            broader = replace(meaning, interpretation=replace(meaning.interpretation, text=meaning.placeless))
            return await self._answer(collection, terms, options, text, broader)
        return answer

    async def _answer(
        self, collection: str, terms: Sequence[Term], options: SearchOptions, text: str, meaning: Meaning
    ) -> Answer:
        content, parts = meaning.interpretation.text, meaning.interpretation.parts
        terms = [replace(term, subject=content) if term.subject == text else term for term in terms]
        options = replace(options, without=options.without + meaning.without)
        conditions = [filter_of(part.filter) for part in parts if part.filter]
        only = all_of(options.filter, *conditions)

        found = await self._find(collection, terms, replace(options, filter=only))
        if conditions and content and not found.total:
            # A dog from another year is closer to "dog 2019" than the other photos of 2019 are.
            elsewhere = await self._find(collection, terms, replace(options, offset=0))
            closest = [replace(hit, strength="weak") for hit in elsewhere.results]
            found = replace(found, closest=closest or found.closest)
        undated, suggestions = 0, meaning.absent_places
        if only:
            undated = await asyncio.to_thread(self._store.count_undated, collection, only)
        if options.filter and not found.total:
            vocabulary = self._store.vocabulary(collection)
            suggestions = suggestions + await asyncio.to_thread(suggest, vocabulary, options.filter)
        return Answer(
            **vars(found), interpretation=meaning.interpretation, undated=undated, suggestions=suggestions
        )

    async def _interpret(self, collection: str, text: str, options: SearchOptions) -> Meaning:
        if not (text and options.interpret):
            return Meaning(Interpretation(text))
        context = Context(self._store.vocabulary(collection), self._engine.things)
        today = options.today or date.today()
        return await asyncio.to_thread(
            lambda: allow_for_written(text, interpret(text, context, today), context)
        )

    async def _find(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Found:
        """A text is empty once all of it has become conditions."""
        left = [term for term in terms if term.subject != ""]
        if any(term.weight > 0 for term in left) or 0 < len(left) == len(terms):
            return await self._rank(collection, left, options)
        return await asyncio.to_thread(self._store.list_hits, collection, options)

    async def _rank(self, collection: str, terms: Sequence[Term], options: SearchOptions) -> Found:
        """Search in the direction of the weighted sum of the terms' vectors."""
        unwanted = {thing: await self._inference.embed_text(thing) for thing in options.without}
        weighted = [(term.weight, await self._embed(collection, term)) for term in terms]
        weighted += [(_UNWANTED_WEIGHT / len(unwanted), vector) for vector in unwanted.values()]
        sought = [term.subject for term in terms if term.weight > 0]
        query = Query(
            _direction(weighted),
            options,
            sought[0] if len(sought) == 1 and isinstance(sought[0], str) else "",
            unwanted=unwanted if options.min_score is None else {},
            excluded_ids=tuple(term.subject.id for term in terms if isinstance(term.subject, StoredPhoto)),
        )
        if query.text and options.min_score is None:
            alone = _direction([one for one in weighted if one[0] > 0])
            is_steered = any(weight < 0 for weight, _ in weighted)
            query = replace(query, rule=self._engine.match_rule(alone), sought=alone if is_steered else None)
        return await asyncio.to_thread(self._store.search, collection, self._search_id, query)

    async def _embed(self, collection: str, term: Term) -> Floats:
        if isinstance(term.subject, str):
            return await self._inference.embed_text(term.subject)
        if isinstance(term.subject, bytes):
            return (await self._inference.describe(term.subject, None)).vector
        return await asyncio.to_thread(self._store.vector, collection, self._search_id, term.subject.id)


def _direction(weighted: Sequence[tuple[float, Floats]]) -> Floats:
    vector = np.sum([weight * one for weight, one in weighted], axis=0)
    length = np.linalg.norm(vector)
    if length < 1e-4 * max(abs(weight) for weight, _ in weighted) or not length:
        raise InvalidRequest("The terms cancel each other out. Change a weight.", "terms")
    return vector / length
