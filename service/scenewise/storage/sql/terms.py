"""Words and field values are encoded as byte strings, so that one B-tree serves filters and exact words.

A value's term is a hash of its field's name, a letter for its type, and bytes that sort as the values do.
Bytes behave alike in every database, and no user's text ever becomes part of a statement.
"""

import hashlib
import struct
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache

from scenewise.domain.dates import dates_named_in
from scenewise.domain.english import forms, is_common
from scenewise.domain.filters import NAME_FIELDS, Exists, OneOf, Range, Scalar, Writers
from scenewise.domain.photos import Photo
from scenewise.domain.text import indexed_words, name_key, read_words, words
from scenewise.domain.words import Words

END = b"\xff"
"""This byte sorts after anything that can follow a prefix."""

_MAX_TEXT_BYTES = 256
_FIELD, _HASH_BYTES = b"f", 8


class Source(bytes, Enum):
    """Where a photo holds a word. The value is the first byte of the word's term."""

    ABOUT = b"a"
    """A person wrote it about this photo: in its caption, title, description, keywords or people."""
    AROUND = b"p"
    """It is in the path, the metadata or the place, which may say nothing of what the photo shows."""
    MODEL = b"m"
    READ = b"r"
    """It is written in the picture."""


BY_PEOPLE = (Source.ABOUT, Source.AROUND)
SOURCES: dict[Writers, tuple[Source, ...]] = {
    "people": BY_PEOPLE,
    "people about it": (Source.ABOUT,),
    "anyone about it": (Source.ABOUT, Source.MODEL),
}


@dataclass(frozen=True)
class TermRange:
    """A field's terms, from `prefix + start` up to but not including `prefix + end`."""

    prefix: bytes
    start: bytes = b""
    end: bytes = END


Sought = tuple[bytes, ...] | TermRange
"""A photo is sought if it has any of these terms."""


def sought_by(condition: OneOf | Range | Exists) -> Sought:
    prefix = field_prefix(condition.field)
    match condition:
        case OneOf(field, values):
            return tuple(value_term(field, value) for value in values)
        case Range(field, bounds):
            typed = type_prefix(field, next(iter(bounds.values())))
            starts, ends = [typed], [typed + END]
            for kind, bound in bounds.items():
                edge = value_term(field, bound) + (b"\0" if kind in ("gt", "lte") else b"")
                (starts if kind in ("gt", "gte") else ends).append(edge)
            return TermRange(prefix, max(starts).removeprefix(prefix), min(ends).removeprefix(prefix))
    return TermRange(prefix)


def terms_of(photo: Photo) -> set[bytes]:
    """Return every term under which the photo is found."""
    about = [photo.title, photo.description, *photo.keywords, *photo.people]
    held = indexed_words(" ".join(filter(None, [*about, photo.caption if photo.caption_edited else None])))
    by_model = " ".join([photo.caption, photo.kind or "", *(tag.name for tag in photo.tags)])
    return {
        *(value_term(field, value) for field, value in _values(photo)),
        *(word_term(word, Source.ABOUT) for word in held),
        *(word_term(word, Source.AROUND) for word in indexed_words(" ".join(_texts_around(photo))) - held),
        *(word_term(word, Source.MODEL) for word in indexed_words(by_model) - held),
        *(word_term(word, Source.READ) for word in read_words(photo.text)),
    }


def _values(photo: Photo) -> Iterator[tuple[str, Scalar]]:
    yield from _leaves("metadata", photo.metadata)
    yield from (("objects", name) for name in photo.object_names())
    yield from (("tags", tag.name) for tag in photo.tags)
    yield from ((name, getattr(photo, name)) for name in ("caption_edited", "missing", "content_hash"))
    if photo.file:
        yield "tone", photo.file.tone
        if photo.file.moved_from:
            yield "moved_from", photo.file.moved_from
    details = photo.details() | {"place": photo.place and vars(photo.place)}
    details |= {"month_day": photo.taken and photo.taken[5:10], "kind": photo.kind}
    details["named_date"] = [] if photo.taken else list(_named_dates(photo))
    details["people"] = [*photo.people, *(word for name in photo.people for word in words(name))]
    for name, value in details.items():
        yield from (leaf for leaf in _leaves(name, value) if leaf[1] is not None)


