"""A photo's entry in Milvus, and the expressions that filter the entries.

An entry has a hash of each of the photo's terms, and the values that a range can be compared with, in
hexadecimal. An expression therefore holds digits alone, and never a user's text. Where an entry cannot settle
a condition, it passes, and the database decides.
"""

from collections import defaultdict
from typing import Any

from xxhash import xxh3_64_intdigest

from scenewise.domain.filters import NAME_FIELDS
from scenewise.domain.photos import Photo
from scenewise.domain.queries import Floats
from scenewise.storage.search.unlisted import Common, Outside, Posted
from scenewise.storage.sql.key_sets import KeySet, PhotoSet
from scenewise.storage.sql.terms import END, TermRange, field_prefix, split_value, terms_of

MOST_TERMS = 4096
"""Milvus allows no longer array."""
_MOST_VALUES = 100
"""They then fit in the 64 KB that Milvus allows for JSON."""
_UNCOMPARED = {
    field_prefix(field) for field in (*NAME_FIELDS, "content_hash", "tone", "caption_edited", "missing")
}
# Each of these follows a field's prefix, or stands alone, to make a term that no value has.
_HAS_ONE_VALUE, _HAS_OTHER_VALUES, _IS_CUT_SHORT = (END + bytes([n]) for n in range(3))


def entry_of(key: int, photo: Photo, vector: Floats) -> dict[str, Any]:
    terms, by_field, values = terms_of(photo), defaultdict(list), dict[str, str]()
    for prefix, value in filter(None, map(split_value, terms)):
        by_field[prefix].append(value)
    for prefix, held in by_field.items():
        is_compared = len(held) == 1 and prefix not in _UNCOMPARED and len(values) < _MOST_VALUES
        terms.add(prefix + (_HAS_ONE_VALUE if is_compared else _HAS_OTHER_VALUES))
        if is_compared:
            values[prefix.hex()] = held[0].hex()
    hashes = list(map(_hash, terms if len(terms) <= MOST_TERMS else [_IS_CUT_SHORT]))
    return {"key": key, "vector": vector, "terms": hashes, "comparable": values}


def expression_of(photos: PhotoSet) -> str:
    """Return a filter that every photo of the set passes."""
    if isinstance(photos, KeySet):
        return _selecting(photos, True) if len(photos.keys) else ""
    return f"{_selecting(photos, True)} or {_has(_IS_CUT_SHORT)}"


def _selecting(photos: PhotoSet, inside: bool) -> str:
    """`not` is applied only to tests of terms, because a missing JSON value is neither true nor false."""
    match photos:
        case KeySet(keys, is_complement):
            return f"key {'in' if inside != is_complement else 'not in'} {keys.tolist()}"
        case Outside(part):
            return _selecting(part, not inside)
        case Common(parts):
            return (
                "(" + (" and " if inside else " or ").join(_selecting(part, inside) for part in parts) + ")"
            )
        case Posted(sought=TermRange() as sought):
            return _in_range(sought, inside)
        case Posted(sought=tuple() as terms):
            return _has(*terms) if inside else _lacks(*terms)
    raise TypeError(type(photos))


def _in_range(sought: TermRange, inside: bool) -> str:
    has_one, has_others = (sought.prefix + mark for mark in (_HAS_ONE_VALUE, _HAS_OTHER_VALUES))
    if (sought.start, sought.end) == (b"", END):
        return (_has if inside else _lacks)(has_one, has_others)
    value, start, end = f'comparable["{sought.prefix.hex()}"]', sought.start.hex(), sought.end.hex()
    if inside:
        return f'({_has(has_others)} or ({_has(has_one)} and {value} >= "{start}" and {value} < "{end}"))'
    return f'({_lacks(has_one)} or {value} < "{start}" or {value} >= "{end}")'


def _has(*terms: bytes) -> str:
    return f"array_contains_any(terms, {list(map(_hash, terms))})"


def _lacks(*terms: bytes) -> str:
    return f"(not {_has(*terms)})"


def _hash(term: bytes) -> int:
    return xxh3_64_intdigest(term) >> 1
