"""The rules for what users send: names, ids, texts, metadata and the size of a page."""

import itertools
import math
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json, to_json

from scenewise.errors import InvalidRequest

MAX_ID_BYTES = 1024
MAX_METADATA_BYTES, MAX_METADATA_DEPTH = 65536, 32
MAX_TEXT_LENGTH = 4096
MAX_PAGE_SIZE = 1000
MIN_CAPTION_WORDS, MAX_CAPTION_WORDS = 3, 30
_SURROGATE = re.compile("[\ud800-\udfff]")


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,127}", name):
        raise InvalidRequest(
            "A collection's name is up to 128 letters, digits, '_', '.' or '-', not led by '.' or '-'.",
            "name",
        )
    return name


def check_id(photo_id: str, param: str = "id") -> str:
    """An id is put into URL paths, so it may hold nothing that clients and proxies would rewrite."""
    if _SURROGATE.search(photo_id):
        raise InvalidRequest("The id is not UTF-8 text.", param)
    if len(photo_id.encode()) > MAX_ID_BYTES:
        raise InvalidRequest(f"The id is longer than {MAX_ID_BYTES} bytes.", param)
    if {"", ".", ".."} & set(photo_id.split("/")):
        raise InvalidRequest("The id has an empty, '.' or '..' segment. Use a plain relative path.", param)
    if any(character < " " for character in photo_id):
        raise InvalidRequest("The id holds a control character.", param)
    return photo_id


def numbered_ids(photo_id: str) -> Iterator[str]:
    """Yield the id, and then those that a file manager would give to other files of its name."""
    yield photo_id
    stem, suffix = posixpath.splitext(photo_id)
    for number in itertools.count(2):
        yield check_id(f"{stem} ({number}){suffix}")


def check_text(text: str, param: str) -> str:
    if not text.strip():
        raise InvalidRequest(f"{param}: the text is empty.", param)
    if len(text) > MAX_TEXT_LENGTH:
        raise InvalidRequest(f"{param}: the text is longer than {MAX_TEXT_LENGTH} characters.", param)
    if _SURROGATE.search(text):
        raise InvalidRequest(f"{param}: the text is not UTF-8, as it holds half a surrogate pair.", param)
    return text


def check_caption(caption: str) -> str:
    if "\0" in check_text(caption, "caption"):
        raise InvalidRequest("caption: the text holds a NUL character.", "caption")
    return caption


def parse_metadata(raw: bytes, param: str = "metadata") -> dict[str, Any]:
    if len(raw) > MAX_METADATA_BYTES:
        raise InvalidRequest(f"The metadata is longer than {MAX_METADATA_BYTES} bytes.", param)
    try:
        metadata = from_json(raw)
    except ValueError as error:
        raise InvalidRequest(f"The metadata is not valid JSON: {error}.", param) from error
    if not isinstance(metadata, dict):
        raise InvalidRequest('The metadata must be a JSON object, such as {"album": "Lisbon"}.', param)
    check_metadata(metadata, param)
    return metadata


def merged_metadata(stored: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Apply a JSON merge patch (RFC 7396), in which null removes a key and objects are merged in turn."""
    merged = dict(stored)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = merged_metadata(stored[key] if isinstance(stored.get(key), dict) else {}, value)
        else:
            merged[key] = value
    if len(to_json(merged)) > MAX_METADATA_BYTES:
        raise InvalidRequest(
            f"The metadata would be longer than {MAX_METADATA_BYTES} bytes.", "merge_metadata"
        )
    return merged


def check_metadata(value: object, param: str = "metadata", depth: int = 1) -> None:
    """Refuse parsed JSON that could be stored, but could not be read back or exported."""
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidRequest("The metadata is not valid JSON: a number is infinite or NaN.", param)
    if isinstance(value, dict | list):
        if depth > MAX_METADATA_DEPTH:
            raise InvalidRequest(f"The metadata is nested more than {MAX_METADATA_DEPTH} deep.", param)
        for inner in value.values() if isinstance(value, dict) else value:
            check_metadata(inner, param, depth + 1)
