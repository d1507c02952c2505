"""Words and field values are encoded as byte strings, so that one B-tree serves filters and exact words.

A value's term is a hash of its field's name, a letter for its type, and bytes that sort as the values do.
Bytes behave alike in every database, and no user's text ever becomes part of a statement.
"""

import hashlib
import re
import struct
import sys
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from scenewise.domain.filters import Scalar
from scenewise.domain.photos import Photo
from scenewise.domain.words import Words

END = b"\xff"
"""This byte sorts after anything that can follow a prefix."""

_MAX_TEXT_BYTES = 256
_CASELESS_FIELDS = ("objects", "tags", "kind")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")


def terms_of(photo: Photo) -> set[bytes]:
    """Return every term under which the photo is found."""
    metadata = list(_leaves("metadata", photo.metadata))
    named = [("tags", tag.name) for tag in photo.tags] + ([("kind", photo.kind)] if photo.kind else [])
    labels = [*named, *(("objects", name) for name in photo.object_names())]
    dates = [("taken", photo.taken)] if photo.taken else []
    values = [*metadata, *labels, *dates, ("caption_edited", photo.caption_edited)]
    values += [("missing", photo.missing), ("content_hash", photo.content_hash)]
    name, given = photo.id, metadata
    if photo.file:  # The words of the root would match every photo.
        values.append(("tone", photo.file.tone))
        name = photo.file.path.removeprefix(photo.file.root)
        given = list(_leaves("metadata", Words.of(photo).metadata))
    texts = [name, *(str(value) for _, value in given if type(value) in (str, int))]
    written = words(" ".join([*texts, photo.caption] if photo.caption_edited else texts))
    by_model = words(" ".join([photo.caption, *(name for _, name in named)]))
    return {
        *(value_term(field, value) for field, value in values),
        *(word_term(word, by_person=word in written) for word in written | by_model),
    }


def _leaves(field: str, value: object) -> Iterator[tuple[str, Scalar]]:
    """A nested key joins the field's name with a dot. Each item of a list is a value of the list's field."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{field}.{key}", inner)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(field, item)
    elif isinstance(value, Scalar):
        yield field, value


@lru_cache(1024)
def field_prefix(field: str) -> bytes:
    return b"f" + hashlib.blake2b(field.encode(), digest_size=8).digest()


def type_prefix(field: str, value: Scalar) -> bytes:
    kind = b"c" if value is None or isinstance(value, bool) else b"s" if isinstance(value, str) else b"n"
    return field_prefix(field) + kind


def value_term(field: str, value: Scalar) -> bytes:
    if value is None or isinstance(value, bool):
        body = str(value).encode()
    elif isinstance(value, str):
        body = _bounded(value.casefold() if field in _CASELESS_FIELDS else value)
    else:  # The remainder tells apart the integers that share a nearest float.
        nearest = _to_float(value)
        body = _sortable(nearest) + _sortable(_to_float(value - int(nearest)) if abs(value) > 2**53 else 0)
    return type_prefix(field, value) + body


def words(text: str) -> set[str]:
    """Case and accents are dropped. Chinese and Japanese have no spaces, so each character pair is a word."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(part for part in parts if not unicodedata.category(part).startswith("M"))
    found: set[str] = set()
    for run, word in _WORD.findall(text.casefold()):
        found.update([word] if word else (run[start : start + 2] for start in range(max(1, len(run) - 1))))
    return found


def word_term(word: str, *, by_person: bool) -> bytes:
    return (b"p" if by_person else b"m") + _bounded(word)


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