def _named_dates(photo: Photo) -> set[str]:
    """A number in the metadata is a date only if its key says so."""
    texts = [
        _path(photo),
        photo.title,
        photo.description,
        *photo.keywords,
        photo.caption_edited and photo.caption,
    ]
    for field, value in _leaves("metadata", _own_metadata(photo)):
        if isinstance(value, str) or "year" in field.lower():
            texts.append(str(value))
    return dates_named_in("\n".join(text for text in texts if isinstance(text, str)))


def _path(photo: Photo) -> str:
    """The words of a folder's root would match every photo."""
    return photo.file.path.removeprefix(photo.file.root) if photo.file else photo.id


def _own_metadata(photo: Photo) -> dict[str, object]:
    return Words.of(photo).metadata if photo.file else photo.metadata


def _texts_around(photo: Photo) -> Iterator[str]:
    yield _path(photo)
    leaves = _leaves("metadata", _own_metadata(photo))
    yield from (str(value) for _, value in leaves if type(value) in (str, int))
    for name in map(words, photo.place.names() if photo.place else []):
        # A photo from Salt Lake City is not found by "lake".
        yield from (word for word in name if len(name) == 1 or not is_common(word))


def _leaves(field: str, value: object) -> Iterator[tuple[str, Scalar]]:
    """A nested key joins the field's name with a dot. Each item of a list is a value of the list's field."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{field}.{key}", inner)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(field, item)
    elif isinstance(value, Scalar):
        yield field, value


@lru_cache(1024)
def field_prefix(field: str) -> bytes:
    return _FIELD + hashlib.blake2b(field.encode(), digest_size=_HASH_BYTES).digest()


def split_value(term: bytes) -> tuple[bytes, bytes] | None:
    """Return a value's term as its field's prefix and the rest, or None for a word's term."""
    return (term[: 1 + _HASH_BYTES], term[1 + _HASH_BYTES :]) if term.startswith(_FIELD) else None


def type_prefix(field: str, value: Scalar) -> bytes:
    kind = b"c" if value is None or isinstance(value, bool) else b"s" if isinstance(value, str) else b"n"
    return field_prefix(field) + kind


def value_term(field: str, value: Scalar) -> bytes:
    if value is None or isinstance(value, bool):
        body = str(value).encode()
    elif isinstance(value, str):
        body = _bounded(name_key(value) if field in NAME_FIELDS else value)
    else:  # The remainder tells apart the integers that share a nearest float.
        nearest = _to_float(value)
        body = _sortable(nearest) + _sortable(_to_float(value - int(nearest)) if abs(value) > 2**53 else 0)
    return type_prefix(field, value) + body


def word_term(word: str, source: Source) -> bytes:
    return source.value + _bounded(word)


def word_terms(word: str, sources: Iterable[Source]) -> tuple[bytes, ...]:
    """Return the terms of the word's singular and plural, in each of the sources."""
    return tuple(word_term(form, source) for source in sources for form in forms(word))


def _bounded(text: str) -> bytes:
    """Shorten a long text with a hash, because PostgreSQL limits the size of an index entry."""
    raw = text.encode()
    if len(raw) <= _MAX_TEXT_BYTES:
        return raw
    return raw[:_MAX_TEXT_BYTES] + hashlib.blake2b(raw, digest_size=16).digest()


def _to_float(number: float) -> float:
    return float(max(-sys.float_info.max, min(number, sys.float_info.max)))


def _sortable(number: float) -> bytes:
    (bits,) = struct.unpack(">Q", struct.pack(">d", abs(number)))
    return (2**63 + (bits if number > 0 else -bits)).to_bytes(8)
