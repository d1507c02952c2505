"""A filter's label that no photo has is named, with the nearest labels that some photo has."""

import difflib
from collections.abc import Iterator

from scenewise.domain.english import phrase_forms
from scenewise.domain.filters import LABEL_FIELDS, PLACE_FIELDS, And, Condition, Filter, Not, OneOf, Or
from scenewise.domain.queries import Suggestion
from scenewise.domain.text import name_key
from scenewise.places.gazetteer import places_called
from scenewise.storage.sql.vocabulary import Vocabulary

_MAX_LABELS, _MAX_NEAREST = 4, 3
"""Only the first few labels are checked, because an unknown one is compared with all those of its field."""


def suggest(vocabulary: Vocabulary, only: Filter) -> list[Suggestion]:
    suggestions = []
    for field, value in list(dict.fromkeys(_labels(only.condition)))[:_MAX_LABELS]:
        fields, key = PLACE_FIELDS if field == "place" else (field,), name_key(value)
        if vocabulary.has(fields, [value]):
            continue
        held = {label for one in fields for label in vocabulary.values(one)}
        others = phrase_forms(value)
        if field.startswith("place"):
            others = [name_key(place.name) for place in places_called(key)]
        nearest = [other for other in others if other in held]
        nearest = nearest or difflib.get_close_matches(key, held, _MAX_NEAREST, cutoff=0.75)
        is_name = field.startswith(("place", "people"))
        suggestions.append(Suggestion(field, value, [one.title() if is_name else one for one in nearest]))
    return suggestions


def _labels(condition: Condition) -> Iterator[tuple[str, str]]:
    match condition:
        case Or([OneOf(_, values), *_] as parts) if parts == [OneOf(field, values) for field in PLACE_FIELDS]:
            yield from (("place", value) for value in values if isinstance(value, str))
        case OneOf(field, values) if field in LABEL_FIELDS:
            yield from ((field, value) for value in values if isinstance(value, str))
        case And(parts) | Or(parts):
            for part in parts:
                yield from _labels(part)
        case Not(part):
            yield from _labels(part)
